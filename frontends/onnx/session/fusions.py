"""The rewrites of onnxruntime's optimizers whose result does not run on the same shapes as the nodes it replaces."""

from collections.abc import Callable, Iterator

from ....solver import TRUE, Term, and_, eq, ne, not_, or_
from ..steps import Flow, Step
from ..symbolic.arithmetic import Shape, fixed, product, same, shapes_equal
from ..symbolic.values import Value
from .beliefs import Beliefs
from .facts import Facts
from .hazard import Effect, Hazard

_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "ReduceMean", "Pow")
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")
_BLOCK = 16  # channels, on processors with AVX-512. Others have blocks of 8, which the rule on empty tensors covers


def _stretches(shape: Shape, target: Shape) -> Term:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return and_(*[or_(eq(dim, goal), eq(dim, 1)) for dim, goal in pairs if not same(dim, goal)])


class Fusions:
    def __init__(self, flow: Flow, beliefs: Beliefs, facts: Facts, names_equal: Term) -> None:
        self._flow, self._beliefs, self._facts = flow, beliefs, facts
        self._all_true = and_(names_equal, beliefs.are_true)
        self._constant: dict[Step, bool] = {}

    def hazards(self) -> Iterator[Hazard]:
        finders: dict[str, list[Callable[[Step], Iterator[Hazard]]]] = {
            "Add": [self._sums, self._skipped_norm, self._norm_weights, self._attention_mask],
            "Sum": [self._sums],
            "Mul": [self._norm_weights],
            "MaxPool": [self._blocked_pool],
            "AveragePool": [self._blocked_pool],
            "Conv": [self._blocked_channels],
            "Resize": [self._channels_last],
            "Gather": [self._sliced_range],
            "Reshape": [self._inferred_size, self._skipped_reshape],
        }
        for step in self._flow.steps:
            self._constant[step] = step.op != "Shape" and all(map(self._is_constant, step.inputs))
            if step.op in finders and step.input(0) and step.outputs and step.outputs[0]:
                for find in finders[step.op]:
                    yield from find(step)

    def _is_constant(self, value: Value | None) -> bool:
        step = self._flow.producer(value)
        return value is None or (self._constant.get(step, False) if step else not value.source)

    def _operands(self, step: Step) -> list[tuple[Value, Value]]:
        a, b = step.input(0), step.input(1)
        return [(a, b), (b, a)] if a and b and len(step.inputs) == 2 else []

    # The fused node demands more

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
        for a, b in self._operands(step):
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
        for a, b in self._operands(step)[:1]:
            if a.rank == b.rank == 3 and (norms := self._flow.feeds(step, *_NORMS)):
                safe = and_(shapes_equal(a.shape[1:], b.shape[1:]), _stretches(b.shape[:1], a.shape[:1]))
                is_whole = any(norm.op == "LayerNormalization" or norm.op == "ReduceMean" for norm in norms)
                for hazard in self._by_name(step, a, b, safe, "SkipLayerNormalization"):
                    yield hazard if is_whole else hazard._replace(effect=Effect.MAY_FAIL)
                if not same(a.shape[0], b.shape[0]):
                    fails = not_(shapes_equal(a.shape[1:], b.shape[1:]))
                    safe = or_(self._all_true, _stretches(b.shape[:1], a.shape[:1]), fails)
                    yield self._may_run(step, safe, "may fuse it into SkipLayerNormalization")

    def _norm_weights(self, step: Step) -> Iterator[Hazard]:
        """A normalization that is written out becomes one node, which does not stretch its input to its weights."""
        for x, weights in self._operands(step):
            if x.rank >= 1 and weights.rank >= 1 and self._is_normalized(x, step.op == "Add"):
                safe = _stretches(weights.shape, x.shape)
                effect = Effect.FAILS if weights.rank == 1 and self._is_constant(weights) else Effect.MAY_FAIL
                yield Hazard(
                    effect, safe, step.scope, step.name, "fuses it into a normalization, which broadcasts less"
                )

    def _is_normalized(self, x: Value, is_scaled: bool) -> bool:
        flow = self._flow
        if is_scaled:
            scaled = flow.made_by(x, "Mul")
            return bool(scaled) and any(self._is_normalized(a, False) for a, _ in self._operands(scaled))
        step = flow.made_by(x, "Div", "Mul")
        if step and step.op == "Mul":  # by a reciprocal
            step = next(filter(None, (flow.made_by(each, "Div") for each in step.inputs)), None)
        elif step and self._is_constant(step.input(0)):
            return False
        root = step and flow.made_by(step.input(1), "Sqrt")
        padded = root and flow.made_by(root.input(0), "Add")
        return bool(padded) and any(flow.made_by(each, "ReduceMean") for each in padded.inputs)

    def _attention_mask(self, step: Step) -> Iterator[Hazard]:
        """BERT's attention becomes one node, which takes a mask of just its input's batch and length."""
        flow = self._flow
        for scores, mask in self._operands(step) if flow.feeds(step, "Softmax") else ():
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
        before, source = flow.producer(x), flow.producer(x, *_QUANTIZING)
        is_quantized = x.dtype in ("int8", "uint8") or bool(before and before.op == "DequantizeLinear")
        if is_quantized or flow.made_by(x, "Transpose") or flow.feeds(step, "Transpose"):
            is_sure = is_quantized and source and source.op in ("QLinearConv", "Conv") and self._feeds_a_conv(step)
            safe = and_(y.shape[2] >= x.shape[2], y.shape[3] >= x.shape[3])
            reason = "resizes with the channels last, and then cannot shrink"
            yield Hazard(Effect.FAILS if is_sure else Effect.MAY_FAIL, safe, step.scope, step.name, reason)

    def _feeds_a_conv(self, step: Step) -> bool:
        steps = [step, *self._flow.feeds(step, "QuantizeLinear")]
        steps += [each for quantized in steps[1:] for each in self._flow.feeds(quantized, "DequantizeLinear")]
        return any(self._flow.feeds(each, "QLinearConv", "Conv") for each in steps)

    # The fused node demands less

    def _may_run(self, step: Step, safe: Term, reason: str) -> Hazard:
        """A request that has failed before the node still fails."""
        earlier = step.scope.known_to_pass(step.span.start)
        return Hazard(Effect.MAY_RUN, or_(not_(earlier), safe), step.scope, step.name, reason)

    def _blocked_channels(self, step: Step) -> Iterator[Hazard]:
        """Channels are padded to whole blocks before they are compared."""
        x, weights, groups = step.inputs[0], step.input(1), step.attribute("group") or 1
        assert x and isinstance(groups, int)
        if weights and x.rank == 4 and x.dtype == "float32" and fixed(x.shape[1]) is None:
            given, wanted = x.shape[1], fixed(weights.shape[1] * groups)
            if wanted and wanted % 4 == 0 and (wanted >= 8 or groups > 1):
                other_block = ne((given - 1) // _BLOCK, (wanted - 1) // _BLOCK)
                safe = or_(eq(given, wanted), ne(given % 4, 0), other_block)
                yield self._may_run(step, safe, "may pad its channels to fit")

    def _sliced_range(self, step: Step) -> Iterator[Hazard]:
        """Gathering a range becomes a Slice, which stops at the end of the table."""
        table, indices, result = step.inputs[0], step.input(1), step.outputs[0]
        source = self._flow.producer(indices)
        if not (table and indices and result and source and source.op == "Range"):
            return
        if len(self._flow.users(indices)) == 1 and not self._constant[source]:
            first = source.inputs[0].at(()) if source.inputs[0] and not source.inputs[0].rank else None
            stride = source.inputs[2].at(()) if source.inputs[2] and not source.inputs[2].rank else None
            if first is None or stride is None or fixed(stride) != 1 or fixed(first) != 0:
                yield from self._any_slice(step, first)
            elif step.requires is not TRUE:
                yield self._may_run(step, or_(step.requires, self._cut_off(step)), "may cut its range short")

    def _any_slice(self, step: Step, first: Term | None) -> Iterator[Hazard]:
        if step.requires is not TRUE:
            yield self._may_run(step, step.requires, "may cut its range short")
        source = self._flow.producer(step.input(1))
        end = source.inputs[1].at(()) if source and source.inputs[1] and not source.inputs[1].rank else None
        if first is not None and end is not None and not step.scope.pool.mentioned(first + end):
            # A Slice counts each negative end from the back, so a range that crosses 0 comes out wrong.
            safe = and_(first >= 0, end >= 0)
            yield Hazard(Effect.MAY_FAIL, safe, step.scope, step.name, "may turn it into a Slice of other rows")

    def _cut_off(self, gather: Step) -> Term:
        """Where the whole table, which is what the Slice gives, does not fit what it is added to."""
        table, result = gather.inputs[0], gather.outputs[0]
        assert table and result
        axis = (gather.attribute("axis") or 0) % table.rank  # pyright: ignore[reportOperatorIssue]
        rows, back = table.shape[axis], axis - result.rank
        others = [
            other.shape[back]
            for user in self._flow.feeds(gather, "Add", "Mul")
            for mine, other in self._operands(user)
            if user.scope is gather.scope and mine.formula is result.formula and other.rank >= -back
        ]
        return and_(any(same(size, result.shape[axis]) for size in others), rows > 1)

    def _inferred_size(self, step: Step) -> Iterator[Hazard]:
        """The one size of a target that is neither a constant nor its input's own becomes -1."""
        x, target = step.inputs[0], step.input(1)
        joined = self._flow.made_by(target, "Concat")
        if not (x and target and joined) or step.requires is TRUE or target.fixed_size() is None:
            return
        parts = [part for part in joined.inputs if part for _ in range(part.fixed_size() or 0)]
        sizes = [size for size in target.elements() if size is not None]
        if len(parts) != len(sizes) or any(fixed(s) == -1 and self._is_constant(p) for s, p in zip(sizes, parts)):  # noqa: B905
            return
        computed = [axis for axis, part in enumerate(parts) if not self._is_constant(part)]
        free = [axis for axis in computed if fixed(sizes[axis]) is None and not self._is_copied(x, axis, parts[axis])]
        if len(free) > 1:
            return
        dims = [x.shape[axis] if fixed(size) == 0 and axis < x.rank else size for axis, size in enumerate(sizes)]
        rests = [product(dims[:axis] + dims[axis + 1 :]) for axis in free or computed]
        indivisible = and_(*[and_(rest >= 1, ne(product(x.shape) % rest, 0)) for rest in rests])
        yield self._may_run(step, or_(step.requires, indivisible), "may infer one of its sizes")

    def _is_copied(self, x: Value, axis: int, part: Value) -> bool:
        chosen = self._flow.producer(part, "Unsqueeze")
        if not chosen or chosen.op != "Gather" or not (shape := self._flow.made_by(chosen.input(0), "Shape")):
            return False
        of, size = shape.input(0), part.elements()[0]
        is_alike = of is not None and of.rank == x.rank and all(map(same, of.shape, x.shape))
        return is_alike and axis < x.rank and size is not None and same(size, x.shape[axis])

    def _skipped_reshape(self, step: Step) -> Iterator[Hazard]:
        """Of several in a row that end in a fixed shape, only the last is kept."""
        x, users = step.inputs[0], self._flow.users(step.outputs[0])
        if x and len(users) == 1 and users[0].op in ("Reshape", "Squeeze", "Unsqueeze") and users[0].outputs[0]:
            count, both = users[0].outputs[0].fixed_size(), and_(step.requires, users[0].requires)
            if count is not None and both is not TRUE:
                yield self._may_run(step, or_(both, ne(product(x.shape), count)), "may skip it")
