"""The order of the experiences that passed the filters: similarity, times weight, times the fit of scope."""

from core.guidance.matching import Entry, Task

# For each part of the scope that the task names and the experience leaves open.
_LOOSE_FIT = 0.96
# A shared experience is as good for a tenant as that tenant's own, and few are written for one user.
_FITTED = ("task_type", "stage", "features")


def weight_of(confidence: float) -> float:
    """The ranking weight for a confidence.

    It runs from 0.8 to 1.2, so that confidence settles close calls, and similarity the others.
    """
    return 0.8 + 0.4 * confidence


def fit(entry: Entry, task: Task) -> float:
    return _LOOSE_FIT ** sum(
        bool(getattr(task, name) and not getattr(entry.experience, name)) for name in _FITTED
    )
