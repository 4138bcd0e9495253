"""Conversations of three turns, in which the last one acts."""

from datetime import UTC, datetime, timedelta

from core.intake import conversations
from core.runs.search import RunFilter
from core.trajectories.run_list import list_runs

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
LOOK_UP = {"kind": "tool", "name": "look_up", "input": {"order": 7}, "output": {"days_old": 90}}
REFUND = {"kind": "tool", "name": "refund", "input": {"order": 7}, "output": "done"}
TURNS = [
    ("I want a refund for order 7", "It is 90 days old. Shall I go ahead?", [LOOK_UP]),
    ("yes go ahead", "Refunded.", [REFUND]),
    ("ok thanks", "You are welcome.", []),
]


def talk(name, *, start=START, outcomes=(None, None, None), **fields):
    """The turns of one conversation. Their ids are `name`-1 to `name`-3."""
    return [
        {"id": f"{name}-{number}", "conversation_id": name, "task": task, "output": output, "steps": steps}
        | {"started_at": start + timedelta(minutes=number), "duration_s": 2, "cost_usd": 0.01}
        | {"outcome": outcome}
        | fields
        for number, ((task, output, steps), outcome) in enumerate(zip(TURNS, outcomes, strict=True), 1)
    ]


def rating(run_id, value, comment=None):
    return {"run_id": run_id, "dimension": "rating", "source": "customer", "value": value, "reason": comment}


def count(access, unit="conversation", **settings):
    """Choose the unit, and join the conversations that have ended."""
    with access.write() as ctx:
        conversations.set_unit(ctx, unit, **settings)
    return conversations.join_ended(access)


def listed(access, unit="conversation", outcome=None, **filters):
    """What Trajectories lists, by the id that a person would know it by."""
    with access.read() as ctx:
        found = list_runs(ctx, RunFilter(unit=unit, **filters), outcome).runs
    return {one.row.conversation_id if one.row.turns else one.row.id: one for one in found}
