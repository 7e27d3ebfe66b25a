"""What a contract says of the values that the module uses as indices."""

from ....guards import Assertion, Trace
from ....guards.identifiers import safe_names
from ....guards.trace import Meaning, Origin, Premise
from ....solver import FALSE, TRUE, Term, not_, or_
from ..concolic.indices import ValueCheck
from .regions import Region, all_of, place_name


def add_index_values(trace: Trace, valid: list[Region]) -> None:
    runs = [(region, region.run.uses) for region in valid if region.run is not None]
    if not runs:
        remark = "no path was followed to its end, so other values than the example's may fail"
        trace.presume(Premise("example-values", FALSE, remark, enforced=False, of_refusals=False))
    for check, place in {check: place for _, uses in runs for check, place in uses.checks.items()}.items():
        regions = [all_of(region.conditions) for region, uses in runs if check in uses.checks]
        _add_check(trace, check, place_name(place), TRUE if len(regions) == len(runs) else or_(*regions))
    if places := [place for _, uses in runs for place in uses.unchecked]:
        remark = f"some of the inputs' values are used as indices, and are not checked ({place_name(places[0])})"
        trace.presume(Premise("indices-in-range", FALSE, remark, enforced=False, of_refusals=False))
    if masks := dict.fromkeys(name for _, uses in runs for name in uses.masks):
        remark = f"positions are counted from {', '.join(masks)}, which must hold only 0 and 1"
        trace.presume(Premise("binary-masks", FALSE, remark, enforced=False, of_refusals=False))
    places = dict.fromkeys(place for _, uses in runs for place in uses.unfollowed)
    trace.not_understood = [Origin(f"an index that is not followed, at {place_name(each)}") for each in places]
    trace.warnings += [f"{each.name}, may leave its table: no admission is certain" for each in trace.not_understood]
    if places and trace.basis == "model":
        trace.basis = "partial"


def _add_check(trace: Trace, check: ValueCheck, place: str, where: Term) -> None:
    names = safe_names([f"{name}_{how}" for name in trace.inputs for how in ("min", "max")])
    least, most = (
        trace.add_data_symbol(names[f"{check.input}_{how}"], None, None, Origin(place), Meaning(how, check.input))
        for how in ("min", "max")
    )
    trace.deferred += [Assertion(or_(not_(where), term), place) for term in (least >= check.low, most <= check.high)]
