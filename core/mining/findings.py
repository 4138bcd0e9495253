"""What becomes of a drafted remedy: proposed, merged into what is there, or dropped with a reason."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import col, select

from core.base.errors import ConflictError
from core.base.rows import own_row
from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.always import AlwaysGiven, always_given, content_of, size_of
from core.guidance.similarity import Similarity
from core.mining.groups import Group, all_groups, surviving
from core.mining.library import merging
from core.mining.library.likeness import Known, known_experiences, matches, same_scope
from core.mining.remedies.sources import Remedy
from core.mining.screening import Drop
from core.policies.taken_back import taken_back
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import IN_PLAY, Content, Evidence, Proposal, Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.skills import Skill
from core.proposals.store import evidence_of, fetch, get_proposal, last_change, select_revisions
from core.runs.redaction import Redactor
from db.tables.mining import FindingRow
from db.tables.proposals import ProposalRow, RevisionRow

MinedAdvice = FindingRow  # For pages, which may not import the tables.
Finding = MinedAdvice  # Its released name.
Screen = Callable[[Remedy, Similarity], Drop | None]


@dataclass(frozen=True)
class Disposition:
    remedy: Remedy
    drop: Drop | None = None
    merge_into: str | None = None


@contextmanager
def weighing(
    access: Access, remedies: Sequence[Remedy], screen: Screen
) -> Iterator[tuple[Context, list[Disposition]]]:
    """Decide whether each remedy is to be proposed, merged or dropped, and open a write for `carry_out`.

    Deciding embeds and may ask a model, so it comes before the write, and again if a proposal changed.
    """
    while True:
        with access.read() as ctx:
            change = last_change(ctx)
        verdicts = _weigh(access, remedies, screen)
        with access.write() as ctx:
            if last_change(ctx) == change:
                yield ctx, verdicts
                return


def _weigh(access: Access, remedies: Sequence[Remedy], screen: Screen) -> list[Disposition]:
    with access.read() as ctx:
        similarity, library, undone = Similarity.of(ctx), known_experiences(ctx), taken_back(ctx)
    rolled_back = {one.revision.id for one in library if undone.content(one.revision.content)}
    return [
        Disposition(one, drop)
        if (drop := screen(one, similarity))
        else _against_library(one, library, rolled_back, similarity)
        for one in remedies
    ]


def carry_out(ctx: Context, group: Group, verdicts: Iterable[Disposition]) -> list[MinedAdvice]:
    """Propose, merge or drop each remedy, and record what became of it.

    What this group has yielded before is not stored again.
    """
    seen = set(ctx.session.exec(select(MinedAdvice.digest).where(MinedAdvice.group_key == group.key)))
    findings, rewritten = [], False
    for verdict in verdicts:
        remedy = verdict.remedy
        content = remedy.content.redacted(Redactor.of(ctx))
        evidence = list(remedy.evidence) or [one.evidence for one in remedy.cause.failures]
        earlier = remedy.cause.remedy if not rewritten else None
        drop = verdict.drop or _without_room(ctx, group.tenant, content, earlier)
        fields = content.model_dump(mode="json")
        told = fields | {"issue": ""}
        if (fingerprint := digest(told | {"examples": []} if drop else told)) in seen:
            continue
        seen.add(fingerprint)
        finding = MinedAdvice(
            project_key=ctx.project_key, group_key=group.key, digest=fingerprint, fate="proposed"
        )
        finding.content, finding.evidence = fields, [link.model_dump() for link in evidence]
        reason = f"Mined from failure group {group.key}"
        if drop:
            finding.fate, finding.reason, finding.detail = "dropped", drop.reason, drop.detail
            finding.proposal_id = drop.proposal_id
        elif verdict.merge_into and isinstance(content, Experience):
            finding.fate = "merged"
            finding.proposal_id = merging.merge_into(ctx, verdict.merge_into, content, evidence, reason).id
        elif earlier and (current := get_proposal(ctx, earlier.id).current).target != earlier.target:
            # Two causes share it, and it has just been rewritten for the other.
            finding.fate, finding.proposal_id = "merged", merging.add_evidence(ctx, current, evidence).id
        elif earlier and earlier.kind == content.kind:
            finding.fate, rewritten = "merged", True
            links = merging.joined_evidence(ctx, earlier, evidence)
            finding.proposal_id = lifecycle.edit(ctx, earlier.target, content, links, reason).id
        else:
            finding.proposal_id = (made := lifecycle.propose(ctx, content, evidence)).id
            if made.status not in IN_PLAY:
                finding.fate, finding.reason = "dropped", "rejected"
                finding.detail = f"It repeats what was {made.status}."
        ctx.session.add(finding)
        findings.append(finding)
    return findings


def remedies_of(ctx: Context, group_key: int) -> list[Proposal]:
    """What was proposed for a cause and for those that were merged into it, the newest first."""
    keys = [one.key for one in all_groups(ctx) if surviving(ctx, one).key == group_key]
    query = select(MinedAdvice.proposal_id).where(col(MinedAdvice.group_key).in_(keys))
    query = query.where(MinedAdvice.fate != "dropped").order_by(col(MinedAdvice.key).desc())
    return [get_proposal(ctx, str(name)) for name in dict.fromkeys(ctx.session.exec(query))]


def causes_of(ctx: Context, proposal_id: str) -> list[Group]:
    """The causes that a proposal was mined from, as they stand today."""
    query = select(Group).join(MinedAdvice, col(MinedAdvice.group_key) == Group.key)
    query = query.where(Group.project_key == ctx.project_key, MinedAdvice.proposal_id == proposal_id)
    mined_from = ctx.session.exec(query.where(MinedAdvice.fate != "dropped").order_by(col(Group.key)))
    return [*{one.key: one for one in (surviving(ctx, group) for group in mined_from.all())}.values()]


def mined_candidates(ctx: Context) -> list[Revision]:
    """The remedies that wait for a decision, the oldest first."""
    mined = select(MinedAdvice.proposal_id)
    mined = mined.where(MinedAdvice.project_key == ctx.project_key, MinedAdvice.fate != "dropped")
    waiting = col(ProposalRow.id).in_(mined), col(RevisionRow.status) == "candidate"
    return fetch(ctx, select_revisions(ctx).where(*waiting).order_by(col(ProposalRow.key)))


def claims_on_room(
    ctx: Context, given: AlwaysGiven, tenant: str | None, rewritten: Collection[str]
) -> list[Content]:
    """What the tenant is always given, and its remedies that wait, but for the `rewritten` proposals."""
    waiting = (one for one in mined_candidates(ctx) if one.content.get("tenant") in (None, tenant))
    latest = {one.id: one for one in (*given.revisions, *waiting)}
    return [content_of(one) for one in latest.values() if one.id not in rewritten]


def drafted(fields: dict[str, Any]) -> Content:
    """The content that a finding holds."""
    return (PromptEdit if "new" in fields else Skill if "steps" in fields else Experience).parse(fields)


def _without_room(
    ctx: Context, tenant: str | None, content: Content, earlier: Revision | None
) -> Drop | None:
    if not (size := size_of(content)):
        return None
    given = always_given(ctx, tenant)
    used = sum(map(size_of, claims_on_room(ctx, given, tenant, [earlier.id] if earlier else [])))
    if used + size <= given.budget:
        return None
    return Drop("no_room", f"It takes {size:,} characters, and {used:,} of {given.budget:,} are taken.")


def cite_more(ctx: Context, group: Group, evidence: Sequence[Evidence]) -> None:
    """Add the runs that joined a group to the evidence for what was mined from it."""
    for proposal_id in {one.proposal_id for one in findings_of(ctx, group.key) if one.fate != "dropped"}:
        current = get_proposal(ctx, str(proposal_id)).current
        cited = {link.run_id for link in evidence_of(ctx, [current.key])[current.key]}
        if current.status in IN_PLAY:
            merging.add_evidence(ctx, current, [link for link in evidence if link.run_id not in cited])


def findings_of(ctx: Context, group_key: int) -> list[MinedAdvice]:
    query = select(MinedAdvice).where(
        MinedAdvice.project_key == ctx.project_key, MinedAdvice.group_key == group_key
    )
    return list(ctx.session.exec(query.order_by(col(MinedAdvice.key))))


def dropped_findings(ctx: Context, limit: int = 100) -> list[MinedAdvice]:
    query = select(MinedAdvice).where(
        MinedAdvice.project_key == ctx.project_key, MinedAdvice.fate == "dropped"
    )
    return list(ctx.session.exec(query.order_by(col(MinedAdvice.key).desc()).limit(limit)))


def propose_anyway(ctx: Context, key: int) -> Revision:
    """Propose dropped advice, where a reviewer overrules the screening. It is a candidate like any other."""
    finding = own_row(ctx, MinedAdvice, key, "dropped advice numbered")
    if finding.fate != "dropped":
        raise ConflictError(f"It has already been proposed, as {finding.proposal_id}.")
    if finding.reason == "rejected":
        raise ConflictError(f"It repeats {finding.proposal_id}. Restore or edit that one instead.")
    evidence = [Evidence.model_validate(link) for link in finding.evidence]
    revision = lifecycle.propose(ctx, drafted(finding.content), evidence)
    finding.fate, finding.proposal_id = "proposed", revision.id
    return revision


def _against_library(
    remedy: Remedy, library: Sequence[Known], rolled_back: set[str], similarity: Similarity
) -> Disposition:
    if not isinstance(experience := remedy.content, Experience):
        return Disposition(remedy)
    # A new wording of the cause's own remedy is an edit of it, however alike they read.
    earlier = remedy.cause.remedy
    others = [one for one in library if not earlier or one.revision.key != earlier.key]
    found = matches(similarity, experience, others)
    alike = [match.known for match in found if match.relation == "duplicate" and match.certain]
    ended = [
        one.revision for one in alike if one.revision.status not in IN_PLAY or one.revision.id in rolled_back
    ]
    standing = (one for one in alike if one.revision not in ended)
    # Advice that is only retrieved cannot stand in for what must always be given.
    covering = (one for one in standing if one.experience.mandatory >= experience.mandatory)
    if twin := next((one for one in covering if same_scope(one.experience, experience)), None):
        # Wording that was turned down does not come back as an edit, but its evidence still counts.
        kept = replace(remedy, content=twin.experience) if ended else remedy
        return Disposition(kept, merge_into=twin.revision.id)
    if ended:
        how = "rolled back" if ended[0].status in IN_PLAY else ended[0].status
        return Disposition(remedy, Drop("rejected", f"It repeats advice that was {how}.", ended[0].id))
    return Disposition(remedy)
