"""`shapegate export`: runs the user's code, so no HTTP route does the same."""

from typing import TYPE_CHECKING

import click

from ....guards import InputError
from ...errors import Exit
from ...json_text import json_text
from ..modules import MODULE_HELP, axes_of, module_options, require_folder, running
from ..options import json_option, output_option
from ..streams import complain, write_text

if TYPE_CHECKING:
    from ....frontends.pytorch.exporting import Exported


@click.command(epilog=MODULE_HELP)
@click.argument("target", metavar="FILE.py:FUNCTION")
@output_option
@click.option("--save", metavar="FILE.pt2", help="Save the exported program too.")
@module_options(budget=60)
@json_option
def command(
    target: str,
    output: str,
    save: str | None,
    dynamic: tuple[str, ...],
    max_dim: int | None,
    assume: tuple[str, ...],
    budget: float,
    as_json: bool,
) -> None:
    """Find the widest dynamic_shapes that torch.export accepts, and print the code. This runs FILE.py.

    The program is compared with the module at the edges. The valid shapes that it loses are listed on standard error.
    """
    axes = axes_of(dynamic)
    require_folder(output)
    require_folder(save or "-")
    with running() as report:
        import torch

        from ....frontends.pytorch.exploring import load_example
        from ....frontends.pytorch.exporting import export_module

        made = export_module(
            *load_example(target), dynamic=axes, max_dim=max_dim, assume=assume, budget=budget, on_progress=report
        )
    fields = {"code": made.code, "lost": [loss._asdict() for loss in made.lost], "compared": made.compared}
    fields |= {"disagreements": made.disagreements, "complete": made.exploration.complete}
    write_text(output, json_text(fields) + "\n" if as_json else made.code)
    if not as_json:
        _report(made)
    if save:
        try:
            torch.export.save(made.program, save)
        except Exception as error:
            raise InputError(f"torch.export.save cannot write {save}: {str(error)[:300]}") from error
    if made.disagreements:
        raise SystemExit(Exit.NO)


def _report(made: "Exported") -> None:
    kept = "some valid shapes are lost" if made.lost else "no valid shape is lost"
    if not made.exploration.complete:
        kept = "exploring was incomplete, so more may be lost than is listed"
    complain(f"Exported, and compared with the module on {made.compared} shapes; {kept}.")
    for rule, example, reason in made.lost:
        shapes = " ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in example.items() if shape)
        complain(f"lost: shapes without {rule}, such as {shapes} ({reason})")
    for disagreement in made.disagreements:
        complain(f"warning: {disagreement}")
