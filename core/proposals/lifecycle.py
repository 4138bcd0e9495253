"""The life cycle that every kind of proposal shares.

    candidate -> approved -> retired
        |          | ^          ^
        v          v |          |
    rejected     suspended -----+

An edit or a restore adds a candidate revision. These functions only move a status. What may be approved
is decided in `core.gate.review`, which also changes the draft.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlmodel import col, update

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.figures import moment
from core.base.text import digest, opening
from core.base.workspace import Context
from core.proposals import lineage
from core.proposals.model import Content, Evidence, Proposal, Revision, Status, Target
from core.proposals.store import evidence_of, find_proposal, get_proposal, last_change
from core.runs.bodies import find_rows, get_run
from core.runs.concealment import refuse_concealed
from core.runs.reasons import LONGEST_REASON, checked_reason
from core.runs.redaction import Redactor
from core.runs.tree import nodes
from db.columns import now
from db.tables.proposals import EvidenceRow, ProposalRow, RevisionRow

MOST_EVIDENCE = 200
_NEED_A_REASON = ("approved", "retired", "suspended", "reinstated")
# By the status and the decision that it rules out.
_INSTEAD = {
    ("approved", "approved"): "If no version serves it yet, release the draft.",
    ("approved", "rejected"): "Retire it to stop serving it.",
    ("candidate", "retired"): "Reject it instead.",
    ("suspended", "approved"): "Reinstate it instead.",
    ("retired", "approved"): "Restore it first.",
    ("rejected", "approved"): "Restore it first.",
}


def propose(ctx: Context, content: Content, evidence: Sequence[Evidence] = ()) -> Revision:
    """Store a new proposal as a candidate.

    The content decides the id, so proposing it again only adds to the evidence of the first. If that one
    has since been edited to say something else, this is a new proposal.
    """
    content = content.redacted(Redactor.of(ctx))
    said: object = content.model_dump(mode="json", exclude_defaults=True)
    while known := find_proposal(ctx, proposal_id := f"{content.kind[:3]}-{digest(said)[:10]}"):
        for revision in (known.current, *known.standing[-1:]):
            if len(known.revisions) == 1 or type(content).model_validate(revision.content) == content:
                return add_evidence(ctx, revision, evidence)
        said = [said]
    row = ProposalRow(project_key=ctx.project_key, id=proposal_id, kind=content.kind)
    ctx.session.add(row)
    ctx.session.flush()
    _link(ctx, _add_revision(ctx, row.key, 1, content.title, content.model_dump(mode="json")), evidence)
    return _conclude(ctx, proposal_id, 1, "proposed", "")


def edit(
    ctx: Context,
    target: Target,
    content: Content,
    evidence: Sequence[Evidence] | None = None,
    reason: str = "",
) -> Revision:
    """Add a candidate revision with this content.

    The evidence carries over unless it is given. An edit that changes nothing adds no revision.
    """
    proposal = as_seen(ctx, target)
    current = proposal.current
    content = content.redacted(Redactor.of(ctx))
    fields, linked = content.model_dump(mode="json"), evidence_of(ctx, [current.key])[current.key]
    evidence = linked if evidence is None else evidence
    if fields == current.content and set(evidence) == set(linked):
        return current
    _set_status(ctx, proposal.having("candidate"), "rejected")
    number = len(proposal.revisions) + 1
    _link(ctx, _add_revision(ctx, current.proposal_key, number, content.title, fields), evidence, linked)
    return _conclude(ctx, target.id, number, "edited", reason)


def restore(ctx: Context, target: Target, reason: str = "", *, edit: int | None = None) -> Revision:
    """Put the text of a retired or rejected proposal up for review again, or that of a rejected edit.

    `edit` is that edit's revision. Beside a revision that stands, it is by default the latest edit.
    """
    proposal = as_seen(ctx, target)
    restored = proposal.current
    if edit is None and restored.status not in ("retired", "rejected"):
        if (restored := proposal.revisions[-1]).status != "rejected":
            raise _refusal(ctx, proposal.current, "restored")
    elif edit is not None:
        if not (found := [one for one in proposal.having("rejected") if one.number == edit]):
            raise NotFoundError(f"{target.id} has no rejected revision {edit}.")
        [restored] = found
    _set_status(ctx, proposal.having("candidate"), "rejected")
    number, linked = len(proposal.revisions) + 1, evidence_of(ctx, [restored.key])[restored.key]
    added = _add_revision(ctx, restored.proposal_key, number, restored.title, restored.content)
    _link(ctx, added, linked, linked)
    return _conclude(ctx, target.id, number, "restored", reason)


def approve(
    ctx: Context, target: Target, reason: str, *, tested: bool = False, joint_trial: int | None = None
) -> Revision:
    """Store an approval that the gate has allowed. Unless `tested`, it is marked as untested for good."""
    approved = _move_current(ctx, target, "candidate", "approved", "approved", reason)
    row = update(RevisionRow).where(col(RevisionRow.key) == approved.key)
    ctx.session.exec(row.values(untested=not tested, joint_trial=joint_trial))
    return replace(approved, untested=not tested)


def mark_untested(ctx: Context, revision: Revision, reason: str) -> None:
    ctx.session.exec(update(RevisionRow).where(col(RevisionRow.key) == revision.key).values(untested=True))
    _conclude(ctx, revision.id, revision.number, "marked as untested", reason)


def reject(ctx: Context, target: Target, reason: str = "") -> Revision:
    return _move_current(ctx, target, "candidate", "rejected", "rejected", reason)


def retire(ctx: Context, target: Target, reason: str) -> Revision:
    """Retire a proposal for good, and close any pending edit.

    Older revisions are retired too, since a rollback could bring them back.
    """
    proposal = as_seen(ctx, target)
    if not proposal.standing:
        raise _refusal(ctx, proposal.current, "retired")
    _set_status(ctx, proposal.standing, "retired")
    _set_status(ctx, proposal.having("candidate"), "rejected")
    retired = _conclude(ctx, target.id, proposal.standing[-1].number, "retired", reason)
    why = f"It is built on the {retired.kind} “{retired.title}”, which was retired."
    send_for_recheck(ctx, lineage.dependents(ctx, target.id), why)
    return retired


def send_for_recheck(ctx: Context, revisions: Sequence[Revision], reason: str) -> list[Revision]:
    """Ask a person to recheck these proposals.

    What is approved is suspended. What waits for a person already is flagged, so that they know.
    """
    reason = opening(reason, LONGEST_REASON)
    return [
        suspend(ctx, Target(one.id), reason)
        if get_proposal(ctx, one.id).having("approved")
        else _conclude(ctx, one.id, one.number, lineage.FLAGGED, reason)
        for one in revisions
    ]


def suspend(ctx: Context, target: Target, reason: str) -> Revision:
    """Stop serving every approved revision until a recheck."""
    proposal = as_seen(ctx, target)
    if not (approved := proposal.having("approved")):
        raise _refusal(ctx, proposal.current, "suspended")
    _set_status(ctx, approved, "suspended")
    return _conclude(ctx, target.id, approved[-1].number, "suspended", reason)


def reinstate(ctx: Context, target: Target, reason: str) -> Revision:
    """Approve a suspended revision again after a recheck.

    Older revisions stay suspended, since nobody checked those.
    """
    return _move_current(ctx, target, "suspended", "approved", "reinstated", reason)


def as_seen(ctx: Context, target: Target) -> Proposal:
    """The proposal, unless someone changed it after the caller looked."""
    proposal = get_proposal(ctx, target.id)
    current = proposal.current
    if target.revision not in (None, current.number) or target.status not in (None, current.status):
        raise ConflictError(f"{_last_act(ctx, current)} Look at it again before you decide.", code="stale")
    return proposal


def _move_current(
    ctx: Context, target: Target, start: Status, end: Status, action: str, reason: str
) -> Revision:
    ctx.require("review")
    current = as_seen(ctx, target).current
    if current.status != start:
        raise _refusal(ctx, current, action)
    _set_status(ctx, [current], end)
    return _conclude(ctx, target.id, current.number, action, reason)


def _refusal(ctx: Context, current: Revision, action: str) -> ConflictError:
    state = "a candidate" if current.status == "candidate" else current.status
    why = f"It is already {state}." if state == action else f"It is {state}, so it cannot be {action} now."
    instead = _INSTEAD.get((current.status, action), "")
    return ConflictError(f"{_last_act(ctx, current)} {why} {instead}".strip(), code="wrong_status")


def _last_act(ctx: Context, current: Revision) -> str:
    [last] = history.entries(ctx, history.HistoryFilter(current.kind, current.id), limit=1)
    return f"{last.actor} {last.action} “{current.title}” at {moment(last.at)} UTC."


def _add_revision(
    ctx: Context, proposal_key: int, number: int, title: str, content: dict[str, object]
) -> int:
    row = RevisionRow(
        proposal_key=proposal_key,
        number=number,
        status="candidate",
        title=title,
        content=content,
        created_by=ctx.actor,
    )
    ctx.session.add(row)
    ctx.session.flush()
    return row.key


def _set_status(ctx: Context, revisions: Sequence[Revision], status: Status) -> None:
    if revisions:
        chosen = update(RevisionRow).where(col(RevisionRow.key).in_([one.key for one in revisions]))
        ctx.session.exec(chosen.values(status=status, decided_at=now(), decided_by=ctx.actor))


def add_evidence(ctx: Context, revision: Revision, evidence: Sequence[Evidence]) -> Revision:
    linked = evidence_of(ctx, [revision.key])[revision.key]
    if not (added := [one for one in evidence if one not in linked]):
        return revision
    _check_count({*linked, *added})
    _link(ctx, revision.key, added)
    return _conclude(ctx, revision.id, revision.number, "added evidence to", "")


def _link(
    ctx: Context, revision_key: int, evidence: Sequence[Evidence], checked: Iterable[Evidence] = ()
) -> None:
    """Check the evidence, and link it to a revision.

    Links that were `checked` for an earlier revision hold. So does a step of a run since erased.
    """
    links = dict.fromkeys(evidence)
    _check_count(set(links))
    new = [one for one in links if one not in checked]
    stored = find_rows(ctx, (one.run_id for one in new))
    for one in new:
        if one.run_id not in stored:
            raise NotFoundError(f"This project has no run {one.run_id} to use as evidence.")
        refuse_concealed(ctx, row := stored[one.run_id])
        if one.step and not row.erased and one.step not in {n.ref for n in nodes(get_run(ctx, row.id))}:
            raise NotFoundError(f"Run {one.run_id} has no step {one.step}.")
    ctx.session.add_all(EvidenceRow(revision_key=revision_key, **dict(one)) for one in links)


def _check_count(evidence: set[Evidence]) -> None:
    if len(evidence) > MOST_EVIDENCE:
        raise InvalidError(f"Link at most {MOST_EVIDENCE} runs as evidence.")


def _conclude(ctx: Context, proposal_id: str, number: int, action: str, reason: str) -> Revision:
    """What follows every change: mark the proposal as changed, and write the history."""
    proposal = get_proposal(ctx, proposal_id)
    revision = proposal.revisions[number - 1]
    row = update(ProposalRow).where(col(ProposalRow.key) == revision.proposal_key)
    ctx.session.exec(row.values(current=proposal.current.number, change=last_change(ctx) + 1))
    summary = f"{action.capitalize()} “{revision.title}”" + (f", revision {number}" if number > 1 else "")
    reason = checked_reason(ctx, reason, required=action in _NEED_A_REASON)
    history.record(
        ctx, revision.kind, proposal_id, action, summary, reason=reason, detail={"revision": number}
    )
    return revision
