"""Real traces and questions, which are not ours to ship, judged by the checker that comes with them."""

import json
import subprocess
import sys

import pytest
from needs import need_shared

from shapegate.frontends import parse, parse_condition, read
from shapegate.guards import entails, minimize

CORPUS, REFEREE, CLAIMS = map(need_shared, ("corpus", "tools/referee.py", "claims.jsonl"))


def test_the_referee_finds_no_fault_in_a_sample():
    paths = sorted(CORPUS.glob("*.smt2"))[::20]
    lines = [json.dumps({"source": str(path)} | minimize(read(path), z3=False).to_json()) for path in paths]
    verdict = subprocess.run([sys.executable, "-B", REFEREE], input="\n".join(lines), capture_output=True, text=True)
    total = json.loads(verdict.stdout)
    assert (total["traces"], total["faults"], total["witnessed"]) == (len(paths), 0, total["guards"])


@pytest.mark.parametrize("question", [*map(json.loads, CLAIMS.read_text().splitlines())], ids=lambda q: q["title"])
def test_a_claim_from_a_bug_report(question):
    trace = parse(json.dumps({"symbols": question["symbols"], "asserts": question["assume"]}))
    assert entails(trace, parse_condition(question["claim"], trace), z3=False).verdict == question["truth"]
