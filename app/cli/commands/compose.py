"""`shapegate compose`: one contract for several models in a row."""

from pathlib import Path

import click

from ....guards import InputError
from ....guards.contracts import Contract, compose
from ....guards.identifiers import fresh_name
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, deliver, read_contracts
from ..options import output_option, repeated, source_options
from ..shapes import named_shapes
from ..streams import complain


@click.command(epilog=SOURCE_HELP)
@click.argument("paths", metavar="SOURCE...", nargs=-1, required=True)
@output_option
@repeated("--connect", metavar="OUTPUT=INPUT", help="Feed an input. By default, tensors of one name are connected.")
@repeated(
    "--declare", metavar="NAME=SHAPE", help="An output of the pipeline, such as y=?x1000:float32, to be compared."
)
@source_options()
def command(
    paths: tuple[str, ...], output: str, connect: tuple[str, ...], declare: tuple[str, ...], options: SourceOptions
) -> None:
    """Make one contract for a pipeline or an ensemble, from its stages in the order they run in.

    The exit status is 1 if the stages do not fit together.
    """
    stages: dict[str, Contract] = {}
    for path, contract in zip(paths, read_contracts(paths, options), strict=True):
        stages[fresh_name(Path(path).stem, stages)] = contract
    pairs = [_connection(text, stages) for text in connect]
    pipeline = compose(stages, pairs, named_shapes(declare, wildcards=True), z3=options.z3)
    deliver(pipeline, output)
    for note in pipeline.notes:
        complain(f"note: {note}")


def _connection(text: str, stages: dict[str, Contract]) -> tuple[str, str]:
    splits = [(text[:position], text[position + 1 :]) for position, letter in enumerate(text) if letter == "="]
    if not splits:
        raise InputError(f"cannot read {text!r:.80}; write a connection as OUTPUT=INPUT")
    # A name may itself hold an equals sign.
    return next((pair for pair in splits if any(pair[0] in stage.outputs for stage in stages.values())), splits[0])
