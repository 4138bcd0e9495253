"""The audit that draws itself each week."""

from datetime import UTC, datetime, time, timedelta

from sqlmodel import col, select

from core.audits.drawing import draw
from core.audits.labels import standing_answers
from core.audits.plans import Design, Plan
from core.audits.population import latest_run_time
from core.audits.store import open_audits
from core.base.sections import Section
from core.base.workspace import Context
from core.runs.units import unit_name
from db.tables.audits import AuditRow


class WeeklyAudit(Design, Section):
    section = "weekly audit"

    enabled: bool = True


def draw_weekly(ctx: Context, at: datetime) -> AuditRow | None:
    """Draw from the last full week before `at`, Monday to Sunday in UTC. Call it as often as you like.

    It draws nothing when it is off, any of that week is drawn, it has no runs, or an audit lies untouched.
    """
    settings = WeeklyAudit.load(ctx)
    today = at.astimezone(UTC).date()
    until = datetime.combine(today - timedelta(days=today.weekday()), time(), UTC)
    since = until - timedelta(weeks=1)
    drawn = select(AuditRow.key).where(AuditRow.project_key == ctx.project_key, AuditRow.weekly)
    asking = [one.audit for one in open_audits(ctx) if one.audit.random and one.audit.unit == unit_name(ctx)]
    if (
        not settings.enabled
        or ctx.session.exec(drawn.where(col(AuditRow.since) < until, col(AuditRow.until) > since)).first()
        or latest_run_time(ctx, since, until) is None
        or any(not standing_answers(ctx, audit) for audit in asking)
    ):
        return None
    plan = Plan(
        **settings.model_dump(exclude={"enabled"}), seed=int(f"{since:%Y%m%d}"), since=since, until=until
    )
    return draw(ctx, plan, weekly=True)
