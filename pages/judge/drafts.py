"""Drafts of a better judge, side by side with the one in use."""

from functools import partial

import streamlit as st

from core.audits.blindness import hidden_runs
from core.base.figures import interval, moment, number
from core.base.text import counted
from core.base.workspace import Context
from core.jobs import ACTIVE
from core.judging.batches import over_budget
from core.judging.drafts import Comparison, Draft, get_draft, list_drafts, withdraw
from core.judging.job import adopt_draft, draft_job, reject_draft, start_draft
from core.judging.judges import Panel
from core.judging.revising import Kind, Revision
from core.judging.split import FEWEST_HELD_OUT, draft_cost, split_labels
from core.runs.bodies import shown_ids
from core.runs.units import unit_name
from pages.judge.jobs import follow_job
from pages.judge.setup import panel_or_steps
from pages.widgets import links, text
from pages.widgets.session import attempt, decide, locked, reading

_KINDS: dict[Kind, str] = {"wording": "New wording for the rubric", "examples": "Worked examples"}
_VERDICTS: dict[str, tuple[str, text.Tone]] = {
    "better": ("agrees with people better than the judge it came from", "good"),
    "worse": ("agrees with people less than the judge it came from", "bad"),
    "unclear": ("is not clearly better or worse: the difference could be chance", "warn"),
}


def show_drafts() -> None:
    with reading() as ctx:
        panel, drafts = panel_or_steps(ctx), list_drafts(ctx)
        asked = st.query_params.get("draft", "")
        waiting = next((draft.key for draft in drafts if draft.status == "open"), None)
        if asked and not (asked.isdecimal() and len(asked) < 10):
            text.answer("There is no such draft", tone="muted")
        elif key := int(asked) if asked else waiting:
            _show_draft(ctx, get_draft(ctx, key))
            st.divider()
        if panel:
            _offer_draft(ctx, panel)
    if drafts:
        text.heading("Drafts")
        rows = (
            [
                links.anchor(f"Draft {draft.key}", "judge", view="Improve", draft=draft.key),
                f"{draft.kind.title()} for {draft.dimension}",
                draft.base,
                f"{moment(draft.created_at)} by {draft.created_by}",
                text.badge(draft.status, "good" if draft.status == "adopted" else "muted"),
            ]
            for draft in drafts
        )
        text.table(["Draft", "Change", "From", "Made (UTC)", "Status"], rows)


def _offer_draft(ctx: Context, panel: Panel) -> None:
    text.heading("Draft a better judge")
    text.note(
        "A model reads where people disagreed with the judge on one half of the labels, and drafts a change. "
        "The other half is the held-out set that checks it. Nothing changes until you adopt it."
    )
    first, second, third = st.columns([1, 1, 2])
    name = first.selectbox("Rubric", list(panel.judges))
    judge = panel.judges[name]
    names = [dimension.name for dimension in judge.rubric.rubric.dimensions]
    dimension = second.selectbox("Dimension", names, names.index(judge.rubric.rubric.primary))
    kind = third.radio("Change", list(_KINDS), format_func=_KINDS.__getitem__, horizontal=True)
    split = split_labels(ctx, judge, dimension)
    if split.obstacle:
        text.empty("There are not enough labels for a draft yet", split.obstacle)
        rescore = links.anchor(f"Score the labelled {split.unit}s", "judge", view="Scoring")
        text.html("{}, or {}.", rescore, links.anchor("label more in an audit", "audit"))
        return
    cost = draft_cost(ctx, split)
    basis = f"It learns from {counted(len(split.cases), 'disagreement')}"
    checked = f"and is checked on {counted(len(split.held_out), f'other {split.unit}')}."
    text.paragraph(" ".join([basis, checked, cost.worded(split.unit), *over_budget(ctx, cost)]))
    start = partial(start_draft, rubric=name, dimension=dimension, kind=kind)
    if st.button("Draft and check", disabled=locked()) and (key := attempt(start)):
        st.query_params["draft"] = str(key)
        st.rerun()


