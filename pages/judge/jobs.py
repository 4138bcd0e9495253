"""Jobs: their progress and errors, and the buttons that cancel and retry them."""

from functools import partial

import streamlit as st
from markupsafe import Markup

from core import jobs
from core.audits.blindness import hidden_runs
from core.base.figures import moment
from core.base.text import counted
from core.base.workspace import Context
from core.jobs import Job
from core.runs.bodies import shown_ids
from core.runs.units import unit_name
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading

_TONES: dict[str, text.Tone] = {"queued": "muted", "running": "info", "done": "good", "stopped": "bad"}
_BAR = Markup(
    '<div class="vl-job-bar" role="progressbar" aria-valuenow="{0}" aria-valuemax="{1}" aria-label="{4}">'
    '<i class="vl-info" style="width: {2:.1%}"></i><i class="vl-bad" style="width: {3:.1%}"></i></div>'
)
_REFRESH_S = 1.5


def show_jobs() -> None:
    with reading() as ctx:
        changing = any(map(jobs.may_change, jobs.list_jobs(ctx)))
    st.fragment(_show_list, run_every=_REFRESH_S if changing else None)(changing)


def follow_job(key: int) -> None:
    """Show one job's card, and keep it up to date. The page is drawn again when the job ends."""

    def show(was_busy: bool) -> None:
        with reading() as ctx:
            job = jobs.get_job(ctx, key)
            if was_busy != (job.status in jobs.ACTIVE):
                st.rerun()
            _show_job(ctx, job)

    with reading() as ctx:
        job = jobs.get_job(ctx, key)
    st.fragment(show, run_every=_REFRESH_S if jobs.may_change(job) else None)(job.status in jobs.ACTIVE)


def _show_list(was_changing: bool) -> None:
    with reading() as ctx:
        listed, failed = jobs.list_jobs(ctx), jobs.failed_jobs(ctx)
        busy = sum(job.status in jobs.ACTIVE for job in listed)
        if was_changing != any(map(jobs.may_change, listed)):
            st.rerun()
        unit = unit_name(ctx)
        if not listed:
            text.empty(
                "No jobs yet", f"Scoring a batch of {unit}s starts one. It goes on if you close this page."
            )
            text.html("{}", links.anchor(f"Score {unit}s", "judge", view="Scoring"))
            return
        if busy:
            text.answer(
                f"{counted(busy, 'job')} under way", "You can leave this page. Jobs survive a restart too."
            )
        elif failed:
            detail = f"Retrying or resuming a job works only on the {unit}s that it has not done yet."
            text.answer(f"{counted(len(failed), 'job')} left {unit}s undone", detail, "warn")
        else:
            text.answer("No job is waiting", tone="good")
        for job in {job.key: job for job in [*listed, *failed]}.values():
            _show_job(ctx, job)


def _show_job(ctx: Context, job: Job) -> None:
    with st.container(border=True, key=f"job {job.key}"):
        facts, buttons = st.columns([4, 1], vertical_alignment="center")
        with facts:
            _show_progress(job)
        with buttons, st.container(horizontal=True, horizontal_alignment="right"):
            _show_buttons(job)
        if job.failed:
            details = st.expander("Failures", key=f"failures {job.key}", on_change="rerun")
            if details.open:
                with details:
                    _show_failures(ctx, job)


def _show_progress(job: Job) -> None:
    tone = "warn" if job.status == "done" and job.failed else _TONES.get(job.status, "muted")
    unit = jobs.unit_of_job(job)
    counts = f"{job.done:,} of {counted(job.total, unit)} done" + f", {job.failed:,} failed" * bool(
        job.failed
    )
    total = job.total or 1
    text.html(
        '<div class="vl-job"><div><b>{}</b>{}</div>{}<span class="vl-note">{}</span>'
        '<div class="vl-job-error">{}</div></div>',
        job.title,
        text.badge(job.status, tone),
        _BAR.format(job.done, job.total, job.done / total, job.failed / total, f"{unit.title()}s"),
        f"{counts} · job {job.key}, started {moment(job.created_at)} UTC by {job.created_by}",
        job.error or jobs.waiting_for(job) or job.error_kind,
    )


def _show_buttons(job: Job) -> None:
    if job.status not in jobs.ACTIVE and job.done < job.total:
        label = "Retry" if job.status == "done" else "Resume"
        if st.button(label, key=f"retry {job.key} {job.workflow_id}", disabled=locked()):
            decide(partial(jobs.retry, key=job.key), f"Job {job.key} has resumed.")
    if job.status != "cancelled" and job.done < job.total:
        label = "Cancel" if job.status in jobs.ACTIVE else "Give up"
        if st.button(label, key=f"cancel {job.key} {job.workflow_id}", type="tertiary", disabled=locked()):
            decide(partial(jobs.cancel, key=job.key), f"Job {job.key} is cancelled.")


def _show_failures(ctx: Context, job: Job) -> None:
    failures = jobs.failures(ctx, job.key)
    # A malformed answer may still give away what the judge thought.
    hidden = hidden_runs(ctx, [failure.run_id for failure in failures])
    unit, names = jobs.unit_of_job(job), shown_ids(ctx, (failure.run_id for failure in failures))
    rows = [
        [
            text.joined(
                [
                    links.anchor(names[failure.run_id], "trajectories", run=failure.run_id),
                    f" and {failure.more_runs:,} more" * bool(failure.more_runs),
                ]
            ),
            text.badge(failure.kind, "bad"),
            f"Hidden until you have scored this {unit} in its audit."
            if failure.run_id in hidden
            else failure.message,
        ]
        for failure in failures
    ]
    text.table([unit.title(), "Failure", "Detail"], rows)
    if (shown := sum(1 + failure.more_runs for failure in failures)) < job.failed:
        text.note(f"{shown:,} of {job.failed:,} are shown.")
