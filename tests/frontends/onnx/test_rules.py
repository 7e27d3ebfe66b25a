"""Each rule against onnxruntime, on seeded random attributes and shapes. `benchmarks/onnx_fuzz.py` runs more seeds."""

from pathlib import Path

import pytest
from onnx_cases import compare
from onnx_generators import GENERATORS
from onnx_programs import judge_program

from shapegate.frontends.onnx.coverage import coverage_text
from shapegate.frontends.onnx.registry import all_rules

# These take subgraphs or sequences, and have tests of their own.
_ELSEWHERE = ("If", "Loop", "Scan", "Sequence", "Optional", "DictVectorizer", "CastMap", "Search", "Sampling")


@pytest.mark.parametrize(("domain", "op"), GENERATORS)
def test_a_rule_agrees_with_onnxruntime(domain, op):
    tally = compare(domain, op, GENERATORS[domain, op], range(6), 8)
    assert tally.wrong == []
    assert tally.valid > 0


def test_every_rule_has_a_generator():
    assert [key for key in all_rules() if key not in GENERATORS and not any(w in key.name for w in _ELSEWHERE)] == []


def test_random_shape_computations_agree_with_onnxruntime():
    tallies, wrong = zip(*map(judge_program, range(60, 100)), strict=True)
    assert [each for found in wrong for each in found] == []
    assert sum(tally["model"] for tally in tallies) >= 32
    assert sum(tally["invalid"] for tally in tallies) >= 100


def test_the_coverage_table_is_current():
    assert (Path(__file__).parents[3] / "docs" / "onnx-operators.md").read_text() == coverage_text()
