"""What a test needs from outside. Where it is missing the test skips, except in CI, where it fails."""

import importlib
import importlib.util
import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def missing(reason):
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def need_module(name, load=True):
    """The imported module. Works at the top of a test file too: `torch = need_module("torch")`."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        missing(f"the Python package {name} is not installed")
    return importlib.import_module(name) if load else None


def need_program(name, *folders):
    """The program's path, from PATH or else from one of the folders."""
    path = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if path is None:
        missing(f"the program {name} is not installed")
    return path


def need_published(repository, name):
    """The path of a file from the Hugging Face Hub."""
    try:
        return need_module("huggingface_hub").hf_hub_download(repository, name)
    except OSError as error:
        missing(f"{repository} cannot be downloaded: {error}")


def need_shared(name):
    """A path in ../shared, which holds data that we may not ship. Without it the test skips, in CI too."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is not here", allow_module_level=True)
    return SHARED / name
