"""Reads an SMT-LIB 2 script.

Tracers write one short command a line, hundreds of thousands of them. Those lines take a shortcut that builds no
syntax tree. The shortcut reports no errors. Whatever it does not recognise, or finds wrong, goes to the general
reader, which would give the same result for every line.
"""

import re
from typing import Any

from ...guards import Assertion, InputError, Trace
from ...solver import Term, not_
from ...solver.terms.operations import Sort
from .commands import Script
from .offsets import as_offset, shifted
from .operators import OPERATORS, SORTS, Value
from .syntax import Cursor
from .terms import OUTPUT, Scope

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
            if type(a) is Term and type(b) is Term and a.sort == "int" and b.sort == "int":
                if b.op != "const":
                    known = plain(form)
                elif a.op != "const":
                    known = plain(form) or (b.value > 0 and _BY_POSITIVE_CONSTANT.get(form))
            if not known:
                value = _any_operation(scope, form, first, second)
                if value is None:
                    break
                key = form, lookup(first), lookup(second, second)  # a new number is known by now
            elif known[1] == "int" and (offset := as_offset(known[0], a, b)):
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


def _any_operation(scope: Scope, form: str, first: str, second: str) -> Value | None:
    sort, _, operator = form.partition(" (")
    try:
        args = [value for word in (first, second) if (value := scope.atom(word)) is not None]
        if operator not in OPERATORS or len(args) != 1 + bool(second):
            return None
        value = scope.operate(operator, *args)
    except InputError:
        return None
    return value if value.sort == SORTS.get(sort) else None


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
        name, value = match["defined"], constants.get(match["alias"])
        if value is None and match["alias"].isdigit() and len(text) < 200:
            value = script.scope.atom(match["alias"])
        if value is None or value.sort != "int" or name in constants:
            return False
        script.scope.bind(name, value)
    elif kind is not None:
        if match[kind] in constants:
            return False
        script.declare_integer(match[kind])
    return True
