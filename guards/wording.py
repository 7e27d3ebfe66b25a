"""Pieces of messages."""


def excerpt(text: str) -> str:
    """Users' text, fit for a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
