"""A contract as text for people."""

import textwrap
from collections.abc import Iterator, Sequence

from ..slots import listing
from .check.messages import origins_text
from .specification import Specification
from .summary import Limit, RuleLine, Summary, TensorLine, summarize

_WIDTH = 120
_ALIGNED_UP_TO = 60
_SHORTEST_ORIGIN = 24
# The most lines of each section that is not about the model's rules.
_BRIEF = {
    "Outputs": 8, "Guards on strides and offsets": 4, "Sizes known only at run time": 2,
    "Checks deferred to run time": 2, "Known to fail": 2, "Where": 6, "Not understood": 3, "Notes": 3, "Warnings": 4,
}  # fmt: skip


def describe(contract: Specification, *, everything: bool = False) -> str:
    """What `shapegate show` prints. Unless `everything` is asked for, repeats are merged and side matters are cut."""
    summary = summarize(contract, everything=everything)
    lines, is_cut = [f"Basis: {contract.certainty}"], False
    for title, content in _sections(contract, summary, everything).items():
        most = None if everything or len(content) <= _BRIEF.get(title, len(content)) + 1 else _BRIEF[title]
        lines += [f"{title}:", *(f"  {line}" for line in content[:most])] if content else []
        if most is not None:
            lines.append(f"  and {len(content) - most} more" + " (--all shows them)" * (not is_cut))
            is_cut = True
    return "\n".join(lines if everything else map(_wrapped, lines))


def _sections(contract: Specification, summary: Summary, everything: bool) -> dict[str, Sequence[str]]:
    def listed(rules: Sequence[RuleLine]) -> list[str]:
        return list(_with_origins(rules, None if everything else _WIDTH - 2))

    initializers = [listing(contract.initializers, "names")] if contract.initializers else []
    others = summary.values or summary.layout or summary.restated
    return {
        "Inputs": _tensor_lines(summary.inputs),
        "Initializers that a request may replace": initializers,
        "Guards" if contract.minimal else "Guards (not shown minimal)": listed(summary.rules)
        or ["none" + " on sizes, beyond the shapes above" * bool(others)],
        "Guards on values": listed(summary.values),
        "Outputs": _tensor_lines(summary.outputs),
        "Where": [f"{name} = {meaning}" for name, meaning in summary.definitions.items()],
        "Assumptions": [line for limit in summary.limits for line in _limit_lines(limit, everything)],
        "Guards on strides and offsets": listed(summary.layout),
        "Sizes known only at run time": listed(summary.run_time_sizes),
        "Checks deferred to run time": listed(summary.deferred),
        "Known to fail": summary.failing,
        "Not understood": [origins_text([origin]) for origin in contract.not_understood],
        "Notes": contract.notes,
        "Warnings": contract.warnings,
    }


def _tensor_lines(tensors: Sequence[TensorLine]) -> list[str]:
    return [f"{tensor.name}: {tensor.form}" for tensor in tensors]


def _with_origins(rules: Sequence[RuleLine], room: int | None) -> Iterator[str]:
    """An origin that does not fit loses its start, since a path's end says the most."""
    width = max((len(rule.text) for rule in rules if len(rule.text) <= _ALIGNED_UP_TO), default=0)
    for rule in rules:
        text, origin = f"{rule.text:{width}}", origins_text(rule.origins)
        left = len(origin) if room is None else room - len(text) - len("  ()")
        if not origin or left < min(len(origin), _SHORTEST_ORIGIN):
            yield rule.text
        else:
            yield f"{text}  ({origin if len(origin) <= left else '...' + origin[3 - left :]})"


def _limit_lines(limit: Limit, everything: bool) -> list[str]:
    texts, remark = [line.text for line in limit.lines], f" ({limit.remark})" if limit.remark else ""
    if everything:
        return [limit.assumption + remark, *(f"  {text}" for text in texts)]
    shown = texts[:3] + [f"and {len(texts) - 3} more"] * (len(texts) > 3)
    return [limit.assumption + (f": {'; '.join(shown)}" if shown else "") + remark]


def _wrapped(line: str) -> str:
    return textwrap.fill(line, _WIDTH, subsequent_indent=" " * 6, break_on_hyphens=False) if line[_WIDTH:] else line
