"""Reads an SMT-LIB 2 script.

Tracers write one short command a line, hundreds of thousands of them. Those lines take a shortcut that builds no
syntax tree. The shortcut reports no errors. Whatever it does not recognise, or finds wrong, goes to the general
reader, which would give the same result for every line.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ...guards import Assertion, InputError, Trace
from ...solver import Term, not_
from ...solver.terms.operations import Sort
from .commands import Script
from .offsets import as_offset, shifted
from .operators import OPERATORS, SORTS, Value
from .syntax import Cursor
from .terms import OUTPUT, Function, Scope

_NAME = "[A-Za-z_][0-9A-Za-z_]*+"
_ATOM = "[-0-9A-Za-z_.]"
# (define-fun NAME () SORT (OPERATOR A B)), or with A alone. The next line may assert it, or the next two may name its
# negation and assert that. Or else any one line.
_DEFINITION = re.compile(
    rf"\(define-fun (?!{OUTPUT})({_NAME}) \(\) ([A-Za-z]++ \([-+*/<=>a-z_]++) ({_ATOM}++) ?+({_ATOM}*+)\)\)\n"
    rf"(?:\(assert \1\)(\n)|\(define-fun (not[0-9A-Za-z_]*+) \(\) Bool \(not \1\)\)\n\(assert \6\)\n|)"
    r"|.*+\n"
)
_OTHER_LINE = re.compile(
    rf"\(define-fun (?P<defined>{_NAME}) \(\) Int (?P<alias>{_ATOM}++)\)\n"
    rf"|\(declare-const (?P<declared>{_NAME}) Int\)\n"
    rf"|\(set-info :example-(?P<symbol>{_NAME}) (?P<example>[0-9]{{1,30}})\)\n"
    rf"|\(declare-fun (?P<declared_fun>{_NAME}) \(\) Int\)\n"
    rf"|\(assert (?P<asserted>{_NAME})\)\n"
    rf"|(?P<function>\(define-fun {_NAME} \(\(.{{1,500}}+\n)"
    r"|(?:\(get-value \([0-9A-Za-z_ ]*+\)\))?\n"
)
# On Ints that are not both constant, each of these is one operation of the term language, defined everywhere.
_PLAIN: dict[str, tuple[str, Sort]] = {
    "Int (+": ("add", "int"), "Int (-": ("sub", "int"), "Int (*": ("mul", "int"), "Bool (=": ("eq", "bool"),
    "Bool (<": ("lt", "bool"), "Bool (<=": ("le", "bool"), "Bool (>": ("gt", "bool"), "Bool (>=": ("ge", "bool"),
}  # fmt: skip
_BY_POSITIVE_CONSTANT: dict[str, tuple[str, Sort]] = {"Int (div": ("floordiv", "int"), "Int (mod": ("mod", "int")}

# Each value so far, by how it was made: its form and operands, the term that it negates, or a term and an offset.
_Shared = dict[Any, Any]


def read_smtlib(text: str) -> Trace:
    """`text` has "\\n" at its line ends."""
    script, shared = Script(len(text)), {}
    cursor = Cursor(text if text.endswith("\n") else text + "\n", 0, 1)
    while _take_short_lines(script, cursor, shared):
        for command in cursor.commands():
            script.run(command)
            if script.finished:
                return script.trace()
    return script.trace()


def _take_short_lines(script: Script, cursor: Cursor, shared: _Shared) -> bool:
    """Stops the cursor at the first line that needs the general reader. False if there is none.

    This loop is most of the time that reading takes. Most lines compute what an earlier one did, and get its value.
    """
    scope, line = script.scope, cursor.line
    if scope.redefines_operators or "" in scope.constants:  # `||` is a name, which a missing operand would find
        return cursor.position < len(cursor.text)
    constants, add_assertion = scope.constants, script.assertions.append
    lookup, earlier, plain = constants.get, shared.get, _PLAIN.get
    new, new_tuple = object.__new__, tuple.__new__  # constructors are slow
    for match in _DEFINITION.finditer(cursor.text, cursor.position):
        name, form, first, second, asserted, denied = match.groups()
        if name is None:
            if not _take_other_line(script, match[0], line):
                break
            line += 1
            continue
        value = earlier(key := (form, a := lookup(first), b := lookup(second, second)))
        if value is None:
            known = None
            if (a is None and first.isdigit()) or (b is second and second.isdigit()):  # a number's first use
                key = (form, a := _atom(scope, first), b := _atom(scope, second))
            if type(a) is Term and type(b) is Term and a.sort == "int" and b.sort == "int":
                if b.op != "const":
                    known = plain(form)
                elif a.op != "const":
                    known = plain(form) or (b.value > 0 and _BY_POSITIVE_CONSTANT.get(form))
            if not known:
                key = (form, a := _atom(scope, first), b := _atom(scope, second))
                value = _any_operation(scope, form, (a, b) if second else (a,))
                if value is None:
                    break
            elif known[1] == "int" and (b.op == "const" or a.op == "const") and (offset := as_offset(known[0], a, b)):
                value = earlier(offset)
                if value is None:
                    value = shared[offset] = shifted(*offset)
            else:
                value = new(Term)
                value.op, value.sort = known
                value.args, value.partial, value.value = (a, b), a.partial or b.partial, None
            shared[key] = value
        if name in constants:
            break
        if denied:
            negation = earlier(value)
            if negation is None:
                if type(value) is not Term or value.sort != "bool":
                    break
                if value.op == "const":
                    negation = not_(value)
                else:
                    negation = shared[value] = new(Term)
                    negation.op, negation.sort, negation.args = "not", "bool", (value,)
                    negation.partial, negation.value = value.partial, None
            if denied in constants or denied == name:
                break
            add_assertion(new_tuple(Assertion, (negation, denied, line + 2)))
            line += 3
            constants[name] = value
            constants[denied] = negation
        elif asserted:
            if value.sort != "bool":
                break
            add_assertion(new_tuple(Assertion, (value, name, line + 1)))
            line += 2
            constants[name] = value
        else:
            line += 1
            constants[name] = value
    else:
        return False
    cursor.position, cursor.line = match.start(), line
    return True


def _atom(scope: Scope, word: str) -> Value | str:
    """The word itself, if it has no value."""
    try:
        value = scope.atom(word)
    except InputError:
        return word
    return word if value is None else value


def _any_operation(scope: Scope, form: str, args: tuple[Any, ...]) -> Value | None:
    sort, _, operator = form.partition(" (")
    if operator not in OPERATORS or type(args[0]) is str or type(args[-1]) is str:
        return None
    try:
        value = scope.operate(operator, *args)
    except InputError:
        return None
    return value if value.sort == SORTS.get(sort) else None


@lru_cache(maxsize=64)
def _function_alone(text: str, line: int) -> tuple[str, Function] | None:
    """The function that a line defines, if it needs no other name. Tracers start every file with the same few."""
    script = Script(0)
    try:
        [command] = Cursor(text, 0, line).commands()
        script.run(command)
    except (InputError, ValueError):
        return None
    return None if len(script.scope.functions) != 1 else script.scope.functions.popitem()


def _take_other_line(script: Script, text: str, line: int) -> bool:
    match = _OTHER_LINE.match(text)
    if match is None:
        return False
    kind, constants = match.lastgroup, script.scope.constants
    if kind == "example":
        example = int(match["example"])
        return script.examples.setdefault(match["symbol"], example) == example
    if kind == "asserted":
        value = constants.get(match["asserted"])
        if not isinstance(value, Term) or value.sort != "bool":
            return False
        script.assertions.append(Assertion(value, match["asserted"], line))
    elif kind == "alias":
        name, word = match.group("defined", "alias")
        value = constants[word] if word in constants else _atom(script.scope, word)
        if type(value) is not Term or value.sort != "int" or name in constants:
            return False
        script.scope.bind(name, value)
    elif kind == "function":
        defined = _function_alone(text, line)
        if defined is None or defined[0] in script.scope.functions or defined[0] in OPERATORS:
            return False
        script.scope.functions[defined[0]] = replace(defined[1], rank=len(script.scope.functions))
    elif kind is not None:
        if match[kind] in constants:
            return False
        script.declare_integer(match[kind])
    return True
