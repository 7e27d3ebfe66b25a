"""Expressions in Python's syntax, as terms. The text is parsed with `ast` and never evaluated."""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Literal

from ...solver import Term, TooLargeError, and_, apply, const, not_, or_
from ...solver.terms.operations import MAX_BITS, Sort
from ..errors import InputError, LimitError
from ..wording import excerpt
from . import values
from .descent import Descent, check_arity, descend, placed
from .dialect import BITWISE, PYTHON, Dialect
from .functions import FUNCTIONS, Function
from .limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH, check_constant, number_too_large
from .stored import STORED, expect
from .values import Mixed, Value

# Gets a name, or a longer reference as `ast.unparse` spells it (`x.shape[0]`, `L['x'].size()[2]`). None: unknown.
Resolver = Callable[[str], Term | None]

_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_CONNECTIVES: dict[type, str] = {ast.And: "and", ast.Or: "or"}
_JSON_WORDS = {"Infinity": math.inf, "NaN": math.nan}  # unless a symbol has the name
_MAX_REFERENCE_NODES = 64


def parse_expression(
    text: str,
    resolve: Resolver,
    *,
    sort: Literal["bool", "int"] | None = None,
    functions: Mapping[str, Function] | None = None,
) -> Term:
    """The term that has the value of a Python expression, and is undefined where Python would raise.

    `sort="bool"` takes the value's truth. `sort="int"` refuses a float, and leaves `2 ** n` undefined where it is one.
    `functions` adds to the built-in ones, by dotted name; "~", "&", "|" and "^" name those operators.
    """
    dialect = PYTHON._replace(functions=FUNCTIONS | dict(functions)) if functions else PYTHON
    value = _Reader(text, resolve, dialect).read(as_condition=sort == "bool")
    if sort == "int":
        return values.to_index(value)
    if isinstance(value, Mixed):
        raise InputError("this is an integer for some inputs and a float for others; wrap it in int() or float()")
    return value


def parse_value(text: str, resolve: Resolver) -> Value:
    """Like `parse_expression`, for a caller that can deal with a `Mixed` value."""
    return _Reader(text, resolve, PYTHON).read(as_condition=False)


def parse_stored(text: str, resolve: Resolver, sort: Sort | None = None, path: str | None = None) -> Term:
    """The term that an expression in a contract's file stands for. Errors get the `path`."""
    try:
        term = _Reader(text, resolve, STORED).read(as_condition=False)
        assert isinstance(term, Term)
        return term if sort is None else expect(term, sort)
    except InputError as error:
        raise placed(error, path=path) from None


def words(text: str) -> list[str]:
    """The names that an expression may mention."""
    return re.findall(r"(?<![\w.])[^\W\d]\w*", text)


