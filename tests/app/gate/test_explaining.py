"""What a refusal may cost, and whom it may delay."""

import asyncio
import itertools
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from needs import need_module
from served_contracts import audio_contract, embedding_model

from shapegate.app.gate import RefusedError, explaining
from shapegate.app.gate.admission import Admission
from shapegate.app.gate.guard import Guard
from shapegate.app.gate.tensors import InputTensor
from shapegate.frontends import parse
from shapegate.guards.contracts import Contract, make_contract
from shapegate.guards.contracts.check.deferred_checks import DeferredChecks


def refusal(guard, **inputs):
    admission = Admission({}, shadow=False, allow_unknown=False, allow_shared_memory=False)
    with pytest.raises(RefusedError) as refused:
        asyncio.run(admission.check("m", guard, lambda: inputs, 0, is_quick=True))
    return refused.value.verdict


def test_a_refusal_has_the_suggestion_until_searches_have_used_their_share(monkeypatch):
    clock = SimpleNamespace(monotonic=time.monotonic, thread_time=itertools.count(0, 0.05).__next__)
    monkeypatch.setattr(explaining, "time", clock)
    monkeypatch.setattr(explaining, "_SHARE", 0)
    guard = Guard(audio_contract())
    channels_last = InputTensor([1, 8, 2], "FP32")
    assert "Suggested: x=1x2x8" in refusal(guard, x=channels_last).message
    verdicts = [refusal(guard, x=InputTensor([1, 2, length], "FP32")) for length in range(1, 1600, 4)]
    assert verdicts[0].nearest and not verdicts[-1].nearest and "is 1597, but" in verdicts[-1].message
    assert refusal(guard, x=channels_last).suggestion


def test_a_refusal_of_values_is_not_given_for_others():
    need_module("onnx")
    guard, scale = Guard(make_contract(parse(embedding_model(rows=50)))), InputTensor([1], "INT64", [1])
    for wrong in (50, 77):
        ids = InputTensor([1, 100], "INT64", memoryview(np.full(100, wrong).tobytes()))
        assert f"is {wrong}" in refusal(guard, ids=ids, scale=scale).message


def test_a_large_contract_explains_off_the_event_loop(monkeypatch):
    names = [f"x{n}" for n in range(60)]
    trace = {"inputs": {name: {"shape": [f"{name}a", f"{name}b"]} for name in names}, "asserts": ["x0a % 2 == 0"]}
    guard, threads, check = Guard(make_contract(parse(repr(trace).replace("'", '"')))), [], Contract.check
    monkeypatch.setattr(Contract, "check", lambda *a, **k: threads.append(threading.current_thread()) or check(*a, **k))
    assert refusal(guard, **dict.fromkeys(names, InputTensor([3, 3], "FP32"))).nearest
    assert threads and threading.main_thread() not in threads


def test_indices_are_computed_off_the_event_loop(monkeypatch):
    need_module("onnx")
    from onnx_models import contract_of

    body = "s = Shape(x) n = Squeeze(s) r = Range(zero, n, one) i = Mul(r, k) j = Mod(i, nine) y = Gather(x, j)"
    constants = "<int64 zero = {0}, int64 one = {1}, int64 nine = {9}>"
    guard = Guard(contract_of(f"g (float[n] x, int64[1] k) => (y) {constants} {{ {body} }}"))
    threads, run = [], DeferredChecks.run
    monkeypatch.setattr(DeferredChecks, "run", lambda *a: threads.append(threading.current_thread()) or run(*a))
    assert refusal(guard, x=InputTensor([4], "FP32"), k=InputTensor([1], "INT64", [2])).certain
    assert threads and threading.main_thread() not in threads
