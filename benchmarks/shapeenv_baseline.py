"""PyTorch's ShapeEnv on a corpus trace: each live step replayed on SymInts, each assertion evaluated, then its guards.

Reading the file and importing PyTorch are not timed, and SymPy's caches stay warm from one trace to the next.
"""

import logging
import math
import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import Run, measured

from shapegate.app.memory import relax_collector

_EXAMPLE = re.compile(r"\(set-info :example-(\S+) (\d+)\)")
_COMMAND = re.compile(r"^\((?:assert (\S+)|define-fun (\S+) \(\) \w+ \(?([^()]*)\)?)\)$", re.MULTILINE)
_DOMAIN = re.compile(r"0 <= L\['\w+'\]")  # shapegate takes this for granted, so it does not count against ShapeEnv

_Step = tuple[str, list[str]]  # a name, and its operator and operands; none of those for an assertion


def prepare() -> None:
    import torch

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    _guards({"n": 4}, [("half", ["div", "n", "2"]), ("large", [">", "half", "1"]), ("large", [])])
    relax_collector()  # shapegate's own setting, or every collection would walk all of PyTorch


def run(path: Path) -> Run:
    """Its value is the guards, as Python source."""
    text = path.read_text()
    example = {name: int(value) for name, value in _EXAMPLE.findall(text)}
    live: set[str] = set()
    steps: list[_Step] = []
    for asserted, name, body in reversed(_COMMAND.findall(text)):
        if asserted or name in live:
            steps.append((asserted or name, body.split()))
            live.update([asserted] if asserted else body.split()[-2:])
    return measured(_guards, example, steps[::-1])


def _operators() -> dict[str, Callable[..., Any]]:
    import torch

    return {
        "+": operator.add, "-": lambda a, b=None: -a if b is None else a - b, "*": operator.mul,
        "/": operator.truediv, "div": operator.floordiv, "mod": operator.mod,
        "=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
        "not": torch.sym_not, "to_real": torch.sym_float, "to_int": math.floor, "ceil": math.ceil,
        "sqrt": torch.sym_sqrt, "min2": torch.sym_min, "max2": torch.sym_max,
    }  # fmt: skip


def _guards(example: dict[str, int], steps: list[_Step]) -> list[str]:
    from torch._dynamo.source import LocalSource
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

    env, operators = ShapeEnv(specialize_zero_one=False, duck_shape=False), _operators()
    sources = [LocalSource(name) for name in example]
    inputs = []
    for hint, source in zip(example.values(), sources, strict=True):
        # By default it would take each symbol to be positive, and lose the assertions that one is not 0.
        size = env.create_symbol(hint, source, DimDynamic.DYNAMIC, positive=None)
        inputs.append(env.create_symintnode(size, hint=hint, source=source))
    values: dict[str, Any] = dict(zip(example, inputs, strict=True)) | {"true": True, "false": False}

    def value(word: str) -> Any:
        return values[word] if word in values else float(word) if "." in word else int(word)

    for name, words in steps:
        if len(words) > 1:
            values[name] = operators[words[0]](*map(value, words[1:]))
        elif words:
            values[name] = value(words[0])
        elif not values[name]:
            raise ValueError(f"ShapeEnv finds {name} false at the example")
    guards = env.produce_guards(inputs, sources, ignore_static=False)
    return [guard for guard in guards if not _DOMAIN.fullmatch(guard)]
