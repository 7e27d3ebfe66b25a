"""A map as a picture file."""

import importlib.util
import textwrap
from pathlib import Path
from typing import Any

from ....guards import InputError
from ....guards.contracts import ShapeMap
from ....guards.contracts.questions.shape_map import MapAxis
from ...errors import UnavailableError

_SUFFIXES = (".png", ".svg", ".pdf")
# As in web/style.css.
_ADMITTED, _OTHER = "#0b7a69", "#cfd3d8"
_REFUSED = ("#e7ebf5", "#f8e3c5", "#f2cdd5", "#c5d6ee", "#dccdee", "#e4e2a8")


def save_picture(shapes: ShapeMap, caption: list[str], path: str) -> None:
    """The suffix decides the format."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"the picture's name must end in {', '.join(_SUFFIXES)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise UnavailableError("drawing needs the matplotlib package: pip install matplotlib")
    from matplotlib import rc_context

    # Names stay text, whatever the user's matplotlibrc says.
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "svg.hashsalt": "shapegate"}):
        try:
            _figure(shapes, caption).savefig(path, bbox_inches="tight", pad_inches=0.2)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


def _figure(shapes: ShapeMap, caption: list[str]) -> Any:
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    height, width = len(shapes.cells), len(shapes.cells[0])
    colours = [_ADMITTED, *_REFUSED, _OTHER]
    named = sorted(range(len(shapes.reasons)), key=lambda n: -shapes.reasons[n].cells)[: len(_REFUSED)]
    colour_of = {None: 0} | {number: place for place, number in enumerate(named, 1)}
    codes = [[colour_of.get(cell, len(colours) - 1) for cell in row] for row in shapes.cells]

    # Each cell gets a whole number of pixels, so that no lone valid one is lost and stripes are even.
    dpi = 128
    across, down = (max(640 // cells, 1) * cells for cells in (width, height))
    figure = Figure(figsize=(across / dpi, (down if shapes.rows else 56) / dpi), dpi=dpi)
    axes = figure.add_axes((0, 0, 1, 1))
    palette = ListedColormap(colours)
    axes.imshow(codes, palette, vmin=0, vmax=len(colours) - 1, origin="lower", aspect="auto", interpolation="none")
    axes.spines[:].set_visible(False)
    _label(axes.xaxis, shapes.columns, shapes.names)
    _label(axes.yaxis, shapes.rows, shapes.names) if shapes.rows else axes.set_yticks([])
    axes.set_title("\n".join(textwrap.fill(_printable(line), 100) for line in caption), loc="left", size=9, pad=10)

    admitted = height * width - sum(reason.cells for reason in shapes.reasons)
    entries = {0: f"admitted ({admitted:,} of {height * width:,})"}
    for number in named:
        entries[colour_of[number]] = textwrap.fill(
            _printable(f"breaks {shapes.names[shapes.reasons[number].rule]}"), 44, max_lines=4
        )
    if len(shapes.reasons) > len(named):
        entries[len(colours) - 1] = "breaks another rule"
    handles = [Patch(facecolor=colours[code], label=text) for code, text in entries.items()]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, labelspacing=0.8)
    return figure


def _label(drawn: Any, axis: MapAxis, names: dict[str, str]) -> None:
    """Ticks are placed by cell, since a float cannot hold every size."""
    most = 8 if len(str(axis.max)) <= 5 else 3
    step = 1 << ((axis.max - axis.min) // most).bit_length()
    sizes = range(-(-axis.min // step) * step, axis.max + 1, step)
    drawn.set_ticks([size - axis.min for size in sizes], [str(size) for size in sizes])
    drawn.set_label_text(_printable(names[axis.axis]))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
