"""The rewrites of onnxruntime's optimizers whose result demands more than the nodes that it replaces."""

from collections.abc import Callable, Iterator

from ....solver import Term, and_, eq, not_, or_
from ..steps import Flow, Step
from ..symbolic.arithmetic import Shape, fixed, same, shapes_equal
from ..symbolic.values import Value
from .beliefs import Beliefs
from .facts import Facts
from .hazard import Effect, Hazard, may_run

_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "ReduceMean", "Pow")
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")
_POINTWISE = ("Cast", "Add", "Sub", "Mul", "Div", "Relu", "Sigmoid", "Clip")
_BLOCK = 8  # channels, in the layout for AVX2. That for AVX-512 has 16


def _stretches(shape: Shape, target: Shape) -> Term:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return and_(*[or_(eq(dim, goal), eq(dim, 1)) for dim, goal in pairs if not same(dim, goal)])


class Fusions:
    def __init__(self, flow: Flow, beliefs: Beliefs, facts: Facts, names_equal: Term) -> None:
        self._flow, self._beliefs, self._facts = flow, beliefs, facts
        self._all_true = and_(names_equal, beliefs.are_true)

    def hazards(self) -> Iterator[Hazard]:
        finders: dict[str, list[Callable[[Step], Iterator[Hazard]]]] = {
            "Add": [self._sums, self._skipped_norm, self._norm_weights, self._attention_mask],
            "Sum": [self._sums],
            "Mul": [self._norm_weights],
            "MaxPool": [self._blocked_pool],
            "AveragePool": [self._blocked_pool],
            "Concat": [self._space_to_depth],
            "Resize": [self._channels_last],
        }
        for step in self._flow.of_tensors(finders):
            for find in finders[step.op]:
                yield from find(step)

    def _by_name(self, step: Step, a: Value, b: Value, safe: Term, fused: str) -> Iterator[Hazard]:
        """A fusion that is made where the two operands are believed alike."""
        if not self._beliefs.claims or self._facts.hold(step.scope, safe):
            return
        first, second = self._beliefs.of(a), self._beliefs.of(b)
        pairs = zip(reversed(first or ()), reversed(second or ()), strict=False)
        if all(x == y is not None or (y == 1 and fused == "Gemm") for x, y in pairs):
            effect, safe = (
                (Effect.FAILS, safe) if first and second else (Effect.MAY_FAIL, or_(self._beliefs.are_true, safe))
            )
            yield Hazard(effect, safe, step.scope, step.name, f"fuses it into {fused}, which broadcasts less")

    def _sums(self, step: Step) -> Iterator[Hazard]:
        for a, b in step.operands:
            first = self._flow.producer(a, "BatchNormalization") if len(self._flow.users(a)) == 1 else None
            pair = (first.op if first else None, step.op)
            if first and pair in (("MatMul", "Add"), ("Gemm", "Sum")) and a.rank == 2 >= b.rank and not first.input(2):
                yield from self._by_name(step, a, b, _stretches(b.shape, a.shape), "Gemm")
            elif pair == ("Conv", "Add") and a.rank == b.rank == 4:
                for hazard in self._by_name(step, a, b, shapes_equal(a.shape, b.shape), "FusedConv"):
                    yield hazard._replace(effect=Effect.MAY_FAIL)  # unless the layout is changed first
            if step.op == "Add" and b.rank == 1 <= a.rank and self._feeds_gelu(step):
                yield from self._by_name(step, a, b, eq(a.shape[-1], b.shape[0]), "BiasGelu")

    def _feeds_gelu(self, step: Step) -> bool:
        scaled = self._flow.feeds(step, "Div", "Mul", "Pow")
        return bool(self._flow.feeds(step, "Gelu", "FastGelu")) or any(
            each.op == "Pow" or self._flow.feeds(each, "Erf") for each in scaled
        )

    def _skipped_norm(self, step: Step) -> Iterator[Hazard]:
        """SkipLayerNormalization repeats its second input's batch entries, and gives the first input's shape."""
        for a, b in step.operands[:1]:
            if a.rank == b.rank == 3 and (norms := self._flow.feeds(step, *_NORMS)):
                safe = and_(shapes_equal(a.shape[1:], b.shape[1:]), _stretches(b.shape[:1], a.shape[:1]))
                is_whole = any(norm.op == "LayerNormalization" or norm.op == "ReduceMean" for norm in norms)
                for hazard in self._by_name(step, a, b, safe, "SkipLayerNormalization"):
                    yield hazard if is_whole else hazard._replace(effect=Effect.MAY_FAIL)
                weights = [w for norm in norms if norm.op.endswith("Normalization") for w in norm.inputs[1:] if w]
                whole = [eq(w.shape[0], step.outputs[0].shape[2]) for w in weights if w.rank == 1 and step.outputs[0]]
                yield Hazard(Effect.FAILS, and_(*whole), step.scope, step.name, "fuses it into SkipLayerNormalization")
                if not same(a.shape[0], b.shape[0]):
                    fails = not_(shapes_equal(a.shape[1:], b.shape[1:]))
                    safe = or_(self._all_true, _stretches(b.shape[:1], a.shape[:1]), fails)
                    yield may_run(step, safe, "may fuse it into SkipLayerNormalization")

    def _norm_weights(self, step: Step) -> Iterator[Hazard]:
        """A normalization that is written out becomes one node, which does not stretch its input to its weights."""
        for x, weights in step.operands:
            if x.rank >= 1 and weights.rank >= 1 and self._is_normalized(x, step.op == "Add"):
                safe = _stretches(weights.shape, x.shape)
                effect = Effect.FAILS if weights.rank == 1 else Effect.MAY_FAIL
                yield Hazard(
                    effect, safe, step.scope, step.name, "fuses it into a normalization, which broadcasts less"
                )

    def _is_normalized(self, x: Value, is_scaled: bool) -> bool:
        flow = self._flow
        if is_scaled:
            scaled = flow.made_by(x, "Mul")
            return bool(scaled) and any(self._is_normalized(a, False) for a, _ in scaled.operands)
        step = flow.made_by(x, "Div", "Mul")
        if step and step.op == "Mul":  # by a reciprocal
            step = next(filter(None, (flow.made_by(each, "Div") for each in step.inputs)), None)
        elif step and self._flow.is_constant(step.input(0)):
            return False
        root = step and flow.made_by(step.input(1), "Sqrt")
        padded = root and flow.made_by(root.input(0), "Add")
        return bool(padded) and any(flow.made_by(each, "ReduceMean") for each in padded.inputs)

    def _attention_mask(self, step: Step) -> Iterator[Hazard]:
        """BERT's attention becomes one node, which takes a mask of just its input's batch and length."""
        flow = self._flow
        for scores, mask in step.operands if flow.feeds(step, "Softmax") else ():
            scaled = flow.made_by(mask, "Mul")
            inverted = scaled and flow.made_by(scaled.input(0), "Sub")
            if inverted and flow.made_by(inverted.input(1), "Unsqueeze") and scores.rank == mask.rank == 4:
                safe = shapes_equal(scores.shape[::3], mask.shape[::3])
                yield Hazard(Effect.MAY_FAIL, safe, step.scope, step.name, "may fuse it into Attention")

    def _blocked_pool(self, step: Step) -> Iterator[Hazard]:
        x, y = step.inputs[0], step.outputs[0]
        assert x and y
        channels = fixed(x.shape[1]) if x.rank == 4 else None
        if channels and channels % _BLOCK == 0 and x.dtype == "float32" and len(step.outputs) == 1:
            yield Hazard(Effect.FAILS, y.shape[2] >= 1, step.scope, step.name, "dies of an output without rows")

    def _channels_last(self, step: Step) -> Iterator[Hazard]:
        """In that layout, cubic resizing cannot shrink."""
        x, y, flow = step.inputs[0], step.outputs[0], self._flow
        assert x and y
        if step.attribute("mode") != b"cubic" or x.rank != 4 or step.attribute("antialias"):
            return
        if x.fixed_size() is not None and not x.source:  # a table of positions, which is transposed beforehand
            return
        before, source = flow.producer(x), flow.producer(x, *_QUANTIZING)
        is_quantized = x.dtype in ("int8", "uint8") or bool(before and before.op == "DequantizeLinear")
        turned, turned_back = flow.producer(x, *_POINTWISE), flow.feeds(step, "Transpose")
        is_turned = bool(turned and turned.op == "Transpose" and turned.attribute("perm") == [0, 3, 1, 2])
        if is_quantized or is_turned or turned_back:
            is_sure = is_quantized and source and source.op in ("QLinearConv", "Conv") and self._feeds_a_conv(step)
            is_sure = is_sure or (is_turned and any(each.attribute("perm") == [0, 2, 3, 1] for each in turned_back))
            safe = and_(y.shape[2] >= x.shape[2], y.shape[3] >= x.shape[3])
            reason = "resizes with the channels last, and then cannot shrink"
            yield Hazard(Effect.FAILS if is_sure else Effect.MAY_FAIL, safe, step.scope, step.name, reason)

    def _feeds_a_conv(self, step: Step) -> bool:
        steps = [step, *self._flow.feeds(step, "QuantizeLinear")]
        steps += [each for quantized in steps[1:] for each in self._flow.feeds(quantized, "DequantizeLinear")]
        return any(self._flow.feeds(each, "QLinearConv", "Conv") for each in steps)

    def _space_to_depth(self, step: Step) -> Iterator[Hazard]:
        """Four slices of every other pixel. As written, a side of 1 runs too: Concat skips the empty ones."""
        sources = [self._halved(part) for part in step.inputs] if len(step.inputs) == 4 else [None]
        if (x := sources[0]) and x.rank == 4 and all(each and each.formula is x.formula for each in sources):
            safe = and_(eq(x.shape[2] % 2, 0), eq(x.shape[3] % 2, 0))
            yield Hazard(Effect.FAILS, safe, step.scope, step.name, "fuses it into SpaceToDepth")

    def _halved(self, x: Value | None) -> Value | None:
        """The tensor of which this is every other row and column, by one Slice or by two."""
        halvings = 0
        while halvings < 2 and (step := self._flow.made_by(x, "Slice")):
            x, strides = step.input(0), step.input(4)
            listed = strides.elements() if strides and strides.fixed_size() else []
            halvings += sum(stride is not None and fixed(stride) == 2 for stride in listed)
        return x if halvings == 2 else None
