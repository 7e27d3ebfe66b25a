"""A path through the model: the requirements met on it so far, and a solver that knows them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ....guards import Assertion, InputError
from ....guards.identifiers import short_stem
from ....guards.trace import Premise, assumed_origin, assumption_behind
from ....guards.wide_choices import is_wide
from ....solver import FALSE, TRUE, Solver, Term, and_, eq, ite, ne, not_, or_, symbol
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, rebuild, substitute, symbols_of
from . import floats
from .arithmetic import ZERO, fixed, maximum, same
from .signals import DeadPathError
from .unknowns import Kind, Pool, Unknown
from .values import Source

EXACT_FLOATS = Premise("exact-floats", TRUE, "past it, float32 arithmetic on sizes leaves the integer formula")
NAMED_DIMS = Premise("named-dims", TRUE, "onnxruntime trusts axes of one name to be equal; --as-written lifts it")
NON_EMPTY = Premise("non-empty", TRUE, "--allow-empty lifts it")

_MAX_PAIRS = 3  # of sizes that one broadcast compares, before it compares what they stretch to
_FEW_CACHES = 6
_PATIENCE = 24  # choices among axes of one name that are followed, before those axes are taken as equal


@dataclass
class Findings:
    """What all paths of one pass share."""

    pool: Pool = field(default_factory=Pool)
    gaps: dict[str, str] = field(default_factory=dict)  # why each node was not understood
    notes: dict[str, None] = field(default_factory=dict)
    premises: dict[str, Premise] = field(default_factory=dict)
    input_shapes: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    namesakes: dict[str, Term] = field(default_factory=dict)  # for an input's axis, what its name says of it
    choices: int = 0  # requirements with several cases that mention such an axis
    caches: set[str] = field(default_factory=set)  # the input axes that may be empty as they are only appended to
    filled_in: list[tuple[object, Term]] = field(default_factory=list)  # a branch, and a size that it needs
    fuel: int = 0  # how many more elements the current node may work out


class Scope:
    def __init__(self, findings: Findings, solver: Solver) -> None:
        self.findings = findings
        self.pool = findings.pool
        self.solver = solver
        self.root = self
        self.path: tuple[Term, ...] = ()  # the conditions of the branches that lead here
        self.requirements: list[Assertion] = []
        self.failure: str | None = None  # why no input gets through
        self.decisions: dict[Term, bool] = {}
        self._passed = [TRUE]
        self._equated: set[str] = set()
        self._settled: dict[Term, Term] = {}
        self._required: set[Term] = set()
        self._bounded: set[Unknown] = set()
        self._stretched: dict[Term, dict[Term, None]] = {}  # for a size, those known to be 1 or equal to it

    def branch(self, condition: Term) -> "Scope":
        inner = Scope(self.findings, self.solver.copy())
        inner.root, inner.path = self.root, (*self.path, condition)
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
        own, ours = [], []
        for each in self.requirements:
            if not self.depends_on_data(each.term):
                (ours if assumption_behind([each.origin]) else own).append(and_(definedness(each.term), each.term))
        return or_(not_(and_(*ours)), and_(*own))

    def known_to_pass(self, count: int) -> Term:
        """The model's own requirements on the inputs' shapes, among the first so many."""
        for each in self.requirements[len(self._passed) - 1 : count]:
            is_skipped = self.pool.mentioned(each.term) or assumption_behind([each.origin])
            before = self._passed[-1]
            self._passed.append(before if is_skipped else and_(before, definedness(each.term), each.term))
        return self._passed[count]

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
        if is_wide(condition) and not self.pool.mentioned(condition):
            self.requirements.append(Assertion(condition, node))
            self._equate_if_tired(condition)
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
                if self.findings.namesakes and term.op == "or":
                    self._equate_if_tired(term)
                if len(self.findings.caches) > _FEW_CACHES and term.op == "or":
                    self._decide_as_if_filled(term)

    def _equate_if_tired(self, choice: Term) -> None:
        """Names are assumed last, so that the model's own refusals stay certain, unless the cases pile up."""
        findings = self.findings
        names = [name for name in symbols_of(choice) if name in findings.namesakes and name not in self._equated]
        findings.choices += bool(names)
        if findings.choices > _PATIENCE:
            self._equated.update(names)
            for name in names:
                if self.known(findings.namesakes[name]) is None:
                    self.assume(NAMED_DIMS, findings.namesakes[name], "")

    def _decide_as_if_filled(self, choice: Term) -> None:
        """With many caches, a case that only an empty one opens is given up: Concat skips it, whatever its batch."""
        caches = {name: symbol(name) + 1 for name in symbols_of(choice) if name in self.findings.caches}
        filled = substitute(choice.args, caches) if caches else ()
        left = [case for case, each in zip(choice.args, filled, strict=False) if self.known(each) is not False]
        if len(left) == 1 and self.findings.namesakes.keys().isdisjoint(names := symbols_of(left[0])):
            lengths = caches.keys() & names
            if (not lengths or (len(lengths) == 2 and left[0].op == "eq")) and self.known(left[0]) is None:
                self.assume(NON_EMPTY, left[0], "")

    def assume(self, premise: Premise, condition: Term, node: str) -> None:
        """A requirement of ours and not the model's. Later requirements are trusted only where it holds."""
        self.findings.premises.setdefault(premise.assumption, premise)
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
        own_a, own_b = under_a.keys() - under_b.keys(), under_b.keys() - under_a.keys()
        is_few = len(own_a) * len(own_b) <= _MAX_PAIRS
        pairs = [(x, y) for x in under_a if x in own_a for y in under_b if y in own_b] if is_few else [(a, b)]
        for x, y in pairs:
            self.require(or_(eq(x, y), eq(x, 1), eq(y, 1)), node, "its inputs never broadcast")
        if self.known(ne(a, 1)) or self.known(ne(b, 1)):
            return self.simplify(b if self.known(ne(b, 1)) and (b.op == "const" or not self.known(ne(a, 1))) else a)
        positive = self.known(a >= 1) and self.known(b >= 1)
        result = self.simplify(maximum(a, b) if positive else ite(eq(a, 1), b, a))
        if result.op != "const":
            self._stretched[result] = under_a | under_b
        return result
