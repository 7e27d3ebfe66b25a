"""Terms as Python source, with no more parentheses than a reader needs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

from .definedness import FLOAT_LIMIT, totalised
from .operations import OPERATIONS, Value
from .term import Term, postorder

# Beyond these, shared and deep subterms get names: Python's parser refuses deep nesting, and trees can be huge.
MAX_TREE_SIZE = 5000
MAX_DEPTH = 90

_CONDITIONAL, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
_PRECEDENCE = {
    "or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "**": _POWER,
    **dict.fromkeys(("*", "//", "%", "/"), _PRODUCT),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON),
}  # fmt: skip
_COMPARISONS = {op: OPERATIONS[op].spelling for op in ("eq", "ne", "lt", "le", "gt", "ge")}
_SHORT = 1 << 64

_Text = tuple[str, int]  # source, and the precedence of its outermost operator


def to_python(root: Term, names: Mapping[str, str] | None = None) -> str:
    """One expression that equals the term wherever that is defined. `names` respells symbols.

    A term too large or deep to write out comes as `(_1 := ..., _2 := ..., result)[-1]`.
    """
    if root.op == "const":
        return str(root.value) if root.sort == "int" and 0 <= root.value < _SHORT else _constant(root.value)[0]
    if root.op in _COMPARISONS and not names and root.args[0].op == "symbol" and root.args[1].op == "const":
        return f"{root.args[0].value} {_COMPARISONS[root.op]} {to_python(root.args[1])}"  # as most guards are
    order = [*root.args, root] if root.is_flat else list(postorder((root,)))
    if len(order) < 8 or _fits_inline(order):
        return _write(order, names or {}, lambda *_: None)

    order = list(postorder((totalised(root),)))
    uses = Counter(arg for term in order for arg in term.args)
    prefix = "_" * (1 + max((len(t.value) - len(t.value.lstrip("_")) for t in order if t.op == "symbol"), default=0))
    steps: list[str] = []

    def name_it(term: Term, source: str) -> str | None:
        if term is order[-1] or (uses[term] == 1 and len(source) < MAX_DEPTH):
            return None
        steps.append(f"{prefix}{len(steps) + 1} := {source}")
        return f"{prefix}{len(steps)}"

    result = _write(order, names or {}, name_it)
    return f"({', '.join([*steps, result])})[-1]" if steps else result


def _fits_inline(order: list[Term]) -> bool:
    measures: dict[Term, tuple[int, float]] = {}
    for term in order:
        size, depth = 1, 0.0
        for position, arg in enumerate(term.args):
            size += measures[arg][0] * (3 if term.op == "float32" else 1)
            # A long sum needs no parentheses, so Python takes many more of its levels.
            flat = position == 0 and term.op in ("add", "sub") and arg.op in ("add", "sub")
            depth = max(depth, measures[arg][1] + (0.125 if flat else 2 if term.op == "float32" else 1))
        if size > MAX_TREE_SIZE + 3 * len(order) or depth > MAX_DEPTH:
            return False
        measures[term] = size, depth
    return True


def _write(order: list[Term], names: Mapping[str, str], name_it: Callable[[Term, str], str | None]) -> str:
    texts: dict[Term, _Text] = {}
    for term in order:
        if term.op == "symbol":
            texts[term] = names.get(term.value, term.value), _ATOM
        elif term.op == "const":
            texts[term] = _constant(term.value)
        else:
            text = _operation(term, texts)
            name = name_it(term, text[0])
            texts[term] = (name, _ATOM) if name else text
    return texts[order[-1]][0]


def _constant(value: Value) -> _Text:
    if isinstance(value, float) and not math.isfinite(value):
        source = repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    elif isinstance(value, int) and value.bit_length() > 480:
        if value.bit_length() < 5000 and (short := _by_a_landmark(abs(value))):
            return (short, _SUM) if value > 0 else (f"-({short})", _SIGN)
        source = hex(value) if value.bit_length() > 10_000 else repr(value)  # Python limits decimal digits
    else:
        source = repr(value)
    return source, _SIGN if source[0] == "-" else _ATOM


def _by_a_landmark(value: int) -> str | None:
    """The sizes at which floats overflow have hundreds of digits, but lie close to a number that is short to write."""
    for near, source in _landmarks(value):
        if abs(rest := value - near) < _SHORT and len(source) < 100:
            return source + (f" {'+' if rest > 0 else '-'} {abs(rest)}" if rest else "")
    return None


def _landmarks(value: int) -> Iterator[tuple[int, str]]:
    yield _share_of_the_limit(value)
    if times := (value + 2**899) >> 900:
        zeros = (times & -times).bit_length() - 1
        yield times << 900, f"{times >> zeros} * 2**{900 + zeros}".removeprefix("1 * ")
    square, source = _share_of_the_limit(value * value)
    yield math.isqrt(square), f"math.isqrt({source})"


def _share_of_the_limit(value: int) -> tuple[int, str]:
    times, parts = Fraction(value, FLOAT_LIMIT).limit_denominator(2**32).as_integer_ratio()
    source = "2**1024 - 2**970"
    if times != 1 or parts != 1:
        source = f"{times} * ({source})".removeprefix("1 * ") + (f" // {parts}" if parts > 1 else "")
    return times * FLOAT_LIMIT // parts, source


def _operation(term: Term, texts: dict[Term, _Text]) -> _Text:
    op, args = term.op, term.args
    spelling = OPERATIONS[op].spelling

    def operand(arg: Term, at_least: int) -> str:
        source, precedence = texts[arg]
        return source if precedence >= at_least else f"({source})"

    if "{" in spelling:
        return spelling.format(*[operand(arg, _SUM if op == "float32" else _CONDITIONAL) for arg in args]), _ATOM
    if op == "neg":
        return f"-{operand(args[0], _POWER)}", _SIGN
    if op == "ite":
        return f"{operand(args[1], _OR)} if {operand(args[0], _OR)} else {operand(args[2], _OR)}", _CONDITIONAL
    if op == "in" or (op == "not" and args[0].op == "in"):
        item, *options = args if op == "in" else args[0].args
        listed = ", ".join(texts[option][0] for option in options) + "," * (len(options) == 1)
        return f"{operand(item, _SUM)} {'in' if op == 'in' else 'not in'} ({listed})", _COMPARISON
    if op == "not":
        return f"not {operand(args[0], _SUM)}", _NOT
    if op == "and" and len(args) == 2 and _is_chain(*args):
        links = [operand(args[0].args[0], _SUM), *(operand(arg, _SUM) for arg in args[1].args)]
        return "{} <= {} <= {}".format(*links), _COMPARISON
    precedence = _PRECEDENCE[spelling]
    if op in ("and", "or"):
        return f" {op} ".join(operand(arg, _NOT) for arg in args), precedence
    left, right = args
    if term.sort == "float" and left.sort == "float" and spelling != "**":
        # Python converts one integer operand by itself.
        if left.op == "float":
            left = left.args[0]
        elif right.op == "float":
            right = right.args[0]
    # `a // b * c` is right without parentheses, but misleads.
    chains = precedence == _SUM or (precedence == _PRODUCT and left.op == "mul" and op == "mul")
    return f"{operand(left, precedence + (not chains))} {spelling} {operand(right, precedence + 1)}", precedence


def _is_chain(first: Term, second: Term) -> bool:
    return first.op == second.op == "le" and first.args[1] is second.args[0]
