from datetime import UTC, date, datetime

import pytest

from core.base.errors import InvalidError
from core.base.text import listed, with_typed
from core.base.validation import typed_moment
from core.policies.rollouts.plan import read_shares

DAY = date(2026, 12, 31)


def test_lists_take_english_and_chinese_punctuation():
    assert listed(" a b,c，退款；d;\u3000e、f\r\n\ng, ") == ["a b", "c", "退款", "d", "e", "f", "g"]
    assert with_typed(["a, b", "c，d", "d"], offered=["a, b"]) == ["a, b", "c", "d"]
    assert read_shares("10％；25、５０") == [0.1, 0.25, 0.5]


def test_a_date_alone_covers_its_whole_day():
    assert typed_moment("From", DAY, " ") == datetime(2026, 12, 31, tzinfo=UTC)
    assert typed_moment("Until", DAY, "", end=True) == datetime(2027, 1, 1, tzinfo=UTC)
    assert typed_moment("Until", DAY, "９：０５", end=True) == datetime(2026, 12, 31, 9, 5, tzinfo=UTC)
    assert typed_moment("Until", None, "") is None


@pytest.mark.parametrize(
    ("day", "clock"), [(None, "9:00"), (DAY, "25:00"), (DAY, "9"), (DAY, "9" * 30 + ":0")]
)
def test_a_time_that_cannot_be_used_is_refused(day, clock):
    with pytest.raises(InvalidError, match="Until"):
        typed_moment("Until", day, clock)
