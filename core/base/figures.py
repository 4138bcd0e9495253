"""Numbers in words, the same on pages, in reports and in the terminal."""

from collections.abc import Callable
from datetime import datetime

from core.stats.intervals import Estimate

UNKNOWN = "unknown"


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.0%}"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:z,.2f}"


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value < 1:
        return f"{value * 1000:.0f} ms"
    return f"{value:.1f} s" if value < 120 else f"{value / 60:,.0f} min"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


def interval(estimate: Estimate, show: Callable[[float | None], str] = percent) -> str:
    return UNKNOWN if estimate.interval is None else f"{show(estimate.low)} to {show(estimate.high)}"


def with_interval(estimate: Estimate, show: Callable[[float | None], str] = percent) -> str:
    """An estimate with its interval, such as "70% (61% to 78%)"."""
    shown = show(estimate.value)
    return f"{shown} ({interval(estimate, show)})" if estimate.interval else shown


def moment(at: datetime) -> str:
    """A time as text, in UTC like every time that Vetloop shows."""
    return f"{at:%Y-%m-%d %H:%M}"
