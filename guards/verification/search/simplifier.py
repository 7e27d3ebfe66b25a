"""Finds what tests and quotients equal, so that sizes that are equal come to one polynomial."""

from math import gcd

from ..checker.polynomials import Poly
from .families import common_factor, degree, leading, long_division, split
from .inequalities import MAX_RELATIONS, Inequalities
from .ledger import Ledger


class Simplifier:
    def __init__(self, ledger: Ledger, outer: "Simplifier | None" = None) -> None:
        self.ledger, self._ring, self._families = ledger, ledger.ring, ledger.families
        self.inequalities = Inequalities(ledger)
        self.prove = self.inequalities.prove
        # Roots that equal something outside their family. Their runs then no longer say all that is known.
        self.solved: set[int] = set(outer.solved) if outer else set()
        self._members: dict[int, tuple[int, ...]] = dict(outer._members) if outer else {}  # quotients, by root
        self._examined: dict[int, object] = dict(outer._examined) if outer else {}  # what was known at the time

    def simplified(self, p: Poly) -> Poly:
        """Shown equal to `p`."""
        ledger, q = self.ledger, p
        while not ledger.is_absurd and ledger.effort.left > 0:
            for variable in q.variables:
                if variable not in ledger.values:
                    self._examine(variable)
            before, q = q, ledger.substituted(p)
            if q is before or not ledger.effort.spend(1):
                break
        return q

    def _examine(self, number: int) -> None:
        ledger, root = self.ledger, self._families[number].root
        kind, _, args, _ = self._ring.variables[number]
        by_table = root not in self.solved and (kind in ("free", "call") or root != number)
        knowledge = ledger.runs_of(root) if by_table and kind != "test" else ledger.version
        if self._examined.get(number) is knowledge or self._examined.get(number) == ledger.version:
            return
        self._examined[number] = knowledge
        args = args if by_table or kind == "free" else tuple(map(self.simplified, args))
        if kind == "test":
            self._examine_test(number, args[0])
        elif kind == "quotient" and not (by_table and args[0].tightened() is args[0]):
            self._examine_quotient(number, *args)
        if kind != "test" and number not in ledger.values and root not in self.solved:
            self._examine_table(number, root)

    def _examine_test(self, number: int, plain: Poly) -> None:
        ledger, truth = self.ledger, self.ledger.variable(number)
        [p] = self._ring.variables[number].args
        root = self._families.root(plain)
        is_tabled = root is not None and self._ring.variables[root].kind == "free"  # so relations seldom add anything
        for value, side, simple in ((1, p, plain), (0, ~p, ~plain)):
            if self.prove(simple, 0 if is_tabled else MAX_RELATIONS):
                ledger.carry(simple, side)
                ledger.write(("test", p), truth - value, -(truth - value))
                ledger.values[number] = self._ring.number(value)
                return
        if self._ring.test(plain) is not truth:
            self._test_follows(p, plain)
            self._test_follows(plain, p)
            ledger.define(number, self._ring.test(plain))

    def _test_follows(self, p: Poly, equal: Poly) -> None:
        """Shows that the test of `equal` is at least that of `p`."""
        one, ours, theirs = self._ring.one, self._ring.test(p), self._ring.test(equal)
        supposed = ours - theirs - 1
        self.ledger.steps += [
            ("test", p),
            ("test", equal),
            ("suppose", supposed),
            ("combine", ours - 1, 1, ((one, supposed), (one, theirs))),
            ("test", p),
            ("combine", equal, 1, ((one, p), (one, equal - p))),
            ("test", equal),
            ("combine", -one, 1, ((one, supposed), (one, theirs - 1), (one, one - ours))),
        ]
        self.ledger.write(("absurd",), theirs - ours)

    def _examine_quotient(self, number: int, n: Poly, d: Poly) -> None:
        ledger, one = self.ledger, self._ring.one
        if not self.prove(d - 1):
            return None
        n = self._best_numerator(number, n, d)
        whole, rest = long_division(n, d)
        for value, left in ((whole, rest), (whole - 1, rest + d)):
            if self.prove(left, 1) and self.prove(d - left - 1, 1):
                return self._is_quotient(number, n, d, value)
        if (merged := self._merged(n, d)) is not None:
            return self._is_quotient(number, n, d, merged)
        if d.is_constant:
            whole, rest = whole + rest.constant // d.constant, rest - rest.constant // d.constant * d.constant
        factor, top, bottom = common_factor(rest, d)
        if not (self.prove(factor - 1) and self.prove(factor) and self.prove(bottom - 1)):
            factor, top, bottom = one, rest, d
        if not top.is_constant and top.terms[leading(top)] < 0:  # as in `-(-n // d)`
            part, (high, low) = ~self._ring.quotient(~top, bottom), self._remainder_bounds(~top, bottom)
        else:
            part, (low, high) = self._ring.quotient(top, bottom), self._remainder_bounds(top, bottom)
        if whole + part is not ledger.variable(number):
            ledger.combine(factor * low, (factor, low))
            ledger.combine(factor * high + factor - 1, (factor, high), (one, factor - 1))
            self._is_quotient(number, n, d, whole + part)
        elif self._families[number].root == number:
            for least in range(3):
                if self.prove(n - d * least, 2):
                    ledger.write(("divide", n, d, self._ring.number(least)), part - least)
                    ledger.narrow(number, part - least)
            ledger.relate(low)
            ledger.relate(high)
        return None

    def _best_numerator(self, number: int, n: Poly, d: Poly) -> Poly:
        """An equation between products, read in either direction, may show more of it to be a multiple of `d`."""
        ledger, own = self.ledger, set(n.variables)
        near = [fact for fact in ledger.relations_with(own) if not own.isdisjoint(fact.variables) and degree(fact) > 1]
        for zero in filter(ledger.is_zero, near):
            for head in filter(None, zero.terms):
                times, other = long_division(n, zero, head)
                if other is n or number in self._families.sources(other):
                    continue
                if len(long_division(other, d)[1].terms) < len(long_division(n, d)[1].terms):
                    gap, one = self._ring.variables[number].args[0] - n, self._ring.one
                    ledger.combine(gap + n - other, (one, gap), (times, zero))
                    ledger.combine(other - n - gap, (one, -gap), (-times, zero))
                    n = other
        return n

    def _merged(self, n: Poly, d: Poly) -> Poly | None:
        """`(m // c + rest) // d` is `(m + c*rest) // (c*d)`. Shows what `_is_quotient` needs of that."""
        for inner in n.variables if d.is_constant else ():
            kind, _, args, _ = self._ring.variables[inner]
            coefficient, rest = split(n, inner)
            if kind == "quotient" and args[1].is_constant and coefficient is self._ring.one and rest.is_constant:
                m, c = args
                value = self._ring.quotient(m + c * rest, c * d)
                self._remainder_bounds(m + c * rest, c * d)
                self.ledger.write(("divide", m, c, d * value - rest), n - d * value)
                self.ledger.write(("divide", m, c, d * value + d - rest), ~(n - d * (value + 1)))
                return value
        return None

    def _remainder_bounds(self, n: Poly, d: Poly) -> tuple[Poly, Poly]:
        q = self._ring.quotient(n, d)
        low, high = n - d * q, ~(n - d * (q + 1))
        self.ledger.write(("divide", n, d, q), low)
        self.ledger.write(("divide", n, d, q + 1), high)
        return low, high

    def _is_quotient(self, number: int, n: Poly, d: Poly, value: Poly) -> None:
        """`n` and `d` equal the variable's own arguments, and `0 <= n - d*value < d` is known."""
        ledger, one, variable = self.ledger, self._ring.one, self.ledger.variable(number)
        own_n, own_d = self._ring.variables[number].args
        ledger.carry(d - 1, own_d - 1)
        above = value + 1
        ledger.combine(own_n - own_d * value, (one, n - d * value), (one, own_n - n), (value, d - own_d))
        ledger.combine(~(own_n - own_d * above), (one, ~(n - d * above)), (one, n - own_n), (above, own_d - d))
        ledger.write(("divide", own_n, own_d, value), variable - value)
        ledger.write(("divide", own_n, own_d, above), value - variable)
        ledger.define(number, value)

    def _examine_table(self, number: int, root: int) -> None:
        """A variable may be a constant, another of its family, or a multiple of a coarser quotient."""
        ledger, variable = self.ledger, self.ledger.variable(number)
        others = tuple(member for member in self._members.get(root, ()) if member != number)
        if not (rows := ledger.lines(root, variable)):
            return
        first = rows[0][1][0]
        stride = gcd(*[gcd(start - first, slope) for _, (start, slope) in rows])
        if stride == 0:
            value = self._ring.number(first)
        elif number == root or (value := self._twin(number, (root, *others))) is None:
            if stride == 1:
                self._members[root] = others if number == root else (*others, number)
                return
            offset = first % stride
            value = self._ring.quotient(variable - offset, self._ring.number(stride)) * stride + offset
        if ledger.least(root, variable - value) == 0 == ledger.least(root, value - variable):
            ledger.tabulate(root, variable - value)
            ledger.tabulate(root, value - variable)
            ledger.define(number, value)
        self._members[root] = others

    def _twin(self, number: int, candidates: tuple[int, ...]) -> Poly | None:
        ledger, kin = self.ledger, self._families[number]
        for other in candidates:
            if abs(slope := self._families[other].slope) == abs(kin.slope):
                twin = ledger.variable(other) * (1 if slope == kin.slope else -1)
                gap = ledger.variable(number) - twin
                if (least := ledger.least(kin.root, gap)) is not None and ledger.least(kin.root, -gap) == -least:
                    return twin + least
        return None
