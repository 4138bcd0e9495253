"""Pairs of experiences for a person to settle: contradictions, and duplicates that people wrote."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import col, or_, select

from core.base import history
from core.base.errors import ConflictError
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining.library.likeness import Match, known_experiences, matches, same_scope
from core.proposals.model import IN_PLAY, Revision
from core.proposals.store import load_revisions
from core.runs.reasons import checked_reason
from db.columns import now
from db.tables.mining import PairRow
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import CursorRow

_CURSOR = "pairs"
_CHECKED_AT_ONCE = 200


@dataclass(frozen=True)
class ExperiencePair:
    key: int
    kind: str
    first: Revision
    second: Revision
    why: str


def find_pairs(access: Access) -> None:
    """Compare what was written since the last check with the rest of the library, the oldest first."""
    with access.read() as ctx:
        if not has_unchecked(ctx):
            return
        similarity, checked, newest = Similarity.of(ctx), _checked_up_to(ctx), _newest_revision(ctx)
        library = [one for one in known_experiences(ctx) if one.revision.status in IN_PLAY]
    unchecked = [one for one in library if one.revision.key > checked]
    skipped = max(len(unchecked) - _CHECKED_AT_ONCE, 0)
    found = [
        (new.revision, match)
        for place, new in enumerate(unchecked[skipped:], skipped)
        for match in matches(similarity, new.experience, library[place + 1 :])
        if match.relation == "contradiction" or same_scope(new.experience, match.known.experience)
    ]
    with access.write() as ctx:
        for revision, match in found:
            _keep(ctx, revision, match)
        reached = unchecked[skipped].revision.key if skipped else newest
        ctx.session.merge(CursorRow(project_key=ctx.project_key, purpose=_CURSOR, run_key=reached))


def has_unchecked(ctx: Context) -> bool:
    return _newest_revision(ctx) > _checked_up_to(ctx)


def open_pairs(ctx: Context, proposal_id: str | None = None) -> list[ExperiencePair]:
    """The unsettled pairs, contradictions first.

    A pair lapses when either side is edited, rejected or retired.
    """
    query = select(PairRow).where(PairRow.project_key == ctx.project_key, col(PairRow.settled_at).is_(None))
    named = []
    for key in (PairRow.first_key, PairRow.second_key):
        revision, proposal = aliased(RevisionRow), aliased(ProposalRow)
        query = query.join(revision, col(revision.key) == key)
        query = query.join(proposal, col(proposal.key) == revision.proposal_key)
        query = query.where(col(revision.status).in_(IN_PLAY), revision.number == proposal.current)
        named.append(col(proposal.id) == proposal_id)
    query = query.where(or_(*named)) if proposal_id else query
    rows = ctx.session.exec(query.order_by(col(PairRow.kind), col(PairRow.key))).all()
    sides = load_revisions(ctx, {key for row in rows for key in (row.first_key, row.second_key)})
    return [
        ExperiencePair(row.key, row.kind, sides[row.first_key], sides[row.second_key], row.why)
        for row in rows
    ]


def close_pair(ctx: Context, key: int, how: str, reason: str) -> ExperiencePair:
    """Mark a pair as settled. This only records the decision, and `core.gate.settling` carries it out."""
    pair = next((one for one in open_pairs(ctx) if one.key == key), None)
    if pair is None:
        raise ConflictError(f"Pair {key} is not open. It was settled, or one side has changed.")
    ctx.session.get_one(PairRow, key).settled_at = now()
    summary = f"Settled the {pair.kind} of {pair.first.id} and {pair.second.id}: {how}"
    history.record(ctx, "pair", str(key), "settled", summary, reason=checked_reason(ctx, reason))
    return pair


def _keep(ctx: Context, revision: Revision, match: Match) -> None:
    keys: dict[str, Any] = {"first_key": match.known.revision.key, "second_key": revision.key}
    if ctx.session.exec(select(PairRow).filter_by(**keys)).first() is None:
        ctx.session.add(PairRow(project_key=ctx.project_key, kind=match.relation, why=match.why, **keys))


def _checked_up_to(ctx: Context) -> int:
    cursor = ctx.session.get(CursorRow, (ctx.project_key, _CURSOR))
    return cursor.run_key if cursor else 0


def _newest_revision(ctx: Context) -> int:
    query = select(RevisionRow.key).join(ProposalRow).where(ProposalRow.project_key == ctx.project_key)
    return ctx.session.exec(query.order_by(col(RevisionRow.key).desc()).limit(1)).first() or 0
