"""Keeps an exported graph's indices within their tables, which PyTorch's guards do not.

A limit that is known becomes a guard, or a check on an input's values. Any other index takes certainty away.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ....guards import Origin
from ....guards.dtypes import find_dtype
from ....solver import FALSE, Term, const, eq, or_
from ....solver.terms.term import symbols_of
from ..builder import Builder
from ..dialects import sympy_term
from .graph import Call, Leaf, Number, Size
from .spans import HARMLESS, Span, Spans, is_integer, words

_ALONG_DIM = words("""gather index_select scatter scatter_add scatter_reduce index_add index_copy index_reduce
    index_fill""")
_BY_AXIS = words("index _unsafe_index index_put _unsafe_index_put _index_put_impl")
_WRAPS_AROUND = _BY_AXIS | words("index_fill take put")  # a negative index counts from the end
_CHECKS_VALUES = words("masked_scatter _assert_async _functional_assert_async multinomial")
_DIVISIONS = words("div floor_divide remainder fmod")
_AT_A_NUMBER = words("select select_copy select_scatter narrow narrow_copy topk kthvalue as_strided")
_RANDOM = words("randint randint_like randperm rand randn rand_like randn_like empty new_empty empty_like bernoulli")


class _Use(NamedTuple):
    indices: Leaf
    rows: Term | None


def read_indices(
    calls: Sequence[Call], inputs: Mapping[str, Leaf], constants: Mapping[str, tuple[int, int] | None], builder: Builder
) -> None:
    """`constants` names the model's own tensors, with their least and greatest values where those are known."""

    def term_of(number: Number) -> Term | None:
        if isinstance(number, int):
            return const(number)
        term = builder.read(number.text, sympy_term, Origin("an index"), is_guard=False)
        return term if term is not None and term.sort == "int" else None

    spans = Spans(term_of)
    for name, leaf in inputs.items():
        if leaf.sizes is not None and is_integer(leaf):
            spans.declare(leaf.placeholder, lambda name=name: Span(*builder.extremes(name), is_tight=True))
    writes = any(c.operator.endswith("_") and c.tensors and is_integer(c.tensors[0]) for c in calls)
    fixed = set() if writes else set(constants)  # the same for every request
    for name in fixed:
        if ends := constants[name]:
            spans.declare(name, lambda ends=ends: Span(const(ends[0]), const(ends[1])))
    for call in calls:
        name = call.operator.removesuffix("_") if not call.operator.endswith("__") else call.operator
        uses = list(_uses(name, call, spans))
        for use in uses:
            # An index that is the same for every request is within its table, or else the model never ran.
            if not (call.scope == 0 and use.indices.placeholder in fixed and _is_number(use.rows)):
                _limit(use, name in _WRAPS_AROUND, call, spans, builder)
        if name in _DIVISIONS and all(map(is_integer, call.results)):
            _keep_from_zero(call, spans, builder)
        if name in _AT_A_NUMBER and any(map(_is_from_data, call.arguments.values())):
            _doubt(call, FALSE, builder)
        has_rule = uses or name in _BY_AXIS or name in HARMLESS or name.startswith("higher_order.")
        if name in _CHECKS_VALUES or (not has_rule and any(map(is_integer, call.tensors))):
            _doubt(call, FALSE, builder)
        spans.step(call)
        if call.scope == 0 and name not in _RANDOM and "." not in name and _is_fixed([*call.arguments.values()], fixed):
            fixed.update(leaf.placeholder for leaf in call.results if all(isinstance(n, int) for n in leaf.sizes or ()))


def _is_number(term: Term | None) -> bool:
    return term is not None and not symbols_of(term)


def _is_fixed(value: Any, fixed: set[str]) -> bool:
    if isinstance(value, list):
        return all(_is_fixed(item, fixed) for item in value)
    if not isinstance(value, Leaf):
        return True
    return isinstance(value.scalar, int) or value.placeholder in fixed


def _uses(name: str, call: Call, spans: Spans) -> Iterator[_Use]:
    given = call.arguments
    axis = dim.scalar if isinstance(dim := given.get("dim"), Leaf) else None
    if name == "embedding":
        yield _Use(given["indices"], spans.size(given["weight"], 0))
    elif name in _ALONG_DIM and isinstance(axis, int):
        yield _Use(given["index"], spans.size(given["self"], axis))
    elif name == "take_along_dim" and isinstance(axis, int):
        yield _Use(given["indices"], spans.size(given["self"], axis))
    elif name in ("take", "put"):
        yield _Use(given["index"], spans.size(given["self"], None))
    elif name == "one_hot" and "num_classes" in given and given["num_classes"].scalar != -1:
        yield _Use(given["self"], spans.size(call.results[0], -1))
    elif name in _BY_AXIS:
        axis = 0
        for index in given["indices"]:
            is_tensor = isinstance(index, Leaf) and index.sizes is not None
            is_mask = is_tensor and find_dtype(index.dtype or "") in ("bool", "uint8")
            if is_tensor and not is_mask:
                yield _Use(index, spans.size(given["self"], axis))
            axis += len(index.sizes or ()) if is_mask else 1


def _is_from_data(value: Any) -> bool:
    return isinstance(value, Leaf) and isinstance(value.scalar, Size) and "Symbol('u" in value.scalar.text


def _span(value: Any, call: Call, spans: Spans) -> Span | None:
    try:
        return spans.of(value, call.scope)
    except RecursionError:  # a very long computation
        return None


def _keep_from_zero(call: Call, spans: Spans, builder: Builder) -> None:
    span = _span(call.arguments.get("other"), call, spans)
    remark = f"{call.operator} may divide an integer by 0 at {call.origin.name}"
    builder.trust_only("divisors", FALSE if span is None else or_(span.low > 0, span.high < 0), remark)


def _limit(use: _Use, wraps: bool, call: Call, spans: Spans, builder: Builder) -> None:
    span = _span(use.indices, call, spans)
    sizes = [spans.size(use.indices, axis) for axis in range(len(use.indices.sizes or ()))]
    if span is None or use.rows is None:
        _doubt(call, FALSE, builder)
        return
    empty = [eq(size, 0) for size in sizes if size is not None and not (size.op == "const" and size.value)]
    for end in (span.low >= (-use.rows if wraps else 0), span.high < use.rows):
        if span.is_tight and call.always:
            builder.require(or_(*empty, end), call.origin)
        else:
            _doubt(call, or_(*empty, end), builder)


def _doubt(call: Call, unless: Term, builder: Builder) -> None:
    what = "checks values" if call.operator.removesuffix("_") in _CHECKS_VALUES else "may get an index out of range"
    remark = f"{call.operator} {what} at {call.origin.name}"
    builder.trust_only("indices", unless, remark)
