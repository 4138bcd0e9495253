"""Import: runs, traces and score tables from files."""

from datetime import UTC, datetime, timedelta
from functools import partial

import streamlit as st
from markupsafe import Markup

from core.base.errors import NotFoundError, VetloopError
from core.intake.imports.job import start_import
from core.intake.imports.reports import (
    ACTIVE,
    ListedImport,
    listed_import,
    page_of_imports,
    uploaded_with_last,
)
from pages.upload.report import caption, show_import, status_badge
from pages.widgets import links, text
from pages.widgets.clicks import once
from pages.widgets.session import access, locked, reading

_LISTED = 20
_FILE = Markup('{}<div class="vl-note">{}</div>')
_REPORT_STAYS_FOR = timedelta(days=1)
_FORMATS = [
    ("Runs", "Vetloop's run format, chat messages or ShareGPT, as JSON or JSON Lines"),
    ("Traces", "OTLP JSON, Tempo, Jaeger, Langfuse exports and ATIF"),
    ("Benchmarks", "Inspect logs, and tau-bench and tau2-bench results"),
    ("Scores", "CSV, TSV, Excel or JSON with the columns run_id, dimension, source, rater and value"),
]


def show() -> None:
    st.title("Import")
    with reading() as ctx:
        listed = page_of_imports(ctx, _number("before"), _LISTED)
    shown = _to_show(listed.items)
    with st.container():
        for one in shown:
            show_import(one)
    _offer_upload(shown)
    if listed.items:
        _show_list(listed.items, listed.next)
    text.heading("What it reads")
    text.note("The format is recognised from the content. Importing the same file twice stores it once.")
    text.table(["Kind", "Formats"], _FORMATS)
    links.link("Or connect a live agent", "settings")


def _number(name: str) -> int | None:
    given = st.query_params.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else None


def _to_show(listed: list[ListedImport]) -> list[ListedImport]:
    """The import that the address names, or else the latest upload while it is recent."""
    if key := _number("number"):
        try:
            with reading() as ctx:
                return [listed_import(ctx, key)]
        except NotFoundError as error:
            text.answer(str(error), tone="muted")
    since = datetime.now(UTC) - _REPORT_STAYS_FOR
    latest = [] if _number("before") else uploaded_with_last(listed)
    return [one for one in latest if one.status in ACTIVE or one.created_at > since]


def _offer_upload(shown: list[ListedImport]) -> None:
    count = st.session_state.get("_uploads", 0)  # New keys empty the list of files, and leave the label.
    label_key = f"version label {access().project}"
    # For a second try from another tab.
    if shown and shown[-1].created_by == access().actor and label_key not in st.session_state:
        st.session_state[label_key] = shown[-1].version or ""
    with st.container(border=True, key="upload"):
        files = st.file_uploader("Files", accept_multiple_files=True, disabled=locked(), key=f"files {count}")
        version = st.text_input(
            "Version label",
            max_chars=500,
            placeholder="Optional",
            help="Give all these runs one label, to compare them with another version's.",
            width=320,
            key=label_key,
            persist_state="session",
        )
        if not st.button("Import", type="primary", disabled=locked(), key=f"import {count}"):
            return
        if not files:
            text.answer("Choose a file first", tone="warn")
            return
        try:
            named = [(one.name, one) for one in files]
            once(partial(start_import, access(), named, version=version.strip() or None))
        except VetloopError as error:
            text.answer("Nothing was imported", str(error), "bad")
            return
    st.session_state["_uploads"] = count + 1
    for name in ("number", "before"):
        st.query_params.pop(name, None)
    st.rerun()


def _show_list(listed: list[ListedImport], older: str | None) -> None:
    text.heading("Imports so far")
    rows = (
        [
            _FILE.format(links.anchor(one.name, "import", number=one.id), caption(one)),
            text.joined(
                [status_badge(one), "" if one.status in (*ACTIVE, "taken back") else one.summary], " "
            ),
        ]
        for one in listed
    )
    text.table(["File", "Result"], rows, widths=["55%"])
    if older:
        links.link("Older imports", "import", before=older)
