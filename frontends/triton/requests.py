"""What a config lets clients send, and the tensors that Triton makes of it."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from ...guards import Assertion, Origin, Symbol, Tensor
from ...guards.contracts.questions.pipeline import Flow, Pipeline, SharedDType
from ...guards.identifiers import short_stem
from ...solver import Term, and_, const, eq, ite, or_
from .config import ConfiguredTensor, Dims, ModelConfig

CONFIG = "config.pbtxt"


class Feed(NamedTuple):
    """A tensor that a model can get."""

    flow: Flow
    shapes: tuple[tuple[Term, ...], ...]  # the first with the model's rank counts; none: only Triton knows it
    given: Term | None = None  # 1 or 0, if a request may leave it out


def filled(dims: Dims, sizes: Iterable[Term]) -> tuple[Term, ...]:
    """Each -1 takes the next of `sizes`."""
    remaining = iter(sizes)
    return tuple(next(remaining) if size < 0 else const(size) for size in dims)


class Requests:
    """Declares a pipeline's inputs. Those that are `needed` by a model are not optional, whatever the config says."""

    def __init__(self, pipeline: Pipeline, config: ModelConfig, needed: Container[str]) -> None:
        self._pipeline, self._config = pipeline, config
        self._batches: list[tuple[Term, Term | None]] = []
        self.feeds = {
            each.name: self._declare(each, each.optional and each.name not in needed) for each in config.inputs
        }
        self.batch = self._common_batch()
        for name, dims in config.supplied:
            self.feeds[name] = self.unseen(f"{name}, which Triton supplies", dims)

    def unseen(self, what: str, dims: Dims | None, dtype: str | None = None) -> Feed:
        """A tensor that is in no request, with the request's batch before its `dims`."""
        dtypes = SharedDType(frozenset([dtype]) if dtype else None)
        if dims is None:
            return Feed(Flow(Tensor((), ranked=False), dtypes, what), ())
        shape = (*self.batch, *filled(dims, (self._pipeline.unknown_size(Origin(what)) for _ in dims)))
        return Feed(Flow(Tensor(shape), dtypes, what), (shape,))

    def _declare(self, tensor: ConfiguredTensor, is_optional: bool) -> Feed:
        pipeline, stem, batches = self._pipeline, short_stem(tensor.name), self._config.max_batch_size > 0
        has_batch = batches and not tensor.is_shape_tensor
        dims = (-1,) * has_batch + tensor.dims
        counts_batch = batches and tensor.is_shape_tensor and len(dims) == 1 and dims[0] > 0
        sent = (-1,) if counts_batch else dims
        free = [pipeline.new_symbol(Symbol(f"{stem}_size{axis}", 0)) for axis, size in enumerate(sent) if size < 0]
        shape, given = filled(sent, free), pipeline.new_symbol(Symbol(f"{stem}_given", 0, 1)) if is_optional else None
        declared = Tensor(shape)
        if given is not None:
            absent = (*(1 if size < 0 else size for size in sent), 0)
            declared = Tensor((*shape, given), default_shape=absent, container="optional")
        dtype = SharedDType(frozenset([tensor.dtype]))
        flow = pipeline.given[tensor.name] = Flow(declared, dtype, CONFIG, tensor.name)
        self._batches += [(shape[0], given)] if has_batch else []

        if counts_batch:
            # The model gets the batch size as one more value. Triton's manual has clients send it, and its code not.
            self._demand(and_(shape[0] >= dims[0], shape[0] <= dims[0] + 1), given, "dims")
            return Feed(Flow(declared, dtype, CONFIG), ((const(dims[0] + 1),),), given)
        if tensor.is_ragged or (batches and tensor.is_shape_tensor):
            return Feed(Flow(declared, dtype, CONFIG), (), given)
        return Feed(flow, (filled((-1,) * has_batch + tensor.reshape, free), shape), given)

    def _common_batch(self) -> tuple[Term, ...]:
        config = self._config
        if not config.max_batch_size:
            return ()
        if not self._batches:
            return (self._pipeline.unknown_size(Origin("the batch")),)
        batch = next((size for size, given in self._batches if given is None), None)
        if batch is None:
            batch = const(1)
            for size, given in reversed(self._batches):
                batch = size if given is None else ite(eq(given, 1), size, batch)
        for size, given in self._batches:
            if size is not batch:
                self._demand(eq(size, batch), given, "one batch for all inputs")
        if config.is_sequence:
            self._demand(eq(batch, 1), None, "sequence_batching")
        else:
            self._demand(and_(const(1) <= batch, batch <= config.max_batch_size), None, "max_batch_size")
        return (batch,)

    def _demand(self, condition: Term, given: Term | None, reason: str) -> None:
        term = condition if given is None else or_(eq(given, 0), condition)
        self._pipeline.require([Assertion(term, f"{CONFIG}: {reason}")])
