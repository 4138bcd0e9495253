"""What a trial is asked to compare, and the two snapshots that come of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field

from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.text import counted, opening
from core.base.validation import named_values
from core.base.workspace import Context
from core.policies import draft, versions
from core.policies.changes import Edit, edits_between
from core.policies.draft import PolicyEdit
from core.policies.limits import RiseLimits
from core.policies.model import Policy
from core.proposals.model import Revision
from core.proposals.store import get_proposal, load_revisions
from core.trials.matching import Match

ArmName = Literal["baseline", "candidate"]
Scoring = Literal["expected", "check", "judge", "people"]
ARMS: tuple[ArmName, ArmName] = ("baseline", "candidate")
MOST_REPEATS = 10

_Ids = Annotated[list[str], Field(max_length=2000)]


class Plan(RiseLimits):
    """What a trial is to compare, and on which cases.

    The baseline is a version, by default the live one. The candidate is that with the changes named here.
    A revision is a proposal's id, for the one under review, or `id@number`. `leave_out` names one of
    `revisions`: the others then join the baseline, so that the trial shows what that one adds.
    `repeats` is how often each arm runs each case, which helps if the agent's results vary.
    """

    cases: str
    cases_version: int | None = None
    revisions: _Ids = []
    leave_out: str | None = None
    without: _Ids = []  # Proposals that the candidate is not to have.
    draft: bool | _Ids = False  # All of the draft's changes, or some by id.
    changes: PolicyEdit = Field(default_factory=PolicyEdit)
    shared: PolicyEdit = Field(default_factory=PolicyEdit)  # Made to both arms.
    code: bool = False  # The arms run different code, which Vetloop cannot see.
    baseline: str | None = None
    scoring: Scoring | None = None
    match: Match = "exact"
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 1
    title: Annotated[str, Field(max_length=200)] = ""


@dataclass(frozen=True)
class Arm:
    policy: Policy
    # The key and the weight of each proposal's revision, by the proposal's id.
    members: dict[str, tuple[int, float]]

    @property
    def keys(self) -> set[int]:
        return {key for key, _ in self.members.values()}

    def having(self, revisions: list[Revision]) -> "Arm":
        held = dict(self.members.values())
        return Arm(
            self.policy, self.members | {one.id: (one.key, held.get(one.key, 1.0)) for one in revisions}
        )

    def lacking(self, proposal_ids: list[str]) -> "Arm":
        return Arm(self.policy, {name: one for name, one in self.members.items() if name not in proposal_ids})


@dataclass(frozen=True)
class Arms:
    """A trial's two snapshots, and how they differ.

    `tried` are the revisions that only the candidate has. `batch` also has those that both were given.
    """

    version: str | None
    baseline: Arm
    candidate: Arm
    tried: list[Revision]
    batch: list[Revision]
    removed: list[str]
    edits: list[Edit]

    def __str__(self) -> str:
        names = [edit.name for edit in self.edits]
        if len(self.tried) == 1:
            names.insert(0, self.tried[0].title)
        elif self.tried:
            kinds = [revision.kind for revision in self.tried]
            names[:0] = [counted(kinds.count(kind), kind, _plural(kind)) for kind in sorted(set(kinds))]
        names += [f"without {name}" for name in self.removed]
        return opening(" + ".join(names), 200) or "A change to the code"


def read_settings(lines: Iterable[str]) -> dict[str, Any]:
    """Read settings from lines of `name = value`. A value is JSON if it reads as such, and otherwise text."""
    settings = {}
    for name, value in named_values(lines, "setting"):
        try:
            settings[name] = orjson.loads(value)
        except orjson.JSONDecodeError:
            settings[name] = value
    return settings


def build_arms(ctx: Context, plan: Plan) -> Arms:
    version = versions.released(ctx, plan.baseline) if plan.baseline else versions.live(ctx)
    members = versions.served(ctx, version.key) if version else []
    start = Arm(
        (version.policy if version else Policy()).with_parts(plan.shared.parts()),
        {member.proposal_id: (member.revision_key, member.weight) for member in members},
    )
    drafted_parts, drafted = _from_draft(ctx, plan.draft)
    batch = list(
        {one.id: one for one in [*drafted, *(_revision(ctx, name) for name in plan.revisions)]}.values()
    )
    if missing := [name for name in plan.without if name not in start.members]:
        raise InvalidError(
            f"The baseline does not hold {opening(missing[0], 100)}, so it cannot be taken out."
        )
    # What is live already is tried against its own absence.
    live_already = [one.id for one in batch if start.members.get(one.id, (None,))[0] == one.key]
    baseline = start.lacking(live_already)
    tried = batch
    if plan.leave_out is not None:
        tried = [one for one in batch if one.id == plan.leave_out.partition("@")[0]]
        if not tried or len(batch) < 2:
            raise InvalidError("The one to leave out must be a member of a batch of two or more.")
        baseline = start.having([one for one in batch if one not in tried]).lacking(
            [one.id for one in tried if one.id in live_already]
        )
    policy = start.policy.with_parts(drafted_parts | plan.changes.parts())
    candidate = Arm(policy, start.having(batch).lacking(plan.without).members)
    if both := {one.id for one in batch}.intersection(plan.without):
        raise InvalidError(f"{min(both)} cannot be both tried and taken out.")
    edits = edits_between(baseline.policy, policy)
    if not (tried or edits or plan.without or plan.code):
        raise InvalidError("Both arms would be the same. Name a proposal, the draft, or a change to try.")
    return Arms(version.label if version else None, baseline, candidate, tried, batch, plan.without, edits)


def _revision(ctx: Context, name: str) -> Revision:
    proposal_id, _, number = name.strip().partition("@")
    proposal = get_proposal(ctx, proposal_id)
    numbered = {str(one.number): one for one in proposal.revisions}
    if number and number not in numbered:
        raise NotFoundError(f"{proposal_id} has no revision {opening(number, 20)}.")
    revision = numbered[number] if number else proposal.current
    if revision.status == "retired":
        raise ConflictError(f"{proposal_id} is retired, and is never served again. Restore it to try it.")
    return revision


def _from_draft(ctx: Context, wanted: bool | list[str]) -> tuple[dict[str, object], list[Revision]]:
    if not wanted:
        return {}, []
    changes = draft.read(ctx).changes
    ids = set(changes.ids if wanted is True else wanted)
    if not ids:
        raise InvalidError("The draft has no changes to try.")
    if missing := ids.difference(changes.ids):
        raise NotFoundError(f'The draft has no change "{opening(min(missing), 100)}".')
    keys = [swap.member.revision_key for swap in changes.swaps if swap.id in ids]
    parts: dict[str, object] = {edit.id: edit.after for edit in changes.edits if edit.id in ids}
    return parts, list(load_revisions(ctx, keys).values())


def _plural(kind: str) -> str:
    return kind + ("es" if kind.endswith("ch") else "s")
