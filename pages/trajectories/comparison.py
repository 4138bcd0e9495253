"""Two runs side by side, opened at their first difference."""

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment
from core.base.text import counted
from core.runs.difference import Alignment, Move, MovePair, align, describe
from core.trajectories.run_list import Listed
from core.trajectories.run_review import OpenRun, open_run
from pages.trajectories import badges
from pages.trajectories.surface import anchor, surface
from pages.widgets import text
from pages.widgets.session import access, reading
from pages.widgets.text import joined
from pages.widgets.trajectory.transcript import entry, room_for_each
from pages.widgets.trajectory.values import Values, fold, left_out

# Steps drawn on each side, before the first difference and after it.
_MOST_BEFORE = 200
_MOST_AFTER = 500
_OPENED_ROOM = 20_000


def show_comparison(opened: OpenRun) -> None:
    with reading() as ctx:
        other = open_run(ctx, st.query_params.get("other") or _most_unlike(opened).row.id)
    note_shown(access(), [other.id, *(one.row.id for one in opened.same_task)])
    if len(opened.same_task) > 1:
        surface(_choices(opened, other), "others")
    alignment = align(opened.run, other.run)
    first = alignment.first_difference
    if first is None:
        text.answer("Both runs took the same steps", tone="muted")
    elif alignment.by_actions:
        text.answer(f"They first differ at action {first + 1:,}", describe(alignment.pairs[first]))
    else:
        text.answer(
            f"No action differs; step {first + 1:,} is the first that does", describe(alignment.pairs[first])
        )
    room = room_for_each(min(len(opened.tree) + len(other.tree), 2 * (_MOST_BEFORE + _MOST_AFTER)))
    answers = [Values(_OPENED_ROOM).show(one.run.error or one.run.output or "") for one in (opened, other)]
    said = Markup('<div class="tj-card"><small>Answer</small><div>{}</div></div>')
    surface(
        _sides(_heading("A", opened), _heading("B", other), "tj-heads")
        + _body(alignment, room)
        + _sides(*map(said.format, answers)),
        "comparison",
    )


def _most_unlike(opened: OpenRun) -> Listed:
    """The run of the same task that is most unlike this one.

    A run that ended otherwise teaches the most, and then one of another version.
    """
    own = opened.listed
    return max(
        opened.same_task, key=lambda one: (one.verdict != own.verdict, one.row.version != own.row.version)
    )


def _choices(opened: OpenRun, other: OpenRun) -> Markup:
    choices = (
        anchor(
            badges.outcome_badge(one, opened.yardstick) + badges.short(one.row.version or one.row.id, 20),
            "tj-current" if one.row.id == other.id else "",
            run=opened.id,
            other=one.row.id,
        )
        for one in opened.same_task
    )
    return Markup('<nav class="tj-others"><small>Other runs of this task</small>{}</nav>').format(
        joined(choices)
    )


def _heading(letter: str, opened: OpenRun) -> Markup:
    row = opened.listed.row
    facts = [badges.short(row.version), moment(row.started_at), counted(row.step_count, "step")]
    return Markup('<b>{}</b> {} {}<div class="vl-note">{}</div>').format(
        letter,
        anchor(badges.short(row.id), run=row.id),
        badges.outcome_badge(opened.listed, opened.yardstick),
        " · ".join(filter(None, facts)),
    )


def _body(alignment: Alignment, room: int) -> Markup:
    pairs, first = [*alignment.pairs, alignment.endings], alignment.first_difference
    if first is None:
        return _stretch(pairs, room, _MOST_AFTER)
    parting = pairs[first]
    earlier = [*pairs[:first], MovePair(parting.left[:-1], parting.right[:-1], same=True)]
    folded = Markup()
    if any(pair.left or pair.right for pair in earlier):
        alike = counted(first, "identical action" if alignment.by_actions else "identical step")
        folded = fold(
            f"Earlier steps, with {alike}" if first else "Earlier steps",
            _stretch(earlier, room, _MOST_BEFORE),
        )
    differing = (
        entry(move[-1].step, _OPENED_ROOM, opened=True)
        if move
        else Markup('<div class="vl-note">No such step.</div>')
        for move in (parting.left, parting.right)
    )
    return (
        folded
        + _sides(next(differing), next(differing), "tj-parting")
        + _stretch(pairs[first + 1 :], room, _MOST_AFTER)
    )


def _stretch(pairs: list[MovePair], room: int, most: int) -> Markup:
    drawn, omitted = [], 0
    for pair in pairs:
        length = max(len(pair.left), len(pair.right))
        if most and length:
            left, right = (_entries(move[:most], room) for move in (pair.left, pair.right))
            drawn.append(_sides(left, right, "" if pair.same else "tj-unlike"))
        omitted += max(length - most, 0)
        most = max(most - length, 0)
    return joined(drawn) + left_out(omitted, "more step")


def _entries(move: Move, room: int) -> Markup:
    return joined(entry(node.step, room) for node in move)


def _sides(left: Markup, right: Markup, style: str = "") -> Markup:
    return Markup('<div class="tj-sides {}"><div>{}</div><div>{}</div></div>').format(style, left, right)
