import random

import pytest
from scipy.stats import binomtest

from core.audits.estimate import true_rate
from core.audits.store import close_audit
from core.monitoring.trend import success_trend
from core.reports.wording.whole import in_words
from core.runs.exclusions import Marking, mark
from tests.auditing import as_reviewer, draw, label, score
from tests.reporting import day, file_of, read, report_on, runs_on
from tests.talks import count, talk


def wilson(passed, runs):
    return pytest.approx((passed / runs, *binomtest(passed, runs).proportion_ci(method="wilson"), runs))


def figures(rate):
    return rate.value, rate.low, rate.high, rate.n


def audit(access, runs, first, last, size, **plan):
    """Draw from these days, and label each run as it really went."""
    truth = {run["id"]: float(run["outcome"]) for run in runs}
    drawn, items = draw(access, size=size, since=day(first, 0), until=day(last + 1, 0), **plan)
    for item in items:
        label(access, item, truth[item.run_id])
    return drawn


def test_the_pass_rate_counts_the_days_of_the_period_and_no_trial(access, send):
    edges = [("before", day(8, 0) - day(8).resolution), ("first", day(8, 0)), ("after", day(15, 0))]
    send(*({"id": name, "task": name, "outcome": 1, "started_at": at} for name, at in edges))
    send(*runs_on(3, 9, 10), *runs_on(9, 29, 10), *runs_on(14, 12, 8), *runs_on(20, 0, 30))
    send(*runs_on(9, 0, 15, "trial", origin="trial"), *runs_on(9, 5, 0, "unscored", outcome=None))
    report = report_on(access, 8, 14)
    assert report.runs == 65
    assert figures(report.pass_rate.rate) == wilson(42, 60)
    assert figures(report.pass_rate.before) == wilson(10, 20)
    assert [figures(one.rate) for one in report.pass_rate.points] == [
        wilson(1, 1),
        wilson(29, 39),
        wilson(12, 20),
    ]
    assert (
        "As scored by the environment, 70% of 60 runs passed (95% confidence interval: 57% to 80%)"
        in read(report)
    )
    assert "No run of this period has a blind label from a random audit" in read(report)


def test_a_week_agrees_with_overview_where_tasks_repeat_and_an_incident_is_marked(access, send):
    for number in range(1, 15):
        send(*(run | {"task_id": run["id"][-1]} for run in runs_on(number, 3 + number % 4, 3)))
    with access.write() as ctx:
        mark(ctx, Marking(since=day(10, 0), until=day(12, 0), user="ada@example.com"), "An outage")
        trend = success_trend(ctx)
    report = report_on(access, 8, 14)
    assert figures(report.pass_rate.rate) == pytest.approx(figures(trend.this_week))
    assert figures(report.pass_rate.before) == pytest.approx(figures(trend.week_before))
    assert in_words(report).chart.shaded == [pytest.approx((2 / 7, 4 / 7))]
    assert "include incidents and test traffic" in read(report)
    assert "ada@" not in file_of(report) + report.model_dump_json()


def test_a_long_period_is_drawn_in_weeks_that_add_up(access, send):
    send(*(run for number in range(1, 101, 3) for run in runs_on(number, 1, 1)))
    points = report_on(access, -4000, 4000).pass_rate.points
    assert ([one.days.days for one in points], sum(one.rate.n for one in points)) == ([7] * 14 + [2], 68)


def test_a_project_of_conversations_counts_each_once_and_pays_for_each_turn(access, send):
    for number in range(12):
        send(*talk(f"c{number}", start=day(2), outcomes=(1, number >= 3, 1)))
    count(access)
    report = report_on(access, 1, 7)
    assert (report.runs, figures(report.pass_rate.rate)) == (12, wilson(9, 12))
    assert "75% of 12 conversations passed" in read(report)
    assert "The agent cost $0.36" in read(report)
    assert "a conversation cost $0.0300 on average" in read(report)


def test_a_judge_that_is_not_trusted_gives_no_rate(access, send):
    runs = runs_on(2, 20, 0, outcome=None)
    send(*runs, *(score(run["id"], 1) for run in runs))
    report = report_on(access, 1, 7)
    assert (report.pass_rate.rate.value, report.true_rate.rate.value) == (None, None)
    assert "The pass rate is unknown. No run of this period has a score from" in read(report)


