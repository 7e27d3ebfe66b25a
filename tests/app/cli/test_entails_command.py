import json

import pytest

from shapegate.app.cli.commands import entails
from shapegate.solver import Entailment

TRACE = {"symbols": {"n": {"min": 1}}, "asserts": ["n % 8 == 0"]}


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(TRACE))
    return tmp_path / "t.json"


@pytest.mark.parametrize("claim", ["n >= 8", "-n < 0"])
def test_an_implied_claim(shapegate, trace, claim):
    status, out, _ = shapegate("entails", trace, claim, "--json", "--no-z3")
    assert (status, json.loads(out)) == (0, {"verdict": "implied", "counterexample": None, "z3_calls": 0})


def test_a_counterexample(shapegate, trace):
    status, out, _ = shapegate("entails", trace, "n % 16 == 0", "--json")
    answer = json.loads(out)
    assert (status, answer["verdict"], answer["counterexample"]["n"] % 16) == (1, "not-implied", 8)
    verdict, basis = shapegate("entails", trace, "n % 16 == 0").out.splitlines()
    assert verdict.startswith("not implied") and verdict.endswith(f"n = {answer['counterexample']['n']}")
    assert basis.startswith("Basis: ")


def test_unknown_is_neither_yes_nor_no(shapegate, trace, monkeypatch):
    monkeypatch.setattr(entails, "entails", lambda *_, **__: Entailment("unknown"))
    status, out, _ = shapegate("entails", trace, "n > 1")
    assert status == 3 and out.startswith("unknown")


def test_an_error_in_the_claim_says_so(shapegate, trace):
    assert shapegate("entails", trace, "n > m") == (2, "", "error: claim, column 5: unknown symbol 'm'\n")


@pytest.mark.parametrize(
    "trace",
    [TRACE, json.dumps(TRACE), "n >= 1\nn % 8 == 0", "(declare-const n Int)(assert (and (> n 0) (= (mod n 8) 0)))"],
)
def test_the_route_takes_every_format(client, trace):
    assert client.post("/v1/entails", json={"trace": trace, "claim": "n >= 8"}).json()["verdict"] == "implied"
    assert client.post("/v1/entails", json={"trace": trace, "claim": "n >= 9"}).json()["counterexample"] == {"n": 8}


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("{", None),
        ('{"trace": "n > 1"}', None),
        ('{"trace": "n > 1", "claim": "n > 0", "clam": 1}', None),
        ('{"trace": "\\ud800", "claim": "n > 0"}', None),
        ('{"trace": 5, "claim": "n > 0"}', "trace"),
        ('{"trace": {"asserts": [], "asserts": []}, "claim": "True"}', "trace.asserts"),
        ('{"trace": "n > 1", "claim": "n >"}', "claim"),
    ],
)
def test_the_route_places_errors(client, body, path):
    response = client.post("/v1/entails", content=body)
    assert (response.status_code, response.json().get("path")) == (400, path)
