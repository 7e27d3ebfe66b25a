"""SMT-LIB terms: names, numbers, `let`, annotations, and calls of operators and defined functions."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, cast

from ...guards import InputError, LimitError
from ...guards.syntax.descent import Descent, check_arity, descend, placed
from ...guards.syntax.limits import MAX_EXPANSION, check_constant, number_too_large, read_integer
from ...guards.wording import excerpt
from ...solver import FALSE, TRUE, Term, TooLargeError, const, eq, symbol
from .. import reals
from .operators import OPERATORS, SORTS, Unsupported, Value, as_sort, negation
from .syntax import Node

OUTPUT = "output"  # how the names of a trace's outputs begin

_NUMBER = re.compile(r"(-?[0-9]+)(?:\.([0-9]*))?(?:[eE]([-+]?[0-9]{1,9}))?")
_UNSUPPORTED_FORMS = ("forall", "exists", "lambda", "match")


@dataclass(frozen=True, eq=False)
class Function:
    parameters: dict[str, str]  # name and sort
    sort: str
    body: Node
    rank: int  # how many functions were defined before it: its body sees only those


@dataclass
class _Frame:
    """The names that `let` and parameters bind, innermost last."""

    bound: dict[str, list[Value]] = field(default_factory=dict)
    function: Function | None = None
    checking: bool = False  # only looking for errors in a function's body


def name_of(node: Node) -> str:
    """The name that a symbol is stored under. `|x|` is `x`, but `|1|` keeps its bars to differ from the number."""
    if node.kind == "quoted":
        return f"|{node.text}|" if _NUMBER.fullmatch(node.text) else node.text
    if node.kind != "word" or node.text[0] == ":" or _NUMBER.fullmatch(node.text):
        raise node.error("expected a name")
    return node.text


def sort_of(node: Node) -> str:
    if node.kind == "string" or node.text not in SORTS:
        raise node.error("only the sorts Int, Bool and Real are supported")
    return SORTS[node.text]


def pairs_of(node: Node, example: str) -> dict[str, Node]:
    """A list of parameters or bindings."""
    if node.kind != "list":
        raise node.error(f"expected a list such as ({example})")
    pairs = {}
    for item in node.items:
        if len(item.items) != 2:
            raise item.error(f"expected a pair such as {example}")
        name = name_of(item.items[0])
        if name in pairs:
            raise item.error(f"{excerpt(name)} is bound twice")
        pairs[name] = item.items[1]
    return pairs


class Scope:
    """The names in force, and the value of any term over them."""

    def __init__(self, file_length: int) -> None:
        # Constants and functions are kept apart, since traces use `ceil` for one of each. Numbers count as constants.
        # A condition that was only denied so far has the name of its denial for a value, which spares building it.
        self.constants: dict[str, Value | str] = {"true": TRUE, "false": FALSE}
        self.functions: dict[str, Function] = {}
        self.outputs: dict[str, Value] = {}  # the defined constants whose names begin so
        self.redefines_operators = False
        # Within a command, equal terms get the identical value. By operator or Function, and then arguments.
        self._calls: dict[tuple[Any, ...], Value] = {}
        self._allowance = MAX_EXPANSION + file_length

    def define(self, name: Node, value: Value) -> None:
        key = name_of(name)
        if key in self.constants:
            raise name.error(f"{excerpt(key)} is already defined")
        self.constants[key] = value
        if key.startswith(OUTPUT):
            self.outputs[key] = value

    def define_function(self, name: Node, parameters: Node, sort: Node, body: Node) -> None:
        key = name_of(name)
        if key in self.functions:
            raise name.error(f"the function {excerpt(key)} is already defined")
        sorts = {parameter: sort_of(node) for parameter, node in pairs_of(parameters, "(x Int)").items()}
        function = Function(sorts, sort_of(sort), body, len(self.functions))
        frame = _Frame({parameter: [_placeholder(sort)] for parameter, sort in sorts.items()}, function, checking=True)
        _converted(function.sort, descend(self._value(body, frame)), body)
        self.functions[key] = function
        self.redefines_operators |= key in OPERATORS

    def value(self, node: Node, sort: str) -> Value:
        self._calls.clear()
        return _converted(sort, descend(self._value(node, _Frame())), node)

    def atom(self, word: str) -> Value | None:
        """The value of a word, if it is a constant's name or a number."""
        if (value := self.constants.get(word)) is not None:
            if isinstance(value, str):
                value = self.constants[word] = negation(cast(Term, self.constants[value]))
            return value
        match = _NUMBER.fullmatch(word)
        if match is None:
            return None
        whole, decimals, exponent = match.groups()
        digits = read_integer(whole + (decimals or ""))
        if decimals is None and exponent is None:
            value = const(digits)
        else:
            scale = const(int(exponent or 0) - len(decimals or ""))
            power = reals.power(reals.from_fraction(Fraction(10)), reals.Real(scale))
            value = reals.multiply(reals.Real(const(digits)), power)
        self.constants[word] = value
        return value

    def operate(self, name: str, *args: Value) -> Value:
        """Applies an operator. Errors have no place yet."""
        operator = OPERATORS[name]
        check_arity(name, len(args), operator.least, operator.most)
        if name == "distinct":
            self._expand((len(args) - 1) * (len(args) - 2) // 2)
        for arg in args:
            if isinstance(arg, Unsupported):
                return arg
        try:
            result = operator.function(*args)
        except TooLargeError:
            raise number_too_large() from None
        if isinstance(result, Term):
            check_constant(result)
        return result

    def _expand(self, terms: int) -> None:
        self._allowance -= terms
        if self._allowance < 0:
            limit = f"{MAX_EXPANSION} terms more than the file has characters"
            raise LimitError(f"function calls and 'distinct' expand past the limit of {limit}")

    def _atom(self, node: Node, frame: _Frame) -> Value:
        if node.kind == "string":
            raise node.error("expected a term, not a string")
        name = node.text if node.kind == "word" else name_of(node)
        if bindings := frame.bound.get(name):
            return bindings[-1]
        try:
            value = self.atom(name)
        except InputError as error:
            raise placed(error, node.line, node.column) from None
        if value is not None:
            return value
        if name in self.functions or name in OPERATORS:
            raise node.error(f"{excerpt(name)} is a function: write it first in a list, with its arguments")
        raise node.error(f"{excerpt(name)} is not declared")

    def _value(self, node: Node, frame: _Frame) -> Descent[Value]:
        if node.kind != "list":
            return self._atom(node, frame)
        if not node.items:
            raise node.error("expected a term, not ()")
        head, *operands = node.items
        if node.head == "let":
            return (yield self._let(node, frame))
        if node.head == "!":
            return (yield self._annotated(node, frame))
        if node.head == "as" and len(operands) == 2:
            return _converted(sort_of(operands[1]), (yield self._value(operands[0], frame)), node)
        if node.head in _UNSUPPORTED_FORMS:
            raise head.error(f"'{node.head}' is not supported: a trace has no quantifiers or datatypes")
        if head.head == "_" and len(head.items) == 3 and head.items[1].text == "divisible":
            head, operands = head.items[1], [head.items[2], *operands]
        function = self._function(head, frame)
        args = []
        for operand in operands:
            args.append((yield self._value(operand, frame)) if operand.kind == "list" else self._atom(operand, frame))
        try:
            if frame.function is not None and not frame.checking:
                self._expand(1 + len(args))
            if function is None:
                key = (head.text, *args)
                if key not in self._calls:
                    self._calls[key] = self.operate(*key)
                return self._calls[key]
            check_arity(head.text, len(args), len(function.parameters), len(function.parameters))
        except reals.InexactError as error:
            return Unsupported(InputError(error.message, node.line, node.column))
        except InputError as error:
            raise placed(error, node.line, node.column) from None
        args = list(map(_converted, function.parameters.values(), args, operands))
        return _placeholder(function.sort) if frame.checking else (yield self._call(function, args))

    def _function(self, head: Node, frame: _Frame) -> Function | None:
        """The defined function that a list starts with, or None for an operator."""
        if head.kind not in ("word", "quoted") or (head.kind == "word" and _NUMBER.fullmatch(head.text)):
            raise head.error("expected an operator or a function's name")
        name = name_of(head)
        function = self.functions.get(name)
        if function is not None and (frame.function is None or function.rank < frame.function.rank):
            return function
        if name in OPERATORS:
            return None
        if name in self.constants or frame.bound.get(name):
            raise head.error(f"{excerpt(name)} is not a function: the operator comes first, as in (+ x 1)")
        raise head.error(f"unknown function {excerpt(name)}")

    def _call(self, function: Function, args: list[Value]) -> Descent[Value]:
        key = (function, *args)
        if key not in self._calls:
            frame = _Frame({name: [arg] for name, arg in zip(function.parameters, args, strict=True)}, function)
            self._calls[key] = _converted(function.sort, (yield self._value(function.body, frame)), function.body)
        return self._calls[key]

    def _let(self, node: Node, frame: _Frame) -> Descent[Value]:
        if len(node.items) != 3:
            raise node.error("expected (let ((NAME TERM) ...) TERM)")
        values = {}
        for name, term in pairs_of(node.items[1], "(x 1)").items():
            values[name] = yield self._value(term, frame)
        if frame.function is not None and not frame.checking:
            try:
                self._expand(1 + len(values))
            except LimitError as error:
                raise placed(error, node.line, node.column) from None
        for name, value in values.items():
            frame.bound.setdefault(name, []).append(value)
        result = yield self._value(node.items[2], frame)
        for name in values:
            frame.bound[name].pop()
        return result

    def _annotated(self, node: Node, frame: _Frame) -> Descent[Value]:
        if len(node.items) < 3 or not node.items[2].text.startswith(":"):
            raise node.error("expected (! TERM :named NAME)")
        value = yield self._value(node.items[1], frame)
        for label in labels_of(node):
            if frame.function is not None:
                raise label.error("a term in the body of a function cannot be named")
            self.define(label, value)
        return value


def labels_of(node: Node) -> list[Node]:
    """The names that `(! TERM :named NAME)` gives."""
    attributes = node.items[2:] if node.head == "!" else []
    places = [index for index, item in enumerate(attributes) if item.kind == "word" and item.text == ":named"]
    if places and places[-1] == len(attributes) - 1:
        raise attributes[-1].error("expected a name after :named")
    return [attributes[index + 1] for index in places]


def _converted(sort: str, value: Value, node: Node) -> Value:
    try:
        return as_sort(sort, value)
    except InputError as error:
        raise placed(error, node.line, node.column) from None


def _placeholder(sort: str) -> Value:
    term = symbol("_")
    return eq(term, 1) if sort == "bool" else as_sort(sort, term)