def test_a_period_before_the_usual_source_began_uses_the_one_that_it_had(access, send):
    runs = runs_on(2, 20, 0, outcome=None)
    send(
        *runs, *(score(run["id"], place < 15, "human") for place, run in enumerate(runs)), *runs_on(20, 5, 5)
    )
    found = report_on(access, 1, 7).pass_rate
    assert (found.scored_by, figures(found.rate)) == ("people", wilson(15, 20))


def test_the_true_rate_is_that_of_the_periods_own_runs(access, send):
    runs = [*runs_on(2, 10, 20), *runs_on(9, 27, 3), *runs_on(12, 0, 15)]
    send(*runs, *(score(run["id"], 1) for run in runs))
    audit(access, runs, 1, 10, 60)
    # Every run that the audit drew from has a label, so the right answer is known exactly.
    first, second = report_on(access, 1, 7), report_on(access, 8, 14)
    assert figures(first.true_rate.rate) == pytest.approx((1 / 3, 1 / 3, 1 / 3, 30))
    assert figures(second.true_rate.rate) == pytest.approx((0.9, 0.9, 0.9, 30))
    assert second.true_rate.judge_alone.value == 1
    assert "It covers all of the period's runs" in read(first)
    assert "It covers the 30 runs that audits drew from (2026-03-09)" in read(second)
    assert report_on(access, 11, 14).true_rate.why_unknown


def test_the_true_rate_agrees_with_calibration_and_with_an_audits_own(access, send):
    chance = random.Random(0)
    runs = [*runs_on(2, 60, 60), *runs_on(9, 100, 20)]
    send(*runs, *(score(run["id"], run["outcome"] or chance.random() < 0.3) for run in runs))
    weekly = audit(access, runs, 1, 7, 25, oversample=3)
    audit(access, runs, 8, 14, 25)
    with access.read() as ctx:
        own = true_rate(ctx, audit_key=weekly.key).passing.corrected
    assert figures(report_on(access, 1, 7).true_rate.rate) == pytest.approx(figures(own))
    audit(access, runs, 1, 14, 20, seed=2)
    with access.read() as ctx:
        pooled = true_rate(ctx).passing.corrected
    assert figures(report_on(access, 1, 14).true_rate.rate) == pytest.approx(figures(pooled))
    for first, last, truth in [(1, 7, 60 / 120), (8, 14, 100 / 120)]:
        found = report_on(access, first, last).true_rate.rate
        assert found.low < truth < found.high < found.low + 0.35


def test_two_reviewers_who_disagree_count_as_on_calibration(access, send):
    send(*runs_on(2, 10, 0))
    for place, item in enumerate(draw(access, size=10, reviewers=["ann", "bo"], overlap=1)[1]):
        label(as_reviewer(access, "ann"), item, 1)
        label(as_reviewer(access, "bo"), item, int(place >= 2))
    with access.read() as ctx:
        assert report_on(access, 1, 7).true_rate.rate.value == true_rate(ctx).passing.corrected.value == 0.9


def test_an_open_audit_stays_blind_whoever_made_the_report(access, send):
    send(*runs_on(2, 0, 1), *runs_on(3, 15, 5), *runs_on(4, 15, 5))
    drawn, [item] = draw(access, size=1, since=day(2, 0), until=day(3, 0), reviewers=["ann", "bo"], overlap=1)
    label(ann := as_reviewer(access, "ann"), item, 0)
    for reader in (ann, as_reviewer(access, "bo")):
        alone, week = report_on(reader, 2, 2), report_on(reader, 1, 7)
        assert (alone.pass_rate.rate.n, alone.true_rate.rate.n, week.true_rate.rate.n) == (0, 0, 0)
        assert ([one.rate.n for one in week.pass_rate.points], week.pass_rate.rate.n) == ([20, 20], 41)
        assert report_on(reader, 3, 3).pass_rate.before.n == 0
        assert "left out while an audit of them is open" in read(week)
    with access.write() as ctx:
        close_audit(ctx, drawn.key)
    after = report_on(access, 2, 2)
    assert (after.pass_rate.rate.value, after.true_rate.rate.value) == (0, 0)
