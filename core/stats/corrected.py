"""The mean that people would give to all runs, from many judge scores and a few random labels.

Prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic 2023, "PPI++"), weighted as
in Hájek (1971). The textbook interval collapses when a small sample happens to hold no judge error, so
the variance here includes a few imagined labels, and the ends are Wilson's at the effective size.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.stats.arrays import PASS_FAIL, Bounds, Floats, Numbers, columns, covering, effective_size, finite
from core.stats.intervals import Estimate, Z, mean_estimate, t_quantile, wilson_ends

# Spread evenly over the four corners: the judge's lowest or highest score, against either end of the scale.
# Chosen by simulation: with two, one-sided judges were covered only 89% of the time at 20 labels.
_IMAGINED_LABELS = 3.0


@dataclass(frozen=True)
class Label:
    """A blind label of a randomly drawn run."""

    human: float
    judge: float | None  # None where the judge did not score this run
    chance: float  # of being drawn; only the ratios between labels matter


@dataclass(frozen=True)
class CorrectedRate:
    corrected: Estimate
    humans_alone: Estimate
    judge_only: Estimate  # the judge's own mean: its interval knows nothing of the judge's bias
    judge_weight: float | None  # from 0, the judge was ignored, to 1, it was used in full


def corrected_rate(
    labels: Sequence[Label], judge_scores: Numbers, *, unjudged: int = 0, bounds: Bounds = PASS_FAIL
) -> CorrectedRate:
    """The corrected mean, beside that of people alone and that of the judge alone.

    Every run that could have been drawn, labelled or not, is in `judge_scores` or counted in `unjudged`.

    The intervals are for the mean of just these runs, so they close once every run has a label.
    """
    sample = _Sample.of(labels, judge_scores, unjudged, bounds)
    judge_only = mean_estimate(sample.all_judged, bounds=bounds)
    if not labels:
        return CorrectedRate(Estimate.unknown(), Estimate.unknown(), judge_only, None)
    weight = sample.best_judge_weight()
    return CorrectedRate(sample.estimate(weight), sample.estimate(0.0), judge_only, weight)


def bias_difference(a: CorrectedRate, b: CorrectedRate) -> Estimate:
    """What to add to the judge's difference of B and A to get people's.

    The two independent intervals are combined by the MOVER method of Zou and Donner (2008).
    """
    n, (first, second) = a.corrected.n + b.corrected.n, (a.corrected, b.corrected)
    if first.value is None or second.value is None or not (first.interval and second.interval):
        return Estimate.unknown(n)
    value = second.value - (b.judge_only.value or 0) - first.value + (a.judge_only.value or 0)
    below = math.hypot(second.value - second.interval[0], first.interval[1] - first.value)
    above = math.hypot(second.interval[1] - second.value, first.value - first.interval[0])
    return Estimate(value, value - below, value + above, n)


def labels_for_margin(
    margin: float,
    labels: Sequence[Label],
    judge_scores: Numbers,
    *,
    unjudged: int = 0,
    bounds: Bounds = PASS_FAIL,
) -> int:
    """About how many labels in all make the corrected interval `margin` wide on each side.

    Supposes that further labels are drawn, and look, like those so far. With none, supposes the worst.
    """
    if not margin > 0:
        raise ValueError("The wanted margin must be above zero.")
    sample = _Sample.of(labels, judge_scores, unjudged, bounds)
    if labels:
        fit, efficiency = sample.fit(sample.best_judge_weight()), sample.size / len(labels)
    else:
        fit, efficiency = _Fit(0.5, 0.25, 0.25, sample.population), 1.0

    def enough(count: int) -> bool:
        low, high = fit.ends(max(count * efficiency, 1))
        return (high - low) * (sample.bounds[1] - sample.bounds[0]) <= 2 * margin

    return bisect_left(range(sample.population), True, lo=min(1, sample.population), key=enough)


@dataclass(frozen=True)
class _Fit:
    """A rate from 0 to 1, with the variance that the judge leaves in a real and in an imagined label."""

    rate: float
    real_variance: float
    imagined_variance: float
    population: int

    def ends(self, size: float) -> tuple[float, float]:
        unlabelled = 1 - size / self.population
        if unlabelled < 1e-9:
            return self.rate, self.rate
        real = size / (size + _IMAGINED_LABELS)
        variance = real * self.real_variance + (1 - real) * self.imagined_variance
        variance *= unlabelled / size * (t_quantile(size + _IMAGINED_LABELS) / Z) ** 2
        padded_rate = real * self.rate + (1 - real) / 2
        return wilson_ends(self.rate, padded_rate * (1 - padded_rate) / variance)


@dataclass(frozen=True)
class _Sample:
    """The labels, with `human`, `judge` and `corners` on a scale from 0 to 1."""

    human: Floats
    judge: Floats  # less the judge's mean over all runs
    weights: Floats
    corners: Floats  # the imagined labels: a row for human, a row for judge
    all_judged: Floats
    population: int
    bounds: Bounds

    @classmethod
    def of(cls, labels: Sequence[Label], judge_scores: Numbers, unjudged: int, bounds: Bounds) -> "_Sample":
        judged, population = finite(judge_scores), len(judge_scores) + unjudged
        if len(labels) > population:
            raise ValueError("Account for every run, the labelled ones included.")
        if not all(label.chance > 0 for label in labels):
            raise ValueError("A drawn run's chance must be above zero.")
        # An unscored run gets the judge's mean, labelled or not. Any guess would do, if used for both.
        mean = float(judged.mean()) if len(judged) else 0.0
        human, judge, weights = columns(
            [label.human for label in labels],
            [0.0 if label.judge is None or not len(judged) else label.judge - mean for label in labels],
            weights=[1 / label.chance for label in labels],
        )
        low, high = covering(bounds, human)
        span = high - low
        least, most = (judged.min() - mean, judged.max() - mean) if len(judged) else (0.0, 0.0)
        corners = np.array([[0, 0, 1, 1], [least / span, most / span] * 2])
        return cls((human - low) / span, judge / span, weights, corners, judged, population, (low, high))

    @property
    def size(self) -> float:
        return effective_size(self.weights)

    @property
    def imagined_weight(self) -> float:
        """The weight of an imagined label, which is that of the heaviest real one.

        Unseen errors cost most where labels are scarce.
        """
        return float(self.weights.max()) * self.size / len(self.weights)

    def best_judge_weight(self) -> float:
        """The weight that leaves the least variance, imagined labels included."""
        if len(self.human) == self.population or np.ptp(self.corners[1]) == 0:
            return 0.0
        real = np.array([self._deviations(self.human), self._deviations(self.judge)])
        covariance = real @ real.T + _IMAGINED_LABELS * np.cov(self.imagined_weight * self.corners, ddof=0)
        return float(np.clip(covariance[0, 1] / covariance[1, 1], 0, 1))

    def fit(self, judge_weight: float) -> _Fit:
        adjusted = self.human - judge_weight * self.judge
        rate = float(np.average(adjusted, weights=self.weights))
        real = float((self._deviations(adjusted) ** 2).sum()) / self.size
        misses = self.corners[0] - judge_weight * self.corners[1] - rate
        imagined = float(np.mean((self.imagined_weight * misses) ** 2))
        return _Fit(min(max(rate, 0.0), 1.0), real, imagined, self.population)

    def estimate(self, judge_weight: float) -> Estimate:
        fit, (low, high) = self.fit(judge_weight), self.bounds
        size = self.population if len(self.human) == self.population else self.size
        value, lower, upper = (low + share * (high - low) for share in (fit.rate, *fit.ends(size)))
        return Estimate(value, lower, upper, len(self.human))

    def _deviations(self, values: Floats) -> Floats:
        """The weighted deviations from the mean.

        They are scaled so that their squares add up as those of `size` equally weighted labels would.
        """
        centred = values - np.average(values, weights=self.weights)
        return np.asarray(centred * self.weights * self.size / len(values))
