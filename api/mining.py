"""Mining, its groups of failures and dropped advice, and pairs of experiences to settle."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from core.gate.settling import Keep, settle
from core.mining import findings, groups
from core.mining.findings import MinedAdvice
from core.mining.groups import Group
from core.mining.job import last_mining_job, start_mining
from core.mining.learning import last_pass
from core.mining.library.pairs import open_pairs
from core.mining.members import Trend, members_of, trends
from core.mining.triage import Fault

router = APIRouter()

_GROUP_FIELDS = {
    "title",
    "runs",
    "fault",
    "cause",
    "cause_status",
    "cause_by",
    "tenant",
    "task_type",
    "error",
}


class Cause(BaseModel, extra="forbid"):
    cause: str
    fault: Fault | None = None


class Settlement(BaseModel, extra="forbid"):
    keep: Keep
    reason: str


@router.post("/learn", status_code=202)
def learn(caller: Caller) -> dict[str, int | None]:
    """`job` is null if no run has a score or a correction to go by."""
    with caller.write() as ctx:
        job = start_mining(ctx)
        return {"job": job.key if job else None}


@router.get("/failures")
def list_failures(caller: Caller) -> dict[str, Any]:
    with caller.read() as ctx:
        last, job, weekly = last_pass(ctx), last_mining_job(ctx), trends(ctx)
        return {
            "mined_at": last and last.at,
            "counts": last and last.counts,
            "job": job and {"id": job.key, "status": job.status, "error": job.error or None},
            "groups": [_group_json(group, weekly[group.key]) for group in groups.list_groups(ctx)],
        }


@router.get("/failures/{group}")
def get_failures(caller: Caller, group: int) -> dict[str, Any]:
    with caller.read() as ctx:
        return _group_json(groups.get_group(ctx, group), trends(ctx)[group]) | {
            "members": members_of(ctx, group),
            "findings": [*map(_finding_json, findings.findings_of(ctx, group))],
        }


@router.post("/failures/{group}/cause")
def settle_cause(caller: Caller, group: int, body: Body) -> dict[str, Any]:
    given = parsed(body, Cause)
    with caller.write() as ctx:
        return _group_json(groups.settle_cause(ctx, group, given.cause, given.fault), trends(ctx)[group])


@router.get("/dropped")
def list_dropped(caller: Caller) -> list[dict[str, Any]]:
    with caller.read() as ctx:
        return [*map(_finding_json, findings.dropped_findings(ctx))]


@router.post("/dropped/{finding}/propose")
def propose_dropped(caller: Caller, finding: int) -> dict[str, str]:
    with caller.write() as ctx:
        revision = findings.propose_anyway(ctx, finding)
    return {"id": revision.id, "status": revision.status}


@router.get("/pairs")
def list_pairs(caller: Caller) -> list[dict[str, Any]]:
    with caller.read() as ctx:
        return [
            {
                "id": pair.key,
                "kind": pair.kind,
                "first": pair.first.id,
                "second": pair.second.id,
                "why": pair.why,
            }
            for pair in open_pairs(ctx)
        ]


@router.post("/pairs/{pair}/settle")
def settle_pair(caller: Caller, pair: int, body: Body) -> dict[str, Any]:
    given = parsed(body, Settlement)
    with caller.write() as ctx:
        settle(ctx, pair, given.keep, given.reason)
    return {"id": pair, "keep": given.keep}


def _group_json(group: Group, trend: Trend) -> dict[str, Any]:
    fields = {name: getattr(group, name) for name in sorted(_GROUP_FIELDS)}
    return {"id": group.key} | fields | {"weeks": trend.weeks, "trend": trend.direction}


def _finding_json(finding: MinedAdvice) -> dict[str, Any]:
    return {
        "id": finding.key,
        "group": finding.group_key,
        **{name: finding.content.get(name) for name in ("advice", "trigger_condition", "layer")},
        "fate": finding.fate,
        "reason": finding.reason or None,
        "detail": finding.detail or None,
        "experience": finding.proposal_id,
    }
