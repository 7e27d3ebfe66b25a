"""From terms to the normal form, simplified by the facts as they stand."""

import operator
from collections.abc import Mapping
from typing import Any

from ..algebra.formula import ALWAYS, NEVER, Formula, all_of, any_of, junction, negate
from ..algebra.polynomial import Poly, Verbatim
from ..knowledge.bounds import bounds
from ..knowledge.facts import Facts, Origins
from ..terms.chains import unchained
from ..terms.definedness import definedness, totalised
from ..terms.operations import PARTIAL, TooLargeError
from ..terms.term import Term, and_, ite, postorder, symbols_of
from .choices import extreme
from .comparisons import POSITIVE, compare, lies_in
from .division import remainder
from .floats import opaque
from .new_facts import assume
from .simplifier import COMPARISONS, MAX_DEPTH, build, simplify, simplify_formula

TOO_DEEP: Any = "too deep"
_RING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_MAX_PARTED = 4
_CHAIN_COST = 5000


class Translator:
    """Its results agree with the terms wherever those are defined and the facts hold, now and as facts are added."""

    def __init__(self, facts: Facts, fixed: Mapping[str, int] | None = None) -> None:
        """The symbols in `fixed` are read as those numbers, and the facts never hear of them."""
        self.facts, self._fixed = facts, fixed or {}
        self._sure: dict[Term, Any] = {}  # the terms that are defined wherever the facts hold
        self._done: dict[Term, Any] = {}  # those that may not be
        self._applied: dict[tuple[Any, ...], Any] = {}  # traces compute the same few sizes over and over
        self._defined: dict[Term, Term] = {}
        self._written: dict[Term, Verbatim] = {}

    def copy(self) -> "Translator":
        other = Translator(self.facts.copy(), self._fixed)
        other._sure, other._done = self._sure.copy(), self._done.copy()
        other._applied, other._defined = self._applied.copy(), self._defined
        return other

    def definedness(self, term: Term) -> Term:
        return definedness(term, self._defined)

    def condition(self, term: Term) -> Formula:
        """Where a condition is defined and true."""
        return self.translate(and_(self.definedness(term), term))

    def assume(self, term: Term, origins: Origins = ()) -> bool:
        """Adds a condition to the facts, and says whether it may have told them anything."""
        formula = self._walk(term, self._sure)
        if formula is not None:
            return self._add(self._in_parts(term) if formula is TOO_DEEP else formula, origins)
        # First that it is defined, so that its divisions simplify.
        news = self._add(self.translate(self.definedness(term)), origins)
        news |= self._add(self.translate(term), origins)
        self._mark_defined(term)
        return news

    def assume_as_written(self, term: Term, origins: Origins) -> None:
        """For a condition whose normal form reads worse than it does."""
        self._add(self.translate(self.definedness(term)), origins)
        self._add(self._verbatim(term), origins)

    def _add(self, formula: Formula, origins: Origins) -> bool:
        if formula is not ALWAYS:
            assume(self.facts, formula, origins)
        return formula is not ALWAYS

    def _mark_defined(self, root: Term) -> None:
        """What a defined term always evaluates is defined too."""
        stack = [root]
        while stack:
            term = stack.pop()
            if term not in self._sure and term in self._done:
                self._sure[term] = self._done[term]
                stack += term.args[:1] if term.op in ("and", "or", "ite") else term.args

    def translate(self, root: Term, nesting: int = 0) -> Any:
        """A formula for a condition, else a polynomial."""
        result = self._walk(root, self._done if root.partial else self._sure)
        return self._in_parts(root, nesting) if result is TOO_DEEP else result

    def _walk(self, term: Term, done: dict[Term, Any]) -> Any:
        """Translates into `_done`, or into `_sure`: then the result is None at a step that may be undefined."""
        applied, sure, lookup = self._applied, self._sure, done.get
        result = lookup(term)
        waiting: list[Term] = []
        args: Any
        while result is None or waiting:  # much of the time that minimizing takes, so the common cases are written out
            if result is not None:
                term, result = waiting.pop(), None
            op, args = term.op, term.args
            if done is not sure and term in sure:
                result = sure[term]
            elif not args:
                result = self._leaf(term)
            elif (first := lookup(args[0])) is None:
                waiting.append(term)
                term = args[0]
                continue
            elif len(args) > 2:
                decided = op == "ite" and (first is ALWAYS or first is NEVER)
                needed = (args[1 if first is ALWAYS else 2],) if decided else args
                if missing := [arg for arg in reversed(needed) if arg not in done]:
                    waiting += [term, *missing]
                    term = waiting.pop()
                    continue
                result = done[needed[0]] if decided else self._apply(term, tuple([done[arg] for arg in args]))
            elif (last := lookup(args[-1])) is None:
                waiting.append(term)
                term = args[1]
                continue
            elif term.partial and op in PARTIAL and done is sure and not self._divides_safely(term, last):
                return None
            elif (result := applied.get(key := (op, first, last))) is None:
                result = applied[key] = self._apply(term, (first, last)[: len(args)])
            done[term] = result
        return result

    def _divides_safely(self, term: Term, divisor: Any) -> bool:
        if term.op not in ("floordiv", "mod") or term.sort != "int" or divisor is TOO_DEEP:
            return False
        return bounds(self.facts, divisor)[0] > 0

    def _symbol(self, name: str) -> Poly:
        if name in self._fixed:
            return self.facts.algebra.const(self._fixed[name])
        symbol = self.facts.algebra.symbol(name)
        solved = self.facts.definitions.get(symbol)
        return symbol.poly if solved is None or solved.poly.terms else solved.poly

    def _leaf(self, term: Term) -> Any:
        if term.op == "symbol":
            return self._symbol(term.value)
        return (ALWAYS if term.value else NEVER) if term.sort == "bool" else self.facts.algebra.number(term.value)

    def _apply(self, term: Term, args: tuple[Any, ...]) -> Any:
        op, facts = term.op, self.facts
        if TOO_DEEP in args:
            return TOO_DEEP
        if op == "not":
            return negate(args[0])
        try:
            if len(args) == 2 and type(args[0]) is Poly:
                known = facts.simplified.get
                current = [known(args[0]) or simplify(facts, args[0]), known(args[1]) or simplify(facts, args[1])]
                if op in _RING and term.sort == "int":
                    result = _RING[op](*current)
                    if not facts.equations:  # it has only their atoms, so it is as simple as they are
                        facts.simplified[result] = result
                    return result if facts.algebra.depth <= MAX_DEPTH or result.depth <= MAX_DEPTH else TOO_DEEP
                if op in COMPARISONS:
                    result = compare(facts, op, current[0], current[1])
                    return TOO_DEEP if result.depth > MAX_DEPTH else result
            else:
                current = [simplify(facts, a) if isinstance(a, Poly) else simplify_formula(facts, a) for a in args]
            result = _condition(facts, op, current) if term.sort == "bool" else _number(facts, op, current)
        except TooLargeError:
            return TOO_DEEP
        return TOO_DEEP if result.depth > MAX_DEPTH else result

    def _in_parts(self, root: Term, nesting: int = 0) -> Any:
        """For a term that is too deep: as little of it as possible is left as written."""
        if root.op in ("not", "and", "or") and nesting < _MAX_PARTED:
            parts = [self.translate(arg, nesting + 1) for arg in _operands(root)]
            whole = negate(parts[0]) if root.op == "not" else junction(root.op == "and", parts)
            if whole.depth <= MAX_DEPTH:
                return whole
        elif nesting < _MAX_PARTED and (plain := unchained(root)) is not None:
            self.facts.algebra.work += _CHAIN_COST
            return self.translate(plain, _MAX_PARTED)
        return self._verbatim(root)

    def _verbatim(self, root: Term) -> Any:
        """An atom that is evaluated as written."""
        algebra = self.facts.algebra
        if root not in self._written:
            total = totalised(ite(root, 1, 0) if root.sort == "bool" else root)
            self._written[root] = Verbatim(root, total, tuple(symbols_of(root)), sum(1 for _ in postorder((total,))))
        written = self._written[root]
        args = tuple(map(self._symbol, written.names))
        poly = algebra.atom("verbatim", args, written.total.sort, written).poly
        return lies_in(self.facts, poly, POSITIVE) if root.sort == "bool" else poly


