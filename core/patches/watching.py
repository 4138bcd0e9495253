"""Is a committed patch worse than the version that it was made for? The answer holds if checked daily."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from core.base.sections import Section
from core.base.workspace import Context
from core.patches.ledger import Tracked
from core.policies import report, versions
from core.policies.comparison import compare
from core.policies.rollouts.plan import LEAST_RUNS
from core.policies.samples import RECENT_RUNS
from core.runs.units import unit_name

PatchOutcome = Literal["waiting", "unclear", "better", "slightly worse", "worse"]


class Patching(Section):
    section = "patches"

    # A significant fall is reverted when it is estimated at more than this share of the baseline's score.
    revert_fall: Annotated[float, Field(ge=0, le=1)] = 0.1


@dataclass(frozen=True)
class Watch:
    """The verdict so far on a committed patch. Only "worse" has the revert prepared."""

    verdict: PatchOutcome
    headline: str
    detail: str


def watch(ctx: Context, tracked: Tracked) -> Watch:
    baseline, label, unit = tracked.patch.baseline, tracked.label, unit_name(ctx)
    if baseline is None:
        why = "The runs that it was made from have no version label. Retire it if it does harm."
        return Watch("waiting", "There is nothing to compare it with", why)
    if not versions.is_known(ctx, label):
        return Watch("waiting", "No run carries its label yet", f"Deploy it, and label its runs {label}.")
    found = compare(ctx, baseline, label, latest=RECENT_RUNS)
    if found.metric.series is None:
        return Watch("waiting", f"Its {unit}s have no score that counts", found.metric.caveat)
    before, after, gap = found.a.mean, found.b.mean, found.sequence()
    if after.n < LEAST_RUNS or gap.interval is None or gap.difference is None or before.value is None:
        counts = (
            f"It has {after.n:,} of the {LEAST_RUNS} scored {unit}s needed, and {baseline} has {before.n:,}."
        )
        return Watch(
            "waiting", "It is too early to judge it", f"{counts} Each side needs many users or tasks."
        )
    show, limit = report.shown_as(found.metric.scale), Patching.load(ctx).revert_fall
    low, high = (report.change(end, show) for end in gap.interval)
    detail = (
        f"It scores {show(after.value)} on {after.n:,} {unit}s, and {baseline} {show(before.value)} on "
        f"{before.n:,}, as scored by {found.metric.series}. The difference lies between "
        f"{low} and {high} (a 95% sequential interval). {report.warning(found)}"
    ).strip()
    detail = f"{detail} {found.metric.assumption}".strip()
    if gap.verdict == "better":
        return Watch("better", f"It does better than {baseline}", detail)
    if gap.verdict == "unclear":
        return Watch("unclear", f"It shows no clear difference from {baseline}", detail)
    scale = found.metric.scale
    if abs(gap.difference) > limit * scale.share(before.value) * (scale.high - scale.low):
        return Watch("worse", f"It does worse than {baseline}, by over {limit:.0%}", detail)
    return Watch("slightly worse", f"It does worse than {baseline}, but by no more than {limit:.0%}", detail)
