"""An exported program's precondition: its input sizes, ranges, guard code and run-time assertions."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ....guards import InputError, Origin, Tensor
from ....guards.dtypes import find_dtype
from ....guards.slots import Slot
from ....solver import Term, and_, const, eq
from ....solver.terms.term import symbols_of
from ..builder import Builder
from ..dialects import UnsupportedError, python_term, sympy_term
from ..references import is_base, is_in_torch, placeholder_name
from .graph import Call, Leaf, Number, Size
from .indices import read_indices

_SYMBOL = re.compile(r"Symbol\('(\w+)'[\w=, ]*\)")


class Step(NamedTuple):
    """A node of the graph that asserts something, or whose result has sizes."""

    origin: Origin
    condition: str | None = None
    sizes: Sequence[Number] = ()
    scalars: Sequence[Number] = ()
    counted: Sequence[Number] | None = None  # the shape of the tensor whose nonzero elements `sizes[0]` counts

    @classmethod
    def of(cls, origin: Origin, condition: str | None, results: list[Leaf], counted: Sequence[Number] | None) -> "Step":
        sizes = [size for leaf in results for size in leaf.sizes or ()]
        return cls(origin, condition, sizes, [leaf.scalar for leaf in results if leaf.scalar is not None], counted)


@dataclass
class Program:
    """What an archive and a live program have in common."""

    inputs: list[Leaf]
    outputs: list[Leaf]
    argument_names: Sequence[str] | None
    in_spec: Any  # as `treespec_dumps` writes it, parsed
    out_spec: Any
    named_tuples: Mapping[str, Sequence[str]]
    ranges: dict[str, tuple[int | None, int | None]]
    guards: list[str] | None
    steps: list[Step] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    # The model's own tensors, unless it changes an integer one. Those of integers have their least and greatest value.
    constants: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    has_conditional_checks: bool = False


def runs_always(target: str) -> bool:
    """Whether a node runs its subgraph once, whatever the data."""
    return "wrap" in target or "invoke_subgraph" in target or "tag_activation_checkpoint" in target


def node_origin(name: str, stack_trace: str | None) -> Origin:
    frames = re.findall(r'File "([^"\n]*)", line (\d+), in (\S+)', stack_trace or "")
    own = [frame for frame in frames if not is_in_torch(frame[0])]
    if not own:
        return Origin(name)
    file, line, function = own[-1]
    return Origin(f"{PureWindowsPath(file).name}:{line} in {function} ({name})")  # it knows both separators


def read_program(program: Program, builder: Builder) -> None:
    names = _input_names(program)
    builder.renamed = _renaming(names, program.inputs)
    read_inputs(dict(zip(names, program.inputs, strict=True)), builder)
    for step in program.steps:
        _read_step(step, builder)
    for text, (low, high) in program.ranges.items():
        origin = Origin(f"range_constraints[{text}]")
        if not text.startswith("z") and (term := builder.read(text, sympy_term, origin)) is not None:
            builder.require_range(term, low, high, origin)
    for number, text in enumerate(program.guards or ()):
        builder.guard(text, python_term, Origin(f"guards_code[{number}]"))
    read_indices(program.calls, dict(zip(names, program.inputs, strict=True)), program.constants, builder)
    for name, leaf in zip(_output_names(program), program.outputs, strict=True):
        if leaf.sizes is not None:
            sizes = [_term(size, builder, Origin(name), is_output=True) for size in leaf.sizes]
            known = tuple(size for size in sizes if size is not None)
            is_known = len(known) == len(sizes)
            dtype = find_dtype(leaf.dtype or "")
            dtypes = None if dtype is None else frozenset([dtype])
            builder.trace.outputs[name] = Tensor(known if is_known else (), dtypes=dtypes, ranked=is_known)
    _warn(program, names, builder)


def _term(number: Number, builder: Builder, origin: Origin, is_output: bool = False) -> Term | None:
    if isinstance(number, int):
        return const(number)
    term = builder.read(number.text, sympy_term, origin, is_guard=not is_output)
    if term is not None and term.sort != "int":
        raise InputError("a size is not an integer", path=origin.name)
    return term


def read_inputs(inputs: dict[str, Leaf], builder: Builder) -> None:
    parts: dict[Slot, Size] = {}
    for name, leaf in inputs.items():
        if leaf.sizes is not None:
            builder.declare(name, [size if isinstance(size, int) else None for size in leaf.sizes], leaf.dtype)
            parts |= {Slot(name, "size", axis): size for axis, size in enumerate(leaf.sizes) if isinstance(size, Size)}
        elif isinstance(leaf.scalar, Size):
            parts[Slot(name, "integer")] = leaf.scalar
        elif leaf.scalar is not None:
            builder.specialize(Slot(name, "integer"), leaf.scalar, Origin(f"the constant {name}"), is_argument=True)
    plain = {slot: match[1] for slot, size in parts.items() if (match := _SYMBOL.fullmatch(size.text))}
    for slot, size in parts.items():
        builder.set_example(builder.term(slot), size.example)
        if slot in plain:
            builder.bind(plain[slot], builder.term(slot), Origin(f"the shape of {slot.input}"))
    for name, leaf in inputs.items():  # a view's stride may have a symbol of its own
        for axis, stride in enumerate(leaf.strides):
            if isinstance(stride, Size) and (match := _SYMBOL.fullmatch(stride.text)) and match[1] not in builder.bound:
                builder.bound[match[1]] = builder.term(Slot(name, "stride", axis))
                builder.set_example(builder.bound[match[1]], stride.example)
    for slot, size in parts.items():
        origin = Origin(f"the shape of {slot.input}")
        if slot not in plain and (term := _term(size, builder, origin)) is not None:
            builder.require(eq(builder.term(slot), term), origin)


def _read_step(step: Step, builder: Builder) -> None:
    for position, number in enumerate((*step.sizes, *step.scalars)):
        match = _SYMBOL.fullmatch(number.text) if isinstance(number, Size) else None
        if match and match[1].startswith("u") and match[1] not in builder.bound:
            counted = [_term(size, builder, step.origin, is_output=True) for size in step.counted or ()]
            factors = [size for size in counted if size is not None]
            is_bounded = step.counted is not None and position == 0 and len(factors) == len(counted)
            most = math.prod(factors[1:], start=factors[0]) if is_bounded and factors else None
            builder.data_symbol(match[1], step.origin, const(0) if position < len(step.sizes) else None, most)
    if step.condition is not None:
        builder.guard(step.condition, sympy_term, step.origin)


def _warn(program: Program, names: list[str], builder: Builder) -> None:
    tensors = {name: leaf for name, leaf in zip(names, program.inputs, strict=True) if leaf.sizes is not None}
    numbers = [number for leaf in program.inputs for number in (*(leaf.sizes or ()), leaf.scalar)]
    if not program.guards and any(isinstance(number, Size) for number in numbers):
        cause = (
            "this version of PyTorch did not store them"
            if program.guards is None
            else "loading a program and then transforming it, as run_decompositions() does, drops them"
        )
        warning = f"the program has dynamic sizes and no guard code, so it may have lost its guards: {cause}"
        builder.lack(Origin("the program's guards"), warning)
    sizes = [size for leaf in tensors.values() for size in leaf.sizes or () if isinstance(size, Size)]
    roots = {name for size in sizes for name in _SYMBOL.findall(size.text)}  # the `k` of `4*k` too
    small = {name: builder.bound[name] for name, (low, _) in program.ranges.items() if name in roots and (low or 0) < 2}
    if small:
        listed = ", ".join(symbols_of(*small.values())[:8])
        builder.warn(f"the range of {listed} starts below 2, but PyTorch traced as if no size were 0 or 1")
        traced = and_(*(size >= 2 for size in small.values()))
        builder.trust_only("specialize-01", traced, "PyTorch traced as if no size were 0 or 1")
    if strided := [name for name, leaf in tensors.items() if not _is_contiguous(leaf)]:
        warning = f"the example of {', '.join(strided[:8])} was not contiguous; the graph may rely on its layout"
        builder.lack(Origin("the layout of the example"), warning)
    if program.has_conditional_checks:
        warning = "assertions inside torch.cond and loops are checked at run time, and are not listed"
        builder.lack(Origin("assertions inside torch.cond or a loop"), warning)


def _is_contiguous(leaf: Leaf) -> bool:
    expected = 1
    for size, stride in reversed(list(zip(leaf.sizes or (), leaf.strides, strict=False))):
        size, stride = (n.example if isinstance(n, Size) else n for n in (size, stride))
        if size is None or size == 0:
            return True
        if size != 1 and stride not in (None, expected):
            return False
        expected *= size
    return True


def _input_names(program: Program) -> list[str]:
    """Such as `x` and `batch.ids`: the argument, and the path within it."""
    positional, keywords = program.in_spec["children_spec"] if program.in_spec else ({}, {})
    children = [*positional.get("children_spec", ()), *keywords.get("children_spec", ())]
    arguments = program.argument_names or ()
    names = [
        ".".join((argument, *path))
        for argument, child in zip(arguments, children, strict=False)
        for path in _paths(child, program.named_tuples)
    ]
    is_usable = len(arguments) == len(children) and len(set(names)) == len(names) == len(program.inputs)
    return names if is_usable else [leaf.placeholder for leaf in program.inputs]


def _output_names(program: Program) -> list[str]:
    is_mapping = program.out_spec is not None and _keys(program.out_spec, {}) is not None
    paths = _paths(program.out_spec, program.named_tuples) if program.out_spec else ()
    names = [".".join(path) if is_mapping else "output" + (".".join(path) or "0") for path in paths]
    is_usable = len(set(names)) == len(names) == len(program.outputs)
    return names if is_usable else [f"output{number}" for number in range(len(program.outputs))]


def _paths(spec: Any, named_tuples: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, ...]]:
    if spec["type"] is None:
        yield ()
        return
    keys = _keys(spec, named_tuples) or range(len(spec["children_spec"]))
    for key, child in zip(keys, spec["children_spec"], strict=True):
        yield from ((str(key), *path) for path in _paths(child, named_tuples))


def _keys(spec: Any, named_tuples: Mapping[str, Sequence[str]]) -> Sequence[Any] | None:
    """Of a dict, a named tuple or a dataclass."""
    context = spec["context"]
    if spec["type"] == "collections.namedtuple":
        context = named_tuples.get(context)
    elif isinstance(context, str) and context.startswith("["):
        context = json.loads(context)
    if isinstance(context, dict):
        context = context.get("dict_context")
    if isinstance(context, list) and context and isinstance(context[0], list):
        context = context[0]  # a dataclass lists its fields, and then those that are None
    return context if isinstance(context, list) and len(context) == len(spec["children_spec"]) else None


def _renaming(names: list[str], inputs: list[Leaf]) -> Callable[[str], str]:
    """Guard code calls an input by its position in a strict export, and `*args` and `**kwargs` by those names."""
    known = {f"flat_args.{position}": name for position, name in enumerate(names)} | {name: name for name in names}
    placeholders = {leaf.placeholder: name for name, leaf in zip(names, inputs, strict=True)}

    def renamed(name: str) -> str:
        if name in known or is_base(name):
            return known.get(name) or renamed(name.rpartition("._base")[0]) + "._base"
        for spelling in (name.replace(".", "_", 1), name.partition(".")[2]):
            if spelling in known:
                return known[spelling]
        if placeholder_name(name) in placeholders:
            return placeholders[placeholder_name(name)]
        raise UnsupportedError(f"{name} is not an input of the program")

    return renamed
