"""The step tree, the chosen step and the scores, side by side."""

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.runs.marks import mark_step
from core.runs.outline import first_failure, steps_holding
from core.runs.search import phrases
from core.runs.tree import Node
from core.trajectories.run_review import OpenRun
from pages.trajectories.badges import signal_badge
from pages.trajectories.scores import show_scores
from pages.trajectories.step_tree import step_tree
from pages.trajectories.surface import surface
from pages.widgets import links, text
from pages.widgets.session import access, decide, locked
from pages.widgets.text import badge, joined
from pages.widgets.trajectory import steps
from pages.widgets.trajectory.values import Values, fold

_ROOM = 30_000
_ATTRIBUTE_ROOM = 20_000


def show_steps(opened: OpenRun) -> None:
    if opened.tree:
        matches = steps_holding(opened.tree, phrases(st.query_params.get("find", "")))
        _panes(opened, step_tree(opened, set(matches)), _most_telling(opened, matches))
        return
    missing, side = st.columns([77, 23])
    with missing:
        text.empty(
            "This run has no steps", "Log its messages and tool calls to see how it reached its answer."
        )
    with side:
        _write_experience(opened, None)
        show_scores(opened, None)


def _most_telling(opened: OpenRun, matches: list[str]) -> Node:
    by_ref = {node.ref: node for node in opened.tree}
    pointed_at = (by_ref[ref] for ref in [*matches, opened.blamed, *opened.marks.values()] if ref in by_ref)
    acts = (node for node in opened.tree if node.step.kind != "span" and node.step.role != "system")
    return next(pointed_at, None) or first_failure(opened.tree) or next(acts, opened.tree[0])


@st.fragment
def _panes(opened: OpenRun, tree: Markup, usual: Node) -> None:
    """Show the tree, the chosen step and the scores.

    It is a fragment, so that choosing a step neither reads the run nor builds its tree again.
    """
    wanted = st.query_params.get("step") or usual.ref
    node = next((node for node in opened.tree if node.ref == wanted), usual)
    left, middle, right = st.columns([35, 42, 23])
    with left:
        surface(tree, "tree", step=node.ref)
    with middle:
        if node.ref != wanted:
            text.answer(f"This run has no step {opening(wanted, 80)}", tone="warn")
        _show_detail(opened, node)
    with right:
        if not opened.hidden:
            _mark(opened, node)
        _write_experience(opened, node)
        show_scores(opened, node)


def _show_detail(opened: OpenRun, node: Node) -> None:
    step, values, extra_values = node.step, Values(_ROOM), Values(_ATTRIBUTE_ROOM)
    place = opened.numbers[node.ref]
    tokens = [(step.input_tokens, "in"), (step.output_tokens, "out")]
    facts = [
        f"{steps.kind_name(step)}, {place:,} of {len(opened.tree):,}",
        f"{step.started_at:%H:%M:%S} UTC" if step.started_at else None,
        steps.took(step),
        step.rebuilt_from and "rebuilt from the model's messages",
        step.model and opening(step.model, 80),
        *(f"{count:,} tokens {way}" for count, way in tokens if count),
    ]
    notes = [(signal_badge(signal.name), signal.why) for signal in opened.signals.get(node.ref, ())]
    notes += [
        (badge("Went wrong here", "bad"), f"Marked by {reviewer}.")
        for reviewer, ref in opened.marks.items()
        if ref == node.ref
    ]
    if node.ref == opened.blamed and node.ref not in opened.marks.values():
        notes.append((badge("Went wrong here", "bad"), "According to the post-mortem."))
    extras = (step.attributes or {}) | (step.model_extra or {})
    detail = Markup('<div class="tj-detail"><h2>{}{}</h2><div class="vl-note">{}</div>{}{}{}</div>').format(
        steps.icon(step),
        steps.title(step),
        " · ".join(filter(None, facts)),
        joined(Markup('<div class="vl-note tj-why">{}{}</div>').format(*note) for note in notes),
        steps.content(step, values),
        fold(f"Attributes ({len(extras)})", extra_values.fields(extras)) if extras else "",
    )
    surface(detail, "detail")
    if values.clipped or extra_values.clipped:
        st.download_button(
            "Download this step in full",
            lambda: step.model_dump_json(indent=2, exclude_none=True, exclude={"steps"}),
            "step.json",
            icon=":material/download:",
            on_click="ignore",
        )


def _mark(opened: OpenRun, node: Node) -> None:
    # The key holds the step, so that a click can never land on a step chosen since.
    key, mine = f"{opened.id} {node.ref}", opened.marks.get(access().actor) == node.ref
    # This button stays in place, or the second half of a double click would take the mark back.
    label = "You marked this step" if mine else "It went wrong here"
    if st.button(label, f"mark {key}", icon=":material/flag:", width="stretch", disabled=mine or locked()):
        decide(lambda ctx: mark_step(ctx, opened.id, node.ref), "Step marked.")
    if mine and st.button(
        "Take back my mark", f"unmark {key}", icon=":material/undo:", width="stretch", disabled=locked()
    ):
        decide(lambda ctx: mark_step(ctx, opened.id, None), "Mark taken back.")


def _write_experience(opened: OpenRun, node: Node | None) -> None:
    marked = node and node.ref in opened.marks.values()
    if st.button(
        "Write an experience",
        f"write {opened.id} {node and node.ref}",
        icon=":material/lightbulb:",
        width="stretch",
        type="primary" if marked else "secondary",
        disabled=locked(),
    ):
        links.go("experiences", new=1, run=opened.id, step=node and node.ref)
    if opened.guidance and opened.listed.verdict == "failed":
        links.link("Why not prevented?", "experiences", view="Missed", run=opened.id)
