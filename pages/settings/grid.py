"""A small table of text that people edit."""

from collections.abc import Mapping, Sequence

import pandas as pd
import streamlit as st


def edit_rows(
    columns: Mapping[str, str], rows: Sequence[Mapping[str, str]], *, key: str
) -> list[dict[str, str]]:
    """Show an editable table, and return its rows.

    `columns` gives each field its heading. Blank rows are dropped.
    """
    edited = st.data_editor(
        pd.DataFrame(rows, columns=list(columns), dtype="string"),
        column_config={name: st.column_config.TextColumn(heading) for name, heading in columns.items()},
        num_rows="dynamic",
        hide_index=True,
        # Edits are kept as changes to the rows shown, so saved rows need a fresh editor.
        key=f"{key} {rows}",
    )
    filled = edited.fillna("").to_numpy().tolist()
    return [dict(zip(columns, cells, strict=True)) for cells in filled if any(cells)]
