import json
import random
from dataclasses import replace

import pytest

from shapegate.frontends import parse, parse_condition
from shapegate.guards import InputError, minimize, verify
from shapegate.guards.verification import checks
from shapegate.guards.verification.checker.polynomials import Ring
from shapegate.guards.verification.checker.replay import Record
from shapegate.guards.verification.record_file import read_records, records_text

ASSERTS = ["h >= 1", "w >= 1", "(h - 1) // 2 + 1 >= 2", "s == h * w", "s % w == 0", "64 * ((h + 1) // 2) * w < 2**31"]


@pytest.fixture(scope="module")
def case():
    trace = parse(json.dumps({"asserts": ASSERTS}))
    result = minimize(trace)
    return trace, result, records_text(verify(trace, result, budget=0).records)


def test_a_saved_record_is_enough(case, monkeypatch):
    trace, result, text = case
    monkeypatch.delattr(checks, "find_record")
    outcome = verify(trace, result, budget=0, records=read_records(text))
    assert (outcome.verdict, outcome.refusals) == ("proved", [])


def test_numbers_of_any_length_are_saved():
    ring = Ring()
    records = read_records(records_text({"guards": Record(ring, [("test", ring.number(-(7**9999)))])}))
    assert records["guards"].steps[0][1].constant == -(7**9999)


def damaged(text, rng):
    document = json.loads(text)
    record = rng.choice(list(document["records"].values()))
    part = rng.choice([record["steps"], record["steps"], record["polynomials"], record["variables"]])
    while (inner := rng.choice(part)) and isinstance(inner, list) and rng.random() < 0.7:
        part = inner
    place = rng.randrange(len(part))
    part[place : place + 1] = rng.choice(
        [[], [rng.choice(part)], [rng.choice([-1, 2, 0.5, None, "0x7", {"p": 3}, []])]]
    )
    return json.dumps(document)


def test_no_damaged_record_proves_a_damaged_guard(case, monkeypatch):
    trace, result, text = case
    weaker = parse_condition("(h + 1) // 2 * w <= 2**25", trace)
    guards = [replace(g, term=weaker, witness=None) if "33554431" in g.expr else g for g in result.guards]
    monkeypatch.setattr(checks, "find_record", lambda *_: read_records(text)["guards"]._replace(steps=[]))
    rng, caught = random.Random(0), 0
    for _ in range(80):
        try:
            records = read_records(damaged(text, rng))
        except InputError:
            caught += 1
            continue
        outcome = verify(trace, result, budget=0, samples=0, records=records)
        caught += bool(outcome.refusals)
        assert outcome.verdict != "wrong"
        assert verify(trace, replace(result, guards=guards), budget=0, samples=0, records=records).verdict != "proved"
    assert caught > 50  # the rest changed nothing that the proof needs


def test_a_refused_record_is_reported_and_replaced(case):
    trace, result, text = case
    records = read_records(text)
    outcome = verify(trace, result, budget=0, records=records | {"guards": records["assertions"]})
    assert outcome.verdict == "proved"
    assert outcome.refusals[0].startswith("the record for guards is refused: step ")


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 2}', '{"format": 1, "records": {"a": {}}}', "[" * 9999, b"\xff"]
)
def test_what_is_no_record_is_bad_input(text):
    with pytest.raises(InputError, match="--save-record"):
        read_records(text)
