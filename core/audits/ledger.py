"""People's scores on one dimension, with their runs, their audits and what judges gave the same runs.

Everything is reached from the people's scores, of which there are few, and never from the judges'.
"""

from collections import defaultdict, namedtuple
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, bindparam, case, func
from sqlmodel import col, select

from core.audits.memo import remembered
from core.audits.pooling import Draw, LabelledRun, load_draws
from core.base.history import last_decision
from core.base.workspace import Context
from core.runs.arrivals import last_arrival
from core.runs.units import has_joined, unit_name
from core.scoring.counting import latest
from core.scoring.lookup import of_run
from db.bulk import chunks, table_of
from db.tables.audits import AuditRow
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow

MOST_LABELS = 50_000
_SCORES_SEARCHED_FOR_JUDGES = 1000

_SCORES, _RUNS = table_of(ScoreRow), table_of(RunRow)
# Built once, since building a statement costs more than running this one.
_NEWEST = (
    select(*_SCORES.c["key", "id", "at"])
    .where(
        _SCORES.c.project_key == bindparam("project"),
        _SCORES.c.source == bindparam("source"),
        _SCORES.c.dimension == bindparam("dimension"),
    )
    .order_by(_SCORES.c.key.desc())
    .limit(1)
)
_PlainScore = namedtuple("_PlainScore", _SCORES.c.keys())  # type: ignore[misc]


@dataclass(frozen=True)
class Judgement:
    value: float
    reason: str | None


@dataclass(frozen=True)
class Ledger:
    stamp: object  # Changes whenever the rest does.
    labels: Sequence[ScoreRow]  # The newest `MOST_LABELS`, superseded ones included.
    judged: Mapping[str, Mapping[str, Judgement]]  # By judge, then run id.
    runs: Mapping[str, LabelledRun]  # By id. A score counts even when its run is not stored.
    draws: Mapping[int, Draw]  # The random audits, by key.
    of_rollouts: Collection[int] = ()  # The keys of the audits that rollouts drew.
    unit: str = "run"
    of_other_unit: Collection[int] = ()  # The keys of the audits that drew the other unit.

    def uncounted_runs(self) -> set[str]:
        """The ids of the labelled rows that are not of the project's unit."""
        return {run_id for run_id, run in self.runs.items() if run.other_unit}


def load_ledger(ctx: Context, dimension: str) -> Ledger:
    # Judges' scores and runs arrive all day, and few concern a labelled run. So an arrival costs one
    # query on the labelled runs, and only a change among those costs the rest.
    if (label := _newest_score(ctx, dimension, "human")) is None:
        return Ledger(unit := unit_name(ctx), [], {}, {}, {}, unit=unit)
    judgement = _newest_score(ctx, dimension, "judge")
    # Erasing a customer changes rows in place, and shows as a decision.
    arrivals = label, judgement, last_arrival(ctx), last_decision(ctx)
    stamp = (
        label,
        unit_name(ctx),
        remembered(ctx, ("ledger stamp", dimension), arrivals, lambda: _totals(ctx, dimension)),
    )
    return remembered(ctx, ("ledger", dimension), stamp, lambda: _load(ctx, dimension, stamp))


def count_unlabelled(ctx: Context, dimension: str, judge: str, *, among: int) -> int:
    """The number of runs that this judge scored and people did not, among the newest scores of all judges."""
    newest = _newest_scores(ctx, dimension, "judge").limit(among).subquery()
    labels = _newest_scores(ctx, dimension, "human").limit(MOST_LABELS).subquery()
    judged = select(newest.c.run_id).where(newest.c.rater == judge)
    runs = judged.except_(select(labels.c.run_id).where(labels.c.step.is_(None))).subquery()
    query = select(func.count()).select_from(runs)
    if has_joined(ctx):
        its_row = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.id == runs.c.run_id)
        query = query.where(~its_row.where(~RunRow.in_unit()).exists())
    return ctx.session.exec(query).one()


def latest_judges(ctx: Context, dimension: str) -> list[str]:
    """The judges behind the newest scores, whether or not their runs are stored."""
    newest = _newest_scores(ctx, dimension, "judge").with_only_columns(_SCORES.c.rater, _SCORES.c.step)
    scores = ctx.session.connection().execute(newest.limit(_SCORES_SEARCHED_FOR_JUDGES))
    return sorted({rater for rater, step in scores if step is None})


