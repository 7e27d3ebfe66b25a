"""From a file to a model, and from a graph to its nodes in running order."""

import heapq
import io
from collections.abc import Iterable, Iterator, Sequence

import onnx
from google.protobuf.message import DecodeError

from ...guards import InputError
from ..weight_sieve import without_weights

_LFS_POINTER = b"version https://git-lfs"


def parse_model(data: bytes) -> onnx.ModelProto:
    """Without its weights. External data stays where it is."""
    if data.startswith(_LFS_POINTER):
        raise InputError("this is a Git LFS pointer, not the ONNX model itself; fetch it with `git lfs pull`")
    try:
        return onnx.load_model_from_string(without_weights(io.BytesIO(data)))
    except DecodeError as error:
        raise InputError("this is not an ONNX model, or the file is cut short") from error


def check_model(model: onnx.ModelProto) -> None:
    if not model.HasField("graph") or not model.graph.output:
        raise InputError("this is not an ONNX model, or the file is cut short: it has no graph with outputs")
    if not all(isinstance(info.name, str) for info in (*model.graph.input, *model.graph.output)):
        raise InputError("the name of an input or output is not UTF-8; the file may be damaged")
    if not model.opset_import:
        raise InputError("the ONNX model names no opset; the file may be cut short")


def node_name(node: onnx.NodeProto) -> str:
    """Nodes need not have names, so a nameless one goes by its first output."""
    return f"{node.name or next((name for name in node.output if name), '?')} ({node.op_type})"


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield attribute.g
        yield from attribute.graphs


def _reads(node: onnx.NodeProto) -> Iterable[str]:
    """Its inputs, and what its subgraphs take from outside. Protobuf limits how deep they nest."""
    names = dict.fromkeys(node.input)
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in _reads(inner)] + [value.name for value in graph.output]
        names.update(dict.fromkeys(name for name in used if name not in own))
    return names


def in_running_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The file's own order where that works. onnxruntime accepts any."""
    nodes = list(nodes)
    producers: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in producers:
                raise InputError(f"{node_name(node)}: {name!r} is already the output of another node")
            producers[name] = number
    needs = [{producers[name] for name in _reads(node) if name in producers} for node in nodes]
    users: list[list[int]] = [[] for _ in nodes]
    for number, needed in enumerate(needs):
        for producer in needed:
            users[producer].append(number)
    ready = [number for number, needed in enumerate(needs) if not needed]
    order = []
    while ready:
        number = heapq.heappop(ready)
        order.append(nodes[number])
        for user in users[number]:
            needs[user].remove(number)
            if not needs[user]:
                heapq.heappush(ready, user)
    if len(order) < len(nodes):
        raise InputError(f"the graph has a cycle, through {node_name(nodes[_on_a_cycle(needs)])}")
    return order


def _on_a_cycle(needs: list[set[int]]) -> int:
    number, seen = next(number for number, needed in enumerate(needs) if needed), set()
    while number not in seen:
        seen.add(number)
        number = min(needs[number])
    return number
