"""Commands that check requests against a contract, and search it for shapes."""

from typing import Annotated, Any

import typer

from ...guards import InputError, contracts
from ...guards.certainty import basis_line
from ...guards.conditions import Status
from ...guards.contracts import Contract, Region, Verdict
from ...guards.contracts.boxes.problem import Mode
from ...guards.contracts.check.checker import request_text
from ...guards.contracts.questions.finder import DEFAULT_BUDGET
from ..errors import Exit, error_json, failure_of
from .common import ContractArgument, JsonOption, RangeOption, Z3Option, complain, read_contract, show, show_json
from .shapes import named_ranges, named_shapes, numbered_lines

commands = typer.Typer()

ShapesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="NAME=SHAPE...", help="Such as x=1x3x224x224, or x=1x3x224x224:float32.")
]
CountOption = Annotated[int | None, typer.Option("--count", "-n", min=1, help="How many to print at most.")]
SeedOption = Annotated[int, typer.Option(help="The same seed gives the same requests.")]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="CONDITION", help="Such as 'x.shape[2] <= x.shape[3]'. Repeatable.")
]
AspectOption = Annotated[str | None, typer.Option(metavar="W:H", help="An aspect ratio, such as 16:9.")]
ToleranceOption = Annotated[float, typer.Option(help="Of the aspect ratio, as a fraction of it, such as 0.02.")]
AspectAxesOption = Annotated[
    str | None, typer.Option(metavar="AXES", help="Height and width, such as x:2,3. By default the last two that vary.")
]

_EXITS: dict[Status, Exit] = {"found": Exit.YES, "none": Exit.NO, "unknown": Exit.UNKNOWN}
_FAILED_SEARCH = {"none": "none exists", "unknown": "gave up: none was found, but one may exist"}


