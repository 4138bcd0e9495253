from collections import Counter

import pytest

from core.stats.sampling import draw_stratified, draw_uniform


def test_the_seed_decides_the_draw():
    drawn = draw_uniform(range(100), 10, seed=1)
    assert drawn == draw_uniform(range(100), 10, seed=1) != draw_uniform(range(100), 10, seed=2)
    assert {run.chance for run in drawn} == {0.1}


def test_a_small_population_is_drawn_whole():
    assert {(run.item, run.chance) for run in draw_uniform("abc", 10, seed=0)} == {(x, 1) for x in "abc"}
    assert draw_uniform([], 10, seed=0) == []


def test_strata_get_their_share_in_mixed_order():
    strata = "a" * 80 + "b" * 20
    drawn = [strata[run.item] for run in draw_stratified(range(100), strata, 20, seed=0)]
    assert Counter(drawn) == {"a": 16, "b": 4}
    assert drawn not in (sorted(drawn), sorted(drawn, reverse=True))
    oversampled = draw_stratified(strata, strata, 20, seed=0, oversample={"b": 4})
    assert Counter((run.item, run.chance) for run in oversampled) == {("a", 0.125): 10, ("b", 0.5): 10}


@pytest.mark.parametrize(
    ("strata", "size", "oversample"),
    [("aaaaaaabbbc", 4, None), ("aabcdefgh", 3, {"b": 2.5}), ("aaaaaaaabbc", 5, {"b": 50, "c": 0.3})],
)
def test_stated_chances_are_the_true_ones(strata, size, oversample):
    times, chances = Counter(), {}
    for seed in range(3000):
        drawn = draw_stratified(range(len(strata)), strata, size, seed=seed, oversample=oversample)
        assert len({run.item for run in drawn}) == len(drawn) == size
        times.update(run.item for run in drawn)
        chances |= {run.item: run.chance for run in drawn}
    assert len(chances) == len(strata)
    assert sum(chances.values()) == pytest.approx(size)
    assert {item: count / 3000 for item, count in times.items()} == pytest.approx(chances, abs=0.03)


@pytest.mark.parametrize("factor", [0, -1, float("inf"), float("nan")])
def test_no_stratum_can_be_shut_out(factor):
    with pytest.raises(ValueError, match="above zero"):
        draw_stratified("ab", "ab", 1, seed=0, oversample={"a": factor})
