"""Erasing runs. Their figures stay, so that rates and audits still add up."""

from sqlmodel import col, select

from core.base.workspace import Context
from core.runs.bodies import load_runs
from core.runs.features import TaskFeatures
from core.runs.model import Run
from core.runs.store import write_runs
from core.runs.summary import summarise
from db import fulltext
from db.bulk import chunks
from db.tables.runs import RunRow

_KEPT = {"id", "task_type", "tenant", "version", "model", "origin", "started_at", "duration_s", "cost_usd"}
_KEPT |= {"outcome", "guidance_ids", "explored"}
_BODIES_AT_ONCE = 200


def runs_of_user(ctx: Context, user: str) -> list[RunRow]:
    """Also the turns of their conversations that name no user."""
    in_project = select(RunRow).where(RunRow.project_key == ctx.project_key)
    named = list(ctx.session.exec(in_project.where(RunRow.user == user)))
    conversations = {row.conversation_id for row in named if row.conversation_id}
    unnamed = in_project.where(col(RunRow.user).is_(None))
    return named + [
        row
        for ids in chunks(conversations)
        for row in ctx.session.exec(unnamed.where(col(RunRow.conversation_id).in_(ids)))
    ]


def erase_runs(ctx: Context, rows: list[RunRow]) -> None:
    for some in chunks(rows, _BODIES_AT_ONCE):
        whole = load_runs(ctx, [row.key for row in some])
        stubs = {key: Run(task="[erased]", **run.model_dump(include=_KEPT)) for key, run in whole.items()}
        emptied = [
            summarise(stubs[row.key], TaskFeatures())
            | {"key": row.key, "task_type": row.task_type, "digest": None, "erased": True}
            for row in some
        ]
        write_runs(ctx, emptied, stubs, whole)
    if rows:
        fulltext.compact(ctx.session)
