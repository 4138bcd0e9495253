"""The forms that draw an audit or a fault queue, and that set up the weekly draw."""

from typing import Any

import streamlit as st

from core.audits.drawing import draw
from core.audits.faults import WINDOW
from core.audits.forms import dimension_choices
from core.audits.plans import LARGEST_OVERSAMPLING, LARGEST_SIZE, STRATIFIERS, Design, make_plan
from core.audits.population import default_period
from core.audits.weekly import WeeklyAudit
from core.scoring.rubrics import current_rubrics, rubric_for
from pages.widgets import links, text
from pages.widgets.period import choose_period
from pages.widgets.session import attempt, decide, locked, project_unit, reading

_ABOUT_AUDITS = (
    "A random sample, scored without sight of any other score. It tells you whether the judge can be "
    "trusted, and what the true success rate is."
)
_ABOUT_FAULTS = (
    "Picks from the period's latest {0:,} {1}s: doubtful scores, suspiciously high scores, and {1}s "
    "flagged by a signal or a customer. They are not a fair sample, so their labels stay out of the "
    "judge's trust and the corrected rate."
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
            help=f"The same seed on the same {unit}s draws the same.",
        )
        fields = _design(usual, "draw", unit, sampled=not faults)
        action = f"Queue suspect {unit}s" if faults else "Draw the audit"
        if st.button(action, type="primary", disabled=locked()):
            fields |= {
                "since": since,
                "until": until,
                "seed": seed,
                "dimensions": dimensions,
                "faults": faults,
            }
            if audit := attempt(lambda ctx: draw(ctx, make_plan(**fields))):
                links.go("audit", audit=audit.key)


def show_weekly() -> None:
    with reading() as ctx:
        settings = WeeklyAudit.load(ctx)
    unit = project_unit()
    text.note(
        "Each Monday (UTC) the server draws an audit from the week that has ended. It skips a week "
        f"without {unit}s, and waits while an earlier audit lies untouched."
    )
    with st.container(border=True):
        enabled = st.toggle("Draw an audit every week", settings.enabled)
        fields = _design(settings, "weekly", unit, sampled=True)
        if st.button("Save", type="primary", disabled=locked("admin")):
            decide(lambda ctx: WeeklyAudit.change(ctx, enabled=enabled, **fields), "Saved the weekly audit")


def _design(usual: Design, key: str, unit: str, *, sampled: bool) -> dict[str, Any]:
    size, people, shared = st.columns(3)
    fields: dict[str, Any] = {
        "size": size.number_input(f"{unit.title()}s", 1, LARGEST_SIZE, usual.size, key=f"{key}_size")
    }
    fields["reviewers"] = people.multiselect(
        "Reviewers",
        usual.reviewers,
        usual.reviewers,
        key=f"{key}_reviewers",
        accept_new_options=True,
        placeholder="Anyone, or type names",
        help=f"The {unit}s are dealt out among them. Each enters the same name in the sidebar.",
    )
    alone = len(fields["reviewers"]) < 2
    overlap = shared.number_input(
        "Overlap (%)",
        0,
        100,
        round(usual.overlap * 100),
        10,
        key=f"{key}_overlap",
        disabled=alone,
        help=f"The share of {unit}s that two reviewers score, to see how well people agree. "
        "It takes two names.",
    )
    fields["overlap"] = 0 if alone else overlap / 100
    if sampled:
        strata, failures, _ = st.columns(3)
        fields["strata"] = strata.multiselect(
            "Stratify by",
            list(STRATIFIERS),
            usual.strata,
            STRATIFIERS.__getitem__,
            key=f"{key}_strata",
            placeholder="Nothing: a uniform sample",
            help="Each group gets its fair share of the sample, where luck might leave one out.",
        )
        fields["oversample"] = failures.number_input(
            "Oversample likely failures (times)",
            1.0,
            float(LARGEST_OVERSAMPLING),
            float(usual.oversample),
            1.0,
            "%g",
            key=f"{key}_oversample",
            help=f"{unit.title()}s that the judge or the environment failed, that crashed or that had a tool "
            "error are drawn this many times as often. They weigh less in return, so rates stay fair.",
        )
    return fields
