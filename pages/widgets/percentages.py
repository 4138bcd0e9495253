"""A row of a plan's limits, which are stored as shares and typed as percentages."""

from collections.abc import Mapping

import streamlit as st
from pydantic import BaseModel

from pages.widgets.refusals import label_fields

RISES = {
    "latency_rise": ("Latency may rise by (%)", "Leave it empty to turn this guardrail off."),
    "cost_rise": ("Cost may rise by (%)", "Leave it empty to turn this guardrail off."),
}


def ask_percentages(
    start: BaseModel, labels: Mapping[str, tuple[str, str]], key: str
) -> dict[str, float | None]:
    """Ask for the fields that `labels` gives a label and a hint, beginning with their values in `start`."""
    label_fields({name: label for name, (label, _) in labels.items()})
    shares: dict[str, float | None] = {}
    for column, (name, (label, hint)) in zip(st.columns(len(labels)), labels.items(), strict=True):
        # Only a field that begins empty can be emptied, so its first value comes through the session.
        share = getattr(start, name)
        st.session_state.setdefault(own := f"{key} {name}", None if share is None else float(share * 100))
        typed = column.number_input(label, 0.0, value=None, step=1.0, format="%g", help=hint, key=own)
        shares[name] = None if typed is None else typed / 100
    return shares
