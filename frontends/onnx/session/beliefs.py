"""The shapes that a session takes for granted before it sees a request: the declared ones, and what they imply."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import onnx

from ....solver import FALSE, Term, and_, const, eq
from ....solver.terms.term import postorder
from ..declarations import Declarations, declared_dims
from ..model_file import subgraphs
from ..names import Names
from ..registry import MICROSOFT
from ..steps import Flow
from ..symbolic.scope import Scope
from ..symbolic.values import DTYPE_NAMES, Item, Value
from .facts import Facts

Labels = tuple[int | str | None, ...]
_LARGEST_SHAPE = 128  # elements of a constant that inference may need
_DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items()}
_STRETCHING = {"symbol", "const", "max", "ite", "eq"}
_MARK = "\x1f"


class Beliefs:
    def __init__(
        self,
        model: onnx.ModelProto,
        inputs: Mapping[str, Item | None],
        names: Names,
        declarations: Declarations,
        flow: Flow,
        facts: Facts,
    ) -> None:
        self._model, self._inputs, self._flow = model, inputs, flow
        self._labels = set(names.labelled)
        self._label_of_axis = {axis.size.value: label for label, group in names.labelled.items() for axis in group}
        self._kept: list[onnx.GraphProto] = []  # a message keeps its identity only while something refers to it
        # For each claim of the file that a request can make false, where it is true.
        self.claims: list[Term] = list(dict.fromkeys(self._claims(names, declarations, facts)))

    def _claims(self, names: Names, declarations: Declarations, facts: Facts) -> Iterator[Term]:
        sizes = {label: group[0].size for label, group in names.labelled.items()}
        said: list[tuple[int | str | None, Term, Scope]] = [
            (label, axis.size, declarations.root) for label, group in names.labelled.items() for axis in group
        ]
        for info, value, scope in declarations.entries:
            dims = declared_dims(info.type)
            if dims is not None and value.dims is not None:
                if len(dims) != value.rank:
                    yield FALSE
                said += [(label, dim, scope) for label, dim in zip(dims, value.dims, strict=False)]
        for label, dim, scope in dict.fromkeys(said):
            if isinstance(label, str):
                self._labels.add(label)
            if label is not None and not scope.pool.mentioned(dim):
                claimed = const(label) if isinstance(label, int) else sizes.setdefault(label, dim)
                if not facts.equal(scope, dim, claimed):
                    yield eq(dim, claimed)

    @property
    def are_true(self) -> Term:
        return and_(*self.claims)

    def of(self, value: Value | None) -> Labels | None:
        """Each axis's size or name. None if the file says nothing of the tensor, as in a function."""
        return self._believed.get(value.formula) if value else None

    @cached_property
    def _believed(self) -> dict[object, Labels]:
        inferred = inferred_model(self._model, self._results_of_contributed())
        graphs = dict(self._shapes(self._model.graph, inferred.graph))
        main = graphs[id(self._kept[0])]
        given = ((x, main.get(name)) for name, x in self._inputs.items() if isinstance(x, Value))
        found: dict[object, Labels] = {x.formula: labels for x, labels in given if labels is not None}
        for step in self._flow.steps:
            shapes = graphs.get(id(step.run.graph), {}) if step.run else {}
            for name, value in zip(step.proto.output, step.outputs, strict=True):
                if value and name in shapes:
                    found[value.formula] = shapes[name]
            for value in step.inputs:
                if value and not self._flow.producer(value) and value.fixed_size() is not None:
                    found.setdefault(value.formula, tuple(dim.value for dim in value.shape))
        # A session removes an Identity, and keeps what was said of its result.
        for step in self._flow.renamings:
            said = graphs.get(id(step.run.graph), {}).get(step.proto.output[0]) if step.run else None
            if said and (value := step.outputs[0]) and len(old := found.get(value.formula, said)) == len(said):
                pairs = zip(old, said, strict=True)
                found[value.formula] = tuple(b if a is None or isinstance(b, int) else a for a, b in pairs)
        return found

    def _results_of_contributed(self) -> Iterator[onnx.ValueInfoProto]:
        """A session infers through its own operators too, which the onnx package does not know."""
        for step in self._flow.steps:
            if step.proto.domain == MICROSOFT and step.run and not step.run.is_nested:
                for name, x in zip(step.proto.output, step.outputs, strict=True):
                    if x and x.dtype in _DTYPE_CODES:
                        yield onnx.helper.make_tensor_value_info(
                            name, _DTYPE_CODES[x.dtype], [*map(self._label, x.shape)]
                        )

    def _label(self, size: Term) -> int | str | None:
        """That of an input's axis, or of several that were broadcast."""
        if size.op == "const":
            return size.value
        terms = list(postorder((size,)))
        labels = {self._label_of_axis.get(term.value) for term in terms if term.op == "symbol"}
        return labels.pop() if len(labels) == 1 and all(term.op in _STRETCHING for term in terms) else None

    def _shapes(self, graph: onnx.GraphProto, inferred: onnx.GraphProto) -> Iterator[tuple[int, dict[str, Labels]]]:
        self._kept.append(graph)
        shapes = {}
        for info in (*inferred.value_info, *inferred.output, *inferred.input):
            if (dims := declared_dims(info.type)) is not None:
                # Inference names the sizes that it does not know, and onnxruntime does not.
                labels = tuple(d if isinstance(d, int) or d in self._labels else None for d in dims)
                shapes[info.name.partition(_MARK)[0]] = labels
        yield id(graph), shapes
        for node, twin in zip(graph.node, inferred.node, strict=True):
            for pair in zip(subgraphs(node), subgraphs(twin), strict=True):
                yield from self._shapes(*pair)


def inferred_model(
    model: onnx.ModelProto, known: Iterable[onnx.ValueInfoProto] = (), follows_sizes: bool = True
) -> onnx.ModelProto:
    """The model without its weights, and with the shapes that ONNX infers. A session starts from the same."""
    graph = model.graph
    constants = [
        tensor
        if math.prod(tensor.dims) <= _LARGEST_SHAPE
        else onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
        for tensor in graph.initializer
    ]
    light = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
    for part in ("node", "input", "output", "value_info"):
        getattr(light.graph, part).extend(getattr(graph, part))
    light.graph.initializer.extend(constants)
    declared = {info.name for info in (*graph.value_info, *graph.output)}
    light.graph.value_info.extend(info for info in known if info.name not in declared)
    _rename_inner_values(light.graph, {}, itertools.count())
    try:
        return onnx.shape_inference.infer_shapes(light, data_prop=follows_sizes)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError, IndexError):
        return light


def _rename_inner_values(graph: onnx.GraphProto, new: Mapping[str, str], numbers: Iterator[int]) -> None:
    """Where two branches use one name, ONNX's inference takes the elements of one for those of the other."""
    for info in (*graph.value_info, *graph.output) if new else ():
        info.name = new.get(info.name, info.name)
    for node in graph.node:
        for names in (node.input, node.output) if new else ():
            names[:] = [new.get(name, name) for name in names]
        for inner in subgraphs(node):
            suffix = f"{_MARK}{next(numbers)}"
            own = {name: name + suffix for each in inner.node for name in each.output if name}
            _rename_inner_values(inner, {**new, **own}, numbers)
