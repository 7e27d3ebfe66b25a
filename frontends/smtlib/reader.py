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
from ...solver import FALSE, TRUE, Term
from .commands import Script
from .offsets import as_offset, shifted
from .operators import OPERATORS, OPPOSITES, REFLEXIVE, SORTS, Value
from .syntax import Cursor
from .terms import OUTPUT, Function, Scope

_NAME = "[A-Za-z_][0-9A-Za-z_]*+"
_ATOM = "[-0-9A-Za-z_.]"
_RUN = 64
_ALIAS = re.compile(rf"\(define-fun ({_NAME}) \(\) Int ({_ATOM}++)\)\n")
_DECLARATION = re.compile(rf"\(declare-const ({_NAME}) Int\)\n(?:\(set-info :example-\1 ([0-9]{{1,30}})\)\n)?")
# (define-fun NAME () SORT (OPERATOR A B)), or with A alone. The next line may assert it, or the next two may name its
# negation and assert that. Or else a run of outputs, a symbol with its example, or any one line.
_DEFINITION = re.compile(
    rf"\(define-fun (?!{OUTPUT})({_NAME}) \(\) ([A-Za-z]++ \([-+*/<=>a-z_]++) ({_ATOM}++) ?+({_ATOM}*+)\)\)\n"
    rf"(?:\(assert \1\)(\n)|\(define-fun (not[0-9A-Za-z_]*+) \(\) Bool \(not \1\)\)\n\(assert \6\)\n|)"
    rf"|(?:\(define-fun {OUTPUT}[0-9A-Za-z_]*+ \(\) Int {_ATOM}++\)\n){{1,{_RUN}}}+"
    r"|\(declare-const .*+\n\(set-info .*+\n|.*+\n"
)
_OTHER_LINE = re.compile(
    rf"\(declare-fun (?P<declared>{_NAME}) \(\) Int\)\n"
    rf"|\(assert (?P<asserted>{_NAME})\)\n"
    rf"|(?P<function>\(define-fun {_NAME} \(\(.{{1,500}}+\n)"
    r"|(?:\(get-value \([0-9A-Za-z_ ]*+\)\))?\n"
)
# On Ints that are not both constant, each of these is one operation of the term language, defined everywhere.
_ARITHMETIC = {"Int (+": "add", "Int (-": "sub", "Int (*": "mul"}
_BY_POSITIVE_CONSTANT = {"Int (div": "floordiv", "Int (mod": "mod"}
_COMPARISONS = {"Bool (=": "eq", "Bool (<": "lt", "Bool (<=": "le", "Bool (>": "gt", "Bool (>=": "ge"}
_DENIALS = {form: OPPOSITES[op] for form, op in _COMPARISONS.items()}


class _Computed:
    """The values so far, by form and operands. Most lines compute what an earlier one did."""

    def __init__(self) -> None:
        self.values: dict[str, dict[Any, Value]] = {}
        self.denials: dict[str, dict[Any, Value]] = {}
        self.offsets: dict[tuple[Term, int], Term] = {}


def read_smtlib(text: str) -> Trace:
    """`text` has "\\n" at its line ends."""
    script, computed = Script(len(text)), _Computed()
    cursor = Cursor(text if text.endswith("\n") else text + "\n", 0, 1)
    while _take_short_lines(script, cursor, computed):
        for command in cursor.commands():
            script.run(command)
            if script.finished:
                return script.trace()
    return script.trace()


