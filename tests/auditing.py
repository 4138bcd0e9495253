"""Short ways to draw and label in tests."""

from core.audits import drawing, labels, store
from core.audits.blindness import hidden_runs
from core.audits.plans import make_plan
from core.scoring.counting import scores_of
from core.scoring.rubrics import make_rubric, save_rubric


def runs(count, **fields):
    return [{"id": f"r-{number:03}", "task": f"Task {number}"} | fields for number in range(count)]


def score(run_id, value, source="judge", dimension="success", **fields):
    return {"run_id": run_id, "dimension": dimension, "source": source, "rater": "j", "value": value} | fields


def draw(access, **plan):
    """The audit and its items."""
    with access.write() as ctx:
        audit = drawing.draw(ctx, make_plan(**{"seed": 1} | plan))
        return audit, store.items_of(ctx, audit)


def as_reviewer(access, name):
    return access.workspace.access(access.project, name)


def label(access, item, values, **fields):
    """`values` is a value for `success`, a value for each dimension, or "skip"."""
    given = {} if values == "skip" else values if isinstance(values, dict) else {"success": values}
    with access.write() as ctx:
        labels.submit(ctx, item.key, labels.Submission(given, skipped=values == "skip", **fields))


def human_scores(access, run_id):
    with access.read() as ctx:
        return sorted(
            (one for one in scores_of(ctx, [run_id]) if one.source == "human"), key=lambda one: one.key
        )


def hidden(access, items):
    with access.read() as ctx:
        return hidden_runs(ctx, [item.run_id for item in items])


def add_rubric(access, question="Was it right?", **fields):
    def dimension(name, values):
        levels = [{"value": value, "description": f"{name} at level {value}"} for value in values]
        return {"name": name, "question": question, "levels": levels, "pass_mark": values[-1]}

    dimensions = [dimension("correct", [0, 1]), dimension("tone", [1, 2, 3])]
    with access.write() as ctx:
        save_rubric(
            ctx,
            make_rubric({"name": "Support", "dimensions": dimensions, "primary": "correct"} | fields),
            take_over=True,
        )
