"""The second opinion on PyTorch's errors, and the causes of its recompiles, as text for people."""

from collections.abc import Iterable

from ....guards.complaints import Dim, Recompiles
from ....guards.diagnosis import Diagnosis, FixEffect, branch_advice
from ....guards.wording import counted
from ....solver import to_python


def diagnosis_lines(diagnosis: Diagnosis) -> list[str]:
    lines = _guard_lines(diagnosis) if diagnosis.guards or diagnosis.unread else []
    for branch, decision in diagnosis.branches:
        lines += [f"PyTorch could not decide{f', at {branch.place}' if branch.place else ''}", f"  {decision}"]
        lines += [branch_advice(branch, decision), *([f"  {decision.check}"] if decision.check else [])]
    for each in diagnosis.dead_ends:
        lines += [f"Line {each.line}: {each.title}.", each.advice]
    return lines


def _guard_lines(diagnosis: Diagnosis) -> list[str]:
    names = {dim.symbol: dim.name if dim.name.isidentifier() else dim.symbol for dim, _ in diagnosis.dims}
    lines = ["Declared", *(f"  {_range_text(dim)}" for dim, _ in diagnosis.dims), "PyTorch could not prove"]
    for suspect, answer in diagnosis.guards:
        where = ", ".join(f"{names[name]} = {size}" for name, size in (answer.counterexample or {}).items())
        verdict = {"implied": "always holds", "not-implied": f"fails at {where or 'every size'}"}
        lines.append(f"  line {suspect.line}, {verdict.get(answer.verdict, 'undecided')}: {to_python(suspect.term)}")
        lines += [f"    {remark}"] if (remark := diagnosis.remark(suspect, answer)) else []
    lines += [f"  line {line}, not understood" for line in diagnosis.unread]
    if diagnosis.all_hold:
        lines.append("Every one holds on the declared range: PyTorch lacks a proof, and no size breaks them.")
    for dim, _ in diagnosis.dims:
        if counts := diagnosis.passing(dim):
            lines.append("The guards keep {:,} of the {:,} declared sizes of {}.".format(*counts, names[dim.symbol]))
    suggestions = (
        (f"PyTorch suggests {dim.fix}", *(() if effect is None else _effect_lines(dim, effect)))
        for dim, effect in diagnosis.dims
        if dim.fix is not None
    )
    return lines + [line for suggestion in dict.fromkeys(suggestions) for line in suggestion]


def _range_text(dim: Dim) -> str:
    bounds = f"{dim.min} <= " * (dim.min is not None) + dim.symbol + f" <= {dim.max}" * (dim.max is not None)
    if dim.min is None:
        bounds += ", from 0, 1 or 2" if dim.has_range else ", in a range that is not given"
    return bounds if dim.name == dim.symbol or "[" in dim.name else f"{dim.name}: {bounds}"


def _effect_lines(dim: Dim, effect: FixEffect) -> list[str]:
    lines = [f"  That keeps {effect.kept:,} of the {effect.valid:,} valid sizes from {effect.min} to {effect.max}."]
    if effect.still_fails is not None:
        lines.append(f"  It allows {dim.name} = {effect.still_fails}, where a guard still fails.")
    return lines


def recompile_lines(functions: Iterable[Recompiles]) -> list[str]:
    lines = []
    for each in functions:
        limit = f"hit {each.limit}, and is compiled no more" if each.limit else "the limit is not hit in this log"
        lines.append(f"{each.function} ({each.place}): {counted(len(each.recompiles), 'recompile')}; {limit}")
        for recompile in each.recompiles:
            label = recompile.compilation or f"line {recompile.line}"
            for number, cause in enumerate(recompile.main_causes):
                place = cause.place + (f": {cause.code}" if cause.code else "")
                lines.append(f"  {' ' * len(label) if number else label}  {cause.text}  # {place}")
            lines += [] if recompile.causes else [f"  {label}  the log gives no cause"]
        lines += [f"  {text}" for text in each.static]
        lines += [f"  Remedy: {remedy}" for remedy in each.remedies]
    return lines
