"""A run's scores, and the form that adds one."""

from collections import defaultdict
from uuid import uuid4

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.base.workspace import Context
from core.runs.tree import Node
from core.trajectories.run_review import OpenRun, score_run
from pages.trajectories.surface import surface
from pages.widgets import text
from pages.widgets.session import decide, locked
from pages.widgets.text import badge, joined, plain
from pages.widgets.trajectory import steps

_SUBMISSION = "_score_submission"
_MOST_SHOWN = 100


def show_scores(opened: OpenRun, node: Node | None) -> None:
    if opened.hidden:
        return
    with st.popover("Add a score", icon=":material/add:", width="stretch", key=f"score {_submission()}"):
        _form(opened, node)
    of_step = _listed(opened, node.ref) if node else None
    sections = [steps.section("Scores of this step", of_step)] if of_step else []
    of_run = _listed(opened, None) or Markup('<div class="vl-note">None yet.</div>')
    surface(
        Markup('<div class="tj-scores">{}{}</div>').format(
            joined(sections), steps.section("Scores of the run", of_run)
        ),
        "scores",
    )


def _listed(opened: OpenRun, ref: str | None) -> Markup:
    lines: defaultdict[str, list[Markup]] = defaultdict(list)
    for score in [score for score in opened.scores if score.step == ref][:_MOST_SHOWN]:
        who = [
            score.source,
            score.rater if score.rater != score.source else "",
            "ruling" * score.adjudication,
        ]
        lines[score.dimension].append(
            Markup('<div><span title="{0}">{0}</span>{1}</div><q>{2}</q>').format(
                " · ".join(filter(None, who)),
                _value(opened, score.dimension, score.source, score.value),
                opening(score.reason or "", 2000),
            )
        )
    group = Markup('<div class="tj-score"><b>{}</b>{}</div>')
    return joined(group.format(name, joined(lines[name])) for name in opened.dimensions if name in lines)


def _value(opened: OpenRun, name: str, source: str, value: float) -> Markup:
    """A score as a badge, coloured by whether it passes.

    Where nobody has said which end is good, as with an imported "toxicity", it is only a number.
    """
    dimension = opened.dimensions[name]
    scale = dimension.scale
    of_scale = f"{value:.3g} of {scale.high:g}"
    if not scale.spans(value):
        return badge(
            f"{value:.3g}" + ", off the scale, not counted" * (not dimension.counts(source, value)), "warn"
        )
    if dimension.direction_assumed and name != opened.yardstick.dimension.name:
        return badge(of_scale)
    return badge(scale.show(value) if scale.binary else of_scale, "good" if scale.passes(value) else "bad")


def _submission() -> str:
    """The id of the form's submission.

    It stays the same until a score is saved, so that a double click saves it once.
    """
    return str(st.session_state.setdefault(_SUBMISSION, uuid4().hex))


def _form(opened: OpenRun, node: Node | None) -> None:
    key = f"{opened.id} {_submission()}"
    name = st.selectbox("Dimension", [*opened.dimensions], key=f"dimension {key}")
    scale = opened.dimensions[name].scale
    with st.form(f"form {key}", border=False):
        label, value_key = plain(f"Score ({scale})"), f"value {name} {key}"
        value: float | None
        if scale.whole:
            value = st.segmented_control(label, scale.levels, format_func=scale.show, key=value_key)
        else:
            value = st.number_input(label, scale.low, scale.high, None, key=value_key)
        reason = st.text_input("Why", key=f"reason {key}", max_chars=2000, placeholder="Optional")
        step = node.ref if node and st.checkbox("For this step only", key=f"step {key}") else None
        text.note("You chose this run yourself, so the score stays out of the judge's calibration.")
        submitted = st.form_submit_button("Save score", type="primary", disabled=locked())
    if submitted and value is None:
        text.answer("Choose a score first", tone="warn")
    elif submitted and value is not None:

        def save(ctx: Context) -> None:
            score_run(ctx, opened.id, name, value, submission=_submission(), reason=reason, step=step)
            del st.session_state[_SUBMISSION]

        decide(save, "Score saved.")
