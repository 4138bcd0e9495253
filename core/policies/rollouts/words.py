"""A rollout's verdict in plain words, the same on the page, in the history and in the webhook."""

from core.base import figures
from core.base.figures import percent
from core.base.text import counted
from core.policies import report
from core.policies.report import Show
from core.policies.rollouts.analysis import Analysis, Reading
from core.policies.rollouts.decision import MOST_AUDITS, Check, Decision, Ground, GuardrailStatus, Measure
from core.policies.rollouts.evidence import Evidence
from core.policies.rollouts.store import Rollout
from core.policies.samples import Metric
from core.runs.exclusions import left_out_note
from core.scoring.scales import Scale
from core.stats.contrast import Contrast

STANDINGS: dict[GuardrailStatus, str] = {
    "fine": "no sign of harm",
    "suspect": "may be worse",
    "breached": "clearly worse",
    "unknown": "too few {}",
}
_WANT_RUNS = ("too few runs", "unclear", "type unclear")
_AUDITING: dict[str, str] = {
    **dict.fromkeys(
        ("audit needed", "audit open"),
        "A judge can be biased towards a version, so people must first score a blind audit of {runs}.",
    ),
    "corrected unclear": "That does not rule out a loss yet. More {runs} will narrow the interval.",
    "audit unclear": f"After {MOST_AUDITS} audits a loss is still not ruled out, so a person must decide.",
}
_HARMS = {
    "errors": "crashes more often than",
    "latency": "is much slower than",
    "cost": "costs much more than",
    "ratings": "is rated worse by customers than",
    "complaints": "gets bad ratings more often than",
}


def shown_as(measure: Measure, scale: Scale) -> Show:
    others: dict[Measure, Show] = {"errors": percent, "latency": figures.seconds, "cost": figures.dollars}
    others |= {"ratings": percent, "complaints": percent}
    return others.get(measure, report.shown_as(scale))


def title(measure: Measure, task_type: str | None, dimension: str) -> str:
    names = {"score": dimension, "task type": f"{dimension} on {task_type}", "errors": "hard errors"}
    names |= {"ratings": "good ratings", "complaints": "bad ratings"}
    names["audited score"] = f"{dimension}, corrected by people's labels"
    return names.get(measure, measure)


def is_about_audit(ground: Ground) -> bool:
    return ground in _AUDITING


def headline(rollout: Rollout, decision: Decision, unit: str = "run") -> str:
    a, b, cause = rollout.against, rollout.label, decision.cause
    if is_about_audit(decision.ground):
        return f"The judge would promote {b}, but people have not confirmed that"
    if decision.ground == "too few ratings":
        return f"{b} scores well, but too few customers have rated it"
    if decision.ground == "good":
        better = (cause or decision.checks[0]).gap.verdict == "better"
        return f"{b} is better than {a}" if better else f"{b} is as good as {a}"
    if cause and decision.ground == "type unclear":
        return f"{b} does well overall, but {cause.task_type} needs more {unit}s"
    if cause:
        where = f" on {cause.task_type}" if cause.task_type else ""
        claim = f"{b} {_HARMS.get(cause.measure, 'is worse than')} {a}{where}"
        return claim if decision.ground == "breach" else f"There are signs that {claim}"
    if decision.ground == "too few runs":
        return f"It is too early to judge {b}"
    if decision.ground == "flawed traffic":
        return f"The traffic of {b} and {a} cannot be compared fairly"
    if decision.checks[0].gap.verdict == "better":
        return f"{b} is better than {a}"
    return f"No clear difference between {a} and {b} yet"


def finding(rollout: Rollout, decision: Decision, metric: Metric, evidence: Evidence) -> str:
    check, plan, runs = decision.cause or decision.checks[0], rollout.plan, f"{metric.unit}s"
    rated = evidence.rated.good if evidence.rated else Contrast()
    loss = (plan.type_tolerance if check.task_type else plan.tolerance) * evidence.score.reach
    size = f"{loss * 100:g} points" if metric.scale.binary else figures.number(loss)
    why = {
        "too few runs": f"Each version needs {plan.least_runs:,} scored {runs} first.",
        "suspicion": f"That may be chance, so the rollout stays at this stage until there are more {runs}.",
        "flawed traffic": "It will not widen automatically, but is still rolled back if it is clearly worse.",
        "stage unfinished": f"This stage needs {plan.stage_runs:,} scored {runs}, "
        f"and has {evidence.stage_runs:,} so far.",
        "too few ratings": f"It has {counted(rated.runs_b, 'rating')}, and {rollout.against} has "
        f"{rated.runs_a:,}. It is promoted once each has {plan.least_ratings:,}, or when you promote it.",
        "no harm": "No guardrail shows harm.",
        "unclear": f"A loss of more than {size} is not ruled out yet.",
        "type unclear": f"A loss of more than {size} on this task type is still possible.",
        "good": f"A loss of more than {size} is ruled out, and no guardrail shows harm.",
        **{ground: words.format(runs=runs) for ground, words in _AUDITING.items()},
    }
    return " ".join(filter(None, [_measured(check, metric), why.get(decision.ground), metric.assumption]))


