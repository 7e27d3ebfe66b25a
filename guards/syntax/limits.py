"""The limits on what the readers accept. Input past one is refused at once, with a `LimitError`."""

from ...solver import Term
from ..errors import LimitError

MAX_NUMBER_BITS = 4096  # a number as written, or as computed from constants
MAX_EXPONENT = 256  # a constant exponent of a base that is not constant
MAX_SMTLIB_NESTING = 10_000  # tools print one nested `let` for each shared subterm
MAX_EXPANSION = 50_000  # terms from function calls and wide `distinct`s, beyond one for each character of the file
MAX_EXPRESSION_DEPTH = 2000  # a sum of n terms is n deep
MAX_EXPRESSION_LENGTH = 1_000_000  # characters

_MAX_DIGITS = len(str(2**MAX_NUMBER_BITS))


def number_too_large() -> LimitError:
    return LimitError(f"a number is past the limit of {MAX_NUMBER_BITS} bits")


def check_number(value: int) -> int:
    if value.bit_length() > MAX_NUMBER_BITS:
        raise number_too_large()
    return value


def check_constant(term: Term) -> None:
    if term.op == "const" and term.sort == "int":
        check_number(term.value)


def read_integer(digits: str) -> int:
    """Checks the length first, since converting a long number takes quadratic time."""
    if len(digits) > _MAX_DIGITS + 1:
        raise number_too_large()
    return check_number(int(digits))


def check_exponent(exponent: int) -> None:
    if abs(exponent) > MAX_EXPONENT:
        raise LimitError(f"an exponent is past the limit of {MAX_EXPONENT}")


def check_power(base: Term, exponent: int) -> None:
    if base.op != "const":
        check_exponent(exponent)
    elif (base.value.bit_length() - 1) * exponent > MAX_NUMBER_BITS:
        raise number_too_large()