def _take_short_lines(script: Script, cursor: Cursor, computed: _Computed) -> bool:
    """Stops the cursor at the first line that needs the general reader. False if there is none.

    This loop is most of the time that reading takes, so the common operators are written out in it.
    """
    scope, line = script.scope, cursor.line
    if scope.redefines_operators or "" in scope.constants:  # `||` is a name, which a missing operand would find
        return cursor.position < len(cursor.text)
    constants, add_assertion = scope.constants, script.assertions.append
    values, denials, offsets = computed.values, computed.denials, computed.offsets
    new_tuple = tuple.__new__  # the constructor is slow
    value: Any
    for match in _DEFINITION.finditer(cursor.text, cursor.position):
        name, form, first, second, asserted, denied = match.groups()
        if name is None:
            if not (taken := _take_other_lines(script, match[0], line)):
                break
            line += taken
            continue
        try:
            earlier, args = (denials if denied else values)[form], (a := constants[first], b := constants[second])
        except KeyError:
            earlier = (denials if denied else values).setdefault(form, {})
            args = a, b = _atom(scope, first), second and _atom(scope, second)
        value = earlier.get(args)
        if value is None:
            if type(a) is not Term or type(b) is not Term:
                args = a, b = _atom(scope, first), second and _atom(scope, second)
            elif a.sort != "int" or b.sort != "int" or (a.op == "const" and b.op == "const"):
                pass
            elif op := (_DENIALS if denied else _COMPARISONS).get(form):
                if a is b and not a.partial:
                    value = TRUE if op in REFLEXIVE else FALSE
                else:
                    value = Term()
                    value.op, value.args, value.sort = op, args, "bool"
                    value.partial, value.value = a.partial or b.partial, None
            elif denied:
                break
            elif op := _ARITHMETIC.get(form) or (b.op == "const" and b.value > 0 and _BY_POSITIVE_CONSTANT.get(form)):
                if (b.op == "const" or a.op == "const") and (offset := as_offset(op, a, b)):
                    value = offsets.get(offset)
                    if value is None:
                        value = offsets[offset] = shifted(*offset)
                else:
                    value = Term()
                    value.op, value.args, value.sort = op, args, "int"
                    value.partial, value.value = a.partial or b.partial, None
            if value is None and (denied or (value := _any_operation(scope, form, args if second else (a,))) is None):
                break
            earlier[args] = value
        if name in constants:
            break
        if denied:
            if denied in constants or denied == name:
                break
            add_assertion(new_tuple(Assertion, (value, denied, line + 2)))
            line += 3
            constants[name] = denied
            constants[denied] = value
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


def _take_other_lines(script: Script, text: str, line: int) -> int:
    """How many lines it took: all of them, or else none."""
    scope = script.scope
    if declaration := _DECLARATION.fullmatch(text):
        name, example = declaration.groups()
        if name in scope.constants or name in script.examples:
            return 0
        script.declare_integer(name)
        if example is None:
            return 1
        script.examples[name] = int(example)
        return 2
    if _ALIAS.match(text):
        return _take_aliases(scope, _ALIAS.findall(text))
    match = _OTHER_LINE.fullmatch(text)
    if match is None:
        return 0
    if match.lastgroup == "asserted":
        value = _atom(scope, match["asserted"])
        if not isinstance(value, Term) or value.sort != "bool":
            return 0
        script.assertions.append(Assertion(value, match["asserted"], line))
    elif match.lastgroup == "function":
        defined = _function_alone(text, line)
        if defined is None or defined[0] in scope.functions or defined[0] in OPERATORS:
            return 0
        scope.functions[defined[0]] = replace(defined[1], rank=len(scope.functions))
    elif match.lastgroup == "declared":
        if match["declared"] in scope.constants:
            return 0
        script.declare_integer(match["declared"])
    return 1


def _take_aliases(scope: Scope, pairs: list[tuple[str, str]]) -> int:
    """One alias of an Int, or a run of outputs."""
    constants, aliases = scope.constants, {}
    for name, word in pairs:
        value = constants[word] if word in constants else _atom(scope, word)
        if type(value) is not Term or value.sort != "int" or name in constants or name in aliases:
            return 0
        aliases[name] = value
    constants.update(aliases)
    if pairs[0][0].startswith(OUTPUT):
        scope.outputs.update(aliases)
    return len(pairs)
