import gzip
import json

import pytest
from fastapi.testclient import TestClient

from shapegate.app.api import create_app
from shapegate.app.api.minimize import TRACE_EXAMPLES
from shapegate.app.settings import ServiceSettings
from shapegate.app.store.database import Store


def test_health(client):
    assert client.get("/healthz").json() == {"status": "ok"}
    assert [client.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize("content_type", [None, "application/json", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("text", TRACE_EXAMPLES.values())
def test_minimize_answers_as_the_command_does(client, shapegate, tmp_path, text, content_type):
    path = tmp_path / "trace"
    path.write_text(text)
    expected = json.loads(shapegate("minimize", "--json", path).out)
    headers = {"Content-Type": content_type} if content_type else {}
    answer = client.post("/v1/minimize", content=text, params={"source": str(path)}, headers=headers).json()
    del answer["stats"]["seconds"], expected["stats"]["seconds"]
    assert answer == expected
    assert answer["guards"]


def test_every_example_in_the_description_works(client):
    tried = []
    paths = client.get("/openapi.json").json()["paths"]
    [source] = paths["/v1/contracts/{name}"]["put"]["requestBody"]["content"]["text/plain"]["examples"].values()
    client.put("/v1/contracts/example", content=source["value"]).raise_for_status()
    for path, operations in paths.items():
        for method, operation in operations.items():
            for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
                for example in content.get("examples", {}).values():
                    value = example["value"]
                    body = value if isinstance(value, str) else json.dumps(value)
                    url = path.replace("{name}", "example")
                    response = client.request(method, url, content=body, headers={"Content-Type": media_type})
                    assert response.is_success, (path, example, response.text)
                    tried.append(path)
    assert "/v1/minimize" in tried


@pytest.mark.parametrize(
    ("body", "status", "expected"),
    [
        (b"", 400, {}),
        (b"\xff\xfe\x00", 400, {}),
        (b"n > 1\nn % == 0", 400, {"line": 2, "column": 5}),
        (b'{"asserts": ["n > 1", 2]}', 400, {"path": "asserts[1]"}),
        (b'{"asserts": ["\\ud800"]}', 400, {"path": "asserts[0]"}),
        (b"(declare-const n Int)\n(assert (> n", 400, {"line": 2}),
        (b"n > 9 ** 9 ** 9", 422, {"line": 1}),
        (b"n ** 100000 > 1", 422, {"line": 1}),
        (b"n > " + b"9" * 100_000, 422, {}),
        (b"(" * 5000 + b"n" + b")" * 5000, 422, {}),
        (b"[" * 200_000, 422, {}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_gets_a_placed_error(client, body, status, expected):
    response = client.post("/v1/minimize", content=body)
    assert response.status_code == status
    assert response.json()["error"]
    assert response.json().items() >= expected.items()


def test_a_file_in_a_wrapping_is_told_of_it(client):
    assert "--data-binary" in client.post("/v1/minimize", files={"file": b"n > 1"}).json()["error"]
    packed = client.post("/v1/minimize", content=gzip.compress(b"n > 1"), headers={"Content-Encoding": "gzip"})
    assert packed.status_code == 415


def test_a_product_that_would_blow_up_stays_unexpanded(client):
    product = " * ".join(f"(a{i} + b{i} + 1)" for i in range(40))
    [guard] = client.post("/v1/minimize", content=f"{product} > 5").json()["guards"]
    assert len(guard["expr"]) < 2 * len(product)


def test_nothing_is_evaluated(client, tmp_path):
    response = client.post("/v1/minimize", content=f"open({str(tmp_path / 'made')!r}, 'w') == 0")
    assert response.status_code == 400
    assert not (tmp_path / "made").exists()


def test_the_frameworks_own_errors_have_our_form(client):
    assert client.get("/nowhere").json() == {"error": "Not Found"}
    response = client.post("/v1/minimize?z3=perhaps", content="n > 1")
    assert (response.status_code, response.json()["path"]) == (400, "query.z3")


def test_a_bug_has_our_form_too(client, monkeypatch):
    monkeypatch.setattr(Store, "latest_versions", lambda *_: 1 / 0)
    response = TestClient(client.app, raise_server_exceptions=False).get("/v1/contracts")
    assert response.status_code == 500 and "a bug" in response.json()["error"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(chunked):
    body = b"n > 1\n" * 1000
    with TestClient(create_app(ServiceSettings(max_body_mb=0.001))) as client:
        response = client.post("/v1/minimize", content=iter([body]) if chunked else body)
    assert response.status_code == 413
    assert "limit of" in response.json()["error"]
