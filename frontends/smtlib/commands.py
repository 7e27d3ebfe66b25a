"""SMT-LIB commands, and the trace that they leave."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...guards import Assertion, InputError, Symbol, Tensor, Trace
from ...guards.identifiers import safe_names
from ...guards.trace import is_tensor_part
from ...guards.wording import counted, excerpt
from ...solver import Term, eq, ite, symbol
from ..reals import Real
from .operators import Unsupported, Value
from .syntax import Node
from .terms import OUTPUT, Scope, labels_of, name_of, sort_of

EXAMPLE = ":example-"

_OUTPUT = re.compile(rf"({OUTPUT}[0-9]+)_(?:(size[0-9]+|stride[0-9]+|storage_offset)|.*)", re.DOTALL)
_FORMS = {
    "assert": "(assert TERM)",
    "declare-const": "(declare-const NAME SORT)",
    "declare-fun": "(declare-fun NAME () SORT)",
    "define-const": "(define-const NAME SORT TERM)",
    "define-fun": "(define-fun NAME (PARAMETERS) SORT TERM)",
}
# These ask a solver something or tune it. None changes what is asserted.
_IGNORED = frozenset({
    "apply", "check-sat", "check-sat-using", "echo", "eval", "get-assertions", "get-assignment", "get-info",
    "get-model", "get-objectives", "get-option", "get-proof", "get-unsat-assumptions", "get-unsat-core", "get-value",
    "maximize", "minimize", "set-logic", "simplify",
})  # fmt: skip


class _Level(NamedTuple):
    """One `push`, with the sizes that a `pop` returns to."""

    depth: int  # before it
    assertions: int
    tables: tuple[int, ...]


class Script:
    def __init__(self, file_length: int) -> None:
        self.scope = Scope(file_length)
        self.assertions: list[Assertion] = []
        self.examples: dict[str, int] = {}
        self.finished = False
        self._declared: dict[str, tuple[Term, bool]] = {}  # each with whether it is a Bool
        self._tables = (self.scope.constants, self.scope.functions, self.scope.outputs, self._declared)
        self._depth = 0
        self._bottom = self._level()
        self._levels: list[_Level] = []
        self._global_declarations = False
        self._retracted = 0
        self._warnings: list[str] = []

    def run(self, command: Node) -> None:
        match command.head, command.items[1:]:
            case "assert", [term]:
                self._assert(term, command.line)
            case ("declare-const", [name, sort]) | ("declare-fun", [name, Node("list", _, []), sort]):
                self._declare(name, sort_of(sort))
            case "declare-fun", [name, Node("list"), _]:
                raise name.error("a declared function cannot have parameters; give it a body with define-fun")
            case ("define-const", [name, sort, term]) | ("define-fun", [name, Node("list", _, []), sort, term]):
                self.scope.define(name, self.scope.value(term, sort_of(sort)))
            case "define-fun", [name, parameters, sort, term]:
                self.scope.define_function(name, parameters, sort, term)
            case "set-info", [key, *rest] if key.text.startswith(EXAMPLE):
                self._set_example(key, rest)
            case "set-option", [Node(text=":global-declarations" | ":global-decls"), value]:
                self._global_declarations = value.text == "true"
            case "push", _:
                self._levels.append(self._level())
                self._depth += _count(command)
            case "pop", _:
                self._pop(command)
            case "reset" | "reset-assertions", []:
                self._reset(everything=command.head == "reset")
            case "exit", []:
                self.finished = True
            case "check-sat-assuming" | "assert-soft", _:
                self._warnings.append(f"line {command.line}: the conditions of {command.head} are not assertions")
            case "check-sat", [_, *_]:
                self._warnings.append(f"line {command.line}: the arguments of check-sat are not assertions")
            case None, _:
                raise command.error("expected a command, such as (assert ...)")
            case name, _ if name in _FORMS:
                raise command.error(f"expected {_FORMS[name]}")
            case name, _ if name not in _IGNORED and name not in ("set-info", "set-option"):
                raise command.error(f"the command {excerpt(name)} is not supported")
        # A misplaced parenthesis must not make assertions vanish into a command that is not read.
        if command.head not in _FORMS:
            for item in command.items:
                if item.head in _FORMS:
                    raise item.error(f"this command is inside {excerpt(command.head or '')}: a ')' is misplaced")

    def declare_integer(self, name: str) -> None:
        self.scope.constants[name] = term = symbol(name)
        self._declared[name] = term, False

    def _declare(self, name: Node, sort: str) -> None:
        if sort == "real":
            message = f"{excerpt(name.text)} is declared Real, but a trace's symbols are Int or Bool"
            self.scope.define(name, Unsupported(name.error(message)))
            return
        term = symbol(name_of(name))
        self.scope.define(name, eq(term, 1) if sort == "bool" else term)
        self._declared[name.text] = term, sort == "bool"

    def _assert(self, node: Node, line: int) -> None:
        term = _needed(self.scope.value(node, "bool"))
        assert isinstance(term, Term)
        names = [label.text for label in labels_of(node)] if node.kind == "list" else [node.text]
        name = names[0] if names else f"asserts[{len(self.assertions) + self._retracted}]"
        self.assertions.append(Assertion(term, name, line))

    def _set_example(self, key: Node, rest: list[Node]) -> None:
        name = key.text.removeprefix(EXAMPLE)
        if not name and rest and rest[0].kind == "quoted":
            name, rest = rest[0].text, rest[1:]
        if len(rest) != 1:
            raise key.error("expected (set-info :example-NAME INTEGER)")
        node = rest[0]._replace(kind="word") if rest[0].kind == "string" else rest[0]
        if node.text in ("true", "false"):
            value = int(node.text == "true")
        else:
            term = self.scope.value(node, "int")
            if not isinstance(term, Term) or term.op != "const":
                raise node.error("an example must be an integer")
            value = term.value
        if self.examples.setdefault(name, value) != value:
            raise key.error(f"{excerpt(name)} already has another example")

    def _level(self) -> _Level:
        return _Level(self._depth, len(self.assertions), tuple(map(len, self._tables)))

    def _pop(self, command: Node) -> None:
        depth = self._depth - _count(command)
        if depth < 0:
            raise command.error("this pops more levels than were pushed")
        if depth < self._depth:
            while self._levels[-1].depth > depth:
                self._levels.pop()
            self._return_to(self._levels[-1])
            self._depth = depth

    def _reset(self, everything: bool) -> None:
        if everything:
            self._global_declarations = False
            self.examples.clear()
        # As in z3, reset-assertions keeps what was declared outside every push.
        outermost = self._levels[0] if self._levels else self._level()
        self._return_to(self._bottom if everything else outermost._replace(assertions=0))
        self._levels.clear()
        self._depth = 0

    def _return_to(self, level: _Level) -> None:
        self._retracted += len(self.assertions) - level.assertions
        del self.assertions[level.assertions :]
        if self._global_declarations:
            return
        for table, size in zip(self._tables, level.tables, strict=True):
            while len(table) > size:
                name, _ = table.popitem()
                if table is self._declared:
                    self.examples.pop(name, None)

    def trace(self) -> Trace:
        outputs = self._outputs()
        if self._retracted:
            self._warnings.append(f"left out {counted(self._retracted, 'assertion')} that pop or reset took back")
        if strays := [name for name in self.examples if name not in self._declared]:
            self._warnings.append(f"examples for names that are not symbols: {excerpt(', '.join(strays))}")
        return Trace(self._symbols(), self.assertions, outputs, warnings=self._warnings)

    def _symbols(self) -> dict[str, Symbol]:
        names = safe_names(self._declared)
        symbols = {}
        for label, (term, boolean) in self._declared.items():
            term.value = name = names[label]  # only now is it known which names are free
            low, high = (0, 1) if boolean else (0 if is_tensor_part(label) else None, None)
            symbols[name] = Symbol(name, low, high, self.examples.get(label), None if name == label else label)
        return symbols

    def _outputs(self) -> dict[str, Tensor]:
        groups: dict[str, dict[str, Term]] = defaultdict(dict)
        for name, value in self.scope.outputs.items():
            if name in self._declared or not (match := _OUTPUT.fullmatch(name)):
                continue
            term = value if type(value) is Term and value.sort == "int" else _as_size(value)
            if term is None:
                self._warnings.append(f"left out the output {excerpt(name)}, which is not an integer")
            elif match[2]:
                groups[match[1]][match[2]] = term
            else:
                groups[name][""] = term
        outputs: dict[str, Tensor] = {}
        tensors: dict[tuple[tuple[str, Term], ...], list[tuple[str, Tensor]]] = {}  # many outputs are alike
        for group, parts in groups.items():
            if (key := tuple(parts.items())) not in tensors:
                tensors[key] = list(_tensors(parts))
            for suffix, tensor in tensors[key]:
                outputs[group + suffix] = tensor
        return outputs


def _as_size(value: Value) -> Term | None:
    known = _needed(value)
    term = known.integer if isinstance(known, Real) else known
    return ite(term, 1, 0) if term is not None and term.sort == "bool" else term


def _tensors(parts: dict[str, Term]) -> Iterator[tuple[str, Tensor]]:
    """The tensor that has these parts, such as "size0". One that has no place in it is an output, with that suffix."""
    sizes = [f"size{axis}" for axis in range(sum(part.startswith("size") for part in parts))]
    strides = [f"stride{axis}" for axis in range(len(sizes))]
    if "" not in parts and all(size in parts for size in sizes):
        shape = tuple(map(parts.pop, sizes))
        layout = tuple(map(parts.pop, strides)) if all(stride in parts for stride in strides) else None
        yield "", Tensor(shape, layout, parts.pop("storage_offset", None))
    for part, term in parts.items():
        yield part and f"_{part}", Tensor((term,))


def _needed(value: Value) -> Term | Real:
    if isinstance(value, Unsupported):
        raise value.error
    return value


def _count(command: Node) -> int:
    match command.items[1:]:
        case []:
            return 1
        case [Node("word", text)] if re.fullmatch("[0-9]{1,9}", text):
            return int(text)
    raise InputError(f"expected ({command.head} LEVELS)", command.line, command.column)
