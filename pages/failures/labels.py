"""A cause's state, trend and remedies, in badges and a few words."""

from markupsafe import Markup

from core.base.figures import percent
from core.base.workspace import Context
from core.gate.tested import standings
from core.guidance.placement import placements
from core.mining import words
from core.mining.findings import remedies_of
from core.mining.groups import Group
from core.mining.rates import SinceRelease, Trend
from core.proposals.model import Revision
from pages.widgets import text
from pages.widgets.review.badges import state_badges

_BAR = Markup('<i style="height: {:.0%}"></i>')
_STATES: dict[str, tuple[str, text.Tone]] = {
    "reopened": ("Came back", "bad"),
    "ignored": ("Ignored", "muted"),
    "fixed": ("Fixed", "good"),
}
_STATUS: dict[str, tuple[str, text.Tone]] = {
    "suggested": ("To confirm", "warn"),
    "confirmed": ("Confirmed", "good"),
    "corrected": ("Corrected", "good"),
}


def badges(group: Group) -> Markup:
    found = [text.badge(*_STATES[group.state])] if group.state in _STATES else []
    if group.fault != "agent":
        found.append(text.badge(words.FAULTS[group.fault], "bad" if group.fault in words.TO_FIX else "muted"))
    elif group.cause:
        found.append(text.badge(*_STATUS[group.cause_status]))
    named = [group.task_type, group.tenant and f"Tenant: {group.tenant}"]
    return text.joined([*found, *(text.badge(name) for name in named if name)])


def trend_in_words(trend: Trend, unit: str) -> str:
    if not trend.comparable:
        return f"{trend.weeks[-1]:,} in the last week"
    before, last = (percent(one.value) for one in trend.rates[-2:])
    return f"{last} of all {unit}s in the last week, {before} the week before"


def sparkline(trend: Trend, tallest: float, unit: str) -> Markup:
    bars = text.joined(_BAR.format((rate.value or 0) / tallest) for rate in trend.rates)
    moved = {"rising": text.badge("Rising", "bad"), "falling": text.badge("Falling", "good")}
    template = Markup('<span class="vl-spark" role="img" aria-label="{0}" title="{0}">{1}</span>{2}')
    return template.format(trend_in_words(trend, unit), bars, moved.get(trend.direction, ""))


def release_badge(release: SinceRelease | None) -> Markup:
    if not release or release.direction == "unclear":
        return Markup()
    fell = release.direction == "falling"
    return text.badge(f"{'Fell' if fell else 'Rose'} since {release.version}", "good" if fell else "bad")


def remedies(ctx: Context, group: Group) -> list[tuple[Revision, Markup]]:
    """What was proposed for the cause, the newest first, each with where it stands."""
    own = [one.current for one in remedies_of(ctx, group.key)]
    placed, tried = placements(ctx, [one.id for one in own]), standings(ctx, [one.key for one in own])
    return [(one, state_badges(one, placed[one.id], None, tried.get(one.key))) for one in own]
