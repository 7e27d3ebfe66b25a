"""The one table that turns an exception into an exit status or an HTTP response."""

from collections.abc import Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from ..guards import InputError, LimitError
from ..guards.errors import MismatchError
from ..solver import TooLargeError

if TYPE_CHECKING:
    from ..guards.contracts import Verdict

MEGABYTE = 1 << 20


class Exit(IntEnum):
    YES = 0
    NO = 1  # an answer: refused, not implied, none exists
    BAD_INPUT = 2  # also that of a wrong command line
    UNKNOWN = 3  # an answer: gave up
    LIMIT = 4
    UNAVAILABLE = 5
    BUG = 70  # not Python's 1, which a script would take for an answer


class BodyTooLargeError(LimitError):
    """A request body past the server's limit."""


class SlowBodyError(LimitError):
    """A request body that did not arrive in time."""


class UnsupportedEncodingError(InputError):
    """A body compressed in a way that we cannot look into."""


class NotFoundError(InputError):
    """No such contract, version, model or route."""


class ConflictError(InputError):
    """A write that is refused because of what is stored."""


class UnauthorizedError(InputError):
    """A missing or wrong token."""


class ForbiddenError(InputError):
    """A token that may not do this, or a request from another site."""


class RefusedError(InputError):
    """Inputs that a contract does not admit. `verdict` has the violations and the nearest valid shapes."""

    def __init__(self, verdict: "Verdict") -> None:
        super().__init__(verdict.message)
        self.verdict = verdict
        self.args = (verdict,)  # for pickle


class UnavailableError(Exception):
    """Something that the work needs is full, down or not installed. The input may be fine."""


class UpstreamError(UnavailableError):
    """The model server gave no response."""


class UpstreamTimeoutError(UpstreamError):
    """The model server gave no response in time."""


class Failure(NamedTuple):
    exit: Exit
    http_status: int
    http_headers: Mapping[str, str] = {}


# The most specific class decides. An exception that is not listed is a bug.
FAILURES: dict[type[Exception], Failure] = {
    InputError: Failure(Exit.BAD_INPUT, 400),
    RefusedError: Failure(Exit.NO, 400),
    UnauthorizedError: Failure(Exit.BAD_INPUT, 401, {"www-authenticate": "Bearer"}),
    ForbiddenError: Failure(Exit.BAD_INPUT, 403),
    NotFoundError: Failure(Exit.BAD_INPUT, 404),
    ConflictError: Failure(Exit.NO, 409),
    MismatchError: Failure(Exit.NO, 409),
    UnsupportedEncodingError: Failure(Exit.BAD_INPUT, 415),
    LimitError: Failure(Exit.LIMIT, 422),
    TooLargeError: Failure(Exit.LIMIT, 422),
    BodyTooLargeError: Failure(Exit.LIMIT, 413),
    SlowBodyError: Failure(Exit.LIMIT, 408),
    UnavailableError: Failure(Exit.UNAVAILABLE, 503, {"retry-after": "1"}),
    UpstreamError: Failure(Exit.UNAVAILABLE, 502),
    UpstreamTimeoutError: Failure(Exit.UNAVAILABLE, 504),
}
EXPECTED = tuple(FAILURES)


def megabytes(size: int) -> str:
    return f"{size / MEGABYTE:.4g} MB"


def failure_of(error: Exception) -> Failure:
    return next(FAILURES[kind] for kind in type(error).__mro__ if kind in FAILURES)


def error_json(error: Exception) -> dict[str, Any]:
    """`error` is the whole message. `line`, `column` and `path` repeat its place, where it has one."""
    document: dict[str, Any] = {"error": str(error)}
    if isinstance(error, InputError):
        place = {"line": error.line, "column": error.column, "path": error.path}
        document |= {key: value for key, value in place.items() if value is not None}
    return document
