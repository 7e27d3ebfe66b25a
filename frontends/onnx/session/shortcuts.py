"""The rewrites of onnxruntime's optimizers that drop a check, so that a session runs what the graph does not."""

from collections.abc import Callable, Iterator

from ....solver import TRUE, Term, and_, eq, ne, or_
from ..steps import Flow, Step
from ..symbolic.arithmetic import fixed, product, same
from ..symbolic.values import Value
from .beliefs import Beliefs
from .hazard import Effect, Hazard, may_run

INFERS = "may infer one of its sizes"
_BLOCK = 16  # channels, on processors with AVX-512. Others have blocks of 8


def _looks_fixed(size: Term) -> bool:
    """To inference, a broadcast against a constant gives that constant."""
    return size.op == "const" or (size.op in ("ite", "max") and any((fixed(arg) or 0) > 1 for arg in size.args))


class Shortcuts:
    def __init__(self, flow: Flow, beliefs: Beliefs) -> None:
        self._flow, self._beliefs = flow, beliefs
        self.targets: dict[str, list[str | None]] = {}  # as `with_inferred_sizes` takes them

    def hazards(self) -> Iterator[Hazard]:
        finders: dict[str, list[Callable[[Step], Iterator[Hazard]]]] = {
            "Conv": [self._blocked_channels],
            "Gather": [self._sliced_range],
            "Reshape": [self._inferred_size, self._skipped_reshape],
        }
        for step in self._flow.of_tensors(finders):
            for find in finders[step.op]:
                yield from find(step)
        yield from self._unneeded()

    def _unneeded(self) -> Iterator[Hazard]:
        """A shape that is known beforehand becomes a constant, and the nodes that served only it are removed."""
        unneeded: set[Step] = set()
        for step in reversed(self._flow.steps):
            made = [x for x in step.outputs if x]
            users = [(x, user) for x in made for user in self._flow.users(x)]
            is_idle = all(user in unneeded or self._is_folded(user, x) for x, user in users)
            if users and is_idle and not any(map(self._flow.is_returned, made)):
                unneeded.add(step)
                if step.requires is not TRUE:
                    yield may_run(step, step.requires, "may skip it, as only its shape is needed")

    def _is_folded(self, user: Step, x: Value) -> bool:
        if user.op not in ("Shape", "Size") or not (sizes := user.outputs[0]):
            return False
        known = [size for size in sizes.elements() if size is not None and _looks_fixed(size)]
        if len(known) < (sizes.fixed_size() or 0):
            return False
        # A size that only a guard has fixed is not one that a session knows.
        return not user.run or sum(isinstance(size, int) for size in self._beliefs.of(x) or ()) >= len(known)

    def _blocked_channels(self, step: Step) -> Iterator[Hazard]:
        """Channels are padded to whole blocks before they are compared."""
        x, weights, groups = step.inputs[0], step.input(1), step.attribute("group") or 1
        assert x and isinstance(groups, int)
        if weights and x.rank == 4 and x.dtype == "float32" and fixed(x.shape[1]) is None:
            given, wanted = x.shape[1], fixed(weights.shape[1] * groups)
            if wanted and wanted % 4 == 0 and (wanted >= 8 or groups > 1):
                other_block = ne((given - 1) // _BLOCK, (wanted - 1) // _BLOCK)
                safe = or_(eq(given, wanted), ne(given % 4, 0), other_block)
                yield may_run(step, safe, "may pad its channels to fit")

    def _sliced_range(self, step: Step) -> Iterator[Hazard]:
        """Gathering a range becomes a Slice, which stops at the end of the table."""
        table, indices, result = step.inputs[0], step.input(1), step.outputs[0]
        source = self._flow.producer(indices)
        if not (table and indices and result and source and source.op == "Range"):
            return
        if len(self._flow.users(indices)) == 1 and not self._flow.is_constant(indices):
            first = source.inputs[0].at(()) if source.inputs[0] and not source.inputs[0].rank else None
            stride = source.inputs[2].at(()) if source.inputs[2] and not source.inputs[2].rank else None
            if first is None or stride is None or fixed(stride) != 1 or fixed(first) != 0:
                yield from self._any_slice(step, first)
            elif step.requires is not TRUE:
                yield may_run(step, or_(step.requires, self._cut_off(step)), "may cut its range short")

    def _any_slice(self, step: Step, first: Term | None) -> Iterator[Hazard]:
        if step.requires is not TRUE:
            yield may_run(step, step.requires, "may cut its range short")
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
            for mine, other in user.operands
            if user.scope is gather.scope and mine.formula is result.formula and other.rank >= -back
        ]
        return and_(any(same(size, result.shape[axis]) for size in others), rows > 1)

    def _inferred_size(self, step: Step) -> Iterator[Hazard]:
        """The one size of a target that is neither a constant nor its input's own becomes -1."""
        x, target, flow = step.inputs[0], step.input(1), self._flow
        joined = flow.made_by(target, "Concat")
        if not (x and target and joined) or target.fixed_size() is None:
            return
        parts = [part for part in joined.inputs if part for _ in range(part.fixed_size() or 0)]
        sizes = [size for size in target.elements() if size is not None]
        if len(parts) != len(sizes):
            return
        computed = [axis for axis, part in enumerate(parts) if not flow.is_constant(part)]
        copied = [axis for axis in computed if self._is_copied(x, axis, parts[axis])]
        free = [axis for axis in computed if fixed(sizes[axis]) is None and axis not in copied]
        given = [axis for axis, size in enumerate(sizes) if fixed(size) == -1 and axis not in computed]
        if len(free) + len(given) > 1:
            return
        if misled := [eq(sizes[axis], x.shape[axis]) for axis in copied if not same(sizes[axis], x.shape[axis])]:
            reason = "may take one of its sizes from an axis of the same name"
            yield Hazard(Effect.MAY_FAIL, and_(*misled), step.scope, step.name, reason)
            yield may_run(step, and_(*misled), reason)
        if given:
            return
        dims = [x.shape[axis] if fixed(size) == 0 and axis < x.rank else size for axis, size in enumerate(sizes)]
        rests = [product(dims[:axis] + dims[axis + 1 :]) for axis in free or computed]
        filled = and_(*[ne(rest, 0) for rest in rests])
        if not step.scope.pool.mentioned(filled):
            yield Hazard(Effect.MAY_FAIL, filled, step.scope, step.name, "may infer a size from an empty tensor")
        if not all(self._is_believed_single(parts[axis]) for axis in free):
            return
        if free and step.run and joined.run is step.run and not step.run.is_nested and target.dtype == "int64":
            names = zip(joined.proto.input, joined.inputs, strict=True)
            if parts[free[0]].fixed_size() == 1 and joined.outputs[0] is target:
                self.targets[step.proto.output[0]] = [None if part is parts[free[0]] else name for name, part in names]
        if step.requires is not TRUE:
            indivisible = and_(*[and_(rest >= 1, ne(product(x.shape) % rest, 0)) for rest in rests])
            yield may_run(step, or_(step.requires, indivisible), INFERS)

    def _is_believed_single(self, part: Value) -> bool:
        step = self._flow.producer(part)
        return not step or not step.run or step.op == "Unsqueeze" or self._beliefs.of(part) == (1,)

    def _is_copied(self, x: Value, axis: int, part: Value) -> bool:
        chosen = self._flow.producer(part, "Unsqueeze")
        if not chosen or chosen.op != "Gather" or not (shape := self._flow.made_by(chosen.input(0), "Shape")):
            return False
        of, size = shape.input(0), part.elements()[0]
        if of is None or size is None or not axis < x.rank == of.rank or not same(size, of.shape[axis]):
            return False
        if all(map(same, of.shape, x.shape)):
            return True
        own, other = ((self._beliefs.of(each) or ())[axis : axis + 1] for each in (x, of))
        return own == other and own not in ((), (None,))

    def _skipped_reshape(self, step: Step) -> Iterator[Hazard]:
        """Of several in a row that end in a fixed shape, only the last is kept."""
        x, users = step.inputs[0], self._flow.users(step.outputs[0])
        if x and len(users) == 1 and users[0].op in ("Reshape", "Squeeze", "Unsqueeze") and users[0].outputs[0]:
            count, both = users[0].outputs[0].fixed_size(), and_(step.requires, users[0].requires)
            if count is not None and both is not TRUE:
                yield may_run(step, or_(both, ne(product(x.shape), count)), "may skip it")
