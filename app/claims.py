"""A claim that a user typed."""

from ..frontends import parse_condition
from ..frontends.reading import placed
from ..guards import InputError, Trace
from ..solver import Term


def parse_claim(text: str, trace: Trace) -> Term:
    """Its errors say that they are about the claim, since their columns could be taken for the trace's."""
    try:
        return parse_condition(text, trace)
    except InputError as error:
        raise placed(error, path="claim") from None
