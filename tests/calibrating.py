"""Simulated runs, judge scores and audit labels, for the tests of calibration."""

from datetime import timedelta

from core.audits.drawing import draw
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.store import items_of
from db.columns import now


def days_ago(days):
    return now() - timedelta(days=days)


def alternating(count, prefix="r"):
    """Values by run id: every other run passes."""
    return {f"{prefix}{number}": number % 2 for number in range(count)}


def runs(ids, **fields):
    return [{"id": run_id, "task": f"Task {run_id}"} | fields for run_id in ids]


def scores(values, source, rater="", dimension="success", **fields):
    common = {"source": source, "rater": rater, "dimension": dimension} | fields
    return [{"run_id": run_id, "value": value} | common for run_id, value in values.items()]


def judged(values, judge="j1", **fields):
    return scores(values, "judge", judge, **fields)


def labelled(values, rater="reviewer-9", **fields):
    return scores(values, "human", rater, **fields)


def audited(access, truth, *, answers=None, dimension="success", **plan):
    """Draw an audit, and answer its first items from `truth`. Returns its key and its items."""
    with access.write() as ctx:
        audit = draw(ctx, Plan(**{"seed": 1, "dimensions": [dimension]} | plan))
        items = items_of(ctx, audit)
        for item in items[:answers]:
            submit(ctx, item.key, Submission({dimension: truth[item.run_id]}))
    return audit.key, items
