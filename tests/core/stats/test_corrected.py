import numpy as np
import pytest

from core.stats.corrected import Label, corrected_rate, labels_for_margin
from core.stats.intervals import wilson
from core.stats.sampling import draw_stratified


def population(rate, true_positive, true_negative):
    luck = np.random.default_rng(0).random((2, 1000))
    human = luck[0] < rate
    judge = np.where(human, luck[1] < true_positive, luck[1] > true_negative)
    return human.astype(float).tolist(), judge.astype(float).tolist()


def audit(human, judge, size, seed=0, oversample=None):
    strata = judge if oversample else [None] * len(judge)
    drawn = draw_stratified(range(len(human)), strata, size, seed=seed, oversample=oversample)
    return [Label(human[run.item], judge[run.item], run.chance) for run in drawn]


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("oversample", [None, {0: 3}])
@pytest.mark.parametrize("rates", [(0.5, 1, 0.8), (0.7, 0.85, 1), (0.9, 0.98, 0.5), (0.9, 0.5, 0.5)])
def test_lenient_harsh_and_useless_judges_are_covered_at_20_labels(rates, oversample):
    human, judge = population(*rates)
    found = [corrected_rate(audit(human, judge, 20, seed, oversample), judge) for seed in range(400)]
    assert np.mean([rate.corrected.low <= np.mean(human) <= rate.corrected.high for rate in found]) >= 0.92


def test_oversampling_and_unscored_runs_do_not_bias_it():
    human, judge = population(0.6, 0.95, 0.7)
    judge = [None if not passed and run % 3 else judge[run] for run, passed in enumerate(human)]
    scored = [score for score in judge if score is not None]
    audits = (audit(human, judge, 100, seed, {0: 4}) for seed in range(200))
    found = [corrected_rate(labels, scored, unjudged=len(judge) - len(scored)) for labels in audits]
    assert found[0].judge_only.value > np.mean(human) + 0.15
    assert np.mean([rate.corrected.value for rate in found]) == pytest.approx(np.mean(human), abs=0.01)
    assert np.mean([rate.humans_alone.value for rate in found]) == pytest.approx(np.mean(human), abs=0.01)


@pytest.mark.parametrize("score", [None, 1.0])
def test_an_absent_or_constant_judge_leaves_the_people_s_rate(score):
    labels, scored = [Label(run < 21, score, 0.001) for run in range(30)], [score] * 30_000 if score else []
    rate = corrected_rate(labels, scored, unjudged=30_000 - len(scored))
    assert (rate.corrected, rate.judge_weight) == (rate.humans_alone, 0)
    assert rate.corrected.interval == pytest.approx(wilson(21, 30).interval, abs=0.01)


def test_no_labels_leave_only_the_judge():
    rate = corrected_rate([], [1, 0], unjudged=1)
    assert (rate.corrected.value, rate.humans_alone.value, rate.judge_only.value) == (None, None, 0.5)
    assert corrected_rate([], []).judge_only.value is None


@pytest.mark.parametrize("size", [1, 2, 20])
def test_a_judge_without_a_seen_error_keeps_an_interval(size):
    human, judge = population(0.6, 1, 1)
    found = corrected_rate(audit(human, judge, size), judge).corrected
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert width(found) > 0.15


def test_only_a_finished_census_is_exact():
    human, judge = population(0.6, 0.9, 0.8)
    labels = audit(human, judge, len(human))
    assert corrected_rate(labels, judge).corrected.interval == pytest.approx((np.mean(human),) * 2)
    assert width(corrected_rate(labels[:30], judge).corrected) > 0.2


def test_the_scale_s_units_do_not_matter():
    human, judge = population(0.6, 0.9, 0.8)
    plain = corrected_rate(audit(human, judge, 40), judge).corrected
    human, judge = ([1 + 4 * score for score in side] for side in (human, judge))
    scaled = corrected_rate(audit(human, judge, 40), judge, bounds=(1, 5)).corrected
    assert scaled.interval == pytest.approx((1 + 4 * plain.low, 1 + 4 * plain.high))


def test_the_advised_number_of_labels_gives_the_margin():
    human, judge = population(0.6, 0.9, 0.9)
    advised = labels_for_margin(0.04, audit(human, judge, 150), judge)
    widths = [
        width(corrected_rate(audit(human, judge, advised, seed), judge).corrected) for seed in range(30)
    ]
    assert np.mean(widths) == pytest.approx(0.08, rel=0.2)


def test_advice_without_labels_is_the_pollster_s_figure():
    assert labels_for_margin(0.05, [], [], unjudged=100_000) == pytest.approx(384, abs=5)
    assert labels_for_margin(0.001, [], [], unjudged=50) == 50
    assert labels_for_margin(0.05, [], []) == 0


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="chance"):
        corrected_rate([Label(1, 1, 0)], [1, 1])
    with pytest.raises(ValueError, match="every run"):
        corrected_rate([Label(1, 1, 1)], [])
    with pytest.raises(ValueError, match="margin"):
        labels_for_margin(0, [], [1])
