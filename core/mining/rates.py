"""A cause's share of the failures, its rate week by week, and its rate before and after a release."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from sqlmodel import col, func, select

from core.base.workspace import Context
from core.mining.findings import remedies_of
from core.mining.groups import COUNTS, Group, counting, of_project
from core.mining.traffic import WEEK, WEEKS, Traffic, stood_for
from core.policies import versions
from core.stats.comparison import compare_rates
from core.stats.intervals import Estimate, wilson
from db.tables.mining import GroupRunRow, MiningRow
from db.tables.policies import VersionMemberRow, VersionRow
from db.tables.proposals import RevisionRow
from db.tables.runs import RunRow

Direction = Literal["rising", "falling", "unclear"]
_DIRECTIONS: dict[str, Direction] = {"better": "rising", "worse": "falling", "unclear": "unclear"}


@dataclass(frozen=True)
class Trend:
    """A cause's runs in each week, oldest first. The last week ends at `until`, with the newest run.

    `traffic` is how many runs of any outcome each week's count is out of.
    """

    weeks: list[int]
    until: datetime
    # False unless both of the last two weeks have traffic that was looked at.
    comparable: bool
    traffic: list[float] = field(default_factory=list)

    @property
    def rates(self) -> list[Estimate]:
        return [*map(_rate, self.weeks, self.traffic or [0] * len(self.weeks))]

    @property
    def direction(self) -> Direction:
        """Whether its rate in the last two weeks differs by more than chance."""
        return _direction(*self.rates[-2:]) if self.comparable else "unclear"

    @property
    def ends(self) -> list[datetime]:
        return [self.until - WEEK * back for back in reversed(range(WEEKS))]


@dataclass(frozen=True)
class SinceRelease:
    """The share of all runs that failed of a cause, on the versions before `version` and on those since.

    `has_remedy` says that this version brought in the cause's remedy. Otherwise it is just the live one.
    """

    version: str
    has_remedy: bool
    before: Estimate
    after: Estimate
    direction: Direction


def share_of_failures(ctx: Context, group: Group) -> Estimate:
    """Of the failures that were looked at, which are all of them or a random sample."""
    counts = last.counts if (last := ctx.session.get(MiningRow, ctx.project_key)) else {}
    return wilson(group.runs, max(counts.get("failed", 0) - counts.get("unread", 0), group.runs))


def trends(ctx: Context) -> defaultdict[int, Trend]:
    """Each group's weekly trend, by the group's key."""
    traffic = Traffic.of_last_pass(ctx)
    out_of = [stood_for(one for one in traffic.cells if one.back == back) for back in reversed(range(WEEKS))]
    found: defaultdict[int, Trend]
    found = defaultdict(lambda: Trend([0] * WEEKS, traffic.until, all(out_of[-2:]), out_of))
    for member in counting(ctx):
        if (back := traffic.back(member.started_at)) < WEEKS:
            found[member.group_key].weeks[-1 - back] += 1
    return found


def since_release(ctx: Context, group: Group) -> SinceRelease | None:
    """None if no version has been released, or no run was made before the release."""
    holding = _versions_with_remedy(ctx, group)
    with_remedy = min(holding, default=None)
    if (first := with_remedy or versions.live_key(ctx)) is None:
        return None
    labels = select(VersionRow.label).where(VersionRow.project_key == ctx.project_key)
    later = list(ctx.session.exec(labels.where(VersionRow.key >= first).order_by(col(VersionRow.key))))
    # A version that a rollback left without the remedy counts on neither side.
    since = (
        set(ctx.session.exec(labels.where(col(VersionRow.key).in_(holding)))) if with_remedy else {later[0]}
    )
    query = select(RunRow.version, func.count()).join(GroupRunRow, col(GroupRunRow.run_key) == RunRow.key)
    query = query.where(of_project(ctx), GroupRunRow.group_key == group.key, COUNTS)
    own = dict(ctx.session.exec(query.group_by(col(RunRow.version))).all())
    cells = Traffic.of_last_pass(ctx).cells
    before, after = (
        _rate(
            sum(own.get(label, 0) for label in side), stood_for(one for one in cells if one.version in side)
        )
        for side in ({one.version for one in cells}.difference(later), since)
    )
    if not before.n:
        return None
    return SinceRelease(later[0], bool(with_remedy), before, after, _direction(before, after))


def _versions_with_remedy(ctx: Context, group: Group) -> set[int]:
    remedies = [one.current.proposal_key for one in remedies_of(ctx, group.key) if one.standing]
    query = select(VersionMemberRow.version_key).join(RevisionRow)
    return set(ctx.session.exec(query.where(col(RevisionRow.proposal_key).in_(remedies))))


def _rate(count: int, out_of: float) -> Estimate:
    return wilson(count, max(round(out_of), count)) if out_of else Estimate.unknown()


def _direction(before: Estimate, after: Estimate) -> Direction:
    return _DIRECTIONS[compare_rates(before, after).verdict]
