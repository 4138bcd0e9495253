import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks.rollout import MAIN, MORE, measure
from core.policies.rollouts.decision import decide
from core.policies.rollouts.evidence import Evidence
from core.policies.rollouts.plan import Plan
from core.stats.arrays import PASS_FAIL
from core.stats.contrast import Traffic, contrast, running_contrasts
from core.stats.fall import Scored, sustained_fall
from core.stats.sequence import gap, more_runs, off_plan


def test_a_contrast_is_welchs_on_the_means_of_units():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, (200, 3)), rng.normal(0.2, 3, 40)
    found = contrast(a.T.ravel(), b, units_a=[*range(200)] * 3)
    welch = stats.ttest_ind(b, a.mean(axis=1), equal_var=False).statistic
    assert (found.b - found.a) / found.variance**0.5 == pytest.approx(welch)
    assert found[4:8] == (200, 40, 600, 40)


def test_the_interval_ends_where_the_mixture_reaches_one_over_alpha():
    found = contrast([1, 0] * 200, [1, 1, 0] * 100, bounds=PASS_FAIL)
    sure, error = gap(found), found.variance**0.5
    edge = sure.high - sure.difference
    mixed = integrate.quad(lambda d: stats.norm.pdf(edge, d, error) * stats.norm.pdf(d, 0, 0.1), -1, 1)[0]
    assert mixed / stats.norm.pdf(edge, 0, error) == pytest.approx(20)


def test_running_sums_agree_with_starting_afresh():
    rng = np.random.default_rng(1)
    unit, stage = rng.integers(0, 40, 300), np.repeat([0, 1, 2], 100)
    traffic = Traffic(unit < np.array([5, 12, 20])[stage], unit, stage)
    values = np.where(rng.random(300) < 0.1, np.nan, rng.random(300) + unit % 3)
    ends = [0, 1, 60, 100, 170, 300]
    for end, found in zip(ends, running_contrasts(values, traffic, ends), strict=True):
        assert found == pytest.approx(running_contrasts(values[:end], traffic.only(np.arange(end)), [end])[0])


def test_a_trend_across_stages_is_no_difference():
    in_b = np.concatenate([np.arange(1000) < 100, np.arange(1000) < 500])
    stage = np.repeat([0, 1], 1000)
    values = (np.arange(2000) % 10 < np.where(stage, 4, 9)).astype(float)
    assert gap(contrast(values[~in_b], values[in_b], bounds=PASS_FAIL)).verdict == "worse"
    found = running_contrasts(values, Traffic(in_b, np.arange(2000), stage), [2000], PASS_FAIL)[0]
    assert found.b == pytest.approx(found.a)


def test_users_who_return_in_a_later_stage_are_not_new_evidence():
    values, in_b, unit = np.random.default_rng(2).normal(size=200), np.arange(200) < 100, np.arange(200)
    once = running_contrasts(values, Traffic(in_b, unit, unit * 0), [200])[0]
    again = Traffic(np.tile(in_b, 3), np.tile(unit, 3), np.repeat([0, 1, 2], 200))
    assert running_contrasts(np.tile(values, 3), again, [600])[0].variance == pytest.approx(
        once.variance, rel=0.03
    )


def test_few_or_uniform_units_give_no_verdict():
    assert gap(contrast([], [1]))[:3] == (None, None, None)
    assert gap(contrast([1] * 500, [0] * 500, units_b=[1, 2] * 250)).interval is None
    assert gap(contrast([1] * 970 + [0] * 30, [1] * 60, bounds=PASS_FAIL)).verdict == "unclear"


def test_the_runs_still_needed_do_bring_a_verdict():
    def after(tens):
        return contrast(([1] * 7 + [0] * 3) * tens, ([1] * 6 + [0] * 4) * tens, bounds=PASS_FAIL)

    needed = 10 + more_runs(after(10)) / 20
    assert [gap(after(round(needed * part))).verdict for part in (0.85, 1.05)] == ["unclear", "worse"]
    same = contrast([1, 0] * 50, [1, 0] * 50, bounds=PASS_FAIL)
    assert more_runs(same) is None
    assert more_runs(same, tolerance=0.03) > 5000


def test_a_split_is_off_plan_only_beyond_chance():
    assert [off_plan(1000 - b, b, 0.1, alpha=0.001) for b in (40, 85, 120, 170)] == [True, False, False, True]


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("equal, correlated", 0, 0.1), ("70% to 60%", 1, 1), ("a gain that hides a loss", 0.9, 1)],
)
def test_simulated_rollouts(name, least, most):
    assert least <= measure((MAIN | MORE)[name], 15, seed=0).rolled_back.share <= most


def test_one_slightly_low_task_type_among_many_does_not_hold_a_rollout_up():
    even = contrast([1, 0] * 500, [1, 0] * 500, bounds=PASS_FAIL)
    low = contrast([1] * 15 + [0] * 5, [1] * 7 + [0] * 13, bounds=PASS_FAIL)

    def ground(others):
        types = {"low": low} | {str(number): even for number in range(others)}
        return decide(Evidence(even, even, even, even, types, 1000, last_stage=False), Plan()).ground

    assert [ground(1), ground(49)] == ["suspicion", "no harm"]


def days(rates, rng, runs=100):
    passes = [(day, rng.random() < rate) for day, rate in enumerate(rates) for _ in range(runs)]
    return [Scored(day, float(passed), unit, True) for unit, (day, passed) in enumerate(passes)]


@pytest.mark.parametrize(
    ("recent", "fallen"),
    [
        ([0.0], False),
        ([0.1, 0.1], False),
        ([0.5] * 3, True),
        ([0.62] * 8, True),
        ([0.4] * 4 + [0.8] * 3, False),
    ],
)
def test_a_fall_must_last_and_still_be_there(recent, fallen):
    runs = days([0.8] * 14 + recent, np.random.default_rng(0))
    assert bool(sustained_fall(runs, PASS_FAIL, 200)) == fallen


def test_days_that_always_differ_raise_few_alerts():
    rng = np.random.default_rng(0)
    months = (days(rng.normal(0.7, 0.08, 30), rng, runs=200) for _ in range(20))
    assert sum(bool(sustained_fall(runs, PASS_FAIL, 200)) for runs in months) <= 1
