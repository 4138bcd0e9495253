"""Erasing runs. Their figures stay, so that rates and audits still add up."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlmodel import col, select

from core.base.text import digest
from core.base.workspace import Context
from core.runs.bodies import load_runs
from core.runs.model import Run
from core.runs.open_traces import close_traces
from core.runs.store import in_any_cohort, write_runs
from core.runs.turns import tenant_of
from db.bulk import chunks
from db.tables.guidance import GuidanceRow
from db.tables.runs import RunRow

ERASED = "[erased]"

_KEPT = {"id", "task_id", "task_type", "tenant", "version", "model", "origin", "started_at", "duration_s"}
_KEPT |= {"cost_usd", "cost_is_estimate", "outcome", "guidance_ids", "explored"}
_EMPTIED: dict[str, Any] = {
    "task": ERASED,
    "user": None,
    "features": {},
    "tool_use": {},
    "digest": None,
    "erased": True,
}
_BODIES_AT_ONCE = 200


def runs_of_user(ctx: Context, user: str, also: Iterable[int] = ()) -> list[RunRow]:
    """A user's runs and those keyed in `also`, with their conversations."""
    in_project = select(RunRow).where(RunRow.project_key == ctx.project_key)
    named = list(ctx.session.exec(in_project.where(in_any_cohort(ctx), RunRow.user == user)))
    for keys in chunks(also):
        named += ctx.session.exec(in_project.where(col(RunRow.key).in_(keys)))
    return with_their_conversations(ctx, named)


def with_their_conversations(ctx: Context, named: Collection[RunRow]) -> list[RunRow]:
    """These runs, their conversations' own rows, and the turns of those that name no user."""
    in_project = select(RunRow).where(RunRow.project_key == ctx.project_key)
    by_name: defaultdict[str | None, list[RunRow]] = defaultdict(list)
    for ids in chunks({row.conversation_id for row in named if row.conversation_id}):
        for row in ctx.session.exec(in_project.where(col(RunRow.conversation_id).in_(ids))):
            by_name[row.conversation_id].append(row)
    found = {row.key: row for row in named}
    for rows in by_name.values():
        # Tenants may use the same ids.
        first = tenant_of(rows)
        own = {row.tenant or first for row in rows if row.key in found}
        unnamed = [row for row in rows if row.user is None or row.turns is not None]
        found |= {row.key: row for row in unnamed if (row.tenant or first) in own}
    return list(found.values())


def tenants_by_conversation(rows: Iterable[RunRow | GuidanceRow]) -> dict[str, set[str]]:
    """For each of these rows' conversations, the tenants that its calls and cases may name. "" is none."""
    tenants: dict[str, set[str]] = {}
    for row in rows:
        if row.conversation_id:
            tenants.setdefault(row.conversation_id, {""}).add(row.tenant or "")
    return tenants


def known_conversations(ctx: Context, names: Iterable[str]) -> dict[str, bool]:
    """For each of these that is a conversation's id, whether `forget` has erased every turn of it."""
    query = select(RunRow.conversation_id).where(RunRow.project_key == ctx.project_key).distinct()
    erased_as = {name: digest(name) for name in names}
    stored = {
        name
        for some in chunks([*erased_as, *erased_as.values()])
        for name in ctx.session.exec(query.where(col(RunRow.conversation_id).in_(some)))
    }
    return {name: name not in stored for name, erased in erased_as.items() if {name, erased} & stored}


def erased_among(ctx: Context, run_ids: Iterable[str]) -> set[str]:
    query = select(RunRow.id).where(RunRow.project_key == ctx.project_key, RunRow.erased)
    return {id for ids in chunks(run_ids) for id in ctx.session.exec(query.where(col(RunRow.id).in_(ids)))}


def erase_runs(ctx: Context, rows: list[RunRow]) -> None:
    """Empty the runs. Their words leave the files only with `fulltext.compact` and a scrub."""
    for some in chunks(rows, _BODIES_AT_ONCE):
        whole = load_runs(ctx, [row.key for row in some], as_stored=True)
        close_traces(ctx, whole)
        stubs = {key: _stub(run) for key, run in whole.items()}
        emptied = [
            _EMPTIED | {"key": key, "conversation_id": stub.conversation_id} for key, stub in stubs.items()
        ]
        write_runs(ctx, emptied, stubs, whole)


def _stub(run: Run) -> Run:
    # Turns of one conversation still count as one cluster, but its id may be the customer's.
    conversation = run.conversation_id and digest(run.conversation_id)
    return Run(task=ERASED, conversation_id=conversation, **run.model_dump(include=_KEPT))
