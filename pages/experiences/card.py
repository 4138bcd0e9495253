"""An experience on the review card: what it says, and what an edit changes."""

from core.proposals.experiences import Experience
from core.proposals.model import Proposal, Revision
from pages.widgets import links, text
from pages.widgets.review import frame, labels
from pages.widgets.review.content import details, scope_in_words, show_changes, show_preview


def show_card(proposal: Proposal) -> None:
    current = proposal.current

    def content() -> None:
        _show_content(current)
        if current.status == "candidate" and proposal.standing:
            show_changes(proposal.standing[-1], current)

    frame.show_card(
        proposal,
        content,
        edit=lambda: links.go("experiences", experience=current.id, edit=1),
        below=lambda: show_preview(current),
    )


def _show_content(revision: Revision) -> None:
    experience = Experience.model_validate(revision.content)
    facts = {
        labels.FIELDS["issue"]: experience.issue,
        labels.FIELDS["layer"]: f"{experience.layer.capitalize()}: {labels.LAYERS[experience.layer].lower()}",
        labels.FIELDS["recheck_when"]: experience.recheck_when,
    }
    text.html(
        '<div class="vl-experience"><div class="vl-advice">{}</div>{}</div>',
        experience.advice,
        details(scope_in_words(experience) | facts),
    )
