"""Pairs of experiences for a person to settle: contradictions, and duplicates that people wrote."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement
from sqlalchemy.orm import aliased
from sqlmodel import col, or_, select

from core.base import history
from core.base.errors import ConflictError
from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining.library.likeness import Match, matches, newest_experiences, same_scope
from core.policies import versions
from core.proposals.experiences import Experience
from core.proposals.model import IN_PLAY, Proposal, Revision
from core.proposals.store import load_proposals, load_revisions, select_revisions
from core.runs.reasons import checked_reason
from db.columns import now
from db.tables.mining import PairRow
from db.tables.policies import VersionMemberRow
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
    proposals: tuple[Proposal, Proposal]
    found_at: datetime | None

    @property
    def stamp(self) -> str:
        """A fingerprint of both sides as they stand. Passed back as `seen`, it refuses a stale decision."""
        return digest([[one.key, one.status] for proposal in self.proposals for one in proposal.revisions])


def find_pairs(access: Access) -> None:
    """Compare what was written since the last check with the rest of the library, the oldest first."""
    with access.read() as ctx:
        if not has_unchecked(ctx):
            return
        similarity, checked, newest = Similarity.of(ctx), _checked_up_to(ctx), _newest_revision(ctx)
        in_play = select_revisions(ctx).where(
            col(ProposalRow.kind) == Experience.kind, _in_play(ctx, RevisionRow)
        )
        library = newest_experiences(ctx, in_play)
    unchecked = [one for one in library if one.revision.key > checked]
    skipped = max(len(unchecked) - _CHECKED_AT_ONCE, 0)
    found = [
        (new.revision, match)
        for place, new in enumerate(unchecked[skipped:], skipped)
        for match in matches(
            similarity,
            new.experience,
            [one for one in library[place + 1 :] if one.revision.id != new.revision.id],
        )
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

    A pair lapses when either side is rejected, retired or replaced. An edit that only waits replaces no
    approved revision, so two proposals may form several pairs, of which the oldest stands for them all.
    """
    query = select(PairRow).where(PairRow.project_key == ctx.project_key, col(PairRow.settled_at).is_(None))
    named = []
    for key in (PairRow.first_key, PairRow.second_key):
        revision, proposal = aliased(RevisionRow), aliased(ProposalRow)
        query = query.join(revision, col(revision.key) == key).where(_in_play(ctx, revision))
        query = query.join(proposal, col(proposal.key) == revision.proposal_key)
        named.append(col(proposal.id) == proposal_id)
    query = query.where(or_(*named)) if proposal_id else query
    rows = ctx.session.exec(
        query.order_by(col(PairRow.kind), col(PairRow.first_key) + col(PairRow.second_key))
    ).all()
    sides = load_revisions(ctx, {key for row in rows for key in (row.first_key, row.second_key)})
    proposals = load_proposals(ctx, {side.proposal_key for side in sides.values()})
    pairs: dict[frozenset[str], ExperiencePair] = {}
    for row in rows:
        first, second = sides[row.first_key], sides[row.second_key]
        both = proposals[first.proposal_key], proposals[second.proposal_key]
        pair = ExperiencePair(row.key, row.kind, first, second, row.why, both, row.found_at)
        pairs.setdefault(frozenset((first.id, second.id)), pair)
    return list(pairs.values())


def close_pair(ctx: Context, key: int, how: str, reason: str, seen: str | None) -> ExperiencePair:
    """Mark a pair as settled. This only records the decision, and `core.gate.settling` carries it out."""
    pair = next((one for one in open_pairs(ctx) if one.key == key), None)
    if pair is None:
        raise ConflictError(f"Pair {key} is not open. It was settled, or one side has changed.")
    if seen not in (None, pair.stamp):
        raise ConflictError(
            "Someone has decided on one of the two, or edited it, since you saw them. Look again first.",
            code="stale",
        )
    keys = [revision.key for proposal in pair.proposals for revision in proposal.revisions]
    between = col(PairRow.first_key).in_(keys), col(PairRow.second_key).in_(keys), PairRow.kind == pair.kind
    for row in ctx.session.exec(select(PairRow).where(*between, col(PairRow.settled_at).is_(None))):
        row.settled_at = now()
    summary = f"Settled the {pair.kind} of {pair.first.id} and {pair.second.id}: {how}"
    history.record(ctx, "pair", str(key), "settled", summary, reason=checked_reason(ctx, reason))
    return pair


def _in_play(ctx: Context, revision: type[RevisionRow]) -> ColumnElement[bool]:
    """Whether a revision waits for a decision, is live, or is the last of its proposal that may be served."""
    later = aliased(RevisionRow)
    replaced = select(later).where(
        later.proposal_key == revision.proposal_key,
        later.number > revision.number,
        col(later.status).in_(("approved", "suspended")),
    )
    live = select(VersionMemberRow).where(
        VersionMemberRow.version_key == versions.live_key(ctx), VersionMemberRow.revision_key == revision.key
    )
    return col(revision.status).in_(IN_PLAY) & (~replaced.exists() | live.exists())


def _keep(ctx: Context, revision: Revision, match: Match) -> None:
    keys: dict[str, Any] = {"first_key": match.known.revision.key, "second_key": revision.key}
    if ctx.session.exec(select(PairRow).filter_by(**keys)).first() is None:
        found: dict[str, Any] = {"kind": match.relation, "why": match.why, "found_at": now()}
        ctx.session.add(PairRow(project_key=ctx.project_key, **found, **keys))


def _checked_up_to(ctx: Context) -> int:
    cursor = ctx.session.get(CursorRow, (ctx.project_key, _CURSOR))
    return cursor.run_key if cursor else 0


def _newest_revision(ctx: Context) -> int:
    query = select(RevisionRow.key).join(ProposalRow).where(ProposalRow.project_key == ctx.project_key)
    return ctx.session.exec(query.order_by(col(RevisionRow.key).desc()).limit(1)).first() or 0
