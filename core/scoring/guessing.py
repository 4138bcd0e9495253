"""Taking a scale from a dimension's values, so that no stray value can stretch it.

- `success` takes only values from 0 to 1, once the environment has scored it or most of its values are
  outcomes. Customers' ratings of it have scales of their own.
- A scale that rests on under 20 values, or on the file that is being imported, takes every value except
  strays, which can be told from ten values on. The outer twentieth are strays if a gap wider than the rest
  sets them apart. The outer hundredth, or a lone value, are strays if the gap is over a level and a quarter
  of the width, or if the rest lie from 0 to 1.
- An established scale widens for values up to half its first width beyond its ends, and keeps its pass mark.
  A scale from 0 to 1 never widens.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

from pydantic import BaseModel

from core.scoring.scales import SUCCESS, WIDEST_LEVELS, Scale, dimension_of, first_guess
from db.tables.scoring import DimensionRow

ESTABLISHED_FROM = 20
# Under ten values, no stray can be told from the rest.
_FEWEST_TO_TELL = 10
# How far beyond its first ends an established scale widens, as a share of its width.
_NEAR = 0.5
_EXACT_UP_TO = 1000


class Guess(BaseModel):
    """How a guessed scale stands.

    Until it is `established`, it follows the `counts` of the values. Then near values may have `widened` it.
    """

    counts: dict[float, int] = {}
    established: bool = False
    widened: Scale | None = None
    own_scale: bool = False  # The project scored success outside 0 to 1 before that was kept for outcomes.


def note_scores(row: DimensionRow, scores: Sequence[tuple[str, float]], *, same_file: bool) -> None:
    """Bring the guessed scale up to date with these sources and values.

    The rest of a file that is being imported does not establish a scale, since the file may be sorted.
    """
    guess, values = Guess.model_validate(row.guess), [value for _, value in scores]
    # Any score of the environment's makes a new scale that of outcomes, and a real outcome makes any so.
    measured = (value for source, value in scores if source == "environment")
    settled = guess.established or sum(guess.counts.values()) >= ESTABLISHED_FROM
    outcomes = (
        row.name == SUCCESS and not guess.own_scale and any(0 <= one <= 1 or not settled for one in measured)
    )
    if outcomes and not _is_share(first_guess(row)):
        guess, row.lowest_seen, row.highest_seen, row.only_whole_seen = Guess(), 0, 1, True
    guess.established |= outcomes or (settled and not same_file)
    if not guess.established:
        guess.counts = dict(Counter(guess.counts) + Counter(map(_rounded, values)))
        kept = _bulk(guess.counts, is_success=row.name == SUCCESS)
        row.lowest_seen, row.highest_seen = kept[0], kept[-1]
        row.only_whole_seen = all(value % 1 == 0 for value in kept)
    elif _is_share(first_guess(row)):
        guess.counts = {}
        row.only_whole_seen &= not any(0 < value < 1 for value in values)
    else:
        guess.counts, guess.widened = {}, _widened(dimension_of(row).scale, first_guess(row), values)
    row.guess = guess.model_dump(mode="json", exclude_defaults=True)


def _is_share(scale: Scale) -> bool:
    return (scale.low, scale.high) == (0, 1)


def _rounded(value: float) -> float:
    """A value that gives the same scale, from few enough to be counted one by one."""
    if abs(value) > _EXACT_UP_TO:
        step = 10.0 ** (math.floor(math.log10(abs(value))) - 2)
        return math.copysign(min(math.ceil(abs(value) / step) * step, max(abs(value), 1e308)), value)
    return value if value % 1 == 0 else math.floor(value) + 0.5


def _bulk(counts: Mapping[float, int], *, is_success: bool) -> list[float]:
    """The values in rising order, less the strays."""
    values = sorted(counts)
    totals = list(accumulate(counts[value] for value in values))
    shares = [value for value in values if 0 <= value <= 1]
    if is_success and 2 * sum(counts[value] for value in shares) > totals[-1]:
        return shares
    # A few values are strays if they are far from the rest, and a lone one if it is merely apart.
    low, high = _core(values, totals, totals[-1] // 20)
    if low < high:
        values = _reached(values, low, high, 1)
    low, high = _core(values, list(accumulate(counts[value] for value in values)), totals[-1] // 100)
    return shares if (low >= 0 and high <= 1) else _reached(values, low, high, 0.25)


def _core(values: list[float], totals: list[int], few: int) -> tuple[float, float]:
    """The lowest and the highest value, once `few` are set aside at each end. `totals` are running counts."""
    few = max(few, totals[-1] >= _FEWEST_TO_TELL)
    return values[bisect_right(totals, few)], values[bisect_left(totals, totals[-1] - few)]


def _reached(values: list[float], low: float, high: float, step: float) -> list[float]:
    """The values that can be reached from these ends, in steps of one level or of this share of the width."""
    low, high = min(low, 1), max(high, 1)
    for value in values:
        high = max(high, value) if value - high <= max(step * (high - low), 1) else high
    for value in reversed(values):
        low = min(low, value) if low - value <= max(step * (high - low), 1) else low
    return [value for value in values if low <= value <= high]


def _widened(scale: Scale, first: Scale, values: Sequence[float]) -> Scale:
    """The scale with room for the values that are near its first ends. The pass mark stays where it is."""
    room = _NEAR * first.high - _NEAR * first.low
    near = [value for value in values if first.low - room <= value <= first.high + room]
    low, high = math.floor(min([scale.low, *near])), math.ceil(max([scale.high, *near]))
    whole = scale.whole and high - low <= WIDEST_LEVELS and all(value % 1 == 0 for value in near)
    return Scale(low=low, high=high, whole=whole, pass_mark=scale.pass_mark)
