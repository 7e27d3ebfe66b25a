import math
import random

import pytest
from random_sources import python_expression

from shapegate.frontends import parse, parse_condition
from shapegate.guards import InputError, LimitError
from shapegate.guards.syntax.functions import Function
from shapegate.guards.syntax.parser import parse_expression, parse_value
from shapegate.guards.syntax.values import Mixed, arithmetic, truth
from shapegate.solver import apply, evaluate, not_, symbol, to_python

resolve = {name: symbol(name) for name in ("x", "y", "é")}.get


def python_value(source, point):
    try:
        return eval(source, {"math": math, **point})
    except (ArithmeticError, ValueError):
        return None


def our_value(value, point):
    if not isinstance(value, Mixed):
        return evaluate(value, point)
    is_int = evaluate(value.is_int, point)
    return None if is_int is None else evaluate(value.integer if is_int else value.floating, point)


def check_against_eval(seed, rounds):
    rng = random.Random(seed)
    for _ in range(rounds):
        source = python_expression(rng, rng.choice([2, 3, 4]))
        value, condition = parse_value(source, resolve), parse_expression(source, resolve, sort="bool")
        for _ in range(5):
            huge = [] if "** x" in source else [2**53 + 1, 10**400]
            point = {"x": rng.choice([*range(-3, 8), *huge]), "y": rng.randint(-2, 3)}
            theirs, ours = python_value(source, point), our_value(value, point)
            assert ours == theirs or (ours != ours and theirs != theirs), (source, point)
            assert isinstance(ours, float) == isinstance(theirs, float), (source, point)
            assert evaluate(condition, point) == (None if theirs is None else bool(theirs)), (source, point)


def test_values_types_and_undefinedness_match_eval():
    check_against_eval(seed=1, rounds=700)


@pytest.mark.parametrize("places", [-20, -2, -1, 0, 1, 2, 7, 30])
def test_rounding_to_places_is_exact(places):
    rng = random.Random(places)
    for source in (f"round(x / y, {places})", f"round(x, {places})"):
        term = parse_expression(source, resolve)
        for _ in range(150):
            x = rng.choice([rng.randint(-3000, 3000), rng.randint(-50, 50) * 5, rng.getrandbits(rng.randint(1, 99))])
            point = {"x": x, "y": rng.choice([1, 2, 8, 10, 1000, 7, 10**9, 10**31])}
            assert evaluate(term, point) == python_value(source, point), point


def test_floats_are_not_reals():
    term = parse_expression("math.floor(x * (120 / x)) == 120", resolve)
    assert [evaluate(term, {"x": x}) for x in (87, 88)] == [True, False]


@pytest.mark.parametrize(
    "source", ["2 <= x <= 64", "x % 8 == 0 and (y > 1 or x != y)", "x not in (1, 2)", "math.ceil(x / 2) < math.inf"]
)
def test_plain_conditions_keep_their_form(source):
    assert to_python(parse_expression(source, resolve, sort="bool")) == source


def test_everything_that_is_printed_can_be_read_back():
    x = symbol("x")
    shared = x
    for _ in range(100):
        shared = (shared + shared // x) % 1009
    single = apply("floor", apply("float32", apply("float32", apply("float", x)) * 0.7))
    assert ":=" in to_python(shared)
    for term in (shared, single, apply("pow", 2, x)):
        again = parse_expression(to_python(term), resolve, sort="int")
        for value in (1, 10, 2**10 + 1):
            assert evaluate(again, {"x": value}) == evaluate(term, {"x": value})


def test_a_value_of_changing_type_needs_a_sort():
    with pytest.raises(InputError, match=r"wrap it in int\(\)"):
        parse_expression("2 ** x", resolve)
    term = parse_expression("2 ** x", resolve, sort="int")
    assert [evaluate(term, {"x": x}) for x in (3, -1)] == [8, None]


def test_hooks_add_references_and_functions():
    references = {"L['x'].size()[2]": symbol("h"), "x.shape[-1]": symbol("w")}
    functions = {
        "torch.FloorDiv": Function(lambda a, b: arithmetic("floordiv", a, b), 2, 2),
        "~": Function(lambda a: not_(truth(a))),
    }
    term = parse_expression(
        '~(torch.FloorDiv(L["x"].size( )[2], 2) > x.shape[-1])', references.get, functions=functions
    )
    assert to_python(term) == "not (h // 2 > w)"


def test_a_claim_finds_symbols_by_name_label_or_tensor_syntax():
    names = ("x_size2", "x_stride0", "x_storage_offset", "min")
    trace = parse("".join(f"(declare-const {name} Int)" for name in names))
    claim = parse_condition("x.shape[2] + x.size(2) + x.stride()[0] + x.storage_offset() > min(min, min_)", trace)
    assert to_python(claim) == "x_size2 + x_size2 + x_stride0 + x_storage_offset > min(min_, min_)"
    with pytest.raises(InputError, match=r"'x\.shape\[3\]' is not a known symbol"):
        parse_condition("x.shape[3] > 0", trace)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("  é + z", "column 7: unknown symbol 'z'"),
        ("x > 1\r-y > 2", "line 2, column 1: invalid syntax"),
        ("(x +  # why\n z)", "line 2, column 2: unknown symbol"),
        ("x = 1", "column 3: .*equality is written =="),
        ("x > 1 && y", "write 'and'"),
        ("assert x", "leave out 'assert'"),
        ("(x + 1", "column 1: .*never closed"),
        ("x ^ 2", r"a power is written \*\*"),
        ("1 + floor(x)", "column 5: unknown function 'floor'; write math.floor"),
        ("__import__('os').system('true')", "not a known symbol"),
        ("x.__class__", "not a known symbol"),
        ("[a for a in (1, 2)]", "not supported"),
        ("(lambda: 1)()", "not a known symbol"),
        ("x == 'a'", "column 6: .*not supported"),
        ("(z := 1)", "not supported"),
        ("x is y", "use =="),
        ("x in (1)", r"written \(1,\)"),
        ("min(x)", "several arguments"),
        ("abs(x, y)", "takes 1 argument, not 2"),
        ("round(x, ndigits=1)", "keyword"),
        ("round(x, y)", "must be a constant"),
        ("math.isqrt(x / 2)", "expected an integer"),
        ("(x / 2) ** y", "constant exponent"),
        ("x \0", "null"),
        ("x + \ud800", "invalid character"),
        (" ", "there is none"),
    ],
)
def test_errors_say_what_and_where(source, error):
    with pytest.raises(InputError, match=error):
        parse_expression(source, resolve)


@pytest.mark.parametrize(
    "source",
    [
        *["x ** 100000", "9 ** 9 ** 9", "1 << 10 ** 12", "round(x, -10 ** 9)", "2 ** 4000 * 2 ** 4000"],
        *["9" * 2000, "9" * 5000, "0x" + "f" * 5000, "(" * 300 + "x" + ")" * 300, "-" * 100_000 + "x"],
        *["x" + " + x" * 2500, "x" + " + x" * 50_000, "x" + " " * 2_000_000],
    ],
    ids=lambda source: source[:20],
)
def test_limits(source):
    with pytest.raises(LimitError, match="limit"):
        parse_expression(source, resolve)


def test_long_sums_and_long_mixtures_are_read():
    assert evaluate(parse_expression("x" + " + x" * 1500, resolve), {"x": 2}) == 3002
    source = "int(" + " + ".join(f"max({n}, x / 2)" for n in range(200)) + ")"
    assert evaluate(parse_expression(source, resolve), {"x": 101}) == python_value(source, {"x": 101})
