"""Reads a request's inputs, and says what is wrong with their form: names, ranks, dtypes and numbers."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ....solver import Point
from ...dtypes import describe_dtypes, find_dtype
from ...errors import InputError
from ...slots import MAX_SIZE, Slot, listing, shown_name
from ...trace import Origin, Tensor
from ..space import Space, domain, dtype_groups, empty_shape, held_contiguous
from .runtime import _dense, _described, _fits, _integer, _layout, _opened

MAX_VIOLATIONS = 20
_SEQUENCE = "a list of tensors or shapes, or their number followed by their shape"
_FORMS = {
    "sequence": _SEQUENCE,
    "any-sequence": _SEQUENCE,
    "optional": "a tensor or a shape",
    "map": "a map, or its size",
}

ViolationKind = Literal[
    "rule",
    "missing",
    "extra",
    "shape",
    "rank",
    "dtype",
    "layout",
    "data",
    "value",
    "negative",
    "boolean",
    "not-integer",
    "huge",
]


@dataclass(frozen=True)
class Violation:
    kind: ViolationKind
    message: str
    tensor: str | None = None
    axis: int | None = None
    value: int | str | None = None
    rule: str | None = None  # such as `x.shape[2] % 16 == 0`
    origins: tuple[Origin, ...] = ()
    nearest: int | None = None  # this axis in the nearest valid request
    guard: int | None = None  # its place among the contract's guards
    assumption: str | None = None  # the one that demands this, if the model does not

    @property
    def hides_sizes(self) -> bool:
        return self.kind not in ("dtype", "layout")

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key not in ("origins", "assumption")}
        fields |= {} if self.assumption is None else {"assumption": self.assumption}
        return fields | {"from": [origin._asdict() for origin in self.origins]}


@dataclass
class Reading:
    point: Point = field(default_factory=dict)
    violations: list[Violation] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)  # optional inputs
    unranked: dict[str, list[int]] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether the shapes could be read."""
        return not any(violation.hides_sizes for violation in self.violations)


def read_request(space: Space, inputs: Mapping[str, Any]) -> Reading:
    if not isinstance(inputs, Mapping):
        raise InputError(f"the inputs must map names to shapes, and not be {_brief(inputs)}")
    return _Reader(space).read(inputs)


def _brief(value: Any) -> str:
    try:
        return ascii(reprlib.repr(value))[1:-1] if not isinstance(value, str) else ascii(value[:40])
    except ValueError:  # Python will not write a very long integer
        return "a huge number"


