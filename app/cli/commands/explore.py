"""`shapegate explore`: runs the user's code, so no HTTP route does the same."""

import click

from ..contracts import deliver
from ..modules import MODULE_HELP, axes_of, module_options, progress_text, require_folder, running
from ..options import output_option
from ..streams import complain


@click.command(epilog=MODULE_HELP)
@click.argument("target", metavar="FILE.py:FUNCTION")
@output_option
@module_options(budget=240)
@click.option("--allow-empty", is_flag=True, help="Let sizes be 0.")
@click.option("--as-written", is_flag=True, help="Let a mask differ from its tokens, and a cache's tensors too.")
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
    axes = axes_of(dynamic)
    require_folder(output)
    with running() as report:
        from ....frontends.pytorch.exploring import explore, load_example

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
    complain(f"{'Complete' if exploration.complete else 'Incomplete'}. {progress_text(exploration.progress)}")
    deliver(exploration.contract, output)
