"""An exported program against eager runs, at the edges of the sizes that it is meant to take."""

import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ....solver import Point, Solver, eq, symbol
from ..concolic.subject import Failure, Subject
from ..concolic.trees import output_tensors

_LONGEST, _MOST_ELEMENTS = 4096, 1 << 18  # of an axis, and of an input, unless the example is as large


class Mismatch(NamedTuple):
    point: Point
    what: str


def edge_points(subject: Subject, example: Point, kept: Solver, sizes: list[str]) -> Iterator[Point]:
    """Each size alone at 0, 1, its least and its greatest, then all of them low, and then a few at random."""
    generator = random.Random(0)
    found = [kept.find(eq(symbol(name), value), near=example) for value in (1, 0) for name in sizes]
    aims = [example | {name: 0} for name in sizes]
    for name in sizes:
        _, high = kept.bounds(symbol(name))
        aims.append(example | {name: high if high is not None and high <= _LONGEST else 2 * example[name] + 1})
    aims += [example, dict.fromkeys(example, 1), dict.fromkeys(example, 0)]
    aims += [{name: generator.randint(2, size + 9) for name, size in example.items()} for _ in range(3)]
    points = (search.point for search in (*found, *(kept.find(near=aim) for aim in aims)))
    most = max(_MOST_ELEMENTS, 4 * _elements(subject, example))
    for values in dict.fromkeys(tuple(point[name] for name in example) for point in points if point is not None):
        if _elements(subject, point := dict(zip(example, values, strict=True))) <= most:
            yield point


def _elements(subject: Subject, point: Point) -> int:
    return max(map(math.prod, subject.shapes_at(point).values()))


class Comparison:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._eager: dict[tuple[int, ...], Any] = {}

    @property
    def count(self) -> int:
        """Of the shapes that were compared."""
        return sum(not isinstance(result, Failure) for result in self._eager.values())

    def mismatches(self, program: Any, points: list[Point]) -> Iterator[Mismatch]:
        module = program.module()
        buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
        for point in points:
            if (key := tuple(point.values())) not in self._eager:
                self._eager[key] = self._result(self._subject.fresh_module(), point)
            if isinstance(expected := self._eager[key], Failure):
                continue
            actual = self._result(module, point)
            for buffer, before in buffers:
                buffer.copy_(before)
            if isinstance(actual, Failure):
                yield Mismatch(point, f"the program raises {actual.message}")
            elif not _are_close(actual, expected):
                yield Mismatch(point, "the program raises nothing, but gives a wrong result")

    def _result(self, module: Any, point: Point) -> list[torch.Tensor] | Failure:
        arguments = self._subject.arguments(self._subject.tensors_at(point))
        with torch.random.fork_rng(), torch.no_grad():
            torch.manual_seed(0)
            try:
                return [tensor.clone() for tensor in output_tensors(module(**arguments)).values()]
            except Exception as error:
                return Failure.of(error)


def _are_close(actual: list[torch.Tensor], expected: list[torch.Tensor]) -> bool:
    """The two may take different kernels, so floats may differ by rounding."""

    def is_close(a: torch.Tensor, b: torch.Tensor) -> bool:
        if a.shape != b.shape or a.dtype != b.dtype or not a.is_floating_point() or not a.numel():
            return a.dtype == b.dtype and torch.equal(a, b)
        tolerance = max(1e-3, 8 * torch.finfo(a.dtype).eps)
        scale = float(b.nan_to_num(0, 0, 0).abs().max())
        return torch.allclose(a, b, rtol=tolerance, atol=tolerance * scale, equal_nan=True)

    return len(actual) == len(expected) and all(map(is_close, actual, expected))
