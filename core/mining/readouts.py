"""Groups of failures, mined advice and pairs, as the command and the API give them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from core.base.workspace import Context
from core.mining import findings, groups
from core.mining.findings import MinedAdvice
from core.mining.groups import Group
from core.mining.job import last_mining_job
from core.mining.learning import last_pass
from core.mining.library.pairs import ExperiencePair
from core.mining.members import Member, members_of
from core.mining.rates import Direction, SinceRelease, Trend, share_of_failures, since_release, trends
from core.runs.post_mortems import Agreement, agreement
from core.stats.intervals import Estimate


class GroupReadout(BaseModel):
    """A cause of failure, or without a model a group of failures that look alike.

    `share` is of the failures that were looked at. `weeks` counts its runs in each of the last eight weeks,
    oldest first, and `rates` gives them as shares of all that week's runs, which is what `trend` goes by.
    """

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
    trend: Direction
    rates: list[Estimate]
    share: Estimate
    state: str
    merged_into: int | None

    @classmethod
    def of(cls, ctx: Context, group: Group, trend: Trend | None = None, **more: Any) -> Self:
        trend = trend or trends(ctx)[group.key]
        weekly = {"weeks": trend.weeks, "trend": trend.direction, "rates": trend.rates}
        return cls(**group.model_dump(), id=group.key, share=share_of_failures(ctx, group), **weekly, **more)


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
            advice=mined.content.get("advice") or mined.content.get("new") or mined.content.get("name"),
            **{name: mined.content.get(name) for name in ("trigger_condition", "layer")},
            fate=mined.fate,
            reason=mined.reason or None,
            detail=mined.detail or None,
            experience=mined.proposal_id,
        )


class GroupInFull(GroupReadout):
    """A group with its newest runs and the advice that was mined from it."""

    members: list[Member]
    findings: list[AdviceReadout]
    since_release: SinceRelease | None

    @classmethod
    def read(cls, ctx: Context, key: int) -> Self:
        group = groups.get_group(ctx, key)
        mined = [*map(AdviceReadout.of, findings.findings_of(ctx, key))]
        release = since_release(ctx, group)
        return cls.of(ctx, group, members=members_of(ctx, key), findings=mined, since_release=release)


class MiningJob(BaseModel):
    id: int
    status: str
    error: str | None


class Failures(BaseModel):
    """The last pass of mining, its job, every cause, and how often people agreed with the post-mortems."""

    mined_at: datetime | None
    counts: dict[str, int] | None
    job: MiningJob | None
    groups: list[GroupReadout]
    agreement: Agreement

    @classmethod
    def read(cls, ctx: Context) -> Self:
        last, job = last_pass(ctx), last_mining_job(ctx)
        return cls(
            mined_at=last.at if last else None,
            counts=last.counts if last else None,
            job=MiningJob(id=job.key, status=job.status, error=job.error or None) if job else None,
            groups=group_readouts(ctx),
            agreement=agreement(ctx),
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
    return [GroupReadout.of(ctx, group, weekly[group.key]) for group in groups.list_groups(ctx)]
