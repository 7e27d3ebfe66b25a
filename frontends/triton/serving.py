"""The contract of a model as Triton serves it: its config, in front of its own contract or those of its steps."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...guards import Assertion, InputError, Origin, Tensor, Trace
from ...guards.contracts import Contract, make_contract
from ...guards.contracts.questions.pipeline import Flow, Pipeline, SharedDType
from ...guards.dtypes import describe_dtypes
from ...guards.errors import MismatchError
from ...guards.minimizer import UNUSED_EXAMPLE
from ...guards.slots import shown_name
from ...solver import Term, const, eq, ite
from .config import ConfiguredTensor, ModelConfig
from .requests import CONFIG, Feed, Requests, filled


class Stage(NamedTuple):
    title: str
    contract: Contract


def served_contract(config: ModelConfig, stages: Sequence[Stage] = (), *, in_force: bool = True) -> Contract:
    """`stages` has the model's own contract, or for an ensemble the served contract of each step.

    Unless the config is the one `in_force`, Triton may yet add to it the model's other inputs.
    """
    contract = make_contract(served_trace(config, stages, in_force=in_force), strided=True)
    return replace(contract, warnings=tuple(text for text in contract.warnings if not text.startswith(UNUSED_EXAMPLE)))


def served_trace(config: ModelConfig, stages: Sequence[Stage] = (), *, in_force: bool = True) -> Trace:
    if not (config.inputs or stages):
        raise InputError("the config lists no input; give the model itself, or the config that Triton completed")
    is_ensemble = len(config.steps) == len(stages) > 0
    links = [dict(step.inputs) for step in config.steps] if is_ensemble else [_own_names(each) for each in stages]
    needed = {
        source
        for stage, own in zip(stages, links, strict=True)
        for name, source in own.items()
        if name not in stage.contract.inputs or stage.contract.inputs[name].default_shape is None
    }
    server = _Server(config, needed, in_force)
    if is_ensemble:
        made = server.feeds
        for number in _in_order(config):
            outputs = server.run(stages[number], links[number], is_step=True)
            made |= {target: outputs[name] for name, target in config.steps[number].outputs if name in outputs}
    else:
        made = server.run(stages[0], links[0], is_step=False) if stages else {}
    return server.finish(made, [stage.contract for stage in stages])


def _own_names(stage: Stage) -> dict[str, str]:
    return {name: name for name in (*stage.contract.inputs, *stage.contract.integers)}


def _in_order(config: ModelConfig) -> list[int]:
    maker = {target: number for number, step in enumerate(config.steps) for _, target in step.outputs}
    needs = {n: [maker[source] for _, source in step.inputs if source in maker] for n, step in enumerate(config.steps)}
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise InputError("the ensemble's steps wait for each other") from None


class _Server:
    def __init__(self, config: ModelConfig, needed: set[str], in_force: bool) -> None:
        self._config, self._in_force = config, in_force
        self._pipeline = Pipeline()
        self._requests = Requests(self._pipeline, config, needed)
        self.feeds = self._requests.feeds
        self._names: dict[str, str] = {}  # what the models call the requests' sizes

    def run(self, stage: Stage, links: dict[str, str], is_step: bool) -> dict[str, Feed]:
        title, contract = stage
        flows = {}
        for name, wanted in contract.inputs.items():
            feed = self.feeds.get(links.get(name, ""))
            if feed is not None:
                flows[name] = self._fitted(feed, wanted, f"the input {shown_name(name)} of {title}", is_step)
            elif not (self._in_force or is_step):
                flows[name] = self._pipeline.own_input(title, contract, name, name)
            else:
                flows[name] = self._unfed(name, wanted, title, is_step and name in links)
        for name in contract.integers:
            if (feed := self.feeds.get(links.get(name, ""))) is not None:
                flows[name] = replace(feed.flow, tensor=Tensor(feed.shapes[0] if feed.shapes else ()))
        taken = set(self._names.values())  # another step may mean something else by a name
        for name, wanted in contract.inputs.items():
            for size, called in zip(flows[name].tensor.shape, wanted.dim_names or (), strict=False):
                if called and called not in taken and size.op == "symbol":
                    self._names.setdefault(size.value, called)
        outputs = self._pipeline.run(title, contract, flows, links)
        return {name: Feed(flow, (flow.tensor.shape,) * flow.tensor.ranked) for name, flow in outputs.items()}

    def _unfed(self, name: str, wanted: Tensor, title: str, is_linked: bool) -> Flow:
        """An optional input is left out. Any other comes from code that we cannot see."""
        what = f"the input {shown_name(name)} of {title}"
        if wanted.default_shape is not None and not is_linked:
            return Flow(Tensor(tuple(map(const, wanted.default_shape))), SharedDType(None), CONFIG)
        self._pipeline.trace.not_understood.append(Origin(f"{what}, which no request gives"))
        return self._fitted(self._requests.unseen(what, None), wanted, what, is_step=False)

    def _fitted(self, feed: Feed, wanted: Tensor, target: str, is_step: bool) -> Flow:
        flow, is_optional = feed.flow, wanted.container == "optional"
        if not flow.dtype.unify(SharedDType(wanted.dtypes)):
            found, demanded = describe_dtypes(flow.dtype.root.allowed), describe_dtypes(wanted.dtypes)
            raise MismatchError(f"{flow.stage} gives {found} to {target}, which must be {demanded}")
        sizes = wanted.shape[:-1] if is_optional else wanted.shape
        shape = self._with_rank(feed, len(sizes), target, is_step) if wanted.ranked else ()
        if shape is None:
            origin = Origin(f"{target}, whose shape only Triton knows")
            shape = tuple(size if size.op == "const" else self._pipeline.unknown_size(origin) for size in sizes)
            flow = replace(flow, values_of=None)
        shape += (const(1),) * is_optional
        if feed.given is not None and wanted.default_shape is not None:
            pairs = zip(shape, wanted.default_shape, strict=True)
            shape = tuple(ite(eq(feed.given, 1), size, const(default)) for size, default in pairs)
        return replace(flow, tensor=Tensor(shape))

    def _with_rank(self, feed: Feed, rank: int, target: str, is_step: bool) -> tuple[Term, ...] | None:
        fitting = next((shape for shape in feed.shapes if len(shape) == rank), None)
        is_supplied = feed.flow.values_of is None and not is_step
        if fitting is not None or not feed.shapes or is_supplied:
            return fitting
        shape = feed.shapes[0]
        # Triton adds or drops a batch of 1 between steps of which only one batches, and sends a scalar as [1].
        if is_step and rank == len(shape) + 1:
            return (const(1), *shape)
        if rank == len(shape) - 1 and (is_step or rank == 0):
            self._pipeline.require([Assertion(eq(shape[0], 1), f"{target} has no batch")])
            return shape[1:]
        raise MismatchError(f"{feed.flow.stage} gives rank {len(shape)} to {target}, which must have rank {rank}")

    def finish(self, made: dict[str, Feed], stages: list[Contract]) -> Trace:
        pipeline = self._pipeline
        if not stages:
            pipeline.trace.not_understood.append(Origin("the model itself, since only its config was read"))
        for flow in pipeline.given.values():
            names = tuple(self._names.get(size.value) for size in flow.tensor.shape)
            flow.tensor = replace(flow.tensor, dim_names=names) if any(names) else flow.tensor
        if self._in_force:
            pipeline.trace.initializers = {}
        pipeline.made = {name: feed.flow for name, feed in made.items()} if not self._config.outputs else {}
        pipeline.made |= {each.name: self._answer(each, made.get(each.name)) for each in self._config.outputs}
        return pipeline.trace_with(list(pipeline.made), stages)

    def _answer(self, output: ConfiguredTensor, made: Feed | None) -> Flow:
        """An output as a client gets it."""
        if output.is_shape_tensor:
            return self._requests.unseen(output.name, None, output.dtype).flow
        batch = (-1,) * len(self._requests.batch)
        inner = batch + output.reshape
        if made is None or not made.shapes or len(made.shapes[0]) != len(inner):
            return self._requests.unseen(f"the output {shown_name(output.name)}", output.dims, output.dtype).flow
        shape = made.shapes[0]
        if output.reshape != output.dims:
            shape = filled(batch + output.dims, (size for size, dim in zip(shape, inner, strict=True) if dim < 0))
        return Flow(Tensor(shape), SharedDType(frozenset([output.dtype])), made.flow.stage)
