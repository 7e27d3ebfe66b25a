"""The expressions that contracts store: a small, typed part of Python's syntax, parsed and never evaluated.

Released contracts depend on this grammar, so it may grow but never change. docs/contracts.md states it.
"""

import ast
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from ...solver import Term, TooLargeError, apply, const, eq, to_python
from ...solver.terms.operations import MAX_BITS, Sort
from ...solver.terms.sharing import share
from ...solver.terms.term import postorder
from ..errors import InputError, LimitError

MAX_LENGTH = 1_000_000
MAX_DEPTH = 100

# Operations that Python's syntax cannot tell from another, or spells at length.
CALLS = {"float32": "float32", "float_pow": "math.pow", "negative_pow": "negative_pow"}

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "floordiv", ast.Mod: "mod"}
_ARITHMETIC |= {ast.Div: "truediv", ast.Pow: "pow"}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_ROUNDINGS = {"int": "trunc", "round": "round", "math.trunc": "trunc", "math.floor": "floor", "math.ceil": "ceil"}
_ON_FLOATS = {"math.sqrt": "sqrt", "math.isfinite": "isfinite", "float32": "float32"}
_CONSTANTS = {"math.inf": math.inf, "math.nan": math.nan, "Infinity": math.inf, "NaN": math.nan}
_SORTS = {"int": "an integer", "float": "a float", "bool": "a condition"}


