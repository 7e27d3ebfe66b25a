"""Terms: the expressions that readers build, the solver takes and guards are made of.

A term is an immutable node of a shared DAG. `a == b` builds an equation, and `a is b` asks for the same node.
Walk them with `postorder`: they can be far deeper than Python's stack, and far larger as trees than as graphs.
"""

import operator
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .operations import DIVISIONS, OPERATIONS, PARTIAL, Sort, Value


class Term:
    """`op` is "const" or "symbol", with the number or name in `value`, or a key of `OPERATIONS`."""

    __slots__ = ("args", "op", "partial", "sort", "value")

    op: str
    args: tuple["Term", ...]
    sort: Sort
    partial: bool  # whether evaluating it can be undefined
    value: Any

    @property
    def is_flat(self) -> bool:
        """Whether it is one operation on symbols and constants, or less. Most guards are, and need no walk."""
        return len(self.args) < 3 and not (self.args and (self.args[0].args or self.args[-1].args))

    def __add__(self, other: "Operand") -> "Term":
        return apply("add", self, other)

    def __radd__(self, other: "Operand") -> "Term":
        return apply("add", other, self)

    def __sub__(self, other: "Operand") -> "Term":
        return apply("sub", self, other)

    def __rsub__(self, other: "Operand") -> "Term":
        return apply("sub", other, self)

    def __mul__(self, other: "Operand") -> "Term":
        return apply("mul", self, other)

    def __rmul__(self, other: "Operand") -> "Term":
        return apply("mul", other, self)

    def __floordiv__(self, other: "Operand") -> "Term":
        return apply("floordiv", self, other)

    def __rfloordiv__(self, other: "Operand") -> "Term":
        return apply("floordiv", other, self)

    def __mod__(self, other: "Operand") -> "Term":
        return apply("mod", self, other)

    def __rmod__(self, other: "Operand") -> "Term":
        return apply("mod", other, self)

    def __neg__(self) -> "Term":
        return apply("neg", self)

    def __lt__(self, other: "Operand") -> "Term":
        return apply("lt", self, other)

    def __le__(self, other: "Operand") -> "Term":
        return apply("le", self, other)

    def __gt__(self, other: "Operand") -> "Term":
        return apply("gt", self, other)

    def __ge__(self, other: "Operand") -> "Term":
        return apply("ge", self, other)

    def __eq__(self, other: object) -> "Term":  # pyright: ignore[reportIncompatibleMethodOverride]
        return _equation("eq", self, other, self is other)

    def __ne__(self, other: object) -> "Term":  # pyright: ignore[reportIncompatibleMethodOverride]
        return _equation("ne", self, other, self is not other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError(
            "a term has no truth value: evaluate it, or ask a solver. `==` builds a condition, as `eq` does, "
            "and `and_`, `or_` and `not_` combine conditions"
        )

    def __repr__(self) -> str:
        """One level only, since a term can be huge. `to_python` writes all of it."""
        parts = [arg.op if arg.args else str(arg.value) for arg in self.args]
        return f"<{self.op}({', '.join(parts)})>" if self.args else f"<{self.value}>"


Operand = Term | Value


class _BetweenTerms(Term):
    """`a == b` or `a != b` of two terms. Lists and tuples ask for its truth, which is that of `is` or `is not`."""

    __slots__ = ("by_identity",)
    by_identity: bool

    def __bool__(self) -> bool:
        return self.by_identity


def _equation(op: str, term: Term, other: object, by_identity: bool) -> Term:
    if not isinstance(other, Term):
        return apply(op, term, other) if isinstance(other, Value) else NotImplemented
    plain = apply(op, term, other)
    equation = _BetweenTerms()
    equation.op, equation.args, equation.sort = plain.op, plain.args, plain.sort
    equation.partial, equation.value, equation.by_identity = plain.partial, plain.value, by_identity
    return equation


def node(op: str, args: tuple[Term, ...], sort: Sort, partial: bool = False, value: Any = None) -> Term:
    """A term exactly as given. Traces have millions, and an `__init__` would take twice as long."""
    term = Term()
    term.op, term.args, term.sort = op, args, sort
    term.partial, term.value = partial, value
    return term


def const(value: Value) -> Term:
    sort = "bool" if isinstance(value, bool) else "int" if isinstance(value, int) else "float"
    return node("const", (), sort, False, value)


def symbol(name: str) -> Term:
    """An integer symbol. The name must be a Python identifier; equal names mean the same symbol."""
    return node("symbol", (), "int", False, name)


TRUE, FALSE = const(True), const(False)


def as_term(operand: Operand) -> Term:
    return operand if isinstance(operand, Term) else const(operand)


def apply(op: str, *operands: Operand) -> Term:
    """The term `op(*operands)`, folded if they are all constants. Sorts must fit: nothing is converted."""
    args: Any = operands
    operation = OPERATIONS[op]
    partial, constant = False, True
    for arg in args:
        if not isinstance(arg, Term):
            return apply(op, *map(as_term, operands))
        partial = partial or arg.partial
        constant = constant and arg.op == "const"
    if constant:
        try:
            return const(operation.function(*[arg.value for arg in args]))
        except (ArithmeticError, ValueError):
            pass
    sort = operation.sort or args[-1].sort
    return node(op, args, sort, partial or (op in PARTIAL and not _is_plainly_total(op, args[-1])))


def _is_plainly_total(op: str, last: Term) -> bool:
    if last.op != "const":
        return False
    if op == "pow":
        return last.value >= 0
    return op in DIVISIONS and last.value != 0 and (op != "truediv" or last.sort == "float")


def eq(a: Operand, b: Operand) -> Term:
    return apply("eq", a, b)


def ne(a: Operand, b: Operand) -> Term:
    return apply("ne", a, b)


def not_(condition: Operand) -> Term:
    return apply("not", condition)


def and_(*conditions: Operand) -> Term:
    return _connect("and", True, conditions)


def or_(*conditions: Operand) -> Term:
    return _connect("or", False, conditions)


def _connect(op: str, neutral: bool, conditions: Iterable[Operand]) -> Term:
    args = []
    for condition in map(as_term, conditions):
        if condition.op != "const" or condition.value is not neutral:
            args.append(condition)
            if condition.op == "const":
                break
    if args and args[-1].op == "const" and not any(arg.partial for arg in args):
        return args[-1]
    return args[0] if len(args) == 1 else apply(op, *args)


def ite(condition: Operand, then: Operand, otherwise: Operand) -> Term:
    condition = as_term(condition)
    if condition.op == "const":
        return as_term(then if condition.value else otherwise)
    return apply("ite", condition, then, otherwise)


def postorder(roots: Iterable[Term], skip: Container[Term] = ()) -> Iterator[Term]:
    """Each distinct subterm once, arguments first. It does not enter the terms in `skip`."""
    seen: set[Term] = set()
    stack: list[tuple[Term | None, Iterator[Term]]] = [(None, iter(roots))]
    while stack:
        for term in stack[-1][1]:
            if term not in seen and term not in skip:
                seen.add(term)
                if term.args:
                    stack.append((term, iter(term.args)))
                    break
                yield term
        else:
            finished = stack.pop()[0]
            if finished is not None:
                yield finished


def symbols_of(*terms: Term) -> list[str]:
    """The names that the terms mention, in order of first use."""
    return list(dict.fromkeys(term.value for term in postorder(terms) if term.op == "symbol"))


_CONSTRUCTORS: dict[str, Callable[..., Term]] = {"and": and_, "or": or_, "ite": ite}


def identical(terms: Sequence[Term], others: Sequence[Term]) -> bool:
    """Whether they are the same nodes. Comparing tuples says so too, but builds an equation on the way."""
    return len(terms) == len(others) and all(map(operator.is_, terms, others))


def rebuild(term: Term, args: Iterable[Term]) -> Term:
    """The same operation on other arguments."""
    args = tuple(args)
    if identical(args, term.args):
        return term
    return _CONSTRUCTORS[term.op](*args) if term.op in _CONSTRUCTORS else apply(term.op, *args)


def substitute(terms: Iterable[Term], replacements: Mapping[str, Operand]) -> list[Term]:
    """The terms with symbols replaced, all at once."""
    terms = list(terms)
    done: dict[Term, Term] = {}
    for term in postorder(terms):
        if term.op == "symbol":
            done[term] = as_term(replacements.get(term.value, term))
        else:
            done[term] = rebuild(term, (done[arg] for arg in term.args))
    return [done[term] for term in terms]
