"""Two ways to minimize a trace with z3 alone. Each run's value is the number of comparisons that it leaves."""

import re
from pathlib import Path
from typing import Any

import z3
from measuring import Run, measured

QUERY_MILLISECONDS = 1000

_NATURAL = re.compile(r"\(declare-const (\S+_(?:size\d+|stride\d+|storage_offset)) Int\)")
_COMPARISONS = (z3.Z3_OP_EQ, z3.Z3_OP_DISTINCT, z3.Z3_OP_LE, z3.Z3_OP_LT, z3.Z3_OP_GE, z3.Z3_OP_GT)


def drop_each(path: Path) -> Run:
    return measured(_drop_each, path)


def context_simplify(path: Path) -> Run:
    return measured(_context_simplify, path)


def _read(path: Path) -> tuple[list[Any], list[Any]]:
    """The symbols' domains, and the assertions without repeats."""
    text = path.read_text()
    assertions = z3.parse_smt2_string(re.sub(r"^\((set-option|check-sat|get-).*", "", text, flags=re.MULTILINE))
    distinct = {assertion.get_id(): assertion for assertion in assertions}
    return [z3.Int(name) >= 0 for name in _NATURAL.findall(text)], list(distinct.values())


def _drop_each(path: Path) -> int:
    """From the last to the first, drops each assertion that z3 proves from those that are left."""
    domain, assertions = _read(path)
    kept: list[Any] = []
    while assertions:
        candidate = assertions.pop()
        solver = z3.Then("simplify", "propagate-values", "solve-eqs", "simplify", "smt").solver()
        solver.set(timeout=QUERY_MILLISECONDS)
        for condition in (*domain, *assertions, *kept, z3.Not(candidate)):
            z3.Z3_solver_assert(solver.ctx.ref(), solver.solver, condition.as_ast())  # `add` would cost more than z3
        if solver.check() != z3.unsat:
            kept.append(candidate)
    return sum(map(_comparisons, kept))


def _context_simplify(path: Path) -> int:
    domain, assertions = _read(path)
    goal = z3.Goal()
    goal.add(*domain, *assertions)
    [simplified] = z3.Then("simplify", "propagate-values", "ctx-solver-simplify")(goal)
    granted = {condition.get_id() for condition in domain}
    return sum(_comparisons(condition) for condition in simplified if condition.get_id() not in granted)


def _comparisons(condition: Any) -> int:
    if condition.decl().kind() in _COMPARISONS:
        return 1
    return sum(_comparisons(child) for child in condition.children() if z3.is_bool(child))
