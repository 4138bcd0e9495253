"""A judge that has drifted: its errors on recent labels against earlier ones (see `shift`)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.stats.arrays import Bounds, Numbers, columns
from core.stats.intervals import ALPHA
from core.stats.shift import MIN_LABELS, Shift, measure_shift


@dataclass(frozen=True)
class Drift:
    leniency: Shift  # change in judge minus human; flagged either way
    error: Shift  # change in the distance between them; flagged only when it grew

    @property
    def flagged(self) -> bool:
        return self.leniency.flagged or self.error.flagged


def judge_drift(
    judge: Numbers,
    human: Numbers,
    recent: Sequence[bool],
    *,
    bounds: Bounds,
    weights: Numbers | None = None,
    least: float = 0.1,
) -> Drift:
    """The change in the judge's errors from earlier labels to recent ones.

    `recent` marks the recent labels. A change counts from `least`, as a share of the scale.
    """
    judged, labelled, late, weight = columns(judge, human, recent, weights=weights)
    if min(late.sum(), len(late) - late.sum()) < MIN_LABELS:
        return Drift(Shift.unknown(len(late)), Shift.unknown(len(late)))
    # The two tests share the allowance for false alarms.
    leniency, error = (
        measure_shift(errors, late, labelled, weight, bounds, alpha=ALPHA / 2, least=least)
        for errors in (judged - labelled, abs(judged - labelled))
    )
    return Drift(leniency, replace(error, flagged=error.flagged and (error.size.value or 0) > 0))
