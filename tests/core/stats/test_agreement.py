import krippendorff
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix, recall_score

from core.stats.agreement import measure_agreement
from core.stats.alpha import krippendorff_alpha
from core.stats.kappa import cohen_kappa, kappa_difference
from core.stats.trust import TrustRule, pairs_to_settle, trust_verdict


def pass_fail(both_fail, judge_only, human_only, both_pass):
    counts = [both_fail, judge_only, human_only, both_pass]
    return measure_agreement(np.repeat([0, 1, 0, 1], counts), np.repeat([0, 0, 1, 1], counts), [0, 1])


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_match_scipy_and_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    levels = [1, 2, 3, 5, 10]  # uneven, and 3 is never used
    human = rng.choice([1, 2, 5, 10], 80)
    judge = np.where(rng.random(80) < 0.6, human, rng.choice([1, 2, 5, 10], 80))
    weights = rng.integers(1, 6, 80) if weighted else np.ones(80, int)
    found = measure_agreement(judge, human, levels, pass_mark=5, weights=weights)

    assert np.array_equal(found.confusion, confusion_matrix(human, judge, labels=levels))
    human, judge = np.repeat(human, weights), np.repeat(judge, weights)
    kappa = cohen_kappa_score(human, judge, labels=levels, weights="quadratic")
    assert found.kappa.value == pytest.approx(kappa)
    assert found.exact.value == pytest.approx(np.mean(human == judge))
    assert found.bias.value == pytest.approx(np.mean(judge - human))
    assert found.pearson == pytest.approx(stats.pearsonr(human, judge).statistic)
    assert found.spearman == pytest.approx(stats.spearmanr(human, judge).statistic)
    assert found.kendall == pytest.approx(stats.kendalltau(human, judge).statistic)
    assert found.true_positive_rate.value == pytest.approx(recall_score(human >= 5, judge >= 5))
    assert found.true_negative_rate.value == pytest.approx(recall_score(human < 5, judge < 5))


@pytest.mark.parametrize("n", [0, 1, 40])
@pytest.mark.parametrize("levels", [[0, 1], [1]])
def test_one_level_on_both_sides_says_nothing(n, levels):
    found = measure_agreement([1] * n, [1] * n, levels, pass_mark=1)
    assert {found.kappa.value, found.pearson, found.kendall, found.true_negative_rate.value} == {None}
    assert trust_verdict(found) == "unknown"
    assert pairs_to_settle(found) > 0


def test_a_median_between_levels_keeps_its_place_in_kappa():
    found = measure_agreement([1, 2, 3], [1, 2.5, 3], [1, 2, 3])
    assert found.confusion == ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    assert 0.9 < found.kappa.value < 1


def test_perfect_agreement_keeps_an_interval():
    assert pass_fail(3, 0, 0, 3).kappa.low < 0.4 < pass_fail(15, 0, 0, 15).kappa.low < 0.85


def test_the_interval_ignores_the_order_of_pairs():
    judge, human = np.random.default_rng(0).integers(0, 3, (2, 40))
    forwards, backwards = (cohen_kappa(judge[::way], human[::way], [0, 1, 2]) for way in (1, -1))
    assert forwards.interval == pytest.approx(backwards.interval)


def test_continuous_scores_get_the_interval_of_a_correlation():
    human, noise = np.random.default_rng(0).normal(0.5, 0.1, (2, 5000))
    judge = 0.8 * human + 0.6 * noise - 0.2
    expected = tuple(stats.pearsonr(judge, human).confidence_interval())
    assert cohen_kappa(judge, human, np.linspace(0, 1, 11)).interval == pytest.approx(expected, abs=0.01)


def near_misses(shares, reach):
    level = np.arange(len(shares))
    table = np.exp(-abs(level[:, None] - level) / reach)
    return np.array(shares)[:, None] * table / table.sum(axis=1, keepdims=True)


TABLES = {
    "good": np.array([[0.58, 0.06], [0.04, 0.32]]),
    "nearly perfect": np.array([[0.485, 0.015], [0.015, 0.485]]),
    "rare failures": np.array([[0.1, 0.05], [0.04, 0.81]]),
    "useless": np.outer([0.3, 0.7], [0.3, 0.7]),
    "four levels": near_misses([0.1, 0.2, 0.4, 0.3], 0.8),
    "five levels, gross errors": 0.8 * near_misses([0.2] * 5, 0.4) + 0.2 / 25,
}


