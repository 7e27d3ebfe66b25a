"""BeamSearch and its kin, with small decoders that never end a text early, against onnxruntime."""

import itertools

import numpy as np
import pytest
from onnx_cases import constant
from onnx_judge import Runtime, agrees
from onnx_models import contract_of, guards, model, verdict_of

from shapegate.frontends.onnx import read_onnx

POSITIONS = 8
IDS = "int32[b, n] prompt"
DECODER = """decoder = d (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask,
        float[2, b, 1, p, 4] past_0) => (float[b, s, 6] logits, float[2, b, 1, t, 4] present_0) {
    word = Gather(words, input_ids) place = Gather(places, position_ids) h = Add(word, place) logits = MatMul(h, out)
    outer = Constant<value_ints = [0, 2]>() one = Unsqueeze(h, outer) pair = Concat<axis = 0>(one, one)
    present_0 = Concat<axis = 3>(past_0, pair) }"""
CROSS = "float[b, 1, n, 4] present_key_cross_0, float[b, 1, n, 4] present_value_cross_0"
OWN = "float[b, 1, t, 4] present_key_self_0, float[b, 1, t, 4] present_value_self_0"
ENCODE = """second = Constant<value_ints = [1]>() shape = Shape<start = 1, end = 2>(source) count = Squeeze(shape)
    zero = Constant<value_int = 0>() unit = Constant<value_int = 1>() range = Range(zero, count, unit)
    place = Gather(places, range) encoder_hidden_states = Add(source, place)
    present_key_cross_0 = Unsqueeze(encoder_hidden_states, second) present_value_cross_0 = Neg(present_key_cross_0)"""
FIRST_STEP = """h = Gather(words, decoder_input_ids) logits = MatMul(h, out)
    present_key_self_0 = Unsqueeze(h, second) present_value_self_0 = Neg(present_key_self_0)"""
TEXT = "int32[b, n] encoder_input_ids, int32[b, n] encoder_attention_mask"
WITH_FIRST_STEP = f"float[b, t, 6] logits, float[b, n, 4] encoder_hidden_states, {OWN}, {CROSS}"
ENCODERS = {
    "text": f"""({TEXT}, int32[b, 1] decoder_input_ids) => ({WITH_FIRST_STEP}) {{
        source = Gather(words, encoder_input_ids) {ENCODE} {FIRST_STEP} }}""",
    "text alone": f"({TEXT}) => ({CROSS}) {{ source = Gather(words, encoder_input_ids) {ENCODE} }}",
    "speech": f"""(float[b, 4, n] encoder_input_ids, int32[b, t] decoder_input_ids) => ({WITH_FIRST_STEP}) {{
        source = Transpose<perm = [0, 2, 1]>(encoder_input_ids) {ENCODE} {FIRST_STEP} }}""",
}
STEP = f"""decoder = d (int32[b, 1] input_ids, MASK float[b, 1, p, 4] past_key_self_0,
        float[b, 1, p, 4] past_value_self_0, float[b, 1, n, 4] past_key_cross_0, float[b, 1, n, 4] past_value_cross_0)
        => (float[b, 1, 6] logits, {OWN}) {{
    past = Shape<start = 2, end = 3>(past_key_self_0) place = Gather(places, past) word = Gather(words, input_ids)
    h = Add(word, place) logits = MatMul(h, out) second = Constant<value_ints = [1]>() new = Unsqueeze(h, second)
    present_key_self_0 = Concat<axis = 2>(past_key_self_0, new)
    present_value_self_0 = Concat<axis = 2>(past_value_self_0, new) }}"""


def search(call, inputs=IDS, outputs="text", graphs=DECODER, longest=7, least=1, beams=2, returned=1, penalty=1.0):
    op, arguments = call.split("(")
    proto = model(f"""g ({inputs}) => ({outputs}) {{
        {outputs} = com.microsoft.{op}<eos_token_id = 5, pad_token_id = 5, {graphs}>({arguments} }}""")
    numbers = {"longest": longest, "least": least, "beams": beams, "returned": returned}
    tables = {"words": np.ones([6, 4]), "places": np.ones([POSITIONS, 4]), "out": np.tile([1, 2, 3, 2, 1, -9], [4, 1])}
    proto.graph.initializer.extend(constant(name, np.int32([number])) for name, number in numbers.items())
    proto.graph.initializer.extend(
        constant(name, np.float32(x)) for name, x in (tables | {"penalty": [penalty]}).items()
    )
    return proto


def with_encoder(kind):
    speech = kind == "speech"
    step = STEP.replace("MASK", "" if speech else "int32[b, n] encoder_attention_mask,")
    return f"model_type = {1 + speech}, decoder_start_token_id = 1, encoder = e {ENCODERS[kind]}, {step}"


def compared(proto, requests):
    """The contract, which must settle each request as onnxruntime does."""
    contract, runtime, verdicts = contract_of(proto), Runtime(proto), set()
    assert (contract.basis, contract.deferred) == ("model", contract.value_guards), contract.warnings
    for request in requests:
        actual = runtime.shapes(request)
        assert agrees(verdict_of(contract, request), actual), (request, actual or runtime.error)
        verdicts.add(actual is not None)
    assert verdicts == {True, False}
    return contract


