"""Seeded random JSON traces. `random_trace(seed)` cycles through the kinds of `KINDS`."""

import random

from python_source import value_of
from random_models import model_trace

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Expressions:
    """Python source over some symbols. Exponents stay small, so that `eval` is quick at any point."""

    def __init__(self, rng, names, floats=False):
        self.rng, self.names, self.floats = rng, names, floats
        self._earlier = []  # rules fire where a subterm comes back

    def name(self):
        return self.rng.choice(self.names)

    def constant(self):
        return self.rng.choice([0, 1, 1, 2, 2, 3, 4, 5, 6, 8, 12, -1, -2, -3])

    def integer(self, depth):
        rng = self.rng
        if depth <= 0 or rng.random() < 0.15:
            return self.name() if rng.random() < 0.7 else f"({self.constant()})"
        if self._earlier and rng.random() < 0.15:
            return rng.choice(self._earlier)
        self._earlier.append(f"({self._operation(depth - 1)})")
        return self._earlier[-1]

    def _operation(self, depth):
        rng, draw = self.rng, self.rng.random()
        if self.floats and draw < 0.35:
            return f"{rng.choice(['int', 'round', 'math.floor', 'math.ceil', 'math.trunc'])}({self.float(depth)})"
        a, draw = self.integer(depth), rng.random()
        if draw < 0.45:
            return f"{a} {rng.choice(['+', '-', '*', '*', '//', '%'])} {self.integer(depth)}"
        if draw < 0.72:
            return f"{a} {rng.choice(['+', '*', '//', '//', '%', '%'])} {self.constant()}"
        if draw < 0.82:
            return f"{rng.choice(['min', 'max'])}({a}, {self.integer(depth)})"
        if draw < 0.88:
            return f"{a} if {self.condition(depth)} else {self.integer(depth)}"
        powers = [f"{a} ** {rng.randint(0, 3)}", f"({self.constant()}) ** ({a} % 4)"]
        return rng.choice([f"-{a}", f"abs({a})", f"math.isqrt({a})", f"int({a} > {self.name()})", *powers])

    def float(self, depth):
        rng, a = self.rng, self.integer(depth)
        constant = rng.choice([0.1, 0.25, 0.5, 0.7, 1.0, 1.5, 2.0, -0.5, 0.0])
        if depth > 0 and rng.random() < 0.4:
            other = rng.choice([self.float(depth - 1), a, constant])
            left = self.float(depth - 1)
            arithmetic = [f"({left} {operator} {other})" for operator in ("+", "-", "*", "*", "/", "//", "%")]
            return rng.choice([*arithmetic, f"min({left}, {other})", f"abs({left})", f"({left} ** 2)"])
        quotients = [f"({a} / {self.integer(depth)})", f"({a} / {self.constant()})", f"({a} / {self.constant()})"]
        others = [f"float({a})", f"math.sqrt({a})", f"(abs({a}) ** 0.5)", f"(2 ** ({a} % 5 - 2))"]
        return rng.choice([*quotients, *others, f"({a} * {constant})", f"({a} * {constant})"])

    def condition(self, depth):
        rng, draw = self.rng, self.rng.random()
        if depth > 0 and draw < 0.2:
            connective = rng.choice([" or ", " or ", " and "])
            return f"({connective.join(self.condition(depth - 1) for _ in range(rng.randint(2, 3)))})"
        if depth > 0 and draw < 0.25:
            return f"(not {self.condition(depth - 1)})"
        left = self.float(depth - 1) if self.floats and rng.random() < 0.25 else self.integer(depth)
        right = self.integer(rng.randint(0, depth))
        if draw > 0.93:
            return f"({left} {rng.choice(['in', 'not in'])} ({right}, {self.constant()}, {self.constant()}))"
        if draw > 0.86:
            return f"({self.constant()} {rng.choice(['<', '<='])} {left} {rng.choice(COMPARISONS)} {right})"
        return f"({left} {rng.choice(COMPARISONS)} {right})"


