"""Which proposals were built on which, and why one waits for a recheck."""

from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Any

from sqlmodel import col, delete, select

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.base.workspace import Context
from core.proposals.model import IN_PLAY, Proposal, Revision
from core.proposals.store import current_revisions, fetch, get_proposal, select_revisions
from db.bulk import chunks
from db.tables.lineage import BasisRow
from db.tables.proposals import ProposalRow, RevisionRow

MOST_SOURCES = 50
FLAGGED = "flagged"
_DOUBTING = ("suspended", FLAGGED)
_SETTLING = ("approved", "reinstated")


def build_on(ctx: Context, proposal_id: str, source_ids: Collection[str]) -> None:
    """Set what it is built on. The agent sees none of this, so it takes no new revision."""
    if len(source_ids) > MOST_SOURCES:
        raise InvalidError(f"A proposal can be built on at most {MOST_SOURCES} others.")
    built = get_proposal(ctx, proposal_id).current
    wanted = {one.proposal_key: one for one in (get_proposal(ctx, name).current for name in source_ids)}
    before = _step(ctx, [built.proposal_key], BasisRow.proposal_key, BasisRow.source_key)
    if before == wanted.keys():
        return
    above = _reach(ctx, built.proposal_key, BasisRow.source_key, BasisRow.proposal_key)
    for source in (wanted[key] for key in wanted.keys() - before):
        if source.proposal_key in {built.proposal_key, *above}:
            raise InvalidError(f"That would make {built.id} rest on itself.")
        if source.status not in IN_PLAY:
            raise ConflictError(f"{source.id} is {source.status}, so nothing can be built on it.")
    ctx.session.exec(delete(BasisRow).where(col(BasisRow.proposal_key) == built.proposal_key))
    ctx.session.add_all(BasisRow(proposal_key=built.proposal_key, source_key=key) for key in wanted)
    names = ", ".join(sorted(one.id for one in wanted.values())) or "nothing"
    summary = f"“{built.title}” is built on {names}"
    history.record(ctx, built.kind, built.id, "linked", summary, detail={"revision": built.number})


def sources(ctx: Context, revision: Revision, *, direct: bool = False) -> list[Revision]:
    """What it is built on, whatever has become of that."""
    ends = BasisRow.proposal_key, BasisRow.source_key
    key = revision.proposal_key
    return current_revisions(ctx, _step(ctx, [key], *ends) if direct else _reach(ctx, key, *ends))


def descendants(ctx: Context, revision: Revision) -> list[Revision]:
    """All that was built on it, directly or not, whatever has become of that."""
    return current_revisions(
        ctx, _reach(ctx, revision.proposal_key, BasisRow.source_key, BasisRow.proposal_key)
    )


def dependents(ctx: Context, proposal_id: str) -> list[Revision]:
    """What retiring it would send for recheck."""
    return in_play(descendants(ctx, get_proposal(ctx, proposal_id).current))


def suspended(ctx: Context) -> list[Revision]:
    """The suspended proposals of any kind. The oldest come first, and so each before what was built on it."""
    query = select_revisions(ctx).where(
        col(RevisionRow.status) == "suspended", col(RevisionRow.number) == ProposalRow.current
    )
    return fetch(ctx, query.order_by(col(ProposalRow.key)))


def in_play(revisions: Iterable[Revision]) -> list[Revision]:
    return [one for one in revisions if one.status in IN_PLAY]


def doubts(ctx: Context, proposal: Proposal) -> list[str]:
    """What has put it in doubt since it was last approved or rechecked, the latest first."""
    current = proposal.current
    if current.status not in ("candidate", "suspended"):
        return []
    past = history.entries(ctx, history.HistoryFilter(current.kind, current.id))
    unsettled = takewhile(lambda row: row.action not in _SETTLING, past)
    return [*dict.fromkeys(row.reason for row in unsettled if row.action in _DOUBTING)]


def _reach(ctx: Context, start: int, near: Any, far: Any) -> set[int]:
    found, edge = set[int](), {start}
    while edge := _step(ctx, edge, near, far) - found:
        found |= edge
    return found


def _step(ctx: Context, keys: Iterable[int], near: Any, far: Any) -> set[int]:
    return {key for some in chunks(keys) for key in ctx.session.exec(select(far).where(col(near).in_(some)))}
