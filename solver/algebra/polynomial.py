"""The normal form of integer expressions: polynomials over atoms, interned so that equal means identical.

An atom is a symbol or an operation that polynomials cannot express, such as `n // d`. A remainder `n % d` is
`n - d*(n // d)`. Atoms are total: `partial.harmless_arguments` says what one is where its term is undefined.
"""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from ..terms.operations import Sort, multiply
from ..terms.term import Term

# Past these, an operand stays in parentheses as a "group" atom, so that no input makes the normal form explode.
MAX_PRODUCT_TERMS = 64
MAX_SUM_TERMS = 4096
MAX_DEGREE = 24
_COEFFICIENT = operator.itemgetter(1)


class Verbatim:
    """A term that is kept as written. The atom's arguments take the places of its symbols."""

    def __init__(self, term: Term, total: Term, names: tuple[str, ...], size: int) -> None:
        self.term, self.names, self.size = term, names, size
        self.total = total  # a number that is defined everywhere; 1 or 0 for a condition


class Atom(int):
    """Its integer value is its serial number, which makes monomials quick to sort and to hash.

    `kind` is "symbol", "const" (a float), "group", "verbatim" (a term kept as written) or an operation.
    """

    kind: str
    args: tuple[Any, ...]  # polynomials; an "ite" has a formula first
    payload: Any  # the name, float or `Verbatim` of a "symbol", "const" or "verbatim"
    sort: Sort
    symbols: frozenset["Atom"]
    depth: int
    poly: "Poly"
    divisor: int | None  # if it is a quotient by a constant
    follows: "Atom | None"  # the symbol x, if it is x or `(x + c) // d`, as most are


# Atoms in descending order. Comparing these tuples is a monomial order in which outer atoms outrank inner ones.
Monomial = tuple[Atom, ...]
Terms = tuple[tuple[Monomial, int], ...]


