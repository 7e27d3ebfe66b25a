"""A contract as Python source, for checking in this process and for export.

Only numbers, names of our own making and `ascii()` of strings reach the source, so a contract cannot inject code.
"""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

from ....solver import Term
from ....solver.terms.term import postorder, symbols_of
from ...dtypes import in_order
from ...slots import MAX_SIZE, Slot, shown_name, slot_name
from ...syntax import writer
from ...trace import Tensor
from ..space import Rule, Space, dtype_groups, empty_shape, held_contiguous
from ..specification import Specification
from .messages import origins_text
from .runtime import HELPERS

# A definition that is undefined stays unbound, so that using it raises NameError exactly where it is reached.
_UNDEFINED = "(ArithmeticError, ValueError, NameError)"
_CHECKED_BITS = 4096
_IF_LAID_OUT = "if shape is not entry and (type(entry) is not dict or 'strides' in entry or 'storage_offset' in entry):"


def code_names(space: Space) -> dict[str, str]:
    """For each variable, a name such as `x_size2` that clashes with nothing in any target language."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for variable, slot in space.slots.items():
        plain = Slot(slot.input[:60].lstrip("_") + "_value" * (slot.kind == "integer"), slot.kind, slot.axis)
        names[variable] = slot_name(plain, taken)
        taken.add(names[variable])
    return names


def data_dependent(data_symbols: Collection[str], roots: list[Term]) -> set[Term]:
    found: set[Term] = set()
    for term in postorder(roots if data_symbols else ()):
        if (term.op == "symbol" and term.value in data_symbols) or not found.isdisjoint(term.args):
            found.add(term)
    return found


def reason_text(space: Space, rule: Rule) -> str:
    return f"{space.text(rule.term)} must hold" + (f" ({origins_text(rule.origins)})" if rule.origins else "")


def compiled(source: str, name: str, **more: Any) -> Any:
    scope: dict[str, Any] = {"math": math, **{helper.__name__: helper for helper in HELPERS}, **more}
    exec(compile(source, "<contract>", "exec"), scope)
    return scope[name]


def function_source(contract: Specification, name: str, refusal: Callable[[str], str], success: str | None) -> str:
    """A function of `inputs`. It returns `refusal(reason)`, or else `success`, or the output shapes if that is None."""
    space = contract.space
    names = code_names(space)
    sizes = [size for tensor in contract.outputs.values() for size in tensor.shape] if success is None else []
    unknown = data_dependent(contract.data_symbols, sizes)
    terms = [*(rule.term for rule in space.rules), *(size for size in sizes if size not in unknown)]
    texts, definitions = writer.write(terms, names, _Calls())
    written = dict(zip(terms, texts, strict=True))

    body = _Unpacking(space, names, refusal).lines()
    for defined, text in definitions.items():
        body += ["try:", f"    {defined} = {text}", f"except {_UNDEFINED}:", "    pass"]
    for rule in space.rules:
        body += [f"if not ({written[rule.term]}):", f"    return {refusal(reason_text(space, rule))}"]
    lines = [
        "try:",
        *(f"    {line}" for line in body),
        "except (ArithmeticError, LookupError, NameError, TypeError, ValueError):",
        f"    return {refusal('an input is missing or malformed, or a rule is undefined for it')}",
        *([f"return {success}"] if success is not None else _output_lines(contract, written)),
    ]
    return f"def {name}(inputs):\n" + "".join(f"    {line}\n" for line in lines)


def sizes_source(space: Space) -> str:
    """A function of admitted `inputs`, which gives the value of each variable."""
    names = code_names(space)
    point = ", ".join(f"{variable!a}: {name}" for variable, name in names.items())
    lines = [*_Unpacking(space, names, lambda _: "None").lines(), f"return {{{point}}}"]
    return "def sizes(inputs):\n" + "".join(f"    {line}\n" for line in lines)


def compiled_terms(terms: list[Term]) -> list[Callable[[Any], Any]]:
    """For each term, a function of a mapping that has its symbols. It raises where the term is undefined."""
    texts, definitions = writer.write(terms, {name: f"v[{name!a}]" for name in symbols_of(*terms)}, _Calls())

    def calling(text: str) -> str:
        return re.sub(r"(?<![\w'])(_+\d+)\b", r"\1(v)", text)

    lines = [f"{name} = remembered(lambda v: {calling(text)})" for name, text in definitions.items()]
    lines.append(f"functions = [{', '.join(f'lambda v: {calling(text)}' for text in texts)}]")
    return compiled("\n".join(lines), "functions", remembered=_remembered)


def _remembered(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A shared subterm is worked out once for each request, and kept among its numbers."""

    def value(numbers: Any) -> Any:
        if function not in numbers:
            numbers[function] = function(numbers)
        return numbers[function]

    return value


