"""One group: its cause to confirm or correct, what was mined from it, its trend and its runs."""

from collections.abc import Sequence
from functools import partial

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.errors import NotFoundError
from core.base.figures import moment
from core.base.text import counted, digest, opening
from core.mining import groups, words
from core.mining.findings import findings_of
from core.mining.groups import Group
from core.mining.members import Member, Trend, members_of, trends
from core.mining.screening import REASONS
from core.proposals.store import get_proposal
from pages.failures import listing, running
from pages.widgets import charts, links, text
from pages.widgets.session import access, decide, locked, project_unit, reading


def show_group(asked: str) -> None:
    try:
        with reading() as ctx:
            group = groups.get_group(ctx, int(asked))
            trend, members = trends(ctx)[group.key], members_of(ctx, group.key)
    except (NotFoundError, ValueError):
        text.empty("No such group", f"This project has no group of failures numbered {opening(asked, 40)}.")
        return
    note_shown(access(), [member.run_id for member in members])
    tone: text.Tone = "bad" if group.fault in words.TO_FIX else "info"
    unit = project_unit()
    size = counted(group.runs, f"failed {unit}")
    text.answer(group.title, f"{size}: {listing.trend_in_words(trend)}.", tone)
    cause, chart = st.columns([3, 2], gap="large")
    with cause:
        _show_cause(group, unit)
    with chart:
        _show_trend(trend, unit)
    if groups.awaits_reflection(group):
        with st.container(horizontal=True, vertical_alignment="center"):
            running.show_button()
            text.note(group.error or "The next pass reflects on this group.")
        running.show_progress()
    _show_findings(group)
    _show_members(group, members, unit)


def _show_cause(group: Group, unit: str) -> None:
    status = listing.status_badge(group) if group.cause else ""
    by = Markup('<span class="vl-note">by {}</span>').format(group.cause_by) if group.cause_by else ""
    text.html("{}{}{}", listing.scope_badges(group), status, by)
    # A new cause gets a new form, so that nobody confirms words that they have not seen.
    with st.form(f"cause {group.key} {digest([group.cause, group.fault])}", border=False):
        cause = st.text_area(
            "Cause",
            group.cause,
            max_chars=groups.LONGEST_CAUSE,
            placeholder=f"Why do these {unit}s fail?",
            help="Leave it to confirm it. If you change it, the next pass reflects from your words.",
        )
        faults = list(words.FAULTS)
        fault = st.radio(
            "At fault",
            faults,
            faults.index(group.fault),
            format_func=words.FAULTS.__getitem__,
            horizontal=True,
        )
        if st.form_submit_button("Confirm the cause", type="primary", disabled=locked()):
            changed = (cause.strip(), fault) != (group.cause, group.fault)
            settle = partial(groups.settle_cause, key=group.key, cause=cause, fault=fault, seen=group.cause)
            decide(settle, "The cause is corrected." if changed else "The cause is confirmed.")


def _show_trend(trend: Trend, unit: str) -> None:
    days = [f"{end:%b} {end.day}" for end in trend.ends]
    hover = f"%{{y}} {unit}s<extra></extra>"
    bars = go.Bar(x=days, y=trend.weeks, marker_color=charts.TEAL, hovertemplate=hover)
    figure = go.Figure(bars)
    figure.update_xaxes(title="Week ending", type="category")
    figure.update_yaxes(title=f"Failed {unit}s", tickformat="d", dtick=max(max(trend.weeks) // 4, 1))
    charts.show(figure, f"Failed {unit}s of this group in each week", height=260)


def _show_findings(group: Group) -> None:
    rows = []
    with reading() as ctx:
        found = findings_of(ctx, group.key)
        for proposal_id in dict.fromkeys(str(one.proposal_id) for one in found if one.fate != "dropped"):
            now = get_proposal(ctx, proposal_id).current
            advice = links.anchor(now.content["advice"], "experiences", experience=proposal_id)
            tone: text.Tone = (
                "good" if now.status == "approved" else "info" if now.status == "candidate" else "muted"
            )
            rows.append(
                [advice, now.content["layer"].capitalize(), text.badge(now.status.capitalize(), tone)]
            )
    for one in found:
        if one.fate == "dropped":
            why = text.joined([text.badge(f"Dropped: {REASONS[one.reason].lower()}"), one.detail])
            rows.append([one.content["advice"], one.content["layer"].capitalize(), why])
    if rows:
        text.heading("Advice mined from it")
        text.table(["Advice", "Layer", "Now"], rows, widths=["50%", "10%"])


def _show_members(group: Group, members: Sequence[Member], unit: str) -> None:
    text.heading(f"{unit.title()}s")
    rows = [
        [
            links.anchor(opening(one.shown_id, 16), "trajectories", run=one.run_id),
            one.task,
            text.joined([opening(one.correction or one.comment, 200), _left_out(one)]),
            moment(one.started_at),
        ]
        for one in members
    ]
    header = [unit.title(), "Task", "What the customer said", "Started (UTC)"]
    text.table(header, rows, widths=["14%", "44%", "28%"])
    if (shown := sum(not one.left_out for one in members)) < group.runs:
        text.note(
            f"{shown:,} of {group.runs:,} are shown: the newest, without any that an audit hides from you."
        )


def _left_out(member: Member) -> Markup:
    note = Markup('<div class="vl-note">{}{}</div>').format(text.badge("Left out", "warn"), member.left_out)
    return note if member.left_out else Markup()
