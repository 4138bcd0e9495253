"""Where approved revisions stand: served by the live version, or waiting in the draft."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Exists, Select
from sqlmodel import col, func, select

from core.base.workspace import Context
from core.guidance.always import always_given
from core.policies import versions
from core.proposals.experiences import Experience
from core.proposals.library import count_candidates
from core.proposals.model import Revision
from core.proposals.skills import Skill
from core.proposals.store import fetch, select_revisions
from db.tables.policies import DraftRevisionRow, VersionMemberRow
from db.tables.proposals import ProposalRow, RevisionRow


@dataclass(frozen=True)
class Placement:
    """Which revisions of one proposal are served and in the draft, by number."""

    served: int | None = None
    in_draft: int | None = None
    untested: bool = False  # Of the served one.
    # The live version holds it and does not allow these of its tools, so no revision is served.
    forbidden: tuple[str, ...] = ()
    # Why it is left out all the same: a merged rule replaces it, or the prompt lacks its passage.
    overridden: str = ""


@dataclass(frozen=True)
class Totals:
    candidates: int
    served: int
    in_draft: int
    live: str | None


def placements(ctx: Context, proposal_ids: Collection[str]) -> dict[str, Placement]:
    approved = _approved(ctx).where(col(ProposalRow.id).in_(proposal_ids))
    served, waiting = (
        {revision.id: revision for revision in fetch(ctx, approved.where(place))} for place in _places(ctx)
    )
    allowed = versions.live_policy(ctx).tools
    tenants = {one.content["tenant"] for one in served.values() if one.content["mandatory"]}
    unserved = {key: why for tenant in tenants for key, why in always_given(ctx, tenant).unserved.items()}
    return {name: _placement(served.get(name), waiting.get(name), allowed, unserved) for name in proposal_ids}


def totals(ctx: Context) -> Totals:
    counting = _approved(ctx).where(col(ProposalRow.kind) == Experience.kind).with_only_columns(func.count())
    served, waiting = (ctx.session.scalar(counting.where(place)) or 0 for place in _places(ctx))
    return Totals(count_candidates(ctx), served, waiting, versions.live_label(ctx))


def _placement(
    held: Revision | None, waiting: Revision | None, allowed: list[str] | None, unserved: dict[int, str]
) -> Placement:
    in_draft = waiting.number if waiting else None
    if held and held.key in unserved:
        return Placement(None, in_draft, overridden=unserved[held.key])
    if held and held.kind == Skill.kind and (tools := Skill.parse(held.content).tools_beyond(allowed)):
        return Placement(None, in_draft, forbidden=tuple(tools))
    return Placement(held.number, in_draft, held.untested) if held else Placement(None, in_draft)


def _approved(ctx: Context) -> Select[Any]:
    return select_revisions(ctx).where(col(RevisionRow.status) == "approved")


def _places(ctx: Context) -> tuple[Exists, Exists]:
    live = select(VersionMemberRow).where(
        VersionMemberRow.version_key == versions.live_key(ctx),
        VersionMemberRow.revision_key == RevisionRow.key,
    )
    draft = select(DraftRevisionRow).where(
        DraftRevisionRow.project_key == ctx.project_key,
        DraftRevisionRow.proposal_key == RevisionRow.proposal_key,
        DraftRevisionRow.revision_key == RevisionRow.key,
    )
    return live.exists(), draft.exists()
