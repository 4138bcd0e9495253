"""The fields of a rollout's plan, inside the form that releases the draft."""

from typing import Any

import streamlit as st

from core.policies.rollouts.plan import LEAST_RUNS, Plan
from pages.widgets.percentages import RISES, ask_percentages

_PERCENTAGES = {
    "tolerance": ("Loss to rule out (%)", "Of the scale. It is promoted once a larger loss is ruled out."),
    "type_tolerance": ("The same by task type (%)", "For each task type that has 5% of traffic or more."),
    "error_limit": ("Hard errors, at most (%)", "Past this, it can be rolled back at once."),
    **RISES,
}


def ask_for_plan(last: Plan, counted: str) -> dict[str, Any]:
    """Show the plan's fields, and return them as typed.

    They start as those of `last`. `shares` is still text. `counted` is the project's unit.
    """
    other = "task" if counted == "run" else counted
    units = {"user": "User", "task": other.capitalize()}
    stages, unit, wait, least, audit = st.columns(5)
    fields: dict[str, Any] = {
        "shares": stages.text_input(
            "Stages (% of traffic)",
            ", ".join(f"{share * 100:g}" for share in last.shares),
            help="All traffic follows the last stage.",
        ),
        "unit": unit.selectbox(
            "Split by",
            units,
            [*units].index(last.unit),
            format_func=units.__getitem__,
            help=f"Split by {other} if you have few users. A conversation always keeps one version.",
        ),
        "wait_hours": wait.number_input(
            "Wait for outcomes (hours)",
            0.0,
            value=float(last.wait_hours),
            step=1.0,
            format="%g",
            help=f"A {counted} stays pending this long, in case its outcome changes.",
        ),
        "least_runs": least.number_input(
            f"Least {counted}s a side", LEAST_RUNS, value=last.least_runs, step=100
        ),
        "audit_runs": audit.number_input(
            "Size of a blind audit",
            value=last.audit_runs,
            step=20,
            help=f"If a judge gives the score, people label this many {counted}s before it is promoted.",
        ),
    }
    fields |= ask_percentages(last, _PERCENTAGES, "plan")
    steering, guarding, enough = st.columns([2, 2, 1], vertical_alignment="bottom")
    fields["ratings"] = guarding.checkbox(
        "Customers' ratings are a guardrail",
        last.ratings,
        help="Worse ratings hold it up or roll it back. Better ones never promote it.",
    )
    fields["least_ratings"] = enough.number_input(
        "Least ratings a side",
        0,
        value=last.least_ratings,
        step=10,
        help="With that guardrail, it is not promoted by itself until each side has this many.",
    )
    automatic = steering.checkbox(
        "Widen and promote by itself", last.automatic, help="A worse version is rolled back either way."
    )
    return last.model_dump() | fields | {"automatic": automatic}
