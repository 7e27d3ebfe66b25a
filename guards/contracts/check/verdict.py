"""The answer to a request, and requests as text."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ...conditions import Status
from ...slots import shown_name
from ...trace import Basis
from ..space import Request
from .request import Violation


class Verdict(NamedTuple):
    admitted: bool
    outputs: dict[str, list[int | None] | None]  # None: a size that depends on data, or an unknown rank
    output_dtypes: dict[str, str | None]
    violations: tuple[Violation, ...]
    nearest: Request | None
    nearest_status: Status | Literal["not-asked"]
    basis: Basis
    certain: bool  # whether the model is known to run if admitted, and to fail if refused
    doubts: tuple[str, ...] = ()  # why it is not certain
    needs: tuple[str, ...] = ()  # the inputs whose values would settle an admission
    suggestion: Request | None = None  # the admitted shapes that the sender most likely meant
    more_violations: int = 0  # broken rules that are not listed

    def __bool__(self) -> bool:
        return self.admitted

    @property
    def message(self) -> str:
        """The reasons for a refusal and shapes that would do, on one line."""
        if self.admitted:
            return "admitted"
        parts = [violation.message for violation in self.violations[:3]]
        if more := len(self.violations[3:]) + self.more_violations:
            parts.append(f"And {more} more")
        return ". ".join([*parts, *self.advice(8)])

    def advice(self, limit: int | None = None) -> list[str]:
        """A line with the shapes to send, if other shapes would help."""
        shapes = self.suggestion or self.nearest
        if shapes is None or all(violation.kind in ("dtype", "layout") for violation in self.violations):
            return []
        return [f"{'Nearest valid' if shapes == self.nearest else 'Suggested'}: {request_text(shapes, limit)}"]

    def to_json(self) -> dict[str, Any]:
        first = {"admitted": self.admitted, "outputs": self.outputs, "violations": None, "nearest": self.nearest}
        lists = {"violations": [violation.to_json() for violation in self.violations], "doubts": list(self.doubts)}
        lists["needs"] = list(self.needs)
        return first | self._asdict() | lists


def request_text(request: Mapping[str, Any], limit: int | None = None) -> str:
    """As the command line takes it: `x=1x3x224x224`."""

    def sizes(values: Any) -> str:
        return "x".join("?" if value is None else str(value) for value in values) or "scalar"

    def data(values: Any) -> str:
        return "" if not values else "@" + ",".join(map(str, values[:1] if len(set(values)) == 1 else values))

    def entry(value: Any) -> str:
        if isinstance(value, dict):
            strides = f"/{sizes(value['strides'])}" if "strides" in value else ""
            offset = f"+{value['storage_offset']}" if value.get("storage_offset") else ""
            dtype = f":{value['dtype']}" if value.get("dtype") else ""
            return sizes(value["shape"]) + strides + offset + dtype + data(value.get("data"))
        return "any" if value is None else sizes(value) if isinstance(value, list) else str(value)

    parts = [f"{shown_name(name)}={entry(value)}" for name, value in list(request.items())[:limit]]
    return " ".join(parts) + (" ..." if len(parts) < len(request) else "")