@pytest.mark.parametrize("name", TABLES)
def test_kappa_interval_covers_at_30_pairs(name):
    table, rng = TABLES[name], np.random.default_rng(0)
    levels = list(range(len(table)))
    human, judge = np.divmod(np.arange(table.size), len(table))
    truth = cohen_kappa_score(human, judge, weights="quadratic", sample_weight=table.ravel())
    samples = rng.choice(table.size, (400, 30), p=table.ravel())
    found = [cohen_kappa(judge[cells], human[cells], levels) for cells in samples]
    coverage = np.mean([kappa.low <= truth <= kappa.high for kappa in found if kappa.interval])
    print(f"kappa coverage, {name}: {coverage:.1%}")
    assert coverage >= 0.92


def test_kappa_difference_is_paired_and_covers():
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(300):
        human, luck = rng.integers(0, 2, 30), rng.random(30)
        old, new = human ^ (luck < 0.2), human ^ (luck < 0.1)  # kappas of 0.6 and 0.8
        change = kappa_difference(old, new, human, [0, 1])
        held += change.low <= 0.2 <= change.high
    assert held / 300 >= 0.93
    assert change.value == pytest.approx(cohen_kappa_score(new, human) - cohen_kappa_score(old, human))
    same = kappa_difference(old, old, human, [0, 1])
    assert same.low < same.value == 0 < same.high


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        ((15, 0, 0, 15), "trusted"),
        ((5, 0, 0, 25), "trusted"),
        ((40, 10, 10, 40), "trusted"),  # kappa is exactly 0.6
        ((14, 0, 0, 15), "unknown"),  # too few pairs
        ((4, 0, 0, 60), "unknown"),  # too few failures
        ((12, 3, 2, 13), "unknown"),  # lower bound too low
        ((0, 1, 0, 0), "unknown"),
        ((8, 7, 7, 8), "distrusted"),
        ((0, 20, 0, 20), "distrusted"),  # passes everything
    ],
)
def test_trust(table, verdict):
    found = pass_fail(*table)
    assert trust_verdict(found) == verdict
    assert (pairs_to_settle(found) == 0) == (verdict != "unknown")


def test_thresholds_are_settings():
    assert trust_verdict(pass_fail(10, 0, 0, 10), TrustRule(min_pairs=20)) == "trusted"


@pytest.mark.parametrize("table", [(5, 0, 0, 5), (1, 0, 0, 19), (12, 3, 2, 13), (7, 3, 3, 7)])
def test_about_that_many_more_pairs_do_settle_it(table):
    growth = 1 + pairs_to_settle(pass_fail(*table)) / sum(table)
    assert trust_verdict(pass_fail(*np.ceil(np.array(table) * growth * 1.3).astype(int))) != "unknown"
    assert trust_verdict(pass_fail(*np.floor(np.array(table) * growth * 0.6).astype(int))) == "unknown"


def test_a_kappa_just_under_the_threshold_cannot_be_settled():
    assert pairs_to_settle(pass_fail(80, 20, 21, 80)) is None


@pytest.mark.parametrize("metric", ["ordinal", "interval"])
def test_alpha_matches_the_krippendorff_package(metric):
    rng = np.random.default_rng(0)
    ratings = np.clip(rng.integers(1, 6, 60) + rng.integers(-1, 2, (4, 60)), 1, 5) ** 2.0
    ratings[rng.random(ratings.shape) < 0.4] = np.nan
    units = [[None if np.isnan(rating) else rating for rating in unit] for unit in ratings.T]
    expected = krippendorff.alpha(ratings, level_of_measurement=metric)
    assert krippendorff_alpha(units, metric) == pytest.approx(expected)


@pytest.mark.parametrize("units", [[], [[1], [2, None]], [[3, 3], [3, 3]]])
def test_alpha_is_unknown_without_overlap_or_variety(units):
    assert krippendorff_alpha(units, "ordinal") is None


def test_each_further_audit_asks_more_of_the_lower_bound():
    found = pass_fail(25, 5, 5, 25)
    assert [trust_verdict(found, audits=audits) for audits in (1, 2)] == ["trusted", "unknown"]
    assert pairs_to_settle(found, audits=2) > 0


def test_copies_of_a_pair_are_worth_no_more_than_the_pair():
    judge, human = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [16, 3, 3, 12], axis=1)
    once = cohen_kappa(judge, human, [0, 1])
    copied = cohen_kappa(np.tile(judge, 5), np.tile(human, 5), [0, 1], clusters=[*range(34)] * 5)
    assert (copied.value, *copied.interval) == pytest.approx((once.value, *once.interval), abs=0.03)
