"""From terms to the normal form, simplified by the facts as they stand."""

from typing import Any

from ..algebra.formula import ALWAYS, NEVER, Formula, all_of, any_of, negate
from ..algebra.polynomial import Poly
from ..knowledge.facts import Facts, Origins
from ..terms.definedness import definedness, totalised
from ..terms.operations import TooLargeError
from ..terms.term import Term, and_, ite, symbols_of
from .choices import extreme
from .comparisons import POSITIVE, compare, lies_in
from .division import remainder
from .floats import opaque
from .new_facts import assume
from .simplifier import COMPARISONS, MAX_DEPTH, build, simplify, simplify_formula

_TOO_DEEP: Any = "too deep"


class Translator:
    """Its results agree with the terms wherever those are defined and the facts hold, now and as facts are added."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._done: dict[Term, Any] = {}
        self._applied: dict[tuple[Any, ...], Any] = {}  # traces compute the same few sizes over and over
        self._defined: dict[Term, Term] = {}

    def copy(self) -> "Translator":
        other = Translator(self.facts.copy())
        other._done, other._applied, other._defined = self._done.copy(), self._applied.copy(), self._defined
        return other

    def definedness(self, term: Term) -> Term:
        return definedness(term, self._defined)

    def condition(self, term: Term) -> Formula:
        """Where a condition is defined and true."""
        return self.translate(and_(self.definedness(term), term))

    def assume(self, term: Term, origins: Origins = ()) -> bool:
        """Adds a condition to the facts, and says whether it may have told them anything."""
        news = False
        # First that it is defined, so that its divisions simplify.
        for part in (self.definedness(term), term) if term.partial else (term,):
            formula = self.translate(part)
            if formula is not ALWAYS:
                assume(self.facts, formula, origins)
                news = True
        return news

    def translate(self, root: Term) -> Any:
        """A formula for a condition, else a polynomial."""
        done, applied = self._done, self._applied
        lookup, stack = done.get, [root]
        while stack:  # most of the time that minimizing takes, so the common cases are written out
            term = stack[-1]
            args = term.args
            if not args:
                done[stack.pop()] = self._leaf(term)
                continue
            first, last = lookup(args[0]), lookup(args[-1])
            if first is None:
                stack.append(args[0])
            elif len(args) > 2:
                stack += self._needed_or_done(stack.pop(), first)
            elif last is None:
                stack.append(term.args[1])
            else:
                key = term.op, first, last
                result = applied.get(key)
                if result is None:
                    result = applied[key] = self._apply(term, (first, last)[: len(args)])
                done[stack.pop()] = result
        return self._verbatim(root) if done[root] is _TOO_DEEP else done[root]

    def _needed_or_done(self, term: Term, first: Any) -> list[Term]:
        """For a term of many arguments: itself and those to translate before it, or nothing once it is done."""
        decided = term.op == "ite" and (first is ALWAYS or first is NEVER)
        args = (term.args[1 if first is ALWAYS else 2],) if decided else term.args
        missing = [arg for arg in reversed(args) if arg not in self._done]
        if missing:
            return [term, *missing]
        values = tuple([self._done[arg] for arg in args])
        self._done[term] = values[0] if decided else self._apply(term, values)
        return []

    def _leaf(self, term: Term) -> Any:
        if term.op == "symbol":
            return self.facts.algebra.symbol(term.value).poly
        return (ALWAYS if term.value else NEVER) if term.sort == "bool" else self.facts.algebra.number(term.value)

    def _apply(self, term: Term, args: tuple[Any, ...]) -> Any:
        if term.op == "not" and args[0] is not _TOO_DEEP:
            return negate(args[0])
        if _TOO_DEEP in args:
            return _TOO_DEEP
        facts = self.facts
        try:
            current = [simplify(facts, a) if isinstance(a, Poly) else simplify_formula(facts, a) for a in args]
            result = _condition(facts, term.op, current) if term.sort == "bool" else _number(facts, term.op, current)
        except TooLargeError:
            return _TOO_DEEP
        return _TOO_DEEP if result.depth > MAX_DEPTH else result

    def _verbatim(self, root: Term) -> Any:
        """An atom that is evaluated as written."""
        algebra, names = self.facts.algebra, tuple(symbols_of(root))
        term = totalised(ite(root, 1, 0) if root.sort == "bool" else root)
        atom = algebra.atom("verbatim", tuple(algebra.symbol(name).poly for name in names), term.sort, (term, names))
        return lies_in(self.facts, atom.poly, POSITIVE) if root.sort == "bool" else atom.poly


def _condition(facts: Facts, op: str, args: list[Any]) -> Formula:
    if op in ("eq", "ne") and isinstance(args[0], Formula):
        return _condition(facts, "ite", [args[0], *(args[1], negate(args[1]))[:: 1 if op == "eq" else -1]])
    if op in COMPARISONS:
        return compare(facts, op, *args)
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
    if op == "add":
        return first + last
    if op == "sub":
        return first - last
    if op == "mul":
        return first * last
    if op == "neg":
        return -first
    if op == "mod":
        return remainder(facts, first, last)
    if op == "abs":
        return extreme(facts, "max", first, -first)
    return build(facts, op, args)