def outlook(rollout: Rollout, look: Analysis) -> str:
    """What a running rollout waits for."""
    if rollout.state != "running":
        return ""
    if look.action != "wait":
        step = "widened" if look.action == "widen" else "promoted"
        return "" if rollout.plan.automatic or look.action == "roll back" else f"It is ready to be {step}."
    if look.more_runs:
        more = counted(look.more_runs, f"more {look.unit}")
        return f"If the difference stays as it is, a verdict takes about {more}."
    return "It is not yet known how long a verdict will take." if look.ground in _WANT_RUNS else ""


def standing(rollout: Rollout) -> str:
    if rollout.state == "running":
        return f"{rollout.label} serves {percent(rollout.share)} of traffic"
    return f"{rollout.label} was {rollout.state} by {rollout.ended_by}"


def columns(rollout: Rollout) -> list[str]:
    return ["Measure", rollout.against, rollout.label, "Difference (95% interval)", "Status"]


def row(reading: Reading, look: Analysis) -> list[str]:
    show, name = (
        shown_as(reading.measure, look.scale),
        title(reading.measure, reading.task_type, look.dimension),
    )
    sides = (reading.a, reading.runs_a), (reading.b, reading.runs_b)
    means = [f"{show(mean)} ({counted(runs, look.unit)})" for mean, runs in sides]
    wanting = f"{look.unit}s"
    if reading.measure == "ratings":
        totals, wanting = (look.a.runs, look.b.runs), "ratings"
        means = [
            f"{show(mean)} ({rated:,} of {total:,} rated)"
            for (mean, rated), total in zip(sides, totals, strict=True)
        ]
    return [
        name[0].upper() + name[1:],
        *means,
        report.span(reading.interval, show),
        STANDINGS[reading.standing].format(wanting),
    ]


def counts(rollout: Rollout, look: Analysis) -> str:
    """What the figures rest on, and what they leave out."""
    pending, hours, unit = look.a.pending + look.b.pending, rollout.plan.wait_hours, look.unit
    waiting = f", or less than {hours:g} hours old" if hours else ""
    lines = [
        f"Scored by {look.source}." if look.source else "",
        "Automatic promotion waits for a blind audit of those scores." * look.needs_audit,
        f"Each {rollout.plan.split_by(unit)} counts once in each stage, "
        "and the versions are compared stage by stage.",
        "A conversation counts once it has ended." * (unit == "conversation"),
        "Bad ratings can pause or roll back the rollout. Good ones never promote it." * rollout.plan.ratings,
        f"Pending: {counted(pending, unit)} without an outcome{waiting}." if pending else "",
        left_out_note(look.excluded, unit=unit),
        f"Left out {counted(look.unassigned, unit)} that the rollout did not assign."
        if look.unassigned
        else "",
    ]
    return " ".join(filter(None, lines))


def limits(rollout: Rollout) -> str:
    watched = rollout.plan.rises_in_words()
    return f"Where runs report it, the guardrails allow a rise in {watched}." if watched else ""


def _measured(check: Check, metric: Metric) -> str:
    found, show = check.found, shown_as(check.measure, metric.scale)
    if check.gap.difference is None:
        return ""
    name = title(check.measure, check.task_type, metric.dimension)
    scorer = f", scored by {metric.series}" if check.measure in ("score", "task type") else ""
    which = {"audited score": "labelled ", "ratings": "rated "}.get(check.measure, "")
    count = counted(found.runs_b, which + metric.unit)
    words = f"{name[0].upper()}{name[1:]}{scorer}: {show(found.b)} in {count}, "
    words += f"against {show(found.a)} in {found.runs_a:,}."
    if check.gap.interval:
        words += f" The 95% confidence interval of the difference is {report.span(check.gap.interval, show)}."
    return words
