"""The judge itself: it is a default session, takes values, and outlives a run that never ends."""

from onnx_judge import Runtime
from onnx_models import model

REUSES_A_BUFFER = """g (float[n] a, float[n] b) => (float[n] y) {
    p = Relu(b) q = Neg(p) r = Add(a, q) y = Neg(r) }"""
ENDLESS_IF_ASKED = """g (bool forever, float[1] x) => (y) {
    y = Loop("", forever, x) <body = b (int64 i, bool go, float[1] s) => (bool again, float[1] t) {
        again = Identity(go) t = Identity(s) }> }"""


def test_the_default_session_differs_from_the_graph_as_written():
    proto, request = model(REUSES_A_BUFFER), {"a": [3], "b": [1]}
    assert Runtime(proto, as_written=True).shapes(request) == {"y": [3]}
    assert Runtime(proto).shapes(request) is None


def test_a_session_survives_a_run_that_is_stopped():
    runtime = Runtime(model(ENDLESS_IF_ASKED), seconds=0.2)
    truths = [runtime.truth({"forever": {"shape": [], "data": [flag]}, "x": [1]}) for flag in (True, False)]
    assert [(truth.crashed, truth.shapes) for truth in truths] == [(True, None), (False, {"y": [1]})]
