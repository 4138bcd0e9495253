"""Finding experiences and prompt edits: the review queue and the library."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, Text, cast
from sqlalchemy.orm import aliased
from sqlmodel import col, func, or_, select

from core.base.workspace import Context
from core.proposals.experiences import Experience
from core.proposals.model import Revision, Status
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import fetch, select_revisions
from db.tables.proposals import ProposalRow, RevisionRow

ADVICE_KINDS = (Experience.kind, PromptEdit.kind)
_SEARCHED = ("advice", "new", "trigger_condition", "issue", "limits", "task_type", "tenant", "user", "stage")


@dataclass(frozen=True)
class LibraryFilter:
    """Which experiences to list.

    An approved experience still counts as approved while an edit of it is a candidate.
    """

    status: Status | None = None
    text: str = ""
    tenant: str | None = None
    task_type: str | None = None
    kinds: tuple[str, ...] = (Experience.kind,)


def find_experiences(
    ctx: Context, wanted: LibraryFilter, *, limit: int = 100, offset: int = 0
) -> list[Revision]:
    """The current revision of each matching experience, the most recently changed first."""
    query = _matching(ctx, wanted).order_by(col(ProposalRow.change).desc())
    return fetch(ctx, query.limit(limit).offset(offset))


def count_experiences(ctx: Context, wanted: LibraryFilter) -> int:
    return ctx.session.scalar(_matching(ctx, wanted).with_only_columns(func.count())) or 0


def count_candidates(ctx: Context) -> int:
    return count_experiences(ctx, LibraryFilter("candidate", kinds=ADVICE_KINDS))


def review_queue(
    ctx: Context, limit: int = 100, kinds: tuple[str, ...] = (Experience.kind,)
) -> list[Revision]:
    """The candidate experiences. Those that have waited longest come first."""
    waiting = _matching(ctx, LibraryFilter("candidate", kinds=kinds))
    return fetch(ctx, waiting.order_by(col(RevisionRow.key)).limit(limit))


def _matching(ctx: Context, wanted: LibraryFilter) -> Select[Any]:
    query = select_revisions(ctx).where(
        col(ProposalRow.kind).in_(wanted.kinds), col(RevisionRow.number) == ProposalRow.current
    )
    content = col(RevisionRow.content)
    if wanted.status == "approved":
        other = aliased(RevisionRow)
        approved = select(other).where(other.proposal_key == ProposalRow.key, other.status == "approved")
        query = query.where(
            or_(col(RevisionRow.status) == "candidate", col(RevisionRow.status) == "approved")
        )
        query = query.where(approved.exists())
    elif wanted.status:
        query = query.where(col(RevisionRow.status) == wanted.status)
    for name in ("tenant", "task_type"):
        if value := getattr(wanted, name):
            query = query.where(content[name].as_string() == value)
    searched = [
        col(ProposalRow.id),
        cast(content["keywords"], Text),
        *(content[n].as_string() for n in _SEARCHED),
    ]
    for word in wanted.text.split()[:20]:
        query = query.where(or_(*(part.icontains(word, autoescape=True) for part in searched)))
    return query
