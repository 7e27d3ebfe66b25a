"""Whatever a user types means the same at every door, and a contract's file keeps its own fixed reading."""

import itertools
import json
import math
import random

import pytest
from random_sources import python_expression

from shapegate.frontends import Reasoner, parse, parse_condition
from shapegate.guards import InputError, assume
from shapegate.guards.contracts import Contract, Region, make_contract, sizes
from shapegate.guards.syntax.parser import parse_expression, parse_stored
from shapegate.guards.syntax.writer import write
from shapegate.solver import evaluate, holds, symbol

resolve = {name: symbol(name) for name in ("x", "y", "NaN")}.get
NAMES = {"math": math, "float32": float, "negative_pow": pow}


def trace_of(*asserts, tensor="x"):
    return parse(json.dumps({"inputs": {tensor: ["n"]}, "asserts": ["n <= 20", *asserts]}))


def admitted(contract, tensor="x"):
    saved = Contract.from_json(json.loads(json.dumps(contract.to_json())))
    return [n for n in range(25) if saved.check({tensor: [n]}).admitted]


@pytest.mark.parametrize(
    "text",
    [
        "n & 7 == 0",
        "n << 1 > 9",
        "n >> 2",
        "(n > 3) ^ (n > 9)",
        "2 ** (n - 3) < 1",
        "2 ** (n - 3) not in range(1, 9)",
        "math.prod([n, n]) + (n > 4) < 50",
        "float32(n / 4) < 2.5",
        "negative_pow(n + 1, -1) > 0.2",
    ],
)
def test_every_door_reads_the_same(text):
    expected = [n for n in range(21) if eval(text, NAMES | {"n": n})]
    assert admitted(make_contract(trace_of(text), z3=False)) == expected
    assert admitted(make_contract(trace_of(), [text], z3=False)) == expected
    assert list(sizes(make_contract(trace_of()), "n", region=Region(where=[text])).sizes) == expected
    claim = parse_condition(text, trace_of())
    assert [n for n in range(21) if holds(claim, {"n": n})] == expected
    pinned = [Reasoner({"n": [n, n]}, z3=False) for n in range(21)]
    assert [n for n in range(21) if pinned[n].entails(text).verdict == "implied"] == expected


@pytest.mark.parametrize("size", ["input.1.shape[0]", "'input.1'.size(-1)", "min(n, Infinity)"])
def test_an_assumption_names_a_size_as_people_do(size):
    assert admitted(make_contract(assume(trace_of(tensor="input.1"), [f"{size} < 3"])), "input.1") == [0, 1, 2]


def test_what_is_typed_keeps_its_value_when_stored():
    rng = random.Random(5)
    for _ in range(400):
        source = python_expression(rng, rng.choice([2, 3]))
        typed = parse_expression(source, resolve, sort="bool")
        [text], definitions = write([typed])
        names = {"x": symbol("x"), "y": symbol("y")}
        for name, meaning in definitions.items():
            names[name] = parse_stored(meaning, names.get)
        stored = parse_stored(text, names.get, "bool")
        for x, y in itertools.product((-2, 0, 1, 5), (-1, 0, 3)):
            assert evaluate(stored, {"x": x, "y": y}) == evaluate(typed, {"x": x, "y": y}), source


def outline(term):
    return f"{term.op}({' '.join(map(outline, term.args))})" if term.args else str(term.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x ** y", "pow(x y)"),
        ("x ** -1", "pow(x -1)"),
        ("x ** 0.5", "float_pow(float(x) 0.5)"),
        ("x / y", "truediv(x y)"),
        ("max(x, 1.5, y)", "max(max(float(x) 1.5) float(y))"),
        ("x if True else 0.5", "ite(True float(x) 0.5)"),
        ("True and x > 1", "and(True gt(x 1))"),
        ("(x > 1) == (y > 1)", "eq(gt(x 1) gt(y 1))"),
        ("0 < x <= y", "and(lt(0 x) le(x y))"),
        ("x in range(3, 9, 2)", "and(ge(x 3) lt(x 9) eq(mod(x 2) 1))"),
        ("x not in ()", "not(in(x))"),
        ("math.floor(x) + round(float32(y))", "add(x round(float32(float(y))))"),
        ("NaN < Infinity", "lt(NaN inf)"),
        ("x ** 300 < 2**5000 - 2**5000", "lt(pow(x 300) 0)"),
    ],
)
def test_format_1_gives_the_terms_that_it_always_gave(text, expected):
    assert outline(parse_stored(text, resolve)) == expected


@pytest.mark.parametrize(
    "text", ["x << 1", "x & 7", "+x", "not x", "x and y", "(x > 1) + 1", "math.pi", "float('inf')", "max([x, y])"]
)
def test_format_1_stays_strict(text):
    parse_expression(text, resolve)
    with pytest.raises(InputError):
        parse_stored(text, resolve)


def test_the_service_reads_the_same(client):
    trace = {"inputs": {"x": ["n"]}, "asserts": ["n <= 40"]}
    contract = client.post("/v1/contract", params={"assume": "n & 7 == 0"}, json=trace).json()
    question = {"contract": contract, "axis": "n", "where": ["n << 1 > 32"]}
    assert client.post("/v1/sizes", json=question).json()["sizes"] == [24, 32, 40]
    question = {"trace": {"asserts": ["n & 7 == 0"]}, "claim": "(n << 1) & 15 == 0"}
    assert client.post("/v1/entails", json=question).json()["verdict"] == "implied"
