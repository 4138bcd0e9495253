"""The projects that the clients work on. A project runs one judge job at a time, so there are two."""

from collections.abc import Sequence

from core.audits.drawing import draw
from core.audits.plans import make_plan
from core.base.workspace import Access
from core.gate import review
from core.intake.ingest import ingest
from core.llm.budget import Budget
from core.llm.models import Model, Models
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.runs.model import Run
from core.runs.records import Record
from core.scoring.rubrics import Rubric, save_rubric

PROJECTS = ("support", "orders")
DIMENSION = "solved"
# Guidance for it holds an experience only while the embedder and the index work.
ADVISED_TASK = "My parcel is late. Where is it?"
_ITEMS_FOR_A_REVIEWER = 200


def set_up(access: Access, model_url: str, reviewers: Sequence[str]) -> int:
    """Give the project a rubric, a judge, a live experience and an audit. Returns the audit's key."""
    levels = [{"value": 0, "description": "It was not."}, {"value": 1, "description": "It was."}]
    dimension = {"name": DIMENSION, "question": "Was the task solved?", "levels": levels, "pass_mark": 1}
    size = _ITEMS_FOR_A_REVIEWER * len(reviewers)
    runs = [Run(task=f"Earlier task {number} of {access.project}", output="Done.") for number in range(size)]
    with access.write() as ctx:
        save_rubric(
            ctx, Rubric.model_validate({"name": "load", "dimensions": [dimension], "primary": DIMENSION})
        )
        Models.change(ctx, base_url=model_url, cheap=Model(name="scripted"))
        Budget.change(ctx, daily_calls=10**6)
        ingest(ctx, [Record("set-up", run) for run in runs], "import")
        advice = lifecycle.propose(ctx, Experience(advice="Ask the carrier.", trigger_condition=ADVISED_TASK))
        review.approve(ctx, [advice.target], f"Sets up {access.project}", release=True)
        return draw(ctx, make_plan(size=size, reviewers=reviewers, seed=0)).key
