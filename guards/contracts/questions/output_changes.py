"""How a new contract's outputs differ from an old one's, on the requests that both admit."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....solver import Term, ne, to_python
from ....solver.terms.term import substitute
from ...dtypes import describe_dtypes
from ...slots import Slot, shown_name
from ...trace import Tensor
from ..check.codegen import data_dependent
from ..check.verdict import request_text
from ..contract import Contract
from ..space import Request, dtype_groups
from .finder import Finder


class OutputChange(NamedTuple):
    text: str
    is_shown: bool = True  # False: it is only not shown to be the same
    inputs: Request | None = None


def output_changes(
    old: Contract, new: Contract, renaming: Mapping[str, Term] | None, finder: Finder
) -> Iterator[OutputChange]:
    """`renaming` gives the new contract's variables in terms of the old one's, and `finder` searches the old one."""
    for name, before in old.outputs.items():
        shown, after = f"the output {shown_name(name)}", new.outputs.get(name)
        if after is None:
            yield OutputChange(f"{shown} is gone")
            continue
        yield from _dtype_changes(shown, old, before, after)
        if before.ranked and after.ranked and len(before.shape) != len(after.shape):
            yield OutputChange(f"{shown} had rank {len(before.shape)}, and has rank {len(after.shape)}")
        elif before.ranked != after.ranked or (not before.ranked and old.certainty.gaps):
            yield OutputChange(f"the rank of {shown} is not known in both", False)
        elif renaming is not None and (change := _size_change(name, old, new, renaming, finder)):
            yield change


def _dtype_changes(shown: str, old: Contract, before: Tensor, after: Tensor) -> Iterator[OutputChange]:
    def possible(tensor: Tensor) -> object:
        """One that follows an input has what the old contract admitted there."""
        if tensor.dtype_of not in old.inputs:
            return tensor.dtypes
        dtypes = old.inputs[tensor.dtype_of].dtypes
        return dtypes if dtypes and len(dtypes) == 1 else dtype_groups(old.inputs)[tensor.dtype_of]

    had, has = possible(before), possible(after)
    if had is not None and had != has:
        texts = [
            describe_dtypes(t.dtypes) if t.dtypes or not t.dtype_of else f"the dtype of {t.dtype_of}"
            for t in (before, after)
        ]
        yield OutputChange(f"{shown} had {texts[0]}, and has {texts[1]}", has is not None)


def _size_change(
    name: str, old: Contract, new: Contract, renaming: Mapping[str, Term], finder: Finder
) -> OutputChange | None:
    before, after = list(old.outputs[name].shape), list(new.outputs[name].shape)
    was_unknown, is_unknown = data_dependent(old.data_symbols, before), data_dependent(new.data_symbols, after)
    doubt = None
    for axis, (had, has) in enumerate(zip(before, after, strict=True)):
        is_promised = old.meanings.source_of(had).is_readable or old.certainty.gaps
        [renamed] = substitute([has], renaming)
        if not is_promised or to_python(had) == to_python(renamed):
            continue
        is_comparable = had not in was_unknown and has not in is_unknown
        status, point = finder.find(ne(had, renamed)) if is_comparable else ("unknown", None)
        if point is not None:
            request = old.space.request(point)
            shapes = [contract.check(request, nearest=False).outputs.get(name) for contract in (old, new)]
            if not new.admits(request):  # that is the greater change
                return None
            if shapes[0] != shapes[1]:
                place = f"for {request_text(request, 8)}, the output {shown_name(name)}"
                return OutputChange(f"{place} was {shapes[0]}, and is {shapes[1]}", True, request)
        if status != "none":
            doubt = OutputChange(f"the output {Slot(name, 'size', axis)} is not shown to be the same", False)
    return doubt
