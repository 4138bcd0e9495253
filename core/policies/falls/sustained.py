"""Finding a fall that has lasted for days, whether or not a release came before it."""

from datetime import UTC, datetime, timedelta
from typing import Any

from core.policies import versions
from core.policies.falls.evidence import Scores, kept
from core.policies.falls.store import Basis, Found
from core.policies.rollouts.plan import LEAST_RUNS
from core.runs.store import last_key
from core.stats.fall import SPANS, Scored, sustained_fall


def find_sustained(scores: Scores, level_from: datetime | None) -> Found | None:
    """A sustained fall in the latest days that have scores. Runs before `level_from` are no baseline."""
    rows = [row for row in kept(scores.days()) if level_from is None or row.started_at >= level_from]
    if not rows or scores.metric.series is None:
        return None
    label = versions.live_label(scores.ctx) or rows[-1].version
    # Turned so that a fall is always towards the worse end.
    scale, sign = scores.metric.scale, scores.metric.scale.sign
    runs = [
        Scored(row.started_at.toordinal(), sign * row.score, _unit(row), row.version in (label, None))
        for row in rows
    ]
    worst, best = sorted((sign * scale.low, sign * scale.high))
    if (fall := sustained_fall(runs, (worst, best), LEAST_RUNS)) is None:
        return None
    since, last = datetime.fromordinal(fall.first_day).replace(tzinfo=UTC), rows[-1].started_at
    basis = Basis(
        series=scores.metric.series.key,
        until=last + timedelta(microseconds=1),
        # The first days of a long span may still have been good.
        level_from=max(since, last - timedelta(days=SPANS[0])),
        last_run_key=last_key(scores.ctx),
    )
    return Found(label, since, basis)


def _unit(row: Any) -> object:
    """The run's unit: its user, conversation or task on that day.

    Units are within a day, so that a few regular users or tasks do not leave too few to judge by.
    """
    together = row.user or row.conversation_id or (row.task_id and (row.task_type, row.task_id))
    return row.started_at.date(), together or row.key
