"""PyTorch programs, shape environments and modules in memory. Only calling these functions needs torch.

Logs, errors and .pt2 archives need no torch: `frontends.read` and `frontends.parse` take them.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from ...guards import Trace
from ...guards.branches import Decision

__all__ = ["assist", "record_smtlib", "trace_from_exported_program", "trace_from_shape_env"]


def assist(*, z3: bool = True) -> AbstractContextManager[list[Decision]]:
    """Inside this, tracing gets past a data-dependent guard that follows from the `torch._check` calls and ranges.

    It yields a list that gets each decision. An open guard still raises, with a value on each side.
    """
    from .assisting import assisted

    return assisted(z3)


def trace_from_exported_program(program: Any) -> Trace:
    """The precondition of a `torch.export.ExportedProgram`, as its archive would give it."""
    from .export.live import read_exported_program

    return read_exported_program(program)


def trace_from_shape_env(environment: Any, inputs: Mapping[str, Any] | None = None) -> Trace:
    """What a `ShapeEnv` has assumed so far. `inputs` names the fake tensors and `SymInt`s that it is about.

    Without them, the symbols' sources give the names, and ranks, static sizes and dtypes are not known.
    """
    from .export.live import read_shape_env

    return read_shape_env(environment, inputs)


def record_smtlib(module: Any, inputs: Mapping[str, Any]) -> str:
    """Every test that PyTorch makes on the inputs' layouts during `module(**inputs)`, redundant or not, as SMT-LIB."""
    from .recorder import record

    return record(module, inputs)
