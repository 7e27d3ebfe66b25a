"""What the commands that run a PyTorch module share."""

import contextlib
import importlib.util
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...guards import InputError
from ..errors import UnavailableError
from .options import Decorator, assume_option, repeated, together
from .streams import complain

if TYPE_CHECKING:
    from ...frontends.pytorch.exploring import Progress

MODULE_HELP = "FUNCTION returns (module, {argument name: example tensor})."
_SECONDS_BETWEEN_LINES = 5


def module_options(budget: float) -> Decorator:
    return together(
        repeated("--dynamic", metavar="INPUT:AXES", help="The axes that vary, such as x:0,2,3. All by default."),
        click.option("--max-dim", type=click.IntRange(1), metavar="N", help="Explore sizes up to N only."),
        assume_option,
        click.option("--budget", type=float, metavar="SECONDS", default=budget, help="The CPU time for exploring."),
    )


def require_folder(output: str) -> None:
    if output != "-" and not Path(output).parent.is_dir():
        raise InputError(f"cannot write {output}: there is no such folder")


@contextlib.contextmanager
def running() -> Iterator[Callable[["Progress"], None]]:
    """Gives what reports progress. What the user's code prints goes to standard error, and not into the result."""
    if importlib.util.find_spec("torch") is None:
        raise UnavailableError("running a module needs PyTorch: pip install 'shapegate[torch]'")
    with contextlib.redirect_stdout(sys.stderr), _progress() as report:
        yield report


def axes_of(texts: tuple[str, ...]) -> dict[str, list[int]] | None:
    axes: dict[str, list[int]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*(.+?)\s*:((?:\s*-?[0-9]{1,9}\s*,)*\s*-?[0-9]{1,9}\s*)", text)
        if match is None:
            raise InputError(f"cannot read --dynamic {text!r:.80}; write an input and its axes, such as x:0,2,3")
        axes.setdefault(match[1], []).extend(map(int, match[2].split(",")))
    return axes or None


def progress_text(progress: "Progress") -> str:
    return "Regions: {} valid, {} failing, {} unknown, {} to explore. Real runs: {}.".format(*progress)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    """A line that is redrawn on a terminal, and elsewhere one every few seconds."""
    from rich.console import Console

    console, last = Console(stderr=True), time.monotonic()

    def log(progress: "Progress") -> None:
        nonlocal last
        if time.monotonic() > last + _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            complain(progress_text(progress))

    if console.is_terminal:
        with console.status("Loading the module") as status:
            yield lambda progress: status.update(progress_text(progress))
    else:
        yield log
