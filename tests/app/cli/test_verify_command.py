import json

import pytest

TRACE = {
    "symbols": {"n": {"min": 1, "max": 40, "example": 16}},
    "asserts": ["n % 8 == 0", "n % 4 == 0"],
    "outputs": {"y": ["n // 8"]},
}
ORIGINS = [{"name": "asserts[0]", "line": None}]
REPORT = {
    "guards": [
        {"expr": "8 <= n <= 40", "from": ORIGINS, "witness": {"n": 48}},
        {"expr": "n % 8 == 0", "from": ORIGINS, "witness": {"n": 12}},
    ],
    "outputs": {"y": ["n // 8"]},
    "minimal": True,
}


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(TRACE))
    return tmp_path / "trace.json"


@pytest.fixture
def verify(shapegate, trace):
    def run(report, *options, encoding="utf-8"):
        result = trace.with_name("result.json")
        result.write_text(report if isinstance(report, str) else json.dumps(report, indent=2), encoding)
        return shapegate("verify", trace, result, *options)

    return run


def with_guard(**fields):
    return REPORT | {"guards": [REPORT["guards"][0], REPORT["guards"][1] | fields]}


def test_finds_its_line_among_those_of_minimize(shapegate, trace, verify):
    other = trace.with_name("other.txt")
    other.write_text("m > 3")
    status, out, _ = verify(shapegate("minimize", "--json", other, trace).out, encoding="utf-8-sig")
    assert status == 0
    assert "4 of 4 assertions follow from the guards" in out
    assert out.splitlines()[-1].startswith("proved:")


def test_says_what_is_only_sampled(trace, verify):
    trace.write_text(json.dumps({"asserts": ["a**3 + b**3 != c**3 or a * b == 0"]}))
    status, out, _ = verify({"guards": []}, "--budget", 0)
    assert status == 3
    assert "only sampled: asserts[0]" in out


def test_a_record_is_saved_and_replayed(trace, verify):
    record = trace.with_name("record.json")
    assert verify(REPORT, "--save-record", record)[:2] == verify(REPORT, "--record", record)[:2]
    saved = record.read_text()
    assert verify(with_guard(expr="n % 4 == 0", witness={"n": 9}), "--record", record, "--save-record", record)[0] == 1
    assert record.read_text() == saved
    record.write_text(saved.replace('"premise"', '"read"'))
    status, out, _ = verify(REPORT, "--record", record)
    assert status == 0
    assert out.startswith("the record for guards is refused: step ")
    record.write_text(saved[:-9])
    assert verify(REPORT, "--record", record)[0] == 2


def test_witnesses_may_differ_from_an_example_of_the_result(trace, verify):
    trace.write_text(json.dumps({"asserts": ["n >= 2", "m >= 3"]}))
    guards = [{"expr": "n >= 2", "witness": {"n": 1}}, {"expr": "m >= 3", "witness": {"m": 1}}]
    assert verify({"guards": guards, "example": {"n": 2, "m": 3}})[0] == 0
    assert verify({"guards": guards, "example": {"n": 2, "m": 2}})[0] == 1
    assert verify({"guards": guards})[0] == 1


def test_json(verify):
    status, out, _ = verify(REPORT, "--json")
    report = json.loads(out)
    assert (status, report["verdict"], report["faults"]) == (0, "proved", [])
    assert report["checks"]["guards"] == {"total": 2, "unproved": []}


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (with_guard(expr="n % 4 == 0", witness={"n": 9}), "breaks asserts[0]"),
        (with_guard(witness={"n": 24}), "does not fail it"),
        (with_guard(witness=None), "called minimal"),
        (with_guard(**{"from": [{"name": "nothing"}]}), "no assertion nothing"),
        (REPORT | {"outputs": {"y": ["2"]}}, "y.shape[0] has the wrong value"),
        (REPORT | {"layouts": {"y": {"strides": ["1"]}}}, "y.strides[0]"),
    ],
)
def test_a_tampered_result_is_wrong(verify, report, message):
    status, out, _ = verify(report)
    assert status == 1
    assert message in out


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("", "found 0"),
        ("{}\n{}", "found 0"),
        ("{\n  oops", "line 2"),
        ("[]", "expected an object"),
        ({"error": "bad file"}, "no guards"),
        (with_guard(expr="__import__('os')"), "guards[1].expr"),
        (with_guard(expr="m > 0"), "guards[1].expr"),
        (with_guard(expr=5), "guards[1].expr"),
        (with_guard(witness={"n": 1.5}), "guards[1].witness.n"),
        (with_guard(**{"from": [3]}), "guards[1].from[0]"),
    ],
)
def test_an_unreadable_result_is_bad_input(verify, report, message):
    status, out, err = verify(report)
    assert (status, out) == (2, "")
    assert message in err
