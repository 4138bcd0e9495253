"""The reviewer's screen: one run beside the form."""

from functools import partial
from itertools import takewhile

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import hidden_runs, reveal
from core.audits.forms import references
from core.audits.labels import Submission, submit
from core.audits.queue import Entry, Sheet, next_waiting, queue_of, sheet_of
from core.audits.store import Audit, get_audit, other_unit_note
from core.base.errors import ConflictError
from core.base.workspace import Context
from core.runs.blinding import blinded
from core.runs.bodies import get_row, get_run, load_runs
from core.runs.conversation import conversation_rows, new_steps
from core.runs.model import Run
from core.runs.units import is_joined_id, unit_name, unit_of
from core.scoring.counting import latest, scores_of
from core.scoring.scales import scale_of
from pages.audit.keyboard import Message, show_form
from pages.widgets import text
from pages.widgets.session import access, decide, locked, reading
from pages.widgets.trajectory.transcript import show_trajectory, transcript

LABEL, SUMMARY = "Label", "Summary"


def show_labelling(audit: Audit) -> None:
    with reading() as ctx:
        queue = _queue(ctx, audit)
        if not queue:
            _nothing_to_label(audit, ctx.actor)
            return
        if note := other_unit_note(audit, unit_name(ctx)):
            text.answer("", note, "warn")
        asked = st.query_params.get("item")
        entry = next((one for one in queue if str(one.item.position + 1) == asked), None) or next_waiting(
            queue
        )
        current = (entry, sheet_of(ctx, audit, entry)) if entry else None
        run, form = st.container(key="audit_screen").columns([3, 2], gap="medium")
        # The run comes first, so that the form never takes keys for a run that is not on screen yet.
        with run.container(gap="small"):
            if current:
                _show_run(ctx, *current)
            else:
                text.answer(
                    "Nothing more waits for you in this audit",
                    "You can still go back and correct a label. The summary shows other scores, so a "
                    "correction made after you open it is not blind.",
                    "good",
                )
    with form:
        show_form(queue, current, scope=_scope(audit), receive=partial(_receive, audit))


def _scope(audit: Audit) -> str:
    return f"{audit.key} {audit.drawn_at.timestamp()} {access().actor}"


def _queue(ctx: Context, audit: Audit) -> list[Entry]:
    return queue_of(ctx, audit, standing_in_for=st.query_params.get("for"))


def _receive(audit: Audit, message: Message) -> None:
    if message.scope != _scope(audit):
        raise ConflictError("That was typed under another name, and was not saved.")
    if message.action == "finish":
        st.query_params["view"] = SUMMARY
        return
    if message.action != "go" and message.item is not None:
        with access().write() as ctx:
            submit(
                ctx,
                message.item,
                Submission(message.values, message.action == "skip", message.note, message.id),
            )
    with reading() as ctx:
        queue = _queue(ctx, get_audit(ctx, audit.key))
    entries = {entry.item.key: entry for entry in queue}
    left = entries.get(message.item or 0)
    target = entries.get(message.target or 0) or next_waiting(queue, left.item.position if left else -1)
    # The URL names an item only away from the first that waits, which is where a reload resumes.
    if target is None or target is next_waiting(queue):
        st.query_params.pop("item", None)
    else:
        st.query_params["item"] = str(target.item.position + 1)


def _show_run(ctx: Context, entry: Entry, sheet: Sheet) -> None:
    run_id = entry.item.run_id
    run, shown_id = get_run(ctx, run_id), get_row(ctx, run_id).shown_id
    blind = sheet.blind or bool(hidden_runs(ctx, [run_id]))
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        badges = [text.badge("Blind", "info") if sheet.blind else text.badge("Not blind", "warn")]
        badges += [
            text.badge(name) for name in (sheet.form.rubric, entry.answer and entry.state.title()) if name
        ]
        text.html(
            '<div class="au-run">{}<span class="vl-note">{}</span></div>', text.joined(badges), shown_id
        )
        warning = (
            f"Your label for this {unit_of(run_id)} will be marked as not blind, "
            "and left out of trust and estimates."
        )
        if blind and st.button(
            "Reveal scores", type="tertiary", help=warning, key=f"reveal_{entry.item.key}", disabled=locked()
        ):
            decide(lambda ctx: reveal(ctx, run_id), "")
    # One slot whatever it holds, so that the steps below keep their place.
    with st.container(gap="small"):
        if not blind:
            _show_scores(ctx, entry)
        if documents := references(ctx, sheet.form):
            _show_folds([(f"Reference: {document.title}", document.text) for document in documents])
        if not is_joined_id(run_id):
            _show_earlier_turns(ctx, run)
    show_trajectory(run, key="audit_run", blind=blind)


def _show_earlier_turns(ctx: Context, run: Run) -> None:
    turns = conversation_rows(ctx, run.conversation_id, run.id) if run.conversation_id else []
    keys = [turn.key for turn in takewhile(lambda turn: turn.id != run.id, turns)]
    loaded = load_runs(ctx, keys)
    if earlier := [blinded(loaded[key]) for key in keys]:
        steps = transcript([node for added in new_steps(earlier) for node in added])
        _show_folds([("Earlier in this conversation", Markup('<div class="tj">{}</div>').format(steps))])


def _show_folds(folds: list[tuple[str, str]]) -> None:
    fold = Markup('<details><summary>{}</summary><div class="au-folded">{}</div></details>')
    text.html('<div class="au-documents">{}</div>', text.joined(fold.format(*one) for one in folds))


def _show_scores(ctx: Context, entry: Entry) -> None:
    rows = [
        [
            one.dimension,
            f"{one.source} {one.rater}",
            scale_of(ctx, one.dimension).show(one.value),
            one.reason or "",
        ]
        for one in latest(scores_of(ctx, [entry.item.run_id]))
        if one.step is None
    ]
    if rows:
        text.table(["Dimension", "Scored by", "Score", "Reason"], rows)
    else:
        text.note(f"This {unit_of(entry.item.run_id)} has no scores.")
    if entry.item.stratum:
        text.note(f"Drawn as: {entry.item.stratum}")


def _nothing_to_label(audit: Audit, actor: str) -> None:
    others = [name for name in audit.plan["reviewers"] if name != actor]
    text.answer(
        f"Nothing in this audit waits for {actor}",
        "If you are one of its reviewers, continue under that name."
        if others
        else "The summary has its results.",
    )
    for place, name in enumerate(others):
        with st.container(horizontal=True):
            st.button(
                text.plain(f"I am {name}"),
                key=f"be_{place}",
                on_click=st.session_state.update,
                args=[{"_reviewer": name, "_name": name}],
            )
            if st.button(text.plain(f"Stand in for {name}"), key=f"for_{place}", type="tertiary"):
                st.query_params["for"] = name
                st.rerun()
