"""How a fall has gone since it began: its size, the latest runs, and whether those have recovered."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from core.base.text import counted
from core.policies import report
from core.policies.comparison import VersionComparison
from core.policies.falls.evidence import LEAST_FALL, Rows, Scores, is_fall, kept, loss
from core.policies.falls.store import Found
from core.policies.rollouts.plan import LEAST_RUNS
from core.runs.exclusions import left_out_note
from core.stats.fall import EARLIER_DAYS

_LATEST_DAYS, _FEWEST_OF_A_VERSION = 3, 30
# Of the fall. More than this must be made up for a recovery.
_MADE_UP = 0.75


@dataclass(frozen=True)
class Course:
    """A fall against today's runs. `lineage` is the live version and those it is built on, oldest first."""

    fall: Found
    scores: Scores
    lineage: Sequence[str]

    @cached_property
    def sides(self) -> tuple[Rows, Rows]:
        """The runs before the fall and those after it, excluded or not."""
        if self.fall.basis.after:
            return self.scores.last(self.fall.basis.before), self.scores.first(self._after)
        rows = self.scores.days(self.fall.basis.until)
        earlier = [row for row in rows if row.started_at < self.fall.since]
        days = sorted({row.started_at.date() for row in earlier})[-EARLIER_DAYS:]
        return [row for row in earlier if row.started_at.date() >= days[0]], rows[len(earlier) :]

    @cached_property
    def comparison(self) -> VersionComparison:
        before, after = self.fall.basis.before, self._after
        labels = (_named(before), _named(after)) if after else ("Before", f"Since {self.fall.since:%b %d}")
        return self.scores.compare(*self.sides, labels)

    @cached_property
    def latest(self) -> Rows:
        """The runs that show the agent as it is now: three days of them, or 200, of the newest version."""
        fall, lineage = self.fall, self.lineage
        later = {*lineage[lineage.index(fall.version) :]} if fall.version in lineage else {fall.version}
        rows = [
            row
            for row in kept(self.scores.days())
            if row.started_at >= fall.since
            and (not fall.basis.after or row.version in later or row.key > fall.basis.last_run_key)
        ]
        firsts = {row.version: place for place, row in reversed([*enumerate(rows)])}.values()
        rows = rows[max((one for one in firsts if len(rows) - one >= _FEWEST_OF_A_VERSION), default=0) :]
        days = sorted({row.started_at.date() for row in rows})[-_LATEST_DAYS:]
        return rows[-max(LEAST_RUNS, sum(row.started_at.date() >= days[0] for row in rows)) :]

    @property
    def is_withdrawn(self) -> bool:
        """Whether exclusions, corrected scores or further runs have left nothing of the fall.

        The bar is lower than for raising it, so that a fall near the limit does not come and go.
        """
        return loss(self.comparison) < LEAST_FALL / 2

    @property
    def has_recovered(self) -> bool:
        """Whether the latest runs clearly beat those of the fall, and are back near the earlier level."""
        (before, after), latest = self.sides, {row.key for row in self.latest}
        fallen = [row for row in after if row.key not in latest]
        if not is_fall(self.scores.compare(self.latest, fallen)):
            return False
        left, whole = self.scores.compare(before, self.latest), self.scores.compare(before, fallen)
        return loss(left) <= (1 - _MADE_UP) * loss(whole) and not is_fall(left)

    def is_low_since(self, start: datetime) -> bool:
        since = [row for row in self.latest if row.started_at >= start]
        return is_fall(self.scores.compare(self.sides[0], since))

    @property
    def headline(self) -> str:
        fall = self.fall
        if fall.basis.after:
            return f"Scores fell after {fall.version} replaced {fall.basis.baseline}"
        return f"{fall.version or 'The agent'} has done worse since {fall.since:%Y-%m-%d}"

    @property
    def detail(self) -> str:
        fall, found, metric = self.fall, self.comparison, self.scores.metric
        show, (a, b) = report.shown_as(metric.scale), (found.a, found.b)
        then, since = (f" of {a.label}", f" of {b.label}") if fall.basis.after else (" before", " since")
        change = report.difference(found.result.difference, show)
        on = f"On the {counted(found.pairing.pairs, 'task')} in both, the" if found.pairing.pairs else "The"
        rows = [row for side in self.sides for row in side]
        carried = fall.version in self.lineage[:-1]
        sentences = [
            f"As scored by {metric.series}, {metric.dimension} went from {show(a.mean.value)} in "
            f"{counted(a.mean.n, metric.unit)}{then} to {show(b.mean.value)} in {b.mean.n:,}{since}.",
            f"{on} difference is {change} ({report.confidence(found.result, show)}).",
            f"{self.lineage[-1]} came later, and no recovery has been seen yet." if carried else "",
            self.latest_in_words if self._has_newer_runs else "",
            "The changes were reverted, but scores stayed low." * fall.basis.outlasted_changes,
            left_out_note(len(rows) - len(kept(rows)), unit=metric.unit),
            metric.assumption,
        ]
        return " ".join(filter(None, sentences))

    @property
    def latest_in_words(self) -> str:
        metric, found = self.scores.metric, self.scores.compare(self.sides[0], self.latest)
        show = report.shown_as(metric.scale)
        return (
            f"In the latest {counted(found.b.mean.n, metric.unit)}, {metric.dimension} is "
            f"{show(found.b.mean.value)}, against {show(found.a.mean.value)} before the fall."
        )

    @property
    def _after(self) -> list[str]:
        """The versions with the fall. One that was rolled back since says nothing against the others."""
        return [one for one in self.fall.basis.after if one == self.fall.version or one in self.lineage]

    @property
    def _has_newer_runs(self) -> bool:
        return bool({row.key for row in self.latest} - {row.key for row in self.sides[1]})


def _named(labels: Sequence[str]) -> str:
    return " and ".join(labels) if len(labels) < 3 else f"{labels[0]} to {labels[-1]}"
