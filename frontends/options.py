"""What a user can say about a model's inputs, beyond what its file says."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..guards import InputError
from ..guards.wording import excerpt


@dataclass(frozen=True)
class ModelOptions:
    """`allow_empty` lets an ONNX model's dynamic axes be 0. `ranks` and `dtypes` go by input name.

    `as_written` admits whatever an ONNX graph runs on, though a default onnxruntime session may fail on some of it.
    `compilation` chooses from a PyTorch log or archive: one, such as `0/1`, or several to unite, as `0/0,0/1` or `all`.
    """

    allow_empty: bool = False
    ranks: Mapping[str, int] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    compilation: str | None = None
    as_written: bool = False

    @classmethod
    def parse(
        cls,
        allow_empty: bool,
        ranks: Iterable[str] | None,
        dtypes: Iterable[str] | None,
        compilation: str | None = None,
        as_written: bool = False,
    ) -> "ModelOptions":
        """From items such as `ids=2` and `ids=int64`."""
        counts = _by_name(ranks, "NAME=RANK")
        for name, count in counts.items():
            if not (count.isascii() and count.isdecimal() and len(count) < 10):
                raise InputError(f"the rank of {excerpt(name)} must be a whole number, not {excerpt(count)}")
        by_name = {name: int(count) for name, count in counts.items()}
        return cls(allow_empty, by_name, _by_name(dtypes, "NAME=DTYPE"), compilation, as_written)


def _by_name(items: Iterable[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name or not value:
            raise InputError(f"write {form}, not {excerpt(item)}")
        if found.setdefault(name, value) != value:
            raise InputError(f"{excerpt(name)} is given twice, as {excerpt(found[name])} and as {excerpt(value)}")
    return found
