"""The command that draws a map of the valid shapes."""

from typing import Annotated

import typer

from ...guards import InputError
from ...guards.certainty import basis_text
from ...guards.contracts import shape_map
from ...guards.contracts.check.checker import request_text
from ...guards.contracts.questions.examples import example_request
from ...guards.slots import listing
from .common import ContractArgument, JsonOption, RangeOption, Z3Option, complain, read_contract, show_json
from .questions import ShapesArgument
from .reports.pictures import save_picture
from .shapes import named_ranges, named_shapes

commands = typer.Typer()


@commands.command("plot")
def plot(
    path: ContractArgument,
    shapes: ShapesArgument = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.")] = None,
    axes: Annotated[
        list[str] | None,
        typer.Option(
            "--axes", metavar="AXES", help="Rows and columns, as x:2,3, or one. By default the last that vary."
        ),
    ] = None,
    ranges: RangeOption = None,
    follow: Annotated[bool, typer.Option(help="Let sizes that are tied to the axes change with them.")] = True,
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Draw which sizes of one or two axes are valid, and which rule refuses the rest.

    The other sizes are those of the given shapes, or else of a valid request.
    """
    if output is None and not as_json:
        raise InputError("name the picture, as in -o map.png, or ask for --json")
    contract = read_contract(path)
    inputs = named_shapes(shapes, contract.integers) if shapes else example_request(contract, z3)
    found = shape_map(contract, axes or (), inputs, named_ranges(ranges or ()), follow=follow, z3=z3)
    if as_json:
        show_json(found.to_json())
    if output is not None:
        following = listing(found.follows, "sizes that follow the axes")
        caption = [f"Other sizes as in {request_text(inputs, 4)}" + f"; {following}" * bool(found.follows)]
        caption.append(f"Basis: {basis_text(contract)}")
        save_picture(found, caption, output)
        complain(f"Wrote {output}. {caption[1]}.")
