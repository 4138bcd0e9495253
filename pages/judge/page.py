"""Judge: scoring runs with a model, its jobs, drafts of a better one, what it costs, and its models."""

import streamlit as st

from pages.judge.drafts import show_drafts
from pages.judge.jobs import show_jobs
from pages.judge.models import show_models
from pages.judge.scoring import show_scoring
from pages.judge.spending import show_spending
from pages.widgets.views import choose_view

_VIEWS = {
    "Scoring": show_scoring,
    "Jobs": show_jobs,
    "Improve": show_drafts,
    "Spending": show_spending,
    "Models": show_models,
}


def show() -> None:
    st.title("Judge")
    _VIEWS[choose_view(list(_VIEWS))]()
