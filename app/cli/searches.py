"""What the commands that search a contract for shapes share."""

import click

from ...guards.conditions import Status
from ..errors import Exit
from .options import range_option, repeated, together

EXITS: dict[Status, Exit] = {"found": Exit.YES, "none": Exit.NO, "unknown": Exit.UNKNOWN}
FAILED_SEARCH = {"none": "none exists", "unknown": "gave up: none was found, but one may exist"}

seed_option = click.option("--seed", default=0, help="The same seed gives the same requests.")
# They have the names of the fields of `Region`.
region_options = together(
    range_option,
    repeated("--where", metavar="CONDITION", help="Such as 'x.shape[2] <= x.shape[3]'."),
    click.option("--aspect", metavar="W:H", help="An aspect ratio, such as 16:9."),
    click.option("--tolerance", default=0.0, help="Of the aspect ratio, as a fraction of it, such as 0.02."),
    click.option(
        "--aspect-axes", metavar="AXES", help="Height and width, such as x:2,3. By default the last two that vary."
    ),
)
