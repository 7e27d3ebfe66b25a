"""Symbols that are not input sizes, and the pool of shared terms that tells which of them a term mentions."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from ....guards.meanings import MAX_MEANING_DEPTH
from ....guards.trace import Meaning
from ....solver import Term, symbol
from ....solver.terms.sharing import Interner
from ....solver.terms.term import postorder, rebuild
from .arithmetic import ZERO, fixed


class Kind(Enum):
    DATA = auto()  # decided by the values in a request
    LOST = auto()  # decided by the shapes, in a way that the pass could not follow
    UNKNOWN = auto()  # from a node that was not understood
    NOT_FINITE = auto()  # an infinity or NaN that was cast to an integer
    POSITION = auto()  # stands for every coordinate along an axis
    ITERATION = auto()  # stands for every iteration of a loop


@dataclass(eq=False)
class Unknown:
    term: Term
    serial: int
    kind: Kind
    node: str
    low: Term | None = None
    high: Term | None = None
    varies: bool = False  # it stands for a different number at each position
    meaning: Meaning | None = None  # how a request's values give it
    positions: frozenset["Unknown"] = frozenset()  # those that its meaning varies with
    depth: int = 0  # of the meanings inside its own
    definition: tuple[Callable[[float], float], Term] | None = None  # an increasing function that terms lack


class Pool:
    def __init__(self) -> None:
        self._unknowns: dict[str, Unknown] = {}
        self._uses: dict[str, int] = {}
        self._shared: dict[Term, Term] = {}
        self._intern = Interner()
        self._mentions: dict[Term, frozenset[Unknown]] = {}
        self._meant: dict[tuple[object, ...], Unknown] = {}
        self._positions: list[Unknown] = []

    def unique(self, stem: str) -> str:
        name = stem
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 1
        return name

    def create(self, stem: str, kind: Kind, node: str, low: Term | None = None, high: Term | None = None) -> Unknown:
        term = self.share(symbol(self.unique(stem)))
        unknown = self._unknowns[term.value] = Unknown(term, len(self._unknowns), kind, node, low, high)
        return unknown

    def position(self, axis: int) -> Term:
        """One symbol for each axis serves all tensors, so a formula is worked out once however often it is used."""
        while len(self._positions) <= axis:
            self._positions.append(self.new_position())
        return self._positions[axis].term

    def new_position(self) -> Unknown:
        position = self.create("position", Kind.POSITION, "")
        position.varies, position.meaning, position.positions = True, Meaning("position"), frozenset([position])
        return position

    def is_readable(self, *terms: Term) -> bool:
        """Whether a request's sizes and values decide them."""
        return all(unknown.meaning for term in terms for unknown in self.mentioned(term))

    def positions_of(self, *terms: Term) -> frozenset[Unknown]:
        return frozenset().union(*(unknown.positions for term in terms for unknown in self.mentioned(term)))

    def explain(self, unknown: Unknown, meaning: Meaning) -> None:
        """Gives it this meaning, unless that rests on something that has none."""
        depth = 1 + max((inner.depth for term in meaning.terms for inner in self.mentioned(term)), default=0)
        if self.is_readable(*meaning.terms) and depth <= MAX_MEANING_DEPTH:
            free = frozenset(p for p in self.positions_of(*meaning.terms) if p.term.value not in meaning.over)
            unknown.meaning, unknown.positions, unknown.depth = meaning, free, depth

    def meant(self, stem: str, node: str, meaning: Meaning) -> Unknown:
        """The one unknown for this meaning."""
        meaning = meaning._replace(terms=tuple(map(self.share, meaning.terms)))
        key = (meaning.how, meaning.input, meaning.over, *map(id, meaning.terms))
        if key not in self._meant:
            unknown = self._meant[key] = self.create(stem, Kind.DATA, node)
            self.explain(unknown, meaning)
            unknown.varies = bool(unknown.positions) if unknown.meaning else any(map(self.varies, meaning.terms))
        return self._meant[key]

    def find(self, term: Term) -> Unknown | None:
        return self._unknowns.get(term.value) if term.op == "symbol" else None

    def mentioned(self, root: Term) -> frozenset[Unknown]:
        mentions = self._mentions
        if root not in mentions:
            for term in postorder((root,), mentions):
                unknown = self.find(term)
                found = frozenset([unknown] if unknown else ())
                for arg in term.args:
                    found = found | mentions[arg] if found else mentions[arg]
                mentions[term] = found
        return mentions[root]

    def in_order(self, root: Term) -> list[Unknown]:
        return sorted(self.mentioned(root), key=lambda unknown: unknown.serial)

    def varies(self, term: Term) -> bool:
        return any(unknown.varies for unknown in self.mentioned(term))

    def share(self, root: Term) -> Term:
        """The one object for all terms that are written alike, less any `+ 0` and `* 1`."""
        shared = self._shared
        if root not in shared:
            for original in postorder((root,), shared):
                term = rebuild(original, [shared[arg] for arg in original.args])
                term = shared[original] = self._intern(_without_neutral(term))
                shared[term] = term
        return shared[root]


def _without_neutral(term: Term) -> Term:
    if term.sort != "int" or len(term.args) != 2:
        return term
    a, b = term.args
    match term.op, fixed(a), fixed(b):
        case ("add" | "sub", _, 0) | ("mul" | "floordiv", _, 1):
            return a
        case ("add", 0, _) | ("mul", 1, _):
            return b
        case ("mul" | "floordiv" | "mod", 0, _) | ("mul", _, 0) | ("mod", _, 1):
            return ZERO
    return term
