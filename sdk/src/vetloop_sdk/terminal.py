"""What the SDK's command prints."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from vetloop_sdk.trials import TrialStatus

Table = Sequence[Sequence[str]]


def printable(text: str) -> str:
    """Text from runs must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def show_progress(status: TrialStatus) -> None:
    if sys.stderr.isatty():
        total, waiting = (status.body["progress"][name] for name in ("total", "waiting"))
        line = f"Trial {status.id}: {total - waiting:,} of {total:,} runs"
        print(f"\r{line}", end="" if waiting else "\n", file=sys.stderr, flush=True)


def show_set(remedies: Mapping[str, Any]) -> None:
    say(f"Remedy set {remedies['id']}: {remedies['headline']}.", remedies["detail"], "")
    for one in remedies["members"]:
        say(f"{one['fate'].capitalize()}: {one['id']} {one['title']}", f"  {one['why']}")
    if any(one["fate"] == "kept" for one in remedies["members"]):
        say("", "Nothing is approved yet. Decide on the set under Failures, Remedies.")


def show_status(status: TrialStatus, tables: Sequence[Table]) -> None:
    result = status.body["result"] or {}
    say(*filter(None, [status.summary, result.get("advice")]))
    for table in tables:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        say("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table))
    if tables:
        say("", *result["differences"], *result["notes"])
