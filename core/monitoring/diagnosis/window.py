"""The runs that a diagnosis rests on: eight weeks of them, thinned out evenly in a busy project."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import BigInteger, ColumnElement, cast, func, select

from core.base.workspace import Context
from core.policies import versions
from core.policies.columns import AMOUNTS, IDENTITY, Runs
from core.policies.samples import Metric, choose_metric
from core.policies.targets import Targets
from core.runs.exclusions import excluded
from core.runs.units import has_joined, unit_name
from core.scoring.series import value_of_run
from db.bulk import table_of
from db.columns import now
from db.tables.runs import RunRow

Key = TypeVar("Key", bound=Hashable)

SPAN = timedelta(weeks=8)
MOST_RUNS = 8000
_DEFAULT_GOAL = 0.9
_ENOUGH_OF_A_VERSION, _MOST_RECENT = 200, 3000
_FEWEST_USERS = 20
# Fibonacci hashing, which no regular pattern in the order of arrival falls in step with.
_MULTIPLIER, _HASHES = 2_654_435_761, 2**32
_DESCRIBING = ("id", "started_at", "version", "task", "tenant", "features", "tool_use")


class Seen(NamedTuple):
    key: int
    id: str
    at: datetime
    version: str | None
    task: str
    tenant: str | None
    features: dict[str, Any]
    tool_use: dict[str, dict[str, int]]
    task_type: str | None
    cost_usd: float | None
    steps: int
    score: float | None  # From 0 at the worst end of the scale to 1 at the best.
    passed: bool | None
    whole: bool
    # Runs of one task or conversation are alike, and so are those of one user.
    cluster: int
    user: Hashable


@dataclass(frozen=True)
class Window:
    """The runs that a diagnosis rests on, oldest first.

    `stored` counts the period's runs, and `left_out` the excluded among those drawn.
    """

    runs: list[Seen]
    stored: int
    left_out: int
    metric: Metric
    targets: Targets
    live: str | None
    unit: str = "run"

    @cached_property
    def scored(self) -> list[Seen]:
        return [run for run in self.runs if run.passed is not None]

    @cached_property
    def recent(self) -> list[Seen]:
        """The scored runs that show the agent as it is now: the current version's, if it has enough."""
        if not self.scored:
            return []
        current = self.live or self.scored[-1].version
        own = [run for run in self.scored if run.version == current]
        return (own if len(own) >= _ENOUGH_OF_A_VERSION else self.scored)[-_MOST_RECENT:]

    def goal(self, task_type: str | None = None) -> float:
        """The pass rate at which there is nothing left to look for."""
        target = self.targets.target("success", task_type)
        return _DEFAULT_GOAL if target is None else target


def grouped(runs: Iterable[Seen], by: Callable[[Seen], Key]) -> dict[Key, list[Seen]]:
    groups: defaultdict[Key, list[Seen]] = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return dict(groups)


def load_window(ctx: Context) -> Window:
    """Load the project's window. It ends with the latest run, which in imported data may be long ago."""
    runs, metric, live = table_of(RunRow).c, choose_metric(ctx, []), versions.live_label(ctx)
    connection, mine = ctx.session.connection(), runs.project_key == ctx.project_key
    # One run from an agent with a wrong clock must not carry the window off.
    newest = select(runs.started_at).where(mine, RunRow.counted(), runs.started_at < now() + timedelta(1))
    last = connection.scalar(newest.order_by(runs.started_at.desc()).limit(1)) or now()
    within = mine & runs.started_at.between(last - SPAN, last)
    # Without the condition on the unit, the count reads only an index.
    in_unit = within & RunRow.in_unit() if has_joined(ctx) else within
    stored = connection.scalar(select(func.count()).where(in_unit)) or 0
    query = select(
        *(runs[name] for name in (*IDENTITY, *AMOUNTS)), value_of_run(metric.series).label("score")
    )
    query = query.add_columns(*(runs[name] for name in _DESCRIBING))
    query = query.add_columns(RunRow.whole().label("whole"), excluded(ctx).label("excluded"))
    query = query.where(within, _drawn(stored), RunRow.counted()).order_by(runs.started_at, runs.key)
    rows = connection.execute(query).all()
    kept = [row for row in rows if not row.excluded]
    seen = _seen(kept, metric)
    return Window(seen, stored, len(rows) - len(kept), metric, Targets.load(ctx), live, unit_name(ctx))


def _drawn(stored: int) -> ColumnElement[bool]:
    hashed = cast(table_of(RunRow).c.key, BigInteger) % 2**31 * _MULTIPLIER % _HASHES
    return hashed < _HASHES * MOST_RUNS // max(stored, MOST_RUNS)


def _seen(rows: list[Any], metric: Metric) -> list[Seen]:
    clusters = Runs.of([row[: len(IDENTITY) + len(AMOUNTS) + 1] for row in rows]).cluster.tolist()
    # A handful of ids are service accounts, and say nothing about which runs are alike.
    by_user = len({row.user for row in rows}) >= _FEWEST_USERS
    return [
        Seen(
            key=row.key,
            id=row.id,
            at=row.started_at,
            version=row.version,
            task=row.task,
            tenant=row.tenant,
            features=row.features,
            tool_use=row.tool_use,
            task_type=row.task_type,
            cost_usd=row.cost_usd,
            steps=row.step_count,
            score=None if row.score is None else metric.scale.share(row.score),
            passed=None if row.score is None else metric.scale.passes(row.score),
            whole=bool(row.whole),
            cluster=cluster,
            user=(by_user and row.user) or row.key,
        )
        for row, cluster in zip(rows, clusters, strict=True)
    ]
