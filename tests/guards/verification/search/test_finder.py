import pytest

from shapegate.frontends import parse
from shapegate.guards.verification.checker.replay import Goal, replay
from shapegate.guards.verification.search.finder import find_record

# Premises, a goal that follows from them, and one like it that does not.
CASES = {
    "residues": ("h % 4 in (0, 3)", "(h + 1) // 2 == 2 * ((h + 3) // 4)", "(h + 1) // 2 == 2 * (h // 4)"),
    "negative constant divisors": ("n >= 1", "n // -2 == -((n + 1) // 2)", "n // -2 == -(n // 2)"),
    "related products": (
        "h >= 1; w >= 1; ((h + 3) // 4) * w <= 1000",
        "h * w <= 4000",
        "h * w <= 3999",
    ),
    "exact quotients": ("a >= 1; b >= 1; s == a * b", "s // a == b and s % b == 0", "s // (a + 1) == b"),
    "short circuits": ("n >= 0", "n == 0 or 0 % n == 0", "0 % n == 0 or n == 0"),
    "cases": ("a == 1 or a == b; b >= 1", "max(a, b) == b", "min(a, b) == 1"),
    "rounding up": ("b >= 5", "(2 * b - 1) // b == 1", "(2 * b - 6) // b == 1"),
    "cofactors": ("m >= 1; b >= 1; 64 * b % m == 0; m <= b", "64 * b // (64 * b // m) == m", "b % m == 0"),
    "divisors of a constant": ("a >= 16; v >= 2; a * v == 1024", "a // 8 * v == 128", "a % 32 == 0"),
    "bounds of a solved symbol": ("a >= 0; a != 0; a != 1; b >= 1; b + a == 8", "b <= 6", "b <= 5"),
    "equal quotients": (
        "h >= 5; k >= 0; w >= 1; (h + 3) // 4 * w <= 99; (k + 3) // 4 == (h + 3) // 4",
        "k >= 5 and (k + 1) // 2 * w <= 198",
        "k * w <= 395",
    ),
    "floats at each value": ("1 <= n <= 2000", "math.ceil(n / 2) == (n + 1) // 2", "int(n * (120 / n)) == 120"),
    "two small ranges": ("1 <= a <= 6; 1 <= b <= 200", "math.floor(b / a) == b // a", "round(b / a) == b // a"),
    "a divisor of the divisor": ("c >= 1; m >= 1; m % c == 0", "n % m % c == n % c", "n % c % m == n % m"),
    "forty halvings": (f"{'(' * 40}n{' + 1) // 2' * 40} >= 2", "n > 2**40", "n > 2**40 + 1"),
    "ceilings by negation": (
        "(b * ((n + 1) // 2)) % 3 == 0",
        "(b * -(-n // 2)) % 3 == 0 and b * -(-(b + n) // 8) == b * ((b + n - 1) // 8 + 1)",
        "(b * (n // 2)) % 3 == 0",
    ),
    "contradictions": ("a > b; b > c", "not c > a", "c > a"),
}


@pytest.mark.parametrize(("given", "true", "false"), CASES.values(), ids=CASES)
def test_it_proves_what_follows_and_no_more(given, true, false):
    *premises, true, false = (a.term for a in parse("\n".join([*given.split("; "), true, false])).assertions)
    goals = [Goal(true, len(premises)), Goal(false, len(premises))]
    assert replay(premises, goals, find_record(premises, goals, (), {})) == {0}
