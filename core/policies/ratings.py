"""Customers' ratings of two versions. Only some customers rate, so how many did is part of the answer."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict

from core.base.workspace import Context
from core.policies.columns import Runs
from core.policies.pairing import SCORE, Pairing, estimate
from core.scoring.feedback import rating_scale, rating_series
from core.scoring.scales import Scale
from core.scoring.series import values_in
from core.stats.arrays import PASS_FAIL, Floats
from core.stats.comparison import Comparison, Direction
from core.stats.intervals import Estimate
from core.stats.sequence import LEAST_UNITS


class ShareReadout(TypedDict):
    """`count` of `of`, as a share with its 95% interval."""

    count: int
    of: int
    share: float | None
    interval: tuple[float, float] | None


class SharesReadout(TypedDict):
    """One share in both versions. `difference` and `interval` are of B minus A."""

    a: ShareReadout
    b: ShareReadout
    difference: float | None
    interval: tuple[float, float] | None


class RatingsReadout(TypedDict):
    """Customers' ratings: `good` of those rated, and `rated` and `bad` of all. The verdict is on `good`."""

    verdict: Direction
    good: SharesReadout
    rated: SharesReadout
    bad: SharesReadout


@dataclass(frozen=True)
class Shares:
    a: Estimate
    b: Estimate
    result: Comparison

    def as_json(self) -> SharesReadout:
        a, b = (
            ShareReadout(count=count_of(side), of=side.n, share=side.value, interval=side.interval)
            for side in (self.a, self.b)
        )
        return {"a": a, "b": b, "difference": self.result.difference, "interval": self.result.interval}


@dataclass(frozen=True)
class Ratings:
    """`good` is a share of the rated runs. `rated` and `bad` are shares of all runs."""

    good: Shares
    rated: Shares
    bad: Shares

    def as_json(self) -> RatingsReadout:
        good, rated, bad = (shares.as_json() for shares in (self.good, self.rated, self.bad))
        return {"verdict": self.good.result.verdict, "good": good, "rated": rated, "bad": bad}


def compare_ratings(ctx: Context, a: Runs, b: Runs) -> Ratings | None:
    """None if neither side has a rating. Ratings are too sparse to pair by task."""
    if (series := rating_series(ctx)) is None:
        return None
    scale, sides = rating_scale(ctx, series), []
    for runs in (a, b):
        values = values_in(ctx, series, runs.key.tolist())
        sides.append(good_or_bad(np.array([*map(values.get, runs.key.tolist())], float), scale))
    if all(np.isnan(side).all() for side in sides):
        return None

    def shares(of_a: Floats, of_b: Floats, *, higher_is_better: bool = True) -> Shares:
        first, second = (
            by_customer(replace(runs, score=own).scored()) for runs, own in ((a, of_a), (b, of_b))
        )
        result = Pairing(first, second, 0).compare(SCORE, PASS_FAIL, higher_is_better=higher_is_better)
        return Shares(estimate(first, SCORE, PASS_FAIL), estimate(second, SCORE, PASS_FAIL), result)

    return Ratings(
        shares(*sides),
        shares(*(np.isfinite(side).astype(float) for side in sides)),
        shares(*((side == 0).astype(float) for side in sides), higher_is_better=False),
    )


def good_or_bad(ratings: Floats, scale: Scale) -> Floats:
    """1 for each good rating and 0 for each bad one. NaN, for no rating, stays."""
    return np.where(np.isnan(ratings), np.nan, scale.passing(ratings))


def by_customer(runs: Runs) -> Runs:
    """The runs with each user's as one cluster, since a customer rates alike, and with no tasks to pair.

    A handful of users are service accounts, which say nothing of who rated.
    """
    named = len(np.unique(runs.user[runs.user != 0])) >= LEAST_UNITS
    alike = np.where(runs.user, runs.user, runs.cluster) if named else runs.cluster
    return replace(runs, task=np.zeros_like(runs.task), cluster=np.unique(alike, return_inverse=True)[1])


def count_of(share: Estimate) -> int:
    return round((share.value or 0) * share.n)
