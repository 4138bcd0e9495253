"""Rollouts, and the incidents and test traffic that verdicts leave out."""

from pydantic import BaseModel

from api.routing import Reader, Reviewer, Router
from api.versions import Release
from core.base.workspace import Context
from core.policies.rollouts import steering, store
from core.policies.rollouts.analysis import RolloutReadout, as_json, last_analysis
from core.policies.rollouts.plan import Plan
from core.runs import exclusions
from core.runs.exclusions import ExclusionReadout, Lifted, Marking

router = Router(tags=["rollouts"])


class NewRollout(Release):
    """A release to a share of the traffic, with the plan that it follows."""

    plan: Plan = Plan()


class Reasoned(BaseModel, extra="forbid"):
    reason: str


class Steering(Reasoned):
    """With the rollout's `stamp`, the request is refused if its stage has changed since that was read."""

    stamp: str | None = None


class StoppedReadout(RolloutReadout):
    """A stopped rollout, with the ids of the changes that went back to the draft and of the others."""

    returned: list[str]
    not_returned: list[str]


class Widening(Steering):
    share: float | None = None


class NewExclusion(Marking):
    reason: str


@router.post("/rollouts")
def start_rollout(caller: Reviewer, wanted: NewRollout) -> RolloutReadout:
    """Release the draft to a share of the traffic."""
    with caller.write() as ctx:
        rollout = steering.start(
            ctx, wanted.reason, wanted.plan, only=wanted.changes, label=wanted.label, seen=wanted.stamp
        )
        return _readout(ctx, rollout.label)


@router.get("/rollouts")
def list_rollouts(caller: Reader) -> list[RolloutReadout]:
    """List the latest rollouts."""
    with caller.read() as ctx:
        return [as_json(rollout, last_analysis(ctx, rollout)) for rollout in store.recent(ctx)]


@router.get("/rollouts/{label:path}")
def get_rollout(caller: Reader, label: str) -> RolloutReadout:
    """Read a rollout's last analysis and its guardrails.

    In `look`, `a` is the baseline and `b` the new version. `readings` has the score, followed by each
    guardrail. `more_runs` estimates how many more runs a verdict needs on both sides together, if the
    difference stays as it is. `unassigned` counts the runs that were left out because the rollout did not
    assign them.
    """
    with caller.read() as ctx:
        return _readout(ctx, label)


@router.post("/rollouts/{label:path}/widen")
def widen_rollout(caller: Reviewer, label: str, wanted: Widening) -> RolloutReadout:
    """Give the new version more traffic."""
    with caller.write() as ctx:
        steering.widen(ctx, label, wanted.reason, wanted.share, seen=wanted.stamp)
        return _readout(ctx, label)


@router.post("/rollouts/{label:path}/promote")
def promote_rollout(caller: Reviewer, label: str, wanted: Steering) -> RolloutReadout:
    """Give the new version all traffic."""
    with caller.write() as ctx:
        steering.promote(ctx, label, wanted.reason, seen=wanted.stamp)
        return _readout(ctx, label)


@router.post("/rollouts/{label:path}/stop")
def stop_rollout(caller: Reviewer, label: str, wanted: Steering) -> StoppedReadout:
    """End a rollout without a verdict. Its changes return to the draft, unless that has newer ones."""
    with caller.write() as ctx:
        stopped = steering.stop(ctx, label, wanted.reason, seen=wanted.stamp)
        return {
            **_readout(ctx, label),
            "returned": stopped.returned.ids,
            "not_returned": stopped.not_returned.ids,
        }


@router.get("/exclusions")
def list_exclusions(caller: Reader) -> list[ExclusionReadout]:
    """List the incidents and test traffic that verdicts leave out."""
    with caller.read() as ctx:
        return [exclusions.as_json(ctx, one) for one in exclusions.active(ctx)]


@router.post("/exclusions")
def mark_exclusion(caller: Reviewer, wanted: NewExclusion) -> ExclusionReadout:
    """Exclude an incident or test traffic from verdicts."""
    with caller.write() as ctx:
        made = exclusions.mark(ctx, Marking(**wanted.model_dump(exclude={"reason"})), wanted.reason)
    with caller.read() as ctx:
        return exclusions.as_json(ctx, made)


@router.post("/exclusions/{exclusion_id}/lift")
def lift_exclusion(caller: Reviewer, exclusion_id: int, wanted: Reasoned) -> Lifted:
    """Lift an exclusion, so that its runs count again."""
    with caller.write() as ctx:
        exclusions.lift(ctx, exclusion_id, wanted.reason)
    return Lifted(id=exclusion_id)


def _readout(ctx: Context, label: str) -> RolloutReadout:
    rollout = store.get(ctx, label)
    return as_json(rollout, last_analysis(ctx, rollout))
