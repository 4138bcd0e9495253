"""Starting, widening and ending a rollout, by a person or on its own verdict."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass

from core.base import history
from core.base.errors import InvalidError
from core.base.figures import percent
from core.base.webhook import Event, announce
from core.base.workspace import Access, Context
from core.policies import draft, versions
from core.policies.changes import Changes
from core.policies.rollouts import store
from core.policies.rollouts.analysing import analyse, analysis_of, metric_of
from core.policies.rollouts.analysis import Analysis, last_analysis, store_analysis
from core.policies.rollouts.auditing import draw_audit
from core.policies.rollouts.plan import MOST_SHARE, Plan
from core.policies.rollouts.store import Rollout
from core.policies.rollouts.traffic import load_assigned
from core.runs import exclusions
from core.runs.reasons import checked_reason
from core.runs.store import last_key
from db.tables.rollouts import RolloutRow, StageRow


@dataclass(frozen=True)
class Stopped:
    """What became of a stopped rollout's changes."""

    returned: Changes
    not_returned: Changes

    def __str__(self) -> str:
        if not self.not_returned:
            return "Its changes are back in the draft."
        back = f"Back in the draft: {self.returned}. " if self.returned else ""
        return f"{back}Not put back, because of a newer edit or a retirement: {self.not_returned}."


def start(
    ctx: Context,
    reason: str,
    plan: Plan,
    *,
    only: Collection[str] | None = None,
    label: str | None = None,
    seen: str | None = None,
) -> Rollout:
    """Release the draft's changes, or `only` some, to the plan's first share of traffic."""
    version, changes = draft.make_version(ctx, reason, only=only, label=label, seen=seen)
    draft.take_out(ctx, changes)
    row = RolloutRow(
        project_key=ctx.project_key,
        version_key=version.key,
        salt=secrets.token_hex(8),
        plan=plan.model_dump(),
        after_run_key=last_key(ctx),
    )
    ctx.session.add(row)
    ctx.session.flush()
    rollout = _begin_stage(ctx, row.key, version.label, plan.shares[0])
    store_analysis(ctx, rollout, analyse(ctx, rollout))
    summary = f"Released {version.label} to {percent(rollout.share)} of traffic: {changes}"
    detail = {"against": rollout.baseline, "plan": row.plan}
    history.record(ctx, "version", version.label, "released", summary, reason=version.reason, detail=detail)
    announce(ctx, "rollout.started", f"{summary}.", {"version": version.label} | detail)
    return rollout


def widen(
    ctx: Context, label: str, reason: str, share: float | None = None, *, seen: str | None = None
) -> Rollout:
    """Widen a rollout to `share`, or else to the plan's next. Those who have the new version keep it.

    Here and below, the rollout's `stamp` may be passed as `seen`, to refuse if its stage has changed since.
    """
    rollout, reason = store.still_running(ctx, label, seen), checked_reason(ctx, reason)
    share = rollout.next_share if share is None else share
    if share is None:
        raise InvalidError(f"{label} is in its last stage. Promote it, or name a wider share.")
    if not rollout.share < share <= MOST_SHARE:
        raise InvalidError(
            f"The new share must be more than the current {percent(rollout.share)}, "
            f"and at most {percent(MOST_SHARE)}. For all traffic, promote it."
        )
    _record(ctx, rollout, "rollout.widened", f"Widened {label} to {percent(share)} of traffic", reason)
    return _begin_stage(ctx, rollout.key, label, share)


def promote(ctx: Context, label: str, reason: str, *, seen: str | None = None) -> None:
    rollout, reason = store.still_running(ctx, label, seen), checked_reason(ctx, reason)
    store.close(ctx, rollout, "promoted", reason)
    versions.switch(ctx, versions.released(ctx, label))
    _record(ctx, rollout, "rollout.promoted", f"Promoted {label} to all traffic", reason)


def roll_back(ctx: Context, label: str, reason: str, *, seen: str | None = None) -> None:
    """Roll back a version that is still rolling out. One that was promoted meanwhile is left alone."""
    store.still_running(ctx, label, seen)
    versions.roll_back(ctx, label, reason)


def stop(ctx: Context, label: str, reason: str, *, seen: str | None = None) -> Stopped:
    """End a rollout without a verdict. Its changes return to the draft, unless that has newer ones."""
    rollout, reason = store.still_running(ctx, label, seen), checked_reason(ctx, reason)
    store.close(ctx, rollout, "stopped", reason)
    draft.return_changes(ctx, changes := versions.diff(ctx, rollout.baseline, label))
    # A version drops what was retired before it, which is no change to bring back.
    made = Changes(changes.edits, [swap for swap in changes.swaps if swap.after])
    stopped = Stopped(*made.split_by(draft.read(ctx).changes))
    summary = f"Stopped the rollout of {label}"
    summary += f". {stopped}".removesuffix(".") if stopped.not_returned else ""
    _record(ctx, rollout, "rollout.stopped", summary, reason)
    return stopped


def steer(access: Access) -> Analysis | None:
    """Analyse the running rollout and act on its verdict. The runs are read outside the write."""
    with access.read() as ctx:
        if (rollout := store.running(ctx)) is None:
            return None
        metric, left_out = metric_of(ctx, rollout), exclusions.active(ctx)
        runs = load_assigned(ctx, rollout, metric.series)
        analysis = analysis_of(ctx, rollout, metric, runs)
    with access.write() as ctx:
        # Another process or a person may have acted since.
        if (store.running(ctx), exclusions.active(ctx)) != (rollout, left_out):
            return None
        last = last_analysis(ctx, rollout)
        if last.at > analysis.at or last.audits != analysis.audits:
            return None
        if analysis.ground == "audit needed":
            audit = draw_audit(ctx, rollout, runs, metric.dimension)
            analysis = analysis.model_copy(
                update={"ground": "audit open", "audits": [*last.audits, audit.key]}
            )
        store_analysis(ctx, rollout, analysis)
        _act(ctx, rollout, analysis)
    return analysis


def _act(ctx: Context, rollout: Rollout, analysis: Analysis) -> None:
    label, reason = rollout.label, f"{analysis.headline}. {analysis.finding}"
    if analysis.action == "roll back":
        versions.roll_back(ctx, label, reason)
    elif analysis.action == "widen" and rollout.plan.automatic:
        widen(ctx, label, reason)
    elif analysis.action == "promote" and rollout.plan.automatic:
        promote(ctx, label, reason)
    elif analysis.waits_for_person:
        summary = f"The rollout of {label} waits for a person. {reason}"
        key = f"{rollout.stages[-1].key} {analysis.ground}" + "".join(
            f" {audit}" for audit in analysis.audits
        )
        announce(
            ctx, "rollout.waiting", summary, {"version": label, "evidence": analysis.evidence()}, key=key
        )


def _begin_stage(ctx: Context, rollout_key: int, label: str, share: float) -> Rollout:
    ctx.session.add(StageRow(rollout_key=rollout_key, share=share))
    return store.get(ctx, label)


def _record(ctx: Context, rollout: Rollout, event: Event, summary: str, reason: str) -> None:
    action = event.removeprefix("rollout.")
    detail = {"version": rollout.label, "evidence": last_analysis(ctx, rollout).evidence()}
    history.record(ctx, "version", rollout.label, action, summary, reason=reason, detail=detail)
    announce(ctx, event, f"{summary}. {reason}", detail)
