"""What one version of a model holds its requests to."""

import logging
from functools import partial
from typing import Any

from ...frontends.triton.config import ModelConfig
from ...guards import InputError
from ...guards.contracts import Contract
from .explaining import Explainer
from .raw import raw_inputs
from .strict_json import quoted
from .tensors import Inputs, InputTensor

log = logging.getLogger("shapegate.gate")


def warn_of_doubts(model: str, contract: Contract) -> None:
    for warning in contract.certainty.warnings:
        log.warning("the contract of %s %s", model, warning, extra={"model": model, "basis": contract.basis})


def prepare(model: str, contract: Contract) -> None:
    """For a contract that is about to serve."""
    warn_of_doubts(model, contract)
    Guard(contract).warmed()


class Guard:
    """With a `config`, the contract is one for requests to Triton. Without, it is the model's own.

    One that only `repeats_config` refuses nothing that Triton itself would let reach the model.
    """

    def __init__(self, contract: Contract, config: ModelConfig | None = None, repeats_config: bool = False) -> None:
        self.contract, self.config, self.repeats_config = contract, config, repeats_config
        self.raw_inputs = partial(raw_inputs, contract, config)
        self.explainer = Explainer(contract)
        self._scalars = {name for name, tensor in contract.inputs.items() if tensor.ranked and not tensor.shape}
        self._special = {*self._scalars, *contract.integers, *contract.value_inputs}

    def warmed(self) -> "Guard":
        """Compiles and imports now what the first requests would wait for."""
        contract = self.contract
        contract.admits({})
        contract.check(contract.space.request(contract.space.example), nearest=False)
        contract.check({}, budget=0)
        if contract.value_inputs or contract.integers:
            InputTensor([0], "INT64", []).values()
        return self

    def entries(self, tensors: Inputs) -> dict[str, Any]:
        """The request as the contract takes it, with the values that it reads and no others."""
        entries: dict[str, Any] = {
            name: {"shape": tensor.shape, "dtype": tensor.datatype} for name, tensor in tensors.items()
        }
        for name in filter(self._special.__contains__, tensors) if self._special else ():
            try:
                entries[name] = self._special_entry(name, tensors[name])
            except InputError as error:
                raise InputError(f"input {quoted(name)}: {error}") from None
        return entries

    def _special_entry(self, name: str, tensor: InputTensor) -> Any:
        if name in self.contract.integers:
            values = tensor.values() if "INT" in tensor.datatype else None
            if values is None or len(values) != 1:
                raise InputError("it must hold one integer")
            return int(values[0])
        # Triton has no rank 0, so a scalar travels as [1].
        shape = [] if name in self._scalars and tensor.shape == [1] else tensor.shape
        values = tensor.values() if name in self.contract.value_inputs else None
        return {"shape": shape, "dtype": tensor.datatype} | ({} if values is None else {"data": values})