class _Reader:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._reading = Reading()
        self._dtypes: dict[str, str] = {}

    def read(self, inputs: Mapping[str, Any]) -> Reading:
        space = self._space
        expected = {**space.inputs, **space.integers}
        for name, declared in expected.items():
            default = declared.default_shape if isinstance(declared, Tensor) else None
            if name not in inputs and default is None:
                self._report("missing", f"the input {shown_name(name)} is missing", name)
            elif isinstance(declared, Tensor) and declared.container:
                self._reading.omitted += [name] * (inputs.get(name) is None)
                self._container(name, declared, inputs.get(name))
            elif isinstance(declared, Tensor):
                self._reading.omitted += [name] * (name not in inputs)
                self._tensor(name, declared, inputs.get(name, default))
            else:
                value = inputs[name]
                is_wrapped = isinstance(value, list | tuple) and len(value) == 1
                self._number(Slot(name, "integer"), value[0] if is_wrapped else value)
        for name in [name for name in inputs if name in space.initializers]:
            self._initializer(name, inputs[name])
        for name in [name for name in inputs if name not in expected and name not in space.initializers][
            :MAX_VIOLATIONS
        ]:
            self._report("extra", f"there is no input {shown_name(str(name))}; {listing(expected)}", str(name)[:200])
        self._compare_dtypes()
        return self._reading

    def _container(self, name: str, tensor: Tensor, entry: Any) -> None:
        opened, shown = _opened(entry, tensor.container or "", empty_shape(tensor)), shown_name(name)
        shape = _described(opened)[0]
        if not isinstance(shape, list | tuple):
            self._report("shape", f"{shown} must be {_FORMS[tensor.container or '']}, not {_brief(entry)}", name)
        elif tensor.container in ("sequence", "optional") and len(shape) != len(tensor.shape):
            subject, rank = f"a tensor of {shown}" if tensor.container == "sequence" else shown, len(shape) - 1
            self._report(
                "rank", f"{subject} has rank {rank}, but must have rank {len(tensor.shape) - 1}", name, value=rank
            )
        else:
            self._tensor(name, tensor, opened)

    def _initializer(self, name: str, entry: Any) -> None:
        shape, dtype, _ = self._space.initializers[name]
        with suppress(TypeError):
            if _fits(entry, shape, dtype):
                return
        form = " ".join(filter(None, [dtype, "a tensor" if shape is None else str([*shape])]))
        self._report("shape", f"{shown_name(name)} replaces an initializer, so it must be {form}", name)

    def _tensor(self, name: str, tensor: Tensor, entry: Any) -> None:
        shown = shown_name(name)
        shape, dtype = _described(entry)
        self._dtype(name, tensor, dtype)
        if not isinstance(shape, list | tuple):
            self._report("shape", f"the shape of {shown} must be a list of integers, not {_brief(entry)}", name)
        elif not tensor.ranked:
            sizes = [self._number(Slot(name, "size", axis), size) for axis, size in enumerate(shape)]
            self._reading.unranked[name] = [size or 0 for size in sizes]
        elif len(shape) != len(tensor.shape):
            message = f"{shown} has rank {len(shape)}, but must have rank {len(tensor.shape)}"
            self._report("rank", message, name, value=len(shape))
        elif None not in [self._number(Slot(name, "size", axis), size) for axis, size in enumerate(shape)]:
            self._strides(name, tensor, entry, shape)

    def _strides(self, name: str, tensor: Tensor, entry: Any, shape: Any) -> None:
        held = held_contiguous(tensor)
        if tensor.strides is None and tensor.storage_offset is None and not held:
            return
        try:
            strides, offset = _layout(entry, shape)
            for axis, (_, stride) in enumerate(zip(tensor.strides, strides, strict=True) if tensor.strides else ()):
                self._number(Slot(name, "stride", axis), stride)
            if "strides" in held and self._reading.is_complete and [*map(_integer, strides)] != _dense(shape):
                self._not_contiguous(name, f"the strides {_brief([*strides])}, but must have {_dense(shape)}")
        except (TypeError, ValueError):
            self._report("shape", f"the strides of {shown_name(name)} must be a list of {len(shape)} integers", name)
            return
        if tensor.storage_offset is not None:
            self._number(Slot(name, "storage_offset"), offset)
        elif "storage_offset" in held and self._number(Slot(name, "storage_offset"), offset):
            self._not_contiguous(name, f"the offset {offset}, but must have 0")

    def _not_contiguous(self, name: str, fault: str) -> None:
        message = f"{shown_name(name)} has {fault} (assumption contiguous; a contract made with --strided takes others)"
        self._reading.violations.append(Violation("layout", message, name, assumption="contiguous"))

    def _dtype(self, name: str, tensor: Tensor, spelling: Any) -> None:
        shown, dtype = shown_name(name), None if spelling is None else find_dtype(str(spelling))
        if tensor.dtypes == frozenset():
            self._report("dtype", f"no dtype suits {shown}: the model's demands on it conflict", name, value=dtype)
        elif spelling is not None and dtype is None:
            self._report("dtype", f"{shown} has the dtype {_brief(spelling)}, which is not known", name)
        elif dtype is not None and tensor.dtypes is not None and dtype not in tensor.dtypes:
            self._report(
                "dtype", f"{shown} is {dtype}, but must be {describe_dtypes(tensor.dtypes)}", name, value=dtype
            )
        elif dtype is not None:
            self._dtypes[name] = dtype

    def _compare_dtypes(self) -> None:
        groups = dtype_groups(self._space.inputs) if len(self._dtypes) > 1 else {}
        first_given: dict[str, str] = {}
        for name, dtype in self._dtypes.items():
            other = first_given.setdefault(groups.get(name, [name])[0], name)
            if self._dtypes[other] != dtype:
                demand = f"must have the dtype of {shown_name(other)}, which is {self._dtypes[other]}"
                self._report("dtype", f"{shown_name(name)} is {dtype}, but {demand}", name, value=dtype)

    def _number(self, slot: Slot, given: Any) -> int | None:
        try:
            value = _integer(given)
        except TypeError:
            kind = "boolean" if isinstance(given, bool) else "not-integer"
            what = f"the boolean {given}" if isinstance(given, bool) else _brief(given)
            self._report(kind, f"{slot} is {what}, but must be an integer", slot.input, slot.axis, _brief(given))
            return None
        shown = value if value.bit_length() < 200 else "a huge number"
        if value < 0 and slot.kind != "integer":
            self._report("negative", f"{slot} is {shown}, but cannot be negative", slot.input, slot.axis, shown)
        elif not domain(slot)[0] <= value <= MAX_SIZE:
            self._report("huge", f"{slot} is {shown}, which does not fit int64", slot.input, slot.axis, str(shown))
        else:
            if slot in self._space.variables:
                self._reading.point[self._space.variables[slot]] = value
            return value
        return None

    def _report(
        self, kind: ViolationKind, message: str, tensor: str, axis: int | None = None, value: int | str | None = None
    ) -> None:
        if len(self._reading.violations) < MAX_VIOLATIONS or self._reading.is_complete:
            self._reading.violations.append(Violation(kind, message, tensor, axis, value))
