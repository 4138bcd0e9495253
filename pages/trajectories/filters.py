"""The filters of the run list: the usual ones in a row, and the rest behind a button."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from core.base.errors import InvalidError
from core.base.text import opening
from core.base.workspace import Context
from core.mining.groups import list_groups
from core.runs.search import RunFilter, Trials
from core.runs.signals import SIGNALS
from core.runs.units import unit_name
from core.scoring.feedback import FEEDBACK
from core.trajectories.choices import filter_choices
from core.trajectories.run_list import OUTCOMES
from pages.trajectories import badges
from pages.trajectories.surface import url
from pages.widgets.filters import choose_filter, type_filter
from pages.widgets.period import choose_period
from pages.widgets.text import joined

# By their names in the URL.
_MORE = {
    "user": "User",
    "tenant": "Tenant",
    "feedback": "Feedback",
    "cause": "Cause of failure",
    "version": "Version",
    "model": "Model",
    "task_type": "Task type",
    "feature": "Feature",
    "tool": "Tool",
    "signal": "Signal",
    "trials": "Trial runs",
}
_NARROWING = ("q", "outcome", "dates", *_MORE)
_WHICH_LIST = ("background", "turns")
_TRIALS: dict[Trials, str] = {"include": "Included", "only": "Only these"}
_OFFER_THE_LATEST = ("tenant", "model", "feature")
_CHIP = Markup('<a class="tj-chip" href="{}" title="Remove this filter"><span>{}:</span> {}</a>')


@dataclass(frozen=True)
class Filters:
    wanted: RunFilter
    outcome: str | None
    # A link for each filter that is set behind the button, which removes it.
    chips: Markup


def show_filters(ctx: Context) -> Filters:
    words = type_filter("Search", "q", 'Words, a "phrase" or a run\'s id')
    with st.container(width=140):
        outcome = choose_filter("Outcome", "outcome", {name: badges.VERDICTS[name] for name in OUTCOMES})
    with st.container(width=235):
        since, until = choose_period("Dates", "dates")
    offered = _offered(ctx)
    with st.popover("More filters", icon=":material/filter_list:", key="more filters"):
        chosen = _show_more(offered)
    chips = joined(
        _CHIP.format(list_url(**{name: None}), _MORE[name], opening(offered[name].get(value, value), 60))
        for name, value in chosen.items()
        if value
    )
    background = "background" in st.query_params
    unit = "run" if background or "turns" in st.query_params else unit_name(ctx)
    chosen |= {"cause": _cause(chosen["cause"]), "trials": _trials(chosen["trials"])}
    wanted = RunFilter(words, **chosen, since=since, until=until, background=background, unit=unit)
    return Filters(wanted, outcome, chips)


def list_url(**changes: object) -> str:
    """The address of the list's first page, with the filters that are set. None removes one."""
    kept = {name: st.query_params.get_all(name) for name in (*_NARROWING, *_WHICH_LIST)}
    query = urlencode({name: value for name, value in (kept | changes).items() if value}, doseq=True)
    return f"{url()}&{query}" if query else url()


def unfiltered_url() -> str:
    return list_url(**dict.fromkeys(_NARROWING))


def _offered(ctx: Context) -> dict[str, Mapping[str, str]]:
    choices = filter_choices(ctx)
    named = {
        "user": [],
        "tenant": choices.tenants,
        "version": choices.versions,
        "model": choices.models,
        "task_type": choices.task_types,
        "feature": choices.features,
        "tool": choices.tools,
    }
    return {name: {value: value for value in values} for name, values in named.items()} | {
        "feedback": {str(kind): label for kind, label in FEEDBACK.items()},
        "cause": {str(one.key): f"{opening(one.title, 80)} (#{one.key})" for one in list_groups(ctx)},
        "signal": SIGNALS,
        "trials": {str(kind): label for kind, label in _TRIALS.items()},
    }


def _show_more(offered: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    with st.container(horizontal=True, width=536):
        for name, label in _MORE.items():
            with st.container(width=260):
                if name == "user":
                    chosen[name] = type_filter(label, name, "The user's whole id") or None
                elif name in _OFFER_THE_LATEST:
                    chosen[name] = choose_filter(
                        label, name, offered[name], unset="Choose or type", typed=True
                    )
                else:
                    unset = "Left out" if name == "trials" else "Any"
                    chosen[name] = choose_filter(label, name, offered[name], unset=unset)
    return chosen


def _cause(asked: str | None) -> int | None:
    if asked and not (asked.isdecimal() and len(asked) < 20):
        raise InvalidError("The filter “Cause of failure” takes the number of a cause.")
    return int(asked) if asked else None


def _trials(asked: str | None) -> Trials:
    return next((kind for kind in _TRIALS if kind == asked), "exclude")
