"""From a trace's assertions to the few guards that mean the same."""

import time

from ..solver import and_
from ..solver.partial import definedness
from .result import Guard, Result, Stats
from .trace import Trace


def minimize(trace: Trace, *, z3: bool = True) -> Result:
    started = time.perf_counter()
    guards = [Guard(and_(definedness(a.term), a.term), (a.origin,), None) for a in trace.assertions]
    stats = Stats(len(trace.assertions), 0, time.perf_counter() - started)
    return Result(guards, trace.outputs, trace.symbols, trace.basis, stats, warnings=trace.warnings)
