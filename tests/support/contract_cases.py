"""Contracts for tests, and random rules whose meaning is Python's own `eval` of their text."""

import itertools
import json
import math

from shapegate.frontends import parse
from shapegate.guards import Symbol, Tensor
from shapegate.guards.contracts import Contract, Rule, make_contract

IMAGE_TRACE = {
    "inputs": {"x": {"dtype": "float32", "shape": ["b", 3, "h", "w"]}},
    "asserts": ["b >= 1", "b <= 32", "h % 16 == 0", "w % 16 == 0", "h >= 32", "w >= 32"],
    "outputs": {"y": {"dtype_of": "x", "shape": ["b", "h // 16", "w // 16"]}},
}
AWKWARD_NAMES = [
    'a"b\\',
    "it's",
    "x\n#error\nimport os",
    "*/ ??/",
    "|) (assert false) ;",
    "$(touch injected) `id`",
    "größe:0",
    "input.1",
    "",
    "inputs",
]


def from_trace(trace=IMAGE_TRACE, assumptions=(), **changes):
    return make_contract(parse(json.dumps(trace | changes)), assumptions)


def written(inputs, guards=(), outputs=None, **more):
    """A contract as a person would write it, with its guards just as given."""

    def tensors(entries):
        return {name: entry if isinstance(entry, dict) else {"shape": entry} for name, entry in entries.items()}

    document = {"format": 1, "basis": "model", "inputs": tensors(inputs), "outputs": tensors(outputs or {})}
    return Contract.from_json(document | {"guards": [{"expr": guard} for guard in guards]} | more)


def on_integers(condition, outputs=(), names="xyz"):
    """A contract of one term over plain integers."""
    symbols = {name: Symbol(name) for name in names}
    tensors = {"out": Tensor(tuple(outputs))} if outputs else {}
    return Contract({}, (Rule(condition),), tensors, symbols, "model", {name: name for name in names})


def random_rules(rng, names="ab"):
    """One to three rules of the kinds that models have, and some that are worse."""
    forms = [
        "{a} % {m} == {r}", "{a} % {m} in (0, {r})", "{a} >= {n}", "{a} <= {n} + 8", "{a} != {n}", "{a} == {b}",
        "{a} == {m} * {b} + {r}", "{a} * {b} <= {n} * {m}", "{a} * {b} % {m} == 0", "{a} + {b} >= {n}",
        "({a} + {r}) // {m} == {b} // 2", "{a} == {b} or {a} == 1 or {b} == 1", "{a} % {b} == {r}",
        "{a} * {b} == {n} * {m}", "math.isqrt({a}) ** 2 == {a}", "math.floor({a} * 0.3) == {b}",
        "max({a}, {b}) - min({a}, {b}) <= {r}", "{n} // ({a} - {r}) >= {b} - 3",
    ]  # fmt: skip
    rules = []
    for _ in range(rng.randint(1, 3)):
        (a, b), m = rng.sample(names, 2), rng.randint(2, 6)
        rules.append(rng.choice(forms).format(a=a, b=b, m=m, r=rng.randrange(m), n=rng.randint(1, 14)))
    return rules


def valid_shapes(rules, limit, names="ab"):
    """By brute force, with every size up to the limit."""
    code = compile(" and ".join(f"({rule})" for rule in rules), "rules", "eval")
    found = set()
    for shape in itertools.product(range(limit + 1), repeat=len(names)):
        try:
            found |= {shape} if eval(code, {"math": math, **dict(zip(names, shape, strict=True))}) else set()
        except ZeroDivisionError:
            continue
    return found


def boxed(rules, limit, names="ab", outputs=None):
    """The contract of a tensor `x` whose valid shapes are `valid_shapes(rules, limit, names)`."""
    return written({"x": list(names)}, rules, outputs, symbols={name: {"max": limit} for name in names})
