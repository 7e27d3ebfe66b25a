"""The input preconditions of a deep-learning model: `make_contract(read("model.onnx")).check(inputs)`.

Each name is imported when it is first used, so importing the package costs next to nothing.
"""

TYPE_CHECKING = False  # as `typing` has it, without the time to import that
if TYPE_CHECKING:
    from .frontends import parse, read
    from .guards import InputError, Trace, minimize
    from .guards.contracts import Contract, make_contract

    __version__: str

__all__ = ["Contract", "InputError", "Trace", "__version__", "make_contract", "minimize", "parse", "read"]

_HOMES = {
    "parse": ".frontends",
    "read": ".frontends",
    "InputError": ".guards",
    "Trace": ".guards",
    "minimize": ".guards",
    "Contract": ".guards.contracts",
    "make_contract": ".guards.contracts",
}

if not TYPE_CHECKING:  # a type checker that saw it would accept every misspelt name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            from importlib.metadata import version

            value = version("shapegate")
        elif name in _HOMES:
            from importlib import import_module

            value = getattr(import_module(_HOMES[name], __name__), name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
