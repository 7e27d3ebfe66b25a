"""Polynomial arithmetic, factoring and elimination, against evaluation and brute force."""

import itertools
import math
import random

from shapegate.solver.algebra.budget import Budget
from shapegate.solver.algebra.factors import divide, factor
from shapegate.solver.algebra.polynomial import Algebra
from shapegate.solver.algebra.valuation import Valuation
from shapegate.solver.search.fourier_motzkin import eliminate


def symbols(count):
    algebra = Algebra()
    return [algebra.symbol(f"x{number}") for number in range(count)]


def linear(rng, atoms):
    total = atoms[0].poly.algebra.const(rng.randint(-6, 6))
    for atom in rng.sample(atoms, rng.randint(1, 2)):
        total += atom.poly * rng.choice([-3, -2, -1, 1, 1, 2, 5])
    return total


def test_arithmetic_division_and_factoring_keep_the_value():
    rng, atoms = random.Random(0), symbols(3)
    for _ in range(400):
        at = Valuation({atom: rng.randint(-50, 50) for atom in atoms}).of
        a, b, c = (linear(rng, atoms) for _ in range(3))
        poly = a * b * c - linear(rng, atoms) * rng.randint(0, 1)
        assert at(a * b - c) == at(a) * at(b) - at(c)
        assert a * (b + c) is c * a + b * a
        quotient, remainder = divide(poly, b)
        assert quotient * b + remainder is poly
        scale, factors, rest = factor(poly)
        assert scale * math.prod(map(at, factors)) + rest == at(poly)


def test_a_product_of_sizes_is_factored():
    x, y, z = (atom.poly for atom in symbols(3))
    scale, factors, rest = factor((x + 1) * (y - 2) * z * 6 + 5)
    assert (scale, set(factors), rest) == (6, {x + 1, y - 2, z}, 5)


def test_elimination_refutes_only_what_has_no_integer_point():
    rng, atoms = random.Random(0), symbols(3)
    box = [side for atom in atoms for side in (atom.poly + 4, -atom.poly + 4)]
    points = [Valuation(dict(zip(atoms, p, strict=True))) for p in itertools.product(range(-4, 5), repeat=3)]
    refuted = solved = 0
    for _ in range(150):
        lemmas = [linear(rng, atoms) for _ in range(rng.randint(2, 6))]
        outcome = eliminate([*box, *lemmas], lambda _: 0, Budget(box[0].algebra, 10**6))
        if outcome == "none":
            refuted += 1
            assert not any(all(point.of(lemma) >= 0 for lemma in lemmas) for point in points)
        else:
            guess = Valuation({monomial[0]: value for monomial, value in outcome.items()})
            solved += all(guess.of(lemma) >= 0 for lemma in lemmas)
    assert refuted > 30
    assert refuted + solved > 140
