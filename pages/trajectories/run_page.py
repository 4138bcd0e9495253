"""One run: what it was and how it ended, over the view that the URL names."""

from collections import Counter
from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown, reveal
from core.base.figures import dollars, moment, seconds
from core.base.text import counted
from core.runs.bodies import to_json
from core.runs.folding import told_and_folded
from core.runs.signals import Signal
from core.trajectories.conversation_review import review_conversation
from core.trajectories.run_review import OpenRun, open_run
from pages.trajectories import badges
from pages.trajectories.comparison import show_comparison
from pages.trajectories.conversation import show_turns
from pages.trajectories.graph import show_graph
from pages.trajectories.new_case import show_new_case
from pages.trajectories.post_mortem import show_post_mortem
from pages.trajectories.run_list import way_back
from pages.trajectories.scores import show_scores
from pages.trajectories.step_view import show_steps
from pages.trajectories.surface import anchor, surface, url
from pages.widgets import links, text
from pages.widgets.session import access, decide, locked, reading
from pages.widgets.text import badge, joined
from pages.widgets.trajectory.transcript import story, task_and_answer
from pages.widgets.trajectory.values import Values

_RECORD_ROOM = 100_000


def show_run(run_id: str) -> None:
    with reading() as ctx:
        opened = open_run(ctx, run_id)
    note_shown(access(), [run_id])
    views = _views(opened)
    only_decisions = opened.tree and all(node.step.candidates for node in opened.tree)
    usual = "graph" if only_decisions and "step" not in st.query_params else "steps"
    if opened.listed.row.turns and not {"step", "find"} & {*st.query_params}:
        usual = "conversation"
    if opened.post_mortem and opened.post_mortem.step:
        usual = "steps"
    view = st.query_params.get("view", "compare" if "other" in st.query_params else usual)
    view = view if view in views else usual
    tabs = (
        anchor(label, "tj-current" if name == view else "", run=run_id, view=name)
        for name, (label, _) in views.items()
    )
    top = way_back(run_id) + _heading(opened)
    if view != "conversation" or not opened.listed.row.turns:  # There they would only repeat its ends.
        top += task_and_answer(opened.run)
    surface(
        Markup('<div class="tj-top">{}<nav class="tj-tabs">{}</nav></div>').format(top, joined(tabs)), "run"
    )
    if trimming := opened.run.steps_trimmed:
        text.answer(
            "What this run's steps said is gone",
            f"Retention trimmed it on {moment(trimming.at)} UTC. It still counts in figures, but is not"
            " judged or mined.",
        )
    if opened.hidden:
        _offer_to_reveal(run_id, opened.yardstick.unit)
    if opened.post_mortem and view in ("steps", "transcript", "conversation"):
        show_post_mortem(opened, opened.post_mortem)
    views[view][1](opened)


def _views(opened: OpenRun) -> dict[str, tuple[str, Callable[[OpenRun], None]]]:
    views: dict[str, tuple[str, Callable[[OpenRun], None]]] = {"steps": ("Steps", show_steps)}
    if opened.tree:
        views["transcript"] = "Transcript", _show_transcript
    if any(node.step.candidates for node in opened.tree):
        views["graph"] = "Decision graph", show_graph
    if opened.run.conversation_id:
        turns = {"conversation": ("Conversation", _show_conversation)}
        views = turns | views if opened.listed.row.turns else views | turns
    if opened.same_task or "other" in st.query_params:
        views["compare"] = "Side by side", show_comparison
    return views | {"record": ("Record", _show_record), "case": ("Make a case", show_new_case)}


def _show_conversation(opened: OpenRun) -> None:
    whole = bool(opened.listed.row.turns)
    with reading() as ctx:
        turns = review_conversation(ctx, str(opened.run.conversation_id), None if whole else opened.id)
    reading_column, side = st.columns([77, 23])
    with reading_column:
        show_turns(turns, opened.id)
    with side:
        if whole:
            show_scores(opened, None)
        else:
            links.link("Open the whole conversation", "trajectories", conversation=turns.id)


