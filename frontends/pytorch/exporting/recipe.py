"""The code that exports a module. What is tried is the very code that is printed."""

import inspect
import keyword
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ....guards import InputError
from ....guards.exports.torch_shapes import Dims
from ....solver import Point
from ..concolic.subject import Subject


@dataclass(frozen=True)
class Recipe:
    subject: Subject
    example: Point
    has_holders: bool
    hints: Mapping[str, str]  # for the sizes that PyTorch is left to relate, as in `Dim.AUTO`
    dims: Dims | None = None  # for those that are named. Any other size is static
    is_assisted: bool = False

    @property
    def code(self) -> str:
        shapes = self.subject.shapes_at(self.example)
        resized = {name: shape for name, shape in shapes.items() if shape != list(self.subject.tensors[name].shape)}
        imports, steps = ["import torch", "from torch.export import Dim"], []
        if self.has_holders or not resized.keys() <= self.subject.examples.keys():
            imports.append("from shapegate.frontends.pytorch.exporting import prepare")
            steps.append(f"inputs = prepare(model, inputs{f', {resized!a}' if resized else ''})")
        else:
            steps += [
                f"inputs = inputs | {{{name!a}: inputs[{name!a}].new_ones({to})}}" for name, to in resized.items()
            ]
        if resized:
            steps.insert(0, "# torch.export would fix some of the example's sizes, as it does any that is 1.")
        model = "Named(model)" if (wrapper := self._wrapper()) else "model"
        call = f"return torch.export.export({model}, (), inputs, dynamic_shapes=dynamic_shapes)"
        if self.is_assisted:
            imports.append("from shapegate.frontends.pytorch import assist")
        steps += ["with assist():", f"    {call}"] if self.is_assisted else [call]
        blocks = [
            imports,
            self.dims.declarations() if self.dims else [],
            ["dynamic_shapes = {", *(f"    {name!a}: {text}," for name, text in self._arguments().items()), "}"],
            wrapper,
            ["", "def export(model, inputs):", *(f"    {step}" for step in steps)],
        ]
        return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"

    def run(self) -> tuple[Any, Any]:
        """The program, and its `dynamic_shapes`. The code holds the user's names only as literals or identifiers."""
        scope: dict[str, Any] = {}
        exec(self.code, scope)
        inputs = self.subject.arguments(self.subject.tensors_at(self.subject.example))
        return scope["export"](self.subject.fresh_module(), inputs), scope["dynamic_shapes"]

    def _arguments(self) -> dict[str, str]:
        tensors = {name: tensor.detach() for name, tensor in self.subject.tensors.items()}
        names = {id(tensor): name for name, tensor in tensors.items()}
        return {name: self._text(value, names) for name, value in self.subject.arguments(tensors).items()}

    def _wrapper(self) -> list[str]:
        names = list(self.subject.examples)
        if set(names) <= inspect.signature(self.subject.module.forward).parameters.keys():
            return []
        for name in names:
            if not name.isidentifier() or keyword.iskeyword(name):
                raise InputError(f"torch.export needs arguments whose names are identifiers, unlike {name!r:.60}")
        return [
            "",
            "class Named(torch.nn.Module):",
            '    """torch.export cannot match dynamic_shapes with what goes to **kwargs."""',
            "",
            "    def __init__(self, model):",
            "        super().__init__()",
            "        self.model = model",
            "",
            f"    def forward(self, {', '.join(names)}):",
            f"        return self.model({', '.join(f'{name}={name}' for name in names)})",
        ]

    def _text(self, value: Any, names: Mapping[int, str]) -> str:
        """It mirrors lists, tuples and dicts, and lists the parts of anything else."""
        if isinstance(value, torch.Tensor):
            sizes = enumerate(map(self._size, self.subject.shapes[names[id(value)]] if id(value) in names else ()))
            return "{" + ", ".join(f"{axis}: {size}" for axis, size in sizes if size) + "}"
        if pytree.tree_is_leaf(value):
            return "None"
        parts, _ = pytree.SUPPORTED_NODES[pytree._get_node_type(value)].flatten_fn(value)
        texts = [self._text(part, names) for part in parts]
        if isinstance(value, dict) and type(value) in pytree.BUILTIN_TYPES:
            return "{" + ", ".join(f"{_literal(key)}: {text}" for key, text in zip(value, texts, strict=True)) + "}"
        return f"({', '.join(texts)}{',' * (len(texts) == 1)})" if isinstance(value, tuple) else f"[{', '.join(texts)}]"

    def _size(self, size: str | int) -> str | None:
        if isinstance(size, str) and self.dims and size in self.dims.axes and self.dims.axes[size].root:
            return self.dims.text(size)
        return self.hints.get(size) if isinstance(size, str) else None


def _literal(key: Any) -> str:
    return ascii(key if type(key) in (int, bool, float) else str(key))
