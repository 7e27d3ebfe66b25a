"""`shapegate verify`: rechecks a result of `minimize` against its trace."""

from collections.abc import Iterator
from dataclasses import replace

import click

from ....frontends.result_file import assumed_trace, find_report, read_result
from ....guards.verification.checks import DEFAULT_BUDGET, DEFAULT_SAMPLES, Verification, verify
from ....guards.verification.comparison import Fault
from ....guards.verification.record_file import read_records, records_text
from ....guards.wording import counted
from ...errors import Exit
from ...sources import SourceOptions
from ..options import json_option, source_options
from ..reports.results import point_text
from ..streams import read_bytes, require_one_stdin, show, show_json, source_at, write_text

_MAX_LISTED = 5
_EXITS = {"proved": Exit.YES, "wrong": Exit.NO, "sampled": Exit.UNKNOWN}
_CLAIMS = {
    "witnesses": "witnesses fail their guard alone",
    "order": "guards are defined wherever those before them hold",
    "conflict": "sets of conflicting assertions are contradictory",
    "guards": "guards follow from the trace",
    "assertions": "assertions follow from the guards",
    "outputs": "output formulas equal the trace's",
}


@click.command(epilog="A SOURCE is a model or a trace, and RESULT what `minimize --json` printed; - is standard input.")
@click.argument("source")
@click.argument("result_file", metavar="RESULT")
@click.option("--budget", type=click.IntRange(0), default=DEFAULT_BUDGET, help="The most z3 calls to make.")
@click.option(
    "--samples", type=click.IntRange(0), default=DEFAULT_SAMPLES, help="Points to try if something is unproved."
)
@click.option("--save-record", metavar="FILE", help="Write the steps of the proof.")
@click.option("--record", metavar="FILE", help="Replay saved steps, which spares the search for them.")
@json_option
@source_options(without=("assume", "strided", "z3"))
def command(
    source: str,
    result_file: str,
    budget: int,
    samples: int,
    save_record: str | None,
    record: str | None,
    as_json: bool,
    options: SourceOptions,
) -> None:
    """Prove a result of `minimize` right, without the minimizer's rules.

    The exit status is 0 if all of it is proved, 1 if it is wrong, and 3 if a part is only sampled.
    """
    require_one_stdin(source, result_file, record)
    if save_record == "-":
        raise click.BadParameter("standard output is for the verdict; give a file", param_hint="--save-record")
    trace = options.trace(source_at(source))
    report = find_report(read_bytes(result_file), source)
    trace = assumed_trace(report, trace)
    result = read_result(report, trace)
    records = None if record is None else read_records(read_bytes(record))
    outcome = verify(trace, result, budget=budget, samples=samples, records=records)
    if report.get("minimal") and not result.minimal:
        outcome = replace(outcome, faults=[*outcome.faults, Fault("it is called minimal, but a guard has no witness")])
    if save_record is not None and not outcome.faults:
        write_text(save_record, records_text(outcome.records))
    if as_json:
        show_json(outcome.to_json())
    else:
        assuming = [f"Assuming: {'; '.join(trace.assumptions)}"] if trace.assumptions else []
        show("\n".join([*assuming, *_lines(outcome, len(result.guards))]))
    raise SystemExit(_EXITS[outcome.verdict])


def _lines(outcome: Verification, guards: int) -> Iterator[str]:
    yield from outcome.refusals
    if outcome.faults:
        for fault in outcome.faults:
            yield f"wrong: {fault.message}"
            if fault.point:
                yield f"  at {point_text(fault.point)}"
        return
    for name, (total, unproved) in outcome.checks.items():
        if total:
            yield f"{total - len(unproved):,} of {total:,} {_CLAIMS[name]}"
        if unproved:
            yield f"  only sampled: {'; '.join(unproved[:_MAX_LISTED])}{'; ...' * (len(unproved) > _MAX_LISTED)}"
    if bare := guards - outcome.checks["witnesses"].total:
        yield f"{counted(bare, 'guard')} without a witness may be redundant"
    cost = f"{counted(outcome.steps, 'checked step')}, {counted(outcome.z3_calls, 'z3 call')}"
    if outcome.verdict == "proved":
        yield f"proved: the guards admit exactly the inputs that the trace admits ({cost})"
    else:
        points = counted(outcome.samples, "point")
        yield f"sampled: not all of it is proved, and no difference shows at {points} ({cost})"
