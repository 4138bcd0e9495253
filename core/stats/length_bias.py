"""A judge that favours long answers: judge minus human, regressed on the rank of length (see `shift`)."""

from dataclasses import replace

from core.stats.arrays import Bounds, Numbers, columns
from core.stats.correlation import midranks
from core.stats.intervals import ALPHA
from core.stats.shift import Shift, measure_shift


def length_bias(
    judge: Numbers,
    human: Numbers,
    lengths: Numbers,
    *,
    bounds: Bounds,
    weights: Numbers | None = None,
    least: float = 0.05,
) -> Shift:
    """How much more the judge gives the longer half of answers than the shorter, at equal human scores.

    Flagged only in favour of long answers, and from `least` as a share of the scale.
    """
    judged, labelled, length, weight = columns(judge, human, lengths, weights=weights)
    # Ranks tame a few huge answers. From 0 to 2, the middles of the two halves lie one unit apart.
    rank = 2 * midranks(length, weight) / max(len(length), 1)
    shift = measure_shift(judged - labelled, rank, labelled, weight, bounds, alpha=ALPHA, least=least)
    return replace(shift, flagged=shift.flagged and (shift.size.value or 0) > 0)
