"""Joins the two sides of a branch into one value."""

from ....solver import Term, ite
from .arithmetic import same
from .values import Item, Maybe, Source, TensorList, Value, either, source_of, unknown_value


def same_form(a: Item | None, b: Item | None) -> bool:
    """Whether one value can describe both: the same kind, rank and number of tensors."""
    if isinstance(a, Value) and isinstance(b, Value):
        return a.dims is None or b.dims is None or a.rank == b.rank
    if isinstance(a, TensorList) and isinstance(b, TensorList):
        return (a.listed, len(a.items)) == (b.listed, len(b.items)) and all(map(same_form, a.items, b.items))
    if isinstance(a, Maybe) and isinstance(b, Maybe):
        return a.content is None or b.content is None or same_form(a.content, b.content)
    return any(isinstance(item, Value) and item.dims is None for item in (a, b))


def merge(condition: Term, a: Item, b: Item, source: Source) -> Item:
    """`a` where the condition holds and `b` elsewhere. `source` is what decides the condition."""
    if isinstance(a, Value) and isinstance(b, Value):
        return merge_tensors(condition, a, b, source)
    if isinstance(a, TensorList) and isinstance(b, TensorList) and same_form(a, b):
        items = tuple(merge_tensors(condition, x, y, source) for x, y in zip(a.items, b.items, strict=True))
        return TensorList(a.dtype or b.dtype, _pick(condition, a.length, b.length), items, a.listed)
    if isinstance(a, Maybe) and isinstance(b, Maybe):
        content = merge(condition, a.content, b.content, source) if a.content and b.content else a.content or b.content
        return Maybe(_pick(condition, a.present, b.present), None if isinstance(content, Maybe) else content)
    return unknown_value()


def merge_tensors(condition: Term, a: Value, b: Value, source: Source) -> Value:
    dtype = a.dtype if a.dtype == b.dtype else None
    if a.dims is None or b.dims is None or a.rank != b.rank:
        return unknown_value(dtype)
    return Value(
        [_pick(condition, x, y) for x, y in zip(a.dims, b.dims, strict=True)],
        dtype,
        lambda index: either(condition, lambda: a.at(index), lambda: b.at(index)),
        source=max(source, source_of(a), source_of(b)),
    )


def _pick(condition: Term, a: Term, b: Term) -> Term:
    return a if same(a, b) else ite(condition, a, b)
