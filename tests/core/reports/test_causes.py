import pytest
from scipy.stats import binomtest

from core.mining import curating
from core.mining.learning import learn
from core.mining.rates import share_of_failures
from core.mining.settings import Mining
from core.runs.exclusions import Marking, mark
from tests.auditing import draw, score
from tests.mining import listed, mining_model, order_run
from tests.reporting import day, file_of, on, read, report_on


def failures(numbers, on_day, slip, **fields):
    return [order_run(number, slip=slip, started_at=day(on_day), **fields) for number in numbers]


def sizes(access, first, last):
    found = report_on(access, first, last).failures
    return {one.title: one.runs for one in found.causes}, found.examined


@pytest.fixture
def mined(access, send, endpoint):
    endpoint.connect(access).default = mining_model()
    send(*failures(range(6), 2, "Wrong day"), *failures(range(6, 8), 3, "退款算错"))
    send(*failures(range(8, 9), 9, "Wrong day"), *failures(range(9, 13), 10, "退款算错"))
    learn(access)


@pytest.mark.usefixtures("mined")
def test_each_period_has_its_own_causes_and_all_time_agrees_with_failures(access):
    assert sizes(access, 1, 7) == ({"Wrong day": 6, "退款算错": 2}, 8)
    assert sizes(access, 8, 14) == ({"退款算错": 4, "Wrong day": 1}, 5)
    report = report_on(access, 8, 14)
    assert report.failures.causes[0].share.interval == pytest.approx(
        binomtest(4, 5).proportion_ci(method="wilson")
    )
    assert "The main cause of failure was “退款算错”. It accounts for 4 of the 5 failed runs" in read(report)
    with access.read() as ctx:
        on_the_page = [share_of_failures(ctx, group) for group in listed(access)]
    assert [one.share for one in report_on(access, 1, 14).failures.causes] == on_the_page
    assert "No failed run of this period has been analysed" in read(report_on(access, 20, 21))


@pytest.mark.usefixtures("mined")
def test_a_past_period_keeps_its_failures_but_not_those_rescored_or_excluded(access, send):
    send(score("r-0", 1, "human"))
    with on(20), access.write() as ctx:
        Mining.change(ctx, latest=4)
        mark(ctx, Marking(since=day(3, 0), until=day(4, 0)), "An outage")
        curating.set_state(ctx, listed(access)[0].key, "fixed")
    learn(access)
    assert [group.title for group in listed(access)] == ["退款算错"]
    assert sizes(access, 1, 7) == ({"Wrong day": 5}, 5)
    assert [report_on(access, 1, last).failures.causes[0].state for last in (7, 20)] == ["open", "fixed"]


@pytest.mark.usefixtures("mined")
def test_a_cause_is_not_named_while_all_its_runs_wait_in_an_audit(access):
    draw(access, size=1, since=day(9, 0), until=day(10, 0))
    assert sizes(access, 8, 14) == ({"退款算错": 4}, 5)
    assert sizes(access, 9, 9) == ({}, 0)


def test_failures_that_only_look_alike_are_counted_as_on_their_page_and_never_quoted(access, send):
    send(*failures(range(4), 2, None, task="How many valid orders did Ada Byron place?", task_type="orders"))
    send(*failures(range(4, 7), 2, None, error="no order 90210"), *failures([7], 2, None, task="天气怎么样"))
    with access.write() as ctx:
        Mining.change(ctx, latest=8)
    learn(access)
    send(*failures(range(8, 20), 5, None))
    assert "Ada Byron" in listed(access)[0].title
    report = report_on(access, 1, 7)
    with access.read() as ctx:
        assert [one.share for one in report.failures.causes] == [
            share_of_failures(ctx, one) for one in listed(access)
        ]
    titles = [one.title for one in report.failures.causes]
    assert titles == [
        f"Similar tasks (group {listed(access)[0].key})",
        "run_sql failed: no order …",
    ]
    assert report.failures.without_cause == 1
    assert "Those are only some of the period's failures, and date from 2026-03-02." in read(report)
    assert "Byron" not in file_of(report) + report.model_dump_json()


def test_a_merge_does_not_make_a_quoted_task_a_persons_title(access, send):
    send(*failures(range(4), 2, None, task="How many valid orders did Ada Byron place?"))
    send(*failures(range(4, 7), 2, None, error="no order 90210"))
    learn(access)
    quoting, other = listed(access)
    with access.write() as ctx:
        curating.merge(ctx, other.key, quoting.key)
    assert sizes(access, 1, 7) == ({f"Similar tasks (group {quoting.key})": 7}, 7)
    with access.write() as ctx:
        curating.rename(ctx, quoting.key, "Miscounts")
    assert sizes(access, 1, 7) == ({"Miscounts": 7}, 7)


def test_an_outside_fault_keeps_its_name(access, send):
    send(
        *failures(range(2), 2, None, error="Timed out"), *failures(range(2, 4), 2, None, error="stale cache")
    )
    learn(access)
    assert [title.partition(": ")[0] for title in sizes(access, 1, 7)[0]] == ["run_sql failed"] * 2