@commands.command("check")
def check(
    path: ContractArgument,
    shapes: ShapesArgument = None,
    requests: Annotated[
        str | None, typer.Option(metavar="FILE.jsonl", help='Lines of {"inputs": {NAME: SHAPE}}; - is standard input.')
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check input shapes against a contract. The exit status is 0 if all are admitted, and 1 if not."""
    contract = read_contract(path)
    if requests is not None and shapes:
        raise InputError("give shapes or --requests, not both")
    if requests is None:
        verdict = contract.check(named_shapes(shapes or (), contract.integers), budget=DEFAULT_BUDGET)
        show_json(verdict.to_json()) if as_json else show("\n".join(_verdict_lines(verdict)))
        status = Exit.YES if verdict.admitted else Exit.NO
    else:
        statuses = (_check_line(contract, number, line, as_json) for number, line in numbered_lines(requests))
        status = max(statuses, default=None)
        if status is None:
            raise InputError(f"there are no requests in {requests}")
    if not as_json:
        show(basis_line(contract))
    raise typer.Exit(status)


def _check_line(contract: Contract, number: int, line: str, as_json: bool) -> Exit:
    """A line that cannot be read gets an answer too, so that the others keep theirs and their places."""
    from ...guards.json_input import parse_json

    try:
        request = parse_json(line.rstrip())
        if not isinstance(request, dict) or not isinstance(request.get("inputs"), dict):
            raise InputError('expected a request such as {"inputs": {"x": [1, 3, 224, 224]}}')
    except InputError as unplaced:
        error = type(unplaced)(unplaced.message, number, unplaced.column)
        complain(f"error: {error}")
        if as_json:
            show_json({"admitted": False, "outputs": {}, "violations": [], "nearest": None} | error_json(error))
        return failure_of(error).exit
    verdict = contract.check(request["inputs"], budget=DEFAULT_BUDGET)
    if as_json:
        show_json(verdict.to_json())
    else:
        show(f"line {number}: {'' if verdict.admitted else 'refused: '}{verdict.message}")
    return Exit.YES if verdict.admitted else Exit.NO


def _verdict_lines(verdict: Verdict) -> list[str]:
    if verdict.admitted:
        outputs: dict[str, Any] = {
            name: shape if shape is None else {"shape": shape, "dtype": verdict.output_dtypes[name]}
            for name, shape in verdict.outputs.items()
        }
        return ["admitted", *(f"  {request_text({name: entry})}" for name, entry in outputs.items())]
    lines = ["refused", *(f"  {violation.message}" for violation in verdict.violations)]
    if verdict.nearest_status in _FAILED_SEARCH:
        lines.append(f"Nearest valid: {_FAILED_SEARCH[verdict.nearest_status]}")
    elif verdict.nearest is not None and any(violation.kind == "rule" for violation in verdict.violations):
        lines.append(f"Nearest valid: {request_text(verdict.nearest)}")
    return lines


@commands.command("nearest")
def nearest(
    path: ContractArgument,
    shapes: ShapesArgument = None,
    mode: Annotated[
        Mode, typer.Option(case_sensitive=False, help="Whether sizes may grow, shrink, or either.")
    ] = "either",
    hold: Annotated[
        list[str] | None, typer.Option(metavar="AXES", help="Axes that must not change, such as x:0. Repeatable.")
    ] = None,
    budget: Annotated[int, typer.Option(min=1, help="Steps of the search.")] = DEFAULT_BUDGET,
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Print the valid shapes with the least total change, padding on a tie.

    The exit status is 1 if none exists, and 3 if the search gave up.
    """
    contract = read_contract(path)
    inputs = named_shapes(shapes or (), contract.integers)
    found = contracts.nearest(contract, inputs, mode=mode, hold=hold or (), budget=budget, z3=z3)
    if as_json:
        show_json(found.to_json())
    else:
        show(_FAILED_SEARCH[found.status] if found.nearest is None else request_text(found.nearest))
        complain(basis_line(contract))
    raise typer.Exit(_EXITS[found.status])


@commands.command("sample")
def sample(
    path: ContractArgument,
    count: CountOption = None,
    seed: SeedOption = 0,
    ranges: RangeOption = None,
    where: WhereOption = None,
    aspect: AspectOption = None,
    tolerance: ToleranceOption = 0.0,
    aspect_axes: AspectAxesOption = None,
    sizes: Annotated[str | None, typer.Option(metavar="AXIS", help="List every valid size of one axis.")] = None,
    edges: Annotated[bool, typer.Option("--edges", help="List edge cases, valid and barely invalid.")] = False,
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Print distinct, well-spread valid requests, one a line.

    The exit status is 1 if none exists, and 3 if the search gave up before it had enough.
    """
    if sizes is not None and edges:
        raise InputError("give --sizes or --edges, not both")
    contract = read_contract(path)
    region = Region(named_ranges(ranges or ()), where or (), aspect, tolerance, aspect_axes)
    if sizes is not None:
        listed = contracts.sizes(contract, sizes, count or 1000, region, z3=z3)
        if as_json or listed.sizes:
            show_json(listed.to_json()) if as_json else show(" ".join(map(str, listed.sizes)))
        if listed.status == "found" and not listed.complete:
            complain(f"these are the first {len(listed.sizes)}; use -n or --range for others")
        status, number = listed.status, len(listed.sizes)
    elif edges:
        status, cases = contracts.edges(contract, count or 200, region, z3=z3)
        for case in cases:
            verdict = "admitted" if case.admitted else "refused"
            show_json(case._asdict()) if as_json else show(f"{request_text(case.inputs)}  # {verdict}: {case.why}")
        number = len(cases)
    else:
        samples = contracts.sample(contract, count or 10, region, seed=seed, z3=z3)
        for request in samples.requests:
            show_json({"inputs": request}) if as_json else show(request_text(request))
        status, number = samples.status, len(samples.requests)
        if 0 < number < (count or 10):
            status = "found" if samples.complete else "unknown"
            if samples.complete:
                complain(f"there are no more than these {number}")
    if status != "found":
        complain(f"gave up after {number}; there may be more" if number else _FAILED_SEARCH[status])
    if not as_json:
        complain(basis_line(contract))
    raise typer.Exit(_EXITS[status])


@commands.command("solve")
def solve(
    path: ContractArgument,
    shapes: Annotated[list[str], typer.Argument(metavar="OUTPUT=SHAPE...", help="Such as y=?x14x14; ? is any size.")],
    count: CountOption = 5,
    seed: SeedOption = 0,
    ranges: RangeOption = None,
    where: WhereOption = None,
    aspect: AspectOption = None,
    tolerance: ToleranceOption = 0.0,
    aspect_axes: AspectAxesOption = None,
    as_json: JsonOption = False,
    z3: Z3Option = True,
) -> None:
    """Find the inputs that give these output shapes.

    The exit status is 1 if none exists, and 3 if the search gave up.
    """
    region = Region(named_ranges(ranges or ()), where or (), aspect, tolerance, aspect_axes)
    outputs = named_shapes(shapes, wildcards=True)
    contract = read_contract(path)
    solution = contracts.solve(contract, outputs, count or 5, region, seed=seed, z3=z3)
    if as_json:
        show_json(solution.to_json())
    elif solution.status != "found":
        show(_FAILED_SEARCH[solution.status])
    else:
        lines = ["Conditions", *(f"  {condition}" for condition in solution.conditions or ["none"])]
        lines.append("All such inputs" if solution.complete else "Some such inputs")
        lines += [f"  {request_text(request)}" for request in solution.requests]
        if not solution.certain:
            lines.append("Note: an output's shape is known only at run time, so these may give another")
        show("\n".join(lines))
    if not as_json:
        complain(basis_line(contract))
    raise typer.Exit(_EXITS[solution.status])
