import pytest

from core.llm import budget
from core.llm.models import Models
from core.runs.exclusions import Marking, mark
from core.runs.trial_traces import PREFIX
from tests.reporting import day, on, read, report_on, runs_on


def call(access, number, model, usd, tokens=100):
    with on(number), access.write() as ctx:
        reserved = budget.allow(budget.spent_today(ctx), "judging", model, usd, 60)
        budget.commit(ctx, reserved)
        budget.settle(ctx, reserved, usd, tokens)


def test_the_agents_cost_is_split_and_a_missing_one_is_no_zero(access, send):
    send(*runs_on(2, 10, 0, cost_usd=0.5), *runs_on(3, 30, 0), *runs_on(9, 10, 0, cost_usd=7))
    send(*runs_on(4, 2, 0, cost_usd=1, user="load-test"), *runs_on(5, 3, 0, cost_usd=1, origin="trial"))
    send(
        {"id": f"{PREFIX}{1:020x}", "task": "A trace", "origin": "trial", "cost_usd": 1, "started_at": day(5)}
    )
    with access.write() as ctx:
        mark(ctx, Marking(kind="test traffic", user="load-test"), "A load test")
    report = report_on(access, 1, 7)
    costs = report.agent_costs
    assert [(one.runs, one.with_cost, one.usd) for one in (costs.regular, costs.excluded, costs.trials)] == [
        (40, 10, 5),
        (2, 2, 2),
        (3, 3, 3),
    ]
    assert (costs.mean_usd, costs.mean_of) == (0.5, 10)
    assert "The agent cost at least $10.00" in read(report)
    assert "No cost is known for 30 of the agent's 45 runs, trials included" in read(report)
    assert "The agent cost $70.00, and Vetloop made no model calls" in read(report_on(access, 8, 14))


@pytest.mark.parametrize(
    ("cost", "why"), [(None, "No run reports a cost"), (0, "looks like a missing price")]
)
def test_runs_without_a_cost_make_it_unknown(access, send, cost, why):
    send(*runs_on(2, 5, 0, cost_usd=cost))
    report = report_on(access, 1, 7)
    assert (report.agent_costs.regular.usd, report.agent_costs.mean_usd) == (None, None)
    assert "The agent's cost is unknown" in read(report)
    assert why in read(report)
    assert "$" not in read(report)


def test_a_model_without_a_price_is_not_free_unless_someone_said_so(access):
    with access.write() as ctx:
        Models.change(ctx, cheap={"name": "local", "free": True})
    for number, model, usd in [
        (0, "big", 4),
        (1, "big", 1),
        (7, "big", 0.5),
        (7, "odd", 0),
        (8, "odd", 0),
        (15, "local", 0),
    ]:
        call(access, number, model, usd)
    first = report_on(access, 1, 7)
    assert [(one.model, one.calls, one.usd) for one in first.vetloop_costs] == [
        ("big", 2, 1.5),
        ("odd", 1, None),
    ]
    assert "Vetloop cost at least $1.50. No price is known for 1 of Vetloop's 3 model calls." in read(first)
    assert "Vetloop's cost is unknown" in read(report_on(access, 8, 14))
    assert "Vetloop cost $0.00" in read(report_on(access, 15, 21))
