"""The output shapes and dtypes of the onnx package's own node test cases."""

import warnings
from collections import Counter

import numpy as np
import pytest
from onnx_judge import agrees, onnx, predict, run_apart

from shapegate.frontends.onnx import read_onnx
from shapegate.frontends.onnx.registry import NEWEST_OPSET, OLDEST_OPSET
from shapegate.frontends.onnx.symbolic.values import DTYPE_NAMES

_NOT_COVERED = {"ImageDecoder", "LinearAttention", "SwiGLU"}
_DECIDES_A_SHAPE = 12  # an input with no more elements than this may be a shape, an axis or a scale


def as_tensor(value):
    if isinstance(value, np.ndarray | np.generic):
        return onnx.numpy_helper.from_array(np.asarray(value))
    return value if isinstance(value, onnx.TensorProto) else None


def opened(case):
    """The model with its small inputs made constants and every axis of the others dynamic, and their shapes."""
    model, shapes = onnx.ModelProto.FromString(case.model.SerializeToString()), {}
    for info, tensor in zip(list(model.graph.input), map(as_tensor, case.data_sets[0][0]), strict=True):
        if np.prod(tensor.dims) <= _DECIDES_A_SHAPE:
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = info.name
            model.graph.input.remove(info)
        else:
            shapes[info.name] = list(tensor.dims)
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
    return model, shapes


@pytest.fixture(scope="module")
def cases():
    """Those of one node, on tensors. The expanded ones repeat them through the operators' function bodies."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    tensors = [case for case in found if all(as_tensor(each) for side in case.data_sets[0] for each in side)]
    standard = [case for case in tensors if [entry.domain for entry in case.model.opset_import] == [""]]
    covered = [case for case in standard if OLDEST_OPSET <= case.model.opset_import[0].version <= NEWEST_OPSET]
    return [case for case in covered if "_expanded" not in case.name]


@pytest.mark.slow
def test_output_shapes_and_dtypes(cases):
    tally, differing = Counter(), []
    for case in cases:
        model, shapes = opened(case)
        trace = read_onnx(model)
        expected = dict(zip(trace.outputs, map(as_tensor, case.data_sets[0][1]), strict=True))
        predicted = predict(trace, shapes)
        if not agrees(predicted, {name: list(tensor.dims) for name, tensor in expected.items()}):
            differing.append((case.name, model, shapes, predicted))
        elif trace.basis == "partial":
            tally["partial"] += 1
            assert not shapes or model.graph.node[-1].op_type in _NOT_COVERED, case.name
        else:
            tally["agrees"] += 1
            for name, tensor in expected.items():
                assert trace.outputs[name].dtypes == {DTYPE_NAMES[tensor.data_type]}, case.name
    # Where a kernel departs from the specification, the contract follows the kernel.
    truths = run_apart([(model, shapes) for _, model, shapes, _ in differing])
    wrong = [(each[0], each[3], truth) for each, truth in zip(differing, truths, strict=True)]
    assert [each for each in wrong if not agrees(each[1], each[2].shapes)] == []
    assert tally["agrees"] > 0.9 * len(cases)
