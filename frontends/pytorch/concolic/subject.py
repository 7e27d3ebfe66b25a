"""A module with its example inputs: which sizes vary, and how to call it at a point."""

import copy
import math
import re
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ....guards import InputError, Tensor
from ....guards.dtypes import find_dtype
from ....guards.identifiers import safe_names
from ....guards.trace import LIKE_THE_EXAMPLE
from ....solver import Point, const, symbol
from .path import Place, TracingLimit, is_library
from .trees import mapped, named_leaves, output_tensors

Axes = Mapping[str, Iterable[int]]
Shapes = dict[str, tuple[int, ...]]
COUNTER = re.compile(r"length$|seen_tokens$")


class Values(NamedTuple):
    """What the inputs of a real run hold. By default they repeat the examples' values."""

    unpadded: bool = False  # masks are all ones, and other integers all their example's greatest
    limits: tuple[tuple[str, int, int], ...] = ()  # inputs, with the range that they are clamped to


class Failure(NamedTuple):
    message: str
    stack: tuple[Place, ...]  # the user's frames
    scope: dict[str, Any] | None = None  # the globals of the last of them

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        frames = [each for each in traceback.walk_tb(error.__traceback__) if not is_library(each[0].f_code.co_filename)]
        stack = tuple(Place(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames)
        message = str(error).strip().partition("\n")[0][:200]
        if not isinstance(error, TracingLimit):
            message = f"{type(error).__name__}: {message}"
        return cls(message, stack, frames[-1][0].f_globals if frames else None)

    @property
    def is_out_of_memory(self) -> bool:
        return "MemoryError" in self.message or "can't allocate memory" in self.message

    def __str__(self) -> str:
        return f"{self.message} ({self.stack[-1].name})" if self.stack else self.message


def dtypes_of(tensor: torch.Tensor) -> frozenset[str] | None:
    name = find_dtype(str(tensor.dtype))
    return None if name is None else frozenset({name})


class Subject:
    def __init__(self, module: Any, examples: Mapping[str, Any], dynamic: Axes | None = None) -> None:
        if not callable(module) or not isinstance(examples, Mapping):
            raise InputError("expected a module and {argument name: example tensor}")
        self.module: Any = module
        self.examples = dict(examples)
        leaves = named_leaves(self.examples)
        # A scalar in an object is one of its settings.
        self.tensors: dict[str, torch.Tensor] = {
            name: leaf
            for name, (leaf, holder) in leaves.items()
            if isinstance(leaf, torch.Tensor) and (holder is None or leaf.dim())
        }
        self.holders = {name: leaves[name][1] for name in self.tensors if leaves[name][1] is not None}
        self.masks = [name for name, tensor in self.tensors.items() if _is_mask(name, tensor)]
        # The numbers in which caches count their tokens, and the tensors whose length they are.
        self.counters = {
            name: tensor
            for name, (leaf, holder) in leaves.items()
            if type(leaf) is int and holder is not None and COUNTER.search(name)
            for tensor in self.holders
            if leaves[tensor][1] is holder and self.tensors[tensor].shape[-2:-1] == (leaf,)
        }
        if not self.tensors:
            raise InputError("the example inputs have no tensor")
        axes = self._axes(dynamic)
        names = safe_names([f"{name}_size{axis}" for name in self.tensors for axis in axes[name]])
        # Each size is a symbol's name or a number.
        self.shapes: dict[str, list[str | int]] = {
            name: [names.get(f"{name}_size{axis}", size) for axis, size in enumerate(tensor.shape)]
            for name, tensor in self.tensors.items()
        }
        self.example = self.point_of({name: tensor.shape for name, tensor in self.tensors.items()})

    def _axes(self, dynamic: Axes | None) -> dict[str, list[int]]:
        axes = {name: list(range(tensor.dim())) if dynamic is None else [] for name, tensor in self.tensors.items()}
        for name, chosen in (dynamic or {}).items():
            meant, chosen = [each for each in self.tensors if f"{each}.".startswith(f"{name}.")], list(chosen)
            if not meant:
                raise InputError(f"there is no input {name!r}; there are {', '.join(self.tensors)}")
            for each in meant:
                rank = self.tensors[each].dim()
                for axis in chosen:
                    if not -rank <= axis < rank:
                        raise InputError(f"{each} has no axis {axis}: its rank is {rank}")
                axes[each] = sorted({*axes[each], *(axis % rank for axis in chosen)})
        return axes

    def inputs(self) -> dict[str, Tensor]:
        return {
            name: Tensor(
                tuple(symbol(size) if isinstance(size, str) else const(size) for size in shape),
                dtypes=dtypes_of(self.tensors[name]),
                presumed=LIKE_THE_EXAMPLE - {"storage_offset"},
            )
            for name, shape in self.shapes.items()
        }

    def shapes_at(self, point: Mapping[str, Any]) -> dict[str, list[Any]]:
        return {
            name: [point[size] if isinstance(size, str) else size for size in shape]
            for name, shape in self.shapes.items()
        }

    def point_of(self, shapes: Mapping[str, Sequence[int]]) -> Point:
        pairs = (pair for name, shape in self.shapes.items() for pair in zip(shape, shapes[name], strict=True))
        return {size: value for size, value in pairs if isinstance(size, str)}

    def describe(self, point: Point) -> str:
        return " ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in self.shapes_at(point).items())

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        """Keyword arguments with these tensors, and copies of all else, since a call may change them."""
        changes = dict(tensors) | {name: tensors[tensor].shape[-2] for name, tensor in self.counters.items()}
        copied = _copied(self.examples, {id(tensor): tensor for tensor in self.tensors.values()})
        return mapped(copied, lambda name, leaf, _: changes.get(name, leaf))

    def fresh_module(self) -> Any:
        # deepcopy refuses tensors that autograd computed, such as those that `weight_norm` keeps.
        layers = self.module.modules() if isinstance(self.module, torch.nn.Module) else ()
        kept = [value for layer in layers for value in vars(layer).values() if isinstance(value, torch.Tensor)]
        return _copied(self.module, {id(value): value.detach().clone() for value in kept if not value.is_leaf})

    def tensors_at(self, point: Point, values: Values | None = None) -> dict[str, torch.Tensor]:
        values = values or Values()
        tensors = {name: _resized(self.tensors[name], shape) for name, shape in self.shapes_at(point).items()}
        for name, tensor in tensors.items() if values.unpadded else ():
            if name in self.masks and tensor.dtype != torch.bool and not tensor.is_floating_point():
                tensor.fill_(1)
            elif not tensor.is_floating_point() and not tensor.is_complex() and self.tensors[name].numel():
                tensor.fill_(self.tensors[name].max())
        for name, low, high in values.limits:
            tensors[name].clamp_(low, high)
        return tensors

    def run(self, point: Point, values: Values | None = None) -> Shapes | Failure:
        """The outputs' shapes in a real run."""
        module, arguments = self.fresh_module(), self.arguments(self.tensors_at(point, values))
        try:
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                result = module(**arguments)
        except Exception as error:
            return Failure.of(error)
        return {name: tuple(tensor.shape) for name, tensor in output_tensors(result).items()}


def _is_mask(name: str, tensor: torch.Tensor) -> bool:
    is_binary = tensor.is_floating_point() or bool(((tensor == 0) | (tensor == 1)).all())
    return "mask" in name.rpartition(".")[2].lower() and is_binary


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    try:
        return copy.deepcopy(value, memo)
    except Exception as error:
        raise InputError(f"each run needs a fresh copy of the module, but copying fails: {error}") from error


def _resized(example: torch.Tensor, shape: list[int]) -> torch.Tensor:
    count = math.prod(shape)
    if not example.numel():
        return example.new_zeros(shape)
    return example.detach().flatten().repeat(-(-count // example.numel()))[:count].reshape(shape)
