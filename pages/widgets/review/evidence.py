"""The runs that a proposal rests on, and what in them or in it needs a closer look."""

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import hidden_runs
from core.base.figures import moment
from core.base.text import counted, opening
from core.base.workspace import Context
from core.gate.flags import flags_of
from core.guidance.explaining import Match
from core.guidance.misses import Miss
from core.mining.library.pairs import open_pairs
from core.proposals.model import Evidence, Revision
from core.runs.bodies import find_rows
from core.runs.units import unit_name, unit_of
from pages.widgets import links, text
from pages.widgets.review.badges import untested_badge

_TASK_SHOWN = 140
_RUNS_SHOWN = 5
_STEP_WIDTHS = {"run": "7rem", "conversation": "10rem"}


def show_flags(ctx: Context, revision: Revision, evidence: list[Evidence]) -> None:
    if revision.status in ("rejected", "retired"):
        return
    for flag in flags_of(ctx, revision):
        see = Markup()
        if flag.run_id:
            see = links.anchor("See the step", "trajectories", run=flag.run_id, step=flag.step)
        elif flag.cause:
            see = links.anchor("See the cause", "failures", group=flag.cause)
        text.answer(
            flag.title, text.joined([flag.why, see], " "), "bad" if flag.kind == "injected" else "warn"
        )
    for kind in sorted({pair.kind for pair in open_pairs(ctx, revision.id)}):
        headline = "It may contradict another" if kind == "contradiction" else "It may repeat another"
        text.answer(headline, links.anchor("Settle the pair", "failures", view="Pairs"), "warn")
    if revision.content.get("tenant", "") is None:
        rows = find_rows(ctx, (one.run_id for one in evidence))
        if tenants := sorted({row.tenant for row in rows.values() if row.tenant}):
            detail = f"Its evidence is from {', '.join(tenants)}. Check that it gives nothing of theirs away."
            text.answer("Every tenant will see this", detail, "warn")


def show_evidence(ctx: Context, evidence: list[Evidence]) -> None:
    text.heading("Evidence")
    if not evidence:
        text.note(f"No {unit_name(ctx)} is linked to it, so nothing supports it but its author.")
        return
    # Being cited gives away that a run failed, and where.
    if hidden := hidden_runs(ctx, (one.run_id for one in evidence)):
        text.note(f"Not listed: {counted(len(hidden), unit_name(ctx))} that an audit hides from you.")
        evidence = [one for one in evidence if one.run_id not in hidden]
    runs = find_rows(ctx, (one.run_id for one in evidence))
    # Evidence keeps the unit that it was linked in, whatever the project counts now.
    unit = "conversation" if any(row.turns for row in runs.values()) else "run"
    header, widths = [unit.title(), "Step", "When (UTC)"], ["auto", _STEP_WIDTHS[unit], "9rem"]
    rows = [
        [
            run_link(runs[one.run_id].task or runs[one.run_id].shown_id, one.run_id, one.step),
            one.step or f"Whole {unit_of(one.run_id)}",
            moment(runs[one.run_id].started_at),
        ]
        for one in evidence
    ]
    text.table(header, rows[:_RUNS_SHOWN], widths=widths)
    if rest := rows[_RUNS_SHOWN:]:
        with st.expander(counted(len(rest), f"more {unit}")):
            text.table(header, rest, widths=widths)


def proposal_link(named: Revision | Miss | Match) -> Markup:
    link = links.to_proposal(named.title, named.id)
    return text.joined([link, untested_badge()], " ") if named.untested else link


def run_link(task: str, run_id: str, step: str | None = None) -> Markup:
    return links.anchor(opening(task, _TASK_SHOWN) or run_id, "trajectories", run=run_id, step=step)
