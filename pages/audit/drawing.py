"""The forms that draw an audit or a fault queue, and that set up the weekly draw."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from core.audits.drawing import draw
from core.audits.faults import WINDOW
from core.audits.forms import dimension_choices
from core.audits.plans import LARGEST_OVERSAMPLING, LARGEST_SIZE, STRATIFIERS, Design, make_plan
from core.audits.population import default_period
from core.audits.weekly import WeeklyAudit
from core.base.text import listed
from core.scoring.rubrics import current_rubrics, rubric_for
from pages.widgets import links, text
from pages.widgets.editing import Edit, never_empty
from pages.widgets.period import choose_period
from pages.widgets.refusals import label_fields
from pages.widgets.session import attempt, locked, project_unit, reading

# The audit that was drawn from the form as it was last shown.
_DRAWN = "_audit drawn"
_ABOUT_AUDITS = (
    "An audit is a random sample that people score blind, without seeing any other score. It tells you "
    "whether the judge can be trusted, and what the true success rate is."
)
_ABOUT_FAULTS = (
    "This picks suspect {1}s from the period's latest {0:,}: those with a doubtful or suspiciously high "
    "score, and those flagged by a signal or a customer. They are not a random sample, so their labels "
    "are not used for the judge's trust or the true rate."
)


def show_draw(*, faults: bool) -> None:
    with reading() as ctx:
        usual, choices, period = WeeklyAudit.load(ctx), dimension_choices(ctx), default_period(ctx)
        rubrics = current_rubrics(ctx)
    unit = project_unit()
    text.note(_ABOUT_FAULTS.format(WINDOW, unit) if faults else _ABOUT_AUDITS)
    with st.container(border=True):
        when, what, repeat = st.columns(3)
        with when:
            since, until = choose_period(f"Period (empty for all {unit}s)", "period", period)
        general = rubric_for(rubrics, None)
        dimensions = what.multiselect(
            "Dimensions",
            choices,
            [] if general else choices[:1],
            placeholder=f"Those of each {unit}'s rubric" if general else choices[0],
            disabled=general is not None,
            help=f"A {unit} whose task type has a rubric is scored on that rubric. These are for the others.",
        )
        seed = repeat.number_input(
            "Seed",
            0,
            2**31 - 1,
            None,
            placeholder="Random",
            help=f"The same seed on the same {unit}s gives the same sample.",
        )
        fields = _design(usual, _ask_once, unit, sampled=not faults)
        action = f"Queue suspect {unit}s" if faults else "Draw the audit"
        fields |= {"since": since, "until": until, "seed": seed, "dimensions": dimensions, "faults": faults}
        if st.button(action, key=action, type="primary", disabled=locked()):
            _draw_once(fields)
        else:
            st.session_state.pop(_DRAWN, None)


def _draw_once(fields: dict[str, Any]) -> None:
    """A second click can arrive after the audit's page was sent. It leads to the same audit."""
    if key := st.session_state.get(_DRAWN) or attempt(lambda ctx: draw(ctx, make_plan(**fields)).key):
        st.session_state[_DRAWN] = key
        links.go("audit", audit=key)


def show_weekly() -> None:
    with reading() as ctx:
        settings = WeeklyAudit.load(ctx)
    unit = project_unit()
    text.note(
        "Each Monday (UTC) the server draws an audit from the week that has ended. It skips a week "
        f"without {unit}s, and while an earlier audit has no labels at all."
    )
    with st.container(border=True):
        edit = Edit("weekly audit")
        enabled = edit.ask(st.toggle, "Draw an audit every week", settings.enabled)
        fields = _design(settings, edit.ask, unit, sampled=True)
        if edit.submitted("Save", "admin"):
            edit.decide(
                lambda ctx: WeeklyAudit.change(ctx, enabled=enabled, **fields), "Saved the weekly audit."
            )


def _ask_once(widget: Callable[..., Any], label: str, usual: object, **options: Any) -> Any:
    """Like `Edit.ask`, for a choice that only starts from the stored one."""
    st.session_state.setdefault(key := f"_draw {label}", usual)
    return widget(label, key=key, **never_empty(widget, options))


def _design(usual: Design, ask: Callable[..., Any], unit: str, *, sampled: bool) -> dict[str, Any]:
    size, people, shared = st.columns(3)
    label_fields({"size": f"{unit.title()}s", "overlap": "Overlap (%)"})
    count = ask(size.number_input, f"{unit.title()}s", usual.size, min_value=1, max_value=LARGEST_SIZE)
    names = ask(
        people.text_input,
        "Reviewers",
        stored := ", ".join(usual.reviewers),
        placeholder="Anyone, or names separated by commas",
        help=f"The {unit}s are shared out among these people, who label under the same names. "
        f"Without names, each person who opens the audit is given the next free {unit}.",
    )
    overlap = ask(
        shared.number_input,
        "Overlap (%)",
        round(usual.overlap * 100.0, 6),
        min_value=0.0,
        max_value=100.0,
        step=10.0,
        format="%g",
        help=f"The share of {unit}s that two reviewers both score, to measure how well people agree. "
        "It needs at least two named reviewers.",
    )
    # A name that was stored through the API may have a comma in it.
    reviewers = usual.reviewers if names == stored else listed(names)
    fields = {"size": count, "reviewers": reviewers, "overlap": overlap / 100}
    if sampled:
        strata, failures, _ = st.columns(3)
        fields["strata"] = ask(
            strata.multiselect,
            "Stratify by",
            list(usual.strata),
            options=list(STRATIFIERS),
            format_func=STRATIFIERS.__getitem__,
            placeholder="Nothing: a simple random sample",
            help="Each group gets its proportional share of the sample, so that chance cannot leave one out.",
        )
        fields["oversample"] = ask(
            failures.number_input,
            "Oversample likely failures (times)",
            float(usual.oversample),
            min_value=1.0,
            max_value=float(LARGEST_OVERSAMPLING),
            step=1.0,
            format="%g",
            help=f"{unit.title()}s that the judge or the environment failed, that crashed or that had a tool "
            "error are drawn this many times as often. Each then gets less weight, so rates stay unbiased.",
        )
    return fields
