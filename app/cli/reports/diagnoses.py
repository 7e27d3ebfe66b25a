"""The second opinion on a constraint-violation error, as text for people."""

from ....guards.diagnosis import Diagnosis, FixEffect
from ....guards.trace import Dim
from ....solver import to_python


def diagnosis_lines(diagnosis: Diagnosis) -> list[str]:
    names = {dim.symbol: dim.name if dim.name.isidentifier() else dim.symbol for dim, _ in diagnosis.dims}
    lines = ["Declared", *(f"  {_range_text(dim)}" for dim, _ in diagnosis.dims), "PyTorch could not prove"]
    for suspect, answer in diagnosis.guards:
        where = ", ".join(f"{names[name]} = {size}" for name, size in (answer.counterexample or {}).items())
        verdict = {"implied": "always holds", "not-implied": f"fails at {where or 'every size'}"}
        lines.append(f"  line {suspect.line}, {verdict.get(answer.verdict, 'undecided')}: {to_python(suspect.term)}")
    if diagnosis.guards and diagnosis.all_hold:
        lines.append("Every one holds on the declared range: PyTorch lacks a proof, and no size breaks them.")
    for dim, effect in diagnosis.dims:
        if dim.fix is not None:
            lines.append(f"PyTorch suggests {dim.fix}")
            lines += [] if effect is None else _effect_lines(dim, effect)
    return lines


def _range_text(dim: Dim) -> str:
    bounds = f"{dim.min} <= {dim.symbol}" + ("" if dim.max is None else f" <= {dim.max}")
    return bounds if dim.name == dim.symbol or "[" in dim.name else f"{dim.name}: {bounds}"


def _effect_lines(dim: Dim, effect: FixEffect) -> list[str]:
    lines = [f"  That keeps {effect.kept:,} of the {effect.valid:,} valid sizes from {effect.min} to {effect.max}."]
    if effect.still_fails is not None:
        lines.append(f"  It allows {dim.name} = {effect.still_fails}, where a guard still fails.")
    return lines