def _operands(root: Term) -> list[Term]:
    """Of an "and" or "or", with those of its own kind among them opened."""
    found: dict[Term, None] = {}
    stack = list(reversed(root.args))
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = None
            stack += reversed(term.args) if term.op == root.op != "not" else ()
    return [term for term in found if term.op != root.op or root.op == "not"]


def _condition(facts: Facts, op: str, args: list[Any]) -> Formula:
    if op in ("eq", "ne") and isinstance(args[0], Formula):
        return _condition(facts, "ite", [args[0], *(args[1], negate(args[1]))[:: 1 if op == "eq" else -1]])
    if op == "in":
        return any_of([compare(facts, "eq", args[0], option) for option in args[1:]])
    if op == "ite":
        return any_of([all_of(args[:2]), all_of([negate(args[0]), args[2]])])
    if op in ("and", "or"):
        return all_of(args) if op == "and" else any_of(args)
    return lies_in(facts, opaque(facts, op, tuple(args)), POSITIVE)


def _number(facts: Facts, op: str, args: list[Any]) -> Poly:
    first, last = args[0], args[-1]
    if op == "ite" or first.sort == "float":
        return build(facts, op, args)
    if op == "neg":
        return -first
    if op == "mod":
        return remainder(facts, first, last)
    if op == "abs":
        return extreme(facts, "max", first, -first)
    return build(facts, op, args)
