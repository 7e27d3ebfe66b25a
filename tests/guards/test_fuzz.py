import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import trace_judge
from fuzzing import Failure, run, run_all, shrink
from random_traces import KINDS, random_trace
from trace_judge import Fault, judge_minimize

from shapegate.frontends import parse_condition
from shapegate.guards import Guard, Origin, Tensor, minimize
from shapegate.solver import FALSE, symbol, to_python

TRACE = {
    "symbols": {"n": {"example": 8}, "k": {"example": 2}},
    "asserts": ["n % k == 0", "n <= 2000000000"],
    "outputs": {"out": ["n // k"]},
}
RIGHT = ["k != 0", "n % k == 0", "n <= 2000000000"]


@pytest.mark.parametrize("kind", KINDS)
def test_random_traces_keep_their_meaning(kind):
    tally = run_all(range(list(KINDS).index(kind), 200, len(KINDS)), "minimize", z3_every=10)
    assert min(tally["valid_points"], tally["invalid_points"]) > 1000
    assert tally["witnessed"] > 0.7 * tally["guards"]


def test_output_does_not_depend_on_the_hash_seed_or_on_earlier_traces(tmp_path):
    paths = [tmp_path / f"{seed}.json" for seed in range(60)]
    for seed, path in enumerate(paths):
        path.write_text(json.dumps(random_trace(seed)[0]))

    def reports(hash_seed, order):
        command = [sys.executable, "-m", "shapegate.app.cli", "minimize", "--json", *paths[::order]]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, cwd=tmp_path)
        lines = [json.loads(line) for line in output.splitlines()][::order]
        return [json.dumps(line | {"stats": line["stats"] | {"seconds": 0}}) for line in lines]

    first = reports("0", 1)
    assert len(first) == len(paths)
    assert reports("1", 1) == first
    assert reports("77", -1) == first


@pytest.mark.parametrize(
    ("exprs", "changes", "fault"),
    [
        (["k != 0", "n % k == 0", "n <= 2000000001"], {}, "false admit"),
        ([*RIGHT, "n != 6"], {}, "false reject"),
        (RIGHT[1:], {}, "the guards raise"),
        (RIGHT, {"witness": {"n": 2000000001}}, "does not fail its guard alone"),
        (RIGHT, {"witness": {"n": -1}}, "outside the domain"),
        (RIGHT, {"outputs": {"out": Tensor((symbol("n") // 2,))}}, "wrong output"),
        (RIGHT, {"valid_point": {"n": 3, "k": 2}}, "not valid"),
        (RIGHT, {"conflict": (Origin("asserts[1]"),)}, "the conflict set holds"),
    ],
)
def test_the_judge_catches_a_wrong_result(exprs, changes, fault, monkeypatch):
    def wrong(trace, z3):
        origins, fields = (trace.assertions[0].origin,), dict(changes)
        guards = [Guard(parse_condition(expr, trace), origins, None) for expr in exprs]
        guards[1] = replace(guards[1], witness=fields.pop("witness", None))
        return replace(minimize(trace, z3=z3), guards=guards, **fields)

    monkeypatch.setattr(trace_judge, "minimize", wrong)
    with pytest.raises(Fault, match=fault):
        judge_minimize(TRACE, {"n": 8, "k": 2})


def test_a_failure_is_shrunk(monkeypatch):
    def refuses_remainders(trace, z3):
        result = minimize(trace, z3=z3)
        culprits = [Guard(FALSE, (a.origin,), None) for a in trace.assertions if "%" in to_python(a.term)]
        return replace(result, guards=culprits[:1] or result.guards)

    monkeypatch.setattr(trace_judge, "minimize", refuses_remainders)
    outcomes = (run(seed, "minimize", judge_minimize) for seed in range(4, 500, len(KINDS)))
    failure = next(outcome for outcome in outcomes if isinstance(outcome, Failure))
    [source] = shrink(failure, judge_minimize).document["asserts"]
    assert "%" in source
    assert len(source) < 30
