"""Starting a pass, following it, and its settings."""

from functools import partial
from typing import Any

import streamlit as st

from core import jobs
from core.base.errors import InvalidError
from core.base.text import counted
from core.base.workspace import Context
from core.llm.models import Models
from core.mining.groups import awaits_reflection, list_groups
from core.mining.job import last_mining_job, mining_under_way, start_mining
from core.mining.post_mortems.estimating import estimate_pass
from core.mining.post_mortems.reading import unread
from core.mining.selection import mined_dimension, select_runs
from core.mining.settings import FEWEST_TOKENS, MOST_TOKENS, Mining
from core.runs.units import unit_name
from core.scoring.scales import CORRECTION, dimensions
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.session import decide, locked, reading

_REFRESH_S = 3
_SCHEDULES = {0: "Off", 1: "Every hour", 24: "Every day", 168: "Every week"}


def show_button() -> None:
    with reading() as ctx:
        busy = mining_under_way(ctx) is not None
    if st.button("Learn from failures", icon=":material/school:", type="primary", disabled=busy or locked()):
        decide(_start, "")


def show_progress() -> None:
    with reading() as ctx:
        job, ready = last_mining_job(ctx), Models.load(ctx).ready
        waiting = [group for group in list_groups(ctx) if awaits_reflection(group)]
        failed = jobs.failures(ctx, job.key, 1) if job and job.status == "done" else []
    if job and job.status in jobs.ACTIVE:
        st.fragment(_follow, run_every=_REFRESH_S)()
        return
    if waiting and not ready:
        why = "A model finds the cause of each failure. Without one, failures are only grouped by similarity."
        detail = text.joined([why, links.anchor("Set up a model", "judge", view="Models")], " ")
        text.answer(f"{counted(len(waiting), 'group waits', 'groups wait')} for a model", detail, "warn")
    elif errors := [group.error for group in waiting if group.error] + [one.message for one in failed]:
        text.answer(
            "The last pass did not finish", f"{errors[0]} Press “Learn from failures” to continue.", "warn"
        )
    with reading() as ctx:
        estimate = estimate_pass(ctx)
    if estimate and estimate.unread:
        text.note(f"The next pass: {estimate}")


def show_settings() -> None:
    with st.container(border=True, width=640):
        _ask_settings()


def _ask_settings() -> None:
    with reading() as ctx:
        now, unit = Mining.load(ctx), unit_name(ctx)
        names = [name for name in dimensions(ctx) if name != CORRECTION]
    schedules = {now.every_hours: f"Every {now.every_hours} hours"} | _SCHEDULES
    edit = Edit("mining")
    changes: dict[str, Any] = {
        "every_hours": edit.ask(
            st.selectbox,
            "Learn on a schedule",
            now.every_hours,
            options=sorted(schedules),
            format_func=schedules.__getitem__,
            help="A pass calls the model once for each new failure, and a few times for the causes.",
        ),
        "dimension": edit.ask(
            st.selectbox,
            "Mine the failures on",
            now.dimension if now.dimension in names else "",
            options=["", *names],
            format_func=lambda name: name or "The primary dimension",
        )
        or None,
    }
    # A threshold is on one dimension's scale, so another dimension starts without one.
    with reading() as ctx:
        dimension = mined_dimension(ctx, now.model_copy(update=changes))
    worse = "below" if dimension.scale.higher_is_better else "above"
    changes |= {
        "below": edit.ask(
            st.number_input,
            text.plain(f"A {unit} has failed when {dimension.name} is {worse}"),
            now.below if changes["dimension"] == now.dimension else None,
            name=f"below {changes['dimension']}",
            value=None,
            placeholder=f"The pass mark, {dimension.scale.pass_mark:g}",
        ),
        "latest": edit.ask(
            st.number_input,
            f"Failed {unit}s to look at, newest first",
            now.latest,
            min_value=2,
            max_value=5000,
        ),
        "tier": edit.ask(
            st.radio,
            "Model",
            now.tier,
            options=["strong", "cheap"],
            format_func=str.capitalize,
            horizontal=True,
        ),
        "record_tokens": edit.ask(
            st.number_input,
            "Most tokens that the model reads at once",
            now.record_tokens,
            min_value=FEWEST_TOKENS,
            max_value=MOST_TOKENS,
            step=1000,
            help="Lower it for a small model. A post-mortem says so if its run had to be shortened.",
        ),
    }
    if edit.submitted("Save", "admin"):
        edit.decide(partial(Mining.change, **changes), "The settings are saved.")


def _start(ctx: Context) -> None:
    if start_mining(ctx) is None:
        raise InvalidError(
            f"No {unit_name(ctx)} has a trusted score or a user's correction yet, "
            "so none is known to have failed."
        )


def _follow() -> None:
    with reading() as ctx:
        job, waiting = mining_under_way(ctx), len(unread(ctx, select_runs(ctx, Mining.load(ctx)).failed))
        reads = Models.load(ctx).ready
    if job is None:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        stage = (
            f"Writing post-mortems, with {counted(waiting, 'failure')} unread."
            if waiting and reads
            else "Finding the causes, and drafting remedies."
        )
        text.answer("Learning from failures", f"{stage} You can leave this page.")
        if st.button("Stop", key=f"stop {job.key}", disabled=locked()):
            decide(partial(jobs.cancel, key=job.key), "Stopped. What was mined so far is kept.")
