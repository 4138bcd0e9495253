"""What a reader yields: each record with its place in the input."""

from dataclasses import dataclass, field

from core.runs.model import Run, Score, Step


@dataclass(frozen=True, slots=True)
class Trace:
    """Some spans of one trace, as steps. More may follow, so the run is derived from all that are stored."""

    id: str
    steps: list[Step]


@dataclass(frozen=True, slots=True)
class Record:
    where: str
    item: Run | Trace | Score
    format: str = field(default="", compare=False)  # As a report names it, if the record is from a file.


@dataclass(frozen=True, slots=True)
class Rejected:
    where: str
    why: str


@dataclass(frozen=True, slots=True)
class Skipped(Rejected):
    """A sound record that holds nothing to store. It is a warning, and no reason for an import to fail."""
