"""From a file or its content to a trace: tells the formats apart, and calls the right reader."""

import importlib.util
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from ..guards import InputError, Trace
from ..guards.wording import excerpt
from .json_trace import read_json
from .options import ModelOptions
from .smtlib.reader import read_smtlib
from .text_trace import read_text
from .weight_sieve import ONNX_START, without_weights

Format = Literal["smtlib", "json", "text", "onnx", "torch-log", "pt2", "triton"]

_TEXT_READERS: dict[str, Callable[[str], Trace]] = {"smtlib": read_smtlib, "json": read_json, "text": read_text}
_SUFFIXES: dict[str, Format] = {
    ".smt2": "smtlib",
    ".smt": "smtlib",
    ".json": "json",
    ".onnx": "onnx",
    ".pt2": "pt2",
    ".pbtxt": "triton",
}

_ZIP_START = b"PK\x03\x04"
_TORCH_MARKS = (
    "[guard added]", "create_symbol s", "symbolic_shapes.py", "[__guards]", "+- TENSOR_MATCH:", "+- LAMBDA_GUARD:",
    "Constraints violated (", "Not all values of ", "GuardOnDataDependentSymNode", "solve_univariate_inequality",
    "data-dependent expression", "(unhinted:", "Data-dependent branching", "Dynamic control flow is not supported",
    "as dynamic but your code specialized", "must always be equal", "must always be related to the values",
    "Specializations unexpectedly required", "Received user-specified dim hint",
    "Recompiling function ", "[__recompiles", "_dynamo hit config.", "' size mismatch at index ",
    "_limit reached", "Traceback (most recent call last)",
)  # fmt: skip
_COMMENT = re.compile(r";|(?:^|\s)#(?![0-9])")  # `docker build` starts its lines with #12
_NOTHING = re.compile(r"(?:\s++|[;#].*+)*+")
# A sentence or a Python statement is no trace, so beside one the error in the comments is what is meant.
_NO_RULE = re.compile(r"^(?:import \w|from [\w.]+ import |def |class |[A-Z][\w ,.']*[a-z][.:?!][ \t\r]*$)", re.M)
_ONLY_COMMENTS = re.compile(r"(?:[\s>]++|#.*+)*+")
_JSON_START = re.compile(r"\s*[{\[]")
_TRITON_START = re.compile(
    r"(?:\s++|#.*+)*+(?:(?:name|platform|backend|max_batch_size|input|output)\s*+:|(?:in|out)put[\s\[]*+\{)"
)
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
    return _only(read_all(path, format, options))


def parse(data: str | bytes, format: Format | None = None, options: ModelOptions | None = None) -> Trace:
    """The trace in a file's content. Without a `format`, the content decides. No file is opened."""
    return _only(parse_all(data, format, options))


def read_all(
    path: str | os.PathLike[str], format: Format | None = None, options: ModelOptions | None = None
) -> list[Trace]:
    """Like `read`, with a trace for each compilation of a PyTorch log or archive."""
    path = Path(path)
    format = format or _SUFFIXES.get(path.suffix.lower())
    if format == "pt2" and path.is_file():  # most of it is weights, which need not be read
        return _read_pt2(path, options)
    try:
        with path.open("rb") as file:
            is_model = format in (None, "onnx") and file.seekable() and file.peek(1)[:1] == ONNX_START
            data = without_weights(file) if is_model else file.read()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from error
    return _parse(data, format, options, path.parent)


def parse_all(data: str | bytes, format: Format | None = None, options: ModelOptions | None = None) -> list[Trace]:
    """Like `parse`, with a trace for each compilation of a PyTorch log or archive."""
    return _parse(data, format, options, None)


def _only(traces: list[Trace]) -> Trace:
    traces = [trace for trace in traces if not trace.is_advice] or traces
    if len(traces) > 1:
        labels = [trace.compilation or "" for trace in traces]
        raise InputError(
            f"there are {len(traces)} compilations: {', '.join(labels[:40])}{', ...' * (len(labels) > 40)}. "
            f"Choose one with --compilation {labels[-1]}, or unite some with --compilation {','.join(labels[-2:])} "
            "(compilation= in the library and over HTTP)"
        )
    return traces[0]


