"""Runs the user's FILE.py:FUNCTION."""

import importlib.util
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ....guards import InputError
from ..concolic.subject import Failure


def load_example(target: str) -> tuple[Any, Mapping[str, Any]]:
    """What the function returns: a module and its example inputs. As with a script, the file's folder is importable."""
    file, _, name = target.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"{target!r:.200} does not name a function; write FILE.py:FUNCTION")
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    loader = SourceFileLoader(f"_explored_{path.stem}", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    code = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        loader.exec_module(code)
        function = getattr(code, name, None)
        returned = function() if callable(function) else None
    except (Exception, SystemExit) as error:
        raise InputError(f"{target} raises {Failure.of(error)}") from error
    if not callable(function):
        raise InputError(f"{file} has no function {name}")
    match returned:
        case (module, Mapping() as examples) if callable(module):
            return module, examples
    raise InputError(f"{name} must return (module, {{argument name: example tensor}})")
