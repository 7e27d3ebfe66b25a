"""Each of PyTorch's three spellings of an expression has the value that the expression has."""

import math
import random

import sympy
from needs import need_module

from shapegate.frontends.pytorch.dialects import python_term, sympy_term
from shapegate.solver import evaluate, symbol

torch = need_module("torch")
functions = need_module("torch.utils._sympy.functions")
printers = need_module("torch.utils._sympy.printers")

SYMBOLS = sympy.symbols("s0 s1", integer=True, positive=True)
OPERATIONS = [
    *(sympy.Add, sympy.Mul, lambda a, b: a - b, lambda a, b: -(a**2)),
    *(functions.FloorDiv, functions.FloorDiv, functions.PythonMod, functions.Max, functions.Min),
    lambda a, b: functions.TruncToInt(functions.IntTrueDiv(a, b)),
    lambda a, b: functions.CeilToInt(functions.ToFloat(a) * 0.75 - 1.5),
    lambda a, b: sympy.floor(a / 4 + b / 2),
]


def expression(rng, depth):
    if depth == 0:
        return rng.choice([*SYMBOLS, *SYMBOLS, sympy.Integer(rng.choice([-3, 2, 5]))])
    return rng.choice(OPERATIONS)(expression(rng, depth - 1), expression(rng, rng.randrange(depth)))


def test_random_expressions():
    rng, compared = random.Random(0), 0
    for _ in range(200):
        point = {each: sympy.Integer(rng.randint(2, 30)) for each in SYMBOLS}
        try:
            built = expression(rng, 3)
            expected = built.xreplace(point)
        except (ZeroDivisionError, ValueError, TypeError):
            continue
        if expected.is_Integer:
            compared += 1
            terms = [sympy_term(str(built), symbol), sympy_term(sympy.srepr(built), symbol)]
            values = [evaluate(term, {each.name: int(n) for each, n in point.items()}) for term in terms]
            assert values == [expected] * 2, built
            code = printers.PythonPrinter().doprint(built)
            at = {each.name: int(n) for each, n in point.items()}
            assert evaluate(python_term(code, symbol), at) == eval(code, {"math": math, "torch": torch}, at), code
    assert compared > 150
