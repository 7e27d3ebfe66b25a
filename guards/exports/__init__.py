"""A contract in other tools' languages. Where one cannot state a rule, the export says so."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, get_args

from ..contracts import Contract
from ..errors import InputError
from .axis_ranges import Outline
from .c_header import c_header
from .export import Export, unusual_inputs, value_rules
from .python_module import python_module
from .smtlib import smtlib_script
from .torch_shapes import torch_shapes
from .triton_config import triton_config
from .trtexec_flags import trtexec_flags

__all__ = ["Export", "Target", "emit"]

Target = Literal["python", "c", "smtlib", "torch", "triton", "trtexec"]


def emit(
    contract: Contract,
    to: Target,
    *,
    ranges: Mapping[str, tuple[int | None, int | None]] | None = None,
    opt: Mapping[str, Any] | None = None,
    prefix: str = "shapegate",
    z3: bool = True,
) -> Export:
    """`ranges` limits axes for torch, triton and trtexec, as in a `Region`. `prefix` starts the names in C.

    `opt` is the request that trtexec tunes for. It may give only some inputs, or sizes of axes, and the rest follow.
    """
    if to not in get_args(Target):
        raise InputError(f"there is no target {to!r:.40}; the targets are {', '.join(get_args(Target))}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", prefix):
        raise InputError(f"the prefix must be a short identifier that starts with a letter, not {prefix!r:.60}")
    if opt and to != "trtexec":
        raise InputError("opt is for trtexec, the only target that tunes for one request")
    export = _export(contract, to, ranges or {}, opt or {}, prefix, z3)
    lost = [*export.lost, *unusual_inputs(contract, to), *value_rules(contract)]
    doubts = [f"what it admits may fail: {doubt}" for doubt in contract.certainty.admission_doubts(decided=True)]
    return export._replace(lost=lost, notes=[*export.notes, *doubts])


def _export(
    contract: Contract,
    to: Target,
    ranges: Mapping[str, tuple[int | None, int | None]],
    opt: Mapping[str, Any],
    prefix: str,
    z3: bool,
) -> Export:
    by_outline = {"torch": torch_shapes, "triton": triton_config, "trtexec": partial(trtexec_flags, opt=opt)}
    if to in by_outline:
        return by_outline[to](Outline(contract, ranges, z3))
    if ranges:
        raise InputError(f"ranges are for {', '.join(by_outline)}; to narrow the contract itself, assume a condition")
    if to == "c":
        return c_header(contract, prefix)
    return python_module(contract) if to == "python" else smtlib_script(contract)
