"""Gathers what PyTorch says about one compilation, in whatever form, into a trace."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ...guards import Assertion, InputError, LimitError, Origin, Symbol, Tensor, Trace
from ...guards.conditions import inverse
from ...guards.deferred import forced_assertions
from ...guards.dtypes import find_dtype, parse_dtype
from ...guards.identifiers import safe_names
from ...guards.slots import MAX_RANK, MAX_SIZE, Slot, shown_name
from ...guards.syntax import values
from ...guards.syntax.descent import placed
from ...guards.trace import Meaning, Premise
from ...guards.wording import excerpt
from ...solver import FALSE, Solver, Term, and_, const, eq, symbol, to_python
from ...solver.terms.term import postorder, substitute, symbols_of
from ..options import ModelOptions
from .dialects import Dialect, UnsupportedError
from .references import is_base, short_label, slot_of

_DATA_SYMBOL = re.compile(r"u[0-9]+")
_FLOAT_SYMBOL = re.compile(r"zu?f[0-9]+")
_SYMBOL = re.compile(r"s[0-9]+")

STATIC_SIZES = Origin("the static sizes")

Sizes = Sequence[int | None]  # None is dynamic


@dataclass
class _Declared:
    rank: int
    dtype: str | None
    strided: bool


class Builder:
    """Each dynamic size gets a symbol of its own, such as `x_size2`. PyTorch's `s53` is bound to one of them."""

    def __init__(self, names: dict[Slot, str] | None = None) -> None:
        self.trace = Trace({}, [])
        self.bound: dict[str, Term] = {}  # by PyTorch's name
        self.floats: dict[str, float | None] = {}  # symbols and inputs that are floats, with their traced values
        self.modules = {"self", "G"}  # what lies under these is the model's state, and no input
        self.renamed: Callable[[str], str] = lambda name: name  # of inputs
        self.dim_names: dict[Slot, str] = {}
        self.declared: dict[str, _Declared] = {}
        self._names = {} if names is None else names  # shared by compilations that may be united
        self._terms: dict[Slot, Term] = {}
        self._hidden: set[str] = set()  # symbols that no request supplies
        self._checks: list[Assertion] = []
        self._lacks_graph = False
        self._attributes: dict[Slot, tuple[int, Origin]] = {}

    def sibling(self) -> "Builder":
        """An empty builder that gives symbols the same names."""
        other = Builder(self._names)
        other.renamed = self.renamed
        return other

    def declare(self, name: str, sizes: Sizes, dtype: str | None, strides: Sizes | None = None) -> None:
        if len(sizes) > MAX_RANK:
            raise LimitError(f"{shown_name(name)} is past the limit of {MAX_RANK} axes")
        self.declared[name] = _Declared(len(sizes), dtype and find_dtype(dtype), strides is not None)
        for axis, size in enumerate(sizes):
            self._fix(Slot(name, "size", axis), size)
        for axis, stride in enumerate(strides or ()):
            self._fix(Slot(name, "stride", axis), stride)

    def _fix(self, slot: Slot, value: int | None) -> None:
        if value is not None:
            self._terms[slot] = const(value)

    def term(self, slot: Slot) -> Term:
        if slot.kind == "integer" and slot.input.endswith(".item()"):  # Dynamo guards on a scalar tensor's value
            return self.data_symbol(slot.input.replace(".item()", "_item"), Origin(slot.input))
        if slot not in self._terms:
            suffix = "" if slot.kind == "integer" else f"_{slot.kind}{'' if slot.axis is None else slot.axis}"
            if slot not in self._names:
                is_taken = any(
                    other.input != slot.input and short_label(other.input) == short_label(slot.input)
                    for other in self._names
                )
                label = (slot.input if is_taken else short_label(slot.input)) + suffix
                self._names[slot] = safe_names([label], {*self._names.values(), *self.trace.symbols})[label]
            name = self._names[slot]
            label = slot.input if slot.kind == "integer" and name != slot.input else None
            self.trace.symbols[name] = Symbol(name, None if slot.kind == "integer" else 0, label=label)
            self._terms[slot] = symbol(name)
            if is_base(slot.input):
                self._hidden.add(name)
        return self._terms[slot]

    def slot(self, source: str) -> Slot:
        slot = slot_of(source)
        return slot._replace(input=self.renamed(slot.input))

    def hidden(self, name: str) -> Term:
        """A symbol such as the `k` of the sizes `4*k` and `2*k + 1`, which must be worked out from them."""
        term = self.term(Slot(f"({name})", "integer"))
        self._hidden.add(term.value)
        return term

    def bind(self, name: str, term: Term, origin: Origin) -> None:
        """Says that PyTorch's symbol is this size. Sizes that share one are equal."""
        if self.bound.setdefault(name, term) is not term:
            self.require(eq(term, self.bound[name]), origin)

    def specialize(self, slot: Slot, value: int, origin: Origin, is_argument: bool) -> None:
        """An integer that was compiled in. One in an object's attribute matters only if it is dynamic elsewhere."""
        if is_argument:
            self.set_example(self.term(slot), value)
            self.require(eq(self.term(slot), value), origin)
        else:
            self._attributes[slot] = value, origin

    def set_example(self, term: Term, value: int | None) -> None:
        if term.op == "symbol" and value is not None and term.value not in self.trace.data_symbols:
            self.trace.symbols[term.value] = self.trace.symbols[term.value]._replace(example=value)

    def data_symbol(self, name: str, origin: Origin, low: Term | None = None, high: Term | None = None) -> Term:
        if name not in self.bound:
            free = safe_names([name], {*self._names.values(), *self.trace.symbols})[name]
            self.bound[name] = self.trace.add_data_symbol(free, low, high, origin)
        return self.bound[name]

    def extremes(self, name: str) -> tuple[Term, Term]:
        """The least and the greatest of an input's values."""
        for how in ("min", "max"):
            if (key := f"{how}({name})") not in self.bound:
                label = f"{short_label(name)}_{how}"
                free = safe_names([label], {*self._names.values(), *self.trace.symbols})[label]
                self.bound[key] = self.trace.add_data_symbol(free, None, None, Origin(key), Meaning(how, name))
        return self.bound[f"min({name})"], self.bound[f"max({name})"]

    def require(self, term: Term, origin: Origin) -> None:
        self._checks.append(Assertion(term, *origin))

    def require_range(self, term: Term, low: int | None, high: int | None, origin: Origin) -> None:
        """An end at the edge of int64 is how PyTorch writes that there is none."""
        if low is not None and low > -MAX_SIZE + 1:
            self.require(term >= low, origin)
        if high is not None and high < MAX_SIZE - 1:
            self.require(term <= high, origin)

    def guard(self, text: str, dialect: Dialect, origin: Origin) -> Term | None:
        term = self.read(text, dialect, origin)
        if term is not None:
            self.require(term := values.truth(term), origin)
        return term

    def read(self, text: str, dialect: Dialect, origin: Origin, is_guard: bool = True) -> Term | None:
        """None if it says nothing about sizes, or cannot be expressed. The latter leaves a warning."""
        floats: list[str] = []
        integers: list[str] = []

        def resolve(reference: str) -> Term | None:
            if _FLOAT_SYMBOL.fullmatch(reference) or reference in self.floats:
                floats.append(reference)
                value = self.floats.get(reference)
                return const(1.0 if value is None else value)
            integers.append(reference)
            return self._resolve(reference, origin)

        try:
            term = dialect(text, resolve)
            unknown = [name for name in floats if self.floats.get(name) is None]
            if floats and not integers:
                if any(name.startswith("zuf") for name in floats):
                    warning = f"a float from a tensor is checked at run time, which no guard here says ({origin.name})"
                    self.lack(origin, warning)
                return None
            if unknown:
                raise UnsupportedError(f"it depends on the float {unknown[0]}")
        except UnsupportedError as error:
            if is_guard and (integers or not floats):
                self.leave_out(text, error.message, origin)
            return None
        except InputError as error:
            raise placed(error, origin.line, path=None if origin.line else origin.name) from None
        for name in floats:
            warning = f"the guards hold for the traced value of the float {name}, {self.floats[name]}"
            self.lack(Origin(f"other values of the float {name}"), warning)
        return term

    def _resolve(self, reference: str, origin: Origin) -> Term | None:
        if reference in self.bound:
            return self.bound[reference]
        if _DATA_SYMBOL.fullmatch(reference):
            return self.data_symbol(reference, origin)
        if _SYMBOL.fullmatch(reference):
            return self.bound.setdefault(reference, self.hidden(reference))
        if not re.search(r"\b[LG]\[", reference) or not re.match(r"[LG]\[|___from_numpy", reference):
            return None
        slot = self.slot(reference)
        return None if slot.kind == "integer" and "(" in slot.input.removesuffix(".item()") else self.term(slot)

    def leave_out(self, text: str, reason: str, origin: Origin) -> None:
        place = f"line {origin.line}" if origin.line else origin.name
        self.lack(origin, f"{place}: {excerpt(text)} is left out, so too much may be admitted: {reason}")

    def lack(self, missing: Origin, warning: str) -> None:
        """Some of what PyTorch demands is not in the trace, so an admission is no longer certain."""
        if missing not in self.trace.not_understood:
            self.trace.not_understood.append(missing)
        self.warn(warning)

    def lack_graph(self) -> None:
        """Guards do not keep an index within its table, and this source does not show what is indexed."""
        self._lacks_graph = True

    def trust_only(self, name: str, condition: Term, remark: str) -> None:
        """Admissions are certain only where the condition holds."""
        self.trace.presume(Premise(name, condition, remark, enforced=False, of_refusals=False))

    def warn(self, text: str) -> None:
        if text not in self.trace.warnings:
            self.trace.warnings.append(text)

    def finish(self, options: ModelOptions | None = None) -> Trace:
        trace = self.trace
        for slot in [slot for slot in self._attributes if slot in self._names]:
            self.specialize(slot, *self._attributes[slot], is_argument=True)
        self._solve_for_hidden()
        checks = self._without_state(self._without_hidden(self._checks))
        seen: set[str] = set()
        for check in checks:
            if trace.data_symbols.keys().isdisjoint(symbols_of(check.term)):
                trace.assertions.append(check)
            elif (text := to_python(check.term)) not in seen:
                seen.add(text)
                trace.deferred.append(check)
        trace.assertions += forced_assertions(trace)
        sizes = [size for tensor in trace.outputs.values() for size in tensor.shape]
        used = set(symbols_of(*(check.term for check in checks), *sizes))
        self._add_inputs(used, options or ModelOptions())
        order = {name: position for position, name in enumerate(trace.inputs)}
        slots = sorted(self._terms, key=lambda s: (order.get(s.input, len(order)), s.kind, s.axis or 0))
        kept = [self._terms[slot] for slot in slots if slot.input in order or self._terms[slot].value in used]
        trace.symbols = {name: trace.symbols[name] for name in [*symbols_of(*kept), *trace.data_symbols]}
        self._settle_premises()
        if any(map(_needs_int64, postorder(check.term for check in checks))):
            for name in trace.symbols.keys() - trace.data_symbols.keys():
                low = trace.symbols[name].min
                trace.symbols[name] = trace.symbols[name]._replace(
                    min=-MAX_SIZE - 1 if low is None else low, max=MAX_SIZE
                )
        return trace

    def _settle_premises(self) -> None:
        """Drops those that the guards imply, and joins those of one name."""
        trace = self.trace
        if self._lacks_graph and not trace.not_understood:
            self.trust_only("indices", FALSE, "the source does not show whether an index stays within its table")
        known = trace.symbols.keys() - trace.data_symbols.keys()
        solver = Solver(z3=False)
        if any(premise.condition is not FALSE for premise in trace.premises):
            for name in [name for name, each in trace.symbols.items() if each.min == 0]:
                solver.assume(symbol(name) >= 0)
            for assertion in trace.assertions:
                solver.assume(assertion.term)
        joined: dict[str, Premise] = {}
        for premise in trace.premises:
            condition = premise.condition if known.issuperset(symbols_of(premise.condition)) else FALSE
            if condition is FALSE or solver.entails(condition).verdict != "implied":
                first = joined.get(premise.assumption)
                condition = condition if first is None else and_(first.condition, condition)
                joined[premise.assumption] = (first or premise)._replace(condition=condition)
        trace.premises = list(joined.values())

    def _solve_for_hidden(self) -> None:
        """The equation that gives a symbol stays, since it also says that the division is exact."""
        for position in range(len(self._checks)):
            solution = _solution(self._checks[position].term, self._hidden)
            if solution:
                terms = substitute([check.term for check in self._checks], solution)
                self._checks = [check._replace(term=term) for check, term in zip(self._checks, terms, strict=True)]
                for name, tensor in self.trace.outputs.items():
                    self.trace.outputs[name] = replace(tensor, shape=tuple(substitute(tensor.shape, solution)))
                self.trace.premises = [
                    premise._replace(condition=substitute([premise.condition], solution)[0])
                    for premise in self.trace.premises
                ]
                for name, data in self.trace.data_symbols.items():
                    if data.max is not None:
                        self.trace.data_symbols[name] = data._replace(max=substitute([data.max], solution)[0])

    def _without_hidden(self, checks: list[Assertion]) -> list[Assertion]:
        kept = []
        for check in checks:
            names = set(symbols_of(check.term))
            if names.isdisjoint(self._hidden):
                kept.append(check)
            elif not (names <= self._hidden and _says_little(check.term)):
                self.leave_out(to_python(check.term), "it is about a size that no input is known to have", check.origin)
        for name, tensor in self.trace.outputs.items():
            if self._hidden.intersection(symbols_of(*tensor.shape)):
                self.trace.outputs[name] = replace(tensor, shape=(), ranked=False)
        return kept

    def is_state(self, name: str) -> bool:
        return any(name[: dot.start()] in self.modules for dot in re.finditer(r"\.", name))

    def _without_state(self, checks: list[Assertion]) -> list[Assertion]:
        """A module's own tensor counts as an input only if a guard ties it to one."""
        state = set(symbols_of(*(term for slot, term in self._terms.items() if self.is_state(slot.input))))
        mentioned = [set(symbols_of(check.term)) for check in checks]
        while tied := {name for names in mentioned if not names <= state for name in names & state}:
            state -= tied
        return [check for check, names in zip(checks, mentioned, strict=True) if not (names and names <= state)]

    def _add_inputs(self, used: set[str], options: ModelOptions) -> None:
        parts: dict[str, list[Slot]] = {name: [] for name in self.declared}
        for slot in self._terms:
            if slot.kind != "integer":
                parts.setdefault(slot.input, []).append(slot)
        for name, slots in parts.items():
            is_tied = not used.isdisjoint(symbols_of(*map(self.term, slots)))
            if not is_base(name) and (is_tied or not self.is_state(name)):
                self.trace.inputs[name] = self._tensor(name, slots, options)
        undeclared = [name for name in self.trace.inputs if name not in self.declared]
        if undeclared and STATIC_SIZES not in self.trace.not_understood:
            self.trace.not_understood.append(STATIC_SIZES)
        if guessed := [name for name in undeclared if name not in options.ranks]:
            ranks = _some(f"{shown_name(name)}={len(self.trace.inputs[name].shape)}" for name in guessed)
            self.warn(
                f"no ranks are given, so each tensor ends at its last dynamic axis ({ranks}); --rank NAME=N sets one"
            )

    def _tensor(self, name: str, slots: list[Slot], options: ModelOptions) -> Tensor:
        least = max((slot.axis + 1 for slot in slots if slot.axis is not None), default=0)
        declared = self.declared.get(name) or _Declared(options.ranks.get(name, least), None, False)
        rank = options.ranks.get(name, declared.rank)
        if rank != declared.rank or not least <= rank <= MAX_RANK:
            raise InputError(f"{shown_name(name)} cannot have rank {rank}")
        dtype = parse_dtype(options.dtypes[name]) if name in options.dtypes else declared.dtype
        if declared.dtype not in (None, dtype):
            raise InputError(f"{shown_name(name)} cannot be {dtype}: it is {declared.dtype}")
        kinds = {slot.kind for slot in slots}
        dim_names = tuple(self.dim_names.get(Slot(name, "size", axis)) for axis in range(rank))
        is_strided = declared.strided or "stride" in kinds
        return Tensor(
            tuple(self.term(Slot(name, "size", axis)) for axis in range(rank)),
            tuple(self.term(Slot(name, "stride", axis)) for axis in range(rank)) if is_strided else None,
            self.term(Slot(name, "storage_offset")) if "storage_offset" in kinds else None,
            None if dtype is None else frozenset([dtype]),
            dim_names=dim_names if any(dim_names) else None,
            presumed=frozenset({"strides"}),
        )


def _needs_int64(term: Term) -> bool:
    """Without its bounds, the guards would spell out where a float overflows, or keep out sizes that cannot be."""
    return term.sort == "float" or (term.op == "const" and abs(term.value) >= MAX_SIZE - 1)


def _some(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join(listed[:8]) + ", ..." * (len(listed) > 8)


def _solution(term: Term, hidden: set[str]) -> dict[str, Term]:
    """Solves `a * k + b == other` for a hidden `k`."""
    if term.op != "eq" or any(arg.sort != "int" for arg in term.args):
        return {}
    for side, other in (term.args, term.args[::-1]):
        names = symbols_of(side)
        is_alone = len(names) == 1 and names[0] in hidden and names[0] not in symbols_of(other)
        if is_alone and (solution := inverse(side, other)) is not None:
            return {names[0]: solution}
    return {}


def _says_little(term: Term) -> bool:
    """Whether it is a plain bound, or an equation that was solved."""
    if term.op == "and":
        return all(part.op != "and" and _says_little(part) for part in term.args)
    if term.op == "eq":
        return to_python(term.args[0]) == to_python(term.args[1])
    return term.op in ("le", "ge") and any(arg.op == "const" for arg in term.args)
