"""A skill that has been found and not yet proposed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select

from core.base.workspace import Context
from core.proposals.model import Evidence, Revision
from core.proposals.store import load_revisions
from core.runs.model import Run
from core.runs.tree import TOOL_NAME
from db.bulk import chunks
from db.tables.guidance import GuidanceRow


@dataclass(frozen=True)
class Draft:
    fields: dict[str, Any]
    evidence: list[Evidence]
    built_on: list[str]


def given_to(ctx: Context, runs: Sequence[Run]) -> list[list[Revision]]:
    """For each run, the revisions that its guidance held."""
    query = select(GuidanceRow.id, GuidanceRow.given).where(GuidanceRow.project_key == ctx.project_key)
    calls = {
        call_id: given
        for ids in chunks({call_id for run in runs for call_id in run.guidance_ids or ()})
        for call_id, given in ctx.session.exec(query.where(col(GuidanceRow.id).in_(ids)))
    }
    revisions = load_revisions(ctx, {key for given in calls.values() for key in given})
    keys = ({key for call_id in run.guidance_ids or () for key in calls.get(call_id, ())} for run in runs)
    return [[revisions[key] for key in sorted(held)] for held in keys]


def in_words(name: str | None) -> str:
    """A tool's or a task type's name as words.

    It comes from runs, so one that could be a sentence is left out.
    """
    return name.replace("_", " ") if name and TOOL_NAME.fullmatch(name) else ""
