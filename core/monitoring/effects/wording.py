"""An effect in plain words, the same on the page and in the terminal."""

from collections.abc import Iterable

from core.base.figures import percent
from core.base.text import counted
from core.monitoring.effects.confidence import UNUSED_AFTER, Concern
from core.monitoring.effects.live import Effect, Rate
from core.trials.wording import gain_in_words

CONCERNS: dict[Concern, str] = {
    "harmful": "Runs do worse with it than without it.",
    "expired": "It is past its expiry date.",
    "unused": f"No task has retrieved it for {UNUSED_AFTER.days} days.",
}
HEADLINES = {
    "helps": "It helps",
    "harms": "It does harm",
    "unclear": "Its effect is not clear yet",
    "unmeasured": "Its effect is not measured",
}


def concern_in_words(concern: Concern, unit: str) -> str:
    if (concern, unit) == ("harmful", "conversation"):
        return "Conversations do worse with it than without it."
    return CONCERNS[concern]


def effect_in_words(effect: Effect) -> str:
    """The gain as text, or unknown if it has no range, since a bare difference would be read as a finding."""
    return gain_in_words(effect.gain if effect.interval else None, effect.interval)


def assumption_behind(effects: Iterable[Effect]) -> str:
    """What these effects take for granted, if any has a figure. They are all measured on one dimension."""
    return next((effect.assumption for effect in effects if effect.interval and effect.assumption), "")


def rate_in_words(rate: Rate, unit: str = "run") -> str:
    span = (
        f", 95% interval {percent(rate.interval[0])} to {percent(rate.interval[1])}" if rate.interval else ""
    )
    return counted(rate.runs, unit) + span


def outlook(effect: Effect) -> str:
    """What it would take to know. Empty once there is a verdict."""
    unit = effect.unit
    if effect.verdict == "unmeasured":
        if effect.scored_by is None:
            return f"No {unit} has a score from the environment, a trusted judge or people."
        return f"It has not been withheld from any scored {unit}, so there is no control group."
    if effect.verdict != "unclear":
        return ""
    if effect.interval is None:
        return f"A first estimate needs about {counted(effect.more_runs or 1, f'more {unit}')}."
    if effect.more_runs is None:
        return f"Results with and without it are too close to say how many more {unit}s a verdict needs."
    more = counted(effect.more_runs, f"more {unit}")
    return f"If the difference stays as it is, a verdict needs about {more}."
