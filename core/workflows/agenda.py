"""What needs a person this week, the most pressing first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from core.audits.concerns import judge_concerns
from core.audits.store import list_audits, open_audits, period_of
from core.base.text import counted
from core.base.workspace import Context
from core.llm.budget import spent_today
from core.policies import draft
from core.policies.trouble import version_in_trouble
from core.proposals.library import count_candidates
from core.runs.arrivals import newest_run
from core.workflows.jobs import failed_jobs
from db.columns import now

Urgency = Literal["bad", "warn", "info"]
_ORDER: tuple[Urgency, ...] = ("bad", "warn", "info")
_WEEK = timedelta(days=7)
_AUDITS_NAMED = 3


@dataclass(frozen=True)
class Chore:
    """`page` and `view` say where it is done."""

    urgency: Urgency
    headline: str
    detail: str
    action: str
    page: str
    view: dict[str, object] = field(default_factory=dict)


def agenda(ctx: Context) -> list[Chore]:
    chores = [*_versions(ctx), *_judges(ctx), *_audits(ctx), *_proposals(ctx), *_machinery(ctx)]
    return sorted(chores, key=lambda chore: _ORDER.index(chore.urgency))


def _versions(ctx: Context) -> Iterator[Chore]:
    if trouble := version_in_trouble(ctx):
        pair: dict[str, object] = {"a": trouble.before, "b": trouble.version}
        yield Chore("bad", trouble.headline, trouble.detail, "Compare them", "versions", pair)


def _judges(ctx: Context) -> Iterator[Chore]:
    for concern in judge_concerns(ctx):
        view: dict[str, object] = {"judge": concern.judge, "dimension": concern.dimension}
        urgency: Urgency = "bad" if concern.kind == "paused" else "warn"
        yield Chore(urgency, concern.headline, concern.detail, "See why", "calibration", view)


def _audits(ctx: Context) -> Iterator[Chore]:
    waiting = open_audits(ctx)
    for audit in waiting[:_AUDITS_NAMED]:
        headline = f"{audit.title} has {counted(audit.items - audit.done, 'run')} to score"
        detail = f"{audit.done} of {audit.items} done. Drawn from {period_of(audit.audit)}."
        yield Chore("info", headline, detail, "Score them", "audit", {"audit": audit.id})
    if waiting or (newest := newest_run(ctx)) is None:
        return
    drawn = next((one.audit.drawn_at for one in list_audits(ctx) if one.audit.random), None)
    if drawn is None or drawn < min(now() - _WEEK, newest.started_at):
        detail = "Blind labels on a random sample give the true rate, and show whether the judge is right."
        yield Chore("info", "No audit has been drawn this week", detail, "Draw one", "audit")


def _proposals(ctx: Context) -> Iterator[Chore]:
    if candidates := count_candidates(ctx):
        headline = f"{counted(candidates, 'experience')} to review"
        yield Chore(
            "info", headline, "Nothing reaches the agent until you approve it.", "Review", "experiences"
        )
    if changes := draft.read(ctx).changes:
        detail = f"The agent does not get this yet: {changes}."
        yield Chore(
            "info",
            "The draft is waiting for release",
            detail,
            "Open the draft",
            "versions",
            {"view": "Draft"},
        )


def _machinery(ctx: Context) -> Iterator[Chore]:
    spent = spent_today(ctx)
    if spent.calls and spent.share >= 1:
        detail = "No model is called until midnight UTC, unless you raise it."
        yield Chore("warn", "Today's budget is spent", detail, "See spending", "judge", {"view": "Spending"})
    if failed := failed_jobs(ctx):
        detail = f"{failed[0].title}. {failed[0].error}"
        yield Chore(
            "warn", f"{counted(len(failed), 'job')} met errors", detail, "See jobs", "judge", {"view": "Jobs"}
        )
