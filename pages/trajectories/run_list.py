"""The list of runs, with its filters."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment, seconds
from core.base.text import counted
from core.base.workspace import Context
from core.intake.conversations import Standing, standing
from core.runs.background import count_set_aside
from core.runs.search import RunFilter, facet_values, tool_names
from core.runs.signals import SIGNALS
from core.runs.units import unit_name
from core.scoring.feedback import FEEDBACK
from core.trajectories.run_list import OUTCOMES, Listed, RunList, list_runs
from pages.trajectories import badges
from pages.trajectories.surface import anchor, surface, url
from pages.widgets import links, text
from pages.widgets.period import choose_period
from pages.widgets.session import access, reading
from pages.widgets.text import badge, joined

_FILTERS = (
    "q",
    "version",
    "task_type",
    "outcome",
    "feedback",
    "tool",
    "signal",
    "dates",
    "background",
    "turns",
)
_LAST_LIST = "_run_list"
_ROW = Markup(
    '<a class="tj-run" href="{url}"><div>{outcome}</div><div><p>{task}</p><small>{about}</small></div>'
    '<div>{signals}</div><span title="{version}">{short_version}</span><time>{steps}</time>'
    "<time>{took}</time><time>{started}</time></a>"
)
_HEADINGS = ("Outcome", "Task", "Signals", "Version", "Steps", "Took", "Started (UTC)")


def show_list() -> None:
    st.title("Trajectories")
    before = st.query_params.get("before")
    with reading() as ctx:
        wanted, outcome = _filters(ctx)
        found, aside = list_runs(ctx, wanted, outcome, before), count_set_aside(ctx)
        counting = standing(ctx)
    note_shown(access(), [listed.row.id for listed in found.runs])
    chosen = urlencode({name: st.query_params.get_all(name) for name in _FILTERS}, doseq=True)
    here = f"{url()}&{chosen}" if chosen else url()
    st.session_state[_LAST_LIST] = _paged(here, before), [listed.row.id for listed in found.runs]
    if aside or wanted.background:
        _show_set_aside(aside, listed=wanted.background)
    _show_unit(counting, found)
    if found.runs or found.older:
        surface(_summary(found, before) + _table(found, wanted.text) + _paging(found, here, before), "runs")
    elif wanted.unit == "conversation" and counting.going_on and not (chosen or before):
        text.empty("No conversation has ended yet", "Their turns can be read meanwhile.")
    elif chosen or before:
        text.empty(
            f"No {wanted.unit} matches", "Clear a filter, or search for fewer words. Whole words are matched."
        )
    else:
        text.empty("No runs yet", "Import a file of runs or traces, or connect your agent in Settings.")
        links.link("Import runs", "import")


def _show_unit(counting: Standing, found: RunList) -> None:
    """Lead to the other unit: the turns of a project that counts conversations, or the setting that would."""
    settings = links.anchor("Change this", "settings", view="Conversations")
    if counting.unit == "conversation":
        other = (
            links.anchor("Show the conversations", "trajectories")
            if found.yardstick.unit == "run"
            else links.anchor("Show the turns", "trajectories", turns=1)
        )
        text.note(joined([str(counting), other, settings], " · "))
    elif found.has_turns:
        said = "Some of these runs are turns of one conversation, and this project counts each by itself."
        text.note(joined([said, settings], " · "))


def _show_set_aside(count: int, *, listed: bool) -> None:
    said = (
        f"Audits and figures leave out {counted(count, 'background trace')}. Like a health check,"
        " such a trace has no model, tool or agent span."
    )
    other = (
        links.anchor("Show the runs", "trajectories")
        if listed
        else links.anchor("Show them", "trajectories", background=1)
    )
    text.note(joined([said, other, links.anchor("Change this", "settings", view="Connect")], " · "))


def way_back(run_id: str | None = None) -> Markup:
    """Links to the list as it was left, and to the runs on either side of this one in it."""
    address, ids = st.session_state.get(_LAST_LIST, (url(), []))
    back = Markup('<a class="vl-link" href="{}">← All runs</a>').format(address)
    around = []
    if run_id in ids:
        place = ids.index(run_id)
        sides = (("Previous", place - 1), ("Next", place + 1))
        around = [anchor(label, run=ids[to]) for label, to in sides if 0 <= to < len(ids)]
    return Markup('<nav class="tj-bar">{}<span>{}</span></nav>').format(back, joined(around))


def _filters(ctx: Context) -> tuple[RunFilter, str | None]:
    search, dates = st.columns([3, 1])
    words = search.text_input(
        "Search",
        key="q",
        bind="query-params",
        placeholder='Words or a "phrase" in tasks, messages, tool calls and errors; or a run\'s id',
        on_change=_first_page,
    )
    with dates:
        since, until = choose_period("Dates", "dates")
    offered: dict[str, Mapping[str, str]] = {
        "outcome": {name: badges.VERDICTS[name] for name in OUTCOMES},
        "feedback": {str(kind): label for kind, label in FEEDBACK.items()},
        "signal": SIGNALS,
        "version": {name: name for name in facet_values(ctx, "version")},
        "task_type": {name: name for name in facet_values(ctx, "task_type")},
        "tool": {name: name for name in tool_names(ctx) if name},
    }
    chosen: dict[str, Any] = {}
    for column, (name, labels) in zip(st.columns(len(offered)), offered.items(), strict=True):
        with column:
            chosen[name] = _choose(name, labels)
    outcome, background = chosen.pop("outcome"), "background" in st.query_params
    unit = "run" if background or "turns" in st.query_params else unit_name(ctx)
    return RunFilter(words, **chosen, since=since, until=until, background=background, unit=unit), outcome


def _choose(name: str, labels: Mapping[str, str]) -> str | None:
    """Show a filter's select box, and return its value, which is kept in the URL.

    A bound widget would put labels in the URL, and silently drop a value that it does not offer.
    """
    key, value = f"_filter_{name}", st.query_params.get(name) or None
    st.session_state[key] = value

    def keep() -> None:
        _first_page()
        if st.session_state[key]:
            st.query_params[name] = st.session_state[key]
        else:
            st.query_params.pop(name, None)

    st.selectbox(
        name.replace("_", " ").capitalize(),
        [*labels, value] if value and value not in labels else [*labels],
        None,
        format_func=lambda option: labels.get(option, option),
        key=key,
        placeholder="Any",
        on_change=keep,
    )
    return value


def _first_page() -> None:
    st.query_params.pop("before", None)


def _summary(found: RunList, before: str | None) -> Markup:
    noun = "background trace" if "background" in st.query_params else found.yardstick.unit
    count = counted(found.count, f"older {noun}" if before else noun)
    if not found.complete:
        count = f"At least {count}" if found.count else "No match yet; older ones are still to be searched"
    return Markup('<div class="tj-bar"><b>{}</b><span class="vl-note">{}</span></div>').format(
        count, badges.outcome_source(found.yardstick)
    )


def _table(found: RunList, words: str) -> Markup:
    head = joined(Markup("<small>{}</small>").format(name) for name in _HEADINGS)
    rows = joined(_row(listed, found, words) for listed in found.runs)
    return Markup('<div class="tj-runs"><div class="tj-run">{}</div>{}</div>').format(head, rows)


def _row(listed: Listed, found: RunList, words: str) -> Markup:
    row = listed.row
    about = [row.task_type, row.task_id and f"task {badges.short(row.task_id)}"]
    about += (
        [counted(row.turns, "turn"), badges.short(row.conversation_id)]
        if row.turns
        else [badges.short(row.id)]
    )
    labels = [badge("Trial", "info")] if row.origin == "trial" else []
    return _ROW.format(
        url=url(run=row.id, find=words or None),
        outcome=badges.outcome_badge(listed, found.yardstick),
        task=row.task or "(no task)",
        about=" · ".join(filter(None, about)),
        signals=joined([*labels, badges.labels(listed)]),
        version=row.version or "",
        short_version=badges.short(row.version, 18),
        steps=f"{row.step_count:,}",
        took="" if row.duration_s is None else seconds(row.duration_s),
        started=moment(row.started_at),
    )


def _paged(address: str, before: str | None) -> str:
    return f"{address}&{urlencode({'before': before})}" if before else address


def _paging(found: RunList, here: str, before: str | None) -> Markup:
    link = Markup('<a class="vl-link" href="{}">{}</a>')
    newest = link.format(here, "← Newest") if before else ""
    older = link.format(_paged(here, found.older), "Older →") if found.older else ""
    return Markup('<nav class="tj-bar"><span>{}</span><span>{}</span></nav>').format(newest, older)
