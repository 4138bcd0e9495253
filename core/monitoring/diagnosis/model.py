"""A finding: what is wrong, the figures that show it, and what to do next."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import BaseModel

from core.base.figures import interval, percent
from core.base.text import counted
from core.stats.intervals import Estimate

Kind = Literal["fall", "failing tool", "flip-flop", "unstable", "uneven", "rising cost", "plateau"]


class Figure(BaseModel, frozen=True):
    """A labelled estimate that supports a finding. `shown` and `detail` put the estimate in words."""

    label: str
    shown: str
    detail: str
    estimate: Estimate

    @classmethod
    def of(
        cls, label: str, estimate: Estimate, show: Callable[[float | None], str] = percent, of: str = "run"
    ) -> Self:
        detail = f"{interval(estimate, show)}, {counted(estimate.n, of)}"
        return cls(label=label, shown=show(estimate.value), detail=detail, estimate=estimate)

    @classmethod
    def count(cls, label: str, number: int, detail: str) -> Self:
        return cls(
            label=label, shown=f"{number:,}", detail=detail, estimate=Estimate(number, None, None, number)
        )


class Link(BaseModel, frozen=True):
    """Where in the dashboard the next step is taken."""

    label: str
    page: str
    view: dict[str, str] = {}


class Finding(BaseModel, frozen=True):
    kind: Kind
    headline: str
    detail: str
    figures: list[Figure]
    next_step: str
    link: Link
    tone: Literal["bad", "warn", "info"] = "warn"
    # Only of a plateau, and only where the runs tell.
    cause: Literal["converged", "capped"] | None = None
