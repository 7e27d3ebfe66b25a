"""Each term as two polynomials: its value wherever it is defined, and whether it is.

A truth is 1 or 0, even where it is undefined. Floats go through calls alone, and never through algebra.
"""

from collections.abc import Callable, Sequence

from ....solver.terms.operations import PARTIAL
from ....solver.terms.term import Term, postorder
from .calls import as_integer
from .polynomials import Poly, Ring

MAX_WEIGHT = 400  # a larger polynomial is replaced by a free variable
MAX_EXPONENT = 16


def _is_zero(p: Poly) -> Poly:
    return p.ring.test(p) - p.ring.test(p - 1)


def _not(truth: Poly) -> Poly:
    return truth.ring.one - truth


def _at_least(count: int, truths: Sequence[Poly]) -> Poly:
    total = truths[0].ring.number(-count)
    for truth in truths:
        total = _bounded(total + truth)
    return total.ring.test(total)


def _all(*truths: Poly) -> Poly:
    open_ones = [truth for truth in dict.fromkeys(truths) if truth is not truth.ring.one] or truths[:1]
    return open_ones[0] if len(open_ones) == 1 else _at_least(len(open_ones), open_ones)


def _choice(truth: Poly, then: Poly, otherwise: Poly) -> Poly:
    return otherwise + truth * (then - otherwise)


def _bounded(p: Poly) -> Poly:
    return p if p.weight <= MAX_WEIGHT else p.ring.variable("free", ("large",), p)


_LOGIC: dict[str, Callable[..., Poly]] = {
    "not": _not,
    "and": _all,
    "or": lambda *truths: _at_least(1, truths),
    "ite": _choice,
}
_INTEGER: dict[str, Callable[..., Poly]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "neg": lambda a: -a,
    "floordiv": lambda a, b: a.ring.quotient(a, b),
    "mod": lambda a, b: a - b * a.ring.quotient(a, b),
    "abs": lambda a: _choice(a.ring.test(a), a, -a),
    "min": lambda a, b: _choice(a.ring.test(a - b), b, a),
    "max": lambda a, b: _choice(a.ring.test(a - b), a, b),
    "eq": lambda a, b: _is_zero(a - b),
    "ne": lambda a, b: _not(_is_zero(a - b)),
    "ge": lambda a, b: a.ring.test(a - b),
    "gt": lambda a, b: a.ring.test(a - b - 1),
    "le": lambda a, b: a.ring.test(b - a),
    "lt": lambda a, b: a.ring.test(b - a - 1),
    "in": lambda a, *options: _at_least(1, [a.ring.zero, *(_is_zero(a - option) for option in options)]),
}
# What is at least 0 where a comparison is true, or false, given the difference of its sides.
_GAPS: dict[tuple[str, bool], Callable[[Poly], tuple[Poly, ...]]] = {
    **dict.fromkeys([("ge", True), ("lt", False)], lambda gap: (gap,)),
    **dict.fromkeys([("gt", True), ("le", False)], lambda gap: (gap - 1,)),
    **dict.fromkeys([("le", True), ("gt", False)], lambda gap: (-gap,)),
    **dict.fromkeys([("lt", True), ("ge", False)], lambda gap: (~gap,)),
    **dict.fromkeys([("eq", True), ("ne", False)], lambda gap: (gap, -gap)),
}


class Translation:
    """`simplest` may replace any polynomial by one that is equal at the inputs of interest."""

    def __init__(self, ring: Ring, simplest: Callable[[Poly], Poly]) -> None:
        self._ring, self._simplest = ring, simplest
        self._values: dict[Term, Poly] = {}
        self._defined: dict[Term, Poly] = {}  # left out where it is 1
        self._steps: dict[tuple[object, ...], tuple[Poly, Poly]] = {}

    def facts(self, condition: Term) -> list[Poly]:
        """Polynomials that are all at least 0 exactly where a condition is defined and true."""
        facts: list[Poly] = []
        pending, seen = [(condition, True)], set()
        for term, wanted in pending:
            if (term, wanted) in seen:
                continue
            seen.add((term, wanted))
            if term.op in ("not", "and" if wanted else "or"):
                pending += [(arg, wanted != (term.op == "not")) for arg in term.args]
            elif (term.op, wanted) in _GAPS and term.args[0].sort == term.args[1].sort == "int":
                (left_defined, left), (right_defined, right) = map(self, term.args)
                facts += [left_defined - 1, right_defined - 1, *_GAPS[term.op, wanted](left - right)]
            else:
                defined, truth = self(term)
                facts += [defined - 1, truth - 1 if wanted else -truth]
        return [fact for fact in facts if fact is not self._ring.zero]

    def __call__(self, root: Term) -> tuple[Poly, Poly]:
        """Whether the term is defined, and its value."""
        values, defined, one = self._values, self._defined, self._ring.one
        for term in () if root in values else postorder((root,), values):
            if not term.args:
                values[term] = self._simplest(self._leaf(term))
                continue
            key = (term.op, *[values[arg] for arg in term.args], *[arg.sort for arg in term.args])
            allowed, value = self._steps.get(key) or self._steps.setdefault(key, self._step(term))
            values[term] = self._simplest(value)
            if allowed is not one or (defined and not defined.keys().isdisjoint(term.args)):
                whole = self._simplest(_all(self._simplest(allowed), self._arguments_defined(term)))
                if whole is not one:
                    defined[term] = whole
        return defined.get(root, one), values[root]

    def _leaf(self, term: Term) -> Poly:
        return self._ring.symbol(term.value) if term.op == "symbol" else self._ring.number(as_integer(term.value))

    def _step(self, term: Term) -> tuple[Poly, Poly]:
        """Whether one operation is defined on its arguments' values, and its result."""
        ring, op = self._ring, term.op
        args, sorts = [self._values[arg] for arg in term.args], tuple(arg.sort for arg in term.args)
        if op in _LOGIC:
            return ring.one, _bounded(_LOGIC[op](*args))
        integers = set(sorts) == {"int"}
        if (integers and op in _INTEGER) or (op in ("eq", "ne") and set(sorts) == {"bool"}):
            allowed = _not(_is_zero(args[1])) if op in ("floordiv", "mod") else ring.one
            return allowed, _bounded(_INTEGER[op](*args))
        if integers and op == "pow" and args[1].is_constant and 0 <= args[1].constant <= MAX_EXPONENT:
            power = ring.one
            for _ in range(args[1].constant):
                power = _bounded(power * args[0])
            return ring.one, power
        allowed, value = (ring.call((part, op, *sorts), *args) for part in ("defined", "value"))
        allowed = ring.test(allowed - 1) if op in PARTIAL and term.partial else ring.one
        return allowed, ring.test(value - 1) if term.sort == "bool" else value

    def _arguments_defined(self, term: Term) -> Poly:
        """Whether the arguments that evaluation reaches are defined."""
        result = self._ring.one
        defined = [self._defined.get(arg, result) for arg in term.args]
        if term.op == "ite":
            return _all(defined[0], _bounded(_choice(self._values[term.args[0]], defined[1], defined[2])))
        if term.op not in ("and", "or"):
            return _all(*defined)
        for arg, is_defined in zip(reversed(term.args), reversed(defined), strict=True):
            goes_on = self._values[arg] if term.op == "and" else _not(self._values[arg])
            result = _all(is_defined, _not(_all(goes_on, _not(result))))
        return result
