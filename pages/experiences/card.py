"""An experience or a prompt edit on the review card: what it says, and what an edit changes."""

from functools import partial

from markupsafe import Markup

from core.mining.findings import causes_of
from core.mining.sets.readouts import latest_set
from core.proposals.experiences import Experience
from core.proposals.model import Proposal, Revision
from pages.experiences import prompt_edits
from pages.widgets import links, text
from pages.widgets.review import frame, labels
from pages.widgets.review.content import details, scope_in_words, show_changes, show_preview
from pages.widgets.session import reading


def show_card(proposal: Proposal) -> None:
    current = proposal.current
    is_edit = current.kind != Experience.kind

    with reading() as ctx:
        tried = latest_set(ctx)
    if tried and tried.awaits_decision and current.id in {one.id for one in tried.undecided}:
        text.answer(
            "It was tried as one of a set", links.anchor("Decide on the whole set", "failures", set=tried.id)
        )

    frame.show_card(
        proposal,
        partial(prompt_edits.show_content if is_edit else _show_content, current),
        compare=partial(show_changes, fields=prompt_edits.FIELDS if is_edit else labels.FIELDS),
        edit=lambda: links.go("experiences", experience=current.id, edit=1),
        below=None if is_edit else lambda: show_preview(current),
    )


def _show_content(revision: Revision) -> None:
    experience = Experience.model_validate(revision.content)
    with reading() as ctx:
        causes = [
            links.anchor(one.title, "failures", group=one.key)
            + ("" if one.cause in ("", experience.issue) else Markup("<br>") + one.cause)
            for one in causes_of(ctx, revision.id)
        ]
    facts = {
        "Cause": text.joined(causes, "<br>"),
        labels.FIELDS["issue"]: experience.issue,
        labels.FIELDS["layer"]: f"{experience.layer.capitalize()}: {labels.LAYERS[experience.layer].lower()}",
        labels.FIELDS["recheck_when"]: experience.recheck_when,
        "Replaces": text.joined((links.to_proposal(one, one) for one in experience.replaces), ", "),
    }
    text.html(
        '<div class="vl-experience"><div class="vl-advice">{}</div>{}</div>',
        experience.advice,
        details(scope_in_words(experience) | facts),
    )