def _output_lines(contract: Specification, written: dict[Term, str]) -> list[str]:
    lines: list[str] = []
    variables: dict[str, str] = {}

    def size(term: Term) -> str:
        text = written.get(term, "None")
        if term not in written or not (term.args or text.startswith("_")):
            return text
        if text not in variables:
            variables[text] = name = f"out{len(variables)}"
            lines.extend(["try:", f"    {name} = {text}", f"except {_UNDEFINED}:", f"    {name} = None"])
        return variables[text]

    shapes = [
        f"    {name!a}: {'[' + ', '.join(map(size, tensor.shape)) + ']' if tensor.ranked else None},"
        for name, tensor in contract.outputs.items()
    ]
    return [*lines, "return {", *shapes, "}"]


class _Calls:
    """Chooses the subterms that need a helper, such as a product that could grow without limit."""

    def __init__(self) -> None:
        self._bits: dict[Term, int] = {}

    def __call__(self, term: Term) -> str | None:
        if term.op == "pow" and not (self._bits_of(term) <= _CHECKED_BITS and term.args[1].value >= 0):
            return "_power"
        if term.op == "mul" and term.sort == "int" and self._bits_of(term) > _CHECKED_BITS:
            return "_multiply"
        if term.op == "in" and term.args[0].sort == "float":  # Python finds a NaN by identity
            return "_among"
        return {"float32": "_float32", "float_pow": "math.pow", "negative_pow": "_negative_power"}.get(term.op)

    def _bits_of(self, root: Term) -> int:
        for term in postorder((root,), self._bits):
            parts = [self._bits[arg] for arg in term.args]
            if term.sort != "int":
                bits = 1024 if term.sort == "float" else 1
            elif not term.args:
                bits = 64 if term.op == "symbol" else term.value.bit_length() + 1
            elif term.op == "pow":
                bits = parts[0] * abs(term.args[1].value) + 1 if term.args[1].op == "const" else _CHECKED_BITS + 1
            else:
                bits = sum(parts) if term.op == "mul" else max(parts) + 1
            self._bits[term] = min(bits, _CHECKED_BITS + 1)
        return self._bits[root]


