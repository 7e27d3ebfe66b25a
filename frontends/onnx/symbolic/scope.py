"""A path through the model: the requirements met on it so far, and a solver that knows them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ....guards import Assertion, InputError
from ....guards.identifiers import short_stem
from ....guards.trace import Premise, assumed_origin
from ....solver import FALSE, TRUE, Solver, Term, and_, eq, ite, ne, not_, or_
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, rebuild
from . import floats
from .arithmetic import ZERO, fixed, maximum, same
from .signals import DeadPathError
from .unknowns import Kind, Pool, Unknown
from .values import Source

EXACT_FLOATS = Premise("exact-floats", TRUE, "past it, float32 arithmetic on sizes leaves the integer formula")


@dataclass
class Findings:
    """What all paths of one pass share."""

    pool: Pool = field(default_factory=Pool)
    gaps: dict[str, str] = field(default_factory=dict)  # why each node was not understood
    notes: dict[str, None] = field(default_factory=dict)
    premises: dict[str, Premise] = field(default_factory=dict)
    input_shapes: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    fuel: int = 0  # how many more elements the current node may work out


class Scope:
    def __init__(self, findings: Findings, solver: Solver) -> None:
        self.findings = findings
        self.pool = findings.pool
        self.solver = solver
        self.requirements: list[Assertion] = []
        self.failure: str | None = None  # why no input gets through
        self.decisions: dict[Term, bool] = {}
        self._settled: dict[Term, Term] = {}
        self._required: set[Term] = set()
        self._bounded: set[Unknown] = set()
        self._stretched: dict[Term, dict[Term, None]] = {}  # for a size, those known to be 1 or equal to it

    def branch(self, condition: Term) -> "Scope":
        inner = Scope(self.findings, self.solver.copy())
        inner.decisions = self.decisions.copy()
        inner._stretched = self._stretched.copy()
        inner.solver.assume(condition)
        return inner

    def adopt(self, inner: "Scope", condition: Term) -> None:
        """Takes over a branch's requirements, under the condition on which it is taken."""
        for term, node, _ in inner.requirements:
            self.require(or_(not_(condition), term), node)

    @contextmanager
    def adopting(self, inner: "Scope", condition: Term) -> Iterator[None]:
        """Work in a branch. If no input gets through it, this path goes on without the inputs that take it."""
        if inner is self:
            yield
            return
        with suppress(DeadPathError):
            yield
        self.adopt(inner, condition)

    def simplify(self, term: Term) -> Term:
        return term if term.op == "const" else self.solver.simplify(term)

    def known(self, condition: Term) -> bool | None:
        simple = self.simplify(condition)
        return simple.value if simple.op == "const" else None

    def depends_on_data(self, term: Term) -> bool:
        return any(unknown.kind is not Kind.ITERATION for unknown in self.pool.mentioned(term))

    def required_of_shapes(self) -> Term:
        """This path's requirements that mention no run-time value, as one condition that is defined everywhere."""
        terms = [each.term for each in self.requirements if not self.depends_on_data(each.term)]
        return and_(*[and_(definedness(term), term) for term in terms])

    def source_of(self, term: Term) -> Source:
        kinds = {unknown.kind for unknown in self.pool.mentioned(term)}
        return Source.UNKNOWN if Kind.UNKNOWN in kinds else Source.DATA if Kind.DATA in kinds else Source.SHAPES

    def settle(self, root: Term, node: str) -> Term:
        """A term made ready to be a size or a requirement of the node: floats lowered, unknowns on record."""
        if root.op == "const":
            return root
        settled = self._settled
        for original in postorder((root,), settled):
            term = rebuild(original, [settled[arg] for arg in original.args])
            if term.op in floats.ROUNDINGS and (integer := floats.lowered(term, lambda x: bool(self.known(x >= 0)))):
                term, limits = integer
                self._limit(limits, node)
            settled[original] = term
        result = self.simplify(settled[root])
        fresh = [unknown for unknown in self.pool.in_order(result) if unknown not in self._bounded]
        for unknown in fresh:
            self._introduce(unknown, node)
        return self.simplify(result) if fresh else result

    def _limit(self, limits: tuple[Term, ...], node: str) -> None:
        for limit in limits:
            if not self.known(limit):
                self.assume(EXACT_FLOATS, limit, node)

    def _introduce(self, unknown: Unknown, node: str) -> None:
        self._bounded.add(unknown)
        if unknown.kind is Kind.NOT_FINITE:
            raise InputError(f"{node}: a size here comes from an infinity or NaN, cast to an integer by {unknown.node}")
        if unknown.kind is Kind.LOST:
            self.findings.gaps.setdefault(unknown.node, "a size depends on its elements, which are not tracked")
        # Only constant bounds: a symbolic one may hold on one path alone, and would constrain the inputs elsewhere.
        if unknown.low is not None and unknown.low.op == "const":
            self.solver.assume(unknown.term >= unknown.low)
        if unknown.high is not None and unknown.high.op == "const":
            self.solver.assume(unknown.term <= unknown.high)

    def require(self, condition: Term, node: str, reason: str = "its inputs never fit") -> None:
        if condition.op == "and":
            for part in condition.args:
                self.require(part, node, reason)
            return
        term = self.settle(condition, node)
        if term.op == "const":
            if not term.value:
                self.fail(node, reason)
        elif (key := self.pool.share(term)) not in self._required:
            self._required.add(key)
            self.requirements.append(Assertion(term, node))
            # Assuming a run-time condition could hide what later nodes require of the inputs.
            if not self.depends_on_data(term):
                self.solver.assume(term)

    def assume(self, premise: Premise, condition: Term, node: str) -> None:
        """A requirement of ours and not the model's. Later requirements are trusted only where it holds."""
        self.findings.premises[premise.assumption] = premise
        self.require(condition, assumed_origin(premise.assumption, node))

    def defer(self, node: str, faults: str, unless: Term = FALSE) -> None:
        """The node checks values that only running the model gives. `faults` names what it must find none of."""
        count = self.pool.create(f"{short_stem(node)}_{faults}", Kind.DATA, node, ZERO).term
        self.require(or_(unless, eq(count, 0)), node)

    def fail(self, node: str, reason: str) -> None:
        self.requirements.append(Assertion(FALSE, node))
        self.failure = f"{node}: {reason}"
        raise DeadPathError

    def broadcast(self, a: Term, b: Term, node: str) -> Term:
        """The size that two sizes stretch to. It remembers them, so a deep model does not nest the result."""
        if same(a, b) or fixed(b) == 1:
            return a
        if fixed(a) == 1:
            return b
        a, b = self.simplify(a), self.simplify(b)
        under_a, under_b = self._stretched.get(a, {a: None}), self._stretched.get(b, {b: None})
        if b in under_a or under_b.keys() <= under_a.keys():
            return a
        if a in under_b or under_a.keys() <= under_b.keys():
            return b
        for x in under_a:
            for y in under_b:
                if x not in under_b and y not in under_a:
                    self.require(or_(eq(x, y), eq(x, 1), eq(y, 1)), node, "its inputs never broadcast")
        if self.known(ne(a, 1)) or self.known(ne(b, 1)):
            return self.simplify(b if self.known(ne(b, 1)) and (b.op == "const" or not self.known(ne(a, 1))) else a)
        positive = self.known(a >= 1) and self.known(b >= 1)
        result = self.simplify(maximum(a, b) if positive else ite(eq(a, 1), b, a))
        if result.op != "const":
            self._stretched[result] = under_a | under_b
        return result
