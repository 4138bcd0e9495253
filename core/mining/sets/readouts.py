"""A set of remedies as its card, the command and the API show it."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from core.base.text import counted, digest
from core.base.workspace import Context
from core.mining.groups import get_group, surviving
from core.mining.sets.model import Member, Progress, Stage, set_row, set_rows
from core.proposals.model import Status
from core.proposals.store import get_proposal
from core.trials.model import Trial, Verdict
from core.trials.store import get_trial

_LISTED = 20
_DOING: dict[Stage, str] = {
    "mining": "Finding the causes, and building the cases",
    "together": "Trying the remedies together",
    "revising": "Revising the remedies from the cases that failed",
    "revised": "Trying the revised remedies",
    "each": "Measuring what each remedy adds",
    "pruned": "Checking that the smaller set does as well",
    "confirming": "Confirming the set on unseen cases",
}
_VERDICTS: dict[Verdict, str] = {
    "passed": "passed on unseen cases",
    "failed": "failed on unseen cases",
    "unclear": "showed no gain beyond chance on unseen cases",
}


class SetMember(Member):
    """One remedy of a set. `status` is that of the revision that was tried."""

    kind: str
    title: str
    status: Status
    cause_title: str


class RemedySet(BaseModel):
    """Remedies that are tried, revised, pruned and confirmed together.

    `trial` is the one that waits for a runner. `verdict` is that of the `confirmation`, and no other trial
    counts. `runs` are the agent's so far. Send `stamp` back with a decision, to notice a colleague's.
    """

    id: int
    stage: Stage
    headline: str
    detail: str
    members: list[SetMember]
    trial: int | None
    trials: list[int]
    confirmation: int | None
    verdict: Verdict | None
    runs: int
    error: str | None
    started_at: datetime
    started_by: str
    stamp: str

    @property
    def kept(self) -> list[SetMember]:
        return [one for one in self.members if one.fate == "kept"]

    @property
    def undecided(self) -> list[SetMember]:
        return [one for one in self.kept if one.status == "candidate"]

    @property
    def awaits_decision(self) -> bool:
        return self.stage == "done" and bool(self.undecided) and any(one.trial for one in self.kept)

    @classmethod
    def read(cls, ctx: Context, key: int) -> Self:
        row: Any = set_row(ctx, key)
        progress = Progress.model_validate(row.progress)
        trials = [get_trial(ctx, one) for one in progress.trials]
        members = [_member(ctx, one) for one in progress.members]
        confirmation = trials[-1] if progress.confirmation else None
        waiting = next((one for one in trials[-1:] if one.state == "open"), None)
        headline, detail = _in_words(row.stage, progress, waiting, confirmation)
        return cls(
            id=key,
            stage=row.stage,
            headline=headline,
            detail=detail,
            members=members,
            trial=waiting.id if waiting else None,
            trials=progress.trials,
            confirmation=progress.confirmation,
            verdict=confirmation.verdict if confirmation else None,
            runs=sum(one.progress.total - one.progress.waiting for one in trials),
            error=progress.error or None,
            started_at=row.started_at,
            started_by=row.started_by,
            stamp=digest([row.stage, [(one.name, one.fate, one.status) for one in members]]),
        )


def list_sets(ctx: Context, limit: int = _LISTED) -> list[RemedySet]:
    """The newest first."""
    return [RemedySet.read(ctx, row.key) for row in set_rows(ctx, limit)]


def latest_set(ctx: Context) -> RemedySet | None:
    return next(iter(list_sets(ctx, 1)), None)


def _member(ctx: Context, member: Member) -> SetMember:
    tried = get_proposal(ctx, member.id).revisions[member.revision - 1]
    cause = surviving(ctx, get_group(ctx, member.cause))
    return SetMember(
        **member.model_dump(),
        kind=tried.kind,
        title=tried.title,
        status=tried.status,
        cause_title=cause.title,
    )


def _in_words(
    stage: Stage, progress: Progress, waiting: Trial | None, confirmation: Trial | None
) -> tuple[str, str]:
    if stage in _DOING:
        left = waiting and (waiting.progress.waiting, waiting.progress.unscored)
        needs = left and (f"your agent to make {counted(left[0], 'run')}" if left[0] else "its scores")
        return _DOING[stage], progress.error or (f"Trial {waiting.id} waits for {needs}." if waiting else "")
    remedies = counted(len(progress.kept), "remedy", "remedies")
    if confirmation and confirmation.result:
        return f"{remedies} {_VERDICTS[confirmation.result.verdict]}", confirmation.result.reason
    if stage == "cancelled":
        return "The set was stopped", progress.ending
    return f"{remedies} could not be confirmed" if progress.kept else "Nothing to approve", progress.ending
