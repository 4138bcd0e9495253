"""Seeded draws without replacement, with exact inclusion chances.

Strata share the sample by systematic rounding (Madow 1949): each gets its expected count rounded up or
down at random, so even one too small for a whole item keeps its chance.
"""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

Item = TypeVar("Item")
Stratum = TypeVar("Stratum", bound=Hashable)


@dataclass(frozen=True)
class Drawn(Generic[Item]):
    item: Item
    chance: float


def draw_uniform(items: Sequence[Item], size: int, *, seed: int) -> list[Drawn[Item]]:
    """Draw `size` items (all, if there are fewer) in random order. Pass the items in a stable order."""
    return draw_stratified(items, [None] * len(items), size, seed=seed)


def draw_stratified(
    items: Sequence[Item],
    strata: Sequence[Stratum],
    size: int,
    *,
    seed: int,
    oversample: Mapping[Stratum, float] | None = None,
) -> list[Drawn[Item]]:
    """Draw as `draw_uniform` does, with each stratum in proportion. `strata` names each item's stratum.

    An `oversample` factor of 3 makes that stratum's items three times as likely, up to certainty.
    """
    factors = oversample or {}
    if size < 0:
        raise ValueError("A sample's size cannot be negative.")
    if not all(0 < factor < math.inf for factor in factors.values()):
        raise ValueError("Oversampling factors must be above zero, so that every run keeps a chance.")
    members: dict[Stratum, list[Item]] = defaultdict(list)
    for item, stratum in zip(items, strata, strict=True):
        members[stratum].append(item)

    rng = random.Random(seed)
    groups = [(Fraction(factors.get(stratum, 1)), group) for stratum, group in members.items()]
    rng.shuffle(groups)
    chances = _chances(groups, size)
    drawn: list[Drawn[Item]] = []
    reached = Fraction(rng.random())
    for factor, group in groups:
        chance = chances[factor]
        reached += chance * len(group)
        drawn += [Drawn(item, float(chance)) for item in rng.sample(group, math.floor(reached) - len(drawn))]
    rng.shuffle(drawn)
    return drawn


def _chances(groups: Sequence[tuple[Fraction, Sequence[object]]], size: int) -> dict[Fraction, Fraction]:
    """The chance for each factor: in proportion to it, capped at one, and adding up to `size`."""
    counts: dict[Fraction, int] = defaultdict(int)
    for factor, group in groups:
        counts[factor] += len(group)
    places, mass = Fraction(size), sum(factor * count for factor, count in counts.items())
    chances = {}
    for factor in sorted(counts, reverse=True):
        chances[factor] = min(Fraction(1), places * factor / mass)
        places -= chances[factor] * counts[factor]
        mass -= factor * counts[factor]
    return chances
