"""Each kind of question that shape reasoning meets, answered without z3 and checked by Python's `eval`."""

import json
import random

import pytest
from python_source import conjunction, value_of

from shapegate.frontends import parse, parse_condition
from shapegate.guards import entails

ANY, NATURAL, POSITIVE, SIZE = (None, None), (0, None), (1, None), (1, 10**6)
MANY = [f"x{i}" for i in range(300)]
CHAIN = [f"x{i} <= x{i + 1}" for i in range(299)]
TOTAL = " + ".join(MANY)

# The range of every symbol, assumptions, a claim that they imply, and one that they do not.
CASES = [
    (ANY, ["a <= b", "b < c", "c <= d"], "a < d", "a + 1 < d"),
    (ANY, ["2*a <= 3*b", "5*b <= 2*c", "c <= 10"], "a <= 6", "a <= 5"),
    (ANY, ["a + b <= c", "c + d <= a", "d >= 0"], "b <= 0", "b < 0"),
    (ANY, CHAIN, "x0 <= x299", "x0 < x299"),
    (ANY, CHAIN, "x10 <= x200", "x200 <= x10"),
    (ANY, [step.replace("<=", "<") for step in CHAIN], "x0 + 299 <= x299", "x0 + 300 <= x299"),
    (NATURAL, ["a <= b", "b <= c"], "a*d <= c*d", "a*d < c*d"),
    (NATURAL, ["a <= b", "c <= d"], "a*c <= b*d", "a*d <= b*c"),
    (ANY, ["a <= b"], "a // 7 <= b // 7", "a % 7 <= b % 7"),
    (POSITIVE, ["a <= b"], "a // k <= b // k", "a // k < b // k"),
    (POSITIVE, ["a <= b"], "n // a >= n // b", "n // a <= n // b"),
    # Padding to a multiple.
    (NATURAL, [], "(n + -n % 8) % 8 == 0", "(n + 8 - n % 8) - n < 8"),
    (NATURAL, [], "(n + 31) // 32 * 32 - n == (32 - n % 32) % 32", "(n + 31) // 32 * 32 - n == 32 - n % 32"),
    (POSITIVE, [], "n <= (n + k - 1) // k * k < n + k", "n < (n + k - 1) // k * k"),
    (POSITIVE, [], "(n + (k - n % k) % k) % k == 0", "(n + k - n % k) // k == -(-n // k)"),
    (POSITIVE, [], "-(-n // k) == (n + k - 1) // k", "-(-n // k) == n // k + 1"),
    (POSITIVE, ["n % k == 0"], "(n + k - 1) // k == n // k", "(n + k) // k == n // k"),
    (NATURAL, ["n % 12 == 0"], "n // 4 % 3 == 0", "n // 4 % 2 == 0"),
    (NATURAL, ["a % 8 == 0", "b % 4 == 0"], "(a + b) % 4 == 0", "(a + b) % 8 == 0"),
    # Remainders by a symbol.
    (POSITIVE, [], "0 <= n % k < k", "n % k < n"),
    (POSITIVE, [], "(a*k + b) % k == b % k", "(a*k + b) % k == b"),
    (POSITIVE, [], "n % k % k == n % k", "n % (2*k) == n % k"),
    (POSITIVE, ["n < k"], "n % k == n", "k % n == 0"),
    (POSITIVE, ["n % k == 0"], "n // k * k == n and k <= n", "k < n"),
    (POSITIVE, ["n % k == 0"], "(n * a) % k == 0", "(n + a) % k == 0"),
    (POSITIVE, [], "n // a // b == n // (a*b)", "n // a * b == n * b // a"),
    (POSITIVE, ["n % (a*b) == 0"], "n % a == 0", "n % (a + b) == 0"),
    (POSITIVE, [], "n % (a*b) % a == n % a", "n % a % b == n % b"),
    (POSITIVE, [], "a // k + b // k <= (a + b) // k", "a // k + b // k == (a + b) // k"),
    # min and max.
    (ANY, [], "min(a, b) + max(a, b) == a + b", "min(a, b) < max(a, b)"),
    (ANY, [], "max(a, min(b, c)) == min(max(a, b), max(a, c))", "max(a, min(b, c)) == min(max(a, b), c)"),
    (ANY, ["b <= c"], "b <= min(max(a, b), c) <= c", "min(max(a, b), c) <= a"),
    (ANY, [], "abs(a + b) <= abs(a) + abs(b)", "abs(a + b) == abs(a) + abs(b)"),
    (NATURAL, [], "min(a*c, b*c) == min(a, b) * c", "min(a*c, b) == min(a, b) * c"),
    (NATURAL, [], "max(a, b) // 2 == max(a // 2, b // 2)", "max(a, b) % 2 == max(a % 2, b % 2)"),
    (NATURAL, [], "max(0, n - 512) + min(n, 512) == n", "max(1, n - 512) + min(n, 512) == n"),
    # Negative divisors.
    (ANY, [], "n // -4 == -n // 4", "n // -4 == -(n // 4)"),
    (ANY, [], "-4 < n % -4 <= 0", "n % -4 == -(n % 4)"),
    (ANY, ["k < 0"], "k < n % k <= 0", "n % k >= 0"),
    (ANY, ["k != 0"], "n // k * k + n % k == n", "n // k * k <= n"),
    (ANY, ["k != 0"], "abs(n % k) < abs(k)", "abs(n // k) == abs(n) // abs(k)"),
    # Truncation.
    (SIZE, ["a >= b"], "int((a - b) / 2) == (a - b) // 2", "int((b - a) / 2) == (b - a) // 2"),
    (SIZE, [], "int((a - b) / 3) == -int((b - a) / 3)", "int((a - b) / 3) <= (a - b) // 3"),
    (SIZE, [], "int(a / b) == a // b", "int(-a / b) == -a // b"),
    (SIZE, [], "math.ceil(a / b) == (a + b - 1) // b", "math.ceil(a / b) == a // b + 1"),
    # Float rounding.
    (SIZE, [], "math.floor(n * 0.5) == n // 2", "math.floor(n * 0.7) == 7 * n // 10"),
    (SIZE, [], "math.floor(n * 0.1) == n // 10", "math.floor(n / 49 * 49) == n"),
    (SIZE, [], "n // 2 <= round(n / 2) <= (n + 1) // 2", "round(n / 2) == (n + 1) // 2"),
    (SIZE, [], "0 <= int(n * 0.7) < n", "0 < int(n * 0.7)"),
    (SIZE, [], "int(n * 1.1) >= n", "int(n * 1.1) > n"),
    (SIZE, [], "n * 0.7 < n", "n * 0.1 * 10 == n"),
    (SIZE, ["a <= b"], "math.floor(a * 0.7) <= math.floor(b * 0.7)", "math.floor(a * 0.7) < math.floor(b * 0.7)"),
    (SIZE, [], "int(math.sqrt(n * n)) == n", "int(math.sqrt(n)) ** 2 == n"),
    (NATURAL, [], "math.isqrt(4 * n * n) == 2 * n", "math.isqrt(2 * n * n) == n"),
    ((0, 2**53), [], "int(float(n)) == n", "int(float(n + 1)) == n + 1"),
    # Sums of hundreds of symbols.
    (NATURAL, [], f"({TOTAL}) // 4 <= {TOTAL}", f"({TOTAL}) // 4 < {TOTAL}"),
    (NATURAL, [f"{TOTAL} <= 100"], "x7 + x8 <= 100", "x7 + x8 < 100"),
    ((1, 8), [], f"300 <= {TOTAL} <= 2400", f"{TOTAL} < 2400"),
    ((1, 8), [], f"(2 * ({TOTAL})) % 2 == 0", f"{TOTAL} != 1777"),
    (POSITIVE, [], f"({TOTAL}) * k % k == 0", f"({TOTAL}) % k == 0"),
]


