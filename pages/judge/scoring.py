"""Where the judge stands, and the ways to put it to work."""

from functools import partial
from typing import Literal

import streamlit as st

from core.audits.trust import standing
from core.base.figures import interval, number
from core.base.text import counted
from core.base.workspace import Context
from core.jobs import ACTIVE, list_jobs
from core.judging.batches import MOST_RUNS, Batch, Selection, plan_batch
from core.judging.job import SCORING, start_scoring
from core.judging.judges import Judge, Panel, used_judges
from core.judging.share import JudgeShare, set_share
from core.llm.models import Model
from core.runs.search import facet_values
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension
from core.scoring.series import all_series
from pages.judge.setup import panel_or_steps
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.editing import Edit
from pages.widgets.session import access, attempt, locked, reading
from pages.widgets.trust import trust_badge

_LABELS_RESCORED = 1000
_VERSIONS_SHOWN = 6


def show_scoring() -> None:
    with reading() as ctx:
        if panel := panel_or_steps(ctx):
            _show_actions(ctx, panel)
        _show_versions(ctx, panel)


def _show_actions(ctx: Context, panel: Panel) -> None:
    labelled = plan_batch(ctx, Selection(labelled=True, last=_LABELS_RESCORED))
    for judge in panel.judges.values():
        _show_standing(ctx, judge)
    if any(job.status in ACTIVE and job.kind == SCORING.name for job in list_jobs(ctx)):
        text.html("The judge is scoring now. {}", links.anchor("Follow its job.", "judge", view="Jobs"))
    warnings, unit = st.container(), labelled.unit
    first, second, third = st.columns(3, border=True)
    with first:
        text.heading("Earn trust")
        text.note(f"Score the {unit}s that people have labelled, to see how well the judge agrees with them.")
        _offer(labelled, f"labelled {unit}", primary=True)
        if not (labelled.run_keys or labelled.already_scored):
            links.link(f"Label {unit}s in an audit", "audit")
    with second:
        text.heading(f"Score the latest {unit}s")
        left, right = st.columns(2)
        last = left.number_input("How many", 1, MOST_RUNS, 200, step=100)
        version = right.selectbox("Version", facet_values(ctx, "version"), None, placeholder="Any")
        latest = plan_batch(ctx, Selection(last=last, version=version))
        _offer(latest, unit, primary=not labelled.run_keys)
    with third:
        _show_share(JudgeShare.load(ctx).share, unit)
    with warnings:
        for warning in dict.fromkeys(labelled.warnings + latest.warnings):
            text.html('<div class="vl-judge-warning">{}{}</div>', text.badge("Warning", "warn"), warning)


def _show_standing(ctx: Context, judge: Judge) -> None:
    primary = judge.rubric.rubric.primary
    found = standing(ctx, judge.name, primary)
    models = judge.screener.label + (
        f", and {judge.strong.label} when the first is unsure" if judge.strong else ""
    )
    made = f"It scores by {judge.rubric.label} with {models}."
    if found.trust == "trusted":
        text.answer(f"{judge.name} is trusted on {primary}", f"{made} {found.reason}", "good")
    elif found.trust == "distrusted":
        improve = links.anchor("Draft a better one.", "judge", view="Improve")
        detail = text.joined([made, found.reason, improve], " ")
        text.answer(f"{judge.name} is not trusted on {primary}", detail, "bad")
    else:
        why = (
            f"{found.reason} {found.next_step}"
            if found.evidence.pairs
            else "Until it is trusted, its scores are shown but decide nothing automatically."
        )
        text.answer(f"{judge.name} has yet to earn trust on {primary}", f"{why} {made}", "warn")


def _offer(batch: Batch, noun: str, *, primary: bool) -> None:
    text.paragraph(batch.cost.worded(batch.unit) if batch.run_keys else "Nothing to score.")
    if batch.skipped:
        text.note(batch.skipped)
    label = f"Score {counted(len(batch.run_keys), noun)}"
    # Runs may have arrived since. The click pays for those whose number and cost were on the button.
    shown = last_shown(f"batch of {noun}s in {access().project}", batch)
    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    pressed = batch.run_keys and st.button(label, key=noun, type=kind, disabled=locked())
    asked = shown if shown.selection == batch.selection else batch
    if pressed and attempt(partial(start_scoring, batch=asked)) is not None:
        links.go("judge", view="Jobs")


def _show_share(share: float, unit: str) -> None:
    text.heading(f"Score new {unit}s as they arrive")
    end = "a run's last step" if unit == "run" else "a conversation has ended"
    text.note(f"While the server is up, the judge scores this share, some minutes after {end}.")
    edit, label = Edit("judge share"), f"Share of new {unit}s (%), or 0 for none"
    percent = edit.ask(
        st.number_input,
        label,
        round(share * 100.0, 10),
        min_value=0.0,
        max_value=100.0,
        step=5.0,
        format="%g",
    )
    if edit.submitted("Save", "admin", primary=False):
        edit.decide(lambda ctx: set_share(ctx, percent / 100), "Saved.")


def _show_versions(ctx: Context, panel: Panel | None) -> None:
    primary = primary_dimension(ctx).name
    own = {row.name: row for row in used_judges(ctx)}
    in_use = {judge.name for judge in panel.judges.values()} if panel else set()
    # Each judge once: on the project's primary dimension if it scores that, and else on its first.
    scored = [series for series in all_series(ctx) if series.source == "judge"]
    shown = {series.judge: series.dimension for series in reversed(scored)}
    shown |= {series.judge: primary for series in scored if series.dimension == primary}
    rows = []
    for name, dimension in list(shown.items())[:_VERSIONS_SHOWN]:
        found, recipe = standing(ctx, name, dimension), own[name].recipe if name in own else None
        kappa = found.evidence.agreement.kappa
        link = links.anchor(name or "unnamed", "calibration", judge=name, dimension=dimension)
        rows.append(
            [
                text.joined([link, text.badge("in use", "info") if name in in_use else ""], " "),
                recipe["rubric"] if recipe else "imported scores",
                ", ".join(Model(**model).label for model in recipe["models"]) if recipe else "",
                dimension,
                "unknown" if kappa.value is None else f"{number(kappa.value)} ({interval(kappa, number)})",
                f"{kappa.n:,}",
                trust_badge(found.trust),
            ]
        )
    if rows:
        text.heading(f"Judges that have scored {unit_name(ctx)}s")
        text.table(
            ["Judge", "Made from", "Models", "Dimension", "Agreement (kappa)", "Labels", "Trust"], rows
        )
