"""A foreign name is only ever a header here."""

import pytest
from fastapi.testclient import TestClient
from recording_upstream import RecordingUpstream
from served_contracts import audio_contract

from shapegate.app.api import create_app
from shapegate.app.gate.application import Gate
from shapegate.app.server.hosts import OwnHosts
from shapegate.app.settings import GateSettings, ServiceSettings
from shapegate.guards import InputError

LOCAL, CONTAINER = "127.0.0.1", "0.0.0.0"


def passes(listening, allowed, host, origin, local_address="127.0.0.1"):
    headers = [(name, value.encode()) for name, value in ((b"host", host), (b"origin", origin)) if value is not None]
    hosts = OwnHosts(listening, ServiceSettings(allow_host=allowed).allow_host)
    return hosts.objection({"headers": headers, "server": (local_address, 8000)}) is None


@pytest.mark.parametrize(
    ("listening", "allowed", "host", "origin", "expected"),
    [
        *(
            (LOCAL, [], host, None, True)
            for host in ("127.0.0.1:8000", "LocalHost.:9", "[::1]:8000", "a.localhost", None)
        ),
        *(
            (LOCAL, [], host, None, False)
            for host in ("site.test", "localhost.site.test", "127.0.0.1.test", "", "[", "é")
        ),
        (LOCAL, [], "localhost:8000", "http://localhost:8000", True),
        (LOCAL, [], "127.0.0.1:8000", "http://localhost:8000", True),
        *(
            (LOCAL, [], "localhost:8000", page, False)
            for page in ("http://site.test:8000", "null", "http://localhost:3")
        ),
        (LOCAL, [], "", "null", False),
        (CONTAINER, [], "registry.default.svc:8000", None, True),
        (CONTAINER, [], "192.0.2.7:8000", "http://192.0.2.7:8000", True),
        (CONTAINER, [], "192.0.2.7:8000", "http://192.0.2.8:8000", False),
        (CONTAINER, [], "site.test:8000", "http://site.test:8000", False),  # it has pointed its name here
        (CONTAINER, ["registry"], "site.test", None, False),
        (CONTAINER, ["registry"], "192.0.2.7:8000", None, True),  # a health probe
        (LOCAL, ["https://Models.test:8443/"], "models.test", "https://models.test", True),
        (LOCAL, ["models.test"], "127.0.0.1:8000", "https://models.test", True),  # a proxy that rewrites the host
        (LOCAL, ["*.models.test"], "a.models.test", None, True),
        (LOCAL, ["*.models.test"], "othermodels.test", None, False),
        (LOCAL, ["*"], "site.test", "null", True),
    ],
)
def test_which_requests_pass(listening, allowed, host, origin, expected):
    assert passes(listening, allowed, host, origin) == expected


def test_a_program_that_serves_the_application_on_a_network_keeps_its_names():
    assert passes(LOCAL, [], "registry", None, local_address="192.0.2.7")


@pytest.mark.parametrize("entry", ["a*.test", "a.test,b.test", "http://", "a b"])
def test_a_name_that_could_never_match_is_refused(entry):
    with pytest.raises(InputError, match="--allow-host"):
        ServiceSettings.from_flags(allow_host=[entry])


@pytest.mark.parametrize("header", [{"Host": "site.test"}, {"Origin": "http://site.test"}])
def test_another_site_can_neither_read_nor_change_the_registry(client, header):
    document = audio_contract().to_text()
    client.app.state.catalog.store.put("kept", document, "model")
    for method, path in [("DELETE", "kept"), ("PUT", "kept"), ("GET", "kept"), ("POST", "kept/check")]:
        response = client.request(method, f"/v1/contracts/{path}", content="n > 1", headers=header)
        assert response.status_code == 403 and "--allow-host" in response.json()["error"]
    assert client.get("/v1/contracts/kept").text == document


@pytest.mark.parametrize(("allowed", "status"), [([], 200), (["registry"], 200), (["other"], 403)])
def test_a_service_with_a_token_answers_to_any_name_unless_given_some(allowed, status):
    client = TestClient(create_app(ServiceSettings(write_token="w", allow_host=allowed)))
    assert client.get("/v1/examples", headers={"Host": "registry", "Authorization": "Bearer w"}).status_code == status


def test_the_gate_keeps_other_sites_from_the_model_server():
    with RecordingUpstream() as upstream:
        settings = GateSettings(upstream=upstream.url, shadow=True, allow_host=["models.test"])
        with TestClient(Gate(settings)) as client:
            for header in ({"Host": "site.test"}, {"Origin": "http://site.test"}):
                assert client.post("/v2/models/m/infer", content="{}", headers=header).status_code == 403
            assert not upstream.seen
            assert client.post("/v2/models/m/infer", content="{}", headers={"Host": "models.test"}).is_success
