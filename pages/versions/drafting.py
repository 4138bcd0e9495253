"""The draft: its pending changes, their release, and what is approved but left out."""

from itertools import islice

import streamlit as st

from core.base.text import counted, opening
from core.base.validation import validated
from core.base.workspace import Context
from core.policies import draft
from core.policies.changes import Member
from core.policies.draft import Draft
from core.policies.joint_trials import by_joint_trial
from core.policies.rollouts import steering, store
from core.policies.rollouts.plan import Plan, read_shares
from core.policies.rollouts.store import Rollout
from core.policies.taken_back import taken_back
from core.runs.units import unit_name
from pages.versions.adjustments import show_adjustments
from pages.versions.changes import show_changes, title
from pages.versions.editor import edit_policy
from pages.versions.planning import ask_for_plan
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.session import attempt, decide, locked, reading, refuse
from pages.widgets.trials.card import start_trial

_MOST_OFFERED = 500


def show_draft() -> None:
    with reading() as ctx:
        current, left_out, label = draft.read(ctx), draft.left_out(ctx), draft.next_label(ctx)
        last = next(iter(store.recent(ctx, limit=1)), None)
    seen = last_shown("draft stamp", current.stamp)
    # The editor runs first, so that a release knows of text that is not saved.
    above, below = st.container(), st.container()
    with below:
        text.heading("Edit the draft")
        with st.container(border=True):
            unsaved = edit_policy(current)
    with above:
        _show_pending(current, last)
        # A click on a draft that someone else has just emptied still gets its answer.
        if current.changes or _releasing():
            _release(current, seen, label, last, unsaved=unsaved)
        if left_out:
            _put_back(left_out)
        show_adjustments()


def _mention_rollout(running: Rollout) -> None:
    detail = "Its changes are not listed here, and the draft cannot be released until it ends."
    see = links.anchor("See the rollout", "versions", view="Rollout")
    headline = f"{running.label} is rolling out to {running.share * 100:g}% of traffic"
    text.answer(headline, text.joined([detail, see], " "), "warn")


def _show_pending(current: Draft, last: Rollout | None) -> None:
    with reading() as ctx:
        undone = taken_back(ctx).among(current.changes) if current.changes else {}
        joint = by_joint_trial(ctx, (swap.member.revision_key for swap in current.changes.swaps))
    serving = f"The agent gets {current.live.label}" if current.live else "The agent runs without guidance"
    if last and last.state == "running":
        _mention_rollout(last)
        serving = (
            f"The rest of the traffic {f'gets {current.live.label}' if current.live else 'has no guidance'}"
        )
    if current.changes:
        text.answer(f"{counted(len(current.changes), 'change')} to release", f"{serving} until then.")
        show_changes(current.changes)
        for trial, keys in joint.items():
            text.note(
                f"{counted(len(keys), 'change')} here passed trial {trial} only together with its other "
                "changes. What is released without those is marked as untested."
            )
        start_trial([], "draft", draft=True)
        if undone:
            which = counted(len(undone), "change here was", "changes here were")
            labels = ", ".join(sorted(set(undone.values())))
            text.answer(f"{which} rolled back before", f"Exactly the same was in {labels}.", "warn")
    else:
        text.answer(
            "Nothing to release", f"{serving}. Edit the draft below, or approve an experience.", "muted"
        )
        links.link("Review experiences", "experiences")


def _releasing() -> bool:
    return any(st.session_state.get(key) for key in ("release draft", "roll out draft"))


def _release(current: Draft, seen: str, next_label: str, last: Rollout | None, *, unsaved: bool) -> None:
    names = {edit.id: title(edit) for edit in current.changes.edits}
    names |= {swap.id: _name(swap.member) for swap in current.changes.swaps[:_MOST_OFFERED]}
    offered = last_shown("draft changes", names)
    if _releasing():
        # A choice that vanished from the options would read as "all of them".
        names = offered | names
    busy = last is not None and last.state == "running"
    with reading() as ctx:
        unit = unit_name(ctx)
    with st.form("release", enter_to_submit=False):
        which, why, labelled = st.columns([3, 4, 1.5])
        chosen = which.multiselect(
            "Changes", names, format_func=names.__getitem__, placeholder="All of them", key="release only"
        )
        reason = why.text_input(
            "Reason", placeholder="Required. Kept in the history", key=f"release reason {next_label}"
        )
        label = labelled.text_input(
            "Label", placeholder=next_label, key=f"release label {next_label}"
        ).strip()
        with st.expander("Stages and guardrails of the rollout"):
            fields = ask_for_plan(last.plan if last else Plan(), unit)
        text.note(
            "Roll out starts with a share of traffic, and rolls back by itself if that does worse. "
            "Release gives it to all traffic at once."
        )
        with st.container(horizontal=True):
            barred = locked() or (busy and not _releasing())
            roll_out = st.form_submit_button(
                "Roll out",
                type="primary",
                key="roll out draft",
                disabled=barred,
            )
            release = st.form_submit_button("Release", key="release draft", disabled=barred)
            discard = st.form_submit_button("Discard chosen", disabled=locked())

        def start(ctx: Context) -> Rollout:
            plan = validated(Plan, fields | {"shares": read_shares(fields["shares"])})
            return steering.start(ctx, reason, plan, only=chosen or None, label=label or None, seen=seen)

        if unsaved and (roll_out or release):
            refuse(
                "The editor below has changes that are not saved. Save them to the draft, or discard them."
            )
        elif roll_out and (started := attempt(start, "The rollout has begun.")):
            links.go("versions", view="Rollout", rollout=started.label)
        elif release:
            decide(
                lambda ctx: draft.release(ctx, reason, only=chosen or None, label=label or None, seen=seen),
                "Released. The agent gets the new version from now on.",
            )
        if discard and chosen:
            decide(lambda ctx: draft.discard(ctx, chosen, seen=seen), "Discarded.")
        elif discard:
            refuse("Choose the changes to discard first.")


def _put_back(left_out: list[Member]) -> None:
    names = {member.revision_key: _name(member) for member in left_out}
    shown = last_shown("left out", names)
    # A click means what was listed, not what has been left out since.
    names = dict(islice((shown if st.session_state.get("put into draft") else names).items(), _MOST_OFFERED))
    with st.expander(f"Approved, but left out ({len(left_out):,})"), st.form("put back", border=False):
        text.note("A discard or a rollback left these outside the live version and the draft.")
        chosen = st.multiselect(
            "Experiences",
            names,
            format_func=names.__getitem__,
            placeholder="All of them",
            key="put back only",
        )
        if st.form_submit_button("Put into the draft", key="put into draft", disabled=locked()):
            keys = chosen or [*shown]
            decide(lambda ctx: draft.put_back(ctx, keys), "Put into the draft.")


def _name(member: Member) -> str:
    return f"{opening(member.title, 60)} ({member.proposal_id}{', untested' * member.untested})"
