"""The margin of error that someone wants of the true rate, and how many labels it would take."""

import math
import unicodedata

from core.audits.estimate import TrueRate
from core.base.errors import InvalidError
from core.base.text import counted


def read_margin(typed: str, *, in_points: bool = False) -> float:
    """A typed margin, as a share of the scale. "2.5%", "2.5" and "0.025" all give 0.025.

    A number below 1 without a percent sign is a share already, unless the field asks for points.
    """
    bare = unicodedata.normalize("NFKC", typed).strip().lstrip("±+ ").replace("。", ".").replace(",", ".")
    try:
        number = float(bare.removesuffix("%"))
    except ValueError:
        number = math.nan
    share = number / 100 if in_points or bare.endswith("%") or number >= 1 else number
    if not 0 < share < 1:
        examples = "2.5" if in_points else "2.5% or 0.025"
        raise InvalidError(f"The margin of error must be above 0 and below 100 points, such as {examples}.")
    return share


def in_points(margin: float) -> str:
    points = f"{margin * 100:.10g}"
    return f"±{points} point{'s' * (points != '1')}"


def labels_advice(rate: TrueRate, margin: float) -> str:
    """A sentence on how many more labels would give the pass rate this margin. Empty if there are no runs."""
    if not (total := rate.passing.labels_for(margin)):
        return ""
    ends = rate.passing.corrected.interval
    if ends and ends[1] - ends[0] <= 2 * margin:
        return f"The margin of error of the pass rate is already within {in_points(margin)}."
    more = max(total - rate.labels, 1)
    needed = f"about {counted(more, 'more label')}" if rate.known else f"at most {counted(more, 'label')}"
    every = f", which means labelling every {rate.unit}" * (total >= rate.coverage.runs)
    return f"A margin of error of {in_points(margin)} on the pass rate would take {needed}{every}."
