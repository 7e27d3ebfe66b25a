"""Random modules that check some facts and then branch on data-dependent numbers, judged by running them eagerly."""

import contextlib
import io
import itertools
import math
import random
import traceback
from pathlib import Path
from typing import NamedTuple

from torch_sources import Dim, torch

from shapegate.frontends.pytorch import assist

OUTCOMES = HELPED, WRONG, OPEN, UNDECIDED, UNHELPED, WRONG_ALONE, OTHER_ERROR = (
    "Exported with our answer, and equal to eager",
    "Exported with our answer, and not equal",
    "Stopped, with a value on each side",
    "Stopped, undecided",
    "Decided by PyTorch alone, and equal",
    "Decided by PyTorch alone, and not equal",
    "Stopped by another error of PyTorch's",
)
SIZES = (0, 1, 2, 3, 5, 8)
VALUES = (-9, -4, -1, 0, 1, 2, 3, 4, 6, 8, 12)
_CHECKS = (
    *("a >= 0", "b >= 0", "a >= 1", "b >= 2", "a <= 8", "a <= b", "a % 4 == 0", "b % 2 == 1", "a + b == 4"),
    *("a >= n", "a < n", "b <= n", "a + n <= 8", "b == n + 1", "a == 2 * b", "a >= 2 * n - 1", "n >= 2", "n % 2 == 0"),
)
_FORMS = (
    *("({x} + {y})", "({x} - {y})", "({x} * {y})", "({x} // {k})", "({x} % {k})", "({k} * (({x} + {k} - 1) // {k}))"),
    *("({x} - {x} % {k})", "({k} * {x})", "torch.sym_min({x}, {y})", "torch.sym_max({x}, {y})", "({x} % (n + 1))"),
)


def source_of(names, checks, claim):
    """`names` are the items of `t`."""
    lines = ["n = x.shape[0]", f"{', '.join(names)}, = t.tolist()", *(f"torch._check({check})" for check in checks)]
    lines += [f"return (x + 1, t + 1) if {claim} else (x - 1, t - 1)"]
    return "def forward(self, x, t):\n" + "".join(f"    {line}\n" for line in lines)


def module_from(source):
    exec(source, scope := {"torch": torch, "math": math, "__name__": __name__})
    return type("Checked", (torch.nn.Module,), {"forward": scope["forward"]})()


def exported(module, *args, **options):
    """None if a data-dependent guard stops it."""
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # it prints the graph so far
            return torch.export.export(module, args, **options)
    except Exception as error:
        if "data-dependent expression" not in str(error):
            raise
        return None


def claim_exports(claim, context):
    """Whether a line of claims.jsonl exports, with each symbol read from a tensor."""
    ranges = claim["symbols"].items()
    checks = [
        f"{name} {op} {end}"
        for name, ends in ranges
        for op, end in zip((">=", "<="), ends, strict=True)
        if end is not None
    ]
    module = module_from(source_of(claim["symbols"], checks + claim["assume"], claim["claim"]))
    with context:
        return exported(module, torch.ones(2), torch.full([len(ranges)], 300)) is not None


def _expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["a", "a", "b", "n"])
    x, y = _expression(rng, depth - 1), _expression(rng, depth - 1)
    return rng.choice(_FORMS).format(x=x, y=y, k=rng.choice([2, 3, 4, 8]))


class Case(NamedTuple):
    source: str
    least: int | None  # the `Dim`'s minimum; None is `Dim.AUTO`
    points: list[tuple[int, int, int]]  # the n, a and b that pass the checks


def random_case(seed):
    """Its claim has one value for all sizes from 2 on, or for all numbers from 0 on: so it is true, or a trap."""
    rng = random.Random(seed)
    while True:
        checks = rng.sample(_CHECKS, rng.randint(0, 3))
        passes = eval(f"lambda n, a, b: {' and '.join(checks) or True}")
        points = [point for point in itertools.product(SIZES, VALUES, VALUES) if passes(*point)]
        is_tame = rng.choice([lambda n, a, b: n >= 2, lambda n, a, b: n >= 2 and min(a, b) >= 0])
        tame = [point for point in points if is_tame(*point)]
        for _ in range(40 if tame else 0):
            right = _expression(rng, 1) if rng.random() < 0.6 else rng.randint(0, 2)
            claim = f"{_expression(rng, 2)} {rng.choice(['<', '<=', '==', '!=', '>', '>='])} {right}"
            plain = claim.replace("torch.sym_", "")
            holds = eval(f"lambda n, a, b: {plain}")
            if {"a", "b"} & set(plain.replace("max", "")) and len({holds(*point) for point in tame}) == 1:
                return Case(source_of("ab", checks, claim), rng.choice([None, None, 0, 1]), points)


def outcome(seed, strict=False):
    """One of `OUTCOMES`."""
    case = random_case(seed)
    module, (n, *numbers) = module_from(case.source), max(case.points)
    size = Dim.AUTO if case.least is None else Dim("n", min=case.least, max=64)
    example, options = (torch.ones(n), torch.tensor(numbers)), {"dynamic_shapes": ({0: size}, None), "strict": strict}
    try:
        with assist() as decisions:
            program = exported(module, *example, **options)
    except Exception as error:
        if Path(traceback.extract_tb(error.__traceback__)[-1].filename).is_relative_to(torch.__path__[0]):
            return OTHER_ERROR  # a guard on sizes, mostly
        raise
    if program is None:
        return OPEN if decisions[-1].verdict == "open" else UNDECIDED
    run = program.module()
    inputs = ((torch.ones(n), torch.tensor(numbers)) for n, *numbers in case.points if n >= (case.least or 0))
    try:
        is_equal = all(all(map(torch.equal, run(*args), module(*args))) for args in inputs)
    except (AssertionError, RuntimeError):
        is_equal = False
    return (HELPED if is_equal else WRONG) if decisions else (UNHELPED if is_equal else WRONG_ALONE)