class Poly:
    """`const` plus `terms`, whose monomials ascend. A float is the polynomial of one float atom."""

    __slots__ = (
        "_atoms", "_primitive", "_symbols", "algebra", "atom", "const", "depth", "sort", "symbol", "terms", "value",
    )  # fmt: skip

    def __init__(self, algebra: "Algebra", terms: Terms, const: int) -> None:
        self.algebra, self.terms, self.const = algebra, terms, const
        self.value = None if terms else const
        self.sort: Sort = terms[0][0][0].sort if terms else "int"
        self.atom: Atom | None = None  # the atom that it is, if it is nothing more
        self.symbol: Atom | None = None  # and that atom again, if it is a symbol
        self._atoms: tuple[Atom, ...] | None = None
        self._symbols: frozenset[Atom] | None = None
        self._primitive: tuple[int, Poly] | None = None
        depth = 0
        for monomial, _ in terms:
            for atom in monomial:
                if atom.depth > depth:
                    depth = atom.depth
        self.depth = depth

    @property
    def atoms(self) -> tuple[Atom, ...]:
        """Its own atoms, ascending; not those within them."""
        if self._atoms is None:
            self._atoms = tuple(sorted({atom for monomial, _ in self.terms for atom in monomial}))
        return self._atoms

    @property
    def symbols(self) -> frozenset[Atom]:
        if self._symbols is None:
            self._symbols = frozenset().union(*[atom.symbols for monomial, _ in self.terms for atom in monomial])
        return self._symbols

    @property
    def degree(self) -> int:
        degree = 0
        for monomial, _ in self.terms:
            if len(monomial) > degree:
                degree = len(monomial)
        return degree

    @property
    def content(self) -> int:
        """The greatest common divisor of its coefficients and its constant."""
        return math.gcd(self.const, *[c for _, c in self.terms])

    def primitive(self) -> tuple[int, "Poly"]:
        """(scale, body), where this is `scale*body + const`, and body has coprime coefficients, the last positive."""
        if self._primitive is None:
            terms = self.terms
            scale = terms[-1][1]
            if scale != 1:
                scale = math.gcd(*[c for _, c in terms]) * (1 if scale > 0 else -1)
                terms = tuple([(m, c // scale) for m, c in terms])
            self._primitive = scale, self.algebra.intern(terms, 0)
        return self._primitive

    def __add__(self, other: "Poly | int") -> "Poly":
        return self.plus(other, 1)

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self.plus(other, -1)

    def __neg__(self) -> "Poly":
        return self * -1

    def plus(self, other: "Poly | int", times: int) -> "Poly":
        if isinstance(other, int):
            return self.algebra.intern(self.terms, self.const + other * times)
        if not other.terms:
            return self.algebra.intern(self.terms, self.const + other.const * times)
        if len(self.terms) + len(other.terms) > MAX_SUM_TERMS:
            return self.grouped().plus(other.grouped(), times)
        total = dict(self.terms)
        for monomial, coefficient in other.terms:
            total[monomial] = total.get(monomial, 0) + coefficient * times
        return self.algebra.collect(total, self.const + other.const * times)

    def __mul__(self, other: "Poly | int") -> "Poly":
        if isinstance(other, int):
            if other == 1:
                return self
            if other and len(self.terms) == 1 and not self.const:  # as most sizes are
                monomial, coefficient = self.terms[0]
                return self.algebra.intern(((monomial, coefficient * other),), 0)
            terms = tuple([(m, c * other) for m, c in self.terms]) if other else ()
            return self.algebra.intern(terms, multiply(self.const, other))
        if not other.terms:
            return self * other.const
        if not self.terms:
            return other * self.const
        if len(self.terms) == len(other.terms) == 1 and not self.const and not other.const:  # as most sizes are
            (m, c), (n, d) = self.terms[0], other.terms[0]
            if len(m) + len(n) <= MAX_DEGREE:
                return self.algebra.intern(((tuple(sorted(m + n, reverse=True)), c * d),), 0)
        left, right = self.items(), other.items()
        wide = len(left) * len(right) > MAX_PRODUCT_TERMS and min(len(left), len(right)) > 1
        if wide or self.degree + other.degree > MAX_DEGREE:
            return self.grouped() * other.grouped()
        product: dict[Monomial, int] = {}
        for m, c in left:
            for n, d in right:
                monomial = tuple(sorted(m + n, reverse=True))
                product[monomial] = product.get(monomial, 0) + c * d
        return self.algebra.collect(product, product.pop((), 0))

    def __floordiv__(self, divisor: int) -> "Poly":
        """Rounded down, by a number that divides every coefficient."""
        return self.algebra.intern(tuple([(m, c // divisor) for m, c in self.terms]), self.const // divisor)

    def items(self) -> Terms:
        """Its terms, with the constant as the empty monomial."""
        return (((), self.const), *self.terms) if self.const else self.terms

    def grouped(self) -> "Poly":
        return self if self.atom is not None or not self.terms else self.algebra.atom("group", (self,)).poly

    def split(self, atom: Atom) -> tuple["Poly", "Poly"]:
        """(A, B), where this is `A*atom + B` and the atom is no factor in B."""
        with_it = [(divided, c) for m, c in self.terms if (divided := divide_monomial(m, (atom,))) is not None]
        without = tuple([(m, c) for m, c in self.terms if atom not in m])
        return self.algebra.from_items(with_it), self.algebra.intern(without, self.const)

    def substitute(self, replacements: Mapping[Atom, "Poly"]) -> "Poly":
        """With its own atoms replaced."""
        if self.atom is not None:
            return replacements.get(self.atom, self)
        items: list[tuple[Monomial, int]] = [((), self.const)]
        for monomial, coefficient in self.terms:
            kept = tuple([atom for atom in monomial if atom not in replacements])
            if len(kept) == len(monomial):
                items.append((monomial, coefficient))
                continue
            product = self.algebra.monomial(kept, coefficient)
            for atom in monomial:
                if atom in replacements:
                    product *= replacements[atom]
            items += product.items()
        return self.algebra.from_items(items)


def divide_monomial(monomial: Monomial, by: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in by:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


class Algebra:
    """The intern tables of one job. Nothing is shared between jobs, so no result depends on an earlier one."""

    def __init__(self) -> None:
        self._polys: dict[tuple[Terms, int], Poly] = {}
        self._atoms: dict[object, Atom] = {}
        self.formulas: dict[object, Any] = {}
        self.factorings: dict[Poly, Any] = {}
        self.symbols: dict[str, Atom] = {}
        self.depth = 0  # of the deepest atom
        self.work = 0  # see `budget.py`
        self.work_limit: float = math.inf  # no budget reaches past it

    def release(self) -> None:
        """Ends its use. Cutting its cycles frees it at once, for far less than the garbage collector would spend."""
        for atom in self._atoms.values():
            vars(atom).clear()
        for poly in self._polys.values():
            poly._primitive = None
        for formula in self.formulas.values():
            if formula.symbols:  # the others are constants, which all jobs share
                formula.negation = None
        vars(self).clear()

    def intern(self, terms: Terms, const: int) -> Poly:
        self.work += 4 + len(terms)
        poly = self._polys.get(key := (terms, const))
        if poly is None:
            poly = self._polys[key] = Poly(self, terms, const)
        return poly

    def collect(self, coefficients: dict[Monomial, int], const: int) -> Poly:
        return self.intern(tuple(sorted(filter(_COEFFICIENT, coefficients.items()))), const)

    def from_items(self, items: Iterable[tuple[Monomial, int]]) -> Poly:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in items:
            total[monomial] = total.get(monomial, 0) + coefficient
        return self.collect(total, total.pop((), 0))

    def const(self, value: int) -> Poly:
        return self._polys.get(((), value)) or self.intern((), value)

    def monomial(self, monomial: Monomial, coefficient: int = 1) -> Poly:
        return self.intern(((monomial, coefficient),), 0) if monomial else self.const(coefficient)

    def number(self, value: float) -> Poly:
        if isinstance(value, int):
            return self.const(int(value))
        return (self._atoms.get(value.hex()) or self._new_atom(value.hex(), "const", (), "float", value)).poly

    def symbol(self, name: str) -> Atom:
        """Equations are solved for the latest symbol that allows it."""
        atom = self.symbols.get(name)
        if atom is None:
            atom = self.symbols[name] = self._new_atom(("symbol", name), "symbol", (), "int", name)
        return atom

    def atom(self, kind: str, args: tuple[Any, ...], sort: Sort = "int", payload: Any = None) -> Atom:
        key = kind, args, payload
        return self._atoms.get(key) or self._new_atom(key, kind, args, sort, payload)

    def _new_atom(self, key: object, kind: str, args: tuple[Any, ...], sort: Sort, payload: Any) -> Atom:
        atom = self._atoms[key] = Atom(len(self._atoms) + 1)
        atom.kind, atom.args, atom.sort, atom.payload = kind, args, sort, payload
        atom.divisor = args[1].value if kind == "floordiv" and sort == "int" else None
        atom.depth = max([arg.depth for arg in args]) + 1 if args else 0
        atom.poly = poly = self.intern((((atom,), 1),), 0)
        poly.atom = atom
        if kind == "symbol":
            poly.symbol, atom.symbols, atom.follows = atom, frozenset((atom,)), atom
        else:
            inner = self.intern(args[0].terms, 0) if atom.divisor and atom.divisor > 0 else None
            atom.follows = inner and inner.symbol
            atom.symbols = frozenset().union(*[arg.symbols for arg in args])
            self.depth = max(self.depth, atom.depth)
        poly._symbols = atom.symbols
        return atom
