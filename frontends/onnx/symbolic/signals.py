"""The ways in which the pass leaves a node early. None of them reaches a caller of `read_onnx`."""

from ....solver import Term


class NeverRunsError(Exception):
    """The node fails on every input that reaches it."""


class NotUnderstoodError(Exception):
    """The node is outside what its rule covers. Its outputs become unknown, and the contract partial."""


class UnknownInputError(Exception):
    """An input comes from a node that was not understood, which is already on record."""


class UndecidedError(Exception):
    """A rank depends on this condition, so the rest of the graph must be read once for each answer."""

    def __init__(self, condition: Term) -> None:
        super().__init__()
        self.condition = condition


class DeadPathError(Exception):
    """No input gets any further on this path, and the path's requirements already say so."""
