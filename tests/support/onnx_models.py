"""Small models written in ONNX's text syntax, and their contracts compared with onnxruntime on a grid of shapes."""

import itertools
import os

from onnx_judge import Runtime, agrees, onnx

from shapegate.frontends import parse
from shapegate.guards.contracts import make_contract
from shapegate.solver import to_python


def model(text, opset=21):
    import onnx.parser

    header = (
        f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "custom": 1, "com.microsoft": 1, "ai.onnx.ml": 3]>'
    )
    return onnx.parser.parse_model(header + text)


def contract_of(source, options=None, assumptions=()):
    proto = source if isinstance(source, onnx.ModelProto) else model(source)
    return make_contract(parse(proto.SerializeToString(), options=options), assumptions)


def guards(contract):
    return [to_python(guard.term) for guard in contract.guards]


def verdict_of(contract, shapes):
    """The output shapes, or None for a refusal."""
    verdict = contract.check(shapes, nearest=False)
    return verdict.outputs if verdict.admitted else None


def exact_contract(text, sizes=range(1, 14)):
    """The model's contract, which must be onnxruntime's verdict and shapes with each dynamic axis at each size."""
    proto = model(text)
    contract, runtime, verdicts = contract_of(proto), Runtime(proto), set()
    assert contract.basis == "model", contract.warnings
    for values in itertools.product(sizes, repeat=len(contract.symbols)):
        point = dict(zip(contract.symbols, values, strict=True))
        shapes = {name: [point.get(dim.value, dim.value) for dim in x.shape] for name, x in contract.inputs.items()}
        actual = runtime.shapes(shapes)
        assert agrees(verdict_of(contract, shapes), actual), (shapes, actual or runtime.error)
        verdicts.add(actual is not None)
    assert True in verdicts and (False in verdicts) == bool(contract.guards)
    return contract


def write_with_inline_weights(path, layers, width):
    """A chain of products, written a layer at a time into a sparse file. Protobuf merges the graph's pieces."""
    from google.protobuf.internal.encoder import _VarintBytes

    steps = " ".join(f"x{n + 1} = MatMul(x{n}, w{n})" for n in range(layers))
    head = model(f"""g (float[n, k] x0) => (y) <int64[3] pairs = {{-1, 2, {width}}}> {{
        {steps} y = Reshape(x{layers}, pairs) }}""")
    size = 4 * width * width

    def opening(number, content, more):
        return _VarintBytes(number << 3 | 2) + _VarintBytes(len(content) + more) + content

    with open(path, "wb") as file:
        file.write(head.SerializeToString())
        for n in range(layers):
            tensor = onnx.TensorProto(name=f"w{n}", dims=[width, width], data_type=1).SerializeToString()
            file.write(opening(7, opening(5, tensor + opening(9, b"", size), size), size))
            file.seek(size, os.SEEK_CUR)
        file.truncate()
