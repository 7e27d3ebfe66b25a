"""One reader for each kind of source. Each yields a `Trace`."""

from .expressions import parse_expression
from .python_traces import parse_condition
from .sources import parse, read

__all__ = ["parse", "parse_condition", "parse_expression", "read"]
