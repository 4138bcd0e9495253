"""The rules that give tasks a type and features, and their backfill."""

import streamlit as st

from core.base.text import counted, with_typed
from core.intake.backfilling import start_backfill
from core.llm.models import Models
from core.runs.features import FeatureRule, TaskFeatures
from pages.settings.grid import edit_rows
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import decide, locked, reading

_COLUMNS = {
    "keywords": "If the task holds any of",
    "task_type": "Give it the task type",
    "feature": "Or the feature",
    "value": "With the value (true if empty)",
}


def show_features() -> None:
    with reading() as ctx:
        settings, has_model = TaskFeatures.load(ctx), Models.load(ctx).ready
    means = [counted(len(settings.rules), "rule")] * bool(settings.rules) + ["a model"] * bool(
        settings.model_task_types
    )
    text.answer(
        f"Tasks without a type get one from {', then '.join(means)}"
        if means
        else "No task types or features are derived",
        "Task types and features scope experiences, pick rubrics and split comparisons. "
        "A type or feature that your agent sends is never replaced.",
        "good" if means else "muted",
    )
    edit = Edit("task features")
    text.note("Separate keywords with commas. The first rule that matches decides.")
    label_fields(_COLUMNS)
    rows = edit_rows(edit, "Rules", _COLUMNS, [rule.as_cells() for rule in settings.rules])
    typed = edit.ask(
        st.multiselect,
        "Where no rule matches, let the cheap model pick one of",
        list(settings.model_task_types),
        options=settings.model_task_types,
        accept_new_options=True,
        placeholder="Type the task types" if has_model else "Set a model on the Judge page first",
        disabled=not has_model and not settings.model_task_types,
        help="One call for each new task, within the daily budget. Guidance waits for it.",
    )
    if edit.submitted("Save", "admin"):
        rules, types = [*map(FeatureRule.fields_of_cells, rows)], with_typed(typed, settings.model_task_types)
        edit.decide(lambda ctx: TaskFeatures.change(ctx, rules=rules, model_task_types=types), "Saved.")
    trying, filling = st.columns(2, gap="large")
    with trying:
        _try_rules(settings)
    with filling:
        text.note("Saved rules apply to new runs. A backfill applies them to the stored ones too.")
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Start a backfill", disabled=locked()):
                decide(start_backfill, "The backfill has started.")
            links.link("Follow it", "judge", view="Jobs")


def _try_rules(settings: TaskFeatures) -> None:
    if task := st.text_input("Try the saved rules", placeholder="Type a task"):
        traits = settings.by_rules(task, None, None)
        features = [text.badge(f"{name}: {value}") for name, value in traits.features.items()]
        found = text.badge(traits.task_type, "info") if traits.task_type else text.badge("no task type")
        text.html("{}{}", found, text.joined(features))
