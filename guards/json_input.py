"""JSON that users wrote."""

import json
from collections import Counter
from decimal import Decimal, InvalidOperation
from functools import reduce
from typing import Any

from .errors import InputError, LimitError


class _Repeating(dict[str, Any]):
    repeated: str


def parse_json(data: str | bytes, *, exact: bool = False) -> Any:
    """JSON in which no key is repeated, since parsers disagree on which of its values counts.

    With `exact`, each number is a `Decimal`, whose size the caller checks where it knows the path.
    """
    repeating: list[_Repeating] = []

    def noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            repeating.append(found := _Repeating(found))
            found.repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        return found

    number = Decimal if exact else None
    text = data.removeprefix("\ufeff") if isinstance(data, str) else data
    try:
        document = json.loads(text, object_pairs_hook=noting_repeats, parse_int=number, parse_float=number)
        steps = _steps_to_repeat(document) if repeating else []
    except json.JSONDecodeError as error:
        raise InputError(f"invalid JSON: {error.msg.removesuffix(' at')}", error.lineno, error.colno) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text") from None
    except RecursionError:
        raise LimitError("the JSON is nested too deeply") from None
    except (ValueError, InvalidOperation):
        raise LimitError("a number in the JSON has too many digits") from None
    if steps:
        raise InputError("this key appears twice", path=reduce(member, steps, ""))
    return document


def _steps_to_repeat(value: Any) -> list[str | int]:
    if isinstance(value, _Repeating):
        return [value.repeated]
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list) and (steps := _steps_to_repeat(item)):
            return [step, *steps]
    return []


def member(path: str, key: str | int) -> str:
    """The path one step further, as in `symbols.n`, `symbols["a b"]` or `asserts[0]`."""
    key = key[:200] if isinstance(key, str) else key
    if isinstance(key, str) and key.isidentifier():
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key)}]"