class _Reader:
    def __init__(self, text: str, resolve: Resolver, dialect: Dialect) -> None:
        self._text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")  # as web pages give spaces
        self._source = self._text.strip()
        self._resolve = resolve
        self._dialect, self._functions = dialect, dialect.functions
        self._steps: dict[str, Value] = {}
        self._at: ast.expr | None = None  # the node that an error is about

    def read(self, as_condition: bool) -> Value:
        root = self._parse()
        try:
            return descend((self._condition if as_condition else self._value)(root, 0))
        except (InputError, TooLargeError) as error:
            node = self._at or root
            line = self._source.encode().splitlines()[node.lineno - 1]
            column = len(line[: node.col_offset].decode()) + 1  # `ast` counts bytes
            too_large = LimitError(str(error)) if self._dialect.is_stored else number_too_large()
            raise self._placed(error if isinstance(error, InputError) else too_large, node.lineno, column) from None

    def _placed(self, error: InputError, line: int, column: int) -> InputError:
        """Places an error in the text as given. One line of text has columns only."""
        offset = len(self._text) - len(self._text.lstrip())
        offset += sum(len(earlier) + 1 for earlier in self._source.split("\n")[: line - 1]) + column - 1
        before = self._text[:offset].split("\n")
        return placed(error, len(before) if "\n" in self._text.rstrip() else None, len(before[-1]) + 1)

    def _parse(self) -> ast.expr:
        if len(self._text) > MAX_EXPRESSION_LENGTH:
            raise LimitError(f"an expression is past the limit of {MAX_EXPRESSION_LENGTH} characters")
        if not self._source:
            raise InputError("expected an expression, but there is none")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            column = error.offset or len(self._source) + 1
            raise self._placed(_syntax_error(error), error.lineno or 1, column) from None
        except (RecursionError, MemoryError):  # how Python's parser reports depth
            raise _too_deep() from None
        except ValueError:
            raise InputError("the expression contains a null or an invalid character") from None

    def _condition(self, node: ast.expr, depth: int) -> Descent[Term]:
        """The truth of a node. Here `and` and `or` need not keep their operands' values."""
        if not isinstance(node, ast.BoolOp):
            return self._dialect.truth((yield self._value(node, depth)))
        parts = []
        for operand in node.values:
            parts.append((yield self._condition(operand, depth + 1)))
        return self._connect(_CONNECTIVES[type(node.op)], parts)

    def _connect(self, op: str, parts: list[Term]) -> Term:
        return self._dialect.truth(self._dialect.connect(op, parts))

    def _values(self, nodes: list[ast.expr], depth: int) -> Descent[list[Value]]:
        results = []
        for node in nodes:
            results.append((yield self._value(node, depth)))
        return results

    def _value(self, node: ast.expr, depth: int) -> Descent[Value]:
        self._at, dialect = node, self._dialect
        depth += 1
        if depth > MAX_EXPRESSION_DEPTH:
            raise _too_deep()
        match node:
            case ast.Name(name):
                return self._steps[name] if name in self._steps else self._reference(node, name)
            case ast.Constant(int() | float() as number):
                if isinstance(number, int) and number.bit_length() > MAX_BITS:
                    raise TooLargeError(f"a number has more than {MAX_BITS} bits")
                value = const(number)
            case ast.BinOp(a, ast.Sub(), b) if not dialect.is_stored and _is_float32_error(b, a):
                value = apply("float32", values.to_float((yield self._value(a, depth))))
            case ast.BinOp(a, op, b) if type(op) in dialect.binary:
                left = yield self._value(a, depth)
                right = yield self._value(b, depth)
                self._at = node
                own = self._functions.get(BITWISE.get(type(op), ""))
                value = (dialect.binary[type(op)] if own is None else own.build)(left, right)
            case ast.UnaryOp(ast.Not(), operand):
                value = not_((yield self._condition(operand, depth)))
            case ast.UnaryOp(op, operand) if type(op) in dialect.unary:
                value = dialect.unary[type(op)]((yield self._value(operand, depth)))
            case ast.UnaryOp(ast.Invert(), operand) if "~" in self._functions:
                value = self._functions["~"].build((yield self._value(operand, depth)))
            case ast.BoolOp(op, operands):
                value = dialect.connect(_CONNECTIVES[type(op)], (yield self._values(operands, depth)))
            case ast.IfExp(test, then, otherwise):
                branches = yield self._values([then, otherwise], depth)
                value = dialect.choose((yield self._condition(test, depth)), *branches)
            case ast.Compare():
                value = yield self._comparison(node, depth)
            case ast.Call(function) if _dotted_name(function) in self._functions:
                value = yield self._call(node, depth)
            case ast.Subscript(ast.Tuple([*steps, result]), ast.UnaryOp(ast.USub(), ast.Constant(1))) if (
                not dialect.is_stored
            ):
                value = yield self._named_steps(steps, result, depth)
            case ast.Attribute() | ast.Subscript() | ast.Call():
                value = self._reference(node, _reference_text(node))
            case _:
                raise InputError(f"{self._quote(node)} is not supported in an expression")
        if isinstance(value, Term) and not dialect.is_stored:
            self._at = node
            check_constant(value)
        return value

    def _quote(self, node: ast.expr) -> str:
        line = self._source.encode().splitlines()[node.lineno - 1]
        return excerpt(line[node.col_offset : node.end_col_offset if node.end_lineno == node.lineno else None].decode())

    def _reference(self, node: ast.expr, text: str | None) -> Term:
        if text is not None and text in self._dialect.constants:
            return const(self._dialect.constants[text])
        term = None if text is None else self._resolve(text)
        if term is not None:
            return term
        if isinstance(node, ast.Name) and node.id in _JSON_WORDS:
            return const(_JSON_WORDS[node.id])
        if isinstance(node, ast.Call) and (name := _dotted_name(node.func)):
            hint = f"; write math.{name}" if f"math.{name}" in self._functions else ""
            raise InputError(f"unknown function {excerpt(name)}{hint}")
        if isinstance(node, ast.Name):
            raise InputError(f"unknown symbol {excerpt(node.id)}")
        raise InputError(f"{self._quote(node)} is not a known symbol")

    def _comparison(self, node: ast.Compare, depth: int) -> Descent[Term]:
        left = yield self._value(node.left, depth)
        links = []
        for op, operand in zip(node.ops, node.comparators, strict=True):
            if isinstance(op, ast.In | ast.NotIn) and operand is node.comparators[-1]:
                found = yield self._membership(left, operand, depth)
                links.append(found if isinstance(op, ast.In) else not_(found))
            elif type(op) in _COMPARISONS:
                right = yield self._value(operand, depth)
                links.append(self._dialect.compare(_COMPARISONS[type(op)], left, right))
                left = right
            else:
                self._at = node
                is_identity = isinstance(op, ast.Is | ast.IsNot)
                raise InputError("'is' is not supported; use ==" if is_identity else "'in' must end its comparison")
        return links[0] if len(links) == 1 else self._connect("and", links)

    def _membership(self, item: Value, node: ast.expr, depth: int) -> Descent[Term]:
        match node:
            case ast.Tuple(options) | ast.List(options) | ast.Set(options):
                return self._dialect.contains(item, (yield self._values(options, depth)))
            case ast.Call(ast.Name("range"), arguments, []):
                bounds = yield self._values(arguments, depth)
                self._at = node
                check_arity("range", len(bounds), 1, 3)
                return self._dialect.in_range(item, bounds)
        self._at = node
        raise InputError("expected a tuple, list, set or range after 'in'; one value is written (1,)")

    def _call(self, node: ast.Call, depth: int) -> Descent[Value]:
        name = _dotted_name(node.func) or ""
        function = self._functions[name]
        if node.keywords:
            raise InputError("keyword arguments are not supported")
        operands = node.args
        match operands:
            case [ast.Constant("inf" | "-inf" | "nan" as word)] if name == "float" and not self._dialect.is_stored:
                return const(float(word))
            case [ast.Tuple(items) | ast.List(items)] if function.takes_list:
                operands = items
            case [_] if function.takes_list:
                raise InputError(f"{name} takes several arguments, or a list")
        check_arity(name, len(operands), function.least, function.most)
        arguments = yield self._values(operands, depth)
        self._at = node
        return function.build(*arguments)

    def _named_steps(self, steps: list[ast.expr], result: ast.expr, depth: int) -> Descent[Value]:
        """`(_1 := ..., _2 := ..., result)[-1]`, which is how `to_python` writes a large term."""
        evaluated = []
        for step in steps:
            self._at = step
            if not isinstance(step, ast.NamedExpr) or step.target.id in self._steps or depth > 1:
                raise InputError("only a whole expression can have the form (a := ..., b := ..., result)[-1]")
            self._steps[step.target.id] = value = yield self._value(step.value, depth)
            evaluated.append(values.truth(value))
        value = yield self._value(result, depth)
        # Python evaluates every step, so one that is undefined leaves the result undefined.
        return values.choose(and_(*(or_(step, True) for step in evaluated if step.partial)), value, value)