def parse(text: str, resolve: Callable[[str], Term | None], sort: Sort | None = None, path: str | None = None) -> Term:
    """`resolve` gets a name, or a reference such as `x.shape[0]`, and returns None for one that it does not know."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"an expression is past the limit of {MAX_LENGTH} characters", path=path)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval")
        term = _read(tree.body, resolve, 0)
        return term if sort is None else _expect(term, sort)
    except InputError as error:
        raise type(error)(error.message, path=path) from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{text!r:.80} is not an expression: {error.args[0]}", path=path) from None
    except (RecursionError, MemoryError):
        raise LimitError(f"an expression is nested past the limit of {MAX_DEPTH} levels", path=path) from None
    except TooLargeError as error:
        raise LimitError(str(error), path=path) from None


def words(text: str) -> list[str]:
    """The names that an expression may mention."""
    return re.findall(r"(?<![\w.])[^\W\d]\w*", text)


def _read(node: ast.expr, resolve: Callable[[str], Term | None], depth: int) -> Term:
    if depth > MAX_DEPTH:
        raise RecursionError

    def read(child: ast.expr) -> Term:
        return _read(child, resolve, depth + 1)

    match node:
        case ast.Constant(int() | float() as number):
            if isinstance(number, int) and number.bit_length() > MAX_BITS:
                raise TooLargeError(f"a number has more than {MAX_BITS} bits")
            return const(number)
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return _arithmetic(_ARITHMETIC[type(op)], read(left), read(right))
        case ast.UnaryOp(ast.USub(), operand):
            return apply("neg", *_alike(read(operand)))
        case ast.UnaryOp(ast.Not(), operand):
            return apply("not", _expect(read(operand), "bool"))
        case ast.BoolOp(op, operands):
            return apply("and" if isinstance(op, ast.And) else "or", *[_expect(read(x), "bool") for x in operands])
        case ast.IfExp(test, then, otherwise):
            a, b = read(then), read(otherwise)
            return apply("ite", _expect(read(test), "bool"), *((a, b) if a.sort == b.sort else _alike(a, b)))
        case ast.Compare(item, [ast.In() | ast.NotIn() as op], [options]):
            found = _membership(_number(read(item)), options, read)
            return found if isinstance(op, ast.In) else apply("not", found)
        case ast.Compare(first, ops, others) if all(type(op) in _COMPARISONS for op in ops):
            terms = [read(x) for x in (first, *others)]
            links = [_compare(_COMPARISONS[type(op)], *terms[i : i + 2]) for i, op in enumerate(ops)]
            return links[0] if len(links) == 1 else apply("and", *links)
        case ast.Call(ast.Name() | ast.Attribute(ast.Name("math")) as function, arguments, []):
            return _call(ast.unparse(function), [read(x) for x in arguments])
    reference = node.id if isinstance(node, ast.Name) else ast.unparse(node)
    term = resolve(reference)
    if term is None and reference not in _CONSTANTS:
        raise InputError(f"{reference!r:.80} is not a known size or operation")
    return const(_CONSTANTS[reference]) if term is None else term


def _membership(item: Term, options: ast.expr, read: Callable[[ast.expr], Term]) -> Term:
    match options:
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return apply("in", item, *[_number(read(x)) for x in items])
        case ast.Call(ast.Name("range"), [*ends], []) if 1 <= len(ends) <= 3:
            start, stop, step, *_ = [const(0)] * (len(ends) == 1) + [read(x) for x in ends] + [const(1)]
            if all(x.op == "const" and x.sort == "int" for x in (start, stop, step)) and step.value > 0:
                return apply("and", _expect(item, "int") >= start, item < stop, eq(item % step, start % step))
    raise InputError("after 'in' comes a tuple, a list, a set, or a rising range of constants")


def _expect(term: Term, sort: Sort) -> Term:
    if term.sort != sort:
        raise InputError(f"expected {_SORTS[sort]}, not {_SORTS[term.sort]}")
    return term


def _number(term: Term) -> Term:
    return _expect(term, "int") if term.sort == "bool" else term


def _float(term: Term) -> Term:
    return term if _number(term).sort == "float" else apply("float", term)


def _alike(*terms: Term) -> list[Term]:
    return list(terms) if all(term.sort == "int" for term in terms) else [_float(term) for term in terms]


def _compare(op: str, a: Term, b: Term) -> Term:
    return apply(op, a, b) if a.sort == b.sort and op in ("eq", "ne") else apply(op, _number(a), _number(b))


def _arithmetic(op: str, a: Term, b: Term) -> Term:
    a, b = _alike(a, b)
    if op != "pow" or a.sort == "int":
        return apply(op, a, b)
    if b.op != "const" and not (a.op == "const" and a.value > 0):
        raise InputError("a power of floats needs a constant exponent or a positive constant base")
    return apply("float_pow", a, b)


def _call(name: str, arguments: list[Term]) -> Term:
    match name, arguments:
        case "min" | "max", [_, _, *_]:
            return reduce(lambda a, b: apply(name, a, b), _alike(*arguments))
        case "abs", [x]:
            return apply("abs", _number(x))
        case "float", [x]:
            return _float(x)
        case "math.isqrt", [x]:
            return apply("isqrt", _expect(x, "int"))
        case "math.pow", [a, b]:
            return _arithmetic("pow", _float(a), _float(b))
        case "negative_pow", [a, b]:
            return apply("negative_pow", _expect(a, "int"), _expect(b, "int"))
        case _, [x] if name in _ROUNDINGS:
            return x if _number(x).sort == "int" else apply(_ROUNDINGS[name], x)
        case _, [x] if name in _ON_FLOATS:
            return apply(_ON_FLOATS[name], _float(x))
    raise InputError(f"there is no function {name!r:.80} of {len(arguments)} arguments")


def write(
    roots: Iterable[Term],
    names: Mapping[str, str] | None = None,
    call_for: Callable[[Term], str | None] = lambda term: CALLS.get(term.op),
    repeat_up_to: int = 15,
    taken: Iterable[str] = (),
) -> tuple[list[str], dict[str, str]]:
    """A text for each term, and the definitions that the texts use: large shared subterms and deep ones get names.

    `names` respells symbols, and `call_for` names the function that stands for a subterm's operation, if any.
    No definition gets a name in `taken`.
    """
    roots, names = share(roots), names or {}
    order = list(postorder(roots))
    uses = Counter([*roots, *(arg for term in order for arg in term.args)])
    in_long_list = {arg for term in order if len(term.args) > 20 for arg in term.args}
    spelled = [*taken, *(names.get(term.value, term.value) for term in order if term.op == "symbol")]
    prefix = "_" * (1 + max((name.count("_") for name in spelled if name.lstrip("_").isdigit()), default=0))
    definitions: dict[str, str] = {}
    printable: dict[Term, Term] = {}
    measures: dict[Term, tuple[int, int]] = {}

    def atom(text: str, like: Term) -> Term:
        return Term("symbol", (), like.sort, False, text)

    for term in order:
        args = tuple(printable[arg] for arg in term.args)
        size = 1 + sum(measures[arg][0] for arg in term.args)
        depth = 1 + max((measures[arg][1] for arg in term.args), default=0)
        if term.op == "symbol":
            shown = atom(names.get(term.value) or term.value, term)
        elif args and (function := call_for(term)):
            shown = atom(f"{function}({', '.join(map(to_python, args))})", term)
        else:
            shown = Term(term.op, args, term.sort, False, term.value)
        if term.op == "const" and isinstance(term.value, int):
            size += term.value.bit_length() // 128
        repeated = uses[term] > 1 and (size > repeat_up_to or (bool(args) and term in in_long_list))
        if repeated or size > 200 or depth > 30:
            name = f"{prefix}{len(definitions) + 1}"
            definitions[name] = to_python(shown)
            shown, size, depth = atom(name, term), 1, 1
        printable[term], measures[term] = shown, (size, depth)
    return [to_python(printable[root]) for root in roots], definitions


def write_one(term: Term, names: Mapping[str, str] | None = None, limit: int = 400) -> str:
    """A term for a message, cut off if it is very long."""
    [text], definitions = write([term], names, repeat_up_to=60)
    if definitions:
        text += " where " + ", ".join(f"{name} = {meaning}" for name, meaning in reversed(definitions.items()))
    return text if len(text) <= limit else text[:limit] + "..."
