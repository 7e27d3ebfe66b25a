"""The two places where a traced run is watched: PyTorch's Python functions, and the ATen operators under them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from ....solver import Term
from .clock import Deadline
from .empty import compare_with_real, tensors_in
from .functions import FUNCTIONS
from .indices import Indices
from .layouts import Layouts
from .nodes import Environment, hint_of, size_term
from .operators import OPERATORS
from .path import Call, Path, Test, TracingLimit, steer, words
from .pointwise import pointwise
from .spans import Spans

# Where one of these succeeds, its results' sizes follow one formula, whichever way its own tests came out.
_ONE_FORMULA = words(
    """conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear embedding batch_norm layer_norm
    group_norm instance_norm rms_norm softmax log_softmax dropout relu relu_ gelu silu tanh sigmoid leaky_relu view
    reshape flatten unflatten contiguous clone permute transpose t unsqueeze to float type_as mean sum pad interpolate
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d bmm mm addmm stack roll zeros ones full empty new_zeros
    new_ones zeros_like ones_like grid_sample pixel_unshuffle lstm gru pow sqrt rsqrt neg exp"""
)
_BROADCASTING = words(
    """add add_ sub mul mul_ div __add__ __radd__ __iadd__ __sub__ __rsub__ __mul__ __rmul__ __imul__
    __truediv__"""
)
_TAKING_SHORTCUTS = words(
    """matmul __matmul__ linear einsum scaled_dot_product_attention expand expand_as __getitem__ cat
    contiguous layer_norm adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d mean"""
)
_POOLING = frozenset(f"{kind}_pool{rank}d" for kind in ("max", "avg") for rank in (1, 2, 3))
_READING_LAYOUT = frozenset({"is_contiguous", "stride", "storage_offset", "as_strided"})
_READING_SIZES = frozenset({"size", "dim", "numel"})
_ATTRIBUTES = (torch.Tensor.shape, torch.Tensor.dtype, torch.Tensor.device, torch.Tensor.ndim)
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Extension(NamedTuple):
    """An input was made longer by something that the module computed, as a cache is."""

    input: str
    length: Term
    added: Term


def _may_be_skipped(part: torch.Tensor) -> bool:
    """`cat` passes over a vector that is empty, whatever the rank of the other parts."""
    return part.dim() == 1 and isinstance(part.shape[0], torch.SymInt)


class Functions(TorchFunctionMode):
    """Marks the tests that steer the run, and those that matter to it."""

    def __init__(self, path: Path, deadline: Deadline) -> None:
        super().__init__()
        self._path, self._deadline = path, deadline
        self.layouts = Layouts()
        self.raised: BaseException | None = None
        self.nonzero: list[Test] = []  # that sizes in the last call are not 0
        self._zero: list[Test] = []  # that the others are

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        path, name, kwargs = self._path, getattr(func, "__name__", ""), kwargs or {}
        if self._deadline.has_passed:
            raise TracingLimit("the budget ran out")
        if name in _READING_SIZES or getattr(func, "__self__", None) in _ATTRIBUTES:
            return func(*args, **kwargs)
        # After an error that the module caught, or a look at strides, no test is known to be harmless.
        sees_all = self.raised is not None or name in _READING_LAYOUT
        outer, call = path.call, Call(name in _BROADCASTING or name in _TAKING_SHORTCUTS)
        path.call, made = call, []
        try:
            result = FUNCTIONS[func](*args, **kwargs) if func in FUNCTIONS else NotImplemented
            if result is NotImplemented:
                result = func(*args, **kwargs)
            made = tensors_in(result)
            operands = tensors_in((args, kwargs))
            if made and self._any_is_empty([*operands, *made]):
                compare_with_real(func, args, kwargs, result)
            if call.tests and not self._has_one_formula(name, args, kwargs, result):
                steer(call.tests)
            is_plain = not any(isinstance(each, torch.memory_format) for each in (*args, *kwargs.values()))
            self.layouts.follow(name, is_plain, operands, made, call.made)
            return result
        except (Exception, TracingLimit) as error:
            if not made:
                self._any_is_empty(tensors_in((args, kwargs)))
            steer([*call.not_ones, *call.tests, *self._zero])
            self.raised = error
            sees_all |= "stride" in str(error)
            raise
        finally:
            path.call = outer
            if sees_all:
                steer(path.tests.values())

    def _any_is_empty(self, tensors: list[torch.Tensor]) -> bool:
        """It tests every size, so that the path says which of them are 0."""
        nonzero, zero = Call(), Call()
        count = 0
        for size in (size for tensor in tensors for size in tensor.shape if hint_of(size) is not None):
            self._path.call = nonzero if hint_of(size) else zero
            count += bool(size == 0)
        self.nonzero, self._zero = nonzero.tests, zero.tests
        return count > 0

    def _has_one_formula(self, name: str, args: Any, kwargs: Any, result: Any) -> bool:
        if name in _POOLING:
            return not kwargs.get("ceil_mode") and len(args) <= 4
        if name == "cat":
            return isinstance(result, torch.Tensor) and not any(map(_may_be_skipped, tensors_in((args, kwargs))))
        if name in _BROADCASTING and isinstance(result, torch.Tensor):
            one, path = self._path.terms.constant(1), self._path
            return all(
                size_term(path, size) in {one, size_term(path, whole)}
                for operand in args
                if isinstance(operand, torch.Tensor)
                for size, whole in zip(reversed(operand.shape), reversed(result.shape), strict=False)
            )
        return name in _ONE_FORMULA


class Operators(TorchDispatchMode):
    """Computes for real what does not depend on the inputs, and the rest on fake tensors."""

    def __init__(self, environment: Environment) -> None:
        super().__init__()
        self._path = environment.path
        self.fake_mode = FakeTensorMode(shape_env=environment, allow_fallback_kernels=False)
        self.fake_mode.cache_enabled = False
        self.spans = Spans()
        self.indices = Indices(self._path, self.spans)
        self.extensions: list[Extension] = []
        self.writes = 0  # to tensors whose values are known or followed
        self.shapes: dict[tuple[Term, ...], None] = {}  # of every tensor that was made
        self.passing: dict[tuple[Term, ...], None] = {}  # of those that a kernel computes piece by piece
        self._twins: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._overwritten: set[int] = set()  # storages of real tensors whose values are no longer known

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "prim":
            return func(*args, **(kwargs or {}))
        leaves, structure = tree_flatten((args, kwargs or {}))
        if torch.Tag.nondeterministic_seeded not in func.tags and not any(map(self._is_unknown, leaves)):
            if func._schema.is_mutable:
                self.writes += 1
                self._twins = {key: pair for key, pair in self._twins.items() if self._is_unknown(pair[0])}
            return func(*args, **(kwargs or {}))
        written = args[0] if func._schema.is_mutable and func.overloadpacket.__name__.endswith("_") else None
        leaves = [self._fake(leaf) for leaf in leaves]
        if isinstance(written, torch.Tensor) and not isinstance(written, FakeTensor):
            self._overwrite(written)
        self.writes += isinstance(written, torch.Tensor) and not written.is_floating_point()
        args, kwargs = tree_unflatten(leaves, structure)
        name = func.overloadpacket.__name__
        self.indices.check(func, args, kwargs)
        with self.fake_mode:
            rule = self.spans.scalar if name == "_local_scalar_dense" else OPERATORS.get(name)
            result = pointwise(func, args, kwargs) if rule is None else rule(*args, **kwargs)
            if result is NotImplemented:
                result = func(*args, **kwargs)
        self.spans.follow(func, args, kwargs, leaves, result)
        if name == "cat" and len(args[0]) == 2 and args[0][0].dim() == args[0][1].dim():
            self._note_extension(*args[0], *args[1:])
        for tensor in tensors_in(result):
            self.note_shape(tensor.shape)
        if name.startswith("_scaled_dot_product"):
            scores = (*args[0].shape[:-1], args[1].shape[-2])
            self.passing[self._terms(scores)] = None
        return written if isinstance(written, torch.Tensor) else result

    def note_shape(self, shape: Sequence[Any]) -> None:
        self.shapes[self._terms(shape)] = None

    def _terms(self, shape: Sequence[Any]) -> tuple[Term, ...]:
        return tuple(size_term(self._path, size) for size in shape if hint_of(size) is not None)

    def _note_extension(self, old: torch.Tensor, new: torch.Tensor, axis: int = 0) -> None:
        source = self.spans.of(old).source
        if source and old.is_floating_point() and not self.spans.of(new).source:
            lengths = (size_term(self._path, part.shape[axis]) for part in (old, new))
            self.extensions.append(Extension(source.input, *lengths))

    def _overwrite(self, real: torch.Tensor) -> None:
        """The twins of other views of it no longer tell its values."""
        storage = real.untyped_storage()._cdata
        self._overwritten.add(storage)
        self.writes += 1
        for key, (other, _) in list(self._twins.items()):
            if other is not real and other.untyped_storage()._cdata == storage:
                del self._twins[key]

    def _is_unknown(self, value: Any) -> bool:
        if isinstance(value, (FakeTensor, *_SYMBOLIC)):
            return True
        return isinstance(value, torch.Tensor) and value.untyped_storage()._cdata in self._overwritten

    def _fake(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or isinstance(value, FakeTensor):
            return value
        if id(value) not in self._twins:
            meta = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
            twin = FakeTensor(self.fake_mode, meta, value.device)
            if not self._is_unknown(value):
                self.spans.set_constant(twin, value)
            self._twins[id(value)] = value, twin
        return self._twins[id(value)][1]
