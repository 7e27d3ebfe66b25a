"""Options, input and output that commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ...frontends import ModelOptions, parse, read
from ...frontends.formats import Format
from ...guards import InputError, Trace
from ...guards.contracts import Contract
from ..json_text import json_text

TraceArgument = Annotated[str, typer.Argument(metavar="TRACE", help="A trace or a model; - is standard input.")]
FormatOption = Annotated[Format | None, typer.Option(help="By default the suffix decides, or else the content.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Z3Option = Annotated[bool, typer.Option("--z3/--no-z3", help="Ask z3 what our own solver leaves undecided.")]
ContractArgument = Annotated[str, typer.Argument(metavar="C.json", help="A contract; - is standard input.")]
OutputOption = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="- is standard output.")]
AssumeOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ASSUMPTION",
        help="contiguous, positive, specialize-01, duck, named-dims, static:TENSOR, or a condition such as "
        "'x.shape[0] <= 32'. Repeatable.",
    ),
]
AllowEmptyOption = Annotated[bool, typer.Option("--allow-empty", help="ONNX: let dynamic axes be 0.")]
RankOption = Annotated[
    list[str] | None, typer.Option(metavar="INPUT=RANK", help="A rank that the model or log omits. Repeatable.")
]
DtypeOption = Annotated[
    list[str] | None, typer.Option(metavar="INPUT=DTYPE", help="A dtype that the model or log omits. Repeatable.")
]
CompilationOption = Annotated[
    str | None, typer.Option(metavar="ID[,ID...]", help="PyTorch: a compilation such as 0/1, several to unite, or all.")
]
RangeOption = Annotated[
    list[str] | None, typer.Option("--range", metavar="AXES=LOW..HIGH", help="Such as x:2,3=360..1080. Repeatable.")
]

# Names come from users' files, and must not be able to steer a terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def read_bytes(path: str) -> bytes:
    """A file's content, or standard input's for `-`."""
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_trace(path: str, format: Format | None = None, model: ModelOptions | None = None) -> Trace:
    return parse(read_bytes(path), format, model) if path == "-" else read(path, format, model)


def read_contract(path: str) -> Contract:
    data = read_bytes(path)
    try:
        return Contract.parse(data)
    except InputError as error:
        place = f"{path}: {error.path}" if error.path else path
        raise type(error)(error.message, error.line, error.column, place) from None


def write_text(path: str, text: str) -> None:
    """Writes a file, or standard output for `-`."""
    if path == "-":
        show(text.removesuffix("\n"))
        return
    try:
        Path(path).write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(document: Any) -> None:
    print(json_text(document), flush=True)


def complain(text: str) -> None:
    print(text.translate(_CONTROLS), file=sys.stderr)
