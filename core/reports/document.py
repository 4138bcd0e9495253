"""A report as a reader sees it: sentences, a chart and tables. The page, file and command show this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["good", "bad", "warn", "info", "muted"]


@dataclass(frozen=True)
class Link:
    """A view of the dashboard. Only the page shows links, since a file's reader may have no access."""

    page: str
    view: Mapping[str, object]


@dataclass(frozen=True)
class Range:
    """A value and its interval, each as a place from 0 to 1 along an axis. `zero` is where no change lies."""

    value: float
    low: float
    high: float
    zero: float | None = None
    tone: Tone = "info"


@dataclass(frozen=True)
class Cell:
    text: str
    notes: Sequence[str] = ()
    badges: Sequence[tuple[str, Tone]] = ()
    link: Link | None = None
    range: Range | None = None


@dataclass(frozen=True)
class Table:
    """`columns` has each column's heading, and its width in percent."""

    columns: Mapping[str, int]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    """Rates over time. Every place along the time axis is from 0 to 1."""

    title: str
    points: Sequence[tuple[float, Range, str]]  # The place, the rate, and both in words.
    ticks: Sequence[tuple[float, str]]
    marks: Sequence[tuple[float, str]]
    shaded: Sequence[tuple[float, float]]
    caption: str


@dataclass(frozen=True)
class Section:
    """One topic. `headline` and `detail` go into the summary, and the rest comes after the chart."""

    title: str
    headline: str
    detail: str = ""
    tables: Sequence[Table] = ()
    notes: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    title: str
    scope: str
    notice: str
    sections: Sequence[Section]
    chart: Chart | None
    footnote: str


def sentences(*parts: str | None) -> str:
    """Those parts that are not empty, as one paragraph."""
    return " ".join(filter(None, parts))