class Linear(Expressions):
    """Sums, and quotients and remainders by constants: periods, residues and chains of inequalities."""

    def _operation(self, depth):
        rng, a, divisor = self.rng, self.integer(depth), self.rng.choice([2, 2, 3, 4, 4, 6, 8, -2, -3])
        sums = [f"{a} {rng.choice('+-')} {self.integer(depth)}", f"{self.constant()} * {a} + {self.integer(depth)}"]
        return rng.choice([*sums, f"{a} // {divisor}", f"({a} + {self.constant()}) // {divisor}", f"{a} % {divisor}"])


class Products(Expressions):
    """Products and symbolic divisors that share factors."""

    def _operation(self, depth):
        a, b, c = self.integer(depth), self.integer(min(depth, 1)), self.integer(0)
        divide = self.rng.choice(["//", "%"])
        return self.rng.choice([
            f"{a} * {b}", f"{a} * {c}", f"{a} + {b}", f"{a} - {c}", f"{a} {divide} {b}", f"{a} // {b} * {b}",
            f"({a} * {b}) {divide} {b}", f"({a} * {c}) {divide} ({b} * {c})", f"({a} * {b} + {c}) {divide} {b}",
            f"({a} + {b} - 1) // {b}", f"{a} // {b} // {c}",
        ])  # fmt: skip


def _symbol(rng, value):
    """A declaration that `value` meets. One without `min` and `max` is non-negative."""
    low, high = value - rng.randint(0, 5), value + rng.randint(0, 6)
    choices = [{"min": low, "max": high}] * 3 + [{"min": low}, {"min": None}, {"min": None, "max": high}]
    return dict(rng.choice(choices + [{}, {"min": min(value, rng.randint(0, 2))}] * 2 * (value >= 0)))


def _expression_trace(rng, grammar, floats=False):
    names = ["a", "b", "c", "d"][: rng.choice([1, 2, 2, 2, 3, 3, 4])]
    point = {name: rng.randint(-4, 9) if rng.random() < 0.5 else rng.randint(1, 8) for name in names}
    symbols = {name: _symbol(rng, value) for name, value in point.items()}
    expressions = grammar(rng, names, floats)
    # Like a tracer, most traces record what holds at one point. The others are often contradictory.
    traced = rng.random() < 0.85
    asserts = []
    for _ in range(rng.randint(1, 5)):
        depth = rng.choice([1, 1, 2, 2, 3])
        condition = expressions.condition(depth)
        if rng.random() < 0.25:
            left = expressions.name() if rng.random() < 0.5 else "0"
            right = expressions.integer(depth)
            condition = f"{left} == {right} + {value_of(f'{left} - {right}', point) or 0}"
        verdict = value_of(condition, point) if traced else True
        if verdict is not None or rng.random() < 0.1:
            asserts.append(condition if verdict else f"not {condition}")
    outputs = {"out": [expressions.integer(rng.randint(1, 3)) for _ in range(2)]}
    return {"symbols": symbols, "asserts": asserts, "outputs": outputs}, point


KINDS = {
    "integers": lambda rng: _expression_trace(rng, Expressions),
    "floats": lambda rng: _expression_trace(rng, Expressions, floats=True),
    "linear": lambda rng: _expression_trace(rng, Linear),
    "products": lambda rng: _expression_trace(rng, Products),
    "models": model_trace,
}


def kind_of(seed):
    return list(KINDS)[seed % len(KINDS)]


def random_trace(seed):
    """A JSON trace, and the point that it was built around. Its example is that point, a wrong one, or missing."""
    rng = random.Random(seed)
    document, point = KINDS[kind_of(seed)](rng)
    style = rng.choice(["given"] * 5 + ["missing"] * 3 + ["moved", "incomplete"])
    example = {} if style == "missing" else dict(point)
    if style == "moved":
        example[rng.choice(list(point))] += rng.choice([-7, -1, 1, 2])
    if style == "incomplete":
        del example[rng.choice(list(point))]
    for name, value in example.items():
        document["symbols"][name]["example"] = value
    return document, point
