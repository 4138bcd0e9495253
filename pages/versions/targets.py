"""The figures that can have a target, and the form that sets them."""

from dataclasses import dataclass

import streamlit as st

from core.base.figures import percent
from core.policies.measures import COST, LATENCY, STEPS
from core.policies.report import Show
from core.policies.targets import RATES, Goals, Targets, set_targets
from pages.widgets import text
from pages.widgets.clicks import last_shown
from pages.widgets.refusals import label_fields
from pages.widgets.session import decide, locked

_ALL_TYPES = "(all task types)"


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    show: Show
    counts: str | None = None  # Otherwise the project's unit.
    unit: str = "%"


COLUMNS = [
    Column("success", "Success", percent),
    Column(STEPS.name, STEPS.title, STEPS.show, unit="mean"),
    Column("tool_accuracy", "Tool-call accuracy", percent, "call"),
    Column("recovery", "Recoveries", percent, "reflection"),
    Column(LATENCY.name, LATENCY.title, LATENCY.show, unit="seconds"),
    Column(COST.name, COST.title, COST.show, unit="USD"),
]


def edit_targets(targets: Targets, task_types: list[str]) -> None:
    scope = st.selectbox("For", [_ALL_TYPES, *task_types], width=320, key="targets for")
    task_type = None if scope == _ALL_TYPES else scope
    goals = targets.own(task_type)
    seen, changed = last_shown(f"targets {scope}", goals), {}
    with st.form(f"targets {scope}", border=False):
        for place, column in zip(st.columns(len(COLUMNS), vertical_alignment="bottom"), COLUMNS, strict=True):
            key, is_rate = f"target {scope} {column.name}", column.name in RATES
            stored = _as_typed(goals, column.name)
            # A field that was not touched follows what is stored. One that begins empty can be emptied.
            if st.session_state.setdefault(key, stored) == _as_typed(seen, column.name) != stored:
                st.session_state[key] = stored
            label = f"{column.title}, at {'least' if is_rate else 'most'} ({column.unit})"
            label_fields({f"{f'task_types.{task_type}' if task_type else 'overall'}.{column.name}": label})
            most = 100.0 if is_rate else None
            typed = place.number_input(label, 0.0, most, None, format="%g", placeholder="No target", key=key)
            if typed != stored:
                changed[column.name] = None if typed is None else typed / (100 if is_rate else 1)
        text.note("A task type without a target of its own uses the one for all task types.")
        if st.form_submit_button("Save targets", key=f"save targets {scope}", disabled=locked("admin")):
            decide(lambda ctx: set_targets(ctx, task_type, changed, seen=seen), "Saved the targets.")


def _as_typed(goals: Goals, name: str) -> float | None:
    stored = getattr(goals, name)
    return None if stored is None else round(float(stored) * (100 if name in RATES else 1), 10)
