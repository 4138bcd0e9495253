"""Writing the rows of ended conversations, many in the same few statements."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select, update

from core.base.workspace import Context
from core.guidance.exposures import record_exposures
from core.runs.bodies import find_rows, load_runs
from core.runs.conversation import MOST_TURNS
from core.runs.features import TaskFeatures
from core.runs.joined_record import joined_run
from core.runs.model import Run
from core.runs.store import Stored, cohort_of, new_keys, write_runs
from core.runs.summary import summarise
from core.runs.turns import tenant_of
from core.runs.units import joined_id
from core.scoring.series import refresh_observations
from db.bulk import chunks
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

_MOVED = "[Its turns belong to another conversation, or to a trial.]"
_NAMING = {"id", "conversation_id", "tenant", "origin", "started_at"}


@dataclass(frozen=True)
class _Conversation:
    name: str
    # Its row, if it has ended before.
    row: RunRow | None
    turns: list[RunRow]
    # Runs that have its id, but count each by itself.
    strangers: list[RunRow]

    @property
    def run_id(self) -> str:
        return self.row.id if self.row else joined_id(self.name)


def join_turns(ctx: Context, names: Sequence[str]) -> int:
    """Write the rows of these conversations, and return how many have a turn that counts."""
    found = _conversations(ctx, names)
    its = update(RunRow).where(
        col(RunRow.project_key) == ctx.project_key, col(RunRow.conversation_id).in_(names)
    )
    ctx.session.exec(its.where(col(RunRow.unjoined_since).is_not(None)).values(unjoined_since=None))
    alone = {row.id: row.key for one in found for row in one.strangers if row.other_unit}
    for keys in chunks(alone.values()):
        ctx.session.exec(update(RunRow).where(col(RunRow.key).in_(keys)).values(other_unit=False))
    joined = [one for one in found if one.turns]
    # A conversation is erased with any of its turns, and must not come back from the others.
    stored = _store(ctx, [one for one in joined if not (one.row and one.row.erased)])
    record_exposures(ctx, stored)
    left = [one.row for one in found if one.row and not (one.turns or one.row.erased)]
    _empty(ctx, left)
    _adopt_scores(ctx, joined)
    keys_of = {one.run_id: one.row.key for one in found if one.row}
    refresh_observations(ctx, alone | keys_of | {str(one.run.id): one.key for one in stored})
    return len(joined)


def _conversations(ctx: Context, names: Collection[str]) -> list[_Conversation]:
    query = select(RunRow).where(
        RunRow.project_key == ctx.project_key, col(RunRow.conversation_id).in_(names)
    )
    query = query.where(RunRow.origin != "trial", RunRow.in_sight()).execution_options(populate_existing=True)
    by_name: defaultdict[str, list[RunRow]] = defaultdict(list)
    for row in sorted(ctx.session.exec(query), key=lambda row: (row.started_at, row.key)):
        by_name[str(row.conversation_id)].append(row)
    taken = find_rows(ctx, map(joined_id, by_name))
    return [_sorted_out(name, rows, joined_id(name) in taken) for name, rows in by_name.items()]


def _sorted_out(name: str, rows: list[RunRow], id_is_taken: bool) -> _Conversation:
    whole = next((row for row in rows if row.turns is not None), None)
    sent = [row for row in rows if row.turns is None]
    if id_is_taken and whole is None:  # By a forgotten conversation, whose row no longer bears its name.
        return _Conversation(name, None, [], sent)
    # Nothing is grouped across tenants.
    own = None, tenant_of(rows)
    turns, strangers = ([row for row in sent if (row.tenant in own) == is_own] for is_own in (True, False))
    return _Conversation(name, whole, turns, strangers)


def _store(ctx: Context, conversations: list[_Conversation]) -> list[Stored]:
    earlier = load_runs(ctx, [one.row.key for one in conversations if one.row])
    rules, keys = TaskFeatures.load(ctx), new_keys(ctx, sum(one.row is None for one in conversations))
    stored, rows = [], []
    for one in conversations:
        key = one.row.key if one.row else next(keys)
        run = _record(ctx, one)
        stored.append(Stored(key, run, None, one.turns[0].started_at, earlier.get(key)))
        place = {"key": key, "cohort": cohort_of(key), "project_key": ctx.project_key}
        rows.append(_summary(run, one.turns, rules) | place)
    write_runs(ctx, rows, {one.key: one.run for one in stored}, earlier)
    return stored


def _empty(ctx: Context, rows: list[RunRow]) -> None:
    """Blank the conversations that have lost all their turns. Their rows stay, as scores may name them."""
    earlier, rules = load_runs(ctx, [row.key for row in rows]), TaskFeatures.load(ctx)
    blank = {key: Run(task=_MOVED, **run.model_dump(include=_NAMING)) for key, run in earlier.items()}
    uncounted = {"turns": 0, "other_unit": True}
    write_runs(
        ctx, [summarise(run, rules) | uncounted | {"key": key} for key, run in blank.items()], blank, earlier
    )


def _record(ctx: Context, conversation: _Conversation) -> Run:
    """The conversation's record. Its totals are of every turn, even if it is too long to hold them all."""
    turns = conversation.turns
    kept = [turns[0], *turns[1:][1 - MOST_TURNS :]]
    bodies = load_runs(ctx, [row.key for row in kept])
    run = joined_run(conversation.run_id, [bodies[row.key] for row in kept])
    run.started_at = turns[0].started_at
    run.cost_is_estimate = any(row.cost_is_estimate for row in turns) or None
    for name in ("duration_s", "cost_usd"):
        known = [value for row in turns if (value := getattr(row, name)) is not None]
        setattr(run, name, sum(known) if known else None)
    if omitted := len(turns) - len(kept):
        run.reading_gap = f"{omitted:,} turns after the first are left out. {run.reading_gap or ''}".strip()
    return run


def _summary(run: Run, turns: list[RunRow], rules: TaskFeatures) -> dict[str, Any]:
    row = summarise(run, rules) | {
        "started_at": run.started_at,
        "turns": len(turns),
        "other_unit": False,
        "erased": turns[0].erased,
    }
    # The record holds neither the attributes that these are counted by, nor a type that a model gave.
    row |= {name: sum(getattr(turn, name) for turn in turns) for name in ("reflections", "recoveries")}
    row["task_type"] = row["task_type"] or next((turn.task_type for turn in turns if turn.task_type), None)
    return row


def _adopt_scores(ctx: Context, conversations: list[_Conversation]) -> None:
    """File under each conversation the scores that gave its id as a run's, if no run has that id."""
    ids = {one.name: one.run_id for one in conversations}
    waiting = col(ScoreRow.project_key) == ctx.project_key, col(ScoreRow.filed_under) == AHEAD_OF_RUN
    named = set(ctx.session.exec(select(ScoreRow.run_id).where(*waiting, col(ScoreRow.run_id).in_(ids))))
    for name in named - find_rows(ctx, named).keys():
        its = update(ScoreRow).where(*waiting, col(ScoreRow.run_id) == name)
        ctx.session.exec(its.values(run_id=ids[name], conversation_id=name))
