import json

import pytest


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "t.txt").write_text("n >= 10\nn >= 5\nm % 4 == 0\nm * m >= 0\n")
    return tmp_path / "t.txt"


def test_every_guard_by_default(shapegate, trace):
    explained = {
        entry["guard"]: entry for entry in map(json.loads, shapegate("explain", trace, "--json").out.splitlines())
    }
    assert set(explained) == {"n >= 10", "m % 4 == 0"}
    assert "n >= 10" in [assertion["expr"] for assertion in explained["n >= 10"]["assertions"]]
    witness = explained["n >= 10"]["witness"]
    assert witness["n"] < 10 and witness["m"] % 4 == 0


def test_a_guard_by_expression_or_number(shapegate, trace):
    status, out, _ = shapegate("explain", trace, "--guard", "m%4==0")
    assert status == 0
    assert "only this guard refuses" in out and "(line 3): m % 4 == 0" in out and "Basis: " in out
    assert shapegate("explain", trace, "--guard", out.split()[1].rstrip(":")).out == out


def test_a_dropped_assertion(shapegate, trace):
    by_line = json.loads(shapegate("explain", trace, "--line", 2, "--json").out)
    assert by_line["implied_by"] == ["n >= 10"]
    assert json.loads(shapegate("explain", trace, "--assertion", by_line["assertion"]["name"], "--json").out) == by_line
    assert "m * m >= 0\n  It holds for every input." in shapegate("explain", trace, "--dropped").out


@pytest.mark.parametrize("choice", [("--guard", 9), ("--line", 9), ("--assertion", "nine")])
def test_a_subject_that_is_not_there(shapegate, trace, choice):
    status, out, err = shapegate("explain", trace, *choice)
    assert (status, out) == (2, "") and str(choice[1]) in err
