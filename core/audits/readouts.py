"""Agreement and the true rate as JSON, the same from the command and from the API."""

from datetime import datetime
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, Field
from sqlmodel import select

from core.audits import store
from core.audits.calibration import Calibration
from core.audits.eligibility import LeftOut
from core.audits.estimate import Measure, TrueRate
from core.audits.skips import Skips
from core.audits.store import Progress, Status
from core.base.paging import DEFAULT_PAGE, Page, page_of_rows
from core.base.workspace import Context
from core.runs.bodies import shown_ids
from core.stats.trust import Trust
from db.tables.audits import AuditRow

Interval: TypeAlias = tuple[float, float] | None


class AgreementReadout(BaseModel, frozen=True):
    judge: str
    dimension: str
    n: int
    agreement: float | None
    agreement_interval: Interval
    kappa: float | None
    kappa_interval: Interval
    pearson: float | None
    spearman: float | None
    kendall: float | None
    bias: float | None
    bias_interval: Interval
    true_positive_rate: float | None
    true_positive_rate_interval: Interval
    true_negative_rate: float | None
    true_negative_rate_interval: Interval
    levels: tuple[float, ...]
    confusion: tuple[tuple[int, ...], ...]
    alpha: float | None
    trust: Trust
    reason: str
    labels_needed: int | None
    period: Literal["recent", "all"]
    audited: int
    imported: int
    left_out: list[LeftOut]

    @classmethod
    def of(cls, found: Calibration) -> Self:
        shown, measured = found.shown, found.shown.agreement
        return cls(
            judge=shown.judge,
            dimension=shown.dimension,
            n=measured.n,
            agreement=measured.exact.value,
            agreement_interval=measured.exact.interval,
            kappa=measured.kappa.value,
            kappa_interval=measured.kappa.interval,
            pearson=measured.pearson,
            spearman=measured.spearman,
            kendall=measured.kendall,
            bias=measured.bias.value,
            bias_interval=measured.bias.interval,
            true_positive_rate=measured.true_positive_rate.value,
            true_positive_rate_interval=measured.true_positive_rate.interval,
            true_negative_rate=measured.true_negative_rate.value,
            true_negative_rate_interval=measured.true_negative_rate.interval,
            levels=measured.levels,
            confusion=measured.confusion,
            alpha=found.people.alpha,
            trust=found.standing.trust,
            reason=found.standing.reason,
            labels_needed=found.standing.labels_needed,
            period="recent" if shown.since else "all",
            audited=shown.audited,
            imported=shown.imported,
            left_out=list(shown.left_out),
        )


class MeasureReadout(BaseModel, frozen=True):
    estimate: float | None
    interval: Interval
    judge_only: float | None
    judge_only_interval: Interval
    humans_alone: float | None
    humans_alone_interval: Interval
    labels_for_margin: int | None
    # People's figure if every skipped run had the lowest value, and if every one had the highest.
    range_with_skips: Interval = None

    @classmethod
    def of(cls, measure: Measure, margin: float, skips: Skips) -> "MeasureReadout":
        return MeasureReadout(
            estimate=measure.corrected.value,
            interval=measure.corrected.interval,
            judge_only=measure.judge_only.value,
            judge_only_interval=measure.judge_only.interval,
            humans_alone=measure.humans_alone.value,
            humans_alone_interval=measure.humans_alone.interval,
            labels_for_margin=measure.labels_for(margin),
            range_with_skips=skips.reach(measure.humans_alone.value, measure.bounds),
        )


class EstimateReadout(MeasureReadout, frozen=True):
    """The true rate on one dimension.

    Its own figures are of the mean score, which for pass or fail is the rate.
    """

    labels: int
    pass_rate: MeasureReadout
    dimension: str
    version: str | None
    judge: str | None
    audits: list[int]
    runs: int
    judged_runs: int
    about: str
    left_out: list[LeftOut]
    unanswered: int
    margin: float
    note: str | None
    skipped: int = 0
    unit: str = "run"


def estimate_readout(rate: TrueRate, margin: float) -> EstimateReadout:
    """The true rate as JSON. `margin` is the wanted precision on each side, as a share of the scale."""
    return EstimateReadout(
        **dict(MeasureReadout.of(rate.mean, margin, rate.skips)),
        labels=rate.labels,
        pass_rate=MeasureReadout.of(rate.passing, margin, rate.skips),
        dimension=rate.dimension,
        version=rate.version,
        judge=rate.judge,
        audits=list(rate.audits),
        runs=rate.coverage.runs,
        judged_runs=rate.mean.judge_only.n,
        about=rate.about,
        left_out=list(rate.left_out),
        unanswered=rate.unanswered,
        margin=margin,
        skipped=rate.skips.runs,
        unit=rate.unit,
        note=rate.why_unknown or rate.why_judge_unused or None,
    )


class AuditReadout(BaseModel):
    """An audit and its progress. `random` is false for a queue of suspect runs, and for a rollout's."""

    id: int
    random: bool
    items: int
    done: int
    status: Status = Field(
        description="`disputed` means that all labels are in, but a disagreement still needs adjudication."
    )
    weekly: bool
    seed: int
    population: int
    since: datetime | None
    until: datetime | None
    drawn_at: datetime
    drawn_by: str
    unit: str = "run"
    reviews: int = Field(0, description="The labels or skips wanted. An item with two reviewers takes two.")
    reviews_done: int = 0
    unsettled: int = Field(0, description="The disagreements between reviewers that need adjudication.")

    @classmethod
    def of(cls, progress: Progress, **more: Any) -> Self:
        counted = ("id", "items", "done", "reviews", "reviews_done", "unsettled")
        counts = {name: getattr(progress, name) for name in counted}
        return cls(**progress.audit.model_dump() | counts | more, status=progress.status)


class DrawnAudit(AuditReadout):
    """An audit with its runs in order, and who is to label each.

    Strata and chances stay out: whoever labels from this list must not learn what the judge said.
    """

    run_ids: list[str]
    reviewers: list[list[str]]
    # For each of `run_ids` that is a whole conversation, its own id.
    conversation_ids: list[str | None] = []

    @classmethod
    def read(cls, ctx: Context, audit_id: int) -> Self:
        audit = store.get_audit(ctx, audit_id)
        items = store.items_of(ctx, audit)
        run_ids, reviewers = [item.run_id for item in items], [item.reviewers for item in items]
        own = [None if shown == run_id else shown for run_id, shown in shown_ids(ctx, run_ids).items()]
        progress = store.progress_of(ctx, audit)
        return cls.of(progress, run_ids=run_ids, reviewers=reviewers, conversation_ids=own)


def page_of_audits(ctx: Context, cursor: int | None = None, limit: int = DEFAULT_PAGE) -> Page[AuditReadout]:
    query = select(AuditRow).where(AuditRow.project_key == ctx.project_key)
    rows, following = page_of_rows(ctx, query, AuditRow.key, cursor, limit)
    return Page(items=[*map(AuditReadout.of, store.progress_of_each(ctx, rows))], next=following)
