"""Files, standard input and the terminal."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ...frontends.weight_sieve import read_source
from ...guards import InputError
from ..json_text import json_text

# Names come from users' files, and must not be able to steer a terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def read_bytes(path: str) -> bytes:
    """A file's content, or standard input's for `-`."""
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def source_at(path: str) -> bytes | Path:
    """A file stays a path, for its suffix and the files beside it. A pipe can be read only once, so it is read now."""
    file = Path(path)
    if not (path == "-" or file.is_fifo() or file.is_char_device()):
        return file
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else file.open("rb") as stream:
            return read_source(stream)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def require_one_stdin(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise InputError("standard input (-) can be read only once")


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
