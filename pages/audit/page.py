"""Audit: draw a sample, score it blind, and read what it found."""

from collections import Counter

import streamlit as st
from markupsafe import Markup

from core.audits import store
from core.audits.population import latest_run_time
from core.audits.store import Progress, Status, period_of
from core.base.errors import NotFoundError
from core.base.figures import moment
from core.base.text import counted
from pages.audit.drawing import show_draw, show_weekly
from pages.audit.labelling import LABEL, SUMMARY, show_labelling
from pages.audit.summary import show_summary
from pages.widgets import links, text
from pages.widgets.session import locked, project_unit, reading
from pages.widgets.views import choose_view

_STATUSES: dict[Status, tuple[str, text.Tone]] = {
    "open": ("Open", "warn"),
    "disputed": ("Needs adjudication", "warn"),
    "complete": ("Complete", "good"),
    "closed": ("Closed", "muted"),
}

_AUDITS, _DRAW, _FAULTS, _WEEKLY = "Audits", "Draw", "Find faults", "Weekly"


def show() -> None:
    if audit_id := st.query_params.get("audit"):
        _show_one(audit_id)
        return
    st.title("Audit")
    with reading() as ctx:
        audits, has_runs = store.list_audits(ctx), latest_run_time(ctx) is not None
    unit = project_unit()
    if not audits and not has_runs:
        text.empty(
            f"No {unit}s to audit yet",
            f"An audit is a random sample of your agent's {unit}s, scored blind by people.",
        )
        links.link("Import runs", "import")
        return
    if not audits:
        # Or else the first audit to be drawn, by anyone, would take this form off the screen.
        st.query_params.setdefault("tab", _DRAW)
    view = choose_view([_AUDITS] * bool(audits) + [_DRAW, _FAULTS, _WEEKLY], "tab")
    if view == _AUDITS:
        _show_audits(audits, unit)
    elif view == _WEEKLY:
        show_weekly()
    else:
        show_draw(faults=view == _FAULTS)


def _show_one(audit_id: str) -> None:
    try:
        with reading() as ctx:
            audit = store.get_audit(ctx, audit_id)
    except NotFoundError as error:
        st.title("Audit")
        text.empty(str(error), "It may belong to another project.")
        links.link("All audits", "audit")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.title(store.title_of(audit), anchor=False)
        view = SUMMARY if audit.closed_at or locked() else choose_view([LABEL, SUMMARY])
        links.link("All audits", "audit")
    (show_summary if view == SUMMARY else show_labelling)(audit)


def _show_audits(audits: list[Progress], unit: str) -> None:
    waiting = [one for one in audits if one.status == "open"]
    disputed = [one for one in audits if one.status == "disputed"]
    if waiting:
        counts = sum((Counter({one.audit.unit: one.items - one.done}) for one in waiting), Counter[str]())
        left = " and ".join(counted(count, noun) for noun, count in counts.items())
        text.answer(f"{left} to label", f"They are in {counted(len(waiting), 'open audit')}.", "warn")
        links.link(f"Continue {waiting[0].title.lower()}", "audit", audit=waiting[0].id)
    if disputed:
        left = counted(sum(one.unsettled for one in disputed), "disagreement")
        text.answer(
            f"{left} to adjudicate", "Reviewers gave different labels, so someone has to decide.", "warn"
        )
        links.link(f"Adjudicate {disputed[0].title.lower()}", "audit", audit=disputed[0].id, view=SUMMARY)
    if not (waiting or disputed):
        text.answer("No audit needs labels", f"Draw one when there are new {unit}s to check.", "good")
    rows = (_row(audit, unit) for audit in audits)
    text.table(["Audit", "Status", "Progress", "Period", "Reviewers", "Drawn (UTC)"], rows)


def _row(progress: Progress, unit: str) -> list[object]:
    bar = Markup('<span class="au-bar"><i style="width: {:.0%}"></i></span> {}')
    other_unit = [text.badge(f"Of {progress.audit.unit}s")] * (progress.audit.unit != unit)
    view = None if progress.status == "open" else SUMMARY
    return [
        links.anchor(progress.title, "audit", audit=progress.id, view=view),
        text.joined([text.badge(*_STATUSES[progress.status]), *other_unit], " "),
        bar.format(progress.reviews_done / progress.reviews, progress.in_words),
        period_of(progress.audit),
        ", ".join(progress.audit.plan["reviewers"]) or "anyone",
        moment(progress.audit.drawn_at),
    ]
