"""Exports, read as their tools read them."""

import subprocess

from needs import need_module


def as_rules(lost):
    return [text.replace("x.shape[0]", "a").replace("x.shape[1]", "b") for text in lost] or ["True"]


def triton_config(export):
    message = need_module("tritonclient.grpc.model_config_pb2").ModelConfig()
    return need_module("google.protobuf.text_format").Parse(export.text, message)


def model_shape(config, tensor):
    """What Triton hands to a backend, or takes from it."""
    return [-1] * bool(config.max_batch_size) + list(
        tensor.reshape.shape if tensor.HasField("reshape") else tensor.dims
    )


def onnxruntime_backend_faults(config, session):
    """Why Triton's onnxruntime backend, which no wheel has, would not load this config for this session."""
    for tensors, infos in ((config.input, session.get_inputs()), (config.output, session.get_outputs())):
        is_input = tensors is config.input
        reported = {info.name: [size if isinstance(size, int) else -1 for size in info.shape] for info in infos}
        for tensor in tensors:
            stated, actual = model_shape(config, tensor), reported.get(tensor.name)
            if is_input and tensor.optional and config.max_batch_size:
                yield f"{tensor.name} is optional in a batch"
            elif actual is not None:
                fits = [a == b or (is_input and b == -1) for a, b in zip(stated, actual or [1], strict=False)]
                if len(stated) != len(actual or [1]) or not all(fits):
                    yield f"{tensor.name} is {stated}, and the session reports {actual}"
        if is_input and reported.keys() - {tensor.name for tensor in tensors}:
            yield "an input is missing"


def shell_words(export, folder=None):
    script = f"set -- {export.text}\nfor word; do printf '%s\\n' \"$word\"; done"
    return subprocess.check_output(["sh", "-c", script], text=True, cwd=folder).splitlines()


def profile(export, folder=None):
    """The numbers of trtexec's min, opt and max."""
    words = shell_words(export, folder)
    assert [word.partition("=")[0] for word in words] == ["--minShapes", "--optShapes", "--maxShapes"]
    entries = [[entry.rpartition(":") for entry in word.partition("=")[2].split(",")] for word in words]
    return [
        {name.strip("'"): [] if shape == "scalar" else [*map(int, shape.split("x"))] for name, _, shape in flag}
        for flag in entries
    ]


def holds(profile, request):
    least, _, most = profile
    ends = [each for name, shape in request.items() for each in zip(least[name], shape, most[name], strict=True)]
    return all(low <= size <= high for low, size, high in ends)
