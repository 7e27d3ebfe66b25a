"""How Triton lays out a model repository: a folder for each model, and in it one for each version."""

import re
from pathlib import Path

from ...guards import InputError
from .config import ModelConfig
from .pbtxt import read_config
from .requests import CONFIG

# Triton ignores a folder named `02`. In a request it reads `02`, `+2` and `2x` as 2, and other servers do not.
PLAIN_VERSION = re.compile(r"0|[1-9][0-9]{0,17}")


def model_folders(repository: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(repository.iterdir()) if path.name[0] != "." and path.is_dir()}


def version_numbers(model: Path) -> list[int]:
    return [int(path.name) for path in model.iterdir() if PLAIN_VERSION.fullmatch(path.name) and path.is_dir()]


def stored_config(model: Path) -> ModelConfig:
    """Without a file, Triton works the config out from the model."""
    try:
        return read_config((model / CONFIG).read_text("utf-8-sig", errors="replace"))
    except FileNotFoundError:
        return ModelConfig()
    except InputError as error:
        raise InputError(f"{CONFIG}: {error}") from None


def onnx_file(version: Path, config: ModelConfig) -> Path | None:
    """Whatever the backend. A model of several files is a folder with a `model.onnx` in it."""
    names = [config.filename] * (config.is_onnx or config.filename.lower().endswith(".onnx")) + ["model.onnx"]
    paths = (path for name in names if name for path in (version / name, version / name / "model.onnx"))
    return next(filter(Path.is_file, paths), None)