def _show_transcript(opened: OpenRun) -> None:
    surface(_column(story(*told_and_folded(opened.run))), "transcript")


def _column(content: Markup) -> Markup:
    return Markup('<div class="tj-column">{}</div>').format(content)


def _heading(opened: OpenRun) -> Markup:
    run, row = opened.run, opened.listed.row
    tokens = sum(
        (node.step.input_tokens or 0) + (node.step.output_tokens or 0)
        for node in opened.tree
        if node.step.kind != "span"
    )
    facts = [
        run.version and Markup("version {}").format(anchor(badges.short(run.version), version=run.version)),
        run.task_type and anchor(badges.short(run.task_type), task_type=run.task_type),
        run.model and run.model != run.version and anchor(badges.short(run.model), model=run.model),
        run.tenant and Markup("tenant {}").format(anchor(badges.short(run.tenant), tenant=run.tenant)),
        run.user and Markup("user {}").format(anchor(badges.short(run.user), user=run.user)),
        f"{moment(row.started_at)} UTC",
        row.turns and counted(row.turns, "turn"),
        counted(row.step_count, "step"),
        run.duration_s and seconds(run.duration_s),
        tokens and counted(tokens, "token"),
        run.cost_usd and dollars(run.cost_usd) + " (estimate from list prices)" * bool(run.cost_is_estimate),
        opened.guidance and _guidance(opened),
    ]
    labels = [badge("Trial", "info")] if run.origin == "trial" else []
    labels += [badge("Background trace")] if row.set_aside is not None else []
    labels += [badge("Explored", "info")] if run.explored else []
    return Markup(
        '<div class="tj-title"><h1 title="{}">{} {}</h1><span title="{}">{}</span>{}</div>'
        '<div class="vl-note tj-facts">{}</div>'
    ).format(
        opened.id,
        opened.yardstick.unit.capitalize(),
        badges.short(row.conversation_id if row.turns else opened.id, 40),
        badges.outcome_source(opened.yardstick),
        badges.outcome_badge(opened.listed, opened.yardstick),
        joined([*labels, *map(badges.feedback_badge, opened.listed.feedback), *_signal_links(opened)]),
        joined(filter(None, facts), " · "),
    )


def _guidance(opened: OpenRun) -> Markup:
    call = Markup('<span class="tj-code" title="{}">{}</span>')
    ids = joined((call.format(one, badges.short(one, 16)) for one in opened.guidance), ", ")
    given = dict.fromkeys(one.id for some in opened.guidance.values() for one in some)
    shown = joined((links.to_proposal(one, one) for one in given), ", ")
    return Markup("guidance {}").format(ids) + (Markup(", which gave {}").format(shown) if given else "")


def _signal_links(opened: OpenRun) -> list[Markup]:
    """A link for each kind of signal in the run, leading to the first step that shows it."""
    first: dict[str, tuple[str | None, Signal]] = {}
    times: Counter[str] = Counter()
    for ref, signals in opened.signals.items():
        for signal in signals:
            first.setdefault(signal.name, (ref, signal))
            times[signal.name] += 1
    link = Markup('<a href="{}" title="{}">{}</a>')
    return [
        link.format(url(run=opened.id, step=ref), signal.why, badges.signal_badge(name, times[name]))
        for name, (ref, signal) in first.items()
    ]


def _offer_to_reveal(run_id: str, unit: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.answer(
            f"This {unit} waits for your score in an audit",
            "Its scores and raw extras are hidden until then. Once you see them, your label is not blind.",
        )
        links.link("Go to the audit", "audit")
        if st.button("Reveal", f"reveal {run_id}", icon=":material/visibility:", disabled=locked()):
            decide(lambda ctx: reveal(ctx, run_id), "Revealed. Your label on it will not count as blind.")


def _show_record(opened: OpenRun) -> None:
    fields = opened.run.model_dump(mode="json", exclude_none=True, exclude={"steps", "task", "output"})
    surface(_column(Values(_RECORD_ROOM).fields(fields)), "record")
    st.download_button(
        "Download the run",
        lambda: to_json(opened.run),
        "run.json",
        icon=":material/download:",
        on_click="ignore",
    )
