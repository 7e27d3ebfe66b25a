"""The names in reach at a node, and what the whole pass shares."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx

from ...guards import InputError, LimitError
from .baked_sizes import Suspect
from .declarations import Declarations
from .model_file import node_name
from .steps import GraphRun, Step
from .symbolic.values import Item

MAX_NESTING = 40


@dataclass
class Model:
    """What all frames of one pass share."""

    functions: dict[tuple[str, str, str], onnx.FunctionProto]
    folder: Path | None
    declarations: Declarations
    baked: list[Suspect] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    nodes_read: int = 0
    splits: int = 0


@dataclass(frozen=True)
class Frame:
    """The names in reach in one graph or function body."""

    model: Model
    opsets: Mapping[str, int]
    values: ChainMap[str, Item | None]
    arguments: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # the attributes of the call
    path: str = ""  # the nodes that this body is inside
    built_in: str | None = None  # the node that stands for all of these, as they are not in the user's file
    nesting: int = 0
    run: GraphRun | None = None  # None in a function

    def inside(self, name: str, proto: onnx.NodeProto) -> "Frame":
        if self.nesting >= MAX_NESTING:
            raise LimitError(f"{node_name(proto)}: calls and subgraphs nest over {MAX_NESTING} deep, or recurse")
        return replace(self, values=self.values.new_child(), path=f"{name} > ", nesting=self.nesting + 1)

    def look_up(self, name: str, user: str) -> Item | None:
        if name and name not in self.values:
            raise InputError(f"{user}: nothing produces {name!r}")
        return self.values[name] if name else None
