"""What assumptions save and give up, as text for people."""

from collections.abc import Iterable

from ....guards import AssumptionEffect
from ....guards.contracts.check.verdict import request_text
from .results import point_text


def effect_lines(effects: Iterable[AssumptionEffect]) -> list[str]:
    lines = []
    for effect in effects:
        if effect.saves is None:
            lines.append(f"{effect.assumption}: leaves no valid input")
        else:
            outcome = f"saves {effect.saves}" if effect.saves >= 0 else f"adds {-effect.saves}"
            lines.append(f"{effect.assumption}: {effect.guards_before} -> {effect.guards_after} guards ({outcome})")
        if effect.changes is None:
            lines.append("  gives up nothing" if effect.status == "none" else "  what it gives up is unknown")
        else:
            whole = f", as in {request_text(effect.inputs, 4)}" if effect.inputs else ""
            lines.append(f"  gives up {point_text(effect.changes)}{whole}")
    return lines
