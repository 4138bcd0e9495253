"""A run to read from top to bottom: what was said in full, and each call on a line that unfolds."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from core.base.text import as_text, counted
from core.runs.blinding import blinded
from core.runs.folding import told_and_folded
from core.runs.model import Run, Step
from core.runs.signals import reading_gaps
from core.runs.tree import Node
from core.runs.units import is_joined_id
from pages.widgets.text import joined
from pages.widgets.trajectory import steps
from pages.widgets.trajectory.values import Values, fold, glance, left_out

# Characters for a whole transcript, and the most for any one step.
_ROOM = 600_000
_STEP_ROOM = 30_000
MOST_STEPS = 2000
_DEEPEST_INDENT = 6
_SHORT = 500
_MOST_FOLDED = 200


def show_trajectory(run: Run, *, key: str, blind: bool = False) -> None:
    """Show a run's task, answer and steps, or a whole conversation as a chat.

    `blind` leaves out whatever could give the verdict away.
    """
    run = blinded(run) if blind else run
    told, folded = told_and_folded(run)
    if is_joined_id(run.id) and run.steps:
        cards, listed = _cards(_troubles(run)), story(told, folded)
    else:
        cards = task_and_answer(run)
        listed = steps.section(counted(len(told), "step"), story(told, folded)) if run.steps else Markup()
    with st.container(key=key):
        st.html(Markup('<div class="tj">{}{}</div>').format(cards, listed))


def task_and_answer(run: Run) -> Markup:
    unknown = Markup('<div class="vl-note">Not in the record</div>')
    cards = [("Task", Values(_STEP_ROOM).show(run.task) if run.task else unknown)]
    if run.output is not None:
        cards.append(("Answer", Values(_STEP_ROOM).show(run.output)))
    return _cards(cards + _troubles(run))


def _troubles(run: Run) -> list[tuple[str, Markup]]:
    cards = []
    if run.error:
        cards.append(("Ended in an error", Values(_STEP_ROOM).text(run.error, "tj-error")))
    if gaps := reading_gaps(run):
        cards.append(("Incomplete record", Values(_STEP_ROOM).text(" ".join(gaps))))
    return cards


def _cards(cards: list[tuple[str, Markup]]) -> Markup:
    if not cards:
        return Markup()
    card = Markup('<div class="tj-card"><small>{}</small><div>{}</div></div>')
    return Markup('<div class="tj-cards">{}</div>').format(joined(card.format(*one) for one in cards))


def room_for_each(step_count: int) -> int:
    return min(_STEP_ROOM, _ROOM // max(step_count, 1))


def story(told: Sequence[Node], folded: Sequence[Node]) -> Markup:
    """A transcript, with a framework's bookkeeping spans folded away at its end."""
    if not folded:
        return transcript(told)
    spans = transcript([replace(node, depth=0) for node in folded], _SHORT, _MOST_FOLDED)
    return transcript(told) + fold(f"{counted(len(folded), 'bookkeeping span')} folded away", spans)


def transcript(tree: Sequence[Node], room: int | None = None, most: int = MOST_STEPS) -> Markup:
    """The steps as an HTML transcript. `room` is for each step. Past `most` steps, the middle is left out."""
    omitted = max(len(tree) - most, 0)
    start, end = (tree[: most // 2], tree[most // 2 + omitted :]) if omitted else (tree, ())
    share = room or room_for_each(len(tree) - omitted)

    def lines(some: Sequence[Node]) -> Markup:
        line = Markup('<div class="tj-entry" style="--depth:{}">{}</div>')
        return joined(line.format(min(node.depth, _DEEPEST_INDENT), entry(node.step, share)) for node in some)

    return lines(start) + left_out(omitted, "step") + lines(end)


def entry(step: Step, room: int, *, opened: bool = False) -> Markup:
    values = Values(room)
    if step.kind in ("message", "reflection") and not step.error:
        return _speech(step, values, opened=opened)
    result = glance(step.error or step.output, 160) if step.kind == "tool" or step.error else ""
    result = "Paused for approval" if step.awaits_approval else result
    summary = Markup('{}<b>{}</b><span>{}</span><time>{}</time><em class="{}">{}</em>').format(
        steps.icon(step),
        steps.title(step),
        steps.gist(step, 160),
        steps.took(step),
        "tj-error" if step.error else "",
        result,
    )
    return Markup('<details class="tj-line"{}><summary>{}</summary>{}</details>').format(
        " open" if opened else "",
        summary,
        steps.content(step, values),
    )


def _speech(step: Step, values: Values, *, opened: bool) -> Markup:
    said = steps.said(step)
    body = Markup('<div class="vl-note">(empty)</div>') if said is None else values.show(said)
    if step.role in ("system", "developer") and len(as_text(said)) > _SHORT:
        body = fold(glance(said), body, opened=opened)
    thought = values.text(step.reasoning, "tj-thought") if step.reasoning else ""
    return Markup('<div class="tj-said" data-role="{}"><small>{}</small>{}{}</div>').format(
        (step.role or step.kind)[:20], steps.title(step), thought, body
    )
