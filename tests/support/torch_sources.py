"""Small modules, and what the installed PyTorch logs, raises and saves for them."""

import contextlib
import io
import logging
import math
import random
from dataclasses import dataclass
from typing import Any, NamedTuple

from needs import need_module

torch = need_module("torch")
Dim, AUTO, ones = torch.export.Dim, torch.export.Dim.AUTO, torch.ones
pytree = torch.utils._pytree


def module_of(forward):
    return type(forward.__name__, (torch.nn.Module,), {"forward": forward})()


@contextlib.contextmanager
def logged(**levels):
    """Yields a stream with what TORCH_LOGS would print."""
    stream = io.StringIO()
    torch._logging.set_logs(**levels)
    loggers = [each for each in logging.root.manager.loggerDict.values() if isinstance(each, logging.Logger)]
    handlers = {h for each in loggers for h in each.handlers if torch._logging._internal._is_torch_handler(h)}
    before = {handler: handler.setStream(stream) for handler in handlers if type(handler) is logging.StreamHandler}
    try:
        yield stream
    finally:
        for handler, old in before.items():
            handler.setStream(old)
        torch._logging.set_logs()


def archive_of(program):
    torch.export.save(program, stream := io.BytesIO())
    return stream.getvalue()


class Skip(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.norm = torch.nn.Conv2d(3, 3, 3, 2, 1), torch.nn.BatchNorm2d(3)
        self.register_buffer("positions", ones(20, 1))
        self.eval()

    def forward(self, x):
        up = torch.nn.functional.interpolate(self.norm(self.down(x)), scale_factor=2.0)
        return up + x + self.positions[: x.shape[2]]


@dataclass
class Pair:
    left: Any
    right: Any


torch.export.register_dataclass(Pair, serialized_type_name="tests.Pair")


def nested(self, batch, pair, *, mask):
    return {"a": batch["ids"] + batch["m.k"][:, None], "b": [torch.cat([pair.left, pair.right]).reshape(3, -1), mask]}


def variadic(self, *rest, z):
    return rest[0].reshape(2, -1), z.reshape(3, -1)


def scaled(self, x, y):
    return ones(int(x.shape[0] * (120 / 88))) + y


def square(self, x):
    side = torch.sym_int(torch.sym_sqrt(x.shape[0]))
    return x.reshape(side, side)


def branching(self, x):
    n = x.shape[0]
    return x[: n >> 1] if (n - 20) % 7 < 5 and n & 6 != 2 and n**2 < 900 and math.trunc(n / 3) % 2 == 0 else x


def summed(self, x, y):
    return x.sum() + y.sum()


def joined(self, x, y, z):
    return torch.cat([x, y]) + z


def sliced(self, x, n):
    return x[: n // 2] * 2


def conditional(self, x):
    return torch.cond(x.sum() > 0, lambda a: a.reshape(3, -1).sum(), lambda a: a.sum(), (x,))


def counted(self, x, count):
    with torch.no_grad():
        n = count.item()
        torch._check(n >= 5)
        torch._check(n <= x.shape[0])
        return x[:n], torch.nonzero(x).reshape(2, -1)


class Case(NamedTuple):
    module: Any
    args: tuple
    names: list[str]  # of the flattened inputs
    dynamic: Any = None  # by default every axis
    kwargs: Any = None

    @property
    def leaves(self):
        return pytree.tree_leaves((self.args, self.kwargs or {}))

    def export(self, **options):
        dynamic = self.dynamic
        if dynamic is None:
            dynamic = torch.export.ShapesCollection()
            for leaf in self.leaves:
                dynamic[leaf] = [AUTO] * leaf.dim()
        return torch.export.export(self.module, self.args, self.kwargs, dynamic_shapes=dynamic, **options)

    def calls(self, count):
        """Requests near the example, each with the same inputs as arguments."""
        rng, structure = random.Random(0), pytree.tree_structure((self.args, self.kwargs or {}))
        for number in range(count):
            moved = {}  # equal sizes mostly move together, or few requests would be valid

            def move(size, number=number, moved=moved):
                new = (
                    max(2, rng.choice([size, size, size * 2, size * 4, size + rng.randint(-9, 9)])) if number else size
                )
                return moved.setdefault(size, new) if rng.random() < 0.9 else new

            leaves = [
                ones([move(size) for size in leaf.shape], dtype=leaf.dtype) if torch.is_tensor(leaf) else move(leaf)
                for leaf in self.leaves
            ]
            yield dict(zip(self.names, leaves, strict=True)), *pytree.tree_unflatten(leaves, structure)


_K = Dim("k", min=2, max=7)
CASES = {
    "skip": Case(Skip(), (ones(2, 3, 8, 12),), ["x"], ({0: Dim("b", min=2, max=6), 2: AUTO, 3: AUTO},)),
    "nested": Case(
        module_of(nested),
        ({"ids": ones(4, 5), "m.k": ones(4)}, Pair(ones(6), ones(9))),
        ["batch.ids", "batch.m.k", "pair.left", "pair.right", "mask"],
        kwargs={"mask": ones(7, dtype=torch.bool)},
    ),
    "scaled": Case(module_of(scaled), (ones(33), ones(45)), ["x", "y"]),
    "square": Case(module_of(square), (ones(16),), ["x"]),
    "branching": Case(module_of(branching), (ones(24),), ["x"]),
    "derived": Case(module_of(summed), (ones(8), ones(5)), ["x", "y"], ({0: 4 * _K}, {0: 2 * _K + 1})),
    "joined": Case(module_of(joined), (ones(3), ones(4), ones(7)), ["x", "y", "z"]),
    "sliced": Case(module_of(sliced), (ones(10), 8), ["x", "n"], ({0: AUTO}, AUTO)),
    "conditional": Case(module_of(conditional), (ones(9),), ["x"]),
}