def never_runs(proto):
    return any("runs on no input" in warning for warning in read_onnx(proto).warnings)


PROMPTS = [{"prompt": [batch, length]} for batch in (1, 3) for length in range(1, 11)]
BEAMS = "BeamSearch(prompt, longest, least, beams, returned, penalty, penalty)"


@pytest.mark.parametrize(
    ("call", "outputs"),
    [
        (BEAMS, "text, best, scores"),
        ("GreedySearch(prompt, longest, least, penalty)", "text"),
        ("Sampling(prompt, longest, least, penalty)", "text"),
    ],
)
def test_a_prompt_must_leave_room_for_a_token(call, outputs):
    contract = compared(search(call, outputs=outputs, beams=3, returned=2), PROMPTS)
    assert guards(contract) == ["prompt_size1 <= 6"]


@pytest.mark.parametrize("call", [BEAMS, "GreedySearch(prompt, longest, least, penalty)"])
@pytest.mark.parametrize(
    "settings",
    [{"least": 7}, {"longest": 16385}, {"beams": 1}, {"beams": 0}, {"beams": 129}, {"returned": 3}, {"penalty": 0.0}],
    ids=str,
)
def test_settings_that_never_run(call, settings):
    proto = search(call, **settings)
    assert never_runs(proto) == (Runtime(proto).shapes({"prompt": [1, 2]}) is None)


def test_masks_must_fit_the_prompt_and_the_vocabulary():
    call = 'BeamSearch(prompt, longest, least, beams, returned, penalty, "", word_mask, first_mask, mask)'
    proto = search(call, f"{IDS}, int32[v] word_mask, int32[c, w] first_mask, int32[d, m] mask")
    options = itertools.product([[6], [5]], [[2, 6], [1, 6], [2, 7]], [[2, 3], [1, 3], [2, 4]])
    compared(proto, [{"prompt": [2, 3], "word_mask": a, "first_mask": b, "mask": c} for a, b, c in options])


def test_a_text_that_may_outgrow_the_positions_is_not_certain():
    longest = POSITIONS + 1  # the last token is never fed back
    request = {"prompt": {"shape": [1, 3], "data": [0, 0, 0]}}
    assert compared(search(BEAMS, longest=longest), PROMPTS).check(request).certain
    proto = search(BEAMS, longest=longest + 1)
    verdict = contract_of(proto).check(request)
    assert (verdict.admitted, verdict.certain) == (True, False)
    assert Runtime(proto).shapes({"prompt": [1, 3]}) is None


@pytest.mark.parametrize("kind", ["text", "text alone"])
def test_an_encoder_limits_the_source(kind):
    contract = compared(search(BEAMS, outputs="text, best", graphs=with_encoder(kind)), PROMPTS)
    assert guards(contract) == [f"prompt_size1 <= {POSITIONS}"]
    assert contract_of(search(BEAMS, graphs=with_encoder(kind), longest=POSITIONS + 2)).deferred


@pytest.mark.parametrize("graphs", [DECODER, with_encoder("text"), with_encoder("text alone")], ids=range(3))
def test_settings_that_a_request_gives(graphs):
    proto = search(BEAMS, f"{IDS}, int32[1] longest, int32[1] beams, int32[1] returned", graphs=graphs)
    for name in ("longest", "beams", "returned"):
        proto.graph.initializer.remove(next(each for each in proto.graph.initializer if each.name == name))
    contract, runtime = contract_of(proto), Runtime(proto)
    for ids, longest, (beams, returned) in itertools.product([[1, 2], [1, 6]], [0, 3, 9], [(0, 1), (2, 3), (3, 2)]):
        request = {"prompt": [ids], "longest": [longest], "beams": [beams], "returned": [returned]}
        request = {name: np.int32(values) for name, values in request.items()}
        verdict = contract.check(request)
        assert verdict.certain and (verdict.outputs or None) == runtime.shapes(request), request
    # With an encoder that takes the first step, onnxruntime may or may not run this.
    verdict = contract.check(request | {"prompt": np.int32([[1]]), "longest": np.int32([2])})
    assert verdict.admitted == verdict.certain == ("decoder_input_ids" not in graphs)


@pytest.mark.parametrize("op", ["BeamSearch", "WhisperBeamSearch"])
def test_speech_with_a_prompt(op):
    call = f'{op}(sound, longest, least, beams, returned, penalty, "", "", "", "", start)'
    proto = search(call, "float[b, k, n] sound, int32[c, s] start", graphs=with_encoder("speech"))
    sounds, starts = [[2, 4, 8], [2, 4, 9], [2, 3, 5]], [[2, 1], [2, 5], [2, 6], [2, 7], [1, 2], [3, 2]]
    compared(proto, [{"sound": sound, "start": start} for sound in sounds for start in starts])
