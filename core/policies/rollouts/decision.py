"""What a rollout should do next: a pure function of the sums so far, and safe to ask at any time."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import NormalDist
from typing import Literal, NamedTuple

from core.policies.limits import EXPENSES
from core.policies.rollouts.evidence import Audited, Evidence, Rated
from core.policies.rollouts.plan import Plan
from core.stats.contrast import Contrast
from core.stats.corrected import bias_difference
from core.stats.sequence import LEAST_UNITS, TUNING, Gap, gap

Measure = Literal["score", "audited score", "task type", "errors", "latency", "cost", "ratings", "complaints"]
GuardrailStatus = Literal["fine", "suspect", "breached", "unknown"]
Action = Literal["wait", "widen", "promote", "roll back"]
Ground = Literal[
    "breach",
    "too few runs",
    "suspicion",
    "flawed traffic",
    "stage unfinished",
    "no harm",
    "unclear",
    "type unclear",
    "good",
    "audit needed",
    "audit open",
    "audit unclear",
    "corrected unclear",
    "too few ratings",
]

# Each one's chance of ever rolling back an equal version. They add up to 5%; the task types share theirs.
ERROR_BUDGET: Mapping[Measure, float] = {
    "score": 0.025,
    "task type": 0.012,
    "errors": 0.005,
    "latency": 0.004,
    "cost": 0.004,
    # On top, where the plan asks for it. A rollout has one or the other.
    "ratings": 0.01,
    "complaints": 0.01,
}
# These watch for large harm in few runs.
_TUNING: Mapping[Measure, float] = {"task type": 0.2, "errors": 0.3, "ratings": 0.2}
# Harm of this many standard errors proves nothing after many analyses, but is reason not to widen.
_SUSPECT_FROM = 2
# Promotion waits for the task types that have at least this share of the runs.
_COMMON_TYPE = 0.05
# Each audit is another chance for luck, and another half hour of someone's time.
MOST_AUDITS = 3
# So that three audits add under half a point to the chance of rolling back an equal version.
_AUDIT_BREACH_MARGINS = 1.55


class Check(NamedTuple):
    measure: Measure
    task_type: str | None
    standing: GuardrailStatus
    found: Contrast
    gap: Gap


class Decision(NamedTuple):
    """What a rollout should do next, and on what ground.

    `checks` begins with the score. `cause` is the one that is breached, or that holds things up.
    """

    action: Action
    ground: Ground
    checks: list[Check]
    cause: Check | None = None


def decide(evidence: Evidence, plan: Plan) -> Decision:
    checks = _checks(evidence, plan)
    for check in checks:
        if check.standing == "breached":
            return Decision("roll back", "breach", checks, check)
    if not _enough(evidence.score, plan):
        return Decision("wait", "too few runs", checks)
    if evidence.flawed:
        return Decision("wait", "flawed traffic", checks)
    for check in checks:
        # More runs cannot clear up what the labels suspect, and another audit can.
        if check.standing == "suspect" and check.measure != "audited score":
            return Decision("wait", "suspicion", checks, check)
    if evidence.stage_runs < plan.stage_runs:
        return Decision("wait", "stage unfinished", checks)
    low = gains[0] if (gains := checks[0].gap.gains) else None
    if low is not None and not evidence.last_stage:
        return Decision("widen", "no harm", checks)
    if low is None or low <= -plan.tolerance * evidence.score.reach:
        return Decision("wait", "unclear", checks)
    return _promotion(evidence, plan, checks)


def _promotion(evidence: Evidence, plan: Plan, checks: list[Check]) -> Decision:
    """What to do with a version whose overall score would promote it."""
    for check in checks:
        if check.measure == "task type" and type_shortfall(check.found, evidence.score, plan) > 1:
            return Decision("wait", "type unclear", checks, check)
        if check.measure == "ratings" and min(check.found.runs_a, check.found.runs_b) < plan.least_ratings:
            return Decision("wait", "too few ratings", checks)
    if evidence.audited:
        return _after_audit(evidence.audited, checks, plan)
    return Decision("promote", "good", checks)


def _after_audit(audited: Audited, checks: list[Check], plan: Plan) -> Decision:
    """What to do with a version that the judge's scores would promote. It may only have learnt to please."""
    corrected = next((check for check in checks if check.measure == "audited score"), None)
    gains = corrected.gap.gains if corrected else None
    # Reviewers may skip just the runs that fool the judge, so there must be room for all of those to fail.
    tolerance = (plan.tolerance - audited.unlabelled) * checks[0].found.reach
    if gains and gains[0] > -tolerance:
        return Decision("promote", "good", checks, corrected)
    if audited.waiting:
        return Decision("wait", "audit open", checks, corrected)
    if corrected and gains:
        # More runs remove the judge's share of the doubt, which may be enough and costs nobody's time.
        gain, of_judge = corrected.found.gain, checks[0].gap.margin or 0
        if gain - math.sqrt(max((gain - gains[0]) ** 2 - of_judge**2, 0)) > -tolerance:
            return Decision("wait", "corrected unclear", checks, corrected)
    ground: Ground = "audit needed" if audited.audits < MOST_AUDITS else "audit unclear"
    return Decision("wait", ground, checks, corrected)


