"""For a failure that should have been prevented: what became of each experience."""

import streamlit as st

from core.base.errors import VetloopError
from core.base.figures import number
from core.guidance.misses import Cause, Miss, explain_misses
from core.runs.bodies import get_row, stored_id
from core.runs.units import unit_of
from pages.widgets import links, text
from pages.widgets.review.evidence import proposal_link, run_link
from pages.widgets.session import access, project_unit, reading

_CAUSES: dict[Cause, tuple[str, text.Tone]] = {
    "delivered": ("Delivered", "bad"),
    "withheld": ("Withheld", "info"),
    "out of scope": ("Out of scope", "warn"),
    "ranked too low": ("Ranked too low", "warn"),
    "not served": ("Not served", "muted"),
    "not asked": ("No guidance asked", "muted"),
}
_REMEDIES: dict[Cause, str] = {
    "delivered": "Make the advice more exact.",
    "out of scope": "Widen its scope if it holds here too.",
    "ranked too low": "Add this task to its examples.",
}


def show_misses() -> None:
    first, second = st.columns(2)
    unit = project_unit()
    run_id = first.text_input(
        unit.title(), key="run", bind="query-params", placeholder=f"The id of a failed {unit}"
    ).strip()
    meant = second.text_input(
        "Experience",
        key="expected",
        bind="query-params",
        placeholder="Optional: the id of the one you expected",
    ).strip()
    if not run_id:
        text.empty(
            "Why did no experience prevent a failure?",
            f"Name a {unit} to see whether the advice was out of scope, "
            "ranked too low, or given but not enough.",
        )
        links.link(f"Find a failed {unit}", "trajectories", outcome="failed")
        return
    with reading() as ctx:
        run_id = stored_id(ctx, run_id)
    try:
        with st.spinner("Retrieving"):
            misses = explain_misses(access(), run_id, meant or None)
    except VetloopError as error:
        text.answer("This cannot be explained", str(error), "bad")
        return
    with reading() as ctx:
        text.html("<div>{}</div>", run_link(get_row(ctx, run_id).task, run_id))
    if misses:
        header = ["Experience", "What happened", "Why", "Similarity"]
        text.table(header, map(_row, misses), widths=["35%", "10rem", "auto", "6rem"])
    else:
        text.empty("No approved experience is near this task", "Nothing could have prevented it yet.")
        links.link(f"Write an experience from this {unit_of(run_id)}", "experiences", new=1, run=run_id)


def _row(miss: Miss) -> list[object]:
    why = f"{miss.why} {_REMEDIES.get(miss.cause, '')}"
    return [proposal_link(miss), text.badge(*_CAUSES[miss.cause]), why, number(miss.similarity)]
