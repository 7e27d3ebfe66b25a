"""Index limits, which fake tensors miss. No integer tensor reaches an operator that may index with it unseen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ....solver import Term
from .empty import tensors_in
from .nodes import hint_of, size_term
from .path import Path, Place, TracingLimit, user_place, words
from .spans import Reach, Span, Spans

_ALONG_AN_AXIS = words(
    "index_select gather scatter scatter_add scatter_reduce index_add index_copy index_reduce index_fill"
)
_BY_LISTS = words("index index_put _index_put_impl _unsafe_index _unsafe_index_put")
# ATen's arguments that are read as numbers. Any other integer tensor may be an index.
_NUMBERS = words(
    """self input tensors other src source values value condition mask min max mat2 exponent end tensor1 tensor2 out
    boundaries sorted_sequence elements test_elements fill_value weight bias x1 x2"""
)
_LOSSES = words("nll_loss_forward nll_loss2d_forward")  # their labels are classes, or else one to ignore
_CLAMPED = {("_grouped_mm", "offs")}
_COUNTED_EXACTLY = 1 << 24  # by a float32


class MayLeaveTable(TracingLimit):
    """An index is out of range for some values of the inputs, or its bounds are too wide to tell."""


class ValueCheck(NamedTuple):
    """Each value of an input must be from `low` to `high`."""

    input: str
    low: Term
    high: Term


@dataclass
class Uses:
    """How the inputs' values were used as indices, and where."""

    checks: dict[ValueCheck, Place | None] = field(default_factory=dict)
    masks: dict[str, None] = field(default_factory=dict)  # the limits take them to hold only 0 and 1
    unchecked: dict[Place | None, None] = field(default_factory=dict)  # some of an input's elements, as they are
    unfollowed: dict[Place | None, None] = field(default_factory=dict)  # what was computed from them
    count: int = 0


class Indices:
    def __init__(self, path: Path, spans: Spans) -> None:
        self._path, self._spans = path, spans
        self.uses = Uses()

    def check(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Raises what the real operator would for an index that is out of range."""
        name = func.overloadpacket.__name__.removesuffix("_") if func.namespace == "aten" else None
        if name == "embedding":
            self._within(args[1], args[0].shape[0], negative=False)
        elif name in ("_embedding_bag", "_embedding_bag_forward_only"):
            self._within(args[1], args[0].shape[0], negative=False)
            if not (offsets := self._spans.of(args[2])).tight:  # or else they are the starts of the rows
                self._unknown(offsets, "the offsets of bags are computed from sizes in a way that is not followed")
            else:
                self._within(args[2], args[1].numel() + 1, negative=False)
        elif name in _ALONG_AN_AXIS:
            size = args[0].shape[args[1]] if args[0].dim() else 1
            self._within(args[2], size, negative=name == "index_fill")
        elif name in ("take", "put"):
            self._within(args[1], args[0].numel(), negative=True)
        elif name in _BY_LISTS:
            axis = 0
            for index in args[1]:
                is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
                if index is not None and not is_mask and axis < args[0].dim():
                    self._within(index, args[0].shape[axis], negative=True, others=(args[0], *args[1]))
                axis += index.dim() if index is not None and is_mask else 1
        else:
            for index in _possible_indices(func, args, kwargs):
                span = self._spans.of(index)
                reach = span.reach if name in _LOSSES else max(span.reach, Reach.COMPUTED)
                self._unknown(span._replace(reach=reach), f"{func} has no rule for its indices")

    def _within(self, index: torch.Tensor, size: Any, negative: bool, others: Any = ()) -> None:
        for each in (index, *others):
            if each is not None and any(hint_of(length) is not None and length == 0 for length in each.shape):
                return
        if hint_of(size) is None:
            raise TracingLimit("the size of an indexed tensor depends on values")
        if size == 0:
            raise IndexError("index out of range")
        span, least = self._spans.of(index), -size if negative else 0
        if span.was_float and not (type(size) is int and size < _COUNTED_EXACTLY):
            span = Span(reach=span.reach)
        if (source := span.source) and source.is_whole and not span.was_float:
            ends = (size_term(self._path, end - source.shift) for end in (least, size - 1))
            self.uses.checks.setdefault(ValueCheck(source.input, *ends), user_place())
            self.uses.count += 1
        elif span.low is None or span.high is None:
            self._unknown(span, "an index is computed from sizes in a way that is not followed")
        else:
            self.uses.masks |= dict.fromkeys(span.masks)
            self.uses.count += bool(span.masks)
            if span.high >= size or span.low < least:
                raise IndexError("index out of range") if span.tight else MayLeaveTable("an index may be out of range")

    def _unknown(self, span: Span, reason: str) -> None:
        if span.reach == Reach.SIZES or span.tight:
            raise TracingLimit(reason)
        (self.uses.unchecked if span.reach == Reach.GIVEN else self.uses.unfollowed)[user_place()] = None
        self.uses.count += 1


def _possible_indices(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[torch.Tensor]:
    if torch.Tag.pointwise in func.tags:
        return
    given = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | kwargs
    for name, value in given.items():
        if func.namespace != "aten" or not (name in _NUMBERS or (func.overloadpacket.__name__, name) in _CLAMPED):
            yield from (tensor for tensor in tensors_in(value) if tensor.dtype in (torch.int64, torch.int32))
