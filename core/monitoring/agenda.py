"""What needs a person this week, the most pressing first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from core.audits.concerns import judge_concerns
from core.audits.store import list_audits, open_audits, other_unit_note, period_of
from core.base.text import counted, opening
from core.base.workspace import Context
from core.jobs import failed_jobs
from core.llm.budget import spent_today
from core.mining.groups import NEEDING_WORK, list_groups
from core.mining.learning import last_pass
from core.mining.library.pairs import open_pairs
from core.mining.selection import select_runs
from core.mining.sets.readouts import latest_set
from core.mining.settings import Mining
from core.mining.words import TO_FIX
from core.monitoring.effects.measuring import count_by_concern
from core.patches import ledger as patches
from core.policies import draft, versions
from core.policies.falls.store import open_falls
from core.policies.rollouts import store as rollouts
from core.policies.rollouts import words
from core.policies.rollouts.analysis import last_analysis
from core.proposals.library import count_candidates
from core.proposals.lineage import suspended
from core.proposals.skill_library import all_skills
from core.proposals.store import load_revisions
from core.runs.arrivals import newest_run
from core.runs.units import unit_name
from core.scoring.scales import CORRECTION, dimensions, primary_dimension
from core.trials.casesets import list_sets
from core.trials.store import list_trials
from db.columns import now

Urgency = Literal["bad", "warn", "info"]
_ORDER: tuple[Urgency, ...] = ("bad", "warn", "info")
_WEEK = timedelta(days=7)
# Of each kind.
_MOST_NAMED = 3
_TRIALS_LOOKED_AT = 20
_FAILURES_LOOKED_AT = 50


@dataclass(frozen=True)
class AgendaItem:
    """One thing that needs a person. `page` and `view` say where it is done.

    `fall` is the id of the fall that it is about, which can be dismissed.
    """

    urgency: Urgency
    headline: str
    detail: str
    action: str
    page: str
    view: dict[str, object] = field(default_factory=dict)
    fall: int | None = None


def agenda(ctx: Context) -> list[AgendaItem]:
    items = [
        *_falls(ctx),
        *_rollouts(ctx),
        *_judges(ctx),
        *audit_items(ctx),
        *_disputes(ctx),
        *_proposals(ctx),
    ]
    items += [*_machinery(ctx), *_failed_trials(ctx), *_trials(ctx), *_scales(ctx)]
    return sorted(items, key=lambda item: _ORDER.index(item.urgency))


def _falls(ctx: Context) -> Iterator[AgendaItem]:
    for fall in open_falls(ctx):
        # The live version's page is where it can be rolled back.
        label = versions.live_label(ctx) or fall.version
        view: dict[str, object] = {"version": label} if label else {"view": "Performance"}
        yield AgendaItem("bad", fall.headline, fall.detail, "Look into it", "versions", view, fall.id)


def _rollouts(ctx: Context) -> Iterator[AgendaItem]:
    for rollout in rollouts.recent(ctx, limit=1):
        analysis = last_analysis(ctx, rollout)
        view: dict[str, object] = {"view": "Rollout", "rollout": rollout.label}
        if rollout.state == "running":
            urgency: Urgency = "warn" if analysis.warnings or analysis.waits_for_person else "info"
            detail = " ".join(
                [f"{analysis.headline}.", *(analysis.warnings or [words.outlook(rollout, analysis)])]
            )
            yield AgendaItem(urgency, words.standing(rollout), detail, "See the rollout", "versions", view)
        elif (
            rollout.state == "rolled back" and analysis.action == "roll back" and analysis.at > now() - _WEEK
        ):
            yield AgendaItem("warn", words.standing(rollout), rollout.end_reason, "See why", "versions", view)


def _scales(ctx: Context) -> Iterator[AgendaItem]:
    known, view = dimensions(ctx), {"view": "Scales"}
    for one in [one for one in known.values() if one.off_scale > one.off_scale_checked][:_MOST_NAMED]:
        headline = f"{counted(one.off_scale, 'score is', 'scores are')} off the scale of {one.name}"
        detail = f"The scale is {one.scale}. Scores outside it are left out of every figure."
        yield AgendaItem(
            "warn", headline, detail, "Check the scale", "rubrics", {**view, "dimension": one.name}
        )
    if primary_dimension(ctx).name not in known and (
        scored := [name for name in known if name != CORRECTION]
    ):
        names = opening(", ".join(scored), 100)
        detail = f"{unit_name(ctx).title()}s are scored on {names}. Choose which of these means success."
        yield AgendaItem(
            "warn", "No dimension measures success yet", detail, "Choose one", "rubrics", {**view}
        )


def _judges(ctx: Context) -> Iterator[AgendaItem]:
    for concern in judge_concerns(ctx):
        view: dict[str, object] = {"judge": concern.judge, "dimension": concern.dimension}
        urgency: Urgency = "bad" if concern.kind == "paused" else "warn"
        yield AgendaItem(urgency, concern.headline, concern.detail, "See why", "calibration", view)


def audit_items(ctx: Context) -> Iterator[AgendaItem]:
    waiting, unit = open_audits(ctx), unit_name(ctx)
    for audit in waiting[:_MOST_NAMED]:
        headline = f"{audit.title} has {counted(audit.items - audit.done, audit.audit.unit)} to score"
        detail = f"{audit.in_words}. Drawn from {period_of(audit.audit)}."
        detail = f"{detail} {other_unit_note(audit.audit, unit)}".strip()
        yield AgendaItem("info", headline, detail, "Score them", "audit", {"audit": audit.id})
    if any(one.audit.unit == unit for one in waiting) or (newest := newest_run(ctx)) is None:
        return
    audits = [one.audit for one in list_audits(ctx) if one.audit.random]
    drawn = next((audit.drawn_at for audit in audits if audit.unit == unit), None)
    if drawn is None or drawn < min(now() - _WEEK, newest.started_at):
        detail = "Blind labels on a random sample give the true rate, and show whether the judge is right."
        kind = f"audit of {unit}s" if audits and audits[0].unit != unit else "audit"
        yield AgendaItem("info", f"No {kind} has been drawn this week", detail, "Draw one", "audit")


def _disputes(ctx: Context) -> Iterator[AgendaItem]:
    for audit in [one for one in list_audits(ctx) if one.status == "disputed"][:_MOST_NAMED]:
        headline = f"{audit.title} has {counted(audit.unsettled, 'disagreement')} to settle"
        detail = "Its reviewers gave different scores. Until someone decides, their median counts."
        yield AgendaItem("info", headline, detail, "Settle them", "audit", {"audit": audit.id})


def _effects(ctx: Context) -> Iterator[AgendaItem]:
    counts = count_by_concern(ctx)
    view: dict[str, object] = {"view": "Effects"}
    if harmful := counts.get("harmful"):
        headline = f"The agent does worse with {counted(harmful, 'experience')}"
        detail = f"{unit_name(ctx).title()}s from which it was withheld passed more often."
        yield AgendaItem("bad", headline, detail, "Retire", "experiences", view)
    if stale := counts.get("unused", 0) + counts.get("expired", 0):
        headline = f"{counted(stale, 'experience')} to consider retiring"
        yield AgendaItem(
            "info",
            headline,
            "They have expired, or no task has used them for a month.",
            "See them",
            "experiences",
            view,
        )


def _patches(ctx: Context) -> Iterator[AgendaItem]:
    waiting = patches.at_stage(ctx, "to review", "to commit", "to revert", "revert prepared")
    for one in waiting:
        view: dict[str, object] = {"patch": one.revision.id}
        if one.stage == "revert prepared" and (one.revision.decided_at or now()) > now() - _WEEK:
            yield AgendaItem(
                "warn", "A patch's revert is ready to merge", one.revision.title, "See why", "patches", view
            )
    stages = [one.stage for one in waiting]
    if to_review := stages.count("to review"):
        headline = f"{counted(to_review, 'patch', 'patches')} to review"
        yield AgendaItem(
            "info", headline, "These are code changes that passed the tests.", "Review", "patches"
        )
    if to_land := stages.count("to commit") + stages.count("to revert"):
        headline = f"{counted(to_land, 'patch', 'patches')} to commit or revert"
        urgency: Urgency = "bad" if "to revert" in stages else "info"
        yield AgendaItem(urgency, headline, "Run vetloop improve on the repository.", "See which", "patches")


def _unmined(ctx: Context) -> Iterator[AgendaItem]:
    last = last_pass(ctx)
    if last and last.at > now() - _WEEK:
        return
    failed = select_runs(ctx, Mining.load(ctx).model_copy(update={"latest": _FAILURES_LOOKED_AT})).failed
    # A group takes two.
    if sum(last is None or row.started_at > last.at for row in failed) > 1:
        detail = "Mining finds what causes them, and drafts a remedy for each cause."
        yield AgendaItem(
            "info", "There are new failures to learn from", detail, "Learn from them", "failures"
        )


def _failures(ctx: Context) -> Iterator[AgendaItem]:
    groups, unit = [one for one in list_groups(ctx) if one.state in NEEDING_WORK], unit_name(ctx)
    if back := [group for group in groups if group.state == "reopened"]:
        headline = f"{counted(len(back), 'cause')} of failure came back after being fixed"
        yield AgendaItem("warn", headline, back[0].title, "See which", "failures", {"group": back[0].key})
    if (latest := latest_set(ctx)) and latest.awaits_decision:
        view: dict[str, object] = {"view": "Remedies"}
        yield AgendaItem("info", latest.headline, latest.detail, "Decide", "failures", view)
    if broken := [group for group in groups if group.fault in TO_FIX]:
        headline = f"{counted(len(broken), 'tool, source or check', 'tools, sources or checks')} to fix"
        detail = f"{counted(sum(group.runs for group in broken), unit)} failed through no fault of the agent."
        yield AgendaItem("warn", headline, detail, "See which", "failures", {"view": "To fix"})
    if pairs := open_pairs(ctx):
        headline = f"{counted(len(pairs), 'pair')} of experiences to settle"
        yield AgendaItem("warn", headline, pairs[0].why, "Settle", "failures", {"view": "Pairs"})
    if causes := [one for one in groups if one.fault == "agent" and one.cause and not one.cause_by]:
        headline = f"{counted(len(causes), 'cause')} of failure to confirm"
        detail = f"The most common, in {counted(causes[0].runs, unit)}: {causes[0].title}"
        yield AgendaItem("info", headline, detail, "Check them", "failures")


def _proposals(ctx: Context) -> Iterator[AgendaItem]:
    yield from _effects(ctx)
    yield from _unmined(ctx)
    yield from _failures(ctx)
    yield from _patches(ctx)
    if candidates := count_candidates(ctx):
        headline = f"{counted(candidates, 'experience')} to review"
        yield AgendaItem(
            "info", headline, "Nothing reaches the agent until you approve it.", "Review", "experiences"
        )
    if skills := all_skills(ctx, "candidate"):
        yield AgendaItem(
            "info",
            f"{counted(len(skills), 'skill')} to review",
            "Skills are never approved automatically.",
            "Review",
            "skills",
        )
    if waiting := suspended(ctx):
        headline, detail = (
            f"{counted(len(waiting), 'proposal')} to recheck",
            "They are suspended, and the agent does not get them until you recheck them.",
        )
        yield AgendaItem("warn", headline, detail, "Recheck", "skills", {"view": "Rechecks"})
    if changes := draft.read(ctx).changes:
        detail = f"The agent does not get these changes yet: {changes}."
        yield AgendaItem(
            "info",
            "The draft is waiting for release",
            detail,
            "Open the draft",
            "versions",
            {"view": "Draft"},
        )


def _failed_trials(ctx: Context) -> Iterator[AgendaItem]:
    """An item for each recent failed trial, while something that it was the latest to try is approved.

    A candidate's card says so itself.
    """
    seen: set[int] = set()
    for trial in list_trials(ctx, state="concluded", limit=_TRIALS_LOOKED_AT):
        keys = set() if trial.design.screening else set(trial.revision_keys) - seen
        seen |= keys
        failed = load_revisions(ctx, keys).values() if trial.verdict == "failed" else ()
        if trial.result and any(one.status == "approved" for one in failed):
            headline = f"An approved change failed trial {trial.id}"
            detail = f"{trial.title} {trial.result.reason}"
            yield AgendaItem("warn", headline, detail, "See why", "trials", {"trial": trial.id})


def _trials(ctx: Context) -> Iterator[AgendaItem]:
    for trial in list_trials(ctx, state="open", limit=_MOST_NAMED):
        view: dict[str, object] = {"trial": trial.id}
        if waiting := trial.progress.waiting:
            headline = f"Trial {trial.id} waits for your agent to make {counted(waiting, 'run')}"
            yield AgendaItem("info", headline, trial.title, "Run it", "trials", view)
        elif trial.awaits_people:
            headline = f"Trial {trial.id} has {counted(trial.progress.unscored, 'answer')} to score"
            detail = "You score them without knowing which version gave them."
            yield AgendaItem("info", headline, detail, "Score them", "trials", view)
    for one in [one for one in list_sets(ctx) if one.uses and (one.worn or one.unreviewed)][:_MOST_NAMED]:
        headline = f"The case set {one.name} " + ("is overused" if one.worn else "is due for review")
        view = {"view": "Case sets", "set": one.name}
        yield AgendaItem("info", headline, " ".join(one.warnings), "See the set", "trials", view)


def _machinery(ctx: Context) -> Iterator[AgendaItem]:
    spent = spent_today(ctx)
    if spent.calls and spent.share >= 1:
        detail = "No model is called until midnight UTC, unless you raise the budget."
        yield AgendaItem(
            "warn", "Today's budget is spent", detail, "See spending", "judge", {"view": "Spending"}
        )
    if failed := failed_jobs(ctx):
        detail = f"{failed[0].title}. {failed[0].error}"
        yield AgendaItem(
            "warn", f"{counted(len(failed), 'job')} met errors", detail, "See jobs", "judge", {"view": "Jobs"}
        )
