"""Records as JSON. Reading one vouches for nothing: the checker judges each step."""

import json
from collections.abc import Mapping
from operator import index
from typing import Any

from ..errors import InputError
from .checker.polynomials import Poly, Ring
from .checker.replay import Record

FORMAT = 1


def records_text(records: Mapping[str, Record]) -> str:
    document = {"format": FORMAT, "records": {name: _written(record) for name, record in records.items()}}
    return json.dumps(document, separators=(",", ":"))


def read_records(data: bytes | str) -> dict[str, Record]:
    try:
        document = json.loads(data)
        if document["format"] != FORMAT:
            raise InputError(f"the record is not of format {FORMAT}; make it again with `verify --save-record`")
        return {name: _read(fields) for name, fields in document["records"].items()}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError("the record is damaged, or is not one that `verify --save-record` wrote") from None


def _written(record: Record) -> dict[str, Any]:
    numbers: dict[Poly, int] = {}

    def written(part: Any) -> Any:
        if isinstance(part, Poly):
            return {"p": numbers.setdefault(part, len(numbers))}
        return list(map(written, part)) if isinstance(part, tuple | list) else part

    variables = [written(variable[:3]) for variable in record.ring.variables]
    steps = written(record.steps)
    # Python refuses to print or read a long integer in decimal.
    polynomials = [[[hex(c), *monomial] for monomial, c in p.terms.items()] for p in numbers]
    return {"variables": variables, "polynomials": polynomials, "steps": steps}


def _read(fields: dict[str, Any]) -> Record:
    ring, made = Ring(), {}

    def read(part: Any) -> Any:
        if not isinstance(part, dict):
            return tuple(map(read, part)) if isinstance(part, list) else part
        if part["p"] not in made:
            terms = fields["polynomials"][part["p"]]
            made[part["p"]] = ring.poly({tuple(sorted(map(index, term[1:]))): int(term[0], 16) for term in terms})
        return made[part["p"]]

    for kind, label, args in map(read, fields["variables"]):
        ring.variable(kind, label, *args)
    return Record(ring, tuple(map(read, fields["steps"])))
