"""The open falls as findings: their figures, and what the release before each one changed."""

from collections.abc import Iterator
from dataclasses import dataclass

from core.base.workspace import Context
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.policies import report, versions
from core.policies.changes import Changes
from core.policies.falls.course import Course
from core.policies.falls.evidence import Scores, metric_of
from core.policies.falls.store import Fall, lineage, open_falls


@dataclass(frozen=True)
class ExaminedFall:
    """An open fall with its figures.

    `learned` is None for a sustained fall, and between labels on runs, which say nothing of what changed.
    """

    fall: Fall
    figures: list[Figure]
    warning: str
    learned: Changes | None

    @property
    def before(self) -> str | None:
        return self.fall.basis.baseline

    @property
    def after(self) -> str | None:
        return self.fall.version


def examine_falls(ctx: Context) -> list[ExaminedFall]:
    return [_examined(ctx, fall) for fall in open_falls(ctx)]


def fall_findings(falls: list[ExaminedFall]) -> Iterator[Finding]:
    for one in falls:
        what = "The difference is larger than chance explains."
        if one.before and one.after:
            what = f"What {one.after} changed: {one.learned}." if one.learned else what
            step = f"Go back to {one.before}, then try the changes one at a time to find the harmful one."
            link = Link(label="Compare them", page="versions", view={"a": one.before, "b": one.after})
        else:
            step = (
                "Check whether a tool, the model or the mix of tasks changed. Mark an outage as an incident."
            )
            link = Link(label="See the failures", page="failures")
        yield Finding(
            kind="fall",
            tone="bad",
            headline=one.fall.headline,
            detail=f"{what} {one.warning}".strip(),
            figures=one.figures,
            next_step=step,
            link=link,
        )


def _examined(ctx: Context, fall: Fall) -> ExaminedFall:
    metric, labels = metric_of(ctx, fall), fall.basis.neighbours
    found = Course(fall, Scores(ctx, metric), lineage(versions.listing(ctx))).comparison
    show = report.shown_as(metric.scale)
    figures = [Figure.of(side.label, side.mean, show, metric.unit) for side in (found.a, found.b)]
    released = labels and all(versions.find(ctx, label) for label in labels)
    warning = f"{report.warning(found)} {metric.assumption}".strip()
    return ExaminedFall(fall, figures, warning, versions.diff(ctx, *labels) if released else None)
