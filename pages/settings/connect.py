"""Connecting an agent: a snippet to copy, and word of its first run."""

import streamlit as st

from core.base import snippets
from core.base.figures import moment
from core.base.text import counted
from core.runs.arrivals import newest_live_run
from core.runs.background import Tracing, count_background, count_set_aside
from core.team.sign_in import configured_sign_in
from pages.widgets import links, text
from pages.widgets.session import access, decide, locked, reading
from pages.widgets.visitor import server_url

_POLL_EVERY_S = 2


def show_connect() -> None:
    with reading() as ctx:
        waiting = newest_live_run(ctx) is None
    st.fragment(_show_status, run_every=_POLL_EVERY_S if waiting else None)()
    target = (server_url(), access().project)
    if keyed := configured_sign_in().method is not None:
        keys = links.anchor("Make a key", "settings", view="Keys")
        text.note(text.joined([keys, " first, and put it in the agent's VETLOOP_API_KEY."]))
    sdk, telemetry, http = st.tabs(["Python SDK", "OpenTelemetry", "HTTP"])
    with sdk:
        text.note("In your agent's environment, from a clone of Vetloop:")
        st.code("pip install ./sdk", "bash")
        st.code(snippets.python_snippet(*target), "python")
        text.note("If Vetloop is down, the agent goes on with its last known prompt, and runs wait on disk.")
    with telemetry:
        text.note(
            "For an agent that already has OpenInference or GenAI instrumentation. One trace is one run."
        )
        st.code(snippets.opentelemetry_snippet(*target, keyed=keyed), "bash")
    with http:
        text.note("From any language. Only the task is required.")
        st.code(snippets.curl_snippet(*target, keyed=keyed), "bash")
    _show_background()


def _show_background() -> None:
    with reading() as ctx:
        counts, aside = Tracing.load(ctx).count_background, count_set_aside(ctx)
    if not (counts or aside):
        return
    st.subheader("Background traces", anchor=False)
    meaning = "A background trace, such as a health check, has no model, tool or agent span."
    if counts:
        text.note(f"{meaning} In this project they count as runs.")
    else:
        listed = links.anchor(counted(aside, "such trace"), "trajectories", background=1)
        text.note(text.joined([f"{meaning} Lists, audits and figures leave out ", listed, "."]))
    label, done = (
        ("Set them aside", "Set aside.") if counts else ("Count them as runs", "They now count as runs.")
    )
    if st.button(label, disabled=locked("admin")):
        decide(lambda ctx: count_background(ctx, not counts), done)


def _show_status() -> None:
    with reading() as ctx:
        run = newest_live_run(ctx)
        only_set_aside = run is None and count_set_aside(ctx) > 0
    if only_set_aside:
        detail = "None has a model, tool or agent span. Turn on your framework's GenAI instrumentation."
        text.answer("Traces arrive, but none is an agent's run", detail, "warn")
        return
    if run is None:
        text.answer(
            "Waiting for the first run", "Run a snippet below. This box changes when it arrives.", "warn"
        )
        return
    detail = text.joined(
        [
            f"The latest began on {moment(run.started_at)} UTC: ",
            links.anchor(run.task or run.id, "trajectories", run=run.id),
        ]
    )
    text.answer("Your agent is connected: its first run has arrived", detail, "good")
