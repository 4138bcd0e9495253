"""The reviewer's screen: one run beside the form."""

from functools import partial
from itertools import takewhile

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import hidden_runs, reveal
from core.audits.forms import references
from core.audits.holds import HELD_MINUTES
from core.audits.labels import Submission, submit
from core.audits.queue import Entry, Place, Seat, Sheet, open_place, sheet_of, take_over, take_place
from core.audits.store import Audit, get_audit, get_item, other_unit_note
from core.base.errors import ConflictError, VetloopError
from core.base.text import counted
from core.base.workspace import Context
from core.runs.blinding import blinded
from core.runs.bodies import get_row, get_run, load_runs
from core.runs.conversation import conversation_rows, new_steps
from core.runs.model import Run
from core.runs.units import is_joined_id, unit_name, unit_of
from core.scoring.counting import latest, scores_of
from core.scoring.scales import scale_of
from pages.audit.keyboard import Message, browser_id, show_form
from pages.widgets import text
from pages.widgets.session import access, announce, decide, locked, reading
from pages.widgets.trajectory.transcript import show_trajectory, transcript

LABEL, SUMMARY = "Label", "Summary"


def show_labelling(audit: Audit) -> None:
    seat = Seat(audit.key, browser_id(), st.query_params.get("for"))
    asked = st.query_params.get("item", "")[:9]
    place = open_place(access(), seat, position=int(asked) - 1 if asked.isdecimal() else None)
    if not (place.queue or place.open_elsewhere):
        _nothing_to_label(audit, access().actor)
        return
    with reading() as ctx:
        if note := other_unit_note(audit, unit_name(ctx)):
            text.answer("", note, "warn")
        sheet = sheet_of(ctx, audit, place.current) if place.current else None
        run, form = st.container(key="audit_screen").columns([3, 2], gap="medium")
        # The run comes first, so that the form never takes keys for a run that is not on screen yet.
        with run.container(gap="small"):
            if place.current and sheet:
                _show_run(ctx, place.current, sheet)
            elif place.open_elsewhere:
                _offer_taking_over(place, seat)
            else:
                text.answer(
                    "You have nothing more to label in this audit",
                    "You can still go back and correct a label. The summary shows other scores, so a "
                    "correction made after you open it is not blind.",
                    "good",
                )
    with form:
        show_form(place, sheet, scope=_scope(audit), receive=partial(_receive, audit, seat))


def _offer_taking_over(place: Place, seat: Seat) -> None:
    names = sorted({name for entry in place.open_elsewhere for name in entry.open_with})
    who = " and ".join(f"{name} in another browser" if name == access().actor else name for name in names)
    text.answer(
        f"The rest is being labelled by {who}",
        f"That is {counted(len(place.open_elsewhere), place.audit.unit)}. An item that someone leaves "
        f"unanswered is offered again {HELD_MINUTES} minutes after they opened it. If you take one over "
        "now and they answer it too, both labels are kept.",
    )
    with st.container(horizontal=True):
        st.button("Check again", type="primary")
        if st.button("Take one over"):
            decide(lambda ctx: take_over(ctx, seat), "")


def _scope(audit: Audit) -> str:
    return f"{audit.key} {audit.drawn_at.timestamp()} {access().actor}"


def _receive(audit: Audit, seat: Seat, message: Message) -> None:
    if message.scope != _scope(audit):
        raise ConflictError("That was typed under another name, and was not saved.")
    if message.action == "finish":
        st.query_params["view"] = SUMMARY
        return
    try:
        with access().write() as ctx:
            if message.action != "go" and message.item is not None:
                skipped = message.action == "skip"
                submit(
                    ctx,
                    message.item,
                    Submission(message.values, skipped, message.note, message.id, message.replaces),
                )
            left, target = _position(ctx, message.item), _position(ctx, message.target)
            entry = take_place(ctx, seat, position=target, after=left).current
    except VetloopError as refusal:
        _stay_at(message, audit, refusal)
        raise
    # An item that waits needs no place in the URL, since a reload resumes at the one that is held.
    if entry and entry.answer:
        st.query_params["item"] = str(entry.item.position + 1)
    else:
        st.query_params.pop("item", None)


def _stay_at(message: Message, audit: Audit, refusal: VetloopError) -> None:
    """Keep a refused item on screen with what was typed, or say that it is lost if the form is gone."""
    with reading() as ctx:
        if get_audit(ctx, audit.key).closed_at:
            announce(f"Your last answer was not saved. {refusal}")
        elif (position := _position(ctx, message.item)) is not None:
            st.query_params["item"] = str(position + 1)


def _position(ctx: Context, item_key: int | None) -> int | None:
    return None if item_key is None else get_item(ctx, item_key)[1].position


def _show_run(ctx: Context, entry: Entry, sheet: Sheet) -> None:
    run_id = entry.item.run_id
    run, shown_id = get_run(ctx, run_id), get_row(ctx, run_id).shown_id
    blind = sheet.blind or bool(hidden_runs(ctx, [run_id]))
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        badges = [text.badge("Blind", "info") if sheet.blind else text.badge("Not blind", "warn")]
        badges += [text.badge(sheet.form.rubric)] if sheet.form.rubric else []
        text.html(
            '<div class="au-run">{}<span class="vl-note">{}</span></div>', text.joined(badges), shown_id
        )
        warning = (
            f"Your label for this {unit_of(run_id)} will be marked as not blind, "
            "and will not be used for the judge's trust or the true rate."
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
        text.note(f"It was drawn from this group: {entry.item.stratum}.")


def _nothing_to_label(audit: Audit, actor: str) -> None:
    others = [name for name in audit.plan["reviewers"] if name != actor]
    text.answer(
        f"This audit has nothing for {actor} to label",
        "If you are one of its reviewers, continue under that name. You can also label in a reviewer's place."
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
