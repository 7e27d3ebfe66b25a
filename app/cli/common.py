"""Options, input and output that commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ...frontends import parse, read
from ...frontends.sources import Format
from ...guards import InputError, Trace
from ..jsontext import json_text

TraceArgument = Annotated[str, typer.Argument(metavar="TRACE", help="A trace or a model; - is standard input.")]
FormatOption = Annotated[Format | None, typer.Option(help="By default the suffix decides, or else the content.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Z3Option = Annotated[bool, typer.Option("--z3/--no-z3", help="Ask z3 what our own solver leaves undecided.")]

# Names come from users' files, and must not be able to steer a terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def read_bytes(path: str) -> bytes:
    """A file's content, or standard input's for `-`."""
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_trace(path: str, format: Format | None = None) -> Trace:
    return parse(read_bytes(path), format) if path == "-" else read(path, format)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(document: Any) -> None:
    print(json_text(document), flush=True)


def complain(text: str) -> None:
    print(text.translate(_CONTROLS), file=sys.stderr)
