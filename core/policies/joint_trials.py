"""Revisions that passed a trial only together with other changes, and are tested only if those ship too."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlmodel import col, select

from core.base.workspace import Context
from core.policies import versions
from core.policies.changes import Changes, edits_between
from core.policies.model import Policy
from core.policies.versions import Version
from core.proposals import lifecycle
from core.proposals.store import load_revisions
from db.bulk import chunks
from db.tables.proposals import RevisionRow
from db.tables.trials import TrialArmRow


def ships_whole(ctx: Context, trial: int, policy: Policy, revision_keys: Collection[int]) -> bool:
    """Whether a version with this policy and these revisions has every change of the trial's candidate."""
    arms = [ctx.session.get_one(TrialArmRow, (trial, arm)) for arm in ("baseline", "candidate")]
    before, after = (set(map(int, arm.weights)) for arm in arms)
    old, new = (Policy.model_validate(arm.policy) for arm in arms)
    lacking = {edit.id for edit in edits_between(old, new)} & {edit.id for edit in edits_between(policy, new)}
    return (
        not lacking
        and (after - before).issubset(revision_keys)
        and (before - after).isdisjoint(revision_keys)
    )


def by_joint_trial(ctx: Context, revision_keys: Iterable[int]) -> dict[int, list[int]]:
    """Those of the revisions whose mark "tested" rests on a joint trial, by that trial."""
    query = select(RevisionRow.key, RevisionRow.joint_trial).where(~col(RevisionRow.untested))
    found: defaultdict[int, list[int]] = defaultdict(list)
    for keys in chunks(revision_keys):
        for key, trial in ctx.session.exec(query.where(col(RevisionRow.key).in_(keys))):
            if trial is not None:
                found[trial].append(key)
    return found


def mark_those_released_apart(ctx: Context, version: Version, changes: Changes) -> None:
    """Mark as untested what a new version brings in without the changes that it was tried with."""
    joint = by_joint_trial(ctx, (swap.member.revision_key for swap in changes.swaps))
    served = {member.revision_key for member in versions.served(ctx, version.key)} if joint else set()
    for trial, keys in joint.items():
        if not ships_whole(ctx, trial, version.policy, served):
            why = f"It was released in {version.label} without all that it was tried with in trial {trial}."
            for revision in load_revisions(ctx, keys).values():
                lifecycle.mark_untested(ctx, revision, why)
