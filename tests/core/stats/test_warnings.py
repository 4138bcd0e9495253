import numpy as np
import pytest

from core.stats.drift import judge_drift
from core.stats.length_bias import length_bias
from core.stats.task_mix import mix_change


def alarm_rate(name, trial, times=600):
    rng = np.random.default_rng(0)
    rate = np.mean([trial(rng).flagged for _ in range(times)])
    print(f"alarms, {name}: {rate:.1%}")
    return rate


def length_trial(rng, n, favour):
    """Failed runs are the longer ones, which must not pass for a fault of the judge."""
    human = rng.random(n) < 0.6
    lengths = rng.lognormal(6 - human, 1)
    passes = np.where(human, 0.8 - favour / 2, 0.2) + favour * (lengths > 220)
    judge = rng.random(n) < passes
    return length_bias(judge, human, lengths, bounds=(0, 1), weights=rng.choice([1, 3], n))


@pytest.mark.parametrize("n", [30, 300])
def test_a_fair_judge_is_rarely_said_to_favour_length(n):
    assert alarm_rate(f"fair judge, {n} labels", lambda rng: length_trial(rng, n, 0)) <= 0.05


def test_favour_for_length_is_found():
    assert alarm_rate("30 points for length", lambda rng: length_trial(rng, 200, 0.3), 200) >= 0.8


def test_length_bias_is_the_gap_between_the_halves():
    lengths, human = np.arange(100), np.tile([2, 3], 50)
    found = length_bias(human + lengths / 100, human, lengths, bounds=(1, 4))
    assert (found.size.value, found.flagged) == (pytest.approx(0.5), True)
    assert not length_bias(human - lengths / 100, human, lengths, bounds=(1, 4)).flagged
    assert not length_bias(human + lengths / 10_000, human, lengths, bounds=(1, 4)).flagged


def drift_trial(rng, earlier, recent, more_errors):
    """The agent improves meanwhile, which must not pass for drift."""
    late = np.arange(earlier + recent) >= earlier
    human = rng.random(len(late)) < np.where(late, 0.8, 0.5)
    wrong = rng.random(len(late)) < np.where(human, 0.05, 0.2) + late * more_errors
    return judge_drift(human ^ wrong, human, late, bounds=(0, 1))


@pytest.mark.parametrize(("earlier", "recent"), [(30, 30), (200, 15), (300, 300)])
def test_a_steady_judge_is_rarely_said_to_drift(earlier, recent):
    name = f"steady judge, {earlier} and {recent} labels"
    assert alarm_rate(name, lambda rng: drift_trial(rng, earlier, recent, 0)) <= 0.06


def test_drift_is_found():
    assert alarm_rate("25 points more errors", lambda rng: drift_trial(rng, 100, 60, 0.25), 200) >= 0.8


def test_what_cannot_be_tested_is_unknown():
    scores = [0, 1] * 10
    assert length_bias([], [], [], bounds=(0, 1)).p_value is None
    assert length_bias(scores[::-1], scores, [7] * 20, bounds=(0, 1)).p_value is None
    assert judge_drift(scores, scores, [False] * 17 + [True] * 3, bounds=(0, 1)).error.p_value is None
    assert not judge_drift(scores, scores, [False] * 10 + [True] * 10, bounds=(0, 1)).flagged
    assert mix_change([], ["a"]).distance is None


def mix_trial(rng, labels, before, after):
    names = [f"type-{index}" for index in range(len(before))]
    return mix_change(rng.choice(names, labels, p=before).tolist(), rng.choice(names, 300, p=after).tolist())


@pytest.mark.parametrize(("labels", "types"), [(20, 3), (30, 60), (100, 5)])
def test_a_steady_mix_is_rarely_flagged(labels, types):
    shares = 1 / np.arange(1, types + 1)
    shares /= shares.sum()
    name = f"steady mix, {labels} labels of {types} types"
    assert alarm_rate(name, lambda rng: mix_trial(rng, labels, shares, shares), 300) <= 0.06


def test_a_new_task_type_is_found():
    assert (
        alarm_rate("new type at 35%", lambda rng: mix_trial(rng, 50, [0.5, 0.5, 0], [0.35, 0.3, 0.35]), 100)
        > 0.9
    )
    assert mix_change(["a"] * 40, ["a", "退款"] * 50).shares[0].task_type == "退款"


def test_a_significant_but_small_change_is_not_flagged():
    found = mix_change(["a"] * 5000 + ["b"] * 5000, ["a"] * 5500 + ["b"] * 4500)
    assert (found.distance, found.p_value < 0.05, found.flagged) == (pytest.approx(0.05), True, False)


def test_oversampling_is_not_a_changed_mix():
    labelled, recent = ["a", "b"] * 50, ["a"] * 900 + ["b"] * 100
    assert mix_change(labelled, recent).flagged
    assert mix_change(labelled, recent, weights=[9, 1] * 50).distance == pytest.approx(0)
