"""What the agent and Vetloop cost."""

from collections.abc import Sequence

from core.base.figures import UNKNOWN, dollars
from core.base.text import counted
from core.reports.costs import CallCosts, RunCosts
from core.reports.document import Cell, Section, Table, sentences
from core.reports.report import PeriodReport


def costs_section(report: PeriodReport) -> Section:
    agent, calls = report.agent_costs, report.vetloop_costs
    # Money is spent turn by turn, also in a conversation that has not ended.
    noun = "run" if report.unit == "run" else "turn"
    kinds = [
        ("Regular traffic", agent.regular, noun),
        ("Incidents and test traffic", agent.excluded, noun),
        ("Trials", agent.trials, "run"),
    ]
    parts = [costs for _, costs, _ in kinds if costs.runs]
    runs, without_cost = sum(one.runs for one in parts), sum(one.runs - one.with_cost for one in parts)
    made, unpriced = sum(one.calls for one in calls), sum(one.unpriced_calls for one in calls)
    of_agent = (
        _total("the agent", [one.usd for one in parts], without_cost) if parts else "the agent had no runs"
    )
    of_calls = (
        _total("Vetloop", [one.usd for one in calls], unpriced) if calls else "Vetloop made no model calls"
    )
    known = ", where its cost is known" * (agent.regular.with_cost < agent.regular.runs)
    with_trials = ", trials included" * bool(agent.trials.runs)
    detail = sentences(
        f"In regular traffic, a {report.unit} cost {dollars(agent.mean_usd)} on average{known}."
        * bool(agent.mean_usd),
        f"No cost is known for {_some(without_cost, runs)} of the agent's {counted(runs, noun)}{with_trials}."
        * bool(without_cost),
        f"No price is known for {_some(unpriced, made)} of Vetloop's {counted(made, 'model call')}."
        * bool(unpriced),
    )
    tables = []
    if parts:
        rows = [_runs_row(*kind) for kind in kinds if kind[1].runs]
        tables.append(Table({"Spent on": 46, "Cost": 34, "Volume": 20}, rows, "The agent"))
    if calls:
        rows = [*map(_calls_row, calls)]
        tables.append(Table({"Spent on": 46, "Cost": 34, "Volume": 20}, rows, "Vetloop's own model calls"))
    note = "Vetloop's costs are estimates, from the tokens used and your prices or else list prices."
    headline = f"{of_agent[0].upper()}{of_agent[1:]}, and {of_calls}."
    return Section("Costs", headline, detail, tables, [note] * bool(calls))


def _some(count: int, of: int) -> str:
    return "any" if count == of else f"{count:,}"


def _total(who: str, amounts: Sequence[float | None], missing: int) -> str:
    usd = sum(filter(None, amounts))
    if missing and not usd:
        return f"{who}'s cost is unknown"
    return f"{who} cost {'at least ' * bool(missing)}{dollars(usd)}"


def _amount(usd: float | None, missing: int) -> str:
    return UNKNOWN.capitalize() if usd is None else "At least " * bool(missing) + dollars(usd)


def _runs_row(name: str, costs: RunCosts, noun: str) -> list[Cell]:
    missing, listed = costs.runs - costs.with_cost, costs.from_list_prices
    note = costs.why_unknown or sentences(
        f"No cost is known for {counted(missing, noun)}." * bool(missing),
        f"The cost of {counted(listed, noun)} is estimated from list prices." * bool(listed),
    )
    return [
        Cell(name),
        Cell(_amount(costs.usd, missing), [note] * bool(note)),
        Cell(counted(costs.runs, noun)),
    ]


def _calls_row(costs: CallCosts) -> list[Cell]:
    missing = costs.unpriced_calls
    note = f"The model had no price for {counted(missing, 'call')}."
    return [
        Cell(costs.stage.capitalize(), [costs.model]),
        Cell(_amount(costs.usd, missing), [note] * bool(missing)),
        Cell(counted(costs.calls, "call"), [counted(costs.tokens, "token")]),
    ]
