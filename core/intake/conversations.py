"""Counting conversations: noting each turn as it arrives, and joining the turns once they have gone quiet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, bindparam, case, literal
from sqlmodel import col, delete, func, select, update

from core.audits.labels import standing_answers
from core.audits.store import close_audit, open_audits
from core.base.errors import ConflictError
from core.base.text import counted
from core.base.workspace import Access, Context, Workspace
from core.intake.joined_rows import join_turns
from core.policies.rollouts.store import refuse_change_of_unit
from core.runs.bodies import find_rows
from core.runs.erasing import known_conversations
from core.runs.model import Score
from core.runs.store import Stored
from core.runs.units import Counting, Unit, joined_id, unit_name
from core.scoring.series import observe_lone_runs
from db.bulk import chunks, table_of
from db.columns import Moment, now
from db.tables.base import ProjectRow
from db.tables.mining import FailureGroupRow, GroupRunRow, MiningRow
from db.tables.runs import OpenTraceRow, RunRow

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
            return "This project counts runs. Each turn of a conversation counts as a separate run."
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
    _empty_failure_groups(ctx)
    _close_audits(ctx)
    in_one = update(RunRow).where(
        _in_project(ctx), col(RunRow.conversation_id).is_not(None), col(RunRow.origin) != "trial"
    )
    ctx.session.exec(in_one.where(col(RunRow.turns) > 0).values(other_unit=unit == "run"))
    ctx.session.exec(in_one.where(RunRow.sent()).values(other_unit=unit != "run"))
    if unit == "run":
        ctx.session.exec(in_one.values(unjoined_since=None))
        return
    began, at = col(RunRow.started_at), literal(now(), Moment)
    since = case((col(RunRow.origin) == "import", literal(_LONG_AGO, Moment)), (began < at, began), else_=at)
    ctx.session.exec(in_one.values(unjoined_since=since))
    observe_lone_runs(ctx)


def _close_audits(ctx: Context) -> None:
    """An open audit would no longer be blind, since the other unit's pages show the same scores."""
    for one in open_audits(ctx):
        if standing_answers(ctx, one.audit):
            raise ConflictError(f"{one.title} is under way. Finish or close it before you change the unit.")
        close_audit(ctx, one.id)


def _empty_failure_groups(ctx: Context) -> None:
    """Their sizes count the other unit. They keep their causes, and the next pass of mining fills them."""
    own = col(FailureGroupRow.project_key) == ctx.project_key
    ctx.session.exec(update(FailureGroupRow).where(own).values(runs=0))
    theirs = col(GroupRunRow.group_key).in_(select(FailureGroupRow.key).where(own))
    ctx.session.exec(update(GroupRunRow).where(theirs).values(current=False))
    ctx.session.exec(delete(MiningRow).where(col(MiningRow.project_key) == ctx.project_key))


def note_turns(ctx: Context, changed: Sequence[Stored]) -> None:
    """Mark the runs that are turns, if the project counts conversations."""
    turns = [one for one in changed if one.run.conversation_id and one.run.origin != "trial"]
    # A late span may name another conversation, or a trial.
    left = {
        name
        for one in changed
        if one.before and (name := one.before.conversation_id) and name != one.run.conversation_id
    }
    if not (turns or left) or unit_name(ctx) != "conversation":
        return
    for names in chunks(left):
        wholes = update(RunRow).where(_in_project(ctx), col(RunRow.id).in_([*map(joined_id, names)]))
        ctx.session.exec(wholes.values(unjoined_since=_LONG_AGO))
    if turns:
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
    meant = known_conversations(ctx, named - find_rows(ctx, named).keys())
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
            count += join_turns(ctx, _ended(ctx, began - quiet))


def _ended(ctx: Context, by: datetime) -> Sequence[Any]:
    query = select(RunRow.conversation_id).where(_in_project(ctx), _UNJOINED)
    query = query.outerjoin(OpenTraceRow, col(OpenTraceRow.run_key) == RunRow.key)
    # A long turn goes on for as long as its spans come.
    since = func.max(func.coalesce(OpenTraceRow.extended_at, RunRow.unjoined_since))
    quiet = query.group_by(col(RunRow.conversation_id)).having(since <= by)
    return ctx.session.exec(quiet.limit(_IN_A_WRITE)).all()


def _in_project(ctx: Context) -> ColumnElement[bool]:
    return col(RunRow.project_key) == ctx.project_key