def _show_draft(ctx: Context, draft: Draft) -> None:
    row, job = draft.row, draft_job(ctx, draft.row.key)
    busy = bool(job and job.status in ACTIVE)
    checked = not busy and draft.comparison.difference.n >= FEWEST_HELD_OUT
    if checked:
        _show_comparison(row.key, row.status, draft.comparison, unit_name(ctx))
    else:
        state = "is being written and checked" if busy else "has not been checked"
        text.answer(f"Draft {row.key} {state if row.status == 'open' else f'was {row.status}'}")
    if job and row.status == "open" and (busy or job.done < job.total):
        follow_job(job.key)
    if draft.revision:
        _show_revision(ctx, draft, draft.revision)
    if row.status == "open":
        with st.form(f"draft {row.key}", border=False, enter_to_submit=False):
            reason = st.text_input("Reason", placeholder="Kept in the history", max_chars=1000)
            with st.container(horizontal=True, vertical_alignment="center"):
                adopt = st.form_submit_button("Adopt", type="primary", disabled=not checked or locked())
                reject = st.form_submit_button("Reject", disabled=locked())
                text.note(
                    "Adopting makes a new judge version, which has to earn trust on the held-out labels."
                )
            done = f"Adopted. Score the labelled {unit_name(ctx)}s to earn trust."
            if adopt and attempt(partial(adopt_draft, key=row.key, reason=reason), done) is not None:
                st.query_params.pop("draft", None)
                links.go("judge", view="Scoring")
            if reject:
                decide(partial(reject_draft, key=row.key, reason=reason), "Rejected.")
    elif (row.status, row.kind) == ("adopted", "examples") and st.button(
        "Withdraw these examples", key=f"withdraw {row.key}", disabled=locked()
    ):
        decide(partial(withdraw, key=row.key), "Withdrawn.")


def _show_comparison(key: int, status: str, found: Comparison, unit: str) -> None:
    verdict, tone = _VERDICTS[found.verdict]
    detail = (
        f"On {counted(found.difference.n, f'labelled {unit}')} that it never saw, it came closer to "
        f"people on {found.closer:,} and moved away on {found.further:,}."
    )
    if found.unscored:
        detail += f" It has no score for {found.unscored:,} more, which are left out on both sides."
    if found.difference.value is None:
        verdict = f"cannot be compared: people and a judge gave every {unit} the same score"
    text.answer(f"Draft {key} {verdict}", detail + ("" if status == "open" else f" It was {status}."), tone)
    shown = {
        "Agreement before (kappa)": found.old,
        "Agreement of the draft (kappa)": found.new,
        "Difference": found.difference,
    }
    text.figures(
        text.Figure(label, number(kappa.value), f"95% confidence interval: {interval(kappa, number)}")
        for label, kappa in shown.items()
    )


def _show_revision(ctx: Context, draft: Draft, revision: Revision) -> None:
    before = draft.before
    if revision.diagnosis:
        text.heading("What the model thinks goes wrong")
        text.paragraph(revision.diagnosis)
    if revision.question:
        levels = zip(before.levels, revision.descriptions, strict=True)
        rows = [[before.scale.show(level.value), level.description, new] for level, new in levels]
        rows.insert(0, ["Question", before.question, revision.question])
        text.table([before.name, "Before", "Draft"], rows, widths=["10%", "45%", "45%"])
    elif revision.examples:
        hidden = hidden_runs(ctx, [example.run_id for example in revision.examples])
        names = shown_ids(ctx, (example.run_id for example in revision.examples))
        rows = [
            [
                links.anchor(names[example.run_id], "trajectories", run=example.run_id),
                "hidden during its audit" if example.run_id in hidden else before.scale.show(example.value),
            ]
            for example in revision.examples
        ]
        text.table([f"Example {unit_name(ctx)}", f"People's score on {before.name}"], rows)
