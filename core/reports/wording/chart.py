"""The chart of the pass rate over a period."""

from datetime import datetime

from core.base.figures import with_interval
from core.base.text import counted, opening
from core.reports.document import Chart, Range, sentences
from core.reports.period import DAY, Period
from core.reports.report import PeriodReport

_TICKS = 4
# Labels of releases that are closer than this share of the axis would be drawn over each other.
_LABEL_ROOM, _LONGEST_LABEL = 0.12, 10


def pass_rate_chart(report: PeriodReport) -> Chart | None:
    """None unless there are at least two points. The time axis runs from the first to the last."""
    scored, unit = report.pass_rate, report.unit
    if len(scored.points) < 2:
        return None
    axis = Period(first_day=scored.points[0].days.first_day, last_day=scored.points[-1].days.last_day)

    def place(moment: datetime) -> float:
        return min(max((moment - axis.since) / (axis.until - axis.since), 0), 1)

    points = [
        (
            place(one.days.since + one.days.days * DAY / 2),
            Range(one.rate.value or 0, one.rate.low or 0, one.rate.high or 0),
            f"{one.days}: {with_interval(one.rate)} of {counted(one.rate.n, unit)}",
        )
        for one in scored.points
    ]
    step = -(-axis.days // _TICKS)
    days = [axis.since + offset * DAY for offset in range(step // 2, axis.days, step)]
    events = [(one.at, one.label) for one in report.releases.listed]
    marks = _with_room([(place(at), label) for at, label in sorted(events) if axis.holds(at)])
    partial = [one.days for one in scored.exclusions if one.days != report.period]
    shaded = [(place(one.since), place(one.until)) for one in partial if place(one.since) < place(one.until)]
    size = scored.points[0].days.days
    each = "one day" if size == 1 else f"up to {size} days"
    caption = sentences(
        f"Each dot is {each}, and its bar is the 95% confidence interval.",
        "Vertical lines mark new versions." * bool(marks),
        "Shaded days had an incident or test traffic." * bool(shaded),
        f"Days with very few {unit}s are left out while an audit of them is open."
        * bool(scored.points_held_back),
    )
    ticks = [(place(day + DAY / 2), f"{day:%Y-%m-%d}") for day in days]
    return Chart(
        f"Pass rate over time, as scored by {scored.scored_by}", points, ticks, marks, shaded, caption
    )


def _with_room(marks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """The marks, with a label only where there is room for it. The newest comes first in that."""
    kept, last = [], float("inf")
    for place, label in reversed(marks):
        has_room = last - place >= _LABEL_ROOM
        kept.append((place, opening(label, _LONGEST_LABEL) if has_room else ""))
        last = place if has_room else last
    return kept[::-1]
