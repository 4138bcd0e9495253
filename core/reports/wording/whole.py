"""The report's title, its sections in order, and the note on how to read it."""

from core.base.figures import moment
from core.base.text import counted
from core.reports.document import Document, sentences
from core.reports.report import PeriodReport
from core.reports.wording.changes import decisions_section, releases_section
from core.reports.wording.chart import pass_rate_chart
from core.reports.wording.costs import costs_section
from core.reports.wording.quality import causes_section, rates_section

_SECTIONS = (rates_section, causes_section, releases_section, decisions_section, costs_section)


def in_words(report: PeriodReport) -> Document:
    footnote = (
        "A 95% confidence interval is the range in which the real figure is likely to lie: ranges made this "
        "way contain it 95 times in 100. Days are in UTC. Scores and labels count for the day of their "
        f"{report.unit}, even if they were given later. Made by Vetloop on {moment(report.made_at)} UTC."
    )
    return Document(
        title=f"Report on {report.project}, {report.period}",
        scope=_scope(report),
        notice=report.notice or "",
        sections=[section(report) for section in _SECTIONS],
        chart=pass_rate_chart(report),
        footnote=footnote,
    )


def _scope(report: PeriodReport) -> str:
    unit, period = report.unit, report.period
    handled = f"The agent handled {counted(report.runs, unit)} in {counted(period.days, 'day')}."
    if not report.runs:
        latest = report.latest_run_on
        handled = f"This project has no {unit}s yet."
        if latest:
            handled = f"This period has no {unit}s. The project's latest {unit} is from {latest}."
    return sentences(handled, "The period is not over yet." * (report.made_at < period.until))
