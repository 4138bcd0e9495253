"""The list of runs, with its filters."""

from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment, seconds
from core.base.text import counted
from core.intake.conversations import Standing, standing
from core.runs.background import count_set_aside
from core.trajectories.choices import has_trial_runs
from core.trajectories.run_list import Listed, RunList, list_runs, withheld_note
from pages.trajectories import badges
from pages.trajectories.export import offer_export
from pages.trajectories.filters import list_url, show_filters, unfiltered_url
from pages.trajectories.surface import anchor, surface, url
from pages.widgets import links, text
from pages.widgets.filters import page_asked_for
from pages.widgets.session import access, reading
from pages.widgets.text import badge, joined

_LAST_LIST = "_run_list"
_ROW = Markup(
    '<a class="tj-run" href="{url}"><div>{outcome}</div><div><p>{task}</p><small>{about}</small></div>'
    '<div>{signals}</div><span title="{version}">{short_version}</span><time>{steps}</time>'
    "<time>{took}</time><time>{started}</time></a>"
)
_LINK = Markup('<a class="vl-link" href="{}">{}</a>')
_HEADINGS = ("Outcome", "Task", "Signals", "Version", "Steps", "Took", "Started (UTC)")


def show_list() -> None:
    st.title("Trajectories")
    with st.container(horizontal=True, vertical_alignment="bottom", key="run-filters"):
        with reading() as ctx:
            filters = show_filters(ctx)
        offer_export(filters)
    wanted, here = filters.wanted, list_url()
    before = page_asked_for("before", here)
    with reading() as ctx:
        found, aside = list_runs(ctx, wanted, filters.outcome, before), count_set_aside(ctx)
        counting = standing(ctx)
        trials_left_out = wanted.trials == "exclude" and not wanted.background and has_trial_runs(ctx)
    note_shown(access(), [listed.row.id for listed in found.runs])
    st.session_state[_LAST_LIST] = _paged(here, before), [listed.row.id for listed in found.runs]
    if filters.chips:
        surface(filters.chips + _LINK.format(unfiltered_url(), "Clear all filters"), "chips")
    if aside or wanted.background:
        _show_set_aside(aside, listed=wanted.background)
    _show_unit(counting, found)
    left_out = _left_out(found, trials=trials_left_out)
    if found.runs or found.older or before:
        summary = _summary(found, before) + left_out
        surface(summary + _table(found, wanted.text) + _paging(found, here, before), "runs")
        return
    if here != unfiltered_url():
        text.empty(
            f"No {wanted.unit} matches", "Clear a filter, or search for fewer words. Whole words are matched."
        )
    elif wanted.unit == "conversation" and counting.going_on:
        text.empty("No conversation has ended yet", "Their turns can be read meanwhile.")
    elif wanted.background:
        text.empty("No background traces", "Every trace of this project counts as a run.")
    else:
        headline = "No real traffic yet" if trials_left_out else "No runs yet"
        text.empty(headline, "Import a file of runs or traces, or connect your agent in Settings.")
        links.link("Import runs", "import")
    if left_out:
        surface(left_out, "left out")


def _left_out(found: RunList, *, trials: bool) -> Markup:
    """Say which runs the list leaves out, although no filter asked for that."""
    notes = []
    if found.withheld:
        said = withheld_note(found.withheld, found.yardstick.unit)
        notes.append(joined([said, links.anchor("Go to the audit", "audit")], " "))
    if trials:
        others = _LINK.format(list_url(trials="only"), "Show trial runs")
        notes.append(joined(["This is the agent's real traffic, without the runs of trials.", others], " "))
    return joined(Markup('<div class="vl-note">{}</div>').format(note) for note in notes)


def _show_unit(counting: Standing, found: RunList) -> None:
    """Lead to the other unit: the turns of a project that counts conversations, or the setting that would."""
    settings = links.anchor("Change this", "settings", view="Conversations")
    if counting.unit == "conversation":
        other = (
            _LINK.format(list_url(turns=None, background=None), "Show the conversations")
            if found.yardstick.unit == "run"
            else _LINK.format(list_url(turns=1), "Show the turns")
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


def _summary(found: RunList, before: str | None) -> Markup:
    noun = "background trace" if "background" in st.query_params else found.yardstick.unit
    count = counted(found.count, f"older {noun}" if before else noun)
    if not found.complete:
        count = f"At least {count}" if found.count else "No match so far. Older runs are not searched yet."
    return Markup('<div class="tj-bar"><b>{}</b><span class="vl-note">{}</span></div>').format(
        count, badges.outcome_source(found.yardstick)
    )


def _table(found: RunList, words: str) -> Markup:
    head = joined(Markup("<small>{}</small>").format(name) for name in _HEADINGS)
    rows = joined(_row(listed, found, words) for listed in found.runs)
    if not rows:
        return Markup()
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
    newest = _LINK.format(here, "← Newest") if before else ""
    older = (
        _LINK.format(_paged(here, found.older), "Older →" if found.runs else "Search older runs →")
        if found.older
        else ""
    )
    return Markup('<nav class="tj-bar"><span>{}</span><span>{}</span></nav>').format(newest, older)
