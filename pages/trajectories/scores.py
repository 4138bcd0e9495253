"""A run's scores, and the form that adds one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from uuid import uuid4

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.runs.tree import Node
from core.scoring.feedback import RATING
from core.scoring.scales import Dimension
from core.trajectories.run_list import Yardstick
from core.trajectories.run_review import OpenRun, StoredScore, score_run
from pages.trajectories.surface import surface
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.text import badge, joined, plain
from pages.widgets.trajectory import steps

_MOST_SHOWN = 100


def show_scores(opened: OpenRun, node: Node | None) -> None:
    if opened.hidden:
        return
    edit = Edit(f"score {opened.id}")
    with st.popover("Add a score", icon=":material/add:", width="stretch", key=edit.key("popover")):
        _form(opened, node, edit)
    if edit.unsaved:
        text.note("Your score is not saved yet.")
    measures = opened.dimensions, opened.yardstick
    if node and (of_step := [score for score in opened.scores if score.step == node.ref]):
        list_scores(of_step, *measures, "Scores of this step")
    of_whole = [score for score in opened.scores if score.step is None]
    list_scores(of_whole, *measures, f"Scores of the {opened.yardstick.unit}")


def list_scores(
    scores: Sequence[StoredScore], known: Mapping[str, Dimension], yardstick: Yardstick, title: str
) -> None:
    lines: defaultdict[str, list[Markup]] = defaultdict(list)
    for score in [score for score in scores if score.dimension in known][:_MOST_SHOWN]:
        who = [
            score.source,
            score.rater if score.rater != score.source else "",
            "ruling" * score.adjudication,
        ]
        lines[score.dimension].append(
            Markup('<div><span title="{0}">{0}</span>{1}</div><q>{2}</q>').format(
                " · ".join(filter(None, who)),
                _value(known[score.dimension], yardstick, score.source, score.value),
                opening(score.reason or "", 2000),
            )
        )
    group = Markup('<div class="tj-score"><b>{}</b>{}</div>')
    listed = joined(group.format(name, joined(lines[name])) for name in known if name in lines)
    shown = steps.section(title, listed or Markup('<div class="vl-note">None yet.</div>'))
    surface(Markup('<div class="tj-scores">{}</div>').format(shown), title)


def _value(dimension: Dimension, yardstick: Yardstick, source: str, value: float) -> Markup:
    """A score as a badge, coloured by whether it passes.

    Where nobody has said which end is good, as with an imported "toxicity", it is only a number.
    """
    scale = dimension.scale
    of_scale = f"{value:.3g} of {scale.high:g}"
    if not scale.spans(value):
        return badge(
            f"{value:.3g}" + ", off the scale, not counted" * (not dimension.counts(source, value)), "warn"
        )
    if (dimension.name, source) == (RATING, "customer"):
        return badge(of_scale, "good" if scale.passes(value) else "warn")
    if dimension.direction_assumed and dimension.name != yardstick.dimension.name:
        return badge(of_scale)
    return badge(scale.show(value) if scale.binary else of_scale, "good" if scale.passes(value) else "bad")


def _form(opened: OpenRun, node: Node | None, edit: Edit) -> None:
    name = edit.ask(st.selectbox, "Dimension", next(iter(opened.dimensions)), options=[*opened.dimensions])
    scale = opened.dimensions[name].scale
    ask = partial(edit.ask, label=plain(f"Score ({scale})"), stored=None, name=f"value {name} {scale}")
    value: float | None
    if scale.whole:
        value = ask(st.segmented_control, options=scale.levels, format_func=scale.show)
    else:
        value = ask(st.number_input, min_value=scale.low, max_value=scale.high, value=None)
    reason = edit.ask(st.text_input, "Why", "", max_chars=2000, placeholder="Optional")
    step = _choose_scope(opened, node, edit)
    submitted = edit.submitted("Save score")
    text.note("You chose this run yourself, so the score is not used to calibrate the judge.")
    if not submitted:
        return
    if value is None:
        text.answer("Choose a score first", tone="warn")
        return
    # It lasts as long as the edit, so that a double click saves the score once.
    submission = edit.kept("submission", uuid4().hex)
    edit.decide(
        lambda ctx: score_run(ctx, opened.id, name, value, submission=submission, reason=reason, step=step),
        "Score saved.",
    )


def _choose_scope(opened: OpenRun, node: Node | None, edit: Edit) -> str | None:
    """Ask whether the score is for one step. That step stays chosen while the reviewer reads others."""
    refs = {st.session_state.get(edit.key("For")), node and node.ref}
    labels = {"": f"The whole {opened.yardstick.unit}"} | {
        one.ref: plain(f"Step {number:,}, {steps.title(one.step)}")
        for number, one in enumerate(opened.tree, 1)
        if one.ref in refs
    }
    if len(labels) == 1:
        return None
    return (
        edit.ask(st.radio, "For", "", options=[*labels], format_func=labels.__getitem__, horizontal=True)
        or None
    )
