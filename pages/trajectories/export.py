"""Downloading all that the run list's filters match."""

import shlex
from datetime import timedelta

import streamlit as st

from core.base.text import counted
from core.trajectories import exporting
from core.trajectories.exporting import MOST_MEGABYTES, MOST_ROWS
from pages.trajectories.filters import Filters
from pages.widgets import text
from pages.widgets.session import access, reading

_SAME_NAMES = (
    *("feedback", "cause", "signal", "version", "task_type", "tool"),
    *("user", "tenant", "model", "feature", "trials"),
)


def offer_export(filters: Filters) -> None:
    """Show the button. The runs are looked for only once it is opened."""
    with (box := st.popover("Export", icon=":material/download:", key="export", on_change="rerun")):
        if box.open:
            with st.container(width=420):
                _show_files(filters)


def _show_files(filters: Filters) -> None:
    # A download is made on a thread that has no session, from the runs that are counted here.
    who, unit = access(), filters.wanted.unit
    with reading() as ctx:
        selection = exporting.select_for_download(ctx, filters.wanted, filters.outcome)
        lines_fit = selection is not None and exporting.lines_fit_a_download(ctx, selection)
    if selection is None:
        text.answer(
            f"More than {MOST_ROWS:,} {unit}s match",
            "That is too many for a download. Narrow the filters, or run this command on the server."
            " Add --csv for a spreadsheet.",
            "warn",
        )
        _show_command(filters)
        return
    if not selection.ids:
        text.note(f"No {unit} matches, so there is nothing to export.")
        return
    text.heading(f"Export {counted(len(selection.ids), unit)}")
    st.download_button(
        "Download CSV",
        lambda: exporting.as_csv(who, selection),
        f"{unit}s.csv",
        "text/csv",
        on_click="ignore",
    )
    text.note(f"For a spreadsheet: one row for each {unit}, with its task, answer and outcome.")
    if lines_fit:
        st.download_button(
            "Download JSONL",
            lambda: b"".join(exporting.as_lines(who, selection)),
            "runs.jsonl",
            "application/jsonl",
            on_click="ignore",
        )
        text.note("For vetloop import: the runs with all their steps. Scores sent separately are not in it.")
    else:
        text.note(f"With their steps, they exceed {MOST_MEGABYTES} MB. For JSONL, run this on the server.")
        _show_command(filters)


def _show_command(filters: Filters) -> None:
    wanted = filters.wanted
    options = {"project": access().project, "search": wanted.text, "outcome": filters.outcome}
    options |= {name: getattr(wanted, name) for name in _SAME_NAMES}
    if wanted.since and wanted.until:
        options |= {"since": f"{wanted.since:%F}", "until": f"{wanted.until - timedelta(days=1):%F}"}
    words = [
        f"--{name.replace('_', '-')}={shlex.quote(str(value))}" for name, value in options.items() if value
    ]
    words += ["--conversations"] * (wanted.unit == "conversation") + ["--background"] * wanted.background
    st.code(f"vetloop export runs {' '.join(words)} > runs.jsonl", None, wrap_lines=True)
