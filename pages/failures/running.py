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
from core.mining.settings import Mining
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension
from pages.widgets import links, text
from pages.widgets.session import decide, locked, project_unit, reading

_REFRESH_S = 1.5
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
    elif waiting and not ready:
        unit = project_unit()
        why = f"A model finds the cause and drafts advice. Without one, read the {unit}s and write your own."
        detail = text.joined([why, links.anchor("Set up a model", "judge", view="Models")], " ")
        text.answer(f"{counted(len(waiting), 'group waits', 'groups wait')} for a model", detail, "warn")
    elif errors := [group.error for group in waiting if group.error] + [one.message for one in failed]:
        text.answer("The last pass did not finish", f"{errors[0]} Learn again to go on from there.", "warn")


def show_settings() -> None:
    with reading() as ctx:
        now, dimension, unit = Mining.load(ctx), primary_dimension(ctx), unit_name(ctx)
    worse = "below" if dimension.scale.higher_is_better else "above"
    schedules = {now.every_hours: f"Every {now.every_hours} hours"} | _SCHEDULES
    hours = sorted(schedules)
    with st.form("mining", width=640):
        changes: dict[str, Any] = {
            "every_hours": st.selectbox(
                "Learn on a schedule",
                hours,
                hours.index(now.every_hours),
                format_func=schedules.__getitem__,
                help="A pass calls the model once for each group that is new, corrected or twice as large.",
            ),
            "below": st.number_input(
                text.plain(f"A {unit} has failed when {dimension.name} is {worse}"),
                value=now.below,
                placeholder=f"The pass mark, {dimension.scale.pass_mark:g}",
            ),
            "latest": st.number_input(f"Failed {unit}s to look at, newest first", 2, 5000, now.latest),
            "tier": st.radio(
                "Model", ["strong", "cheap"], int(now.tier == "cheap"), str.capitalize, horizontal=True
            ),
            "record_tokens": st.number_input(
                f"Most tokens of {unit}s in one reflection",
                200,
                100_000,
                now.record_tokens,
                step=100,
                help="Lower it for a small or slow model. Failing steps are kept first.",
            ),
        }
        if st.form_submit_button("Save", disabled=locked("admin")):
            decide(partial(Mining.change, **changes), "The settings are saved.")


def _start(ctx: Context) -> None:
    if start_mining(ctx) is None:
        raise InvalidError(
            f"No {unit_name(ctx)} has a trusted score or a user's correction yet, "
            "so none is known to have failed."
        )


def _follow() -> None:
    with reading() as ctx:
        job, waiting = mining_under_way(ctx), sum(map(awaits_reflection, list_groups(ctx)))
    if job is None:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        stage = (
            f"Reflecting, with {counted(waiting, 'group')} to go."
            if waiting
            else "Grouping the latest failures."
        )
        text.answer("Learning from failures", f"{stage} You can leave this page.")
        if st.button("Stop", disabled=locked()):
            decide(partial(jobs.cancel, key=job.key), "Stopped. What was mined so far is kept.")
