"""Finds the bundled examples, and reads folders of traces."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..frontends import read
from ..guards import InputError, Trace

_FOLDER = Path(__file__).parent
_EXAMPLE_SUFFIXES = (".smt2", ".json", ".txt", ".onnx")


def example_names() -> list[str]:
    return sorted(path.name for path in _FOLDER.iterdir() if path.suffix in _EXAMPLE_SUFFIXES)


def example_path(name: str) -> Path:
    """A bundled file, such as `resnet18.smt2`."""
    if name not in example_names():
        raise InputError(f"there is no example {name!r}; there are {', '.join(example_names())}")
    return _FOLDER / name


def read_corpus(folder: str | os.PathLike[str]) -> Iterator[tuple[Path, Trace]]:
    """Each `.smt2` file of a folder with its trace, in the order of their names. They are read one at a time."""
    paths = sorted(Path(folder).glob("*.smt2"))
    if not paths:
        raise InputError(f"there are no .smt2 files in {folder}")
    return map(_read_named, paths)


def _read_named(path: Path) -> tuple[Path, Trace]:
    try:
        return path, read(path)
    except InputError as error:
        raise type(error)(error.message, error.line, error.column, str(path)) from None
