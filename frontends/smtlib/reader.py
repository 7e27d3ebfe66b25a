"""Reads an SMT-LIB 2 script.

Tracers write one short command a line, hundreds of thousands of them. Those lines take a shortcut that builds no
syntax tree. The shortcut reports no errors. Whatever it does not recognise, or finds wrong, goes to the general
reader, which would give the same result for every line.
"""

import re

from ...guards import Assertion, InputError, Trace
from ...solver import Term, not_
from ...solver.terms.operations import Sort
from ..reals import Real
from .commands import Script
from .operators import OPERATORS, SORTS, Value
from .syntax import Cursor
from .terms import Scope

_NAME = "[A-Za-z_][0-9A-Za-z_]*+"
_ATOM = "[-0-9A-Za-z_.]"
# (define-fun NAME () SORT (OPERATOR A B)), or with A alone. The next line may assert it, or the next two may name its
# negation and assert that. Or else any one line.
_DEFINITION = re.compile(
    rf"\(define-fun ({_NAME}) \(\) ([A-Za-z]++ \([-+*/<=>a-z_]++) ({_ATOM}++) ?+({_ATOM}*+)\)\)\n"
    rf"(?:\(assert (\1)\)\n|\(define-fun (not[0-9A-Za-z_]*+) \(\) Bool \(not \1\)\)\n\(assert \6\)\n|)"
    r"|.*+\n"
)
_OTHER_LINE = re.compile(
    rf"\(assert (?P<asserted>{_NAME})\)\n"
    rf"|\(define-fun (?P<defined>{_NAME}) \(\) Int (?P<alias>{_ATOM}++)\)\n"
    rf"|\(declare-const (?P<declared>{_NAME}) Int\)\n"
    rf"|\(declare-fun (?P<declared_fun>{_NAME}) \(\) Int\)\n"
    rf"|\(set-info :example-(?P<symbol>{_NAME}) (?P<example>[0-9]{{1,30}})\)\n"
    r"|(?:\(get-value \([0-9A-Za-z_ ]*+\)\))?\n"
)
# On Ints that are not both constant, each of these is one operation of the term language, defined everywhere.
_PLAIN: dict[str, tuple[str, Sort]] = {
    "Int (+": ("add", "int"), "Int (-": ("sub", "int"), "Int (*": ("mul", "int"), "Bool (=": ("eq", "bool"),
    "Bool (<": ("lt", "bool"), "Bool (<=": ("le", "bool"), "Bool (>": ("gt", "bool"), "Bool (>=": ("ge", "bool"),
}  # fmt: skip
_BY_POSITIVE_CONSTANT = {"Int (div": "floordiv", "Int (mod": "mod"}
_WRITTEN_OUT = {"not", "/", "to_real", *(form.partition("(")[2] for form in (*_PLAIN, *_BY_POSITIVE_CONSTANT))}


def read_smtlib(text: str) -> Trace:
    """`text` has "\\n" at its line ends."""
    script = Script(len(text))
    cursor = Cursor(text if text.endswith("\n") else text + "\n", 0, 1)
    while _take_short_lines(script, cursor):
        for command in cursor.commands():
            script.run(command)
            if script.finished:
                return script.trace()
    return script.trace()


def _take_short_lines(script: Script, cursor: Cursor) -> bool:
    """Stops the cursor at the first line that needs the general reader. False if there is none.

    This loop is most of the time that reading takes, so the common operators are written out in it.
    """
    scope, line = script.scope, cursor.line
    if scope.functions.keys() & _WRITTEN_OUT:  # the file gives one of them another meaning
        return cursor.position < len(cursor.text)
    constants, add_assertion = scope.constants, script.assertions.append
    lookup, plain, new, new_tuple = constants.get, _PLAIN.get, object.__new__, tuple.__new__  # constructors are slow
    for match in _DEFINITION.finditer(cursor.text, cursor.position):
        name, form, first, second, asserted, denied = match.groups()
        if name is None:
            if not _take_other_line(script, match[0], line):
                break
            line += 1
            continue
        a, b, known = lookup(first), lookup(second), plain(form)
        if (
            known
            and type(a) is Term
            and type(b) is Term
            and a.sort == "int"
            and b.sort == "int"
            and (a.op != "const" or b.op != "const")
        ):
            value = new(Term)
            value.op, value.sort = known
            value.args, value.partial, value.value = (a, b), a.partial or b.partial, None
        else:
            value = _quotient(form, a, b) if second else _of_one(form, a)
            if value is None and (value := _any_operation(scope, form, first, second)) is None:
                break
        if name in constants:
            break
        if asserted:
            if value.sort != "bool":
                break
            add_assertion(new_tuple(Assertion, (value, name, line + 1)))
            line += 2
            constants[name] = value
        elif denied:
            if type(value) is not Term or value.sort != "bool" or denied in constants or denied == name:
                break
            if value.op == "const":
                negation = not_(value)
            else:
                negation = new(Term)
                negation.op, negation.sort, negation.args = "not", "bool", (value,)
                negation.partial, negation.value = value.partial, None
            add_assertion(new_tuple(Assertion, (negation, denied, line + 2)))
            line += 3
            constants[name] = value
            constants[denied] = negation
        else:
            line += 1
            constants[name] = value
    else:
        return False
    cursor.position, cursor.line = match.start(), line
    return True


def _quotient(form: str, a: Value | None, b: Value | None) -> Value | None:
    if type(a) is not Term or type(b) is not Term or a.sort != "int" or b.sort != "int":
        return None
    if b.op != "const":
        if form == "Int (mod":
            return Term("mod", (a, Term("abs", (b,), "int", b.partial)), "int", True)
        return None
    if a.op != "const" and b.value > 0:
        if form in _BY_POSITIVE_CONSTANT:
            return Term(_BY_POSITIVE_CONSTANT[form], (a, b), "int", a.partial)
        if form == "Real (/":
            return Real(a, b)
    return None


def _of_one(form: str, a: Value | None) -> Value | None:
    if type(a) is Term and a.op != "const":
        if form == "Bool (not" and a.sort == "bool":
            return Term("not", (a,), "bool", a.partial)
        if form == "Real (to_real" and a.sort == "int":
            return Real(a)
    return None


def _any_operation(scope: Scope, form: str, first: str, second: str) -> Value | None:
    sort, _, operator = form.partition(" (")
    try:
        args = [value for word in (first, second) if (value := scope.atom(word)) is not None]
        if operator not in OPERATORS or operator in scope.functions or len(args) != 1 + bool(second):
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
        value = constants.get(match["alias"])
        if value is None or value.sort != "int" or match["defined"] in constants:
            return False
        constants[match["defined"]] = value
    elif kind is not None:
        if match[kind] in constants:
            return False
        script.declare_integer(match[kind])
    return True
