"""Limits on a project's dimensions and judges. Passing one nearly always means that a field is misused."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from sqlmodel import select

from core.base.errors import TooLargeError
from core.base.text import opening
from core.base.workspace import Context
from core.scoring.scales import SUCCESS
from db.tables.scoring import SeriesRow

MOST_DIMENSIONS = MOST_JUDGES = 500
# Of a dimension's judges, the newest are listed and watched, and any other that people have checked.
NEWEST_JUDGES = 20


class Room:
    """What is left under the limits, as one batch of scores uses it up."""

    def __init__(self, ctx: Context, dimensions: Collection[str]) -> None:
        self._ctx = ctx
        self._dimensions = {*dimensions, SUCCESS}  # A run's outcome is never refused.

    def take(self, score: Mapping[str, Any]) -> None:
        dimension, judge = score["dimension"], score["rater"] if score["source"] == "judge" else None
        if dimension not in self._dimensions and len(self._dimensions) >= MOST_DIMENSIONS:
            raise TooLargeError(
                f"this project has {MOST_DIMENSIONS} dimensions, so {opening(dimension, 40)} cannot be"
                " another; a dimension names what is measured, such as tone, so put any id in the reason"
            )
        if judge is not None:
            if judge not in self._judges and len(self._judges) >= MOST_JUDGES:
                raise TooLargeError(
                    f"this project has {MOST_JUDGES} judges, so {opening(judge, 40)} cannot be"
                    " another; a judge's rater names its model and prompt, so leave ids and times out of it"
                )
            self._judges.add(judge)
        self._dimensions.add(dimension)

    @cached_property
    def _judges(self) -> set[str]:
        own = SeriesRow.project_key == self._ctx.project_key, SeriesRow.source == "judge"
        return set(self._ctx.session.connection().scalars(select(SeriesRow.judge).where(*own).distinct()))
