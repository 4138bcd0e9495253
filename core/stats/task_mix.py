"""A changed mix of task types: total variation distance, in a Monte Carlo test (Hope 1968)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.stats.arrays import Numbers, effective_size, weights_for
from core.stats.intervals import ALPHA

_DRAWS = 999
_MAX_TYPES = 40


@dataclass(frozen=True)
class TypeShare:
    task_type: str
    labelled: float
    recent: float


@dataclass(frozen=True)
class MixChange:
    distance: float | None  # the share of runs that would have to change type for the mixes to match
    p_value: float | None
    flagged: bool
    shares: tuple[TypeShare, ...]  # the type that grew most comes first


def mix_change(
    labelled: Sequence[str], recent: Sequence[str], *, weights: Numbers | None = None, least: float = 0.15
) -> MixChange:
    """Compare the task types of labelled runs, which `weights` belong to, with those of recent runs.

    Flagged when significant, and the distance exceeds what chance alone gives by `least` or more.
    """
    weight = weights_for(len(labelled), weights)
    if not len(labelled) or not len(recent):
        return MixChange(None, None, False, ())
    names = sorted({*labelled, *recent})
    place = {name: index for index, name in enumerate(names)}
    before = np.bincount([place[name] for name in labelled], weight, len(names)) / len(labelled)
    after = np.bincount([place[name] for name in recent], minlength=len(names)) / len(recent)
    shares = [TypeShare(*row) for row in zip(names, before.tolist(), after.tolist(), strict=True)]

    sizes = round(effective_size(weight)), len(recent)
    pooled = np.average([before, after], axis=0, weights=sizes)
    # The rarest types are tested as one, which keeps the simulation quick.
    group = np.minimum(np.argsort(np.argsort(-pooled, kind="stable")), _MAX_TYPES)
    distance = float(abs(np.bincount(group, after - before)).sum() / 2)
    rng, expected = np.random.default_rng(0), np.bincount(group, pooled)
    first, second = (rng.multinomial(size, expected / expected.sum(), _DRAWS) / size for size in sizes)
    by_chance = abs(first - second).sum(axis=1) / 2
    p_value = (1 + int((by_chance >= distance - 1e-12).sum())) / (1 + _DRAWS)
    flagged = p_value < ALPHA and distance - float(by_chance.mean()) >= least
    return MixChange(distance, p_value, flagged, tuple(sorted(shares, key=lambda s: s.labelled - s.recent)))
