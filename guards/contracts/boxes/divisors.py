"""What bounds cannot see: that a variable divides a constant, or leaves a remainder. A search jumps to such values."""

import math
from functools import lru_cache

from ....solver import Term

_LARGEST = 2**32  # trial division takes milliseconds


def dividing(condition: Term) -> dict[str, int]:
    """For `a * b == 2401` or `2401 % a == 0`, each variable that it makes a divisor, and of what."""
    if condition.op != "eq" or any(side.sort != "int" for side in condition.args):
        return {}
    product, number = sorted(condition.args, key=lambda side: side.op == "const")
    if product.op == "mod" and number.op == "const" and number.value == 0:
        number, product = product.args
    if number.op != "const" or not 0 < abs(number.value) <= _LARGEST:
        return {}
    factors, stack = set(), [product]
    while stack:
        if (factor := stack.pop()) not in factors:
            factors.add(factor)
            stack += factor.args if factor.op == "mul" else ()
    return {factor.value: abs(number.value) for factor in factors if factor.op == "symbol"}


@lru_cache(maxsize=256)
def divisors(number: int) -> list[int]:
    """In order, with the negative ones."""
    small = [n for n in range(1, math.isqrt(number) + 1) if number % n == 0]
    return sorted({sign * n for first in small for n in (first, number // first) for sign in (1, -1)})


def congruence(condition: Term, known: tuple[int, int]) -> tuple[int, int]:
    """The modulus and remainder that a variable has, given those `known` and a condition such as `a % 16 == 1`."""
    if condition.op != "eq" or condition.args[0].op != "mod":
        return known
    operands = *condition.args[0].args, condition.args[1]
    if [(term.op, term.sort) for term in operands] != [("symbol", "int"), ("const", "int"), ("const", "int")]:
        return known
    (step, start), modulus, remainder = known, operands[1].value, operands[2].value
    shared = math.gcd(step, modulus)
    if modulus < 1 or (remainder - start) % shared or step * modulus > _LARGEST**4:
        return known  # the condition is still checked
    steps = (remainder - start) // shared * pow(step // shared, -1, modulus // shared)
    return (both := step * modulus // shared), (start + step * steps) % both
