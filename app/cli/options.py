"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_args

import click

from ...frontends import ModelOptions
from ...frontends.formats import Format
from ..sources import SourceOptions

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def repeated(*names: str, metavar: str, help: str, **settings: Any) -> Decorator:
    return click.option(*names, metavar=metavar, help=f"{help} Repeatable.", multiple=True, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
output_option = click.option("--output", "-o", metavar="FILE", default="-", help="- is standard output.")
range_option = repeated("--range", "ranges", metavar="AXES=LOW..HIGH", help="Such as x:2,3=360..1080.")
assume_option = repeated(
    "--assume",
    metavar="ASSUMPTION",
    help="contiguous, positive, specialize-01, duck, named-dims, static:TENSOR, or a condition such as "
    "'x.shape[0] <= 32'.",
)

# How a source is read: by the fields of `SourceOptions`, and by the parameters of `ModelOptions.parse`.
_SOURCE = {
    "assume": assume_option,
    "strided": click.option("--strided", is_flag=True, help="Do not assume contiguous: requests carry strides."),
    "z3": click.option("--z3/--no-z3", default=True, help="Ask z3 what our own solver leaves undecided."),
    "format": click.option(
        "--format", type=click.Choice(get_args(Format)), help="By default the suffix decides, or else the content."
    ),
}
_MODEL = {
    "as_written": click.option(
        "--as-written", is_flag=True, help="ONNX: admit all that the graph runs on, though a default session may fail."
    ),
    "allow_empty": click.option("--allow-empty", is_flag=True, help="ONNX: let dynamic axes be 0."),
    "ranks": repeated("--rank", "ranks", metavar="INPUT=RANK", help="A rank that the model or log omits."),
    "dtypes": repeated("--dtype", "dtypes", metavar="INPUT=DTYPE", help="A dtype that the model or log omits."),
    "compilation": click.option(
        "--compilation", metavar="ID[,ID...]", help="PyTorch: a compilation such as 0/1, several to unite, or all."
    ),
}


def source_options(*, without: tuple[str, ...] = ()) -> Decorator:
    """Gives a command the options that say how a source is read, as one argument `options: SourceOptions`."""
    offered = {name: option for name, option in _SOURCE.items() if name not in without}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            model = ModelOptions.parse(**{name: values.pop(name) for name in _MODEL})
            options = SourceOptions(**{name: values.pop(name) for name in offered}, model=model)
            command(**values, options=options)

        return together(*offered.values(), *_MODEL.values())(run)

    return decorate
