"""Reading proposals, their revisions and their evidence."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from sqlalchemy import Select, select
from sqlmodel import col, func

from core.base.errors import NotFoundError
from core.base.workspace import Context, Workspace
from core.proposals.model import Evidence, Proposal, Revision
from db.bulk import chunks, table_of
from db.tables.base import ProjectRow
from db.tables.proposals import EvidenceRow, ProposalRow, RevisionRow


def select_revisions(ctx: Context) -> Select[Any]:
    """The project's revisions, to narrow and hand to `fetch`."""
    revisions, proposals = table_of(RevisionRow), table_of(ProposalRow)
    named = dict(proposals.c.items()) | dict(revisions.c.items())
    columns: list[Any] = [named[field.name] for field in fields(Revision)]
    return select(*columns).join_from(proposals, revisions).where(proposals.c.project_key == ctx.project_key)


def fetch(ctx: Context, query: Select[Any]) -> list[Revision]:
    ctx.session.flush()
    rows: Iterable[Any] = ctx.session.connection().execute(query)
    return [Revision(*row) for row in rows]


def get_proposal(ctx: Context, proposal_id: str, kind: str | None = None) -> Proposal:
    found = find_proposal(ctx, proposal_id)
    if found is None or kind not in (None, found.current.kind):
        raise NotFoundError(
            f"This project has {f'no {kind}' if kind else 'nothing'} with the id {proposal_id}."
        )
    return found


def find_proposal(ctx: Context, proposal_id: str) -> Proposal | None:
    query = select_revisions(ctx).where(col(ProposalRow.id) == proposal_id).order_by(col(RevisionRow.number))
    revisions = fetch(ctx, query)
    return Proposal(tuple(revisions)) if revisions else None


def load_proposals(ctx: Context, proposal_keys: Iterable[int]) -> dict[int, Proposal]:
    query, found = select_revisions(ctx).order_by(col(RevisionRow.number)), defaultdict(list)
    for some in chunks(proposal_keys):
        for revision in fetch(ctx, query.where(col(ProposalRow.key).in_(some))):
            found[revision.proposal_key].append(revision)
    return {key: Proposal(tuple(revisions)) for key, revisions in found.items()}


def load_revisions(ctx: Context, keys: Iterable[int]) -> dict[int, Revision]:
    return {
        revision.key: revision
        for some in chunks(keys)
        for revision in fetch(ctx, select_revisions(ctx).where(col(RevisionRow.key).in_(some)))
    }


def current_revisions(ctx: Context, proposal_keys: Iterable[int]) -> list[Revision]:
    """The revision that stands for each proposal, the oldest proposal first."""
    current = select_revisions(ctx).where(col(RevisionRow.number) == ProposalRow.current)
    in_order = current.order_by(col(ProposalRow.key))
    return [
        revision
        for some in chunks(sorted(proposal_keys))
        for revision in fetch(ctx, in_order.where(col(ProposalRow.key).in_(some)))
    ]


def evidence_of(ctx: Context, revision_keys: Iterable[int]) -> defaultdict[int, list[Evidence]]:
    found: defaultdict[int, list[Evidence]] = defaultdict(list)
    query = select(EvidenceRow).order_by(col(EvidenceRow.key))
    for keys in chunks(revision_keys):
        for row in ctx.session.scalars(query.where(col(EvidenceRow.revision_key).in_(keys))):
            found[row.revision_key].append(Evidence(run_id=row.run_id, step=row.step))
    return found


def projects_with_approved(workspace: Workspace) -> list[str]:
    approved = select(ProposalRow).join(RevisionRow).where(col(RevisionRow.status) == "approved")
    has_any = approved.where(col(ProposalRow.project_key) == ProjectRow.key).exists()
    with workspace.read() as session:
        return list(session.scalars(select(col(ProjectRow.name)).where(has_any)))


def last_change(ctx: Context) -> int:
    """A number that rises whenever a proposal of the project is written or decided on."""
    query = select(func.max(ProposalRow.change)).where(col(ProposalRow.project_key) == ctx.project_key)
    return ctx.session.scalar(query) or 0


def mandatory_among(ctx: Context, revision_keys: Iterable[int]) -> list[Revision]:
    """Those of these revisions that are served without being retrieved, the oldest first."""
    query = select_revisions(ctx).where(col(RevisionRow.content)["mandatory"].as_boolean())
    found = (fetch(ctx, query.where(col(RevisionRow.key).in_(keys))) for keys in chunks(revision_keys))
    return sorted((one for some in found for one in some), key=lambda one: one.key)
