"""Rollouts, and the incidents and test traffic that verdicts leave out."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from api.versions import Release
from core.base.workspace import Context
from core.policies.rollouts import steering, store
from core.policies.rollouts.analysis import as_json, last_analysis
from core.policies.rollouts.plan import Plan
from core.runs import exclusions
from core.runs.exclusions import Marking

router = APIRouter()


class Start(Release):
    plan: Plan = Plan()


class Reasoned(BaseModel, extra="forbid"):
    reason: str


class Widening(Reasoned):
    share: float | None = None


class NewExclusion(Marking):
    reason: str


@router.post("/rollouts")
def start_rollout(caller: Caller, body: Body) -> dict[str, Any]:
    wanted = parsed(body, Start)
    with caller.write() as ctx:
        rollout = steering.start(
            ctx, wanted.reason, wanted.plan, only=wanted.changes, label=wanted.label, seen=wanted.stamp
        )
        return _rollout_json(ctx, rollout.label)


@router.get("/rollouts")
def list_rollouts(caller: Caller) -> list[dict[str, Any]]:
    with caller.read() as ctx:
        return [as_json(rollout, last_analysis(ctx, rollout)) for rollout in store.recent(ctx)]


@router.get("/rollouts/{label:path}")
def get_rollout(caller: Caller, label: str) -> dict[str, Any]:
    with caller.read() as ctx:
        return _rollout_json(ctx, label)


@router.post("/rollouts/{label:path}/widen")
def widen_rollout(caller: Caller, label: str, body: Body) -> dict[str, Any]:
    wanted = parsed(body, Widening)
    with caller.write() as ctx:
        steering.widen(ctx, label, wanted.reason, wanted.share)
        return _rollout_json(ctx, label)


@router.post("/rollouts/{label:path}/promote")
def promote_rollout(caller: Caller, label: str, body: Body) -> dict[str, Any]:
    wanted = parsed(body, Reasoned)
    with caller.write() as ctx:
        steering.promote(ctx, label, wanted.reason)
        return _rollout_json(ctx, label)


@router.post("/rollouts/{label:path}/stop")
def stop_rollout(caller: Caller, label: str, body: Body) -> dict[str, Any]:
    wanted = parsed(body, Reasoned)
    with caller.write() as ctx:
        steering.stop(ctx, label, wanted.reason)
        return _rollout_json(ctx, label)


@router.get("/exclusions")
def list_exclusions(caller: Caller) -> list[dict[str, Any]]:
    with caller.read() as ctx:
        return [exclusions.as_json(ctx, one) for one in exclusions.active(ctx)]


@router.post("/exclusions")
def mark_exclusion(caller: Caller, body: Body) -> dict[str, Any]:
    wanted = parsed(body, NewExclusion)
    with caller.write() as ctx:
        made = exclusions.mark(ctx, Marking(**wanted.model_dump(exclude={"reason"})), wanted.reason)
    with caller.read() as ctx:
        return exclusions.as_json(ctx, made)


@router.post("/exclusions/{exclusion_id}/lift")
def lift_exclusion(caller: Caller, exclusion_id: int, body: Body) -> dict[str, Any]:
    wanted = parsed(body, Reasoned)
    with caller.write() as ctx:
        exclusions.lift(ctx, exclusion_id, wanted.reason)
    return {"id": exclusion_id, "lifted": True}


def _rollout_json(ctx: Context, label: str) -> dict[str, Any]:
    rollout = store.get(ctx, label)
    return as_json(rollout, last_analysis(ctx, rollout))
