"""BeamSearch and its kin, which run a decoder on a prompt and then on each new token until the text ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import onnx

from ....guards.trace import Premise
from ....solver import TRUE, Term, and_, const, eq, not_, or_
from ....solver.terms.term import substitute
from ..declarations import declared_dims
from ..interpreter import run_subgraph
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import ONE, ZERO, Dim, Shape, is_empty, minimum, shapes_equal, with_axis
from ..symbolic.scope import Scope
from ..symbolic.signals import DeadPathError, NotUnderstoodError
from ..symbolic.unknowns import Kind
from ..symbolic.values import DTYPE_NAMES, Source, Value
from .creation import at_least
from .loops import hoist

_DECODER_ONLY, _TEXT_ENCODER, _SPEECH_ENCODER = range(3)  # the attribute model_type
_MAX_LENGTH, _MAX_BEAM_LENGTH, _MAX_BEAMS = 16384, 4096, 128
_HAS_A_STEP = Premise("decoder-step", TRUE, "with a max_length of 2, the kernel reads memory that it never wrote")
_SEARCH_INPUTS = ("ids", "max", "min", "repetition", "vocabulary", "prefix", "mask", "presence", "seed")
_BEAM_INPUTS = (
    "ids", "max", "min", "beams", "returned", "length_penalty", "repetition", "vocabulary", "prefix", "mask", "start",
    "processor", "layer_heads", "extra_ids", "temperature",
)  # fmt: skip


def _declared(info: onnx.ValueInfoProto, axis: int) -> int:
    """The kernel sizes its buffers by what the decoder declares."""
    size = (declared_dims(info.type) or [])[axis]
    if not isinstance(size, int):
        raise NotUnderstoodError(f"its decoder does not declare a size of {info.name!r}")
    return size


class _Generation:
    def __init__(self, node: Node) -> None:
        self._node, self._has_beams = node, "Beam" in node.op
        self._at = {name: at for at, name in enumerate(_BEAM_INPUTS if self._has_beams else _SEARCH_INPUTS)}
        self._kind = node.attribute("model_type", int, _SPEECH_ENCODER if "Whisper" in node.op else _DECODER_ONLY)
        self._decoder = node.attribute("decoder", onnx.GraphProto)
        self._dtype = DTYPE_NAMES.get(self._decoder.output[0].type.tensor_type.elem_type)
        stated = node.attribute("vocab_size", int, -1)
        self._vocabulary = stated if stated > 0 else _declared(self._decoder.output[0], 2)
        self._batch = node.shape(0, 3 if self._kind == _SPEECH_ENCODER else 2)[0]
        self._prompt = self._prompt_length()
        self._longest = self._count("max", self._prompt + 1, _MAX_BEAM_LENGTH if self._has_beams else _MAX_LENGTH)
        self._beams = self._count("beams", 1, _MAX_BEAMS)
        self._rows = node.simplify(self._batch * self._beams)

    def _given(self, name: str) -> Value | None:
        return self._node.optional(self._at[name]) if name in self._at else None

    def _prompt_length(self) -> Term:
        if self._kind == _DECODER_ONLY:
            return self._node.shape(0)[1]
        if self._kind == _SPEECH_ENCODER and self._given("start"):
            rows, length = self._node.shape(self._at["start"], 2)
            self._node.require(eq(rows, self._batch), "it needs a prompt for each batch entry")
            return length
        return ONE

    def _count(self, name: str, low: Dim, high: Dim) -> Term:
        if not self._given(name):
            return ONE
        self._node.require_single(self._at[name])
        number = self._node.integer(self._at[name])
        self._node.require(and_(number >= low, number <= high), f"input {self._at[name]} is out of range")
        return at_least(self._node, number, 1)

    def outputs(self) -> list[Value]:
        node, batch, longest = self._node, self._batch, self._longest
        if not self._has_beams and self._kind != _DECODER_ONLY:
            raise NotUnderstoodError("onnxruntime runs it only on a model without an encoder")
        self._require_settings()
        returned = self._count("returned", 1, self._beams)
        try:
            self._read_graphs()
        except NotUnderstoodError as error:
            node.gap(str(error))
        if not self._has_beams:
            return [self._tokens((batch, longest))]
        scores = Value((longest - self._prompt, batch, self._beams, self._vocabulary), self._dtype)
        return [Value((batch, returned, longest), "int32"), Value((batch, returned), self._dtype), scores]

    def _require_settings(self) -> None:
        node, at = self._node, self._at
        node.require(and_(self._batch >= 1, self._prompt >= 1), "its prompt is empty")
        node.require_single(at["min"])
        if self._has_beams:
            node.expect(bool(self._given("min") and self._given("length_penalty")), "it needs inputs 2 and 5")
            node.require_single(at["length_penalty"])
        if self._given("processor"):
            node.require(node.integer(at["processor"]) >= 0, "its logits processor is negative")
        if penalties := self._given("repetition"):
            node.require(not_(is_empty(penalties.shape)), "its repetition penalty is empty")
            if (penalty := penalties.at([0] * penalties.rank)) is None:
                node.defer("penalties_not_positive")
            else:
                node.require(penalty > 0.0, "its repetition penalty is not positive")
        node.require_shape(at["vocabulary"], self._vocabulary)
        for name in ("prefix", "presence"):
            if name in at:
                node.require_shape(at[name], self._batch, self._vocabulary)
        if self._kind != _SPEECH_ENCODER:
            node.require_shape(at["mask"], *node.shape(0))
        elif self._given("mask"):
            node.shape(at["mask"], 3)

    def _read_graphs(self) -> None:
        if any(info.name == "past_sequence_length" for info in self._decoder.input):
            raise NotUnderstoodError("its rule does not cover a cache that is updated in place")
        if self._given("extra_ids") or self._given("layer_heads"):
            raise NotUnderstoodError("its rule covers neither extra ids nor chosen attention heads")
        if self._kind == _DECODER_ONLY:
            self._continue_prompt()
        else:
            self._encode_and_decode()

    # What the graphs are fed

    def _tokens(self, shape: Shape) -> Value:
        last = max(self._vocabulary - 1, self._node.attribute("pad_token_id", int))
        return Value(shape, "int32", bounds=lambda: (ZERO, const(last)), source=Source.DATA)

    def _mask(self, rows: Term, length: Term) -> Value:
        return Value((rows, length), "int32", bounds=lambda: (ZERO, ONE), source=Source.DATA)

    def _for_each_beam(self, x: Value) -> Value:
        def formula(index: Shape) -> Term | None:
            return x.at((index[0] // self._beams, *index[1:]))

        return Value(with_axis(x.shape, 0, self._rows), x.dtype, formula, source=x.source, rearranges=x.rearranges or x)

    def _start(self) -> Value:
        token = const(self._node.attribute("decoder_start_token_id", int, -1))
        return Value((self._batch, ONE), "int32", lambda _: token, source=Source.SHAPES)

    def _run(self, graph: str, inputs: list[Value], scope: Scope) -> list[Value]:
        results = run_subgraph(self._node, graph, inputs, scope)
        tensors = [item for item in results if isinstance(item, Value) and item.dims is not None]
        if len(tensors) < len(results):
            raise NotUnderstoodError(f"the shape of an output of its {graph} is not known")
        return tensors

    def _confirm(self, scope: Scope, results: list[Value], rows: Term, caches: list[Shape]) -> None:
        """A step must give scores for each row, and the caches that the next step is taken to get."""
        logits = results[0].shape
        fits = [shapes_equal(x.shape, cache) for x, cache in zip(results[1:], caches, strict=False)]
        if len(logits) != 3 or not scope.known(and_(eq(logits[0], rows), logits[2] >= self._vocabulary, *fits)):
            self._node.gap("its decoder's outputs do not have the shapes that the search relies on")

    # Sizes that the text decides

    def _up_to(self, stem: str, most: Term) -> Term:
        return self._node.scope.pool.create(stem, Kind.DATA, self._node.name, ONE, most).term

    @contextmanager
    def _at_worst(self, worst: dict[str, Term]) -> Iterator[Scope]:
        """What is required of such a size is settled without it wherever it holds of the greatest one."""
        scope = self._node.scope
        inner = scope.branch(TRUE)
        with suppress(DeadPathError):
            yield inner
        for term, origin, _ in inner.requirements:
            scope.require(or_(substitute([term], worst)[0], term), origin)

    @contextmanager
    def _any_step(self, scope: Scope, first: Term, last: Term) -> Iterator[tuple[Scope, Term]]:
        """A step at which the text has any length from `first` to `last`."""
        step = scope.pool.create("length", Kind.ITERATION, self._node.name)
        body = scope.branch(and_(step.term >= first, step.term < self._longest))
        with suppress(DeadPathError):
            yield body, step.term
        hoist(scope, body, step, first, last)

    def _continue_prompt(self) -> None:
        node, rows, prompt = self._node, self._rows, self._prompt
        heads, size = (const(_declared(self._decoder.input[3], axis)) for axis in (2, 4))
        layers = len(self._decoder.output) - 1
        unpadded, ends = self._up_to("unpadded_length", prompt), self._up_to("text_length", self._longest)

        def feed(graph: str, scope: Scope, ids: Value, positions: Value, past: Term) -> None:
            before, seen = (const(2), rows, heads, past, size), past + ids.shape[1]
            caches = [Value(before, self._dtype, source=Source.DATA)] * layers
            results = self._run(graph, [ids, positions, self._mask(rows, seen), *caches], scope)
            self._confirm(scope, results, rows, [with_axis(before, 3, seen)] * layers)

        with self._at_worst({unpadded.value: prompt, ends.value: self._longest}) as scope:
            counted = Value((rows, prompt), "int32", lambda i: minimum(i[1], unpadded - 1), source=Source.SHAPES)
            first = "init_decoder" if "init_decoder" in node.attributes else "decoder"
            feed(first, scope, self._for_each_beam(node.input(0)), counted, ZERO)
            with self._any_step(scope, prompt + 1, ends - 1) as (body, length):
                position = Value((rows, ONE), "int32", lambda _: length - 1 - prompt + unpadded, source=Source.SHAPES)
                feed("decoder", body, self._tokens((rows, ONE)), position, length - 1)

    def _encode_and_decode(self) -> None:
        node, rows, decoder = self._node, self._rows, self._decoder
        source, encoder = node.input(0), node.attribute("encoder", onnx.GraphProto)
        if self._kind == _SPEECH_ENCODER:
            inputs = [source, self._given("start") or self._start()]
        else:
            inputs = [source, self._given("mask") or self._mask(*source.shape), self._start()]
        encoded = self._run("encoder", inputs[: len(encoder.input)], node.scope)
        layers = len(decoder.output) - 1
        named = {"encoder_input_ids": source, "encoder_attention_mask": inputs[1]}
        first = self._prompt
        if encoder.output[0].name == "logits":  # it takes the decoder's first step too
            named["encoder_hidden_states"], first = encoded[1], first + 1
            if self._kind == _SPEECH_ENCODER:
                node.require(first < self._longest, "its kernel fails where the decoder has no step to take")
            else:
                node.scope.assume(_HAS_A_STEP, first < self._longest, node.name)
            own = [with_axis(cache.shape, 2, self._prompt) for cache in encoded[2 : 2 + layers]]
            self._confirm(node.scope, [encoded[0], *encoded[2:]], self._batch, own)
        heads, size = (const(_declared(decoder.output[1], axis)) for axis in (1, 3))
        ends = self._up_to("text_length", self._longest)
        with (
            self._at_worst({ends.value: self._longest}) as scope,
            self._any_step(scope, first, ends - 1) as (body, length),
        ):
            ids = self._tokens((rows, ONE if (declared_dims(decoder.input[0].type) or [])[1:] == [1] else length))
            context = [self._for_each_beam(named[info.name]) for info in decoder.input if info.name in named]
            caches = [Value((rows, heads, length - 1, size), self._dtype, source=Source.DATA)] * layers
            results = self._run("decoder", [ids, *context, *caches, *map(self._for_each_beam, encoded[-layers:])], body)
            self._confirm(body, results, rows, [(rows, heads, length, size)] * layers)


@rule("BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling", domain=MICROSOFT)
def generate(node: Node) -> list[Value]:
    return _Generation(node).outputs()
