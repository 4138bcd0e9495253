"""The fields of a rollout's plan, inside the form that releases the draft."""

from typing import Any

import streamlit as st

from core.policies.rollouts.plan import LEAST_RUNS, Plan
from pages.widgets.percentages import RISES, ask_percentages
from pages.widgets.refusals import label_fields

_PERCENTAGES = {
    "tolerance": (
        "Acceptable loss (%)",
        "The version is promoted once a larger loss in score is ruled out. "
        "For pass or fail, this is in points of pass rate.",
    ),
    "type_tolerance": (
        "Acceptable loss per task type (%)",
        "This applies to each task type with at least 5% of traffic.",
    ),
    "error_limit": (
        "Hard errors, at most (%)",
        "If more runs than this crash, it can be rolled back at once.",
    ),
    **RISES,
}


def ask_for_plan(last: Plan, counted: str) -> dict[str, Any]:
    """Show the plan's fields, and return them as typed.

    They start as those of `last`. `shares` is still text. `counted` is the project's unit.
    """
    other = "task" if counted == "run" else counted
    units = {"user": "User", "task": other.capitalize()}
    labels = {
        "shares": "Stages (% of traffic)",
        "wait_hours": "Wait for outcomes (hours)",
        "least_runs": f"Minimum {counted}s per version",
        "audit_runs": "Size of a blind audit",
        "least_ratings": "Minimum ratings per version",
    }
    label_fields(labels)
    stages, unit, wait, least, audit = st.columns(5, vertical_alignment="bottom")
    fields: dict[str, Any] = {
        "shares": stages.text_input(
            labels["shares"],
            ", ".join(f"{share * 100:g}" for share in last.shares),
            help="After the last stage, the version gets all traffic.",
        ),
        "unit": unit.selectbox(
            "Split by",
            units,
            [*units].index(last.unit),
            format_func=units.__getitem__,
            help=f"Split by {other} if you have few users. A conversation always keeps one version.",
        ),
        "wait_hours": wait.number_input(
            labels["wait_hours"],
            0.0,
            value=float(last.wait_hours),
            step=1.0,
            format="%g",
            help=f"A {counted} stays pending this long, in case its outcome changes.",
        ),
        "least_runs": least.number_input(labels["least_runs"], LEAST_RUNS, value=last.least_runs, step=100),
        "audit_runs": audit.number_input(
            labels["audit_runs"],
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
        help="Worse ratings pause the rollout or roll it back. Better ones never promote it.",
    )
    fields["least_ratings"] = enough.number_input(
        labels["least_ratings"],
        0,
        value=last.least_ratings,
        step=10,
        help="With that guardrail, automatic promotion waits until each version has this many.",
    )
    automatic = steering.checkbox(
        "Widen and promote automatically", last.automatic, help="A worse version is rolled back either way."
    )
    return last.model_dump() | fields | {"automatic": automatic}
