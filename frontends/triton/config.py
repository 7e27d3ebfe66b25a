"""The parts of a Triton model config that decide what a request must look like, and what the model gets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from ...guards import InputError, LimitError
from ...guards.dtypes import parse_dtype
from ...guards.slots import MAX_RANK, shown_name

Dims = tuple[int, ...]  # -1 is any size


class ConfiguredTensor(NamedTuple):
    name: str
    dtype: str
    dims: Dims  # as a client sees it, without the batch
    reshape: Dims  # as the model sees it
    optional: bool = False
    is_shape_tensor: bool = False
    is_ragged: bool = False


class Step(NamedTuple):
    model: str
    version: int  # -1 is the latest
    inputs: tuple[tuple[str, str], ...]  # pairs of the step's name for a tensor and the ensemble's
    outputs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ModelConfig:
    max_batch_size: int = 0
    inputs: tuple[ConfiguredTensor, ...] = ()
    outputs: tuple[ConfiguredTensor, ...] = ()
    # The inputs that the server makes itself, without the batch. None is a shape that the config does not tell.
    supplied: tuple[tuple[str, Dims | None], ...] = ()
    is_sequence: bool = False
    is_decoupled: bool = False
    steps: tuple[Step, ...] = ()
    filename: str = ""
    is_onnx: bool = False
    latest: int | None = 1  # how many of the highest versions are served; None is all
    specific: tuple[int, ...] | None = None

    def served(self, versions: Iterable[int]) -> list[int]:
        """The versions that the policy picks from these."""
        if self.specific is not None:
            return sorted(set(versions).intersection(self.specific))
        return sorted(versions, reverse=True)[: self.latest][::-1]

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "ModelConfig":
        """From the form in which Triton's REST API gives a config."""
        batch = int(document.get("max_batch_size", 0))
        if batch < 0:
            raise InputError("it cannot be negative", path="max_batch_size")
        sequence, policy = document.get("sequence_batching"), document.get("version_policy", {})
        supplied: list[tuple[str, Dims | None]] = [
            *((control.get("name", ""), (1,)) for control in (sequence or {}).get("control_input", ())),
            *((state.get("input_name", ""), _dims(state, "dims")) for state in (sequence or {}).get("state", ())),
            *((name, None) for made in document.get("batch_input", ()) for name in made.get("target_name", ())),
        ]
        return cls(
            batch,
            _tensors(document, "input", batch),
            _tensors(document, "output", batch),
            tuple(supplied),
            is_sequence=sequence is not None,
            is_decoupled=document.get("model_transaction_policy", {}).get("decoupled", False),
            steps=tuple(map(_step, document.get("ensemble_scheduling", {}).get("step", ()))),
            filename=document.get("default_model_filename", ""),
            is_onnx="onnxruntime" in document.get("platform", "") + document.get("backend", ""),
            latest=None if "all" in policy else int(policy.get("latest", {"num_versions": 1}).get("num_versions", 0)),
            specific=_dims(policy["specific"], "versions") if "specific" in policy else None,
        )


def _dims(entry: dict[str, Any], key: str) -> Dims:
    return tuple(map(int, entry.get(key, ())))


def _step(entry: dict[str, Any]) -> Step:
    inputs, outputs = (tuple(sorted(entry.get(key, {}).items())) for key in ("input_map", "output_map"))
    return Step(entry.get("model_name", ""), int(entry.get("model_version", 0)), inputs, outputs)


def _tensors(document: dict[str, Any], kind: str, batch: int) -> tuple[ConfiguredTensor, ...]:
    tensors: dict[str, ConfiguredTensor] = {}
    for number, entry in enumerate(document.get(kind, ())):
        name, dims = entry.get("name", ""), _dims(entry, "dims")
        path = f"{kind} {shown_name(name) if name else number + 1}"
        if not name or name in tensors:
            raise InputError("it needs a name of its own", path=path)
        if entry.get("data_type", "TYPE_INVALID") == "TYPE_INVALID":
            raise InputError("it needs a data_type", path=path)
        reshape = _dims(entry["reshape"], "shape") if "reshape" in entry else dims
        _check_dims(dims, reshape, batch, path)
        flags = (entry.get(key, False) for key in ("optional", "is_shape_tensor", "allow_ragged_batch"))
        tensors[name] = ConfiguredTensor(name, parse_dtype(entry["data_type"], path), dims, reshape, *flags)
    return tuple(tensors.values())


def _check_dims(dims: Dims, reshape: Dims, batch: int, path: str) -> None:
    """Triton refuses to load these too."""
    if not dims:
        raise InputError("it needs dims; a scalar has dims [1]", path=path)
    if max(len(dims), len(reshape)) >= MAX_RANK - 1:
        raise LimitError(f"it has more than {MAX_RANK - 2} axes", path=path)
    if any(size == 0 or size < -1 for size in (*dims, *reshape)):
        raise InputError("each size must be at least 1, or -1 for any", path=path)
    if not reshape and not batch:
        raise InputError("an empty reshape needs a max_batch_size above 0; a scalar has dims [1]", path=path)
    if _runs(dims) != _runs(reshape):
        raise InputError(f"its dims {list(dims)} cannot be reshaped to {list(reshape)}", path=path)


def _runs(dims: Dims) -> list[int]:
    """The number of elements before, between and after the sizes that vary."""
    ends = [-1, *(axis for axis, size in enumerate(dims) if size < 0), len(dims)]
    return [math.prod(dims[start + 1 : end]) for start, end in pairwise(ends)]
