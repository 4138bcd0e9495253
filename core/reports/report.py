"""Everything that a report on a period says, as figures."""

from datetime import date, datetime

from pydantic import BaseModel

from core.base.sections import About
from core.base.workspace import Context
from core.reports.blinding import Waiting
from core.reports.causes import FailureCauses, failure_causes
from core.reports.costs import AgentCosts, CallCosts, agent_costs, call_costs
from core.reports.decisions import ProposalDecisions, proposal_decisions
from core.reports.pass_rate import ScoredRate, scored_rate
from core.reports.period import Period
from core.reports.releases import Releases, period_releases
from core.reports.true_rate import AuditedRate, audited_rate
from core.runs.arrivals import newest_run
from core.runs.units import Unit, unit_name
from core.scoring.scales import Scale, primary_dimension
from db.columns import now


class PeriodReport(BaseModel):
    """How the agent did in a period, what was changed, and what it cost. Intervals are 95% intervals.

    `runs` and the other counts are of the project's `unit`, without trial runs. Rates are on `dimension`.
    A figure that cannot be computed is null, and `why_unknown` beside it says why.
    `latest_run_on` is given only for a period without runs, to help in choosing another.
    """

    project: str
    notice: str | None
    period: Period
    made_at: datetime
    unit: Unit
    runs: int
    latest_run_on: date | None
    dimension: str
    scale: Scale
    assumption: str | None
    true_rate: AuditedRate
    pass_rate: ScoredRate
    failures: FailureCauses
    decisions: ProposalDecisions
    releases: Releases
    agent_costs: AgentCosts
    vetloop_costs: list[CallCosts]

    @property
    def file_name(self) -> str:
        return f"vetloop-report-{self.period.first_day}-to-{self.period.last_day}.html"


def period_report(ctx: Context, period: Period) -> PeriodReport:
    """The report on a period. It quotes no run, and is the same for everyone who may read the project."""
    ctx.require("read")
    dimension, waiting = primary_dimension(ctx), Waiting.load(ctx)
    costs, runs = agent_costs(ctx, period)
    newest = None if runs else newest_run(ctx)
    return PeriodReport(
        project=ctx.access.project,
        notice=About.load(ctx).notice or None,
        period=period,
        made_at=now(),
        unit=unit_name(ctx),
        runs=runs,
        latest_run_on=newest.started_at.date() if newest else None,
        dimension=dimension.name,
        scale=dimension.scale,
        assumption=dimension.assumption or None,
        true_rate=audited_rate(ctx, period, dimension, waiting),
        pass_rate=scored_rate(ctx, period, dimension, waiting),
        failures=failure_causes(ctx, period, waiting),
        decisions=proposal_decisions(ctx, period),
        releases=period_releases(ctx, period),
        agent_costs=costs,
        vetloop_costs=call_costs(ctx, period),
    )
