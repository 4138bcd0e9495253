"""Rubrics: what good looks like, and the scale of every dimension."""

import streamlit as st

from core.scoring.rubrics import newest_versions, rubric_versions
from core.scoring.starters import starter_rubrics
from pages.rubrics.card import show_rubric, show_starters
from pages.rubrics.editor import BLANK, edit_rubric
from pages.rubrics.scales import show_scales
from pages.widgets import links, text
from pages.widgets.session import reading
from pages.widgets.views import choose_view


def show() -> None:
    st.title("Rubrics")
    view = choose_view(["Rubrics", "New rubric", "Scales"])
    if view == "Scales":
        show_scales()
    elif view == "New rubric":
        _start_new()
    else:
        _show_saved()


def _start_new() -> None:
    if starter := starter_rubrics().get(st.query_params.get("starter", "")):
        edit_rubric(starter)
    elif st.query_params.get("starter") == "blank":
        edit_rubric(BLANK)
    else:
        show_starters()


def _show_saved() -> None:
    with reading() as ctx:
        newest, versions = newest_versions(ctx), rubric_versions(ctx)
    current = dict(sorted(newest.items(), key=lambda named: bool(named[1].retired_at)))
    if not current:
        text.empty("No rubric yet", "A rubric tells the judge and your reviewers what each score means.")
        show_starters()
        return
    name = st.query_params.get("rubric", next(iter(current)))
    if name not in current:
        text.empty("No such rubric", f"This project has no rubric named {name}.")
        links.link("See the rubrics", "rubrics")
    elif st.query_params.get("edit"):
        edit_rubric(current[name].rubric, current[name])
    else:
        show_rubric(list(current), [version for version in versions if version.rubric.name == name])