def names_in(sources):
    return sorted({name for source in sources for name in compile(source, "", "eval").co_names} - NOT_SYMBOLS)


NOT_SYMBOLS = {"math", "floor", "ceil", "sqrt", "isqrt", "min", "max", "abs", "int", "float", "round"}


@pytest.mark.parametrize(("limits", "assumed", "true", "false"), CASES, ids=[case[2][:50] for case in CASES])
def test_claims_are_decided_without_z3(limits, assumed, true, false):
    low, high = limits
    names = names_in([*assumed, true, false])
    trace = parse(json.dumps({"symbols": {name: {"min": low, "max": high} for name in names}, "asserts": assumed}))

    assert entails(trace, parse_condition(true, trace), z3=False).verdict == "implied"
    rng = random.Random(0)
    for _ in range(300):
        point = {name: rng.randint(-20 if low is None else low, min(high or 40, 40)) for name in names}
        assert value_of(true, point) or not value_of(conjunction(assumed), point)

    answer = entails(trace, parse_condition(false, trace), z3=False)
    assert answer.verdict == "not-implied"
    assert all((low is None or low <= n) and (high is None or n <= high) for n in answer.counterexample.values())
    assert value_of(conjunction(assumed), answer.counterexample)
    assert not value_of(false, answer.counterexample)
