"""The lists of groups: those to learn from, those to fix, and faults that passed."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import streamlit as st
from markupsafe import Markup

from core.base.figures import moment
from core.base.text import counted
from core.mining import words
from core.mining.groups import Group, list_groups
from core.mining.job import mining_under_way
from core.mining.learning import last_pass
from core.mining.members import WEEKS, Trend, trends
from core.proposals.library import count_candidates
from core.proposals.skill_library import all_skills
from pages.widgets import links, text
from pages.widgets.session import project_unit, reading

_SHOWN = 100
_BAR = Markup('<i style="height: {:.0%}"></i>')
_STATUS: dict[str, tuple[str, text.Tone]] = {
    "suggested": ("To confirm", "warn"),
    "confirmed": ("Confirmed", "good"),
    "corrected": ("Corrected", "good"),
}


def show_answer(groups: Sequence[Group], counts: Mapping[str, int], at: datetime, pairs: int) -> None:
    own = sum(group.fault == "agent" for group in groups)
    to_fix = sum(group.fault in words.TO_FIX for group in groups)
    parts = [f"{counted(own, 'kind')} of failure to learn from" if own else "No failure repeats itself"]
    parts += [f"{counted(to_fix, 'thing')} to fix"] if to_fix else []
    parts += [f"{counted(pairs, 'pair')} to settle"] if pairs else []
    tone: text.Tone = "warn" if to_fix or pairs else "info" if own else "good"
    covered = words.coverage(counts, project_unit())
    text.answer(", ".join(parts), f"{covered} Last looked at {moment(at)} UTC.", tone)


def show_groups() -> None:
    with reading() as ctx:
        groups, weekly, mined = (
            [one for one in list_groups(ctx) if one.fault == "agent"],
            trends(ctx),
            last_pass(ctx),
        )
        busy = mining_under_way(ctx) is not None
    if groups:
        _show_table(groups, weekly)
        _link_candidates()
    elif busy:
        return
    elif mined:
        text.empty(
            "No group to learn from",
            f"A group takes two like {project_unit()}s that failed by the environment, a person, a trusted "
            "judge or a user's correction.",
        )
        links.link(f"Score some {project_unit()}s in an audit", "audit")
    else:
        text.empty(
            "Nothing has been mined yet",
            "Press “Learn from failures” to group like failures and draft advice for you to review.",
        )
        links.link("Set up the model that drafts it", "judge", view="Models")


def show_to_fix() -> None:
    with reading() as ctx:
        groups, weekly = list_groups(ctx), trends(ctx)
    if broken := [group for group in groups if group.fault in words.TO_FIX]:
        text.heading("Broken tools and stale sources")
        text.note("No advice can mend these. They are for whoever runs the tool.")
        _show_table(broken, weekly)
    else:
        about = f"{project_unit().title()}s that failed on a broken tool or a stale source are listed here."
        text.empty("Nothing to fix", about)
    if passing := [group for group in groups if group.fault == "transient"]:
        text.heading("Passing faults")
        text.note("Timeouts, rate limits and the like. They are only logged.")
        _show_table(passing, weekly)


def status_badge(group: Group) -> Markup:
    return text.badge(*_STATUS[group.cause_status])


def scope_badges(group: Group) -> Markup:
    named = [group.task_type, group.tenant and f"Tenant: {group.tenant}"]
    return text.joined(text.badge(name) for name in named if name)


def trend_in_words(trend: Trend) -> str:
    return f"{trend.weeks[-1]:,} in the last week, {trend.weeks[-2]:,} the week before"


def _link_candidates() -> None:
    with reading() as ctx:
        waiting = {"experience": count_candidates(ctx), "skill": len(all_skills(ctx, "candidate"))}
    with st.container(horizontal=True):
        for kind, count in waiting.items():
            if count:
                links.link(f"Review {counted(count, kind)}", f"{kind}s")


def _show_table(groups: Sequence[Group], weekly: Mapping[int, Trend]) -> None:
    tallest = max(max(weekly[group.key].weeks) for group in groups) or 1
    rows = [
        [
            Markup("{}<div>{}</div>").format(
                links.anchor(group.title or "No task", "failures", group=group.key), scope_badges(group)
            ),
            f"{group.runs:,}",
            _sparkline(weekly[group.key], tallest),
            _cause(group),
        ]
        for group in groups[:_SHOWN]
    ]
    header = ["Failure", f"{project_unit().title()}s", f"Last {WEEKS} weeks", "Cause"]
    text.table(header, rows, widths=["36%", "6%", "16%"])
    if len(groups) > _SHOWN:
        text.note(f"The {_SHOWN} largest of {len(groups):,} are shown.")


def _sparkline(trend: Trend, tallest: int) -> Markup:
    bars = text.joined(_BAR.format(count / tallest) for count in trend.weeks)
    moved = {"rising": text.badge("Rising", "bad"), "falling": text.badge("Falling", "good")}
    template = Markup('<span class="vl-spark" role="img" aria-label="{0}" title="{0}">{1}</span>{2}')
    return template.format(trend_in_words(trend), bars, moved.get(trend.direction, ""))


def _cause(group: Group) -> Markup:
    if group.fault != "agent":
        tone: text.Tone = "bad" if group.fault in words.TO_FIX else "muted"
        return text.joined([text.badge(words.FAULTS[group.fault], tone), group.cause])
    if group.cause:
        return text.joined([status_badge(group), group.cause])
    return Markup('<span class="vl-note">{}</span>').format("Not known yet")
