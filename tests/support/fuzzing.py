"""Runs the judges on seeded random traces, and shrinks a failing trace until a person can read it."""

import ast
import copy
import json
import re
import traceback
from collections import Counter
from typing import NamedTuple

from random_traces import random_trace
from trace_judge import Fault, judge_minimize, judge_solver

SHRINK_ATTEMPTS = 1500


class Failure(NamedTuple):
    seed: int
    judge: str
    kind: str
    details: str
    document: dict

    def __str__(self):
        return f"seed {self.seed}, {self.judge}: {self.kind}\n  {self.details}\n  {json.dumps(self.document)}"


def judges(seed, z3_every):
    """z3 costs far more than the rest, so the product uses it on one trace in `z3_every`, and the judge on another."""
    turn = (seed // 5) % z3_every if z3_every else None  # kinds take turns by seed, so count in whole rounds
    return {
        "minimize": lambda *case: judge_minimize(*case, z3=turn == 0, prove=z3_every and turn == z3_every - 1),
        "solver": lambda *case: judge_solver(*case, z3=turn == 0),
    }


def run(seed, name, judge):
    """The judge's counts for one seed, or its failure."""
    document, centre = random_trace(seed)
    try:
        return judge(document, centre)
    except Exception as error:
        return Failure(seed, name, *_describe(error), document)


def run_all(seeds, name, z3_every):
    """The total counts of one judge. Raises at the first failure, shrunk."""
    tally = Counter()
    for seed in seeds:
        judge = judges(seed, z3_every)[name]
        outcome = run(seed, name, judge)
        if isinstance(outcome, Failure):
            raise AssertionError(str(shrink(outcome, judge)))
        tally.update(outcome)
    return tally


def _describe(error):
    if isinstance(error, Fault):
        return error.args[0], " | ".join(map(str, error.args[1:]))
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames]
    return f"{type(error).__name__} in {frames[-1].name}", f"{error} at {' > '.join(places[-6:])}"


def shrink(failure, judge):
    """Takes any smaller trace that fails in the same way, for as long as there is one."""
    _, centre = random_trace(failure.seed)
    candidates = _smaller(failure.document)
    for _ in range(SHRINK_ATTEMPTS):
        document = next(candidates, None)
        if document is None:
            break
        try:
            judge(document, centre)
        except Exception as error:
            kind, details = _describe(error)
            if kind == failure.kind:
                failure, candidates = failure._replace(details=details, document=document), _smaller(document)
    return failure


def _smaller(document):
    def lists(document):
        return [document["asserts"], document["outputs"]["out"]]

    def replaced(which, index, replacements):
        other = copy.deepcopy(document)
        lists(other)[which][index : index + 1] = replacements
        return other

    places = [(which, index) for which, sources in enumerate(lists(document)) for index in range(len(sources))]
    for which, index in places:
        yield replaced(which, index, [])
    symbols, used = document["symbols"], set(re.findall(r"\w+", str(lists(document))))
    for name in symbols:
        if name not in used:
            yield document | {"symbols": {other: symbols[other] for other in symbols if other != name}}
    for which, index in places:
        for source in _simpler(lists(document)[which][index]):
            yield replaced(which, index, [source])
    for name, fields in symbols.items():
        for key in fields:
            yield document | {"symbols": symbols | {name: {other: fields[other] for other in fields if other != key}}}


def _simpler(source):
    """The source with one operation replaced by an operand, or by 1."""
    source = ast.unparse(ast.parse(source))
    for node in ast.walk(ast.parse(source, mode="eval").body):
        if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.Call):
            operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
            for part in [*(ast.unparse(operand) for operand in operands if isinstance(operand, ast.expr)), "1"]:
                yield ast.unparse(ast.parse(f"{source[: node.col_offset]}({part}){source[node.end_col_offset :]}"))
