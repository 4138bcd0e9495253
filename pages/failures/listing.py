"""The lists of causes: the agent's own, those for someone to fix, and those that are closed."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import interval, moment, percent, with_interval
from core.base.text import counted, opening
from core.base.workspace import Context
from core.mining import words
from core.mining.findings import remedies_of
from core.mining.groups import CAUSE, NEEDING_WORK, Group, all_groups, list_groups
from core.mining.job import mining_under_way
from core.mining.learning import last_pass
from core.mining.library.pairs import open_pairs
from core.mining.members import members_of
from core.mining.rates import share_of_failures, since_release, trends
from core.mining.sets.readouts import latest_set
from core.mining.traffic import WEEKS
from core.proposals.library import count_candidates
from core.proposals.skill_library import all_skills
from core.runs.post_mortems import agreement
from pages.failures import labels
from pages.widgets import charts, links, text
from pages.widgets.review.badges import status_badge
from pages.widgets.session import access, project_unit, reading

_PAGE_SIZE, _CHARTED, _EXAMPLES = 15, 6, 2
_LONGEST_LABEL = 64


def _open(ctx: Context) -> list[Group]:
    return [one for one in list_groups(ctx) if one.state in NEEDING_WORK]


def show_answer(counts: Mapping[str, int], at: datetime) -> None:
    with reading() as ctx:
        groups, pairs, tried = _open(ctx), len(open_pairs(ctx)), latest_set(ctx)
        share = share_of_failures(ctx, groups[0]) if groups else None
    to_fix, detail = sum(group.fault in words.TO_FIX for group in groups), []
    headline = "No cause of failure is open" if counts["grouped"] else "No cause of failure is known"
    if share:
        noun = "cause" if groups[0].signature == CAUSE else "group"
        headline = f"The main {noun}: {opening(groups[0].title, 120)}"
        detail = [f"It explains {with_interval(share)} of the failures." if noun == "cause" else ""]
    detail += [words.coverage(counts, project_unit()), f"Last looked at {moment(at)} UTC."]
    waiting = {
        "Remedies": tried and tried.awaits_decision and f"{tried.headline}.",
        "To fix": to_fix and f"{counted(to_fix, 'thing')} to fix.",
        "Pairs": pairs and f"{counted(pairs, 'pair')} to settle.",
    }
    detail += [links.anchor(said, "failures", view=view) for view, said in waiting.items() if said]
    text.answer(
        headline, text.joined(detail, " "), "warn" if to_fix or pairs else "info" if groups else "good"
    )


def show_causes() -> None:
    with reading() as ctx:
        groups, mined, busy = _open(ctx), last_pass(ctx), mining_under_way(ctx) is not None
    if groups:
        _show_chart(groups[:_CHARTED])
        _show_table(groups, "causes")
        _show_agreement()
        _link_candidates()
    elif busy:
        return
    elif mined:
        text.empty(
            "No cause is open",
            f"A {project_unit()} counts as failed by the environment, a person, a trusted judge or a "
            "customer's complaint.",
        )
        links.link(f"Score some {project_unit()}s in an audit", "audit")
    else:
        text.empty(
            "Nothing has been mined yet",
            "Press “Learn from failures” to have a model read each failure and find the causes.",
        )
        links.link("Set up the model", "judge", view="Models")


def show_to_fix() -> None:
    with reading() as ctx:
        groups = _open(ctx)
    if broken := [group for group in groups if group.fault in words.TO_FIX]:
        text.heading("Broken tools, stale sources and wrong checks")
        text.note(
            "These are for whoever runs the tool, the source or the check. Open one to mark it as fixed."
        )
        _show_table(broken, "broken")
    else:
        text.empty("Nothing to fix", "Failures of a tool, a source or the check itself are listed here.")
    if transient := [group for group in groups if group.fault == "transient"]:
        text.heading("Transient errors")
        text.note("Timeouts, rate limits and the like. They are only logged.")
        _show_table(transient, "transient")


def show_closed() -> None:
    with reading() as ctx:
        closed = [one for one in all_groups(ctx) if one.state in ("fixed", "ignored")]
    if closed:
        text.note(
            "A fixed cause reopens if it comes back. An ignored one gets no remedy until you reopen it."
        )
        _show_table(closed, "closed")
    else:
        text.empty("No cause is closed", "Causes that you ignore or mark as fixed are listed here.")


def _show_chart(groups: Sequence[Group]) -> None:
    with reading() as ctx:
        shares = [share_of_failures(ctx, one) for one in groups]
    values = [one.value or 0 for one in shares]
    above, below = (
        [abs((getattr(one, end) or 0) - (one.value or 0)) for one in shares] for end in ("high", "low")
    )
    bars = go.Bar(
        x=values,
        y=list(range(len(groups))),
        orientation="h",
        width=0.4,
        marker_color=charts.faded(charts.TEAL, 0.45),
        error_x={"array": above, "arrayminus": below, "color": charts.TEAL, "thickness": 1.5},
        hovertext=[*map(with_interval, shares)],
        hoverinfo="text",
    )
    figure = go.Figure(bars)
    # Each title stands above its bar, since a phone has no room for it beside the bar.
    for place, one in enumerate(groups):
        title = charts.label(opening(one.title, _LONGEST_LABEL))
        figure.add_annotation(text=title, x=0, xref="paper", y=place - 0.45, xanchor="left", showarrow=False)
    figure.update_yaxes(range=[len(groups) - 0.6, -0.75], visible=False)
    figure.update_xaxes(tickformat=".0%", title="Share of the failures, with its 95% interval")
    charts.show(figure, "The main causes' shares of the failures", height=90 + 44 * len(groups))


def _show_table(groups: Sequence[Group], name: str) -> None:
    listing, pages, unit = st.container(), -(-len(groups) // _PAGE_SIZE), project_unit()
    page = st.pagination(pages, key=f"{name}_page", bind="query-params") if pages > 1 else 1
    shown = groups[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
    with reading() as ctx:
        weekly = trends(ctx)
        examples = {one.key: members_of(ctx, one.key, _EXAMPLES) for one in shown}
        tallest = max(rate.value or 0 for one in groups for rate in weekly[one.key].rates) or 1
        rows = [
            [
                Markup('{}<div>{}</div><div class="vl-note">{}</div>').format(
                    links.anchor(one.title or "No task", "failures", group=one.key),
                    labels.badges(one),
                    one.cause,
                ),
                _share(ctx, one, unit),
                labels.sparkline(weekly[one.key], tallest, unit)
                + labels.release_badge(since_release(ctx, one)),
                text.joined(
                    Markup("<div>{}</div>").format(
                        links.anchor(
                            opening(run.task, 60) or run.shown_id,
                            "trajectories",
                            run=run.run_id,
                            step=run.step,
                        )
                    )
                    for run in examples[one.key]
                ),
                _remedy(ctx, one),
            ]
            for one in shown
        ]
    note_shown(access(), [run.run_id for own in examples.values() for run in own])
    header = ["Cause", "Share of failures", f"Rate over {WEEKS} weeks", "Examples", "Remedy"]
    with listing:
        text.table(header, rows, widths=["38%", "13%", "14%", "25%"])


def _share(ctx: Context, group: Group, unit: str) -> Markup:
    share = share_of_failures(ctx, group)
    template = Markup('<b>{}</b><div class="vl-note">{}<br>{}</div>')
    return template.format(percent(share.value), interval(share), counted(group.runs, unit))


def _remedy(ctx: Context, group: Group) -> Markup:
    newest = [one.current for one in remedies_of(ctx, group.key)[:1]]
    return text.joined(links.to_proposal(status_badge(one.status), one.id) for one in newest)


def _show_agreement() -> None:
    with reading() as ctx:
        agreed, read = agreement(ctx), any(one.signature == CAUSE for one in list_groups(ctx))
    if agreed.step.n:
        text.note(
            f"People have reviewed {counted(agreed.step.n, 'post-mortem')}. They kept the model's step in "
            f"{with_interval(agreed.step)}, and all that it said in {with_interval(agreed.whole)}."
        )
    elif read:
        text.note("Nobody has reviewed a post-mortem yet. Open an example to confirm or correct one.")


def _link_candidates() -> None:
    with reading() as ctx:
        waiting = {"experience": count_candidates(ctx), "skill": len(all_skills(ctx, "candidate"))}
    with st.container(horizontal=True):
        for kind, count in waiting.items():
            if count:
                links.link(f"Review {counted(count, kind)}", f"{kind}s")
