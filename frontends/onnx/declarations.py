"""Compares the shapes and dtypes that a model declares with the inferred ones. They are never taken as facts."""

from collections.abc import Container, Iterable, Mapping

import onnx

from ...guards.slots import Slot, axis_name
from ...guards.syntax.writer import write_one
from ...guards.trace import tensor_part
from ...solver import Solver, Term, eq
from ...solver.terms.term import symbols_of
from .symbolic.scope import Scope
from .symbolic.values import DTYPE_NAMES, Item, Value

_MAX_QUESTIONS = 60
_MAX_REPORTED = 20


def declared_dims(declared: onnx.TypeProto) -> list[int | str | None] | None:
    """Each axis's size, name or None. Some exporters write -1 for a dynamic size."""
    if not declared.tensor_type.HasField("shape"):
        return None
    dims = declared.tensor_type.shape.dim
    return [d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param) or None for d in dims]


class Declarations:
    def __init__(self, root: Scope) -> None:
        self.root = root
        self.entries: list[tuple[onnx.ValueInfoProto, Value, Scope]] = []
        self._answers: dict[tuple[Term, int | str], bool] = {}
        self._questions = 0

    def add(self, declared: Iterable[onnx.ValueInfoProto], values: Mapping[str, Item | None], scope: Scope) -> None:
        for info in declared:
            if isinstance(value := values.get(info.name), Value) and info.type.HasField("tensor_type"):
                self.entries.append((info, value, scope))

    def mismatches(self, named: Mapping[str, list[Term]], outputs: Container[str]) -> list[str]:
        """`named` has the input axes of each name. A branch may declare what holds only where it is meant to run."""
        named = {label: sizes for label, sizes in named.items() if axis_name(label)}
        solver = self.root.solver.copy()
        for first, *others in named.values():
            for other in others:
                solver.assume(eq(first, other))
        found: dict[str, str] = {}
        for info, value, scope in reversed(self.entries):
            # Exporters are careless with inner constants, and nothing that a request does hangs on those.
            matters = info.name in outputs or any(dim.op != "const" for dim in value.dims or ())
            is_new = matters and scope is self.root and info.name not in found
            if is_new and (text := self._mismatch(info.type, value, solver, named)):
                found[info.name] = f"{info.name!r} is declared {text}"
        reports = list(found.values())
        more = len(reports) - _MAX_REPORTED
        return reports if more <= 0 else [*reports[:_MAX_REPORTED], f"{more} more declarations do not match"]

    def _mismatch(self, declared: onnx.TypeProto, value: Value, solver: Solver, named: Mapping[str, list[Term]]) -> str:
        problems = []
        dtype, dims = DTYPE_NAMES.get(declared.tensor_type.elem_type), declared_dims(declared)
        if dtype and value.dtype and dtype != value.dtype:
            problems.append(f"as {dtype}, but is {value.dtype}")
        if dims is not None and value.dims is not None:
            pairs = zip(dims, value.dims, strict=False)
            if len(dims) != value.rank or any(self._differs(said, dim, solver, named) for said, dim in pairs):
                said = ", ".join("?" if dim is None else str(dim) for dim in dims)
                inferred = sizes_text(map(self.root.simplify, value.dims), named)
                problems.append(f"with shape [{said}], but has shape {inferred}")
        return "; and ".join(problems)

    def _differs(self, said: int | str | None, dim: Term, solver: Solver, named: Mapping[str, list[Term]]) -> bool:
        """A number must always be right. A name is loosely used, so it is wrong only if it is never right."""
        if said is None or (isinstance(said, str) and said not in named) or self.root.pool.mentioned(dim):
            return False
        if isinstance(said, int) and dim.op == "const":
            return said != dim.value
        if (dim, said) not in self._answers:
            claim = solver.simplify(eq(dim, said if isinstance(said, int) else named[said][0]))
            self._questions += claim.op != "const"
            if claim.op == "const" or self._questions > _MAX_QUESTIONS:
                self._answers[dim, said] = claim.op == "const" and not claim.value
            elif isinstance(said, int):
                self._answers[dim, said] = solver.entails(claim).verdict == "not-implied"
            else:
                self._answers[dim, said] = solver.find(claim).status == "none"
        return self._answers[dim, said]


def sizes_text(sizes: Iterable[Term], named: Mapping[str, list[Term]]) -> str:
    """A shape for a warning, with the author's names for the inputs' axes."""
    sizes = list(sizes)
    parts = {name: tensor_part(name) for name in symbols_of(*sizes)}
    names = {name: str(Slot(*part)) for name, part in parts.items() if part}
    names |= {size.value: name for label, axes in named.items() if (name := axis_name(label)) for size in axes}
    return f"[{', '.join(write_one(size, names, 100) for size in sizes)}]"
