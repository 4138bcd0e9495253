"""What the agent's runs and Vetloop's own model calls cost in a period. A missing cost is never a zero."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import case, func
from sqlalchemy import select as select_columns
from sqlmodel import col

from core.base.workspace import Context
from core.llm.budget import Spending, spending
from core.llm.models import Models
from core.policies.measures import COST
from core.reports.period import Period
from core.runs.exclusions import excluded
from core.runs.trial_traces import traced_in_trial
from db.columns import now
from db.tables.runs import RunRow

_REGULAR, _EXCLUDED, _TRIAL = range(3)


class RunCosts(BaseModel):
    """What some runs cost. `usd` is the sum over those `with_cost`, and null if none has one.

    In a project that counts conversations, these are still runs: each turn is one.
    """

    runs: int = 0
    with_cost: int = 0
    from_list_prices: int = 0
    usd: float | None = None
    why_unknown: str | None = None


class AgentCosts(BaseModel):
    """The agent's costs. `excluded` is of incidents and test traffic.

    `mean_usd` is of the `mean_of` runs or conversations of regular traffic that have a cost.
    """

    regular: RunCosts
    excluded: RunCosts
    trials: RunCosts
    mean_usd: float | None
    mean_of: int


class CallCosts(BaseModel):
    """Vetloop's calls to a model in one stage. `usd` leaves out `unpriced_calls`, and is null if all are."""

    stage: str
    model: str
    calls: int
    tokens: int
    unpriced_calls: int
    usd: float | None


def agent_costs(ctx: Context, period: Period) -> tuple[AgentCosts, int]:
    """The costs, and from the same pass over the rows, how many runs or conversations the period has."""
    cost, sent, counted = col(RunRow.cost_usd), RunRow.sent(), RunRow.counted()
    kind = case((col(RunRow.origin) == "trial", _TRIAL), (excluded(ctx), _EXCLUDED), else_=_REGULAR).label(
        "kind"
    )
    figures = [
        func.count(case((sent, 1))),
        func.count(case((sent, cost))),
        func.count(case((sent & col(RunRow.cost_is_estimate), cost))),
        func.sum(case((sent, cost))),
        func.count(case((counted, 1))),
        func.count(case((counted, cost))),
        func.avg(case((counted, cost))),
    ]
    query = select_columns(kind, *figures).where(col(RunRow.project_key) == ctx.project_key)
    # The trace of a trial's attempt repeats the run that was handed in for it.
    query = query.where(period.covers(RunRow.started_at), RunRow.in_sight(), ~traced_in_trial())
    rows = {row[0]: row[1:] for row in ctx.session.connection().execute(query.group_by("kind"))}
    regular, left_out, trials = (_run_costs(rows.get(one)) for one in (_REGULAR, _EXCLUDED, _TRIAL))
    mean_of, mean = rows[_REGULAR][-2:] if regular.usd else (0, None)
    costs = AgentCosts(regular=regular, excluded=left_out, trials=trials, mean_usd=mean, mean_of=mean_of)
    return costs, sum(row[4] for row in rows.values())


def _run_costs(row: Sequence[Any] | None) -> RunCosts:
    if not row or not row[0]:
        return RunCosts()
    runs, with_cost, from_list_prices, usd = row[:4]
    if not usd:
        why = {0: COST.missing, runs: COST.all_zero}.get(with_cost, "No run reports a cost above 0.")
        return RunCosts(runs=runs, why_unknown=why)
    return RunCosts(runs=runs, with_cost=with_cost, from_list_prices=from_list_prices, usd=usd)


def call_costs(ctx: Context, period: Period) -> list[CallCosts]:
    """By stage and model, the dearest first."""
    free = {model.name for model in Models.load(ctx).in_use if model.free}
    groups: defaultdict[tuple[str, str], list[Spending]] = defaultdict(list)
    for row in spending(ctx, (now().date() - period.first_day).days + 1):
        if row.day <= period.last_day and row.calls:
            groups[row.stage, row.model].append(row)
    found = []
    for (stage, model), rows in sorted(groups.items()):
        calls, tokens = sum(row.calls for row in rows), sum(row.tokens for row in rows)
        # Tokens that were booked at nothing had no price, unless a person set the price to 0.
        unpriced = 0 if model in free else sum(row.calls for row in rows if row.tokens and not row.usd)
        usd = sum(row.usd for row in rows)
        known = usd if usd or not unpriced else None
        found.append(
            CallCosts(
                stage=stage, model=model, calls=calls, tokens=tokens, unpriced_calls=unpriced, usd=known
            )
        )
    return sorted(found, key=lambda one: -(one.usd or 0))
