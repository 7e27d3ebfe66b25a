"""What each axis is for, going by its name, its place and its tensor's dtype.

These are guesses. They choose among valid requests, and never decide a verdict.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....solver import Term, eq, symbol
from ....solver.terms.term import postorder, symbols_of
from ...trace import Tensor, tensor_part
from ..space import Space, simple_range
from ..specification import Specification
from ..ties import is_tie


class Role(NamedTuple):
    name: str
    usual: int
    large: int  # an ordinary request has no more


BATCH = Role("batch", 1, 32)
SIDE = Role("side", 256, 2048)
VOLUME = Role("side of a volume", 64, 256)
CHANNELS = Role("channels", 3, 64)
SEQUENCE = Role("sequence", 128, 2048)
FRAMES = Role("frames", 128, 4096)
CACHE = Role("cache", 128, 2048)
SAMPLES = Role("samples", 16_000, 480_000)  # 1 and 30 seconds at 16 kHz
OTHER = Role("other", 4, 64)

_FEW_CHANNELS = 4
_SHORTEST_WINDOW = 64
_CACHE_WORDS = {"past", "cache", "cached", "kv", "history"}
_SOUND_WORDS = {"audio", "wav", "wave", "waveform", "waveforms", "pcm", "signal", "speech", "samples"}
_NO_SOUND_WORDS = {"mask", "ids", "token", "tokens", "feature", "features", "logits", "scores", "labels", "weights"}
_NAMED = {
    BATCH: {"batch", "batchsize", "bs", "bsz", "b"},
    CACHE: {"past", "history"},
    SIDE: {"height", "width", "h", "w"},
    CHANNELS: {"channel", "channels"},
    FRAMES: {"frame", "frames"},
    SEQUENCE: {"seq", "seqlen", "sequence", "length", "len", "tokens", "time", "steps"},
}


def roles(
    contract: Specification, leader: Mapping[str, str], fixed: Mapping[str, int], rules: list[Term]
) -> dict[str, Role]:
    """The role of each leader of equal axes that vary. The first of them to have one gives it.

    `rules` are in terms of the leaders.
    """
    space, framed = contract.space, {leader[name] for name in _framed(contract, rules) if name in leader}
    found: dict[str, Role] = {}
    doubtful: set[str] = set()
    of_vectors: set[str] = set()  # a vector may hold a number for each item of a later input's batch
    for name, tensor in space.inputs.items():
        variables = [] if tensor.container else [leader[variable] for variable in space.shape(name)]
        shape = [fixed.get(variable) for variable in variables]
        for axis, variable in enumerate(variables):
            if variable not in fixed:
                words = _words(_axis_name(space, name, axis))
                role = _role(words, _words(name), tensor, shape, axis, variable in framed)
                if variable not in found or (role is BATCH and variable in of_vectors):
                    found[variable] = role
                    of_vectors.update([variable] * (len(shape) == 1))
                if axis != len(shape) - 1:
                    doubtful.add(variable)
    # The sides of a matrix look like samples too, but a sound is only ever a last axis.
    found |= {variable: SEQUENCE for variable in doubtful if found[variable] is SAMPLES}
    for term in postorder(rules):  # an axis that some case ties to a batch or a sound is one too
        if is_tie(term) and all(arg.value in found for arg in term.args):
            pair = [arg.value for arg in term.args]
            if shared := next((role for role in (BATCH, SAMPLES) if role in map(found.get, pair)), None):
                found |= {variable: shared for variable in pair if found[variable] is SEQUENCE}
    for label, variable in space.integers.items():
        if leader[variable] not in fixed and (role := _named(_words(label))):
            found.setdefault(leader[variable], role)
    return found


def _framed(contract: Specification, rules: list[Term]) -> list[str]:
    """Axes that the model cuts into frames: it divides them, or needs a whole window of them."""
    sizes = [size for tensor in contract.outputs.values() for size in tensor.shape]
    divided = symbols_of(*(term for term in postorder(sizes) if term.op == "floordiv"))
    bounds = filter(None, map(simple_range, postorder(rules)))
    return [*divided, *(name for name, low, high in bounds if _SHORTEST_WINDOW <= low < high)]


def _axis_name(space: Space, name: str, axis: int) -> str:
    """What the author calls it, if anything."""
    tensor = space.inputs[name]
    size = tensor.shape[axis]
    own = size.value if size.op == "symbol" and not tensor_part(size.value) else ""
    return (tensor.dim_names[axis] if tensor.dim_names else None) or own


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def _named(words: set[str]) -> Role | None:
    return next((role for role, known in _NAMED.items() if words & known), None)


def _role(
    words: set[str], tensor_words: set[str], tensor: Tensor, shape: list[int | None], axis: int, is_framed: bool
) -> Role:
    named, placed = _named(words), _placed(shape, axis)
    is_float = tensor.dtypes is not None and any("float" in dtype for dtype in tensor.dtypes)
    if named is BATCH and (axis == 0 or words != {"b"}):
        return BATCH
    if named is CACHE or (tensor_words & _CACHE_WORDS and len(shape) > 2 and placed is not BATCH):
        return CACHE if is_float or tensor.dtypes is None else SEQUENCE
    is_mono_or_stereo = len(shape) < 3 or (len(shape) == 3 and shape[1] in (1, 2))
    if axis == len(shape) - 1 and is_mono_or_stereo and not (words | tensor_words) & _NO_SOUND_WORDS:
        if (words | tensor_words) & _SOUND_WORDS and (is_float or len(shape) > 1):
            return SAMPLES
        if is_float and is_framed and named in (None, SEQUENCE):
            return SAMPLES
    return placed if named in (None, BATCH) or (named, placed) == (SIDE, VOLUME) else named


def _placed(shape: list[int | None], axis: int) -> Role:
    rank = len(shape)

    def is_channels(place: int) -> bool:
        return (shape[place] or _FEW_CHANNELS + 1) <= _FEW_CHANNELS

    if rank == 3 and shape.count(None) == 2 and 3 in (shape[0], shape[2]):
        return SIDE
    if axis == 0:
        return SEQUENCE if rank == 1 else BATCH
    if rank < 4:
        return FRAMES if axis == 2 and shape[1] is not None else SEQUENCE
    if rank > 5:
        return OTHER
    channels = rank - 1 if is_channels(-1) and not is_channels(1) else 1
    if axis == channels:
        return CHANNELS if shape.count(None) >= rank - 1 else SEQUENCE
    if rank == 4 and axis == 2 and shape.count(None) < 3 and (shape[3] or 0) > _FEW_CHANNELS:
        return FRAMES
    return SIDE if rank == 4 else VOLUME


def named_totals(space: Space) -> Iterator[Term]:
    """What an axis that is called `past + sequence` says of itself."""
    named: dict[str, Term] = {}
    for name, tensor in space.inputs.items():
        for label, variable in zip(tensor.dim_names or (), space.shape(name), strict=False):
            named.setdefault((label or "").replace(" ", ""), symbol(variable))
    for label, total in named.items():
        a, _, b = label.partition("+")
        if a and b and a in named and b in named:
            yield eq(total, named[a] + named[b])
