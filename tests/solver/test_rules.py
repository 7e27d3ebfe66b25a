"""Every rule is stated, fires on an example, and is sound there and on random traces. Wrong rules are caught."""

import json
import re

import pytest
from random_traces import random_trace
from rule_audit import CLAIMS, audit, recording

from shapegate.frontends import parse
from shapegate.guards import minimize, verify
from shapegate.solver.knowledge.bounds import ATOM_BOUNDS, bounds
from shapegate.solver.knowledge.rule_set import RULE_SETS
from shapegate.solver.knowledge.signs import SIGN_RULES
from shapegate.solver.rewrite.division import BY_CONSTANT, BY_POLYNOMIAL, quotient_by_constant
from shapegate.solver.rewrite.floats import OPAQUE

RULES = {rule.__name__: rule for family in RULE_SETS.values() for rule in family.rules}
ANY, NATURAL, POSITIVE, SMALL, AROUND_ZERO = (None, None), (0, None), (1, None), (1, 24), (-12, 12)

# For each rule: the range of every symbol, and assertions that make it fire.
EXAMPLES = {
    "quotient_bounds": (AROUND_ZERO, "a // b <= 12"),
    "choice_bounds": (ANY, "abs(a) >= 0"),
    "root_and_power_bounds": (SMALL, "math.isqrt(a) + 2 ** b >= 3"),
    "float_bounds": (SMALL, "math.floor(a * 0.7) <= 16"),
    "shift_to_lower_bounds": (POSITIVE, "a * b + c >= a + b"),
    "multiply_signs": (ANY, "max(a * a, b) >= 0"),
    "try_each_option": (NATURAL, "min(max(a, b), a + b) == c"),
    "relax_an_atom": (NATURAL, "8 * ((a + b) // 8) <= a + b"),
    "bound_a_root": ((0, 5000), "math.isqrt(a) ** 2 <= a"),
    "take_out_multiples": (ANY, "(4*a + b) // 4 > c"),
    "make_dividend_rise": (ANY, "-a // 4 > b"),
    "cancel_gcd": (ANY, "(2*a + 1) // 6 > b"),
    "merge_divisions": (ANY, "(a // 2 + 1) // 3 > b"),
    "quotient_is_constant": (SMALL, "a // 25 + a < b"),
    "use_residues": (NATURAL, "a % 4 in (0, 1); a // 2 > b"),
    "take_out_polynomial_multiples": (SMALL, "(a*b + c) // b > 7"),
    "cancel_factor": (SMALL, "(a*c) // (b*c) > 3"),
    "divide_by_exact_quotient": (SMALL, "a % 4 == 0; a % b == 0; (3*a) // (a // b) > c"),
    "divide_by_a_known_factor": (SMALL, "a * b == 24; 24 // b > c"),
    "take_out_known_multiples": (SMALL, "a % b == 0; (c % a) % b == c % b"),
    "small_quotient": (POSITIVE, "a // (a + b) < c"),
    "known_order": (NATURAL, "min(a, a + b) > c"),
    "drop_dominated_option": (NATURAL, "max(max(a, b), b + 1) == c"),
    "take_out_common_scale": (ANY, "max(2*a, 4*b) == c"),
    "choice_is_extreme": (ANY, "(a if a < b else b) == c"),
    "branches_agree": (ANY, "(a if a == b else b) == c"),
    "fold_constants": (SMALL, "a == 3; math.isqrt(a + 6) == b"),
    "expand_power": (ANY, "a ** 2 > b"),
    "round_a_ratio": (AROUND_ZERO, "int(a / 3) == b"),
    "round_a_root": (SMALL, "int(math.sqrt(a)) == b"),
    "root_of_a_square": (AROUND_ZERO, "math.isqrt(4*a*a) == b"),
    "read_off_residues": (ANY, "(a + 3) % 8 < 2"),
    "solve_by_period": (ANY, "a // 2 + a // 3 > 10"),
    "bisect_monotone": (NATURAL, "a * a * a > 1000"),
    "try_every_value": (SMALL, "24 % a == 0"),
    "decide_by_range": (NATURAL, "a * b != 12; a * b + 1 != 13 or a < b"),
    "stay_below_a_product": ((5, 90), "((a + 1) // 2) * b <= 1000; ((a + 3) // 4) * b <= 850"),
    "invert_division": (ANY, "(a + b) // 4 == 3"),
    "multiply_out_divisor": (SMALL, "b > 0; c >= 1; a // b >= c"),
    "sign_of_a_product": (NATURAL, "a * b > 0"),
    "solve_one_symbol": (ANY, "a // 2 + a > 9"),
    "split_a_float_equation": ((-6000, 6000), "a * 0.1 == 70.0"),
    "split_a_choice": (ANY, "max(a, b) <= c"),
    "decide_by_proof": (POSITIVE, "a * b + c != a + b"),
    "replace_atoms": (ANY, "a + b < c; a == 2 * b"),
    "use_equations": (SMALL, "a * b == 12; a * b * c > 30"),
    "solve_for_a_symbol": (ANY, "a % 4 == 1; a // 4 == 2 * b"),
    "remainder_is_small": (ANY, "a <= b; a // 7 <= b // 7"),
    "extreme_bounds_its_options": (ANY, "max(a, b) * max(c, d) <= 9; a * c <= 9; a >= 0; c >= 0"),
    "rounding_stays_close": ((1, 130), "a <= b; math.floor(a * 0.7) < b"),
    "floats_compare_like_fractions": ((1, 130), "a <= b; a * 0.7 < b"),
    "steps_keep_order": ((1, 130), "a <= b; math.floor(a * 0.7) <= math.floor(b * 0.7)"),
    "cancel_a_term": (POSITIVE, "a * b + c <= 1000; a * b <= 1000"),
    "bound_each_atom": (ANY, "(a - 3) * (a - 3) + 1 >= min(b, 0)"),
    "by_divisor": (POSITIVE, "a * b == 64; b <= 7; a % 4 == 0"),
    "by_disjunct": (ANY, "a < b or a < c; b <= d; c <= d; a < d"),
    "by_choice": (ANY, "b != 0; abs(a // b) <= abs(a)"),
    "by_segment": (ANY, "a*a <= b*b; b*b <= c*c; c*c <= a*a; a*a + b*b == 2*c*c"),
    "by_value": (ANY, "1 <= a <= 3; (6 * b) % a == 0"),
    "by_residue": (ANY, "(a * a + a + 2 * b) % 2 == 0"),
    "by_half": (NATURAL, "a * a + b * b >= a + b"),
}


