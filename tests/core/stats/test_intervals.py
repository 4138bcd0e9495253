import numpy as np
import pytest
from scipy import stats

from core.stats.intervals import Estimate, mean_estimate, wilson
from core.stats.windows import sliding_means


@pytest.mark.parametrize(("passed", "n"), [(0, 1), (1, 1), (0, 20), (7, 20), (20, 20), (401, 1098)])
def test_rates_match_scipy(passed, n):
    expected = tuple(stats.binomtest(passed, n).proportion_ci(method="wilson"))
    assert wilson(passed, n).interval == pytest.approx(expected)
    assert mean_estimate([1] * passed + [0] * (n - passed), bounds=(0, 1)).interval == pytest.approx(expected)


def test_no_values_give_no_figure():
    assert wilson(0, 0) == mean_estimate([]) == Estimate(None, None, None, 0)


def test_unbounded_mean_matches_scipy():
    values = [1.5, 9, 4, 2.25, 7]
    expected = tuple(stats.ttest_1samp(values, 0).confidence_interval())
    assert mean_estimate(values).interval == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 3, 7, 50])
def test_equal_values_never_claim_certainty(n):
    bounded = mean_estimate([3.3] * n, bounds=(1, 4))
    assert 1 <= bounded.low < 3.3 < bounded.high <= 4
    assert mean_estimate([0.1] * n) == Estimate(0.1, None, None, n)


@pytest.mark.parametrize("bounds", [None, (0, 1)])
def test_copies_within_a_cluster_add_nothing(bounds):
    values = [0, 1, 1, 0, 1, 1]
    copied = mean_estimate(values * 5, bounds=bounds, clusters=list("abcdef") * 5)
    once = mean_estimate(values, bounds=bounds)
    assert copied.interval == pytest.approx(once.interval, abs=0.06)
    assert copied.high - copied.low >= once.high - once.low - 1e-12


def test_one_cluster_of_unbounded_values_has_no_interval():
    assert mean_estimate([0.1, 0.2, 0.7], clusters="aaa").interval is None


def test_clustered_rate_covers():
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(1000):
        clusters = np.repeat(np.arange(20), rng.integers(1, 9, 20))
        passed = rng.random(len(clusters)) < rng.beta(0.7, 0.3, 20)[clusters]
        estimate = mean_estimate(passed, bounds=(0, 1), clusters=clusters.tolist())
        held += estimate.low <= 0.7 <= estimate.high
    print(f"clustered rate coverage: {held / 1000:.1%}")
    assert held >= 930


def test_a_value_off_the_scale_stretches_it():
    estimate = mean_estimate([5, 5, 4], bounds=(1, 4))
    assert estimate.low < estimate.value < estimate.high <= 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wilson(3, 2), "3 passes in 2"),
        (lambda: mean_estimate([1, None]), "finite"),
        (lambda: mean_estimate([1, 2], weights=[1, 0]), "weight"),
        (lambda: mean_estimate([1, 2], clusters=["a"]), "cluster"),
        (lambda: sliding_means([1], 0), "window"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_windows_slide():
    windows = sliding_means([0, 0, 1, 1, 1], 3, bounds=(0, 1))
    assert [window.last for window in windows] == [2, 3, 4]
    assert [window.mean.value for window in windows] == pytest.approx([1 / 3, 2 / 3, 1])
    assert windows[-1].mean.interval == pytest.approx(wilson(3, 3).interval)


def test_long_series_are_thinned_and_short_ones_make_one_window():
    windows = sliding_means(np.arange(10_000.0), 50)
    assert (len(windows), windows[0].last, windows[-1].last) == (200, 49, 9999)
    assert [window.mean.n for window in sliding_means([1, 2], 50)] == [2]
    assert sliding_means([]) == []
