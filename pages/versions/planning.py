"""The fields of a rollout's plan, inside the form that releases the draft."""

from typing import Any

import streamlit as st

from core.policies.rollouts.plan import LEAST_RUNS, Plan
from pages.widgets.percentages import RISES, ask_percentages

_UNITS = {"user": "User", "task": "Task"}
_PERCENTAGES = {
    "tolerance": ("Loss to rule out (%)", "Of the scale. It is promoted once a larger loss is ruled out."),
    "type_tolerance": ("The same by task type (%)", "For each task type that has 5% of the runs or more."),
    "error_limit": ("Hard errors, at most (%)", "Past this, it can be rolled back before its least runs."),
    **RISES,
}


def ask_for_plan(last: Plan) -> dict[str, Any]:
    """Show the plan's fields, and return them as typed.

    They start as those of `last`. `shares` is still text.
    """
    stages, unit, wait, least, audit = st.columns(5)
    fields: dict[str, Any] = {
        "shares": stages.text_input(
            "Stages (% of traffic)",
            ", ".join(f"{share * 100:g}" for share in last.shares),
            help="All traffic follows the last stage.",
        ),
        "unit": unit.selectbox(
            "Split by",
            _UNITS,
            [*_UNITS].index(last.unit),
            format_func=_UNITS.__getitem__,
            help="Split by task if you have few users. A conversation always keeps one version.",
        ),
        "wait_hours": wait.number_input(
            "Wait for outcomes (hours)",
            0.0,
            value=float(last.wait_hours),
            step=1.0,
            format="%g",
            help="A run stays pending this long, in case its outcome changes.",
        ),
        "least_runs": least.number_input(
            "Least runs on each side", LEAST_RUNS, value=last.least_runs, step=100
        ),
        "audit_runs": audit.number_input(
            "Runs in a blind audit",
            value=last.audit_runs,
            step=20,
            help="If a judge gives the score, people label this many runs before it is promoted.",
        ),
    }
    fields |= ask_percentages(last, _PERCENTAGES, "plan")
    automatic = st.checkbox(
        "Widen and promote by itself", last.automatic, help="A worse version is rolled back either way."
    )
    return last.model_dump() | fields | {"automatic": automatic}
