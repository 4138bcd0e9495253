"""The form for a new skill, and for an edit."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import streamlit as st

from core.base.text import as_text
from core.base.workspace import Context
from core.mining.skills.writing import edit_skill, propose_skill
from core.proposals import lineage
from core.proposals.experiences import read_features
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Revision
from core.proposals.skills import CHECKS, MOST_STEPS, Check, Skill, SkillStep, read_arguments
from core.proposals.store import evidence_of
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.review import fields as shared
from pages.widgets.session import reading

Part = TypeVar("Part")

_EXPERIENCES_OFFERED = 500
_WIDTHS = [5, 3, 4]
_ARGUMENTS = (
    'JSON. `"{{order_id}}"` is an input, and `"{{steps.1.id}}"` a field of the first result. Leave it empty '
    "for the agent to choose. If every step has them, even as `{}`, the skill runs as one tool."
)


def write_new() -> None:
    text.heading("A new skill")
    _show_form(Edit("new skill"), Skill.model_construct(name="", trigger_condition="", steps=()), None)


def edit(revision: Revision) -> None:
    _show_form(shared.begin_edit(revision), Skill.model_validate(revision.content), revision)


def _show_form(form: Edit, start: Skill, edited: Revision | None) -> None:
    with reading() as ctx:
        linked = evidence_of(ctx, [edited.key])[edited.key] if edited else []
        sources = lineage.sources(ctx, edited, direct=True) if edited else []
    left, right = st.columns([5, 2], gap="large")
    with left:
        fields = _ask_trigger(form, start)
        steps, fields["checks"] = _ask_steps(form, start.steps), _ask_checks(form, start.checks)
        fields["examples"] = shared.ask_examples(form, start.examples)
    with right:
        fields |= shared.ask_scope(form, start)
        built_on, evidence = _ask_sources(form, sources), shared.ask_evidence(form, linked)

    def store(ctx: Context) -> Revision:
        read = [step | {"arguments": read_arguments(step["arguments"])} for step in steps]
        whole = fields | {"steps": read, "features": read_features(fields["features"], start.features)}
        if not edited:
            return propose_skill(ctx, whole, evidence, built_on)
        saved = edit_skill(ctx, edited.target, whole, evidence)
        lineage.build_on(ctx, saved.id, built_on)
        return saved

    shared.save_for_review(form, store, edited, "skills")


def _ask_trigger(form: Edit, start: Skill) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": form.ask(st.text_input, "Name", start.name)}
    when, limits = st.columns(2)
    fields["trigger_condition"] = form.ask(
        when.text_area,
        "Applies when",
        start.trigger_condition,
        height=68,
        placeholder="The kind of task, in the words and language that tasks use.",
    )
    fields["limits"] = form.ask(
        limits.text_area, "Limits", start.limits, height=68, placeholder="Optional. Where it does not hold."
    )
    return fields | {"keywords": shared.ask_keywords(form, start.keywords)}


def _ask_steps(form: Edit, steps: Sequence[SkillStep]) -> list[dict[str, Any]]:
    asked = []
    for number, step in _rows(form, "step", steps, fewest=2):
        words, tool, given = st.columns(_WIDTHS)
        row = {
            # An area, since advice that became a step may have several lines.
            "instruction": form.ask(
                words.text_area, f"Step {number}", step.instruction if step else "", height=68
            ),
            "tool": form.ask(
                tool.text_input, f"Tool {number}", step.tool or "" if step else "", placeholder="Optional"
            ).strip()
            or None,
            "arguments": form.ask(
                given.text_input,
                f"Arguments {number}",
                as_text(step.arguments) if step else "",
                placeholder="The agent chooses",
                help=_ARGUMENTS if number == 1 else None,
            ),
        }
        asked += [row] if any(value and value.strip() for value in row.values()) else []
    return asked


def _ask_checks(form: Edit, checks: Sequence[Check]) -> list[dict[str, Any]]:
    asked = []
    for number, check in _rows(form, "check", checks, fewest=1):
        choice, tool, value = st.columns(_WIDTHS)
        row = {
            "kind": form.ask(
                choice.selectbox,
                f"Check {number}",
                check.kind if check else "",
                options=["", *CHECKS],
                format_func=lambda kind: (
                    CHECKS[kind].format(tool="TOOL", value="VALUE") if kind else "No check"
                ),
            )
            or None,
            "tool": form.ask(
                tool.text_input, "Its tool", check.tool or "" if check else "", name=f"check tool {number}"
            ).strip()
            or None,
            "value": form.ask(
                value.text_input, "Its value", check.value if check else "", name=f"check value {number}"
            ),
        }
        asked += [row] if any(row.values()) else []
    return asked


def _rows(form: Edit, noun: str, parts: Sequence[Part], fewest: int) -> Iterator[tuple[int, Part | None]]:
    """Yield a numbered row for each part, then blank rows; then show the button that adds another."""
    counts: dict[str, int] = form.kept("rows", {})
    counts[noun] = count = max(len(parts), fewest, counts.get(noun, 0))
    yield from enumerate([*parts, *[None] * (count - len(parts))], 1)
    st.button(
        f"Add a {noun}",
        on_click=counts.update,
        args=[{noun: count + 1}],
        type="tertiary",
        icon=":material/add:",
        disabled=count >= MOST_STEPS,
    )


def _ask_sources(form: Edit, sources: list[Revision]) -> list[str]:
    with reading() as ctx:
        approved = find_experiences(ctx, LibraryFilter("approved"), limit=_EXPERIENCES_OFFERED)
    titles = {one.id: f"{one.title} ({one.id})" for one in (*sources, *approved)}
    return form.ask(
        st.multiselect,
        "Built on",
        [one.id for one in sources],
        options=list(titles),
        format_func=titles.__getitem__,
        placeholder="No experience",
        help="If one of these is retired, or a fact that it depends on changes, this skill goes to recheck.",
    )
