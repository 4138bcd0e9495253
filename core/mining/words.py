"""What mining found, in the same words on the page and in the terminal."""

from collections.abc import Mapping

from core.base.text import counted

FAULTS = {
    "agent": "The agent",
    "tool": "A broken tool",
    "source": "A stale source",
    "transient": "A transient fault",
    "user": "The user",
    "check": "The check",
}
TO_FIX = ("tool", "source", "check")

_LEFT_OUT = {
    "unread": "that no model has read yet",
    "unsorted": "read but not yet given a cause",
    "alone": "with no similar failure",
    "doubtful": "with a correction that other {}s speak against",
    "untrusted": "failed only by a judge that is not trusted",
    "scored_well": "corrected or rated bad although a trusted score passed",
    "excluded": "marked as an incident or test traffic",
}


def coverage(counts: Mapping[str, int], unit: str = "run") -> str:
    reasons = {name: why.format(unit) for name, why in _LEFT_OUT.items() if counts.get(name)}
    left_out = ", ".join(f"{counts[name]:,} {why}" for name, why in reasons.items())
    grouped = f"Grouped {counts['grouped']:,} of the latest {counted(counts['failed'], f'failed {unit}')}."
    return f"{grouped} Left out: {left_out}." if left_out else grouped
