"""Tells cheaply whether files have changed, and names their content."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....guards.digests import digest_of

Stamp = tuple[int, ...]

_LARGE = 1 << 26
_NO_TENSORS = (".py", ".pyc", ".json", ".jsonl", ".txt", ".log", ".md", ".yaml", ".csv", ".tmp")


def stamp_of(path: Path) -> Stamp:
    """Empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def files_beside(model: Path) -> Iterator[Path]:
    """Any of them may hold tensors of the model."""
    for folder, subfolders, names in os.walk(model.parent):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        paths = (Path(folder, name) for name in sorted(names) if name[0] != "." and not name.endswith(_NO_TENSORS))
        yield from (path for path in paths if path != model)


def content_names(model: Path) -> list[Any]:
    """Gigabytes of weights are not worth reading at each start, so their size and time stand for them."""
    return [digest_of(model)] + [
        (str(path.relative_to(model.parent)), stamp[:2] if stamp[0] > _LARGE else digest_of(path))
        for path in files_beside(model)
        if (stamp := stamp_of(path)) and path.is_file()
    ]
