"""An SMT-LIB 2 script whose models are the valid requests. Floats use the theory of IEEE floats."""

import math
import struct
from collections import Counter
from decimal import Decimal

from ...solver import Term
from ...solver.search.z3_backend import ARITHMETIC
from ...solver.terms.operations import Value
from ...solver.terms.term import postorder
from ..contracts import Contract
from ..contracts.check.codegen import code_names, data_dependent
from ..contracts.space import Space
from ..identifiers import fresh_name
from ..slots import shown_name
from .export import Export, comment, heading
from .total_rules import Lowered

_MAX_EXPONENT = 64
_SORTS = {"int": "Int", "bool": "Bool", "float": "Float64"}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
ON_INTEGERS = ARITHMETIC | {
    "float": "((_ to_fp 11 53) RNE (to_real {0}))",
    "truediv": "((_ to_fp 11 53) RNE (/ (to_real {0}) (to_real {1})))",
}
_ON_FLOATS = {
    **{
        op: f"(fp.{name} {{0}} {{1}})"
        for op, name in {"eq": "eq", "lt": "lt", "le": "leq", "gt": "gt", "ge": "geq"}.items()
    },
    **{op: f"(fp.{op.removeprefix('true')} RNE {{0}} {{1}})" for op in ("add", "sub", "mul", "truediv")},
    **{
        op: f"(to_int (fp.to_real (fp.roundToIntegral {mode} {{0}})))"
        for op, mode in {"floor": "RTN", "ceil": "RTP", "trunc": "RTZ", "round": "RNE"}.items()
    },
    "ne": "(not (fp.eq {0} {1}))",
    "neg": "(fp.neg {0})",
    "abs": "(fp.abs {0})",
    "sqrt": "(fp.sqrt RNE {0})",
    "min": "(ite (fp.lt {1} {0}) {1} {0})",
    "max": "(ite (fp.gt {1} {0}) {1} {0})",
    "float32": "((_ to_fp 11 53) RNE ((_ to_fp 11 24) RNE {0}))",
    "isfinite": "(not (or (fp.isInfinite {0}) (fp.isNaN {0})))",
}


def smtlib_script(contract: Contract) -> Export:
    space, lowered = contract.space, Lowered(contract.space)
    sizes = {
        f"output{number}_size{axis}": size
        for number, tensor in enumerate(contract.outputs.values())
        for axis, size in enumerate(tensor.shape)
    }
    unknown = data_dependent(contract.data_symbols, list(sizes.values()))
    sizes = {name: size for name, size in sizes.items() if size not in unknown}
    outputs = lowered.after_checks(list(sizes.values()))
    script = _Script(space, [*(term for _, term in lowered.checks), *outputs])

    lost = []
    for rule, term in lowered.checks:
        text = script.text(term)
        script.lines += [] if text is None else [f"(assert {text})"]
        lost += [space.text(rule.term)] if text is None else []
    if any(tensor.dtypes == frozenset() for tensor in contract.inputs.values()):
        script.lines.append("(assert false)")
    script.lines += [comment(f"output{n} is {shown_name(name)}", ";") for n, name in enumerate(contract.outputs)]
    for name, size in zip(sizes, outputs, strict=True):
        if (text := script.text(size)) is not None:
            script.lines.append(f"(define-fun {fresh_name(name, script.taken)} () Int {text})")
    lost = list(dict.fromkeys(lost))
    is_typed = any(tensor.dtypes or tensor.dtype_of is not None for tensor in contract.inputs.values())
    notes = ["dtypes are not stated"] * is_typed
    lines = [*heading(contract, lost, notes, ";"), "(set-logic ALL)", *script.lines, "(check-sat)", ""]
    return Export("\n".join(lines), "contract.smt2", lost, notes)


class _Script:
    def __init__(self, space: Space, roots: list[Term]) -> None:
        self._names = code_names(space)
        self.taken = set(self._names.values())
        self._uses = Counter([*roots, *(arg for term in postorder(roots) for arg in term.args)])
        self._texts: dict[Term, str | None] = {}
        self.lines: list[str] = []
        for variable, name in self._names.items():
            low, high = map(literal, space.domains[variable])
            self.lines.append(f"(declare-const {name} Int) {comment(space.labels[variable], ';')}")
            self.lines.append(f"(assert (<= {low} {name} {high}))")

    def text(self, root: Term) -> str | None:
        """None if SMT-LIB has no operation for one of its steps."""
        for term in postorder((root,), self._texts):
            args = [text for arg in term.args if (text := self._texts[arg]) is not None]
            text = self._step(term, args) if len(args) == len(term.args) else None
            if text is not None and term.args and len(text) > (20 if self._uses[term] > 1 else 120):
                self.lines.append(f"(define-fun t{len(self.lines)} () {_SORTS[term.sort]} {text})")
                text = f"t{len(self.lines) - 1}"
            self._texts[term] = text
        return self._texts[root]

    def _step(self, term: Term, args: list[str]) -> str | None:
        op, sorts = term.op, [arg.sort for arg in term.args]
        if not args:
            return self._names[term.value] if op == "symbol" else literal(term.value)
        last = term.args[-1]
        if op in ("not", "and", "or", "ite"):
            return f"({op} {' '.join(args)})"
        if op in _RELATIONS:
            return _comparison(op, args, sorts)
        if op == "in":
            cases = [_comparison("eq", [args[0], args[n]], [sorts[0], sorts[n]]) for n in range(1, len(args))]
            return f"(or false {' '.join(cases)})" if cases else "false"
        if op in ("floordiv", "mod") and term.sort == "int" and last.op == "const" and last.value > 0:
            return f"({op.removeprefix('floor')} {args[0]} {args[1]})"
        if op == "pow" and last.op == "const" and last.value <= _MAX_EXPONENT:
            return f"(* {' '.join(['1' if last.value else '1 1', *[args[0]] * last.value])})"
        if op == "isqrt":
            root = f"t{len(self.lines)}"
            squares = f"(<= 0 {root}) (<= (* {root} {root}) {args[0]}) (< {args[0]} (* (+ {root} 1) (+ {root} 1)))"
            self.lines += [f"(declare-const {root} Int)", f"(assert (and {squares}))"]
            return root
        template = (_ON_FLOATS if sorts[0] == "float" else ON_INTEGERS).get(op)
        return template and template.format(*args)


def _comparison(op: str, args: list[str], sorts: list[str]) -> str:
    if sorts[0] == sorts[1]:
        return (_ON_FLOATS if sorts[0] == "float" else ON_INTEGERS)[op].format(*args)
    # An integer and a float are compared exactly. Beside an infinity or NaN, any integer does as 0 does.
    is_finite = _ON_FLOATS["isfinite"].format(args[sorts.index("float")])
    pairs = list(zip(args, sorts, strict=True))
    reals = [f"(fp.to_real {arg})" if sort == "float" else f"(to_real {arg})" for arg, sort in pairs]
    floats = [arg if sort == "float" else literal(0.0) for arg, sort in pairs]
    return f"(ite {is_finite} {ON_INTEGERS[op].format(*reals)} {_ON_FLOATS[op].format(*floats)})"


def literal(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"(- {Decimal(-value)})" if value < 0 else str(Decimal(value))  # `str` refuses very long integers
    return "(_ NaN 11 53)" if math.isnan(value) else f"((_ to_fp 11 53) #x{struct.pack('>d', value).hex()})"
