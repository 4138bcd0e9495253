"""Skills: review procedures, recheck them, and take them elsewhere."""

from collections import Counter

import streamlit as st
from markupsafe import Markup

from core.base.errors import NotFoundError
from core.base.text import counted, opening
from core.gate.tested import standings
from core.guidance.placement import placements
from core.proposals.model import Proposal
from core.proposals.skill_library import all_skills
from core.proposals.skills import Skill
from core.proposals.store import get_proposal
from pages.skills import editor
from pages.skills.card import show_card
from pages.skills.exports import show_exports
from pages.widgets import links, text
from pages.widgets.review.badges import state_badges
from pages.widgets.review.deciding import carry_out_click
from pages.widgets.review.labels import scope_badges
from pages.widgets.review.rechecks import show_rechecks
from pages.widgets.session import locked, project_unit, reading
from pages.widgets.views import choose_view

_ORDER = ("suspended", "candidate", "approved", "retired", "rejected")
_SHOWN = 200
_TRIGGER_SHOWN = 200


def show() -> None:
    st.title("Skills")
    carry_out_click()
    asked = st.query_params
    if asked.get("new"):
        links.link("All skills", "skills")
        editor.write_new()
    elif asked.get("skill"):
        links.link("All skills", "skills")
        _show_one(asked["skill"], editing=bool(asked.get("edit")))
    else:
        _show_all()


def _show_one(skill_id: str, *, editing: bool) -> None:
    try:
        with reading() as ctx:
            proposal = get_proposal(ctx, skill_id, "skill")
    except NotFoundError as error:
        text.empty("No such skill", str(error))
        return
    if editing:
        editor.edit(proposal.current)
    else:
        show_card(proposal)


def _show_all() -> None:
    with reading() as ctx:
        skills = all_skills(ctx)
    if skills:
        _show_summary(skills)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = choose_view(["Library", "Rechecks", "Export"])
        if st.button("Write a skill", icon=":material/add:", disabled=locked()):
            links.go("skills", new=1)
    if view == "Rechecks":
        show_rechecks()
    elif view == "Export":
        show_exports()
    elif skills:
        _show_skills(skills)
    else:
        text.empty(
            "No skills yet",
            "A skill is a procedure for one kind of task. Learning proposes them, from tool calls that keep "
            "succeeding and from approved experiences with one cause. You can also write one.",
        )
        links.link(f"Learn from your {project_unit()}s", "failures")


def _show_summary(skills: list[Proposal]) -> None:
    count = Counter(one.current.status for one in skills)
    verbs = {"recheck": count["suspended"], "review": count["candidate"]}
    waiting = [f"{counted(number, 'skill')} to {verb}" for verb, number in verbs.items() if number]
    approved = sum(bool(one.having("approved")) for one in skills)
    text.answer(
        ", and ".join(waiting) or "Nothing to review",
        f"{counted(approved, 'skill')} approved. A skill reaches the agent once it is released.",
        "warn" if count["suspended"] else "info" if waiting else "good",
    )


def _show_skills(proposals: list[Proposal]) -> None:
    shown = sorted((one.current for one in proposals), key=lambda one: _ORDER.index(one.status))[:_SHOWN]
    with reading() as ctx:
        placed, tried = placements(ctx, [one.id for one in shown]), standings(ctx, [one.key for one in shown])
    rows = []
    for revision in shown:
        skill = Skill.model_validate(revision.content)
        name = Markup('{}<div class="vl-note">{}</div>').format(
            links.to_proposal(skill.title, revision.id), opening(skill.trigger_condition, _TRIGGER_SHOWN)
        )
        steps = " → ".join(skill.tools) or counted(len(skill.steps), "step")
        rows.append(
            [
                name,
                text.joined([steps, text.badge("Runs as one tool", "info") * skill.fixed], " "),
                scope_badges(skill),
                state_badges(revision, placed[revision.id], standing=tried.get(revision.key)),
            ]
        )
    text.table(["Skill", "Steps", "Scope", "Status"], rows, widths=["36%", "24%", "20%"])
    if len(proposals) > _SHOWN:
        text.note(f"These are the first {_SHOWN} of {len(proposals):,}.")
