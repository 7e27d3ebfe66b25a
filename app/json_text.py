"""Answers as JSON text."""

import json
import sys
from typing import Any

_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def json_text(document: Any) -> str:
    """Strict JSON on one line. It is ASCII, since a message may quote half of a surrogate pair."""
    try:
        return _encode(document)
    except ValueError:
        # A witness can have more digits than Python writes by default. The solver bounds its size.
        limit = sys.get_int_max_str_digits()
        sys.set_int_max_str_digits(0)
        try:
            return _encode(document)
        finally:
            sys.set_int_max_str_digits(limit)
