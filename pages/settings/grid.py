"""A small table of text that people edit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.editing import Edit

Rows = list[dict[str, str]]


def edit_rows(edit: Edit, label: str, columns: Mapping[str, str], stored: Rows) -> Rows:
    """Show an editable table as part of an edit, and return its rows.

    `columns` gives each field its heading. Blank rows are dropped.
    """
    # Streamlit keeps edits as changes to the rows that it was given, and forgets them with the view.
    rows = edit.kept(label, dict.fromkeys(("given", "typed", "stored"), stored))
    if edit.key(f"{label} {rows['given']}") not in st.session_state:
        rows["given"] = rows["typed"]
    given, key = rows["given"], edit.key(f"{label} {rows['given']}")
    st.data_editor(
        pd.DataFrame(given, columns=list(columns), dtype="string"),
        column_config={name: st.column_config.TextColumn(heading) for name, heading in columns.items()},
        num_rows="dynamic",
        hide_index=True,
        key=key,
        # A callback also runs when the click that ends the typing opens another view.
        on_change=lambda: rows.update(typed=_changed(given, st.session_state[key], columns)),
    )
    if rows["typed"] == rows["stored"] != stored:
        rows |= dict.fromkeys(rows, stored)
        st.rerun()
    edit.watch(label, _in_lines(stored, columns), _in_lines(rows["typed"], columns))
    return rows["typed"]


def _changed(given: Rows, changes: Mapping[str, Any], columns: Mapping[str, str]) -> Rows:
    kept = [
        row | changes["edited_rows"].get(place, {})
        for place, row in enumerate(given)
        if place not in changes["deleted_rows"]
    ]
    filled = ({name: row.get(name) or "" for name in columns} for row in kept + changes["added_rows"])
    return [row for row in filled if any(row.values())]


def _in_lines(rows: Rows, columns: Mapping[str, str]) -> list[str]:
    return [" | ".join(row[name] for name in columns) for row in rows]
