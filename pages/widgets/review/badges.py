"""Where a proposal of any kind stands, in badges."""

from markupsafe import Markup

from core.base.text import counted
from core.gate.tested import TrialEvidence
from core.guidance.placement import Placement
from core.proposals.model import Revision, Status
from core.proposals.patches import Patch
from core.proposals.prompt_edits import PromptEdit
from pages.widgets import text
from pages.widgets.trials.labels import TONES

_TONES: dict[Status, text.Tone] = {
    "candidate": "info",
    "approved": "good",
    "suspended": "warn",
    "retired": "muted",
    "rejected": "muted",
}


def status_badge(status: Status) -> Markup:
    return text.badge(status.capitalize(), _TONES[status])


def untested_badge() -> Markup:
    return text.badge("Untested", "warn")


def state_badges(
    revision: Revision,
    placement: Placement | None = None,
    evidence: int | None = None,
    standing: TrialEvidence | None = None,
) -> Markup:
    badges = [status_badge(revision.status)]
    if revision.kind == Patch.kind:
        # A patch comes to review only once its tests have passed. A trial is another matter.
        badges.append(text.badge("Tests passed", "good"))
        badges += [text.badge("Approved without a passed trial", "warn")] * revision.untested
    elif revision.untested:
        badges.append(untested_badge())
    if standing:
        badges.append(_trial_badge(standing))
    if placement:
        badges += _placement_badges(revision, placement)
    if revision.kind == PromptEdit.kind:
        badges.append(text.badge("Prompt edit", "warn"))
    elif revision.content.get("mandatory"):
        badges.append(text.badge("Mandatory", "warn"))
    if evidence is not None:
        badges.append(
            text.badge(counted(evidence, "evidence link")) if evidence else text.badge("No evidence", "bad")
        )
    return text.joined(badges)


def _trial_badge(standing: TrialEvidence) -> Markup:
    if standing.setbacks and not standing.harmful:
        return text.badge("Harm in an earlier trial", "bad")
    if standing.unserved:
        return text.badge("Not served in its trial", "warn")
    if standing.verdict == "passed" and not standing.tested:
        return text.badge("Passed with other changes", "warn")
    return text.badge(f"Trial {standing.verdict}", TONES[standing.verdict])


def _placement_badges(revision: Revision, placement: Placement) -> list[Markup]:
    if placement.served == revision.number:
        return [text.badge("Served", "good")]
    badges = []
    if placement.forbidden:
        badges.append(text.badge(f"Not served: the version forbids {', '.join(placement.forbidden)}", "warn"))
    if placement.overridden:
        badges.append(text.badge(f"Not served. {placement.overridden}", "warn"))
    if placement.served:
        other = f"Revision {placement.served} is served"
        badges.append(
            text.badge(f"{other}, untested", "warn") if placement.untested else text.badge(other, "good")
        )
    if revision.status == "approved" and (
        placement.in_draft or not (placement.forbidden or placement.overridden)
    ):
        badges.append(text.badge("In the draft" if placement.in_draft else "Not released", "warn"))
    return badges
