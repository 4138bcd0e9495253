"""What becomes of a reflection's advice: proposed, merged into what is there, or dropped with a reason."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlmodel import col, select

from core.base.errors import ConflictError
from core.base.rows import own_row
from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining.groups import Group
from core.mining.library import merging
from core.mining.library.likeness import Known, known_experiences, matches, same_scope, says_the_same
from core.mining.library.relations import relation_of
from core.mining.records import Records
from core.mining.reflection import Candidate
from core.mining.screening import Drop, screen
from core.policies.taken_back import taken_back
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import IN_PLAY, Evidence, Revision
from core.proposals.store import evidence_of, get_proposal
from core.runs.redaction import Redactor
from db.tables.mining import FindingRow

MinedAdvice = FindingRow  # For pages, which may not import the tables.
Finding = MinedAdvice  # Its released name.

# Layers of one reflection speak of one failure, so less likeness makes them the same.
_SAME_LAYER = 0.7


@dataclass(frozen=True)
class Disposition:
    candidate: Candidate
    drop: Drop | None = None
    merge_into: str | None = None


def weigh(
    access: Access, group: Group, records: Records, candidates: Sequence[Candidate]
) -> list[Disposition]:
    """Decide whether each candidate is to be proposed, merged or dropped.

    It embeds and may ask a model, so it comes before the write in which `carry_out` stores the verdicts.
    """
    with access.read() as ctx:
        similarity, library, undone = Similarity.of(ctx), known_experiences(ctx), taken_back(ctx)
    rolled_back = {one.revision.id for one in library if undone.content(one.revision.content)}
    cause = "" if group.cause_status == "suggested" else group.cause
    screened = [Disposition(one, screen(one, records, similarity, cause)) for one in candidates]
    kept = _without_repeats([one.candidate for one in screened if not one.drop], similarity)
    placed = [_against_library(one, library, rolled_back, similarity) for one in kept]
    return placed + [one for one in screened if one.drop]


def carry_out(ctx: Context, group: Group, verdicts: Iterable[Disposition]) -> list[MinedAdvice]:
    """Propose, merge or drop each piece of advice, and record what became of it.

    Advice that this group has yielded before is not stored again.
    """
    seen = set(ctx.session.exec(select(MinedAdvice.digest).where(MinedAdvice.group_key == group.key)))
    findings = []
    for verdict in verdicts:
        experience, evidence = (
            verdict.candidate.experience.redacted(Redactor.of(ctx)),
            verdict.candidate.evidence,
        )
        content = experience.model_dump(mode="json")
        told = content | {"issue": ""}
        if (fingerprint := digest(told | {"examples": []} if verdict.drop else told)) in seen:
            continue
        seen.add(fingerprint)
        finding = MinedAdvice(
            project_key=ctx.project_key, group_key=group.key, digest=fingerprint, fate="proposed"
        )
        finding.content, finding.evidence = content, [link.model_dump() for link in evidence]
        if drop := verdict.drop:
            finding.fate, finding.reason, finding.detail = "dropped", drop.reason, drop.detail
            finding.proposal_id = drop.proposal_id
        elif verdict.merge_into:
            reason = f"Merged with advice mined from failure group {group.key}"
            finding.fate = "merged"
            finding.proposal_id = merging.merge_into(ctx, verdict.merge_into, experience, evidence, reason).id
        else:
            finding.proposal_id = lifecycle.propose(ctx, experience, evidence).id
        ctx.session.add(finding)
        findings.append(finding)
    return findings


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
    revision = lifecycle.propose(ctx, Experience.parse(finding.content), evidence)
    finding.fate, finding.proposal_id = "proposed", revision.id
    return revision


def _without_repeats(candidates: Sequence[Candidate], similarity: Similarity) -> list[Candidate]:
    """The candidates without repeats.

    Layers that say the same become one, with the more specific text and the steps of both.
    """
    kept: list[Candidate] = []
    for candidate in candidates:
        advice = candidate.experience.advice
        closeness = similarity.between(advice, [one.experience.advice for one in kept])
        for place, one in enumerate(kept):
            alike = says_the_same(advice, one.experience.advice, closeness[place], _SAME_LAYER)
            if alike and relation_of(similarity.access, one.experience, candidate.experience) == "duplicate":
                text = one.experience if one.rule else merging.combined(one.experience, candidate.experience)
                evidence = list(dict.fromkeys(one.evidence + candidate.evidence))
                kept[place] = replace(one, experience=text, evidence=evidence)
                break
        else:
            kept.append(candidate)
    return kept


def _against_library(
    candidate: Candidate, library: Sequence[Known], rolled_back: set[str], similarity: Similarity
) -> Disposition:
    found = matches(similarity, candidate.experience, library)
    alike = [match.known for match in found if match.relation == "duplicate" and match.certain]
    ended = [
        one.revision for one in alike if one.revision.status not in IN_PLAY or one.revision.id in rolled_back
    ]
    standing = (one for one in alike if one.revision not in ended)
    twin = next((one for one in standing if same_scope(one.experience, candidate.experience)), None)
    if twin:
        # Wording that was turned down does not come back as an edit, but its evidence still counts.
        kept = replace(candidate, experience=twin.experience) if ended else candidate
        return Disposition(kept, merge_into=twin.revision.id)
    if ended:
        how = "rolled back" if ended[0].status in IN_PLAY else ended[0].status
        return Disposition(candidate, Drop("rejected", f"It repeats advice that was {how}.", ended[0].id))
    return Disposition(candidate)
