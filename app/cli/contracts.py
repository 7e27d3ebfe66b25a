"""The contracts that commands take and make."""

from collections.abc import Sequence

from ...guards import InputError
from ...guards.certainty import basis_line
from ...guards.contracts import Contract
from ...guards.wording import counted
from ..sources import SourceOptions, contracts_in
from .streams import complain, require_one_stdin, source_at, write_text

SOURCE_HELP = "A SOURCE is a model, a trace or a contract; - is standard input."


def read_contracts(paths: Sequence[str], options: SourceOptions) -> list[Contract]:
    """Each file is a contract, or a source to make one from. An error names its file."""
    require_one_stdin(*paths)
    found = contracts_in(list(map(source_at, paths)), options)
    contracts = []
    for path in paths:
        try:
            contracts.append(next(found))
        except InputError as error:
            place = f"{path}: {error.path}" if error.path else path
            raise type(error)(error.message, error.line, error.column, place) from None
    return contracts


def read_contract(path: str, options: SourceOptions) -> Contract:
    return read_contracts([path], options)[0]


def deliver(contract: Contract, output: str) -> None:
    """Writes a new contract, and tells people on standard error how far it can be trusted."""
    write_text(output, contract.to_text())
    inputs = counted(len(contract.inputs) + len(contract.integers), "input")
    complain(f"{counted(len(contract.guards), 'guard')} on {inputs}. {basis_line(contract)}")
    for warning in contract.warnings:
        complain(f"warning: {warning}")
