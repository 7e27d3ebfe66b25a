"""The values of polynomials and formulas at a point."""

from typing import Any

from ..terms.definedness import harmless_arguments
from ..terms.evaluation import evaluate
from ..terms.operations import OPERATIONS, TooLargeError
from .formula import Formula, Junction, Member
from .polynomial import Atom, Poly

_STEP_COST = 3
_MAX_GROUP_BITS = 4096  # groups nest, and each is raised to a power


class Valuation(dict[Atom, Any]):
    """Starts with the values of symbols, and gains those of other atoms as they are needed."""

    __slots__ = ("_truths",)

    def __init__(self, symbols: dict[Atom, int] | None = None) -> None:
        super().__init__(symbols or ())
        self._truths: dict[Formula, bool] = {}

    def __missing__(self, atom: Atom) -> Any:
        kind, args = atom.kind, atom.args
        if atom.divisor:
            value = self.of(args[0]) // atom.divisor
        elif kind == "symbol":
            value = self.unknown(atom)
        elif kind == "const":
            value = atom.payload
        elif kind == "group":
            value = self.of(args[0])
            if value.bit_length() > _MAX_GROUP_BITS:
                raise TooLargeError("a product is too large to compute")
        elif kind == "ite":
            value = self.of(args[1] if self.holds(args[0]) else args[2])
        elif kind == "verbatim":
            atom.poly.algebra.work += _STEP_COST * atom.payload.size
            value = evaluate(atom.payload.total, dict(zip(atom.payload.names, map(self.of, args), strict=True)))
        else:
            atom.poly.algebra.work += _STEP_COST
            value = total_value(kind, [self.of(arg) for arg in args])
        self[atom] = value
        return value

    def unknown(self, symbol: Atom) -> int:
        raise KeyError(symbol.payload)

    def of(self, poly: Poly) -> Any:
        poly.algebra.work += 1 + len(poly.terms)
        total = poly.const
        for monomial, product in poly.terms:
            for atom in monomial:
                product *= self[atom]
            total = total + product if total else product  # 0 + -0.0 would lose the sign
        return total

    def holds(self, formula: Formula) -> bool:
        if isinstance(formula, Member):
            return self.of(formula.body) in formula.values
        assert isinstance(formula, Junction)
        if formula not in self._truths:
            self._truths[formula] = (all if formula.every else any)(map(self.holds, formula.parts))
        return self._truths[formula]


def total_value(op: str, args: list[Any]) -> Any:
    function = OPERATIONS[op].function
    try:
        return function(*args)
    except (ArithmeticError, ValueError):
        return function(*harmless_arguments(op, tuple("int" if isinstance(arg, int) else "float" for arg in args)))
