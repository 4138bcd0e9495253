"""The project's audits, open ones first in words, then all in a table."""

from markupsafe import Markup

from core.audits.store import Progress, period_of
from core.base.figures import moment
from core.base.text import counted
from pages.widgets import links, text
from pages.widgets.audit.labelling import SUMMARY

_TONES: dict[str, text.Tone] = {"open": "warn", "complete": "good", "closed": "muted"}


def status_badge(progress: Progress) -> Markup:
    return text.badge(progress.status.title(), _TONES[progress.status])


def show_audits(audits: list[Progress]) -> None:
    if waiting := [one for one in audits if one.status == "open"]:
        left = counted(sum(one.items - one.done for one in waiting), "run")
        text.answer(f"{left} to label", f"In {counted(len(waiting), 'open audit')}.", "warn")
        links.link(f"Continue {waiting[0].title.lower()}", "audit", audit=waiting[0].id)
    else:
        text.answer("No audit waits for labels", "Draw one when there are new runs to check.", "good")
    text.table(["Audit", "Status", "Done", "Period", "Reviewers", "Drawn (UTC)"], map(_row, audits))


def _row(progress: Progress) -> list[object]:
    bar = Markup('<span class="au-bar"><i style="width: {:.0%}"></i></span> {:,} of {:,}')
    view = None if progress.status == "open" else SUMMARY
    return [
        links.anchor(progress.title, "audit", audit=progress.id, view=view),
        status_badge(progress),
        bar.format(progress.done / progress.items, progress.done, progress.items),
        period_of(progress.audit),
        ", ".join(progress.audit.plan["reviewers"]) or "anyone",
        moment(progress.audit.drawn_at),
    ]
