"""Proposing and editing a skill. Its verified runs come from its evidence, never from its author's word."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from core.audits.verified import Outcome, outcomes_of
from core.base.workspace import Context
from core.mining.sequences import tool_sequence
from core.proposals import lifecycle, lineage
from core.proposals.model import Evidence, Revision, Target
from core.proposals.skills import MOST_STEPS, MOST_VERIFIED, Skill, Verified
from core.proposals.store import evidence_of, get_proposal
from core.runs.bodies import find_rows, load_runs
from core.runs.model import Run


@dataclass(frozen=True)
class Example:
    outcome: Outcome
    run: Run


def propose_skill(
    ctx: Context, fields: dict[str, Any], evidence: Sequence[Evidence] = (), built_on: Collection[str] = ()
) -> Revision:
    """Propose a skill. Proposing the same again adds to what it is built on."""
    revision = lifecycle.propose(ctx, _with_verified(ctx, fields, evidence), evidence)
    known = {source.id for source in lineage.sources(ctx, revision, direct=True)}
    lineage.build_on(ctx, revision.id, {*known, *built_on})
    return revision


def edit_skill(
    ctx: Context,
    target: Target,
    changes: dict[str, Any],
    evidence: Sequence[Evidence] | None = None,
    reason: str = "",
) -> Revision:
    """Edit a skill.

    The fields that are not among `changes` carry over, and so does the evidence unless it is given.
    """
    current = get_proposal(ctx, target.id, Skill.kind).current
    evidence = evidence_of(ctx, [current.key])[current.key] if evidence is None else evidence
    return lifecycle.edit(
        ctx, target, _with_verified(ctx, current.content | changes, evidence), evidence, reason
    )


def examples_in(ctx: Context, evidence: Sequence[Evidence], tenant: str | None) -> list[Example]:
    """The first few runs that passed. A tenant's skill takes none from another tenant."""
    rows = find_rows(ctx, (one.run_id for one in evidence))
    in_order = (rows[run_id] for run_id in dict.fromkeys(one.run_id for one in evidence) if run_id in rows)
    own = (row for row in in_order if not tenant or row.tenant in (None, tenant))
    passed = [one for one in outcomes_of(ctx, own) if one.passed][:MOST_VERIFIED]
    runs = load_runs(ctx, (one.row.key for one in passed))
    return [Example(one, runs[one.row.key]) for one in passed]


def _with_verified(ctx: Context, fields: dict[str, Any], evidence: Sequence[Evidence]) -> Skill:
    skill = Skill.parse(fields | {"verified": []})
    verified = (
        Verified(tools=tools[:MOST_STEPS], outcome=example.outcome.value)
        for example in examples_in(ctx, evidence, skill.tenant)
        if (tools := tool_sequence(example.run))
    )
    return skill.model_copy(update={"verified": tuple(dict.fromkeys(verified))})
