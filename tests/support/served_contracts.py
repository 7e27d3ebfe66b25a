"""Small contracts, and inference requests for them."""

import json
import math

from shapegate.guards import Assertion, Symbol, Tensor, Trace
from shapegate.guards.contracts import make_contract
from shapegate.solver import const, eq, symbol

JSON_LENGTH = "Inference-Header-Content-Length"


def audio_contract(multiple=4, basis="model"):
    """`x` is float32 of shape [batch, 2, samples], with samples a positive multiple of `multiple`."""
    batch, samples = symbol("batch"), symbol("samples")
    trace = Trace(
        {name: Symbol(name, 0) for name in ("batch", "samples")},
        [
            Assertion(eq(samples % multiple, 0), "frames"),
            Assertion(samples >= 1, "pool"),
            Assertion(batch >= 1, "mean"),
        ],
        {"y": Tensor((batch, samples // 8))},
        basis,
        inputs={"x": Tensor((batch, const(2), samples), dtypes=frozenset({"float32"}))},
    )
    return make_contract(trace)


def onnx_model(text):
    from onnx.parser import parse_model

    return parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {text}').SerializeToString()


def embedding_model(rows):
    """It looks `ids` up in a table, and multiplies by the scalar `scale`."""
    return onnx_model(f"""embed (int64[batch, tokens] ids, int64 scale) => (int64[batch, tokens] y)
        <int64[{rows}] table = {{{", ".join(map(str, range(rows)))}}}> {{
        found = Gather(table, ids)
        y = Mul(found, scale)
    }}""")


def json_request(samples):
    entry = {"name": "x", "shape": [1, 2, samples], "datatype": "FP32", "data": [0.5] * (2 * samples)}
    return json.dumps({"inputs": [entry]}).encode()


def binary_request(*shape):
    """The body and its headers."""
    size = 4 * math.prod(shape)
    entry = {"name": "x", "shape": shape, "datatype": "FP32", "parameters": {"binary_data_size": size}}
    head = json.dumps({"inputs": [entry]}).encode()
    return head + (bytes(range(256)) * (size // 256 + 1))[:size], {JSON_LENGTH: str(len(head))}
