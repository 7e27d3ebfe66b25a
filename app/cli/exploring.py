"""The command that explores a PyTorch module. It runs the user's code, so no HTTP route does the same."""

import contextlib
import importlib.util
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...guards import InputError
from ..errors import UnavailableError
from .common import AssumeOption, OutputOption, complain
from .contracts import deliver

if TYPE_CHECKING:
    from ...frontends.pytorch.exploring import Progress

commands = typer.Typer()

_SECONDS_BETWEEN_LINES = 5


@commands.command("explore")
def explore_module(
    target: Annotated[
        str, typer.Argument(metavar="FILE.py:FUNCTION", help="It returns (module, {argument name: example tensor}).")
    ],
    output: OutputOption = "-",
    dynamic: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT:AXES", help="The axes that vary, such as x:0,2,3. All by default. Repeatable."),
    ] = None,
    max_dim: Annotated[int | None, typer.Option(min=1, metavar="N", help="Explore sizes up to N only.")] = None,
    assume: AssumeOption = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="Stop after about this long.")] = 240,
    max_regions: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N regions.")] = None,
) -> None:
    """Find every input shape that a PyTorch module runs on, and write its contract. This runs FILE.py.

    If that is not achieved, the contract says so, and admits only what was shown to run.
    """
    axes = None if not dynamic else _axes(dynamic)
    if output != "-" and not Path(output).parent.is_dir():
        raise InputError(f"cannot write {output}: there is no such folder")
    if importlib.util.find_spec("torch") is None:
        raise UnavailableError("exploring needs PyTorch: pip install 'shapegate[torch]'")
    from ...frontends.pytorch.exploring import explore, load_example

    # What the user's code prints must not end up in the contract.
    with contextlib.redirect_stdout(sys.stderr), _progress() as report:
        exploration = explore(
            *load_example(target),
            dynamic=axes,
            max_dim=max_dim,
            assume=assume or (),
            budget=budget,
            max_regions=max_regions,
            on_progress=report,
        )
    complain(f"{'Complete' if exploration.complete else 'Incomplete'}. {_progress_text(exploration.progress)}")
    deliver(exploration.contract, output)


def _axes(texts: list[str]) -> dict[str, list[int]]:
    axes: dict[str, list[int]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*(.+?)\s*:((?:\s*-?[0-9]{1,9}\s*,)*\s*-?[0-9]{1,9}\s*)", text)
        if match is None:
            raise InputError(f"cannot read --dynamic {text!r:.80}; write an input and its axes, such as x:0,2,3")
        axes.setdefault(match[1], []).extend(map(int, match[2].split(",")))
    return axes


def _progress_text(progress: "Progress") -> str:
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
            complain(_progress_text(progress))

    if console.is_terminal:
        with console.status("Loading the module") as status:
            yield lambda progress: status.update(_progress_text(progress))
    else:
        yield log
