"""The simulated judge, reviewers and customers. Each reads the run, and errs at a set rate."""

import random

from core.runs.model import Run, Score
from core.runs.tree import all_steps

JUDGE = "simulated-judge"
REVIEWERS = ("simulated-reviewer-1", "simulated-reviewer-2")
_COMPLAINT_SHARE = 0.15


def scores_for(run: Run, right_answer: float) -> list[Score]:
    """The simulated judge's scores of a run, and sometimes a customer's correction.

    The judge is good at right and wrong, and credits grounding that is not there.
    """
    chance = random.Random(f"{JUDGE} {run.id}")
    judged = _blurred(_merits(run), chance, {"success": 0.05, "query quality": 0.12})
    judged["grounding"] = chance.choices([3, 2, judged["grounding"]], [7, 2, 1])[0]
    scores = [
        Score(run_id=run.id, dimension=dimension, source="judge", rater=JUDGE, value=value)
        for dimension, value in judged.items()
    ]
    if not run.outcome and chance.random() < _COMPLAINT_SHARE:
        words = (
            f"应该是 {right_answer:g}。" if not run.task.isascii() else f"Our report says {right_answer:g}."
        )
        customer = {"dimension": "correction", "source": "customer", "rater": "simulated-customer"}
        scores.append(Score(run_id=run.id, value=0, reason=words, **customer))
    return scores


def label_for(run: Run, reviewer: str) -> dict[str, float]:
    slips = {"success": 0.02, "grounding": 0.08, "query quality": 0.08}
    return _blurred(_merits(run), random.Random(f"{reviewer} {run.id}"), slips)


def _merits(run: Run) -> dict[str, float]:
    """What the run deserves on the SQL rubric."""
    calls = [step for step in all_steps(run.steps) if step.kind == "tool"]
    guessed = run.task_type == "valid_orders" and all(call.name != "read_definition" for call in calls)
    mended = any(call.error_kind == "arguments" for call in calls)
    passed = float(bool(run.outcome))
    return {
        "success": passed,
        "grounding": 1 if guessed else 2 if mended else 3,
        "query quality": 3 if passed else 2,
    }


def _blurred(merits: dict[str, float], chance: random.Random, slips: dict[str, float]) -> dict[str, float]:
    """The merits with random slips. A slip lands on a neighbouring level."""
    given = dict(merits)
    for dimension, rate in slips.items():
        if chance.random() < rate:
            value = merits[dimension]
            given[dimension] = 1 - value if dimension == "success" else 3 if value == 2 else 2
    return given