def _newest_scores(ctx: Context, dimension: str, source: str) -> Select[Any]:
    wanted = (_SCORES.c.source == source) & (_SCORES.c.dimension == dimension)
    query = _SCORES.select().where(_SCORES.c.project_key == ctx.project_key, wanted)
    return query.order_by(_SCORES.c.key.desc())


def _judgements_of(ctx: Context, dimension: str, run_id: Any) -> Any:
    """The condition for the scores that judges gave to the whole of the run in the column `run_id`."""
    # Adding nothing to the source keeps the planner off its index, which would walk every score of it.
    by_source = (_SCORES.c.source + "" == "judge") & (_SCORES.c.dimension == dimension)
    return of_run(ctx, run_id) & by_source & _SCORES.c.step.is_(None)


def _newest_score(ctx: Context, dimension: str, source: str) -> tuple[int, str, datetime] | None:
    """The key, id and time of the source's newest score.

    The key alone is not enough, since it is used again after a transaction was rolled back.
    """
    wanted = {"project": ctx.project_key, "source": source, "dimension": dimension}
    row = ctx.session.connection().execute(_NEWEST, wanted).first()
    return row and (row.key, row.id, row.at)


def _labelled_ids(ctx: Context, dimension: str) -> Any:
    newest = _newest_scores(ctx, dimension, "human").limit(MOST_LABELS).subquery()
    return select(newest.c.run_id).distinct().subquery()


def _totals(ctx: Context, dimension: str) -> tuple[Any, ...]:
    ids = _labelled_ids(ctx, dimension)
    stored = (_RUNS.c.project_key == ctx.project_key) & (_RUNS.c.id == ids.c.run_id)
    joined = ids.outerjoin(_SCORES, _judgements_of(ctx, dimension, ids.c.run_id)).outerjoin(_RUNS, stored)
    counted = [
        _RUNS.c.key,
        _RUNS.c.task_type,
        _RUNS.c.task_id,
        _RUNS.c.conversation_id,
        case((_RUNS.c.erased, 1)),
        case((_RUNS.c.other_unit, 1)),
    ]
    totals = [func.max(_SCORES.c.key), func.sum(_SCORES.c.value), *map(func.count, counted)]
    return tuple(ctx.session.connection().execute(Select[Any](*totals).select_from(joined)).one())


def _load(ctx: Context, dimension: str, stamp: object) -> Ledger:
    # Plain tuples with a score's fields: they load faster, and outlive the session.
    connection = ctx.session.connection()
    rows = connection.execute(_newest_scores(ctx, dimension, "human").limit(MOST_LABELS))
    labels: Any = [*map(_PlainScore._make, rows)]
    ids = _labelled_ids(ctx, dimension)
    joined = ids.outerjoin(_SCORES, _judgements_of(ctx, dimension, ids.c.run_id))
    judgements: Any = connection.execute(_SCORES.select().select_from(joined))
    judged: defaultdict[str, dict[str, Judgement]] = defaultdict(dict)
    for score in latest(row for row in judgements if row.key is not None):
        judged[score.rater][score.run_id] = Judgement(score.value, score.reason)

    facts = select(*(_RUNS.c[name] for name in ("id", *LabelledRun._fields)))
    facts = facts.where(RunRow.project_key == ctx.project_key)
    runs = {
        row[0]: LabelledRun(*row[1:])
        for some in chunks({label.run_id for label in labels})
        for row in connection.execute(facts.where(col(RunRow.id).in_(some)))
    }
    draws = load_draws(ctx, {label.audit_key for label in labels if label.audit_key})
    audits = select(AuditRow.key).where(AuditRow.project_key == ctx.project_key)
    of_rollouts = set(ctx.session.exec(audits.where(col(AuditRow.rollout_key).is_not(None))))
    unit = unit_name(ctx)
    of_other_unit = set(ctx.session.exec(audits.where(AuditRow.unit != unit)))
    return Ledger(stamp, labels, dict(judged), runs, draws, of_rollouts, unit, of_other_unit)
