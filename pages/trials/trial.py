"""One trial: how far it has come, or what it found."""

import streamlit as st

from core.base.errors import NotFoundError
from core.base.figures import moment
from core.base.text import as_text, counted, opening
from core.gate import trials
from core.trials import opening as trial_opening
from core.trials import store, wording
from core.trials.model import Trial, Tried
from pages.trials.result import show_result
from pages.trials.scoring import show_blind_scoring
from pages.widgets import links, text
from pages.widgets.session import access, decide, locked, reading
from pages.widgets.trials.labels import SCORINGS, title_of
from pages.widgets.visitor import server_url

_POLL_EVERY_S = 3
_NAMED = 30


def show_trial(asked: str) -> None:
    try:
        with reading() as ctx:
            trial = store.get_trial(ctx, int(asked))
    except (NotFoundError, ValueError):
        text.empty("No such trial", f"This project has no trial {opening(asked, 40)}.")
        links.link("All trials", "trials")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(f"Trial {trial.id}")
        links.link("All trials", "trials")
    if trial.awaits_people:
        # Nothing about the change stands beside the answers, since it would hint at their arm.
        show_blind_scoring(trial)
        _show_endings(trial)
        return
    text.paragraph(title_of(trial))
    if trial.design.screening:
        see = links.anchor("See the remedies", "failures", view="Remedies")
        text.note(
            text.joined(
                ["This trial only helps to choose among remedies, and its verdict does not count.", see], " "
            )
        )
    if trial.result:
        show_result(trial, trial.result)
    elif trial.state == "cancelled":
        text.answer("This trial was cancelled", "It has no verdict.", "muted")
    else:
        st.fragment(_show_progress, run_every=_POLL_EVERY_S)(trial)
        if trial.progress.waiting:
            _show_how_to_run(trial)
        _show_endings(trial)
    _show_design(trial)


def _show_progress(shown: Trial) -> None:
    with reading() as ctx:
        trial = store.get_trial(ctx, shown.id)
    progress = trial.progress
    if trial.state != "open" or bool(progress.waiting) != bool(shown.progress.waiting):
        st.rerun()
    made, unseen = progress.total - progress.waiting, "Results stay hidden until the last run is scored."
    if not made:
        text.answer(
            "Waiting for your agent",
            f"It has {counted(progress.total, 'run')} to make: each case with the change and without.",
        )
    elif progress.waiting:
        text.answer(f"{made:,} of {progress.total:,} runs are made", unseen)
    else:
        jobs = links.anchor("See its job", "judge", view="Jobs")
        text.answer(
            f"The judge has {counted(progress.unscored, 'run')} to score", text.joined([unseen, jobs], " ")
        )
    st.progress(made / progress.total)
    for warning in trial.design.warnings:
        text.note(warning)


def _show_how_to_run(trial: Trial) -> None:
    text.heading("Run it where your agent lives")
    url, project = server_url(), access().project
    python, command = st.tabs(["Python", "Command"])
    python.code(wording.python_snippet(trial, url, project), "python")
    with command:
        st.code(wording.run_commands(trial, url, project), "bash")
        text.note(
            "It needs only the SDK. Your function is given a case, whose task is case.text, and returns the "
            "output. Of a conversation it is given each turn, with case.messages and case.conversation_id."
        )
    text.note(
        "Vetloop runs none of your code. Tools marked as having side effects are replayed, stubbed or "
        "blocked. If the runner stops, start it again: it does only what is left."
    )


def _show_endings(trial: Trial) -> None:
    with st.container(horizontal=True):
        with st.popover("Conclude now", disabled=locked()):
            text.note(
                "Cases that lack a run or a score count as inconclusive. "
                "With too many of those, the trial cannot pass."
            )
            if st.button("Conclude with the results so far", disabled=locked()):
                decide(lambda ctx: trials.conclude(ctx, trial.id), "Concluded.")
        with st.popover("Cancel", disabled=locked()):
            text.note("It gets no verdict, and cannot be resumed.")
            if st.button("Cancel this trial", disabled=locked()):
                decide(lambda ctx: trial_opening.cancel(ctx, trial.id), "Cancelled.")


def _show_design(trial: Trial) -> None:
    design, cases = trial.design, trial.cases
    base = design.baseline
    rows: list[tuple[str, object]] = [
        ("Both start from", links.anchor(base, "versions", version=base) if base else "No version")
    ]
    rows += [("Both have", _named(one)) for one in design.beside[:_NAMED]]
    rows += [
        ("Both have", f"{name.removeprefix('setting:')}: {_value(value)}")
        for name, value in design.shared.items()
    ]
    rows += [("The candidate adds", _named(one)) for one in design.tried[:_NAMED]]
    if more := design.tried[_NAMED:]:
        rows.append(("The candidate adds", f"{len(more):,} more"))
    rows += [("The candidate lacks", name) for name in design.removed]
    rows += [
        ("The candidate changes", f"{one.name}: {_value(one.before)} → {_value(one.after)}")
        for one in design.changes
    ]
    if design.code:
        rows.append(("The candidate changes", "Your code: each arm runs from its own checkout"))
    in_set = links.anchor(cases.label, "trials", view="Case sets", set=cases.name)
    rows += [
        (
            "Cases",
            text.joined(
                [
                    in_set,
                    ", sealed" * cases.sealed,
                    f". The set has been used in {counted(design.use, 'trial')}, counting this one.",
                ]
            ),
        ),
        ("Runs of each case", f"{design.repeats} in each arm"),
        ("Allowed rise", design.limits.rises_in_words().capitalize() or "Any"),
        ("Scored by", ": ".join(filter(None, [SCORINGS[design.scoring], ", ".join(design.judges)]))),
        ("Opened", f"{moment(trial.opened_at)} UTC, by {trial.opened_by}"),
    ]
    text.table(["What is compared", ""], rows, widths=["13rem"])


def _named(one: Tried) -> object:
    anchor = links.to_proposal(one.title, one.id)
    return text.joined([anchor, f" ({one.id}, revision {one.number})"])


def _value(value: object) -> str:
    return opening(as_text(value), 200) or "(none)"
