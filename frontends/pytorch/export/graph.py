"""An exported graph, in the words that an archive and a live program have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ....guards import Origin


class Size(NamedTuple):
    text: str  # SymPy's `srepr`
    example: int | None


Number = int | Size


class Leaf(NamedTuple):
    """A tensor, an integer (`scalar`), or something else."""

    placeholder: str = ""
    dtype: str | None = None
    sizes: Sequence[Number] | None = None
    strides: Sequence[Number] = ()
    scalar: Number | None = None


class Call(NamedTuple):
    """A node of the graph. An argument is a `Leaf`, a list of them, None if it is absent, or something else."""

    target: str  # such as `aten.add.Tensor`
    arguments: dict[str, Any]  # by the names in the operator's schema, and in its order
    results: Sequence[Leaf]
    origin: Origin
    scope: int = 0  # tells subgraphs apart, since each names its own tensors
    always: bool = True  # False inside `torch.cond` or a loop

    @property
    def operator(self) -> str:
        library, _, rest = self.target.removeprefix("torch.ops.").partition(".")
        return rest.partition(".")[0] if library == "aten" else f"{library}.{rest.partition('.')[0]}"

    @property
    def tensors(self) -> list[Leaf]:
        flat = (item for value in self.arguments.values() for item in (value if isinstance(value, list) else [value]))
        return [item for item in flat if isinstance(item, Leaf) and item.sizes is not None]
