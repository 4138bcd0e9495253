"""A backend with no server, for tests and benchmarks."""

from dataclasses import dataclass, field
from typing import Any

from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.values import encode


@dataclass
class Offline:
    """A backend that hands out the same guidance every time, and keeps the runs in a list."""

    given: Guidance = field(default_factory=Guidance)
    runs: list[dict[str, Any]] = field(default_factory=list)

    def guidance(self, task: Task, /, *, stage: str | None = None) -> Guidance:
        return self.given

    def record(self, run: dict[str, Any], /) -> None:
        self.runs.append(run)

    def json_lines(self) -> bytes:
        """The runs as `vetloop import` reads them."""
        return b"".join(encode(run) + b"\n" for run in self.runs)
