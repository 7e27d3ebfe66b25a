"""Terms as C. A step is done in `int64_t` if its bounds show that it fits, and else in wide integers."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from importlib import resources
from typing import Literal, NamedTuple

from ...solver import Term
from ...solver.terms.operations import OPERATIONS, Value
from ...solver.terms.term import postorder
from ..slots import MAX_SIZE
from .total_rules import Lowered

MAX_BITS = 2048
_FLOAT_BITS = 1024

Type = Literal["bool", "int64_t", "sg_wide", "double"]


class _Code(NamedTuple):
    text: str  # it can be an operand as it stands
    type: Type


_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ON_NUMBERS = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "neg": "(-{0})",
    "min": "({1} < {0} ? {1} : {0})",
    "max": "({1} > {0} ? {1} : {0})",
}
_ON_INT64 = _ON_NUMBERS | {
    "abs": "({0} < 0 ? -{0} : {0})",
    "floordiv": "sg_floordiv({0}, {1})",
    "mod": "sg_mod({0}, {1})",
}
_ON_WIDE = {
    "add": "sg_sum({0}, {1}, false)",
    "sub": "sg_sum({0}, {1}, true)",
    "mul": "sg_product({0}, {1})",
    "neg": "sg_negate({0})",
    "abs": "sg_abs({0})",
    "min": "(sg_compare({1}, {0}) < 0 ? {1} : {0})",
    "max": "(sg_compare({1}, {0}) > 0 ? {1} : {0})",
    "floordiv": "sg_quotient({0}, {1})",
    "mod": "sg_remainder({0}, {1})",
    "isqrt": "sg_isqrt({0})",
    "pow": "sg_power({0}, {1}, &too_large)",
    "float": "sg_ratio({0}, sg_widen(1))",
    "truediv": "sg_ratio({0}, {1})",
    "negative_pow": "pow(sg_ratio({0}, sg_widen(1)), sg_ratio({1}, sg_widen(1)))",
}
_ON_DOUBLES = _ON_NUMBERS | {
    "abs": "fabs({0})",
    "truediv": "({0} / {1})",
    "floordiv": "sg_float_floordiv({0}, {1})",
    "mod": "sg_float_mod({0}, {1})",
    "float_pow": "pow({0}, {1})",
    "sqrt": "sqrt({0})",
    "float32": "sg_float32({0})",
    "isfinite": "(isfinite({0}) != 0)",
    "floor": "sg_whole(floor({0}))",
    "ceil": "sg_whole(ceil({0}))",
    "trunc": "sg_whole(trunc({0}))",
    "round": "sg_whole(nearbyint({0}))",
}


class CWriter:
    """Appends the declarations that a term needs to `lines`. The prefix replaces `sg` in the runtime's names."""

    def __init__(self, lowered: Lowered, names: Mapping[str, str], prefix: str) -> None:
        self._bounds, self._names, self._prefix = lowered.bounds, names, prefix
        roots = [term for _, term in lowered.checks]
        self._uses = Counter([*roots, *(arg for term in postorder(roots) for arg in term.args)])
        self._codes: dict[Term, _Code] = {}
        self._bits = 0  # that wide integers need
        self._has_floats = self.has_powers = self.is_limited = False
        self.lines: list[str] = []

    def condition(self, root: Term) -> str:
        for term in postorder((root,), self._codes):
            code = self._step(term, [self._codes[arg] for arg in term.args])
            self._has_floats |= code.type == "double"
            # A volatile is rounded to a double, and not fused with the next step.
            if term.args and (self._uses[term] > 1 or len(code.text) > 60 or code.type == "double"):
                name, qualifier = f"t{len(self.lines)}", "volatile" if code.type == "double" else "const"
                self.lines.append(self._renamed(f"{qualifier} {code.type} {name} = {code.text};"))
                code = _Code(name, code.type)
            self._codes[term] = code
        return self._renamed(self._codes[root].text)

    def runtime(self) -> str:
        """The parts of `runtime.h` that the conditions so far need."""
        source = resources.files(__package__ or "").joinpath("runtime.h").read_text()
        division, wide, floats = source.split("\n\n")
        bits = max(self._bits, _FLOAT_BITS * self._has_floats)
        # Room for the 64 bits that a ratio shifts by, or for the square of a value that is checked against the limit.
        limbs = 2 * math.ceil(max(bits, 64) / 32) + 1 if self.has_powers or self.is_limited else bits // 32 + 4
        parts = [division, f"enum {{ sg_LIMBS = {limbs} }};\n{wide}" * (bits > 0), floats * self._has_floats]
        return self._renamed("\n\n".join(filter(None, parts)).rstrip())

    def _renamed(self, text: str) -> str:
        return re.sub(r"\bsg_", f"{self._prefix}_", text)

    def _step(self, term: Term, args: list[_Code]) -> _Code:
        op, texts = term.op, [arg.text for arg in args]
        if not args:
            return _Code(self._names[term.value], "int64_t") if op == "symbol" else self._literal(term.value)
        if op in ("and", "or"):
            return _Code(f"({(' && ' if op == 'and' else ' || ').join(texts)})", "bool")
        if op == "not":
            return _Code(f"(!{texts[0]})", "bool")
        if op in _RELATIONS:
            return _Code(self._comparison(op, *args), "bool")
        if op == "in":
            cases = [self._comparison("eq", args[0], option) for option in args[1:]]
            return _Code(f"({' || '.join(cases) or 'false'})", "bool")
        if op == "ite" and args[1].type == args[2].type:
            return _Code("({} ? {} : {})".format(*texts), args[1].type)
        if op == "ite":
            return _Code(f"({texts[0]} ? {self._wide(args[1])} : {self._wide(args[2])})", "sg_wide")
        bounds = self._bounds[term] if term.sort == "int" else None
        bits = None if bounds is None else max(abs(end).bit_length() for end in bounds)
        fits = bits is not None and bits < 64
        if args[0].type == "double":
            text, bits = _ON_DOUBLES[op].format(*texts), _FLOAT_BITS if bits is None else bits
        elif fits and op in _ON_INT64 and all(arg.type == "int64_t" for arg in args):
            return _Code(_ON_INT64[op].format(*texts), "int64_t")
        else:
            text = _ON_WIDE[op].format(*map(self._wide, args))
        if term.sort != "int":
            return _Code(text, "double" if term.sort == "float" else "bool")
        self.has_powers |= op == "pow"
        # Only these make a number longer than its operands.
        if op in ("add", "sub", "mul", "pow") and (bits is None or bits > MAX_BITS):
            self.is_limited, bits, text = True, MAX_BITS, f"sg_limited({text}, &too_large)"
        self._bits = max(self._bits, min(bits or 1, MAX_BITS))
        return _Code(f"sg_narrow({text})", "int64_t") if fits else _Code(text, "sg_wide")

    def _comparison(self, op: str, a: _Code, b: _Code) -> str:
        relation = OPERATIONS[op].spelling
        if a.type == b.type != "sg_wide":
            return f"({a.text} {relation} {b.text})"
        if b.type == "double":
            return f"(sg_versus({self._wide(a)}, {b.text}) {relation} 0)"
        if a.type == "double":
            return f"(0 {relation} sg_versus({self._wide(b)}, {a.text}))"
        return f"(sg_compare({self._wide(a)}, {self._wide(b)}) {relation} 0)"

    def _wide(self, code: _Code) -> str:
        self._bits = max(self._bits, 64)
        return code.text if code.type == "sg_wide" else f"sg_widen({code.text})"

    def _literal(self, value: Value) -> _Code:
        if isinstance(value, bool):
            return _Code(str(value).lower(), "bool")
        if isinstance(value, float):
            return _Code(f"({value.hex().replace('inf', '(double)INFINITY').replace('nan', '(double)NAN')})", "double")
        if abs(value) <= MAX_SIZE:
            return _Code(f"{value}LL" if value >= 0 else f"({value}LL)", "int64_t")
        self._bits = max(self._bits, value.bit_length())
        limbs = ", ".join(hex(abs(value) >> shift & 0xFFFFFFFF) for shift in range(0, value.bit_length(), 32))
        name = f"t{len(self.lines)}"
        self.lines.append(self._renamed(f"const sg_wide {name} = {{{{{limbs}}}}};"))
        return _Code(name if value > 0 else f"sg_negate({name})", "sg_wide")
