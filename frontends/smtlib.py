"""Reads an SMT-LIB 2 script.

Tracers write one short command a line, hundreds of thousands of them. Those lines take a shortcut: they are split at
spaces, and no syntax tree is built. The shortcut reports no errors. Whatever it does not recognise, or finds wrong,
goes to the general reader, which would give the same result for every line.
"""

import re

from ..guards import Assertion, InputError, Trace
from ..solver import Term
from .smtlib_operators import OPERATORS, SORTS, Value
from .smtlib_script import Script
from .smtlib_syntax import read_commands
from .smtlib_terms import Scope

_OPENINGS = {f"({name}": name for name in OPERATORS}
_DECLARATION = re.compile(r"\(declare-(?:const ([A-Za-z_]\w*)|fun ([A-Za-z_]\w*) \(\)) Int\)")
_EXAMPLE = re.compile(r"\(set-info :example-(\w+) ([0-9]{1,30})\)")
_ALIAS = re.compile(r"\(define-fun ([A-Za-z_]\w*) \(\) Int (-?\w+)\)")
_QUERY = re.compile(r"\(get-value \([\w ]*\)\)|")


def read_smtlib(text: str) -> Trace:
    """`text` has "\\n" at its line ends."""
    script = Script()
    scope, assertions = script.scope, script.assertions
    constants, functions, calls = scope.constants, scope.functions, scope.calls
    constant = constants.get
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if line[-2:] == "))":
            # (define-fun NAME () SORT (OPERATOR A B)), or with A alone
            words = line[:-2].split(" ")
            if 6 <= len(words) <= 7 and words[0] == "(define-fun" and words[2] == "()":
                name, operator = words[1], _OPENINGS.get(words[4])
                if operator and operator not in functions and name not in constants and name.isidentifier():
                    if len(words) == 7:
                        key = operator, constant(words[5]), constant(words[6])
                    else:
                        key = operator, constant(words[5])
                    value = calls.get(key)
                    if value is None:
                        value = _new_call(scope, key, words)
                    if value is not None and value.sort == SORTS.get(words[3]):
                        constants[name] = value
                        continue
        elif line[:8] == "(assert " and line[-1] == ")":
            name = line[8:-1]
            value = constant(name)
            if type(value) is Term and value.sort == "bool" and name.isidentifier():
                assertions.append(Assertion(value, name, number))
                continue
        if not _take_other_line(script, line):
            for command in read_commands(number, line, lines):
                script.run(command)
                if script.finished:
                    return script.trace()
    return script.trace()


def _new_call(scope: Scope, key: tuple, words: list[str]) -> Value | None:
    try:
        return scope.operate(key[0], *key[1:]) if None not in key else None
    except InputError:
        return None


def _take_other_line(script: Script, line: str) -> bool:
    constants = script.scope.constants
    if match := _DECLARATION.fullmatch(line):
        name = match[1] or match[2]
        if name not in constants:
            script.declare_integer(name)
            return True
    elif match := _EXAMPLE.fullmatch(line):
        return script.examples.setdefault(match[1], int(match[2])) == int(match[2])
    elif match := _ALIAS.fullmatch(line):
        value = constants.get(match[2])
        if value is not None and value.sort == "int" and match[1] not in constants:
            constants[match[1]] = value
            return True
    return _QUERY.fullmatch(line) is not None
