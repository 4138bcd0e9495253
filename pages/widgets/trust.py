"""A judge's trust, in words and as a badge."""

from markupsafe import Markup

from core.stats.trust import Trust
from pages.widgets import text
from pages.widgets.text import Tone

TRUST_TONES: dict[Trust, Tone] = {"trusted": "good", "distrusted": "bad", "unknown": "warn"}
TRUST_WORDS: dict[Trust, str] = {
    "trusted": "trusted",
    "distrusted": "distrusted",
    "unknown": "not trusted yet",
}


def trust_badge(trust: Trust) -> Markup:
    return text.badge(TRUST_WORDS[trust], TRUST_TONES[trust])
