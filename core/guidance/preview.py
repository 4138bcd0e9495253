"""The recent runs that an experience would have matched."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from core.base.errors import UnavailableError
from core.base.workspace import Access, Context
from core.guidance.matching import Entry, Task
from core.guidance.similarity import Similarity
from core.policies import versions
from core.proposals.model import Revision
from core.runs.bodies import load_runs
from db.tables.runs import RunRow

WINDOW = 2000
_COMPARED = 50


@dataclass(frozen=True)
class MatchedRun:
    run_id: str
    started_at: datetime
    task: str
    similarity: float | None
    later_turns: int = 0  # Of its conversation. They would have kept the advice.


@dataclass(frozen=True)
class Preview:
    """The matches among the `compared` latest runs in an experience's scope.

    Other experiences could still have outranked it.
    """

    compared: int
    matches: list[MatchedRun]
    warning: str | None = None


def preview(access: Access, revision: Revision) -> Preview:
    entry = Entry.of(revision)
    with access.read() as ctx:
        policy, similarity = versions.live_policy(ctx), Similarity.of(ctx)
        in_scope = _in_scope(ctx, entry)
        triggered = [(row, task) for row, task in in_scope if entry.triggered_by(task)]
        later = {row.key: _later_turns(ctx, row) for row, _ in triggered}
    if entry.experience.mandatory:
        return Preview(
            len(in_scope),
            [MatchedRun(row.id, row.started_at, row.task, None, later[row.key]) for row, _ in triggered],
        )
    try:
        values = similarity.best_of([*entry.texts.values()], [task.task for _, task in triggered])
    except UnavailableError as error:
        return Preview(len(in_scope), [], str(error))
    threshold = policy.settings.similarity_threshold
    matches = [
        MatchedRun(row.id, row.started_at, row.task, value, later[row.key])
        for (row, _), value in zip(triggered, values, strict=True)
        if value >= threshold
    ]
    return Preview(len(in_scope), sorted(matches, key=lambda match: -(match.similarity or 0)))


def _live_runs(ctx: Context) -> list[ColumnElement[bool]]:
    """Guidance is asked for turn by turn, whatever the project counts."""
    live = col(RunRow.origin) != "trial"
    return [col(RunRow.project_key) == ctx.project_key, live, RunRow.in_sight(), RunRow.sent()]


def _later_turns(ctx: Context, turn: RunRow) -> int:
    if not turn.conversation_id:
        return 0
    later = select(func.count()).where(
        *_live_runs(ctx),
        RunRow.conversation_id == turn.conversation_id,
        RunRow.tenant == turn.tenant,
        RunRow.started_at > turn.started_at,
    )
    return ctx.session.exec(later).one()


def _in_scope(ctx: Context, entry: Entry) -> list[tuple[RunRow, Task]]:
    experience = entry.experience
    latest = select(RunRow.key).where(*_live_runs(ctx))
    for name in ("task_type", "user"):  # These have an index, so the window can be theirs alone.
        if value := getattr(experience, name):
            latest = latest.where(getattr(RunRow, name) == value)
    newest_first = col(RunRow.started_at).desc()
    query = select(RunRow).where(col(RunRow.key).in_(latest.order_by(newest_first).limit(WINDOW)))
    found: list[tuple[RunRow, Task]] = []
    for row in ctx.session.exec(query.order_by(newest_first).execution_options(yield_per=_COMPARED)):
        # Runs have no stage: any of them may have passed through this one.
        scope = {
            "tenant": row.tenant,
            "task_type": row.task_type,
            "user": row.user,
            "stage": experience.stage,
        }
        task = Task(task=row.task, features=row.features, **scope)
        if not row.erased and not entry.out_of_scope(task):
            found.append((row, task))
        if len(found) == _COMPARED:
            break
    whole = load_runs(ctx, [row.key for row, _ in found if row.task.endswith("…")])
    return [
        (row, task.model_copy(update={"task": whole[row.key].task}) if row.key in whole else task)
        for row, task in found
    ]
