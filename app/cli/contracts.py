"""Commands that make, show, compare and join contracts."""

from pathlib import Path
from typing import Annotated

import typer

from ...frontends import ModelOptions
from ...guards import InputError, weigh_assumptions
from ...guards.certainty import basis_line, basis_text
from ...guards.contracts import Contract, compose, describe, diff
from ...guards.contracts.check.checker import request_text
from ...guards.exports import Target, emit
from ...guards.identifiers import fresh_name
from ..errors import Exit
from ..json_text import json_text
from ..sources import SourceOptions
from .common import (
    AllowEmptyOption,
    AssumeOption,
    CompilationOption,
    ContractArgument,
    DtypeOption,
    FormatOption,
    JsonOption,
    OutputOption,
    RangeOption,
    RankOption,
    Z3Option,
    complain,
    read_bytes,
    read_contract,
    show,
    show_json,
    write_text,
)
from .reports.results import counted, effect_lines
from .shapes import named_ranges, named_shapes

commands = typer.Typer()

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help="A trace or a model; - is standard input.")]

_DIFF_EXITS = {"compatible": Exit.YES, "narrowed": Exit.NO, "unknown": Exit.UNKNOWN}


def _source(path: str) -> bytes | Path:
    return read_bytes(path) if path == "-" else Path(path)


def deliver(contract: Contract, output: str) -> None:
    """Writes a new contract, and tells people on standard error how far it can be trusted."""
    write_text(output, contract.to_text())
    inputs = counted(len(contract.inputs) + len(contract.integers), "input")
    complain(f"{counted(len(contract.guards), 'guard')} on {inputs}. {basis_line(contract)}")
    for warning in contract.warnings:
        complain(f"warning: {warning}")


@commands.command("contract")
def make(
    source: SourceArgument,
    output: OutputOption = "-",
    assume: AssumeOption = None,
    strided: Annotated[
        bool, typer.Option("--strided", help="Do not assume contiguous: requests carry strides and offsets.")
    ] = False,
    format: FormatOption = None,
    allow_empty: AllowEmptyOption = False,
    rank: RankOption = None,
    dtype: DtypeOption = None,
    compilation: CompilationOption = None,
    z3: Z3Option = True,
) -> None:
    """Make the contract of a trace or a model."""
    model = ModelOptions.parse(allow_empty, rank, dtype, compilation)
    options = SourceOptions(format=format, assume=tuple(assume or ()), strided=strided, z3=z3, model=model)
    deliver(options.contract(_source(source)), output)


@commands.command("assumptions")
def weigh(
    source: SourceArgument,
    assume: AssumeOption = None,
    as_json: JsonOption = False,
    format: FormatOption = None,
    allow_empty: AllowEmptyOption = False,
    rank: RankOption = None,
    dtype: DtypeOption = None,
    compilation: CompilationOption = None,
    z3: Z3Option = True,
) -> None:
    """Show what each assumption saves in guards, and a valid input that it gives up.

    Each counts on top of those before it. Without --assume, it weighs the named ones that apply.
    """
    options = SourceOptions(format=format, model=ModelOptions.parse(allow_empty, rank, dtype, compilation))
    trace = options.trace(_source(source))
    effects = weigh_assumptions(trace, assume or None, z3=z3)
    document = {"assumptions": [effect.to_json() for effect in effects]}
    show(json_text(document) if as_json else "\n".join(effect_lines(effects)))


@commands.command("show")
def show_contract(path: ContractArgument) -> None:
    """Print a contract for people."""
    show(describe(read_contract(path)))


@commands.command("schema")
def show_schema() -> None:
    """Print the JSON Schema of a contract."""
    from ...guards.contracts.file.schema import schema_text

    show(schema_text())


@commands.command("emit")
def export(
    path: ContractArgument,
    to: Annotated[Target, typer.Option(case_sensitive=False, help="torch is the dynamic shapes of torch.export.")],
    output: OutputOption = "-",
    ranges: RangeOption = None,
    prefix: Annotated[str, typer.Option(help="It starts the names in a C header.")] = "shapegate",
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Export a contract. The rules that the target cannot express are listed on standard error."""
    made = emit(read_contract(path), to, ranges=named_ranges(ranges or ()), prefix=prefix, z3=z3)
    write_text(output, json_text(made.to_json()) + "\n" if as_json else made.text)
    for line in () if as_json else (*(f"lost: {rule}" for rule in made.lost), *(f"note: {n}" for n in made.notes)):
        complain(line)


@commands.command("diff")
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD.json")],
    new: Annotated[str, typer.Argument(metavar="NEW.json")],
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Say whether a new contract admits all that an old one does.

    The exit status is 0 if so, 1 if not, and 3 if that is unknown.
    """
    candidate = read_contract(new)
    difference = diff(read_contract(old), candidate, z3=z3)
    if as_json:
        show_json(difference.to_json())
    elif difference.inputs is not None:
        show(f"narrowed: only {old} admits {request_text(difference.inputs)}\n  {difference.reason}")
    elif difference.status == "compatible":
        show(f"compatible: {new} admits all that {old} does")
    else:
        show(f"unknown: no request was found that only {old} admits, and no proof that there is none")
    if not as_json:
        gained = [] if difference.gained is None else [f"only {new} admits {request_text(difference.gained)}"]
        for note in (*gained, *difference.notes):
            show(f"Note: {note}")
        show(f"Basis of {new}: {basis_text(candidate)}.")
    raise typer.Exit(_DIFF_EXITS[difference.status])


@commands.command("compose")
def join(
    paths: Annotated[list[str], typer.Argument(metavar="C.json...", help="The stages, in the order they run in.")],
    output: OutputOption = "-",
    connect: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTPUT=INPUT", help="Feed an input. By default, tensors of one name are connected."),
    ] = None,
    declare: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SHAPE", help="An output of the pipeline, such as y=?x1000:float32, to be compared."),
    ] = None,
    z3: Z3Option = True,
) -> None:
    """Make one contract for a pipeline or an ensemble. The exit status is 1 if the stages do not fit together."""
    stages: dict[str, Contract] = {}
    for path in paths:
        stages[fresh_name(Path(path).stem, stages)] = read_contract(path)
    pairs = [_connection(text, stages) for text in connect or ()]
    pipeline = compose(stages, pairs, named_shapes(declare or (), wildcards=True), z3=z3)
    deliver(pipeline, output)
    for note in pipeline.notes:
        complain(f"note: {note}")


def _connection(text: str, stages: dict[str, Contract]) -> tuple[str, str]:
    splits = [(text[:position], text[position + 1 :]) for position, letter in enumerate(text) if letter == "="]
    if not splits:
        raise InputError(f"cannot read {text!r:.80}; write a connection as OUTPUT=INPUT")
    # A name may itself hold an equals sign.
    return next((pair for pair in splits if any(pair[0] in stage.outputs for stage in stages.values())), splits[0])