def _corrected(score: Check, audited: Audited) -> list[Check]:
    """The check of the judge's difference as people's labels correct it, once there are any."""
    bias, found, margin = bias_difference(audited.a, audited.b), score.found, score.gap.margin
    if bias.value is None or bias.interval is None or margin is None:
        return []
    a = found.a + (audited.a.corrected.value or 0) - (audited.a.judge_only.value or 0)
    difference = found.b - found.a + bias.value
    below, above = (math.hypot(end - bias.value, margin) for end in bias.interval)
    bounds = Gap(difference, difference - below, difference + above, found.sign)
    labels = audited.a.corrected.n, audited.b.corrected.n
    found = found._replace(a=a, b=a + difference, runs_a=labels[0], runs_b=labels[1])
    room = above if found.sign > 0 else below
    standing: GuardrailStatus = "suspect" if -found.gain > room else "fine"
    breached = -found.gain > _AUDIT_BREACH_MARGINS * room
    return [Check("audited score", None, "breached" if breached else standing, found, bounds)]


def type_shortfall(found: Contrast, overall: Contrast, plan: Plan) -> float:
    """How many times its present runs a task type needs to make a large loss unlikely."""
    if found.runs_a + found.runs_b < _COMMON_TYPE * (overall.runs_a + overall.runs_b):
        return 0
    room = found.gain + plan.type_tolerance * found.reach
    return _SUSPECT_FROM**2 * found.variance / room**2 if room > 0 and found.variance else math.inf


def _checks(evidence: Evidence, plan: Plan) -> list[Check]:
    score, errors, latency, cost, types = evidence[:5]
    scored, ran = _enough(score, plan), _enough(errors, plan)
    checks = [
        _check("score", score, -score.gain, scored),
        _check("errors", errors, errors.b - errors.a, ran or errors.b > plan.error_limit),
    ]
    checks += _corrected(checks[0], evidence.audited) if evidence.audited else []
    for expense, found in zip(EXPENSES, (latency, cost), strict=True):
        if (allowed := plan.allowed(expense, found.a)) is not None:
            checks.append(_check(expense, found, found.b - found.a - allowed, ran))
    if evidence.rated:
        checks.append(check_ratings(evidence.rated, ran))
    return checks + [
        _check("task type", found, -found.gain, scored, name, len(types)) for name, found in types.items()
    ]


def check_ratings(rated: Rated, ripe: bool) -> Check:
    """The check of customers' ratings.

    It is of the share that are good, so that a version which merely gets more ratings is not blamed for the
    bad ones. Where customers only complain, that share says nothing, and how often they do is checked.
    """
    good, complaints, _ = rated
    if rated.only_complaints:
        return _check("complaints", complaints, -complaints.gain, ripe)
    return _check("ratings", good, -good.gain, ripe)


def _check(
    measure: Measure, found: Contrast, harm: float, ripe: bool, task_type: str | None = None, among: int = 1
) -> Check:
    """The check of one measure.

    `harm` is how far B is past what is allowed. Only a `ripe` check may be breached.
    """
    bounds = gap(found, alpha=2 * ERROR_BUDGET[measure] / among, tuning=_TUNING.get(measure, TUNING))
    standing: GuardrailStatus = "fine"
    if (margin := bounds.margin) is None:
        standing = "unknown" if min(found.units_a, found.units_b) < LEAST_UNITS else "fine"
    elif ripe and harm > margin:
        standing = "breached"
    elif harm > _suspect_from(among) * math.sqrt(found.variance):
        standing = "suspect"
    return Check(measure, task_type, standing, found, bounds)


@cache
def _suspect_from(among: int) -> float:
    """The harm, in standard errors, from which a check is suspect.

    Task types share the chance of a false suspicion. Otherwise one of fifty would nearly always be.
    """
    return -NormalDist().inv_cdf(NormalDist().cdf(-_SUSPECT_FROM) / among)


def _enough(found: Contrast, plan: Plan) -> bool:
    return min(found.runs_a, found.runs_b) >= plan.least_runs
