"""How many runs each labelled run stands for, when audits are unfinished or their populations overlap."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlmodel import col, select

from core.base.workspace import Context
from db.tables.audits import AuditItemRow, AuditRow

_ENOUGH_TO_JOIN = 10


class LabelledRun(NamedTuple):
    key: int
    started_at: datetime
    origin: str
    version: str | None
    task_type: str | None
    task: str
    answer_length: int
    erased: bool
    task_id: str | None
    conversation_id: str | None
    other_unit: bool = False


@dataclass(frozen=True)
class Frame:
    """The frozen population of an audit."""

    since: datetime | None
    until: datetime | None
    last_run_key: int

    @classmethod
    def of(cls, audit: AuditRow) -> "Frame":
        return cls(audit.since, audit.until, audit.last_run_key)

    def within(self, since: datetime, until: datetime) -> "Frame | None":
        """The part of it that began in a period, if any did."""
        since, until = max(self.since or since, since), min(self.until or until, until)
        return Frame(since, until, self.last_run_key) if since < until else None

    def holds(self, run: LabelledRun) -> bool:
        after = self.since is None or self.since <= run.started_at
        before = self.until is None or run.started_at < self.until
        return after and before and run.key <= self.last_run_key


@dataclass(frozen=True)
class Draw:
    """A random audit."""

    key: int
    frame: Frame
    population: int
    drawn_at: datetime
    chances: Mapping[str, float]  # By run id.


def load_draws(ctx: Context, audit_keys: Iterable[int]) -> dict[int, Draw]:
    """The draws of those of these audits that were drawn at random, by key."""
    query = select(AuditRow).where(AuditRow.project_key == ctx.project_key, col(AuditRow.random))
    items = select(AuditItemRow.run_id, AuditItemRow.chance)
    return {
        audit.key: Draw(
            audit.key,
            Frame.of(audit),
            audit.population,
            audit.drawn_at,
            dict(ctx.session.exec(items.where(AuditItemRow.audit_key == audit.key)).all()),
        )
        for audit in ctx.session.exec(query.where(col(AuditRow.key).in_(audit_keys))).all()
    }


def barely_begun(draws: Mapping[int, Draw], labelled: Mapping[int, Collection[str]]) -> set[int]:
    """Audits that wait to join the others: their first label would stand for a whole week of runs."""
    waiting = {
        key for key, ids in labelled.items() if len(ids) < min(_ENOUGH_TO_JOIN, len(draws[key].chances) / 2)
    }
    return waiting if len(waiting) < len(labelled) else set()


def pooled_weights(
    draws: Mapping[int, Draw], labelled: Mapping[int, Collection[str]], runs: Mapping[str, LabelledRun]
) -> dict[str, float]:
    """One over each run's chance of getting a label from any audit. `labelled` has each audit's run ids.

    Items come in random order, so those labelled so far are a smaller random draw. A stratified audit
    records chances only for the runs that it drew, so the pooled chance is taken at each audit's mean
    rate, and the run's own chances correct for that. The weights are unbiased since draws are independent.
    """
    audits = [
        (draws[key], ids, min(len(ids) / draws[key].population, 1), len(ids) / len(draws[key].chances))
        for key, ids in labelled.items()
    ]

    def weight(run_id: str) -> float:
        hits = [rate / (draw.chances[run_id] * done) for draw, ids, rate, done in audits if run_id in ids]
        run = runs.get(run_id)
        rates = [rate for draw, ids, rate, _ in audits if run_id in ids or (run and draw.frame.holds(run))]
        return max(_any_of(hits) / _any_of(rates), 1)

    return {run_id: weight(run_id) for run_id in set[str]().union(*labelled.values())}


def _any_of(chances: Iterable[float]) -> float:
    return 1 - math.prod(1 - chance for chance in chances)
