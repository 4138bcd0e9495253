"""A skill on the review card: its steps, its checks, and the runs that bear it out."""

from dataclasses import replace

from markupsafe import Markup

from core.audits.blindness import hidden_runs, note_shown
from core.base.text import as_text, opening
from core.mining.sequences import tool_sequence
from core.mining.skills.writing import examples_in
from core.policies import versions
from core.proposals.model import Proposal, Revision
from core.proposals.skills import Skill, SkillStep
from core.proposals.store import evidence_of
from pages.widgets import links, text
from pages.widgets.review import frame, labels
from pages.widgets.review.content import details, scope_in_words, show_changes, show_preview
from pages.widgets.review.evidence import run_link
from pages.widgets.session import access, project_unit, reading

_FIELDS = {"name": "Name", "steps": "Steps", "checks": "Checks"} | labels.FIELDS
_ANSWER_SHOWN = 100


def show_card(proposal: Proposal) -> None:
    current = proposal.current
    skill = Skill.model_validate(current.content)

    def content() -> None:
        _show_content(skill)
        _show_missing_tools(skill)
        _show_examples(current)

    frame.show_card(
        proposal,
        content,
        compare=lambda before, after: show_changes(_in_words(before), _in_words(after), _FIELDS),
        edit=lambda: links.go("skills", skill=current.id, edit=1),
        below=lambda: show_preview(current),
    )


def _show_content(skill: Skill) -> None:
    inputs = f", from {', '.join(skill.inputs)}" if skill.inputs else ""
    facts = {
        "Checks": text.joined(skill.checks, "<br>"),
        "How it runs": f"As one tool{inputs}, with no model call between its steps."
        if skill.fixed
        else "The agent reads the steps and carries them out.",
    }
    text.html(
        '<div class="vl-experience"><div class="vl-advice">{}</div><ol class="vl-steps">{}</ol>{}</div>',
        skill.name,
        text.joined(map(_step, skill.steps)),
        details(scope_in_words(skill) | facts),
    )


def _step(step: SkillStep) -> Markup:
    given = ", ".join(f"{name}: {as_text(value)}" for name, value in (step.arguments or {}).items())
    call = Markup("<code>{}({})</code>").format(step.tool, "…" if step.arguments is None else given)
    return Markup("<li>{}</li>").format(
        text.joined(filter(None, [step.instruction, step.tool and call]), " ")
    )


def _show_missing_tools(skill: Skill) -> None:
    with reading() as ctx:
        live = versions.live(ctx)
    if live and (missing := skill.tools_beyond(live.policy.tools)):
        detail = f"{live.label} does not allow {', '.join(missing)}, which this skill needs."
        text.answer("The live version leaves it out of guidance", detail, "warn")


def _show_examples(revision: Revision) -> None:
    with reading() as ctx:
        evidence = evidence_of(ctx, [revision.key])[revision.key]
        hidden = hidden_runs(ctx, (one.run_id for one in evidence))
        found = examples_in(
            ctx, [one for one in evidence if one.run_id not in hidden], revision.content["tenant"]
        )
    text.heading(f"Examples from verified {project_unit()}s")
    if not found:
        text.note(f"None to show. Link {project_unit()}s that passed as its evidence.")
        return
    note_shown(access(), [one.outcome.row.id for one in found])
    rows = (
        [
            run_link(one.run.task, one.outcome.row.id),
            " → ".join(tool_sequence(one.run)) or "None",
            opening(as_text(one.run.output), _ANSWER_SHOWN),
        ]
        for one in found
    )
    text.table(["Task", "Calls", "Answer"], rows, widths=["45%", "35%"])
    text.note("The agent is told only their calls and that they passed.")


def _in_words(revision: Revision) -> Revision:
    skill = Skill.model_validate(revision.content)
    steps = " ".join(f"{number}. {step}" for number, step in enumerate(skill.steps, 1))
    return replace(
        revision, content=revision.content | {"steps": steps, "checks": " ".join(map(str, skill.checks))}
    )
