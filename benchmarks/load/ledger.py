"""What the clients were told, kept apart from the installation under test."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, get_args

Kind = Literal["spans", "runs", "scores", "guidance", "labels", "decisions", "verdicts"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Ledger:
    """The record of what was acknowledged, and of successes, events and problems.

    Each thing is known by a mark in its content, so that a copy under another id is still found.
    """

    def __init__(self) -> None:
        self.acknowledged: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        self.events: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self._times: dict[str, list[float]] = defaultdict(list)
        self._lock = threading.Lock()

    def acknowledge(self, kind: Kind, marks: Iterable[str]) -> None:
        with self._lock:
            self.acknowledged[kind].update(marks)

    def succeeded(self, activity: str) -> None:
        with self._lock:
            self._times[activity].append(time.monotonic())

    def first_success(self, activity: str, since: float) -> float | None:
        """The seconds from `since` to the activity's next success, or None if there has been none."""
        with self._lock:
            return next((round(at - since, 1) for at in self._times[activity] if at >= since), None)

    def note(self, event: str) -> None:
        with self._lock:
            self.events[event] += 1

    def problem(self, what: str) -> None:
        """Record a problem. Any problem fails the benchmark."""
        with self._lock:
            self.problems[what] += 1
