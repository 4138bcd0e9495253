"""The form for a new skill, and for an edit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import streamlit as st

from core.base.text import as_text
from core.base.workspace import Context
from core.mining.skills.writing import edit_skill, propose_skill
from core.proposals import lineage
from core.proposals.experiences import read_features
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Evidence, Revision
from core.proposals.skills import CHECKS, MOST_STEPS, Check, Skill, SkillStep, read_arguments
from core.proposals.store import evidence_of
from pages.widgets import links, text
from pages.widgets.review import fields as shared
from pages.widgets.session import attempt, locked, reading

Part = TypeVar("Part")
Save = Callable[[Context, dict[str, Any], list[Evidence], list[str]], Revision]

_EXPERIENCES_OFFERED = 500
_WIDTHS = [5, 3, 4]
_ARGUMENTS = (
    'JSON. `"{{order_id}}"` is an input, and `"{{steps.1.id}}"` a field of the first result. Leave it empty '
    "for the agent to choose. If every step has them, even as `{}`, the skill runs as one tool."
)


def write_new() -> None:
    text.heading("A new skill")
    _show_form(
        "_new skill", Skill.model_construct(name="", trigger_condition="", steps=()), [], [], propose_skill
    )


def edit(revision: Revision) -> None:
    key = f"_edit {revision.id}"
    began = shared.begin_edit(key, revision)

    def save(ctx: Context, fields: dict[str, Any], evidence: list[Evidence], built_on: list[str]) -> Revision:
        st.session_state[key] = revision.target
        saved = edit_skill(ctx, began, fields, evidence)
        lineage.build_on(ctx, saved.id, built_on)
        return saved

    with reading() as ctx:
        evidence = evidence_of(ctx, [revision.key])[revision.key]
        sources = lineage.sources(ctx, revision, direct=True)
    _show_form(key, Skill.model_validate(revision.content), evidence, sources, save)


def _show_form(key: str, start: Skill, linked: list[Evidence], sources: list[Revision], save: Save) -> None:
    with st.form(f"{key} form", enter_to_submit=False, border=False):
        left, right = st.columns([5, 2], gap="large")
        with left:
            fields = _ask_trigger(key, start)
            steps, fields["checks"] = _ask_steps(key, start.steps), _ask_checks(key, start.checks)
            fields["examples"] = shared.ask_examples(key, start.examples)
        with right:
            fields |= shared.ask_scope(key, start)
            built_on, evidence = _ask_sources(key, sources), shared.ask_evidence(key, linked)
        submitted = left.form_submit_button("Save for review", type="primary", disabled=locked())

    def store(ctx: Context) -> Revision:
        read = [step | {"arguments": read_arguments(step["arguments"])} for step in steps]
        features = read_features(fields["features"], start.features)
        return save(ctx, fields | {"steps": read, "features": features}, evidence, built_on)

    if submitted:
        with left:
            saved = attempt(store, shared.saved_as)
        if saved:
            links.go("skills", skill=saved.id)


def _ask_trigger(key: str, start: Skill) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": st.text_input("Name", start.name, key=f"{key} name")}
    when, limits = st.columns(2)
    fields["trigger_condition"] = when.text_area(
        "Applies when",
        start.trigger_condition,
        68,
        key=f"{key} trigger_condition",
        placeholder="The kind of task, in the words and language that tasks use.",
    )
    fields["limits"] = limits.text_area(
        "Limits", start.limits, 68, key=f"{key} limits", placeholder="Optional. Where it does not hold."
    )
    return fields | {"keywords": shared.ask_keywords(key, start.keywords)}


def _ask_steps(key: str, steps: Sequence[SkillStep]) -> list[dict[str, Any]]:
    asked = []
    for number, step in _rows(f"{key} steps", "step", steps, fewest=2):
        words, tool, given = st.columns(_WIDTHS)
        arguments = as_text(step.arguments) if step else ""
        row = {
            # An area, since advice that became a step may have several lines.
            "instruction": words.text_area(
                f"Step {number}", step.instruction if step else "", 68, key=f"{key} step {number}"
            ),
            "tool": tool.text_input(
                f"Tool {number}",
                step.tool or "" if step else "",
                key=f"{key} tool {number}",
                placeholder="Optional",
            ).strip()
            or None,
            "arguments": given.text_input(
                f"Arguments {number}",
                arguments,
                key=f"{key} arguments {number}",
                placeholder="The agent chooses",
                help=_ARGUMENTS if number == 1 else None,
            ),
        }
        asked += [row] if any(value and value.strip() for value in row.values()) else []
    return asked


def _ask_checks(key: str, checks: Sequence[Check]) -> list[dict[str, Any]]:
    kinds, asked = [None, *CHECKS], []
    for number, check in _rows(f"{key} checks", "check", checks, fewest=1):
        choice, tool, value = st.columns(_WIDTHS)
        kind = choice.selectbox(
            f"Check {number}",
            kinds,
            kinds.index(check.kind if check else None),
            lambda kind: CHECKS[kind].format(tool="TOOL", value="VALUE") if kind else "No check",
            key=f"{key} check {number}",
        )
        row = {
            "kind": kind,
            "tool": tool.text_input(
                "Its tool", check.tool or "" if check else "", key=f"{key} check tool {number}"
            ).strip()
            or None,
            "value": value.text_input(
                "Its value", check.value if check else "", key=f"{key} check value {number}"
            ),
        }
        asked += [row] if kind else []
    return asked


def _rows(key: str, noun: str, parts: Sequence[Part], fewest: int) -> Iterator[tuple[int, Part | None]]:
    """Yield a numbered row for each part, then blank rows; then show the button that adds another."""
    count = max(len(parts), fewest, st.session_state.get(key, 0))
    yield from enumerate([*parts, *[None] * (count - len(parts))], 1)
    st.form_submit_button(
        f"Add a {noun}",
        on_click=st.session_state.update,
        args=[{key: count + 1}],
        type="tertiary",
        icon=":material/add:",
        disabled=count >= MOST_STEPS,
    )


def _ask_sources(key: str, sources: list[Revision]) -> list[str]:
    with reading() as ctx:
        approved = find_experiences(ctx, LibraryFilter("approved"), limit=_EXPERIENCES_OFFERED)
    titles = {one.id: f"{one.title} ({one.id})" for one in (*sources, *approved)}
    return st.multiselect(
        "Built on",
        list(titles),
        [one.id for one in sources],
        titles.__getitem__,
        key=f"{key} built on",
        placeholder="No experience",
        help="If one of these is retired, or a fact that it depends on changes, this skill goes to recheck.",
    )
