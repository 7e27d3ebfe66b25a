"""A module with its example inputs: which sizes vary, and how to call it at a point."""

import copy
import math
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_flatten_with_path, tree_unflatten

from ....guards import InputError, Tensor
from ....guards.dtypes import find_dtype
from ....guards.identifiers import safe_names
from ....guards.trace import LIKE_THE_EXAMPLE
from ....solver import Point, const, symbol
from .path import Place, TracingLimit, is_library

Axes = Mapping[str, Iterable[int]]
Shapes = dict[str, tuple[int, ...]]


class Failure(NamedTuple):
    message: str
    stack: tuple[Place, ...]  # the user's frames

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        stack = tuple(Place(code.co_filename, line, code.co_name) for code, line in frames)
        message = str(error).strip().partition("\n")[0][:200]
        if not isinstance(error, TracingLimit):
            message = f"{type(error).__name__}: {message}"
        return cls(message, tuple(place for place in stack if not is_library(place.file)))

    @property
    def is_out_of_memory(self) -> bool:
        return "MemoryError" in self.message or "can't allocate memory" in self.message

    def __str__(self) -> str:
        return f"{self.message} ({self.stack[-1].name})" if self.stack else self.message


def named_leaves(tree: Any, prefix: str = "") -> tuple[dict[str, Any], Any]:
    """The leaves of nested lists and dicts under names such as `cache.0.key`, and their structure."""
    leaves, structure = tree_flatten_with_path(tree)
    names = [".".join(str(key).strip("[].'") for key in keys) for keys, _ in leaves]
    return {prefix + name: leaf for name, (_, leaf) in zip(names, leaves, strict=True)}, structure


def output_tensors(result: Any) -> dict[str, torch.Tensor]:
    leaves, _ = named_leaves(result) if isinstance(result, Mapping) else named_leaves(result, "output")
    tensors = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, torch.Tensor)}
    return {"output0" if name == "output" else name: tensor for name, tensor in tensors.items()}


def dtypes_of(tensor: torch.Tensor) -> frozenset[str] | None:
    name = find_dtype(str(tensor.dtype))
    return None if name is None else frozenset({name})


class Subject:
    def __init__(self, module: Any, examples: Mapping[str, Any], dynamic: Axes | None = None) -> None:
        if not callable(module) or not isinstance(examples, Mapping):
            raise InputError("expected a module and {argument name: example tensor}")
        self._module = module
        self._leaves, self._structure = named_leaves(dict(examples))
        self.tensors = {name: leaf for name, leaf in self._leaves.items() if isinstance(leaf, torch.Tensor)}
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
            if name not in self.tensors:
                raise InputError(f"there is no input {name!r}; there are {', '.join(self.tensors)}")
            rank, chosen = self.tensors[name].dim(), list(chosen)
            for axis in chosen:
                if not -rank <= axis < rank:
                    raise InputError(f"{name} has no axis {axis}: its rank is {rank}")
            axes[name] = sorted({axis % rank for axis in chosen})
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

    def fresh(self, tensors: Mapping[str, torch.Tensor]) -> tuple[Any, dict[str, Any]]:
        """A copy of the module, since a call may change it, and its keyword arguments."""
        others = {name: leaf for name, leaf in self._leaves.items() if name not in tensors}
        # deepcopy refuses tensors that autograd computed, such as those that `weight_norm` keeps.
        layers = self._module.modules() if isinstance(self._module, torch.nn.Module) else ()
        kept = [value for layer in layers for value in vars(layer).values() if isinstance(value, torch.Tensor)]
        copies = {id(value): value.detach().clone() for value in kept if not value.is_leaf}
        try:
            module, others = copy.deepcopy((self._module, others), copies)
        except Exception as error:
            raise InputError(f"each run needs a fresh copy of the module, but copying fails: {error}") from error
        return module, tree_unflatten([(others | dict(tensors))[name] for name in self._leaves], self._structure)

    def run(self, point: Point) -> Shapes | Failure:
        """The outputs' shapes in a real run. The inputs repeat the examples' values."""
        tensors = {name: _resized(self.tensors[name], shape) for name, shape in self.shapes_at(point).items()}
        module, arguments = self.fresh(tensors)
        try:
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                result = module(**arguments)
        except Exception as error:
            return Failure.of(error)
        return {name: tuple(tensor.shape) for name, tensor in output_tensors(result).items()}


def _resized(example: torch.Tensor, shape: list[int]) -> torch.Tensor:
    count = math.prod(shape)
    if not example.numel():
        return example.new_zeros(shape)
    return example.detach().flatten().repeat(-(-count // example.numel()))[:count].reshape(shape)
