from datetime import timedelta

import pytest
from scipy.stats import binomtest

from core.mining.learning import learn
from core.monitoring.agenda import agenda
from core.monitoring.trend import success_trend
from core.policies.versions import current_pair, listing
from db.columns import clock_set_to, now
from tests.calibrating import audited, labelled


def runs(day, *outcomes):
    started = f"2026-03-{day:02}T12:00:00Z"
    return [
        {"id": f"{day}-{n}", "task": "t", "started_at": started, "outcome": one}
        for n, one in enumerate(outcomes)
    ]


def trend_of(access):
    with access.read() as ctx:
        return success_trend(ctx)


def test_days_count_only_their_scored_runs(access, send):
    send(*runs(1, 0, 0), *runs(9, 1, 0, None), *runs(10, 1, 1, 1, 0))
    trend = trend_of(access)
    assert [(point.at.day, point.rate.value, point.rate.n) for point in trend.points] == [
        (1, 0, 2),
        (9, 0.5, 2),
        (10, 0.75, 4),
    ]
    assert trend.points[-1].rate.interval == pytest.approx(binomtest(3, 4).proportion_ci(method="wilson"))
    assert (trend.this_week.n, trend.week_before.n, str(trend.series)) == (6, 2, "the environment")


def test_runs_of_one_moment_are_drawn_in_the_order_they_came(access, send):
    send(*runs(1, *[1] * 50, *[0] * 50))
    trend = trend_of(access)
    assert (trend.daily, trend.points[0].rate.value, trend.points[-1].rate.value) == (False, 1, 0)


def test_a_judge_that_is_not_trusted_gives_no_trend_and_pauses_learning(access, send):
    send(
        *runs(1, None), {"run_id": "1-0", "dimension": "success", "source": "judge", "rater": "j", "value": 1}
    )
    assert trend_of(access) is None
    with access.read() as ctx:
        paused, audit = agenda(ctx)
    assert (paused.headline.startswith("Learning is paused"), paused.page, audit.page) == (
        True,
        "calibration",
        "audit",
    )


def test_new_failures_are_offered_for_mining_once_a_week(access, send):
    def offered():
        with access.read() as ctx:
            return "There are new failures to learn from" in [item.headline for item in agenda(ctx)]

    send(*runs(1, 0, 1, 1))
    assert not offered()
    send(*runs(2, 0))
    assert offered()
    learn(access)
    next_week = now() + timedelta(days=8)
    with clock_set_to(next_week):
        assert not offered()
    tomorrow = (now() + timedelta(days=1)).isoformat()
    send(*(run | {"started_at": tomorrow} for run in runs(3, 0, 0)))
    assert not offered()
    with clock_set_to(next_week):
        assert offered()


def test_trials_of_one_task_count_as_one(access, send):
    send(*(run | {"task_id": str(run["outcome"])} for run in runs(1, *[0, 1] * 50)))
    assert trend_of(access).this_week.low < 0.1


def test_a_busy_week_is_counted_whole(access, send):
    send(*runs(8, *[0] * 300), *runs(9, *[1] * 1000))
    week = trend_of(access).this_week
    assert (week.n, week.value) == (1300, pytest.approx(1000 / 1300))
    assert week.interval == pytest.approx(binomtest(1000, 1300).proportion_ci(method="wilson"))


@pytest.mark.parametrize("order", [("base", "tuned"), ("tuned", "base")])
def test_imported_labels_are_as_new_as_their_arrival(access, send, order):
    batches = {"base": runs(9, *[0] * 20), "tuned": runs(8, *[1] * 20)}
    for label in order:
        send(*(run | {"version": label} for run in batches[label]))
    send({"task": "An early run that came late", "version": order[0], "started_at": "2026-03-01T00:00:00Z"})
    with access.read() as ctx:
        assert current_pair(listing(ctx)) == order


@pytest.mark.parametrize(
    ("plan", "warned"), [({}, False), ({"faults": True}, True), ({"oversample": 3}, True)]
)
def test_labels_that_sought_out_failures_are_not_taken_for_the_rate(access, send, plan, warned):
    stored = [run | {"error": "boom"} for run in runs(1, *[None] * 10)] + runs(2, *[None] * 20)
    send(*stored)
    audited(access, {run["id"]: int("error" not in run) for run in stored}, size=10, **plan)
    assert ("too low" in trend_of(access).caveat) == warned
    send(*labelled({run["id"]: 1 for run in stored}))
    assert trend_of(access).caveat == ""