def example_trace(limits, assertions):
    symbols = {name: dict(zip(("min", "max"), limits, strict=True)) for name in re.findall(r"\b[a-d]\b", assertions)}
    return parse(json.dumps({"symbols": symbols, "asserts": assertions.split("; ")}))


def minimize_example(limits, assertions):
    minimize(example_trace(limits, assertions), z3=False)


def test_every_rule_has_a_statement_an_example_and_a_meaning():
    assert EXAMPLES.keys() == RULES.keys()
    assert CLAIMS.keys() == RULE_SETS.keys()
    assert all(rule.__doc__ and "\n" not in rule.__doc__ for rule in RULES.values())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_rule_fires_and_is_sound(name):
    with recording(limit=4) as uses:
        minimize_example(*EXAMPLES[name])
    assert {audit(use) for use in uses[name]} == {"sound"}


def test_rules_are_sound_on_random_traces():
    verdicts = {}
    for seed in range(120):
        document, centre = random_trace(seed)
        if len(centre) <= 3:
            document["symbols"] = {name: {"min": value - 6, "max": value + 3} for name, value in centre.items()}
            with recording(limit=2) as uses:
                minimize(parse(json.dumps(document)), z3=False)
            for name, found in uses.items():
                verdicts.setdefault(name, set()).update(audit(use, z3=False) for use in found)
            assert not [name for name, found in verdicts.items() if "unsound" in found], seed
    assert sum("sound" in found for found in verdicts.values()) > len(RULES) / 2


def split_a_sum(facts, n, d):
    """(a + b) // d == a // d + b // d."""
    first = n.algebra.intern(n.terms[:1], 0)
    return quotient_by_constant(facts, first, d) + quotient_by_constant(facts, n - first, d) if n.terms[1:] else None


def small_dividends_vanish(facts, n, d):
    """n // d == 0 if n < d, which forgets negative n."""
    return n.algebra.const(0) if bounds(facts, n)[1] < bounds(facts, d)[0] else None


def products_are_natural(proof, poly):
    """a*b >= 0."""
    return (poly.const == 0 and [len(monomial) for monomial, _ in poly.terms] == [2]) or None


def floats_are_exact(facts, op, args):
    """floor(a * (k / a)) == k."""
    return facts.algebra.const(120) if op == "floor" else None


def quotients_are_smaller(facts, atom):
    """n // d <= n, which forgets negative d."""
    return (-100, bounds(facts, atom.args[0])[1]) if atom.kind == "floordiv" else None


@pytest.mark.parametrize(
    ("family", "rule", "example"),
    [
        (BY_CONSTANT, split_a_sum, (NATURAL, "(a + b) // 4 > c")),
        (BY_POLYNOMIAL, small_dividends_vanish, (AROUND_ZERO, "a < 3; b > 3; a // b < c")),
        (OPAQUE, floats_are_exact, ((59, 240), "math.floor(a * (120 / a)) >= b")),
        (ATOM_BOUNDS, quotients_are_smaller, ((-12, 3), "a // b <= 3")),
        (SIGN_RULES, products_are_natural, (ANY, "a * b >= 0")),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_wrong_rule_is_caught(family, rule, example, monkeypatch):
    monkeypatch.setattr(family, "rules", [rule, *family.rules])
    monkeypatch.setattr(
        "shapegate.solver.knowledge.signs._fails_at", lambda *_: False
    )  # it would shield a wrong sign rule
    with recording(limit=4) as uses:
        minimize_example(*example)
    assert "unsound" in {audit(use) for use in uses[rule.__name__]}
    trace = example_trace(*example)
    assert verify(trace, minimize(trace)).verdict == "wrong"


def test_what_z3_cannot_decide_is_not_called_sound():
    with recording(limit=4) as uses:
        minimize_example((1, 10**6), "a <= b; math.floor(a * 0.7) <= math.floor(b * 0.7)")
    assert {audit(use) for use in uses["steps_keep_order"]} == {"unknown"}
