import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.stats.comparison import compare_task_means, compare_unpaired
from core.stats.pass_k import pass_k


def compare_paired(a, b, bounds):
    """Each side lists its tasks, and a task is a value or a list of trials."""
    tasks = list(zip(a, b, strict=False))
    before, after = (np.array([np.mean(task[side]) for task in tasks]) for side in (0, 1))
    single = all(np.size(trials) == 1 for task in tasks for trials in task)
    return compare_task_means(before, after, single=single, bounds=bounds)


def assert_coherent(result):
    if result.interval is None:
        assert result.verdict == "unclear"
        return
    low, high = result.interval
    assert low - 1e-12 <= result.difference <= high + 1e-12
    assert low < high
    assert result.verdict == ("better" if low > 0 else "worse" if high < 0 else "unclear")
    assert (result.p_value < 0.05) == (result.verdict != "unclear")


@pytest.mark.parametrize("pairs", [1, 2, 6, 25])
def test_every_mcnemar_table_is_exact_and_coherent(pairs):
    for gained in range(pairs + 1):
        for lost in range(pairs - gained + 1):
            counts = [gained, lost, pairs - gained - lost]
            a, b = (np.repeat(side, counts) for side in ([0, 1, 1], [1, 0, 1]))
            result = compare_paired(a, b, bounds=(0, 1))
            assert (result.method, result.gained, result.lost) == ("mcnemar", gained, lost)
            expected = min(1, 2 * stats.binom.cdf(min(gained, lost), gained + lost, 0.5))
            assert result.p_value == pytest.approx(expected)
            assert_coherent(result)


tasks = st.lists(st.lists(st.sampled_from([0, 0.1, 0.5, 1]), min_size=1, max_size=3), max_size=15)


@given(tasks, tasks, st.sampled_from([0, 0.3, 1]), st.sampled_from([None, (0, 2)]))
def test_interval_p_value_and_verdict_agree(a, b, lift, bounds):
    b = [[value + lift for value in task] for task in b]
    assert_coherent(compare_paired(a, b, bounds=bounds))
    flat_a, flat_b = ([value for task in side for value in task] for side in (a, b))
    assert_coherent(compare_unpaired(flat_a, flat_b, bounds=bounds))


def test_t_tests_match_scipy():
    a, b = np.random.default_rng(0).normal([[5], [5.8]], [[1], [2]], (2, 25))
    for found, expected in [
        (compare_paired(a, b, bounds=None), stats.ttest_rel(b, a)),
        (compare_unpaired(a, b[:15], bounds=None), stats.ttest_ind(b[:15], a, equal_var=False)),
    ]:
        assert found.p_value == pytest.approx(expected.pvalue)
        assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_many_trials_of_a_few_tasks_prove_nothing():
    assert compare_paired([[0] * 50] * 5, [[1] * 50] * 5, bounds=(0, 1)).p_value > 0.05
    assert compare_paired([[0] * 2] * 6, [[1] * 2] * 6, bounds=(0, 1)).verdict == "better"
    clusters = list("abc") * 50
    result = compare_unpaired([0] * 150, [1] * 150, bounds=(0, 1), clusters_a=clusters, clusters_b=clusters)
    assert result.verdict == "unclear"


def test_only_shared_tasks_are_paired():
    for nothing in compare_paired([], [], bounds=(0, 1)), compare_unpaired([], [1], bounds=None):
        assert (nothing.difference, nothing.p_value, nothing.verdict) == (None, None, "unclear")


def test_a_higher_cost_is_worse():
    assert compare_unpaired([1, 2] * 9, [3, 4] * 9, bounds=None, higher_is_better=False).verdict == "worse"


@pytest.mark.parametrize("task_count", [8, 30])
def test_equal_versions_are_rarely_told_apart(task_count):
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(task_count), 4).tolist()
    paired = unpaired = 0
    for _ in range(1000):
        a, b = (rng.random((2, task_count, 4)) < rng.beta(0.7, 0.3, (2, task_count, 1))).astype(float)
        paired += compare_paired(a, b, bounds=(0, 1)).verdict != "unclear"
        apart = compare_unpaired(
            a.ravel(), b.ravel(), bounds=(0, 1), clusters_a=clusters, clusters_b=clusters
        )
        unpaired += apart.verdict != "unclear"
    print(f"false verdicts, {task_count} tasks: paired {paired / 1000:.1%}, unpaired {unpaired / 1000:.1%}")
    assert max(paired, unpaired) <= 65


def test_a_real_fall_in_pass_rate_is_found():
    result = compare_unpaired([1] * 280 + [0] * 120, [1] * 240 + [0] * 160, bounds=(0, 1))
    expected = stats.chi2_contingency([[280, 120], [240, 160]], correction=False).pvalue
    assert (result.verdict, result.p_value) == ("worse", pytest.approx(expected, rel=0.1))


def test_pass_k_leaves_out_tasks_with_too_few_trials():
    trials = [[True, True, False], [True, True], [True]]
    assert (pass_k(trials, 2).value, pass_k(trials, 2).n) == (pytest.approx(2 / 3), 2)
    assert pass_k(trials, 4).value is None
