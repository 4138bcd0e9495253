from datetime import UTC, datetime

import pytest

from core.base.errors import InvalidError
from core.reports.period import QUICK_PERIODS, choose_period
from db.columns import clock_set_to
from tests.reporting import runs_on


def chosen(access, today, *given):
    with clock_set_to(datetime.fromisoformat(today).replace(tzinfo=UTC)), access.read() as ctx:
        return str(choose_period(ctx, *given))


def test_quick_periods(access, send):
    send(*runs_on(2, 1, 0))
    assert {name: chosen(access, "2028-03-15", name) for name in QUICK_PERIODS} == {
        "last-7-days": "2028-03-09 to 2028-03-15",
        "last-30-days": "2028-02-15 to 2028-03-15",
        "last-week": "2028-03-06 to 2028-03-12",
        "this-month": "2028-03-01 to 2028-03-15",
        "last-month": "2028-02-01 to 2028-02-29",
        "last-quarter": "2027-10-01 to 2027-12-31",
        "all-time": "2026-03-02 to 2028-03-15",
    }
    assert chosen(access, "2028-01-01", "last-month") == "2027-12-01 to 2027-12-31"
    assert chosen(access, "2028-12-31", "last-quarter") == "2028-07-01 to 2028-09-30"
    assert chosen(access, "2028-03-15", None, " 2028-03-10 ") == "2028-03-10 to 2028-03-15"


def test_a_period_that_makes_no_sense_is_refused(access):
    for given, why in [
        (("yesterday",), "There is no period “yesterday”"),
        (("last-month", "2026-03-01"), "not both"),
        ((None, None, "2026-03-01"), "Give the first day"),
        ((None, "2026-02-30"), "is not a date"),
        ((None, "2026-03-02", "2026-03-01"), "is after its last day"),
        ((None, "2026-03-01", "9999-12-31"), "Choose a date from"),
    ]:
        with pytest.raises(InvalidError, match=why):
            chosen(access, "2026-04-01", *given)
