"""Groups of failures, mined advice and pairs, as the command and the API give them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

from core.base.workspace import Context
from core.mining import findings, groups
from core.mining.findings import MinedAdvice
from core.mining.groups import Group
from core.mining.job import last_mining_job
from core.mining.learning import last_pass
from core.mining.library.pairs import ExperiencePair
from core.mining.members import Member, Trend, members_of, trends


class GroupReadout(BaseModel):
    """A group of like failures. `weeks` counts its runs in each of the last eight weeks, oldest first."""

    id: int
    title: str
    runs: int
    fault: str
    cause: str
    cause_status: str
    cause_by: str | None
    tenant: str | None
    task_type: str | None
    error: str
    weeks: list[int]
    trend: Literal["rising", "falling", "unclear"]

    @classmethod
    def of(cls, group: Group, trend: Trend, **more: Any) -> Self:
        return cls(**group.model_dump(), id=group.key, weeks=trend.weeks, trend=trend.direction, **more)


class AdviceReadout(BaseModel):
    """One piece of mined advice, and what became of it."""

    id: int
    group: int
    advice: str | None
    trigger_condition: str | None
    layer: str | None
    fate: str
    reason: str | None
    detail: str | None
    experience: str | None

    @classmethod
    def of(cls, mined: MinedAdvice) -> Self:
        return cls(
            id=mined.key,
            group=mined.group_key,
            **{name: mined.content.get(name) for name in ("advice", "trigger_condition", "layer")},
            fate=mined.fate,
            reason=mined.reason or None,
            detail=mined.detail or None,
            experience=mined.proposal_id,
        )


class GroupInFull(GroupReadout):
    """A group with its newest runs and the advice that was mined from it."""

    members: list[Member]
    findings: list[AdviceReadout]

    @classmethod
    def read(cls, ctx: Context, key: int) -> Self:
        group = groups.get_group(ctx, key)
        mined = [*map(AdviceReadout.of, findings.findings_of(ctx, key))]
        return cls.of(group, trends(ctx)[key], members=members_of(ctx, key), findings=mined)


class MiningJob(BaseModel):
    id: int
    status: str
    error: str | None


class Failures(BaseModel):
    """The last pass of mining, its job, and every group."""

    mined_at: datetime | None
    counts: dict[str, int] | None
    job: MiningJob | None
    groups: list[GroupReadout]

    @classmethod
    def read(cls, ctx: Context) -> Self:
        last, job = last_pass(ctx), last_mining_job(ctx)
        return cls(
            mined_at=last.at if last else None,
            counts=last.counts if last else None,
            job=MiningJob(id=job.key, status=job.status, error=job.error or None) if job else None,
            groups=group_readouts(ctx),
        )


class PairReadout(BaseModel):
    """Two experiences that contradict or repeat each other, by their ids."""

    id: int
    kind: str
    first: str
    second: str
    why: str
    first_status: str
    second_status: str
    stamp: str

    @classmethod
    def of(cls, pair: ExperiencePair) -> Self:
        sides = {"first": pair.first.id, "second": pair.second.id}
        statuses = {"first_status": pair.first.status, "second_status": pair.second.status}
        return cls(id=pair.key, kind=pair.kind, why=pair.why, stamp=pair.stamp, **sides, **statuses)


def group_readouts(ctx: Context) -> list[GroupReadout]:
    weekly = trends(ctx)
    return [GroupReadout.of(group, weekly[group.key]) for group in groups.list_groups(ctx)]
