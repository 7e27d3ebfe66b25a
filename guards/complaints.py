"""What a tracer complains of: guards that it could not prove, branches that it could not take, and recompiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..solver import Term

_WINDOW = 4096  # the sizes of one range that are tried one by one
UNPRINTED_MIN = 2  # an error leaves out a minimum of up to this


class Dim(NamedTuple):
    name: str  # the user's
    symbol: str
    min: int | None  # None: the error does not give it
    max: int | None
    declared: Term  # what else the user said, as in `4*k`
    fix: str | None = None  # the tracer's suggestion
    fixed: Term | None = None  # the sizes that it leaves, if that depends on no other size
    has_range: bool = True  # False: the error says nothing of its range

    @property
    def window(self) -> range:
        """The first sizes that are in the range, whatever its minimum is."""
        low = UNPRINTED_MIN if self.min is None else self.min
        return range(low, 1 + min(low + _WINDOW - 1, low + _WINDOW if self.max is None else self.max))


class Suspect(NamedTuple):
    term: Term
    line: int
    example: int | None = None  # the example's size of 0 or 1, which is all that made the tracer fix it


class Branch(NamedTuple):
    """A condition or an integer, computed from a tensor's values, that a tracer had to know."""

    term: Term
    facts: Sequence[Term] = ()
    place: str | None = None
    line: int | None = None
    is_sampled: bool = False  # its symbols stand for floats, so integers refute and never prove
    is_hinted: bool = False  # the example's sizes may stand in it as numbers
    sizes: Sequence[str] = ()  # the symbols that are sizes of inputs
    names: Sequence[tuple[str, str]] = ()  # what the user's code calls a symbol


class DeadEnd(NamedTuple):
    """An error that gives no condition."""

    title: str
    advice: str
    line: int


class Complaint(NamedTuple):
    dims: Sequence[Dim] = ()
    suspects: Sequence[Suspect] = ()
    ties: Sequence[Term] = ()  # between the sizes of one `Dim`, and those derived from it
    unread: Sequence[int] = ()  # the lines of guards that have no term
    branches: Sequence[Branch] = ()
    dead_ends: Sequence[DeadEnd] = ()

    @property
    def title(self) -> str:
        if self.dead_ends:
            return self.dead_ends[0].title
        if self.branches:
            return "a data-dependent error"
        return f"constraints violated ({', '.join([*dict.fromkeys(dim.name for dim in self.dims)][:8])})"


class Cause(NamedTuple):
    """Why earlier compilations did not fit a call."""

    kind: str
    text: str
    place: str  # in the user's code; the function's own, if the log gives no other
    code: str | None
    remedy: str
    against: tuple[str, ...]  # the compilations, where the log names them
    is_new: bool  # False: an earlier recompile had just this failure too


class Recompile(NamedTuple):
    compilation: str | None
    line: int
    causes: list[Cause]  # one for each earlier compilation, so most are old news; the new ones come first

    @property
    def main_causes(self) -> list[Cause]:
        return [cause for cause in self.causes if cause.is_new] or self.causes


class Recompiles(NamedTuple):
    """Of one function."""

    function: str
    place: str
    recompiles: list[Recompile]
    static: list[str]  # the axes that kept changing and stayed static, in words
    limit: str | None  # the setting that was hit, as in `recompile_limit (8)`

    @property
    def remedies(self) -> list[str]:
        return list(dict.fromkeys(cause.remedy for each in self.recompiles for cause in each.main_causes))

    def to_json(self) -> dict[str, Any]:
        recompiles = [
            each._asdict() | {"causes": [cause._asdict() | {"against": [*cause.against]} for cause in each.causes]}
            for each in self.recompiles
        ]
        return self._asdict() | {
            "recompiles": recompiles,
            "limit_hit": self.limit is not None,
            "remedies": self.remedies,
        }
