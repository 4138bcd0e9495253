"""Patches: changes to the agent's code that passed its tests in a sandbox, and wait for a person."""

import shlex

import streamlit as st

from core.base.figures import moment, percent
from core.base.text import counted
from core.patches import ledger
from core.patches.ledger import Stage, Tracked
from core.patches.watching import Patching
from core.proposals.patches import Patch
from core.proposals.store import find_proposal
from pages.patches.card import show_patch
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.review.deciding import carry_out_click
from pages.widgets.session import access, project_unit, reading
from pages.widgets.views import choose_view

_TONES: dict[Stage, text.Tone] = {
    "to review": "info",
    "to commit": "info",
    "committed": "good",
    "to revert": "bad",
    "revert prepared": "warn",
}


def show() -> None:
    st.title("Patches")
    carry_out_click()
    if asked := st.query_params.get("patch"):
        links.link("All patches", "patches")
        _show_one(asked)
        return
    views = {"Patches": _show_list, "Refused": _show_refusals, "Reverting": _show_rule}
    views[choose_view(list(views))]()


def _show_one(patch_id: str) -> None:
    with reading() as ctx:
        proposal = find_proposal(ctx, patch_id)
    if proposal is None or proposal.current.kind != Patch.kind:
        text.empty("No such patch", f"This project has none with the id {patch_id}.")
    else:
        show_patch(proposal)


def _show_list() -> None:
    with reading() as ctx:
        patches = ledger.list_patches(ctx)
    if patches:
        _show_answer(patches)
        header = ["Patch", "Stage", "Confidence", "Repository", "Proposed (UTC)"]
        text.table(header, map(_row, patches), widths=["auto", "10rem", "7rem", "12rem", "9rem"])
        if len(patches) == ledger.MOST_LISTED:
            text.note(f"Only the latest {ledger.MOST_LISTED} are listed.")
    else:
        text.empty(
            "No patches yet",
            f"A model reads your agent's failed {project_unit()}s and offers small changes to its code. "
            "Those that pass your tests in a sandbox come here for review.",
        )
        links.link("Set up the model", "judge", view="Models")
    text.note("Run this where the code is. The server never touches your repository.")
    st.code(
        f"vetloop improve . --allow 'agent/*.py' --project {shlex.quote(access().project)}", language="sh"
    )


def _show_answer(patches: list[Tracked]) -> None:
    stages = [one.stage for one in patches]
    to_review, to_land = stages.count("to review"), stages.count("to commit") + stages.count("to revert")
    headline = f"{counted(to_review, 'patch', 'patches')} to review" if to_review else "Nothing to review"
    waiting = f"{counted(to_land, 'patch waits', 'patches wait')} for the next run of vetloop improve."
    detail = waiting if to_land else "A patch is committed only after a person approves it."
    text.answer(headline, detail, "info" if to_review or to_land else "good")


def _row(one: Tracked) -> list[object]:
    return [
        links.anchor(one.revision.title, "patches", patch=one.revision.id),
        text.badge(one.stage.capitalize(), _TONES.get(one.stage, "muted")),
        percent(one.patch.confidence),
        one.patch.repository,
        moment(one.revision.created_at),
    ]


def _show_refusals() -> None:
    with reading() as ctx:
        rows = [
            [text.badge(str(one.refusal).capitalize(), "warn"), one.files, one.why, moment(one.at)]
            for one in ledger.refusals(ctx)
        ]
    if rows:
        text.note(f"The latest {counted(len(rows), 'offer')} that never reached review.")
        text.table(
            ["Refused for", "Files", "Why", "When (UTC)"], rows, widths=["13rem", "16rem", "auto", "9rem"]
        )
    else:
        text.empty("None was refused", "A patch that breaks a rule or fails the tests is listed here.")


def _show_rule() -> None:
    with reading() as ctx:
        fall = Patching.load(ctx).revert_fall
    edit = Edit("reverting")
    text.note("Vetloop prepares a revert when a patch is shown to lower the score by at least this much.")
    chosen = edit.ask(
        st.number_input,
        "Fall, in % of the earlier score",
        round(float(fall) * 100, 6),
        min_value=0.0,
        max_value=100.0,
        step=1.0,
        format="%g",
        width=240,
    )
    if edit.submitted("Save", "admin"):
        edit.decide(lambda ctx: Patching.change(ctx, revert_fall=chosen / 100), "Saved.")
