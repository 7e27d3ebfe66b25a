"""JSON that users wrote."""

import json
from collections import Counter
from typing import Any

from .errors import InputError, LimitError


def parse_json(data: str | bytes) -> Any:
    """JSON in which no key is repeated, since parsers disagree on which of its values counts."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            raise InputError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r:.80} appears twice")
        return found

    try:
        return json.loads(
            data.removeprefix("\ufeff") if isinstance(data, str) else data, object_pairs_hook=without_repeats
        )
    except json.JSONDecodeError as error:
        raise InputError(f"invalid JSON: {error.msg.removesuffix(' at')}", error.lineno, error.colno) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text") from None
    except RecursionError:
        raise LimitError("the JSON is nested too deeply") from None
    except InputError:
        raise
    except ValueError:
        raise LimitError("a number in the JSON has too many digits") from None
