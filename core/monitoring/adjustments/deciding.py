"""Which adjustments are still open, and accepting, trying or dismissing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.base.text import opening
from core.base.workspace import Context
from core.monitoring.adjustments.model import Adjustment, Advise, SetPart
from core.policies import draft, versions
from core.policies.changes import Changes, edits_between
from core.policies.draft import Draft, PolicyEdit
from core.policies.model import Policy
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence, Revision
from core.runs.bodies import find_rows
from core.runs.reasons import checked_reason
from core.trials.model import Trial
from core.trials.opening import open_trial
from core.trials.plans import Plan
from core.trials.store import get_trial

SUBJECT = "adjustment"
_DISMISSED, _ACCEPTED, _TRIED, _PROPOSED = "dismissed", "accepted", "tried", "proposed"


@dataclass(frozen=True)
class Open:
    """An adjustment that is still open.

    `changes` is what it would do to the draft, and `trial` the latest that tried it.
    """

    adjustment: Adjustment
    changes: Changes
    trial: int | None


def still_open(ctx: Context, adjustments: Sequence[Adjustment]) -> list[Open]:
    """The adjustments that are still open.

    That leaves out those dismissed, rolled back, already made, or overtaken by someone's edit of the draft.
    """
    if not adjustments:
        return []
    current, rolled_back, found = draft.read(ctx), _rolled_back(ctx), []
    for one in adjustments:
        past = history.entries(ctx, history.HistoryFilter(SUBJECT, one.id))
        if any(row.action in (_DISMISSED, _PROPOSED) for row in past):
            continue
        if (changes := _changes(one, current, rolled_back)) is not None:
            found.append(
                Open(one, changes, next((r.detail["trial"] for r in past if r.action == _TRIED), None))
            )
    return found


def accept(ctx: Context, adjustment: Adjustment) -> Revision | None:
    """Put an adjustment into the draft. Advice becomes a candidate experience instead, which is returned."""
    _require_open(ctx, adjustment)
    if isinstance(adjustment.change, Advise):
        return _propose(ctx, adjustment, adjustment.change)
    policy = draft.read(ctx).policy
    draft.edit(ctx, PolicyEdit.between(policy, adjustment.change.applied_to(policy)))
    _record(ctx, adjustment, _ACCEPTED)
    return None


def try_out(ctx: Context, adjustment: Adjustment, cases: str) -> Trial:
    """Open a trial of the live version against itself with this change alone. The draft stays as it is."""
    earlier = _require_open(ctx, adjustment).trial
    if earlier is not None and (trial := get_trial(ctx, earlier)).state == "open":
        raise ConflictError(
            f"{trial.opened_by} is already trying this adjustment, in trial {earlier}.", code="stale"
        )
    title = opening(adjustment.title, 200)
    if isinstance(adjustment.change, Advise):
        plan = Plan(cases=cases, title=title, revisions=[_propose(ctx, adjustment, adjustment.change).id])
    else:
        live = versions.live_policy(ctx)
        plan = Plan(
            cases=cases, title=title, changes=PolicyEdit.between(live, adjustment.change.applied_to(live))
        )
    trial = open_trial(ctx, plan)
    _record(ctx, adjustment, _TRIED, trial=trial.id)
    return trial


def dismiss(ctx: Context, adjustment: Adjustment, reason: str = "") -> None:
    """Dismiss an adjustment, so that the same change is not suggested again."""
    _require_open(ctx, adjustment)
    _record(ctx, adjustment, _DISMISSED, checked_reason(ctx, reason, required=False))


def refuse_closed(ctx: Context, adjustment_id: str) -> NoReturn:
    """Refuse a decision on an adjustment that is no longer open, and say who decided on it, if anyone."""
    last = next(iter(history.entries(ctx, history.HistoryFilter(SUBJECT, adjustment_id), limit=1)), None)
    why = "The draft, the live version or the evidence has changed."
    if last and last.action != _TRIED:
        why = f"{last.actor} has {last.action} it."
    raise ConflictError(f"This adjustment is no longer open. {why}")


def _changes(
    adjustment: Adjustment, current: Draft, rolled_back: list[tuple[Policy, Policy]]
) -> Changes | None:
    change = adjustment.change
    if isinstance(change, Advise):
        return Changes([], [])
    edited = isinstance(change, SetPart) and change.value_in(current.policy) != change.value_in(
        current.live_policy
    )
    # Entry by entry, so that it is recognised even if it was released together with others.
    taken_back = any(change.held_by(after) and not change.held_by(before) for before, after in rolled_back)
    if edited or taken_back or change.held_by(current.policy) or change.held_by(current.live_policy):
        return None
    try:
        return Changes(edits_between(current.policy, change.applied_to(current.policy)), [])
    except InvalidError:  # It would take the prompt or the settings past their limit.
        return None


def _rolled_back(ctx: Context) -> list[tuple[Policy, Policy]]:
    """For each version that was rolled back, the policy before it and its own."""
    return [
        (
            versions.released(ctx, one.parent).policy if one.parent else Policy(),
            versions.released(ctx, one.label).policy,
        )
        for one in versions.releases(ctx)
        if one.state == "rolled back"
    ]


def _require_open(ctx: Context, adjustment: Adjustment) -> Open:
    ctx.require("review")
    return next(iter(still_open(ctx, [adjustment])), None) or refuse_closed(ctx, adjustment.id)


def _propose(ctx: Context, adjustment: Adjustment, advise: Advise) -> Revision:
    rows = [row for row in find_rows(ctx, adjustment.run_ids).values() if not row.erased]
    experience = Experience(
        advice=advise.advice,
        trigger_condition=f"A task of the type {advise.task_type}",
        examples=tuple(sorted({row.task for row in rows if any(map(str.isalnum, row.task))})),
        issue=adjustment.why,
        task_type=advise.task_type,
        tenant=advise.tenant,
    )
    revision = lifecycle.propose(ctx, experience, [Evidence(run_id=row.id) for row in rows])
    _record(ctx, adjustment, _PROPOSED, experience=revision.id)
    return revision


def _record(ctx: Context, adjustment: Adjustment, action: str, reason: str = "", **detail: object) -> None:
    figures = [f"{figure.label}: {figure.shown} ({figure.detail})" for figure in adjustment.figures]
    summary = f"{action.capitalize()} the adjustment “{adjustment.title}”"
    history.record(
        ctx, SUBJECT, adjustment.id, action, summary, reason=reason, detail=detail | {"figures": figures}
    )
