"""One cause: its share and trend, its description to confirm, its remedy, and its runs."""

from collections.abc import Sequence
from functools import partial

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.errors import NotFoundError
from core.base.figures import moment, with_interval
from core.base.text import counted, opening
from core.mining import groups, words
from core.mining.findings import findings_of
from core.mining.groups import Group
from core.mining.members import MOST_LISTED, Member, members_of
from core.mining.rates import SinceRelease, Trend, share_of_failures, since_release, trends
from core.mining.readouts import AdviceReadout
from core.mining.screening import REASONS
from core.proposals.model import Revision
from core.runs.post_mortems import BY_A_MODEL, LONGEST_CAUSE
from pages.failures import curating, labels, running
from pages.widgets import charts, links, text
from pages.widgets.editing import Edit
from pages.widgets.session import access, project_unit, reading


def show_group(asked: str) -> None:
    try:
        with reading() as ctx:
            named = groups.get_group(ctx, int(asked))
            group = groups.surviving(ctx, named)
            trend, share, release = (
                trends(ctx)[group.key],
                share_of_failures(ctx, group),
                since_release(ctx, group),
            )
    except (NotFoundError, ValueError):
        text.empty("No such cause", f"This project has no cause numbered {opening(asked, 40)}.")
        return
    if named.merged_into:
        text.note(f"“{named.title}” was merged into this cause.")
    unit = project_unit()
    tone: text.Tone = "bad" if group.fault in words.TO_FIX or group.state == "reopened" else "info"
    size = f"{counted(group.runs, f'failed {unit}')}, or {with_interval(share)} of the failures"
    text.answer(group.title, f"{size}: {labels.trend_in_words(trend, unit)}.", tone)
    if release and (release.has_remedy or release.direction != "unclear"):
        _show_release(release, unit)
    curating.show_actions(group)
    cause, chart = st.columns([3, 2], gap="large")
    with cause:
        _show_cause(group, unit)
    with chart:
        _show_trend(trend, unit)
    if groups.awaits_reflection(group):
        with st.container(horizontal=True, vertical_alignment="center"):
            running.show_button()
            text.note(group.error or "The next pass drafts a remedy for this cause.")
        running.show_progress()
    _show_remedies(group)
    _show_members(group, unit)


def _show_release(release: SinceRelease, unit: str) -> None:
    since = f"since {release.version}" + " brought in its remedy" * release.has_remedy
    headlines: dict[str, tuple[str, text.Tone]] = {
        "falling": (f"It has fallen {since}", "good"),
        "rising": (f"It has risen {since}", "bad"),
        "unclear": (f"No clear change {since}", "muted"),
    }
    headline, tone = headlines[release.direction]
    before = f"It failed {with_interval(release.before)} of {counted(release.before.n, unit)} before."
    after = f"It has failed {with_interval(release.after)} of {release.after.n:,} since."
    text.answer(
        headline, f"{before} {after if release.after.n else 'No later run has been analysed yet.'}", tone
    )


def _show_cause(group: Group, unit: str) -> None:
    by = Markup('<span class="vl-note">by {}</span>').format(group.cause_by) if group.cause_by else ""
    text.html("{}{}", labels.badges(group), by)
    edit = Edit(f"cause {group.key}")
    cause = edit.ask(
        st.text_area,
        "Cause",
        group.cause,
        max_chars=LONGEST_CAUSE,
        placeholder=f"Why do these {unit}s fail?",
        help="Leave it to confirm it. If you change it, the next pass drafts the remedy from your words.",
    )
    fault = edit.ask(
        st.radio,
        "At fault",
        group.fault,
        options=list(words.FAULTS),
        format_func=words.FAULTS.__getitem__,
        horizontal=True,
    )
    if edit.submitted("Confirm the cause", by=group.cause_by):
        settle = partial(groups.settle_cause, key=group.key, cause=cause, fault=fault, seen=group.cause)
        edit.decide(settle, "The cause is corrected." if edit.unsaved else "The cause is confirmed.")


def _show_trend(trend: Trend, unit: str) -> None:
    weeks = zip(trend.weeks, trend.rates, strict=True)
    bars = go.Bar(
        x=[f"{end:%b} {end.day}" for end in trend.ends],
        y=[rate.value for rate in trend.rates],
        marker_color=charts.TEAL,
        hovertext=[f"{count:,} of {counted(rate.n, unit)}: {with_interval(rate)}" for count, rate in weeks],
        hoverinfo="text",
    )
    figure = go.Figure(bars)
    figure.update_xaxes(title="Week ending", type="category")
    figure.update_yaxes(title=f"Share of all {unit}s", tickformat=".1~%", rangemode="tozero")
    charts.show(figure, f"The share of each week's {unit}s that failed for this reason", height=260)


def _show_remedies(group: Group) -> None:
    with reading() as ctx:
        dropped = [AdviceReadout.of(one) for one in findings_of(ctx, group.key) if one.fate == "dropped"]
        rows: list[list[object]] = [[_remedy(one), state] for one, state in labels.remedies(ctx, group)]
    for one in dropped:
        why = text.badge(f"Dropped: {REASONS[str(one.reason)].lower()}")
        rows.append([one.advice, text.joined([why, one.detail or ""])])
    if rows:
        text.heading("Remedy")
        text.table(["What the agent would be told", "Now"], rows, widths=["65%"])


def _remedy(revision: Revision) -> Markup:
    told = revision.content.get("advice") or revision.content.get("new") or revision.title
    return Markup('<div class="vl-text">{}</div>{}').format(
        told, links.to_proposal("Open its card", revision.id)
    )


def _show_members(group: Group, unit: str) -> None:
    text.heading(f"{unit.title()}s")
    listing, pages = st.container(), -(-group.runs // MOST_LISTED)
    page = st.pagination(pages, key="page", bind="query-params") if pages > 1 else 1
    with reading() as ctx:
        members = members_of(ctx, group.key, MOST_LISTED, (page - 1) * MOST_LISTED)
    note_shown(access(), [member.run_id for member in members])
    with listing:
        with st.container(horizontal=True, vertical_alignment="center"):
            curating.show_moving(group, members, unit)
            links.link("Filter and export them in Trajectories", "trajectories", cause=group.key)
        _show_table(members, unit)
        if pages == 1 and (hidden := group.runs - sum(not one.left_out for one in members)) > 0:
            text.note(f"Not listed: {counted(hidden, unit)} that an audit hides from you.")


def _show_table(members: Sequence[Member], unit: str) -> None:
    rows = [
        [
            Markup('{}<div class="vl-note">{}</div>').format(
                links.anchor(
                    opening(one.task, 160) or "No task", "trajectories", run=one.run_id, step=one.step
                ),
                opening(one.shown_id, 40),
            ),
            text.joined(
                [
                    one.cause,
                    " ",
                    text.badge(f"By {one.by}", "good") if one.by not in (None, BY_A_MODEL) else "",
                ]
            ),
            text.joined([opening(one.correction or one.comment, 200), _left_out(one)]),
            moment(one.started_at),
        ]
        for one in members
    ]
    header = [unit.title(), "What went wrong", "What the customer said", "Started (UTC)"]
    used = [place for place in range(len(header)) if any(row[place].strip() for row in rows)]
    text.table(
        [header[place] for place in used], ([row[place] for place in used] for row in rows), widths=["30%"]
    )


def _left_out(member: Member) -> Markup:
    note = Markup('<div class="vl-note">{}{}</div>').format(text.badge("Left out", "warn"), member.left_out)
    return note if member.left_out else Markup()
