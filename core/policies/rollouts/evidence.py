"""From a rollout's runs to the sums that its decision rests on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stats.arrays import PASS_FAIL, Bounds, Floats
from core.stats.contrast import Contrast, Traffic, running_contrasts
from core.stats.corrected import CorrectedRate
from core.stats.sequence import LEAST_UNITS

_MOST_TASK_TYPES = 50
_HARDLY_ANY = 0.1


@dataclass(frozen=True)
class Observed:
    """A rollout's runs as columns, in order of stage, then of time.

    What a run lacks is NaN, and so is the score of a pending run.
    """

    traffic: Traffic
    score: Floats
    crashed: Floats
    duration_s: Floats
    cost_usd: Floats
    task_type: NDArray[np.object_]
    rating: Floats | None = field(default=None, kw_only=True)  # 1 if good and 0 if bad. None unless watched.

    def task_types(self) -> list[str]:
        """The commonest task types. Empty if all runs are of one, which would only repeat the whole."""
        counts = Counter(self.task_type.tolist())
        return [name for name, _ in counts.most_common(_MOST_TASK_TYPES) if name and len(counts) > 1]


class Audited(NamedTuple):
    """What people's blind labels say of the judge that scores a rollout. Only finished audits count."""

    a: CorrectedRate
    b: CorrectedRate
    audits: int  # How many were drawn.
    waiting: bool  # The last of them is not finished.
    unlabelled: float = 0  # The share of B's audited runs that got no label that counts.


class Rated(NamedTuple):
    """Customers' ratings: the share of them that are good, and the share of all runs with a bad one."""

    good: Contrast
    complaints: Contrast
    good_ones: int  # On both sides together.

    @property
    def only_complaints(self) -> bool:
        """Whether hardly any rating is good, as where customers are offered only a thumbs-down."""
        ratings = self.good.runs_a + self.good.runs_b
        return ratings >= LEAST_UNITS and self.good_ones < _HARDLY_ANY * ratings


class Evidence(NamedTuple):
    """The sums that a rollout's decision rests on.

    A is the baseline and B the new version. Task types are compared on the score.
    """

    score: Contrast
    errors: Contrast
    latency: Contrast
    cost: Contrast
    task_types: Mapping[str, Contrast]
    stage_runs: int  # B's scored runs in the present stage.
    last_stage: bool
    flawed: bool = False  # The split is off plan, or one side lacks more outcomes.
    audited: Audited | None = None  # None unless a judge gives the score.
    rated: Rated | None = None  # None unless ratings are a guardrail.


def evidence_after(
    ends: Sequence[int], runs: Observed, bounds: Bounds, *, stage: int, last_stage: bool, sign: int = 1
) -> Iterator[Evidence]:
    """The evidence as it stood after each of `ends` runs. `stage` is the number of the present stage.

    `sign` is -1 if a lower score is better.
    """
    traffic, names = runs.traffic, runs.task_types()
    measures = [
        (runs.score, bounds, sign),
        (runs.crashed, PASS_FAIL, -1),
        (runs.duration_s, None, -1),
        (runs.cost_usd, None, -1),
    ]
    measures += [(np.where(runs.task_type == name, runs.score, np.nan), bounds, sign) for name in names]
    contrasts = (running_contrasts(values, traffic, ends, scale, way) for values, scale, way in measures)
    in_stage = np.flatnonzero(traffic.in_b & (traffic.stage == stage) & ~np.isnan(runs.score))
    counts = np.searchsorted(in_stage, ends).tolist()
    ratings = [None] * len(ends) if runs.rating is None else rated_after(ends, runs.rating, traffic)
    for count, rated, score, errors, latency, cost, *types in zip(counts, ratings, *contrasts, strict=True):
        by_type = dict(zip(names, types, strict=True))
        yield Evidence(score, errors, latency, cost, by_type, count, last_stage, rated=rated)


def rated_after(ends: Sequence[int], rating: Floats, traffic: Traffic) -> list[Rated]:
    good = running_contrasts(rating, traffic, ends, PASS_FAIL)
    complaints = running_contrasts((rating == 0).astype(float), traffic, ends, PASS_FAIL, -1)
    return [*map(Rated, good, complaints, np.searchsorted(np.flatnonzero(rating == 1), ends).tolist())]
