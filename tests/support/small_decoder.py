"""A decoder with a key-value cache."""

from onnx_judge import onnx
from onnx_models import model


def decoder(layers):
    """Attention with a cache, 50 tokens and 48 positions. The mask covers the past and the new tokens."""
    caches = [(n, kind) for n in range(layers) for kind in ("key", "value")]
    steps = "".join(
        f"""present_{n}_key = Concat<axis = 1>(past_{n}_key, h{n})
        present_{n}_value = Concat<axis = 1>(past_{n}_value, h{n})
        turned{n} = Transpose<perm = [0, 2, 1]>(present_{n}_key)
        scores{n} = MatMul(h{n}, turned{n})
        h{n + 1} = MatMul(scores{n}, present_{n}_value)
        """
        for n in range(layers)
    )
    proto = model(f"""decoder (int64[batch, sequence] ids, float[batch, total] mask,
        {", ".join(f"float[batch, past, 4] past_{n}_{kind}" for n, kind in caches)})
        => (h{layers}, pooled, {", ".join(f"present_{n}_{kind}" for n, kind in caches)})
        <int64 one = {{1}}, int64[1] axis = {{1}}> {{
        past_shape = Shape(past_0_key)
        shape = Shape(ids)
        start = Gather(past_shape, one)
        length = Gather(shape, one)
        end = Add(start, length)
        steps = Range(start, end, one)
        places = Gather(positions, steps)
        embedded = Gather(words, ids)
        h0 = Add(embedded, places)
        {steps}
        weights = Unsqueeze(mask, axis)
        pooled = MatMul(weights, present_0_value) }}""")
    for name, rows in (("words", 50), ("positions", 48)):
        proto.graph.initializer.append(
            onnx.helper.make_tensor(name, onnx.TensorProto.FLOAT, [rows, 4], [0.0] * 4 * rows)
        )
    return proto
