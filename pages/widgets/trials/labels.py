"""How a trial, its state and its scoring are named."""

from markupsafe import Markup

from core.trials.model import Trial, Verdict
from core.trials.plans import Scoring
from pages.widgets.text import Tone, badge

TONES: dict[Verdict, Tone] = {"passed": "good", "failed": "bad", "unclear": "warn"}
SCORINGS: dict[Scoring, str] = {
    "expected": "The expected results and calls",
    "check": "Your agent's own check",
    "judge": "A trusted judge",
    "people": "People, blind",
}


def state_badge(trial: Trial) -> Markup:
    if trial.verdict:
        return badge(trial.verdict.capitalize(), TONES[trial.verdict])
    if trial.state == "cancelled":
        return badge("Cancelled")
    progress = trial.progress
    if progress.waiting == progress.total:
        return badge("Not run yet", "info")
    if progress.waiting:
        return badge(f"Run {progress.total - progress.waiting:,} of {progress.total:,}", "info")
    return badge(f"{progress.unscored:,} to score", "info")


def title_of(trial: Trial) -> str:
    """A trial's title, with how many other proposals it is tried on top of.

    A member that is tried against the rest of its batch is not tried alone.
    """
    beside = len(trial.design.beside)
    return f"{trial.title} (on top of {beside:,} more)" if beside else trial.title
