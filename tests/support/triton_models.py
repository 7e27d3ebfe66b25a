"""A model repository with the kinds of model that people serve, and tritonclient's calls to it."""

import numpy as np
from served_contracts import embedding_model, onnx_model
from triton_server import add_model


def frames_model(length):
    """It cuts the samples into frames, so their number must be a multiple of `length`."""
    return onnx_model(f"""frames (float[batch, samples] x) => (float[batch, count, {length}] y)
        <int64[3] shape = {{0, -1, {length}}}> {{ y = Reshape(x, shape) }}""")


def tensors(kind, **forms):
    """Each form is a type and the dims, and then any other fields."""
    entries = (
        f'{{ name: "{name}" data_type: TYPE_{dtype} dims: {dims} {" ".join(more)} }}'
        for name, (dtype, dims, *more) in forms.items()
    )
    return f"{kind} [{', '.join(entries)}]\n"


def frames_config(policy="all {}"):
    forms = tensors("input", x=("FP32", [-1])) + tensors("output", y=("FP32", [-1, -1]))
    return f"max_batch_size: 4\n{forms}version_policy {{ {policy} }}\n"


DECODER = """decoder (int64[batch, tokens] ids, float[batch, earlier, 2] past, float[batch, total] mask)
    => (float[batch, total, 2] present) <float[5, 2] table = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, int64[1] last = {2}> {
    new = Gather(table, ids)
    all = Concat<axis = 1>(past, new)
    weights = Unsqueeze(mask, last)
    present = Mul(all, weights)
}"""
RUNNING_SUM = """running (float[batch, samples] x, float[batch, 1] start, float[batch, 2] state)
    => (float[batch, 2] y, float[batch, 2] next) <int64[3] pairs = {0, -1, 2}, int64[1] axis = {1}> {
    framed = Reshape(x, pairs)
    added = ReduceSum<keepdims = 0>(framed, axis)
    next = Add(added, state)
    y = Add(next, start)
}"""
SEQUENCE = """sequence_batching {
    control_input [{ name: "start" control [{ kind: CONTROL_SEQUENCE_START fp32_false_true: [0, 1] }] }]
    state [{ input_name: "state" output_name: "next" data_type: TYPE_FP32 dims: [2]
             initial_state { data_type: TYPE_FP32 dims: [2] zero_data: true name: "zeros" } }]
}"""
TRIM = """trim (float[batch, samples] x, float[batch] gain) => (float[batch, kept] y)
    <int64[1] one = {1}, int64[1] end = {1000000}> {
    rest = Slice(x, one, end, one)
    column = Unsqueeze(gain, one)
    y = Mul(rest, column)
}"""
PIPELINE = """platform: "ensemble"
ensemble_scheduling { step [
    { model_name: "trim" model_version: -1 output_map { key: "y" value: "trimmed" }
      input_map [{ key: "x" value: "audio" }, { key: "gain" value: "gain" }] },
    { model_name: "frames" model_version: 1
      input_map { key: "x" value: "trimmed" } output_map { key: "y" value: "frames" } }
] }"""


def fill(repository):
    batch = "max_batch_size: 4\n"
    add_model(repository, "frames", frames_config(), {1: frames_model(4), 2: frames_model(3)})
    config = tensors("input", ids=("INT64", [-1, -1]), scale=("INT64", [1])) + tensors("output", y=("INT64", [-1, -1]))
    add_model(repository, "embed", config, {1: embedding_model(rows=50)})
    config = tensors("input", ids=("INT64", [-1]), past=("FP32", [-1, 2]), mask=("FP32", [-1]))
    add_model(
        repository, "decoder", batch + config + tensors("output", present=("FP32", [-1, 2])), {1: onnx_model(DECODER)}
    )
    config = tensors("input", x=("FP32", [-1])) + tensors("output", y=("FP32", [2]))
    add_model(repository, "running", batch + config + SEQUENCE, {1: onnx_model(RUNNING_SUM)})
    config = tensors("input", x=("FP32", [-1]), gain=("FP32", [1], "reshape { shape: [] }"))
    add_model(repository, "trim", batch + config + tensors("output", y=("FP32", [-1])), {1: onnx_model(TRIM)})
    config = tensors("input", audio=("FP32", [-1]), gain=("FP32", [1])) + tensors("output", frames=("FP32", [-1, -1]))
    add_model(repository, "pipeline", batch + config + PIPELINE)
    config = tensors("input", text=("STRING", [1]), hint=("INT32", [2], "optional: true"))
    add_model(repository, "plain", batch + config + tensors("output", y=("FP32", [1])))


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def inputs_for(library, arrays):
    """`library` is tritonclient.http or tritonclient.grpc."""
    from tritonclient.utils import np_to_triton_dtype

    inputs = [library.InferInput(name, [*a.shape], np_to_triton_dtype(a.dtype)) for name, a in arrays.items()]
    return [each.set_data_from_numpy(array) for each, array in zip(inputs, arrays.values(), strict=True)]
