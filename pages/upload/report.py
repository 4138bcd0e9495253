"""One import: its progress, then its report, the choice about its held runs, and taking it back."""

from functools import partial
from itertools import islice

import streamlit as st
from markupsafe import Markup

from core.base.figures import moment
from core.base.sheets import to_csv
from core.base.text import counted
from core.intake.imports.dependents import dependents
from core.intake.imports.job import settle_held, take_back
from core.intake.imports.records import get_import, stop_import
from core.intake.imports.reports import ACTIVE, ImportReport, ListedImport, listed_import, read_import
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading

_REJECTIONS_SHOWN, _WARNINGS_SHOWN = 50, 5
_REFRESH_S = 1
_DOING = {
    "importing": "Importing {}",
    "labelling": "Labelling the stored runs of {}",
    "separating": "Storing the held runs of {}",
    "taking back": "Taking back {}",
}


def status_badge(one: ListedImport) -> Markup:
    tone: text.Tone = "info" if one.status in ACTIVE else "bad" if one.status == "stopped" else "muted"
    return Markup() if one.status == "done" else text.badge(one.status, tone)


def caption(one: ListedImport) -> str:
    label = f"version label {one.version}" if one.version else "no version label"
    return f"Import {one.id}, {label}, started {moment(one.created_at)} UTC by {one.created_by}"


def show_import(one: ListedImport) -> None:
    with st.container(border=True, key=f"report {one.id}"):
        text.html('<b>{}</b><div class="vl-note">{}</div>', one.name, caption(one))
        if one.status in ACTIVE:
            st.fragment(_follow, run_every=_REFRESH_S)(one.id)
            return
        with reading() as ctx:
            report = read_import(ctx, one.id)
        if report.status == "taken back":
            text.answer("This import was taken back", f"Reason: {report.reason}", "muted")
            return
        _show_result(report)
        if report.held:
            _offer_choice(report)
        _show_faults(report)
        _show_next_steps(report)


def _follow(key: int) -> None:
    with reading() as ctx:
        one = listed_import(ctx, key)
    if one.status not in ACTIVE:
        st.rerun()
    text.answer(_DOING[one.status].format(one.name), "It goes on if you open another page or close this tab.")
    if one.status == "importing":
        st.progress(one.progress, f"{counted(one.runs, 'run')} and {counted(one.scores, 'score')} so far")
        if st.button("Stop", key=f"stop {key}", disabled=locked()):
            decide(partial(stop_import, key=key), "Stopped the import.")


def _show_result(report: ImportReport) -> None:
    if report.status == "stopped":
        advice = "Import the file again to store what is missing, or take the import back to remove it all."
        text.answer(f"Stopped before the end. {report}", f"{report.reason} {advice}", "bad")
    elif report.rejected:
        advice = "Correct the rejected records and import the file again"
        advice += " with the same version label." if report.version and report.new_runs else "."
        kept = " The good records are kept, and will not be stored twice." * bool(report.accepted)
        text.answer(str(report), advice + kept, "warn" if report.accepted or report.held else "bad")
    elif not report.changed_something:
        text.answer("Nothing new was stored", str(report), "warn")
    else:
        doubts = report.held or report.incomplete or report.unmatched_scores or report.warnings
        text.answer(str(report), tone="warn" if doubts else "good")
    if report.details:
        text.paragraph(" ".join(report.details))


def _offer_choice(report: ImportReport) -> None:
    if report.can_label:
        advice = (
            "If they are the same runs, label the stored ones. If another version really produced identical"
            " runs, store these as separate runs. Until you choose, nothing changes."
        )
    else:
        advice = "This import had no label, so they were taken for the same runs and not stored again."
        advice += " To label its new runs too, import the file again with the label." * bool(report.new_runs)
    text.answer(report.about_held, advice, "warn")
    settle = partial(settle_held, key=report.id)
    with st.container(horizontal=True):
        label = "Label the stored runs" + f" {report.version}" * bool(report.version)
        if report.can_label and st.button(
            text.plain(label), key=f"label {report.id}", type="primary", disabled=locked()
        ):
            decide(partial(settle, choice="label"), "The stored runs are being labelled.")
        if st.button("Store them as separate runs", key=f"separate {report.id}", disabled=locked()):
            decide(partial(settle, choice="separate"), "The runs are being stored.")


def _show_faults(report: ImportReport) -> None:
    if rows := [(rejected.where, rejected.why) for rejected in report.rejected]:
        text.table(["Rejected record", "Why"], rows[:_REJECTIONS_SHOWN])
        if len(rows) > _REJECTIONS_SHOWN:
            sheet = to_csv(["where", "why"], rows)
            label = f"Download all {len(rows):,} rejections"
            st.download_button(label, sheet, "rejected.csv", key=f"rejected {report.id}", on_click="ignore")
    if report.unmatched_scores:
        text.answer(report.about_unmatched, report.unmatched_advice, "warn")
    if report.incomplete:
        gaps = islice(report.incomplete.items(), _REJECTIONS_SHOWN)
        rows = [(links.anchor(run_id, "trajectories", run=run_id), why) for run_id, why in gaps]
        text.table(["Incomplete run", "What is missing"], rows)
    if report.skipped:
        rows = [(one.where, one.why) for one in report.skipped[:_WARNINGS_SHOWN]]
        text.table(["Nothing to store in", "Why"], rows)
    if report.warnings:
        text.answer("Check these warnings", " ".join(report.warnings[:_WARNINGS_SHOWN]), "warn")


def _show_next_steps(report: ImportReport) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if report.runs or report.labelled:
            links.link("Read the trajectories", "trajectories", version=report.version)
        if report.background:
            links.link("See the background traces", "trajectories", background=1)
        if report.scores:
            links.link("Check the judge", "calibration")
            links.link("Check the scales", "rubrics", view="Scales")
    if report.changed_something:
        asking = st.expander("Take this import back", key=f"taking back {report.id}", on_change="rerun")
        if asking.open:
            with asking:
                _offer_take_back(report)


def _offer_take_back(report: ImportReport) -> None:
    with reading() as ctx:
        resting = dependents(ctx, get_import(ctx, report.id))
    if resting:
        text.answer("It cannot be taken back, because other work rests on it", " ".join(resting), "warn")
        return
    text.paragraph(report.about_taking_back)
    with st.form(f"take back {report.id}", border=False, enter_to_submit=False):
        reason = st.text_input("Reason", placeholder="Kept in the history", max_chars=1000)
        if st.form_submit_button("Take back", disabled=locked()):
            decide(partial(take_back, key=report.id, reason=reason), "The import is being taken back.")