def _parse(data: str | bytes, format: Format | None, options: ModelOptions | None, folder: Path | None) -> list[Trace]:
    if format is not None and format not in get_args(Format):
        raise InputError(f"unknown format {excerpt(format)}; the formats are {', '.join(get_args(Format))}")
    if format == "pt2" or (format is None and data[:4] == _ZIP_START):
        if isinstance(data, str):
            raise InputError("a .pt2 archive is bytes, not text")
        return _read_pt2(io.BytesIO(data), options)
    if format == "onnx" or (format is None and data[:1] == ONNX_START):
        if options is not None and options.compilation is not None:
            raise InputError("compilation is an option for PyTorch's logs and archives, and this is an ONNX model")
        return [_read_onnx(data, options, folder)]
    text = _without_fence(_text(data))
    format = format or detect_format(text)
    if format == "torch-log":
        from .pytorch.compilations import chosen_traces
        from .pytorch.logs.reader import read_log

        return chosen_traces(read_log(text), options)
    if options not in (None, ModelOptions()):
        raise InputError(
            "as-written, allow-empty, rank, dtype and compilation are options for ONNX models and PyTorch's output"
        )
    if _NOTHING.fullmatch(text):
        raise InputError("the input is empty, or has only comments")
    if format == "triton":
        from .triton.pbtxt import read_config
        from .triton.serving import served_trace

        return [served_trace(read_config(text))]
    return [_TEXT_READERS[format](text)]


def _read_pt2(file: Path | io.BytesIO, options: ModelOptions | None) -> list[Trace]:
    from .pytorch.compilations import chosen_traces
    from .pytorch.export.archives import read_archive

    return chosen_traces(read_archive(file), options)


def _read_onnx(data: str | bytes, options: ModelOptions | None, folder: Path | None) -> Trace:
    if isinstance(data, str):
        raise InputError("an ONNX model is bytes, not text")
    if importlib.util.find_spec("onnx") is None:
        raise InputError("reading an ONNX model needs the onnx package: pip install onnx")
    from .onnx import read_onnx

    return read_onnx(data, options, folder=folder)


def detect_format(text: str) -> Format:
    # Looking for one letter is many times as quick as for a mark, and most traces lack some letter of each.
    marks = [mark for mark in _TORCH_MARKS if all(map(text.__contains__, mark)) and mark in text]
    is_no_trace = marks and (_ONLY_COMMENTS.fullmatch(text) or _NO_RULE.search(text))
    if is_no_trace or any(_is_outside_comments(mark, text) for mark in marks):
        return "torch-log"
    if _TRITON_START.match(text):
        return "triton"
    return "json" if _JSON_START.match(text) else "smtlib" if _SMTLIB_START.match(text) else "text"


def _is_outside_comments(mark: str, text: str) -> bool:
    position = text.find(mark)
    while position >= 0:
        before = text[text.rfind("\n", 0, position) + 1 : position]
        if not _COMMENT.search(re.sub(r"\x1b\[[0-9;]*m", "", before)):
            return True
        position = text.find(mark, text.find("\n", position) + 1 or len(text))
    return False


def _without_fence(text: str) -> str:
    """Text that was copied with its Markdown fence. Line numbers stay the same."""
    fenced = re.fullmatch(r"(\s*+)```[\w-]*+ *(\n.*\n) *```\s*", text, re.DOTALL)
    return text if fenced is None else fenced[1] + fenced[2]


def _text(data: str | bytes) -> str:
    try:
        text = (data.encode(errors="surrogatepass") if isinstance(data, str) else data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save the file as UTF-8", line) from None
    if "\0" in text:
        raise InputError("this is not UTF-8 text: it has a null byte", text.count("\n", 0, text.index("\0")) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
