"""One proposal's lineage: from runs, through experiences and skills, to versions."""

from dataclasses import dataclass

from sqlmodel import col, select

from core.base.workspace import Context
from core.policies import versions
from core.proposals import lineage
from core.proposals.facts import Fact, facts_of
from core.proposals.model import Proposal, Revision
from core.proposals.store import evidence_of
from db.tables.policies import VersionMemberRow, VersionRow
from db.tables.proposals import RevisionRow


@dataclass(frozen=True)
class Provenance:
    """Where a proposal came from, and what it went into.

    `runs` are its evidence and that of what it is built on. `facts` are its own, the others inherited.
    `versions` hold it or something built on it, the newest first.
    """

    runs: list[str]
    built_on: list[Revision]
    built_into: list[Revision]
    versions: list[str]
    live: str | None
    facts: list[Fact]
    inherited_facts: list[Fact]
    doubts: list[str]


def provenance_of(ctx: Context, proposal: Proposal) -> Provenance:
    current = proposal.current
    sources, descendants = lineage.sources(ctx, current), lineage.descendants(ctx, current)
    evidence = evidence_of(ctx, (one.key for one in [current, *sources]))
    holding = (
        select(VersionMemberRow)
        .join(RevisionRow)
        .where(
            VersionMemberRow.version_key == VersionRow.key,
            col(RevisionRow.proposal_key).in_([one.proposal_key for one in [current, *descendants]]),
        )
    )
    labels = select(VersionRow.label).where(VersionRow.project_key == ctx.project_key, holding.exists())
    own = facts_of(ctx, [current])
    return Provenance(
        runs=[*dict.fromkeys(link.run_id for one in [current, *sources] for link in evidence[one.key])],
        built_on=sources,
        built_into=descendants,
        versions=list(ctx.session.exec(labels.order_by(col(VersionRow.key).desc()))),
        live=versions.live_label(ctx),
        facts=own,
        inherited_facts=[fact for fact in facts_of(ctx, sources) if fact not in own],
        doubts=lineage.doubts(ctx, proposal),
    )
