"""Lines that a change adds and removes."""

from collections.abc import Sequence

from markupsafe import Markup

from pages.widgets import text

_TONES = {"+": "vl-good", "-": "vl-bad", "@": "vl-muted"}


def diff(title: str, lines: Sequence[str], badge: str = "") -> Markup:
    """`lines` are those of a unified diff, from its first hunk on."""
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    badges = [text.badge(f"+{added}", "good"), text.badge(f"−{removed}", "bad") if removed else ""]
    badges.append(text.badge(badge) if badge else "")
    rows = (Markup('<div class="{}">{}</div>').format(_TONES.get(line[:1], ""), line) for line in lines)
    template = Markup('<section class="vl-diff"><header>{}{}</header>{}</section>')
    return template.format(title, text.joined(badges), text.joined(rows))
