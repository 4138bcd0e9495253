"""An audit's summary: the true rate, disagreements to settle, skips, and the report."""

from collections.abc import Sequence

import streamlit as st

from core.audits.downloads import as_csv, as_html
from core.audits.report import Report, Table, open_report, rate_in, reveal_drawn_again
from core.audits.store import Audit, close_audit
from core.base.text import counted
from core.intake.ingest import import_file
from core.policies import versions
from pages.audit.adjudicating import show_adjudication
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.session import access, announce, decide, locked, reading
from pages.widgets.striking import show_striking_form
from pages.widgets.true_rate import show_true_rate

_PAGE_SIZE = 15
_REJECTIONS_SHOWN = 20


def show_summary(audit: Audit) -> None:
    report = open_report(access(), audit.key)
    progress = report.summary.progress
    text.answer(
        report.headline, report.detail, "warn" if progress.unsettled or progress.status == "open" else "good"
    )
    with st.container():
        _show_drawn_again(audit, report)
    _show_actions(audit, report)
    with st.container():
        _show_rate(report)
    with st.container():
        show_adjudication(report.summary)
    for table in report.tables:
        _show_table(table)
    _offer_striking([result.item.run_id for result in report.summary.results], audit.unit)
    text.note(report.method)


def _show_drawn_again(audit: Audit, report: Report) -> None:
    shown = last_shown(f"_drawn again {audit.key}", report.summary.drawn_again)
    if not report.about_drawn_again:
        return
    cost = "If you show them now, the labels that you give them there will not count as blind."
    text.answer("Some scores are held back from you", f"{report.about_drawn_again} {cost}")
    if st.button("Show them now", key=f"reveal in {audit.key}"):
        reveal_drawn_again(access(), audit.key, shown)
        st.rerun()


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
                f"A closed audit takes no more labels, and stops hiding the scores of its {audit.unit}s. "
                "The labels that it has still count. It cannot be reopened."
            )
            if st.button("Close the audit", key=f"close {audit.key}", type="primary", disabled=locked()):
                decide(lambda ctx: close_audit(ctx, audit.key), "Closed the audit")


def _import_labels(audit: Audit) -> None:
    file = st.file_uploader(
        "A table of labels that were given blind outside Vetloop", key=f"labels for {audit.key}"
    )
    if file and st.button("Import as blind labels", type="primary", disabled=locked()):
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
        show_true_rate(rate, ask_margin=True)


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
