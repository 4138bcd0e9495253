"""A fall after learning: the current version does worse than the one that it replaced."""

from collections.abc import Iterator
from dataclasses import dataclass

from core.base.workspace import Context
from core.monitoring.diagnosis.differences import FALSE_ALARMS
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.policies import report, versions
from core.policies.changes import Changes
from core.policies.comparison import compare
from core.runs.units import unit_name

_RUNS_COMPARED = 2000
_LEAST_FALL = 0.03  # Of the scale.


@dataclass(frozen=True)
class Fall:
    """A fall in scores from one version to the next.

    `learned` is None between labels on runs, which say nothing of what changed.
    """

    before: str
    after: str
    figures: list[Figure]
    warning: str
    learned: Changes | None


def find_fall(ctx: Context) -> Fall | None:
    """The fall from the previous version to the current one, if there is one.

    It is judged on each version's own latest runs, which may be older than the window.
    """
    labels = versions.current_pair(versions.listing(ctx))
    if labels is None:
        return None
    found = compare(ctx, *labels, latest=_RUNS_COMPARED)
    result, scale = found.result, found.metric.scale
    large = scale.sign * (result.difference or 0) <= -_LEAST_FALL * (scale.high - scale.low)
    # The sequence sees clusters of users, and the single test sees tasks that both versions tried.
    paired = found.pairing.pairs and result.p_value is not None and result.p_value < FALSE_ALARMS
    if not (large and (paired or found.sequence().verdict == "worse")):
        return None
    show, unit = report.shown_as(scale), unit_name(ctx)
    figures = [Figure.of(side.label, side.mean, show, unit) for side in (found.a, found.b)]
    learned = versions.diff(ctx, *labels) if all(versions.find(ctx, label) for label in labels) else None
    return Fall(*labels, figures, f"{report.warning(found)} {found.metric.assumption}".strip(), learned)


def fall_after_learning(fall: Fall | None) -> Iterator[Finding]:
    if fall is None:
        return
    what = f"What {fall.after} changed: {fall.learned}." if fall.learned else "The fall is beyond chance."
    yield Finding(
        kind="fall",
        tone="bad",
        headline=f"Scores fell after {fall.after} replaced {fall.before}",
        detail=f"{what} {fall.warning}".strip(),
        figures=fall.figures,
        next_step=f"Go back to {fall.before}, then try the changes one at a time to find the one that hurts.",
        link=Link(label="Compare them", page="versions", view={"a": fall.before, "b": fall.after}),
    )
