"""Counting conversations: noting each turn as it arrives, and joining the turns once they have gone quiet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, case, literal
from sqlmodel import col, func, select, update

from core.base.text import counted
from core.base.workspace import Access, Context, Workspace
from core.guidance.exposures import record_exposures
from core.policies.rollouts.store import refuse_change_of_unit
from core.runs.bodies import find_rows, load_runs, to_json
from core.runs.conversation import MOST_TURNS
from core.runs.erasing import ERASED
from core.runs.features import TaskFeatures
from core.runs.joining import joined_run
from core.runs.model import Run, Score
from core.runs.store import Stored, cohort_of, last_key, write_runs
from core.runs.summary import summarise
from core.runs.units import Counting, Unit, joined_id, unit_name
from core.scoring.series import observe_lone_runs, refresh_observations
from db.bulk import chunks, table_of
from db.columns import Moment, now
from db.tables.base import ProjectRow
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

UNCOUNTED = (
    "Scores of conversations are kept, and shown with them, but this project counts runs. To have them in"
    " its figures, choose conversations under Settings, Conversations."
)
_IN_A_WRITE = 50
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_UNJOINED = col(RunRow.unjoined_since).is_not(None)


@dataclass(frozen=True)
class Standing:
    """What a project counts. `going_on` is how many conversations are yet to end, or to be joined."""

    unit: Unit
    quiet_minutes: int
    going_on: int

    def __str__(self) -> str:
        if self.unit == "run":
            return "This project counts runs. Each turn of a conversation is one."
        ending = f"Each ends after {counted(self.quiet_minutes, 'minute')} without a turn."
        going_on = f" {counted(self.going_on, 'is', 'are')} still going on." * bool(self.going_on)
        return f"This project counts conversations. {ending}{going_on}"


def standing(ctx: Context) -> Standing:
    query = select(func.count(col(RunRow.conversation_id).distinct()))
    going_on = ctx.session.exec(query.where(_in_project(ctx), _UNJOINED, RunRow.in_sight())).one()
    return Standing(**dict(Counting.load(ctx)), going_on=going_on)


def set_unit(ctx: Context, unit: str | None, quiet_minutes: int | None = None) -> None:
    """Have the project count runs or conversations, those that are stored too. It can be changed back."""
    before = Counting.load(ctx)
    minutes = before.quiet_minutes if quiet_minutes is None else quiet_minutes
    if Counting.change(ctx, unit=unit or before.unit, quiet_minutes=minutes).unit == before.unit:
        return
    refuse_change_of_unit(ctx)
    in_one = update(RunRow).where(_in_project(ctx), col(RunRow.conversation_id).is_not(None))
    ctx.session.exec(in_one.where(~RunRow.sent()).values(other_unit=unit == "run"))
    turns = in_one.where(RunRow.sent(), col(RunRow.origin) != "trial")
    if unit == "run":
        ctx.session.exec(turns.values(other_unit=False, unjoined_since=None))
        return
    began, at = col(RunRow.started_at), literal(now(), Moment)
    since = case((col(RunRow.origin) == "import", literal(_LONG_AGO, Moment)), (began < at, began), else_=at)
    ctx.session.exec(turns.values(other_unit=True, unjoined_since=since))
    observe_lone_runs(ctx)


def note_turns(ctx: Context, changed: Iterable[Stored]) -> None:
    """Mark the runs that are turns, if the project counts conversations."""
    turns = [one for one in changed if one.run.conversation_id and one.run.origin != "trial"]
    if turns and unit_name(ctx) == "conversation":
        runs = table_of(RunRow)
        marking = runs.update().where(runs.c.key == bindparam("target")).values(other_unit=True)
        ends = [{"target": one.key, "unjoined_since": _quiet_since(one)} for one in turns]
        ctx.session.connection().execute(marking, ends)


def _quiet_since(turn: Stored) -> datetime:
    """When the turn ended. A file holds conversations that are over, and a wrong clock must not delay one."""
    if turn.run.origin == "import":
        return _LONG_AGO
    elapsed = (now() - turn.started_at).total_seconds()
    return turn.started_at + timedelta(seconds=min(turn.run.duration_s or 0, elapsed))


def with_conversations(ctx: Context, scores: Sequence[Score]) -> list[Score]:
    """The scores, with those that give a conversation's id as a run's made scores of that conversation."""
    if not scores or unit_name(ctx) != "conversation":
        return list(scores)
    named = {score.run_id for score in scores}
    query = select(RunRow.conversation_id).where(_in_project(ctx)).distinct()
    meant = {
        name
        for names in chunks(named - find_rows(ctx, named).keys())
        for name in ctx.session.exec(query.where(col(RunRow.conversation_id).in_(names)))
    }
    return [
        score.model_copy(update={"run_id": joined_id(score.run_id), "conversation_id": score.run_id})
        if score.run_id in meant
        else score
        for score in scores
    ]


def uncounted(ctx: Context, scores: Iterable[Score]) -> list[str]:
    """A warning for whoever scores conversations in a project that counts runs."""
    return [UNCOUNTED] * (any(score.conversation_id for score in scores) and unit_name(ctx) == "run")


def projects_with_turns(workspace: Workspace) -> list[str]:
    waiting = select(RunRow.key).where(RunRow.project_key == ProjectRow.key, _UNJOINED)
    with workspace.read() as session:
        return list(session.exec(select(ProjectRow.name).where(waiting.exists())))


def join_ended(access: Access, *, at_once: bool = False) -> int:
    """Join the conversations that have ended, in short writes, and return how many.

    With `at_once`, all have ended, however lately they had a turn.
    """
    began, count = now(), 0
    while True:
        with access.read() as ctx:
            quiet = timedelta(minutes=0 if at_once else Counting.load(ctx).quiet_minutes)
            if not _ended(ctx, began - quiet):
                return count
        with access.write("review" if at_once else "send") as ctx:
            count += sum(_join(ctx, name) for name in _ended(ctx, began - quiet))


def _ended(ctx: Context, by: datetime) -> Sequence[Any]:
    query = select(RunRow.conversation_id).where(_in_project(ctx), _UNJOINED)
    quiet = query.group_by(col(RunRow.conversation_id)).having(func.max(RunRow.unjoined_since) <= by)
    return ctx.session.exec(quiet.limit(_IN_A_WRITE)).all()


def _join(ctx: Context, name: str) -> bool:
    """Write the row of one conversation. False if it has no turn that counts."""
    of_it = and_(_in_project(ctx), col(RunRow.conversation_id) == name)
    query = select(RunRow).where(of_it, RunRow.origin != "trial", RunRow.in_sight())
    query = query.order_by(col(RunRow.started_at), col(RunRow.key)).execution_options(populate_existing=True)
    rows = ctx.session.exec(query).all()
    whole = next((row for row in rows if row.turns is not None), None)
    tenant = (
        whole.tenant if whole and whole.tenant else next((row.tenant for row in rows if row.tenant), None)
    )
    turns = [row for row in rows if row.turns is None and row.tenant in (None, tenant)]
    # The id of a forgotten conversation is not taken up again.
    if whole is None and find_rows(ctx, [joined_id(name)]):
        turns = []
    ctx.session.exec(update(RunRow).where(of_it, _UNJOINED).values(unjoined_since=None))
    joined = {row.key for row in turns}
    # Nothing is grouped across tenants, so another's runs with the same id count each by itself.
    if alone := {row.id: row.key for row in rows if row.turns is None and row.key not in joined}:
        ctx.session.exec(update(RunRow).where(col(RunRow.key).in_(alone.values())).values(other_unit=False))
        refresh_observations(ctx, alone)
    if turns:
        stored = _store(ctx, whole.id if whole else joined_id(name), turns, whole)
        _adopt_scores(ctx, name, str(stored.run.id))
        record_exposures(ctx, [stored])
        refresh_observations(ctx, {str(stored.run.id): stored.key})
    return bool(turns)


def _store(ctx: Context, run_id: str, turns: list[RunRow], whole: RunRow | None) -> Stored:
    run, key = _record(ctx, run_id, turns), whole.key if whole else last_key(ctx) + 1
    before = load_runs(ctx, [key]).get(key)
    stored = Stored(key, run, None, turns[0].started_at, before)
    # A conversation is erased with any of its turns, and must not come back from the others.
    if before and whole and (whole.erased or to_json(before) == to_json(run)):
        return Stored(key, before, None, whole.started_at, before)
    row = summarise(run, TaskFeatures.load(ctx))
    row |= {
        "key": key,
        "cohort": cohort_of(key),
        "project_key": ctx.project_key,
        "started_at": run.started_at,
    }
    row |= {"turns": len(turns), "erased": run.task == ERASED and turns[0].erased}
    row |= {name: sum(getattr(turn, name) for turn in turns) for name in ("reflections", "recoveries")}
    row["task_type"] = row["task_type"] or next((turn.task_type for turn in turns if turn.task_type), None)
    write_runs(ctx, [row], {key: run}, {key: before} if before else {})
    return stored


def _record(ctx: Context, run_id: str, turns: list[RunRow]) -> Run:
    """The conversation's record. Its totals are of every turn, even if it is too long to hold them all."""
    kept = [turns[0], *turns[1:][1 - MOST_TURNS :]]
    bodies = load_runs(ctx, [row.key for row in kept])
    run = joined_run(run_id, [bodies[row.key] for row in kept])
    run.started_at = turns[0].started_at
    run.cost_is_estimate = any(row.cost_is_estimate for row in turns) or None
    for name in ("duration_s", "cost_usd"):
        known = [value for row in turns if (value := getattr(row, name)) is not None]
        setattr(run, name, sum(known) if known else None)
    if omitted := len(turns) - len(kept):
        run.reading_gap = f"{omitted:,} turns after the first are left out. {run.reading_gap or ''}".strip()
    return run


def _adopt_scores(ctx: Context, name: str, run_id: str) -> None:
    """File under the conversation the scores that gave its id as a run's, if no run has that id."""
    if not find_rows(ctx, [name]):
        waiting = update(ScoreRow).where(
            col(ScoreRow.project_key) == ctx.project_key,
            col(ScoreRow.filed_under) == AHEAD_OF_RUN,
            col(ScoreRow.run_id) == name,
        )
        ctx.session.exec(waiting.values(run_id=run_id, conversation_id=name))


def _in_project(ctx: Context) -> ColumnElement[bool]:
    return col(RunRow.project_key) == ctx.project_key
