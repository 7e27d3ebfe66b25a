"""From a file or its content to a trace: tells the formats apart, and calls the right reader."""

import importlib.util
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from ..guards import InputError, Trace
from .json_trace import read_json
from .model_options import ModelOptions
from .python_traces import read_text
from .reading import excerpt
from .smtlib import read_smtlib

Format = Literal["smtlib", "json", "text", "onnx"]

_TEXT_READERS: dict[str, Callable[[str], Trace]] = {"smtlib": read_smtlib, "json": read_json, "text": read_text}
_SUFFIXES: dict[str, Format] = {".smt2": "smtlib", ".smt": "smtlib", ".json": "json", ".onnx": "onnx"}

_ONNX_START = b"\x08"  # the tag of the model's first field, and in no text
_NOTHING = re.compile(r"(?:\s++|[;#].*+)*+")
_JSON_START = re.compile(r"\s*[{\[]")
# A line of the text format can start with "(" too, but never with one of these.
_SMTLIB_START = re.compile(
    r"""\s*+(?: ; | \(\s*+ (?: ;
        | assert\b
        | (?:check-sat|(?:declare|define)-(?:const|fun|sort|datatype)|set-(?:info|logic|option))
        | (?:push|pop|reset|reset-assertions|exit|get-[a-z-]+) \s*+\)\s*+ (?:[(;]|\Z)
        | (?!not\b) [A-Za-z][\w-]*+ (?<!-) \s++ (?!(?:and|or|if|in|is|not)\b) [\w:"]
    ))""",
    re.VERBOSE,
)


def read(path: str | os.PathLike[str], format: Format | None = None, options: ModelOptions | None = None) -> Trace:
    """The trace in a file. Without a `format`, its suffix decides, or else its content."""
    path = Path(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from error
    return _parse(data, format or _SUFFIXES.get(path.suffix.lower()), options, path.parent)


def parse(data: str | bytes, format: Format | None = None, options: ModelOptions | None = None) -> Trace:
    """The trace in a file's content. Without a `format`, the content decides. No file is opened."""
    return _parse(data, format, options, None)


def _parse(data: str | bytes, format: Format | None, options: ModelOptions | None, folder: Path | None) -> Trace:
    if format is not None and format not in get_args(Format):
        raise InputError(f"unknown format {excerpt(format)}; the formats are {', '.join(get_args(Format))}")
    if format == "onnx" or (format is None and data[:1] == _ONNX_START):
        return _read_onnx(data, options, folder)
    if options not in (None, ModelOptions()):
        raise InputError("allow-empty, rank and dtype are options for ONNX models, and this is not one")
    text = _text(data)
    if _NOTHING.fullmatch(text):
        raise InputError("the input is empty, or has only comments")
    return _TEXT_READERS[format or detect_format(text)](text)


def _read_onnx(data: str | bytes, options: ModelOptions | None, folder: Path | None) -> Trace:
    if isinstance(data, str):
        raise InputError("an ONNX model is bytes, not text")
    if importlib.util.find_spec("onnx") is None:
        raise InputError("reading an ONNX model needs the onnx package: pip install onnx")
    from .onnx import read_onnx

    return read_onnx(data, options, folder=folder)


def detect_format(text: str) -> Format:
    return "json" if _JSON_START.match(text) else "smtlib" if _SMTLIB_START.match(text) else "text"


def _text(data: str | bytes) -> str:
    try:
        text = (data.encode(errors="surrogatepass") if isinstance(data, str) else data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save the file as UTF-8", line) from None
    if "\0" in text:
        raise InputError("this is not UTF-8 text: it has a null byte", text.count("\n", 0, text.index("\0")) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
