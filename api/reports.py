"""GET /v1/report: the report on a period, as JSON and as a file."""

from typing import Annotated

from fastapi import Query, Response

from api.paging import KNOWN_FILTERS
from api.routing import Reader, Router
from api.schema import file_reply
from core.reports.html import as_file
from core.reports.period import DEFAULT_PERIOD, QUICK_PERIODS, choose_period
from core.reports.report import PeriodReport, period_report
from core.reports.wording.whole import in_words

router = Router(tags=["reports"])

Name = Annotated[
    str | None,
    Query(description=f"One of {', '.join(QUICK_PERIODS)}. Without dates, it is {DEFAULT_PERIOD}."),
]
FirstDay = Annotated[
    str | None, Query(alias="from", description="The first day, such as 2026-03-01, in UTC.")
]
LastDay = Annotated[
    str | None, Query(alias="to", description="The last day, which is included. By default, today.")
]


@router.get("/report", dependencies=[KNOWN_FILTERS])
def get_report(
    caller: Reader, period: Name = None, first_day: FirstDay = None, last_day: LastDay = None
) -> PeriodReport:
    """Report on a period: the true rate, the causes of failure, decisions, releases and costs."""
    with caller.read() as ctx:
        return period_report(ctx, choose_period(ctx, period, first_day, last_day))


@router.get("/report/file", dependencies=[KNOWN_FILTERS], **file_reply("text/html"))
def download_report(
    caller: Reader, period: Name = None, first_day: FirstDay = None, last_day: LastDay = None
) -> Response:
    """Download the report on a period as one HTML file to open, print or mail."""
    report = get_report(caller, period, first_day, last_day)
    headers = {"Content-Disposition": f'attachment; filename="{report.file_name}"'}
    return Response(as_file(in_words(report)), media_type="text/html", headers=headers)
