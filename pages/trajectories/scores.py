"""A run's scores, and the form that adds one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from uuid import uuid4

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.base.workspace import Context
from core.runs.tree import Node
from core.scoring.feedback import RATING
from core.scoring.scales import Dimension
from core.trajectories.run_list import Yardstick
from core.trajectories.run_review import OpenRun, StoredScore, score_run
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
        text.note("You chose it yourself, so the score stays out of the judge's calibration.")
        submitted = st.form_submit_button("Save score", type="primary", disabled=locked())
    if submitted and value is None:
        text.answer("Choose a score first", tone="warn")
    elif submitted and value is not None:

        def save(ctx: Context) -> None:
            score_run(ctx, opened.id, name, value, submission=_submission(), reason=reason, step=step)
            del st.session_state[_SUBMISSION]

        decide(save, "Score saved.")
