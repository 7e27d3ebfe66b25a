"""Compares the shapes and dtypes that a model declares with the inferred ones. They are never taken as facts."""

from collections.abc import Iterable, Mapping

import onnx

from ...solver import Solver, Term, eq, to_python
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
        self._solvers: dict[Scope, Solver] = {}
        self._answers: dict[tuple[Scope, Term, int | str], bool] = {}
        self._questions = 0

    def add(self, declared: Iterable[onnx.ValueInfoProto], values: Mapping[str, Item | None], scope: Scope) -> None:
        for info in declared:
            if isinstance(value := values.get(info.name), Value) and info.type.HasField("tensor_type"):
                self.entries.append((info, value, scope))

    def mismatches(self, named: Mapping[str, list[Term]]) -> list[str]:
        """`named` has the input axes of each name. A declared name is held only to requests that keep them equal."""
        found: dict[str, str] = {}
        for info, value, scope in reversed(self.entries):
            if info.name not in found and (text := self._mismatch(info.type, value, scope, named)):
                found[info.name] = f"{info.name!r} is declared {text}"
        reports = list(found.values())
        more = len(reports) - _MAX_REPORTED
        return reports if more <= 0 else [*reports[:_MAX_REPORTED], f"{more} more declarations do not match"]

    def _mismatch(
        self, declared: onnx.TypeProto, value: Value, scope: Scope, named: Mapping[str, list[Term]]
    ) -> str | None:
        problems = []
        dtype, dims = DTYPE_NAMES.get(declared.tensor_type.elem_type), declared_dims(declared)
        if dtype and value.dtype and dtype != value.dtype:
            problems.append(f"as {dtype}, but is {value.dtype}")
        if dims is not None and value.dims is not None:
            pairs = zip(dims, value.dims, strict=False)
            if len(dims) != value.rank or any(self._differs(said, dim, scope, named) for said, dim in pairs):
                said = ", ".join("?" if dim is None else str(dim) for dim in dims)
                inferred = ", ".join(to_python(scope.simplify(dim)) for dim in value.dims)
                problems.append(f"with shape [{said}], but has shape [{inferred:.300}]")
        return "; and ".join(problems)

    def _differs(self, said: int | str | None, dim: Term, scope: Scope, named: Mapping[str, list[Term]]) -> bool:
        if said is None or (isinstance(said, str) and said not in named) or scope.pool.mentioned(dim):
            return False
        if isinstance(said, int) and dim.op == "const":
            return said != dim.value
        key = (scope, dim, said)
        if key not in self._answers:
            solver = self._solver(scope, named)
            claim = solver.simplify(eq(dim, said if isinstance(said, int) else named[said][0]))
            self._questions += claim.op != "const"
            if claim.op == "const":
                self._answers[key] = not claim.value
            else:
                asked = self._questions <= _MAX_QUESTIONS
                self._answers[key] = asked and solver.entails(claim).verdict == "not-implied"
        return self._answers[key]

    def _solver(self, scope: Scope, named: Mapping[str, list[Term]]) -> Solver:
        if scope not in self._solvers:
            solver = self._solvers[scope] = scope.solver.copy()
            for first, *others in named.values():
                for other in others:
                    solver.assume(eq(first, other))
        return self._solvers[scope]