def _dotted_name(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def _reference_text(node: ast.expr) -> str | None:
    """None unless it is small and made of names, attributes, calls, subscripts and plain constants."""
    allowed = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant | ast.UnaryOp | ast.USub | ast.Load
    for count, part in enumerate(ast.walk(node)):
        if count > _MAX_REFERENCE_NODES or not isinstance(part, allowed):
            return None
        if isinstance(part, ast.Constant) and isinstance(part.value, int):
            check_constant(const(part.value))
    return ast.unparse(node)


def _is_float32_error(node: ast.expr, x: ast.expr) -> bool:
    """Whether the node is `math.remainder(x, math.ulp(x) * 2**29)`: `to_python` rounds to float32 by subtracting it."""
    match node:
        case ast.Call(
            ast.Attribute(ast.Name("math"), "remainder"),
            [first, ast.BinOp(ast.Call(ast.Attribute(ast.Name("math"), "ulp"), [second], []), ast.Mult(), scale)],
            [],
        ):
            return _same(first, x) and _same(second, x) and _same(scale, _FLOAT32_SCALE)
    return False


_FLOAT32_SCALE = ast.parse("2**29", mode="eval").body


def _same(a: ast.expr, b: ast.expr) -> bool:
    def outline(root: ast.expr) -> list[object]:
        return [
            (type(node), [len(value) if isinstance(value, list) else (type(value), value) for value in fields])
            for node in ast.walk(root)
            for fields in [[value for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST)]]
        ]

    return outline(a) == outline(b)


def _too_deep() -> LimitError:
    return LimitError(f"an expression is nested past the limit of {MAX_EXPRESSION_DEPTH} operators or 200 parentheses")


def _syntax_error(error: SyntaxError) -> InputError:
    if "too many nested" in error.msg:
        return _too_deep()
    if "integer string conversion" in error.msg:
        return number_too_large()
    rest = (error.text or "")[max((error.offset or 1) - 2, 0) :]  # Python may point one character past the sign
    hints = {"&&": "write 'and'", "||": "write 'or'", "assert": "leave out 'assert'", "=": "equality is written =="}
    hint = next((f"; {hint}" for sign, hint in hints.items() if rest.startswith((sign, rest[:1] + sign))), "")
    return InputError(error.msg + hint)
