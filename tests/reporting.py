"""Shorthand for tests of the report on a period. Their days are those of March 2026."""

import html
import re
from datetime import UTC, datetime, timedelta

from core.policies import draft
from core.reports.html import as_file
from core.reports.period import Period
from core.reports.report import period_report
from core.reports.wording.whole import in_words
from db.columns import clock_set_to


def day(number, hour=12):
    return datetime(2026, 3, 1, hour, tzinfo=UTC) + timedelta(number - 1)


def on(number, hour=12):
    return clock_set_to(day(number, hour))


def runs_on(number, passed, failed, name="r", **fields):
    return [
        {"id": f"{name}-{number}-{place}", "task": f"Task {name} {number} {place}", "outcome": place < passed}
        | {"started_at": day(number) + timedelta(seconds=place)}
        | fields
        for place in range(passed + failed)
    ]


def release_on(access, number, reason="A better prompt"):
    with on(number, 8), access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(prompt=f"The prompt of day {number}"))
        return draft.release(ctx, reason).label


def report_on(access, first, last):
    with access.read() as ctx:
        return period_report(ctx, Period(first_day=day(first).date(), last_day=day(last).date()))


def file_of(report):
    return as_file(in_words(report)).decode()


def read(report):
    """What the reader of the file sees, tooltips aside."""
    body = file_of(report).partition("<body>")[2].replace("<time>", "").replace("</time>", "")
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())
