"""Two runs side by side, opened at their first difference."""

from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment
from core.base.text import counted
from core.runs.difference import Alignment, Move, MovePair, align, describe
from core.runs.tree import Node
from core.trajectories.run_list import Listed
from core.trajectories.run_review import OpenRun, open_run
from pages.trajectories import badges
from pages.trajectories.surface import anchor, surface, url
from pages.widgets.session import access, reading
from pages.widgets.text import joined
from pages.widgets.trajectory.transcript import entry, room_for_each
from pages.widgets.trajectory.values import Values, fold, left_out

# Steps drawn on each side, before the first difference and after it.
_MOST_BEFORE = 200
_MOST_AFTER = 500
_OPENED_ROOM = 20_000
_NUMBERED = Markup(
    '<div class="tj-numbered"><a class="vl-link" href="{0}" title="Open step {1}">{1}</a>{2}</div>'
)


def show_comparison(opened: OpenRun) -> None:
    with reading() as ctx:
        other = open_run(ctx, st.query_params.get("other") or _most_unlike(opened).row.id)
    note_shown(access(), [other.id, *(one.row.id for one in opened.same_task)])
    if len(opened.same_task) > 1:
        surface(_choices(opened, other), "others")
    alignment = align(opened.run, other.run)
    surface(_finding(alignment, opened, other), "finding")
    room = room_for_each(min(len(opened.tree) + len(other.tree), 2 * (_MOST_BEFORE + _MOST_AFTER)))
    answers = [Values(_OPENED_ROOM).show(one.run.error or one.run.output or "") for one in (opened, other)]
    said = Markup('<div class="tj-card"><small>Answer</small><div>{}</div></div>')
    surface(
        _sides(_heading("A", opened), _heading("B", other), "tj-heads")
        + _body(alignment, (opened, other), room)
        + _sides(*map(said.format, answers)),
        "comparison",
    )


def _finding(alignment: Alignment, opened: OpenRun, other: OpenRun) -> Markup:
    answer = Markup('<div class="vl-answer vl-{}" role="status"><b>{}</b>{}</div>')
    if (first := alignment.first_difference) is None:
        return answer.format("muted", "Both runs took the same steps", "")
    pair = alignment.pairs[first]
    places = [
        anchor(f"step {run.numbers[move[-1].ref]:,} of {letter}", run=run.id, step=move[-1].ref)
        for letter, run, move in (("A", opened, pair.left), ("B", other, pair.right))
        if move
    ]
    headline = (
        "They first differ at {}"
        if alignment.by_actions
        else "No action differs, but their content does, at {}"
    )
    return answer.format("info", Markup(headline).format(joined(places, " and ")), describe(pair))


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


def _body(alignment: Alignment, runs: tuple[OpenRun, OpenRun], room: int) -> Markup:
    left, right = (_Side(run, room) for run in runs)
    pairs, first = [*alignment.pairs, alignment.endings], alignment.first_difference
    if first is None:
        return _stretch(pairs, left, right, _MOST_AFTER)
    parting = pairs[first]
    earlier = [*pairs[:first], MovePair(parting.left[:-1], parting.right[:-1], same=True)]
    folded = Markup()
    if any(pair.left or pair.right for pair in earlier):
        alike = counted(first, "identical action" if alignment.by_actions else "identical step")
        folded = fold(
            f"Earlier steps, with {alike}" if first else "Earlier steps",
            _stretch(earlier, left, right, _MOST_BEFORE),
        )
    differing = _sides(left.opened(parting.left), right.opened(parting.right), "tj-parting")
    return folded + differing + _stretch(pairs[first + 1 :], left, right, _MOST_AFTER)


class _Side:
    """Draws one run's steps, each after its number, which leads to it on that run's page."""

    def __init__(self, run: OpenRun, room: int) -> None:
        self._address, self._room = url(run=run.id), room
        self._numbers = run.numbers

    def entries(self, move: Move) -> Markup:
        return joined(self._numbered(node, entry(node.step, self._room)) for node in move)

    def opened(self, move: Move) -> Markup:
        if not move:
            return Markup('<div class="vl-note">This run has no such step.</div>')
        return self._numbered(move[-1], entry(move[-1].step, _OPENED_ROOM, opened=True))

    def _numbered(self, node: Node, drawn: Markup) -> Markup:
        return _NUMBERED.format(
            f"{self._address}&{urlencode({'step': node.ref})}", self._numbers[node.ref], drawn
        )


def _stretch(pairs: list[MovePair], left: _Side, right: _Side, most: int) -> Markup:
    drawn, omitted = [], 0
    for pair in pairs:
        length = max(len(pair.left), len(pair.right))
        if most and length:
            style = "" if pair.same else "tj-unlike"
            drawn.append(_sides(left.entries(pair.left[:most]), right.entries(pair.right[:most]), style))
        omitted += max(length - most, 0)
        most = max(most - length, 0)
    return joined(drawn) + left_out(omitted, "more step")


def _sides(left: Markup, right: Markup, style: str = "") -> Markup:
    return Markup('<div class="tj-sides {}"><div>{}</div><div>{}</div></div>').format(style, left, right)
