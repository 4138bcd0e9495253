"""What to do while the project has no judge."""

from markupsafe import Markup

from core.base.workspace import Context
from core.judging.judges import Panel, current_panel
from core.llm.models import Models
from core.runs.arrivals import newest_run
from core.scoring.rubrics import current_rubrics
from pages.widgets import links, text

_STEP = Markup('<li class="{}"><b>{}</b><span class="vl-note">{}</span><span>{}</span></li>')


def panel_or_steps(ctx: Context) -> Panel | None:
    """The project's judges; or else show the steps that lead to them."""
    has_model, has_rubric = Models.load(ctx).ready, bool(current_rubrics(ctx))
    if has_model and has_rubric:
        return current_panel(ctx)
    text.answer(
        "The judge needs a rubric" if has_model else "No model is set up, so Vetloop judges nothing itself",
        "A judge is a model that scores runs by your rubric. Nothing is sent to any model until you set one.",
        "muted",
    )
    steps = [
        (
            has_model,
            "Choose a model",
            "Any OpenAI-compatible endpoint, hosted or on your own machine.",
            links.anchor("Set the endpoint", "judge", view="Models"),
        ),
        (
            has_rubric,
            "Say what good looks like",
            "Start from a ready-made rubric, and edit its levels.",
            links.anchor("Pick a rubric", "rubrics"),
        ),
        (
            newest_run(ctx) is not None,
            "Have runs to score",
            "You see the cost before a batch starts.",
            links.anchor("Import runs", "import"),
        ),
    ]
    items = (
        _STEP.format("vl-done" * done, title, detail, text.badge("done", "good") if done else link)
        for done, title, detail, link in steps
    )
    text.html('<ol class="vl-judge-steps">{}</ol>', text.joined(items))
    return None
