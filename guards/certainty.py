"""How far the answers from a trace or a contract can be trusted. Everything that says "certain" asks here.

A certain admission means that the model runs, and a certain refusal that it fails.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..solver import FALSE, Term
from .assumptions import is_layout
from .meanings import Meanings
from .slots import shown_name
from .trace import Basis, DataSymbol, Origin, Premise

_BASES: dict[Basis, str] = {
    "trace": "one traced path: what it admits runs, and what it refuses may run too",
    "model": "the model's whole valid set",
    "partial": "part of the model was not understood: what it refuses fails, and what it admits may fail too",
    "explored": "some explored paths: what it admits runs, and not every refusal is known to fail",
}
_OTHER_PATHS = {
    "trace": "the guards come from a single trace, and the model may have other paths",
    "explored": "the guards cover only the paths that were explored",
}
DEFERRED = "some checks are deferred to run time"


class Check(Protocol):
    @property
    def term(self) -> Term: ...


class Subject(Protocol):
    """A trace or a contract."""

    @property
    def basis(self) -> Basis: ...
    @property
    def assumptions(self) -> Sequence[str]: ...
    @property
    def premises(self) -> Sequence[Premise]: ...
    @property
    def not_understood(self) -> Sequence[Origin]: ...
    @property
    def deferred(self) -> Sequence[Check]: ...
    @property
    def data_symbols(self) -> Mapping[str, DataSymbol]: ...


@dataclass(frozen=True)
class Certainty:
    """A doubt is a reason, in words, why a verdict is not certain. A verdict without doubts is."""

    basis: Basis
    assumptions: tuple[str, ...]  # those that narrow the valid shapes
    premises: tuple[Premise, ...]
    gaps: tuple[Origin, ...]
    defers: bool  # some checks only running the model decides
    reads: tuple[str, ...]  # the inputs whose values decide the others

    @classmethod
    def of(cls, subject: Subject) -> "Certainty":
        narrowing = tuple(text for text in subject.assumptions if not is_layout(text))
        premises, gaps = tuple(subject.premises), tuple(subject.not_understood)
        meanings, checks = Meanings(subject.data_symbols), [check.term for check in subject.deferred]
        defers = not meanings.source_of(*checks).is_readable or any(not meanings.source_of(c).inputs for c in checks)
        return cls(subject.basis, narrowing, premises, gaps, defers, tuple(sorted(meanings.inputs_read(checks))))

    @property
    def is_whole(self) -> bool:
        """Whether the model's rules hold on all of its paths, so that it fails where one does."""
        return self.basis in ("model", "partial")

    @property
    def unenforced(self) -> list[Premise]:
        return [premise for premise in self.premises if not premise.enforced]

    @property
    def unstated(self) -> list[str]:
        """Assumptions whose conditions are not on record, so that any refusal could be theirs."""
        stated = {premise.assumption for premise in self.premises}
        return [text for text in self.assumptions if text not in stated]

    def admission_doubts(self, holds: Callable[[Term], bool] | None = None, *, decided: bool = False) -> list[str]:
        """On a request at which `holds` evaluates, or else on any that gives its values.

        `decided` says that the checks deferred to run time are known to pass.
        """
        doubts = [_gaps_text(self.gaps)] if self.gaps or self.basis == "partial" else []
        doubts += [_unenforced_text(each) for each in self.unenforced if not (holds and holds(each.condition))]
        return list(dict.fromkeys(doubts + [DEFERRED] * (self.defers and not decided)))

    def refusal_doubts(self, holds: Callable[[Term], bool], known_to_fail: Term | None) -> list[str]:
        """On a request that breaks a guard."""
        if known_to_fail is not None and holds(known_to_fail):
            return []
        broken = [premise for premise in self.premises if premise.of_refusals and not holds(premise.condition)]
        doubts = [_enforced_text(each) if each.enforced else _unenforced_text(each) for each in broken]
        doubts += [f"the assumption {text} may be all that refuses it" for text in self.unstated]
        return list(dict.fromkeys(self.path_doubts + doubts))

    @property
    def path_doubts(self) -> list[str]:
        """On any refusal that is not known to fail."""
        return [] if self.is_whole else [_OTHER_PATHS[self.basis]]

    @property
    def warnings(self) -> list[str]:
        """For whoever puts the contract in front of a model."""
        refusing = [f"may refuse requests that the model can run: {doubt}" for doubt in self.path_doubts]
        return refusing + [f"may admit requests that the model fails on: {doubt}" for doubt in self.admission_doubts()]

    def __str__(self) -> str:
        text = _BASES[self.basis]
        if self.gaps and self.basis != "partial":
            text = f"{text.partition(':')[0]}: known only in part, so neither admissions nor refusals are certain"
        elif self.basis == "trace" and any(premise.condition is FALSE for premise in self.unenforced):
            text = "one traced path: what it admits passes its guards, and what it refuses may run too"
        if self.is_whole and self.assumptions:
            text += ", narrowed by assumptions"
        clauses = [text, *dict.fromkeys(map(_unenforced_text, self.unenforced))]
        return "; ".join(clauses + [needs_text(self.reads)] * bool(self.reads) + [DEFERRED] * self.defers)


def basis_line(subject: Subject) -> str:
    return f"Basis: {Certainty.of(subject)}."


def needs_text(inputs: Iterable[str]) -> str:
    names = [shown_name(name) for name in inputs]
    return f"some checks need the values of {', '.join(names[:8])}{', ...' * (len(names) > 8)}"


def _gaps_text(gaps: Sequence[Origin]) -> str:
    named = f" ({gaps[0].name[:200]}{', and more' * (len(gaps) > 1)})" if gaps else ""
    return f"part of the model was not understood{named}"


def _enforced_text(premise: Premise) -> str:
    remark = f" ({premise.remark})" if premise.remark else ""
    return f"it is outside the assumption {premise.assumption}{remark}"


def _unenforced_text(premise: Premise) -> str:
    return premise.remark or f"it is not certain outside the assumption {premise.assumption}"
