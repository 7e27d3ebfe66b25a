"""What conditions on data-dependent sizes force on the inputs.

`0 <= u <= n` and `u >= 5` force `n >= 5`: below that, no tensor values can pass. The sizes are removed by
Fourier-Motzkin elimination. Whatever it cannot express is dropped, so a result is always a necessary condition.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..solver import TRUE, Term, and_, apply, const, not_, or_
from ..solver.terms.term import postorder
from .conditions import total
from .trace import Assertion, DataSymbol, Trace

_MAX_ROWS = 400
_MAX_NESTING = 12
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}


class _Sum(NamedTuple):
    """Multiples of unknowns (numbered by first use), plus a term over the inputs alone."""

    multiples: dict[int, int]
    rest: Term

    def plus(self, other: "_Sum", factor: int = 1) -> "_Sum":
        multiples = dict(self.multiples)
        for unknown, multiple in other.multiples.items():
            multiples[unknown] = multiples.get(unknown, 0) + factor * multiple
        rest = self.rest + (other.rest if factor == 1 else factor * other.rest)
        return _Sum({unknown: multiple for unknown, multiple in multiples.items() if multiple}, rest)


def _known(value: Term | int) -> _Sum:
    return _Sum({}, value if isinstance(value, Term) else const(value))


class _Row(NamedTuple):
    """`total >= 0`. Rows that merely bound an unknown have no cause."""

    total: _Sum
    cause: Assertion | None = None


def forced_assertions(trace: Trace) -> list[Assertion]:
    """Assertions over the inputs that must hold for `trace.deferred` to be able to. A reader adds them to its own."""
    return _Projection(trace.data_symbols).conjunction([(a.term, True, a) for a in trace.deferred], 0)


class _Projection:
    def __init__(self, data_symbols: dict[str, DataSymbol]) -> None:
        self._data = data_symbols
        self._depends: dict[Term, bool] = {}
        self._sums: dict[Term, _Sum] = {}
        self._by_name: dict[str, _Sum] = {}
        self._bounds: list[list[_Sum]] = []  # for each unknown; they mention no later one
        self._possible: dict[tuple[Term, bool], Term] = {}
        for data in data_symbols.values():
            low, high = (None if end is None else self._sum(end) for end in (data.min, data.max))
            self._by_name[data.name] = self._unknown([low], [high])

    def conjunction(self, parts: list[tuple[Term, bool, Assertion]], nesting: int) -> list[Assertion]:
        forced: list[Assertion] = []
        rows: list[_Row] = []
        seen: set[tuple[Term, bool]] = set()
        stack = parts[::-1]
        while stack:
            term, wanted, cause = stack.pop()
            if (term, wanted) in seen:
                continue
            seen.add((term, wanted))
            if not self._depends_on_data(term):
                forced.append(cause._replace(term=total(term if wanted else not_(term))))
            elif term.op == "not":
                stack.append((term.args[0], not wanted, cause))
            elif term.op == ("and" if wanted else "or"):
                stack += [(arg, wanted, cause) for arg in reversed(term.args)]
            elif term.op in ("and", "or") and nesting < _MAX_NESTING:
                cases = [self._may_hold(arg, wanted, cause, nesting + 1) for arg in term.args]
                forced.append(cause._replace(term=or_(*cases)))
            elif term.op in _OPPOSITE and all(arg.sort == "int" for arg in term.args):
                rows += [_Row(each, cause) for each in self._comparison(term, wanted)]
        forced += [row.cause._replace(term=total(row.total.rest >= 0)) for row in self._eliminate(rows) if row.cause]
        return [assertion for assertion in forced if assertion.term.op != "const" or not assertion.term.value]

    def _may_hold(self, term: Term, wanted: bool, cause: Assertion, nesting: int) -> Term:
        if (term, wanted) not in self._possible:
            forced = self.conjunction([(term, wanted, cause)], nesting)
            self._possible[term, wanted] = and_(TRUE, *[assertion.term for assertion in forced])
        return self._possible[term, wanted]

    def _comparison(self, term: Term, wanted: bool) -> list[_Sum]:
        op = term.op if wanted else _OPPOSITE[term.op]
        left, right = map(self._sum, term.args)
        above, below = left.plus(right, -1), right.plus(left, -1)
        strict = {"gt": [above.plus(_known(-1))], "lt": [below.plus(_known(-1))]}
        return ({"eq": [above, below], "ne": [], "ge": [above], "le": [below]} | strict)[op]

    def _eliminate(self, rows: list[_Row]) -> list[_Row]:
        done: list[_Row] = []
        waiting: dict[int, list[_Row]] = {}

        def file(row: _Row) -> None:
            multiples = row.total.multiples
            (waiting.setdefault(max(multiples), []) if multiples else done).append(row)

        for row in rows:
            file(row)
        while waiting:
            unknown = max(waiting)
            group = [_Row(bound) for bound in self._bounds[unknown]] + waiting.pop(unknown)[:_MAX_ROWS]
            lows = [row for row in group if row.total.multiples[unknown] > 0]
            highs = [row for row in group if row.total.multiples[unknown] < 0]
            for low, high in [(a, b) for a in lows for b in highs if a.cause or b.cause][:_MAX_ROWS]:
                scaled = _known(0).plus(low.total, -high.total.multiples[unknown])
                file(_Row(scaled.plus(high.total, low.total.multiples[unknown]), low.cause or high.cause))
        return done

    def _depends_on_data(self, root: Term) -> bool:
        for term in postorder((root,), self._depends):
            is_data = term.op == "symbol" and term.value in self._data
            self._depends[term] = is_data or any(self._depends[arg] for arg in term.args)
        return self._depends[root]

    def _sum(self, root: Term) -> _Sum:
        self._depends_on_data(root)
        for term in postorder((root,), self._sums):
            self._sums[term] = self._step(term) if self._depends[term] else _known(term)
        return self._sums[root]

    def _step(self, term: Term) -> _Sum:
        if term.op == "symbol":
            return self._by_name[term.value]
        if term.sort != "int":
            return self._unknown([], [])
        op, parts = term.op, [self._sums[arg] for arg in term.args]
        if op in ("add", "sub"):
            return parts[0].plus(parts[1], 1 if op == "add" else -1)
        if op == "neg":
            return _known(0).plus(parts[0], -1)
        if op == "mul":
            return self._product(*sorted(term.args, key=self._depends.__getitem__))
        if op in ("floordiv", "mod") and term.args[1].op == "const" and term.args[1].value > 0:
            divisor = term.args[1].value
            quotient = self._unknown([], [])
            remainder = parts[0].plus(quotient, -divisor)
            self._bounds[-1] += [remainder, _known(divisor - 1).plus(remainder, -1)]
            return quotient if op == "floordiv" else remainder
        if op in ("min", "max"):
            ranges = [self._range(arg) for arg in term.args]
            ends = [high if op == "max" else low for low, high in ranges]
            far = None if ends[0] is None or ends[1] is None else _known(apply(op, ends[0], ends[1]))
            return self._unknown(parts, [far]) if op == "max" else self._unknown([far], parts)
        return self._unknown([], [])

    def _product(self, factor: Term, other: Term) -> _Sum:
        if factor.op == "const":
            return _known(0).plus(self._sums[other], factor.value)
        (a, b), (c, d) = self._range(factor), self._range(other)
        if a is None or b is None or c is None or d is None:
            return self._unknown([], [])
        low, high = (apply(op, apply(op, a * c, a * d), apply(op, b * c, b * d)) for op in ("min", "max"))
        return self._unknown([_known(low)], [_known(high)])

    def _range(self, term: Term) -> tuple[Term | None, Term | None]:
        """Bounds over the inputs alone, where they are at hand."""
        if not self._depends[term]:
            return term, term
        if term.op != "symbol":
            return None, None
        data = self._data[term.value]
        low, high = (None if end is None or self._depends_on_data(end) else end for end in (data.min, data.max))
        return low, high

    def _unknown(self, lows: Iterable[_Sum | None], highs: Iterable[_Sum | None]) -> _Sum:
        unknown = _Sum({len(self._bounds): 1}, const(0))
        bounds = [unknown.plus(low, -1) for low in lows if low is not None]
        self._bounds.append(bounds + [high.plus(unknown, -1) for high in highs if high is not None])
        return unknown