class _Unpacking:
    """The lines that put a request's integers into variables, and check all but the rules."""

    def __init__(self, space: Space, names: dict[str, str], refusal: Callable[[str], str]) -> None:
        self._space, self._names, self._refusal = space, names, refusal
        self._lines: list[str] = []

    def lines(self) -> list[str]:
        inputs, integers = self._space.inputs, self._space.integers
        optional = [name for name, tensor in inputs.items() if tensor.default_shape is not None]
        count = str(len(inputs) + len(integers) - len(optional))
        if optional:
            count += f" + sum(name in inputs for name in {optional!a})"
        if initializers := {name: each[:2] for name, each in self._space.initializers.items()}:
            self._lines += [f"if len(inputs) != {count}:", f"    stored = {initializers!a}"]
            self._lines.append("    fed = [name for name in inputs if name in stored]")
            fitting = "all([_fits(inputs[name], *stored[name]) for name in fed])"
            self._refuse_if(f"not {fitting}", "an input does not fit the initializer that it replaces", "    ")
            self._refuse_if(f"len(inputs) != {count} + len(fed)", "an input is missing or unknown", "    ")
        else:
            self._refuse_if(f"len(inputs) != {count}", "an input is missing or unknown")
        groups = dtype_groups(inputs)
        numbers = {name: number for number, name in enumerate(inputs)}
        for name, tensor in inputs.items():
            group = groups[name]
            seen = f"dtype{numbers[group[0]]}" if len(group) > 1 else None
            if seen and name == group[0]:
                self._lines.append(f"{seen} = None")
            self._tensor(name, tensor, seen)
        for name in integers:
            variable = self._variable(Slot(name, "integer"))
            self._lines.append(f"{variable} = _scalar(inputs[{name!a}])")
            self._refuse_if(f"not {-MAX_SIZE - 1} <= {variable} <= {MAX_SIZE}", f"{shown_name(name)} must fit int64")
        return self._lines

    def _tensor(self, name: str, tensor: Tensor, group_dtype: str | None) -> None:
        shown, lines, axes = shown_name(name), self._lines, range(len(tensor.shape))
        if tensor.dtypes == frozenset():
            self._refuse_if("True", f"no dtype suits {shown}")
        default = tensor.default_shape
        if tensor.container:
            given = f"inputs[{name!a}]" if default is None else f"inputs.get({name!a})"
            lines.append(f"entry = _opened({given}, {tensor.container!a}, {empty_shape(tensor)})")
        else:
            lines.append(
                f"entry = inputs[{name!a}]" if default is None else f"entry = inputs.get({name!a}, {[*default]})"
            )
        lines += ["if type(entry) is list or type(entry) is tuple:", "    shape = entry", "else:"]
        lines.append("    shape, dtype = _shape_and_dtype(entry)")
        if tensor.dtypes:
            allowed = in_order(tensor.dtypes)
            self._refuse_if(f"dtype not in {(*allowed, None)!a}", f"{shown} must be {' or '.join(allowed)}", "    ")
        if group_dtype:
            lines.append(f"    {group_dtype} = {group_dtype} or dtype")
            self._refuse_if(f"dtype and dtype != {group_dtype}", f"the dtype of {shown} differs from another", "    ")
        if tensor.ranked:
            self._integers([Slot(name, "size", axis) for axis in axes], "shape", shown)
        else:
            self._refuse_if(f"not all([0 <= _integer(size) <= {MAX_SIZE} for size in shape])", _range(shown))
        if held := held_contiguous(tensor):
            lines.append(_IF_LAID_OUT)
            lines.append("    strides, offset = _layout(entry, shape)")
            differs = {
                "strides": "[*map(_integer, strides)] != _dense(shape)",
                "storage_offset": "_integer(offset) != 0",
            }
            self._refuse_if(" or ".join(differs[trait] for trait in held), f"{shown} must be contiguous", "    ")
        if tensor.strides is not None or tensor.storage_offset is not None:
            lines.append("strides, offset = _layout(entry, shape)")
        if tensor.strides is not None:
            self._integers([Slot(name, "stride", axis) for axis in axes], "strides", shown)
        if tensor.storage_offset is not None:
            self._integers([Slot(name, "storage_offset")], "[offset]", shown)

    def _integers(self, slots: list[Slot], source: str, shown: str) -> None:
        variables = [self._variable(slot) for slot in slots]
        targets = f"[{', '.join(variables)}]"
        self._lines.append(f"{targets} = {source}")
        if variables:
            self._lines.append(f"if not ({' and '.join(f'type({name}) is int' for name in variables)}):")
            self._lines.append(f"    {targets} = map(_integer, {source})")
            self._refuse_if(f"not 0 <= {' | '.join(variables)} <= {MAX_SIZE}", _range(shown))

    def _variable(self, slot: Slot) -> str:
        return self._names[self._space.variables[slot]]

    def _refuse_if(self, condition: str, reason: str, indent: str = "") -> None:
        self._lines += [f"{indent}if {condition}:", f"{indent}    return {self._refusal(reason)}"]


def _range(shown: str) -> str:
    return f"the sizes of {shown} must be from 0 to 2**63 - 1"
