"""Shorthand for tests that write, release and ask for experiences."""

from core.gate import review
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.policies import draft
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target

ORDERS = {
    "advice": "Read the metric's definition first.",
    "trigger_condition": "The user asks for a count of valid orders",
}
ORDERS_TASK = "How many valid orders today?"


def write(access, evidence=(), **fields):
    with access.write() as ctx:
        return lifecycle.propose(ctx, Experience.parse(ORDERS | fields), evidence)


def release(access, **fields):
    """Write, approve and release an experience. Returns its id."""
    revision = write(access, **fields)
    with access.write() as ctx:
        review.approve(ctx, [revision.target], "It helps", release=True)
    return revision.id


def release_settings(access, **settings):
    with access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(settings=settings))
        return draft.release(ctx, "New settings").label


def retire(access, experience_id):
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(experience_id), "It harms")


def ask(access, task=ORDERS_TASK, **scope):
    return guide(access, Task(task=task, **scope))


def given(access, task=ORDERS_TASK, **scope):
    return [one.id for one in ask(access, task, **scope).experiences]
