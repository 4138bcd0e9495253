"""An audit's summary: the corrected rate, disagreements to settle, skips, and the report."""

from collections.abc import Sequence

import streamlit as st

from core.audits.downloads import as_csv, as_html
from core.audits.labels import adjudicate
from core.audits.report import Report, Table, open_report, rate_in
from core.audits.store import Audit, close_audit
from core.audits.summary import ItemScores, Result
from core.base.text import counted
from core.intake.ingest import import_file
from core.policies import versions
from core.runs.bodies import get_run
from pages.widgets import links, text
from pages.widgets.session import access, announce, decide, locked, reading
from pages.widgets.striking import show_striking_form
from pages.widgets.trajectory.transcript import show_trajectory
from pages.widgets.true_rate import show_true_rate

_PAGE_SIZE = 15
_REJECTIONS_SHOWN = 20


def show_summary(audit: Audit) -> None:
    report = open_report(access(), audit.key)
    unsettled = [(result, finding) for result, finding in report.summary.disputes if finding.unsettled]
    waiting = unsettled or report.summary.progress.status == "open"
    text.answer(report.headline, report.detail, "warn" if waiting else "good")
    _show_actions(audit, report)
    _show_rate(report)
    if unsettled:
        text.heading(f"Adjudicate: {counted(len(unsettled), 'disagreement')} left")
        _show_adjudication(unsettled)
    elif report.summary.disputes and st.toggle("Change an adjudication"):
        _show_adjudication(report.summary.disputes)
    for table in report.tables:
        _show_table(table)
    _offer_striking([result.item.run_id for result in report.summary.results], audit.unit)
    text.note(report.method)


def _show_actions(audit: Audit, report: Report) -> None:
    reader, name = access(), f"audit-{audit.key}"
    with st.container(horizontal=True):
        icon = ":material/download:"
        st.download_button(
            "Report",
            lambda: as_html(reader, report),
            f"{name}.html",
            "text/html",
            icon=icon,
            on_click="ignore",
        )
        st.download_button(
            "Labels as CSV", lambda: as_csv(report), f"{name}.csv", "text/csv", icon=icon, on_click="ignore"
        )
        if audit.closed_at:
            return
        with st.popover("Import labels"):
            _import_labels(audit)
        with st.popover("Close"):
            text.note(
                f"It will take no more labels, and its {audit.unit}s' scores will show again. "
                "Its labels keep counting."
            )
            if st.button("Close for good", type="primary", disabled=locked()):
                decide(lambda ctx: close_audit(ctx, audit.key), "Closed the audit")


def _import_labels(audit: Audit) -> None:
    file = st.file_uploader("A score table of labels that were made blind elsewhere")
    if file and st.button("File as blind labels", type="primary", disabled=locked()):
        file.seek(0)
        outcome = import_file(access(), file, file.name, audit=audit.key)
        st.session_state[f"_rejected_{audit.key}"] = outcome.rejected
        announce(" ".join([str(outcome), *outcome.warnings[:1]]))
        st.rerun()
    if rejected := st.session_state.get(f"_rejected_{audit.key}"):
        text.table(["Rejected", "Why"], ([one.where, one.why] for one in rejected[:_REJECTIONS_SHOWN]))
        text.note(f"{counted(len(rejected), 'record')} rejected in all.")


def _show_rate(report: Report) -> None:
    if report.why_no_rate:
        text.note(report.why_no_rate)
        return
    dimension = report.dimensions[0]
    if len(report.dimensions) > 1:
        dimension = st.selectbox(
            "Dimension", report.dimensions, key="dimension", bind="query-params", width=260
        )
    if rate := rate_in(access(), report, dimension):
        show_true_rate(rate)


def _show_adjudication(disputes: list[tuple[Result, ItemScores]]) -> None:
    steps, ruling = st.columns([3, 2], gap="medium")
    named = {f"{one.shown_id}: {found.question.dimension}": (one, found) for one, found in disputes}
    result, finding = named[ruling.selectbox("Disagreement", list(named), label_visibility="collapsed")]
    item, question = result.item, finding.question
    scale, key = question.scale, f"ruling_{item.key}_{question.dimension}"
    with steps.container(height=420), reading() as ctx:
        show_trajectory(get_run(ctx, item.run_id), key="audit_disputed", blind=True)
    with ruling.form(key):
        text.html("<b>{}</b> {}", question.dimension, question.text)
        text.paragraph("\n".join(filter(None, [finding.said, result.notes])))
        described = {level.value: f"{level.value}: {level.description}" for level in question.levels}
        value: float | None
        if scale.whole:
            value = st.radio(
                "Ruling",
                scale.levels,
                None,
                lambda level: text.plain(described.get(level) or scale.show(level)),
            )
        else:
            value = st.number_input(f"Ruling ({scale})", scale.low, scale.high, None)
        reason = st.text_input("Why")
        if result.sealed:
            text.note("The judge's score stays hidden until you rule, so that it cannot sway you.")
        if st.form_submit_button("Adjudicate", type="primary", disabled=locked()):
            if (ruled := value) is None:
                text.answer("Choose a ruling first", tone="warn")
            else:
                decide(
                    lambda ctx: adjudicate(ctx, item.key, question.dimension, ruled, reason=reason),
                    "Adjudicated",
                )


def _show_table(table: Table) -> None:
    text.heading(table.title)
    body, pages = st.container(), -(-len(table.rows) // _PAGE_SIZE)
    first = (st.pagination(pages, key=f"page of {table.title}") - 1) * _PAGE_SIZE if pages > 1 else 0
    filled = [place for place in range(len(table.header)) if any(row[place] for row in table.rows)]

    def cell(row: int, place: int) -> str:
        shown = table.rows[row][place]
        linked = table.run_ids and place == 0
        return links.anchor(shown, "trajectories", run=table.run_ids[row]) if linked else shown

    with body:
        on_page = range(len(table.rows))[first : first + _PAGE_SIZE]
        rows = ([cell(row, place) for place in filled] for row in on_page)
        text.table([table.header[place] for place in filled], rows)


def _offer_striking(run_ids: Sequence[str], unit: str) -> None:
    """Offer to strike an audit's runs off as past cases, if the live version gives any."""
    with reading() as ctx:
        live = versions.live(ctx)
    if live and live.policy.settings.past_cases:
        with st.expander(f"Strike {unit}s off as past cases"):
            text.note(
                f"A {unit} that passed by luck, or failed through no fault of its steps, misleads the agent."
            )
            show_striking_form(run_ids, undo=False)
