"""`shapegate explore`: runs the user's code, so no HTTP route does the same."""

import contextlib
import importlib.util
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....guards import InputError
from ...errors import UnavailableError
from ..contracts import deliver
from ..options import assume_option, output_option, repeated
from ..streams import complain

if TYPE_CHECKING:
    from ....frontends.pytorch.exploring import Progress

_SECONDS_BETWEEN_LINES = 5


@click.command(epilog="FUNCTION returns (module, {argument name: example tensor}).")
@click.argument("target", metavar="FILE.py:FUNCTION")
@output_option
@repeated("--dynamic", metavar="INPUT:AXES", help="The axes that vary, such as x:0,2,3. All by default.")
@click.option("--max-dim", type=click.IntRange(1), metavar="N", help="Explore sizes up to N only.")
@assume_option
@click.option("--allow-empty", is_flag=True, help="Let sizes be 0.")
@click.option("--as-written", is_flag=True, help="Let a mask differ from its tokens, and a cache's tensors too.")
@click.option("--budget", type=float, metavar="SECONDS", default=240, help="Stop after about this much CPU time.")
@click.option("--max-regions", type=click.IntRange(1), metavar="N", help="Stop after N regions.")
def command(
    target: str,
    output: str,
    dynamic: tuple[str, ...],
    max_dim: int | None,
    assume: tuple[str, ...],
    allow_empty: bool,
    as_written: bool,
    budget: float,
    max_regions: int | None,
) -> None:
    """Find every input shape that a PyTorch module runs on, and write its contract. This runs FILE.py.

    If that is not achieved, the contract says so, and admits only what was shown to run.
    """
    axes = None if not dynamic else _axes(dynamic)
    if output != "-" and not Path(output).parent.is_dir():
        raise InputError(f"cannot write {output}: there is no such folder")
    if importlib.util.find_spec("torch") is None:
        raise UnavailableError("exploring needs PyTorch: pip install 'shapegate[torch]'")
    from ....frontends.pytorch.exploring import explore, load_example

    # What the user's code prints must not end up in the contract.
    with contextlib.redirect_stdout(sys.stderr), _progress() as report:
        exploration = explore(
            *load_example(target),
            dynamic=axes,
            max_dim=max_dim,
            assume=assume,
            allow_empty=allow_empty,
            as_written=as_written,
            budget=budget,
            max_regions=max_regions,
            on_progress=report,
        )
    complain(f"{'Complete' if exploration.complete else 'Incomplete'}. {_progress_text(exploration.progress)}")
    deliver(exploration.contract, output)


def _axes(texts: tuple[str, ...]) -> dict[str, list[int]]:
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
