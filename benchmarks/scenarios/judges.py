"""Trust in a judge of known kappa, and rollouts that a judge scores."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.scenarios import Verdicts
from core.policies.rollouts.decision import decide
from core.policies.rollouts.evidence import Audited, Observed, evidence_after
from core.policies.rollouts.plan import Plan
from core.stats.agreement import measure_agreement
from core.stats.arrays import PASS_FAIL, Floats
from core.stats.contrast import Traffic
from core.stats.corrected import Label, corrected_rate
from core.stats.trust import trust_verdict

WEEKS, LABELS_A_WEEK = 8, 30
MOST_RUNS, RUNS_BETWEEN_ANALYSES = 20_000, 200
_BASELINE, _FALSE_PASSES, _TRUE_PASSES = 0.7, 0.15, 0.95


def _judged(rng: Generator, count: int, kappa: float) -> tuple[Floats, Floats]:
    """A judge that copies people's label with a chance of `kappa`, and otherwise guesses at their rate."""
    people, guess = rng.random((2, count)) < _BASELINE
    return np.where(rng.random(count) < kappa, people, guess).astype(float), people.astype(float)


def repeated_tasks(rng: Generator, kappa: float, tasks: int) -> Verdicts:
    """Each task is run five times, and four in five runs go just as the task's others do."""
    task = np.repeat(np.arange(tasks), 5)
    usual, own = np.array(_judged(rng, tasks, kappa))[:, task], _judged(rng, len(task), kappa)
    judge, people = np.where(rng.random(len(task)) < 0.8, usual, own)
    found = (measure_agreement(judge, people, PASS_FAIL, clusters=by) for by in (task.tolist(), None))
    return Verdicts(*(trust_verdict(one) == "trusted" for one in found))


def weekly_audits(rng: Generator, kappa: float) -> Verdicts:
    """Whether the judge is trusted after any of eight audits. The rival takes each week as the first."""
    judge, people = _judged(rng, WEEKS * LABELS_A_WEEK, kappa)
    ends = range(LABELS_A_WEEK, len(judge) + 1, LABELS_A_WEEK)
    weeks = [measure_agreement(judge[:end], people[:end], PASS_FAIL) for end in ends]
    return Verdicts(
        any(trust_verdict(found, audits=week) == "trusted" for week, found in enumerate(weeks, 1)),
        any(trust_verdict(found) == "trusted" for found in weeks),
    )


def judged_rollout(rng: Generator, success: float, false_passes: float) -> Verdicts:
    """Whether a version is promoted, when reviewers finish each audit before the next analysis.

    The rival is the same rule on the judge's scores alone.
    """
    plan, in_b = Plan(shares=(0.5,)), rng.random(MOST_RUNS) < 0.5
    truth = rng.random(MOST_RUNS) < np.where(in_b, success, _BASELINE)
    passing = np.where(truth, _TRUE_PASSES, np.where(in_b, false_passes, _FALSE_PASSES))
    score, nothing = (rng.random(MOST_RUNS) < passing).astype(float), np.zeros(MOST_RUNS)
    traffic = Traffic(in_b, np.arange(MOST_RUNS), np.zeros(MOST_RUNS, np.int64))
    runs = Observed(traffic, score, nothing, nothing, nothing, np.full(MOST_RUNS, None))
    ends = range(RUNS_BETWEEN_ANALYSES, MOST_RUNS + 1, RUNS_BETWEEN_ANALYSES)
    evidence = list(evidence_after(ends, runs, PASS_FAIL, stage=0, last_stage=True))
    unaided = (action for one in evidence if (action := decide(one, plan).action) != "wait")
    rival = next(unaided, None) == "promote"
    labelled, audits = np.zeros(MOST_RUNS, bool), 0
    for end, so_far in zip(ends, evidence, strict=True):
        sides = [np.flatnonzero(in_b[:end] == side) for side in (False, True)]
        a, b = (corrected_rate(_labels(truth, score, own[labelled[own]]), score[own]) for own in sides)
        decision = decide(so_far._replace(audited=Audited(a, b, audits, waiting=False)), plan)
        if decision.action != "wait":
            return Verdicts(decision.action == "promote", rival)
        if decision.ground == "audit needed":
            audits += 1
            for own in sides:
                labelled[rng.permutation(own[~labelled[own]])[: plan.audit_runs // 2]] = True
    return Verdicts(False, rival)


def _labels(truth: NDArray[np.bool_], score: Floats, places: NDArray[np.intp]) -> list[Label]:
    return [Label(float(truth[place]), score[place], 1) for place in places]
