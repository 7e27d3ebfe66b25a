"""Decides a branch on a tensor's values from the facts at hand, or finds a value on each side of it."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, Literal

from ..solver import Evaluator, Point, Solver, Term, TooLargeError, and_, eq, evaluate, not_, symbol, to_python
from ..solver.search.answers import Search
from ..solver.terms.definedness import definedness
from ..solver.terms.term import postorder, symbols_of
from .complaints import Branch
from .slots import MAX_SIZE

_TRIED = 2000
_SYMBOLIC = {"max": "sym_max", "min": "sym_min", "int": "sym_int", "float": "sym_float"}
_OPPOSITE = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
_OPPOSITE |= {b: a for a, b in _OPPOSITE.items()}


@dataclass(frozen=True)
class Decision:
    """`value` is the one that `expr` always has. An open one has two `sides`: a value, and a point that gives it."""

    expr: str
    verdict: Literal["always", "never", "constant", "open", "contradictory", "unknown"]
    value: bool | int | None = None
    sides: tuple[tuple[bool | int, Point], ...] = ()
    place: str | None = None
    spelled: str | None = None  # `expr` in the names of the user's code

    @property
    def check(self) -> str | None:
        """The line that tells PyTorch the value."""
        if self.value is None:
            return None
        claim = {"always": "{}", "never": "not ({})"}.get(self.verdict, f"({{}}) == {self.value}")
        claim = claim.format(self.spelled or self.expr)
        try:
            return f"torch._check({ast.unparse(_Symbolic().visit(ast.parse(claim, mode='eval')))})"
        except RecursionError:
            return f"torch._check({claim})"

    @property
    def outcome(self) -> str:
        sides = (
            f"{str(value).lower()} at {', '.join(f'{name} = {n}' for name, n in point.items())}"
            for value, point in self.sides
        )
        return {
            "always": "always holds",
            "never": "never holds",
            "constant": f"is always {self.value}",
            "open": f"is open: {'; '.join(sides)}",
            "contradictory": "is never reached: the checks contradict each other",
            "unknown": "is undecided",
        }[self.verdict]

    def __str__(self) -> str:
        return f"{self.expr} {self.outcome}"

    def to_json(self) -> dict[str, Any]:
        sides = [{"value": value, "at": point} for value, point in self.sides]
        return vars(self) | {"sides": sides, "check": self.check, "outcome": self.outcome}


def decide(branch: Branch, *, z3: bool = True) -> Decision:
    """A value counts as decided only if the facts can hold, and the term has it wherever they do.

    Where the term is undefined, the program fails before it branches.
    """
    term, expr = branch.term, to_python(branch.term)
    own_names = dict(branch.names)
    spelled = to_python(term, own_names) if own_names.keys() >= set(symbols_of(term)) else None
    solver = Solver(z3=z3)
    for fact in (*branch.facts, definedness(term)):
        solver.assume(fact)
    names = symbols_of(term, *branch.facts)
    found = _by_trying(branch, names)

    def result(verdict: Any, value: bool | int | None = None) -> Decision:
        sides = sorted(found.items(), reverse=term.sort == "bool") if verdict == "open" else ()
        return Decision(expr, verdict, value, tuple(sides), branch.place, spelled)

    def having(value: bool | int) -> Term:
        return eq(term, value) if term.sort == "int" else term if value else not_(term)

    def note(search: Search) -> None:
        if search.point is not None and isinstance(value := evaluate(term, point := _whole(search.point, names)), int):
            found.setdefault(value, point)

    if not found:
        note(search := _find(solver, names))
        if search.status == "none":
            return result("contradictory")
    if len(found) == 1:
        [value] = found
        answer = solver.entails(having(value))
        if answer.verdict != "implied":
            answer = _within_int64(solver, names).entails(having(value))
        if answer.verdict == "implied" and not branch.is_sampled:
            return result("constant" if term.sort == "int" else "always" if value else "never", value)
        note(_find(solver, names, not_(having(value))))
    return result("open" if len(found) > 1 else "unknown")


def related_facts(term: Term, facts: Iterable[Term]) -> list[Term]:
    """Those that share a symbol with the term, or with one that does."""
    mentioned = {fact: set(symbols_of(fact)) for fact in facts}
    names = set(symbols_of(term))
    while more := {name for own in mentioned.values() if names & own for name in own} - names:
        names |= more
    return [fact for fact, own in mentioned.items() if names & own]


def _whole(point: Point, names: list[str]) -> Point:
    return {name: point.get(name, 0) for name in names}


def _within_int64(solver: Solver, names: list[str]) -> Solver:
    bounded = solver.copy()
    for name in names:
        bounded.assume(and_(symbol(name) >= -MAX_SIZE - 1, symbol(name) <= MAX_SIZE))
    return bounded


def _find(solver: Solver, names: list[str], *conditions: Term) -> Search:
    near = dict.fromkeys(names, 0)
    search = solver.find(*conditions, near=near)
    if search.point is not None and any(not -MAX_SIZE - 1 <= n <= MAX_SIZE for n in search.point.values()):
        return _within_int64(solver, names).find(*conditions, near=near)
    return search


def _by_trying(branch: Branch, names: list[str]) -> dict[bool | int, Point]:
    """Up to two of the term's values. Small numbers that are not negative say most, since these are often sizes."""
    found: dict[bool | int, Point] = {}
    side = min(64, max(1, int(_TRIED ** (1 / max(1, len(names))))))
    constants = [int(t.value) for t in postorder([branch.term]) if t.op == "const" and abs(t.value) < 1 << 62]
    near = sorted({sign * n + step for n in [0, *constants] for sign in (1, -1) for step in (-1, 0, 1)}, key=abs)
    usual = [range(2, side + 2) if name in branch.sizes else range(side) for name in names]
    for axes in (usual, *([values] * len(names) for values in (range(side), [n for n in near if n >= 0], near))):
        for numbers in islice(product(*axes), _TRIED):
            at = Evaluator(point := dict(zip(names, numbers, strict=True)))
            try:
                if all(map(at.holds, branch.facts)) and isinstance(value := evaluate(branch.term, point), int):
                    found.setdefault(value, point)
            except TooLargeError:
                continue
            if len(found) == 2:
                return found
    return found


class _Symbolic(ast.NodeTransformer):
    """`and`, `not`, `max` and the like would ask a symbolic value for its truth, which is the very trouble."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        first, *rest = map(self.visit, node.values)
        for other in rest:
            first = ast.BinOp(first, ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), other)
        return first

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        steps = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return self.visit(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in steps]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        match node.op, self.visit(node.operand):
            case ast.Not(), ast.Compare(left, [op], right):
                return ast.Compare(left, [_OPPOSITE[type(op)]()], right)
            case ast.Not(), operand:
                return _torch("sym_not", operand)
            case op, operand:
                return ast.UnaryOp(op, operand)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return _torch("sym_ite", *map(self.visit, (node.test, node.body, node.orelse)))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or node.func.id not in _SYMBOLIC:
            return self.generic_visit(node)
        first, *rest = map(self.visit, node.args)
        for other in rest:
            first = _torch(_SYMBOLIC[node.func.id], first, other)
        return first if rest else _torch(_SYMBOLIC[node.func.id], first)


def _torch(function: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name("torch"), function), list(args), [])
