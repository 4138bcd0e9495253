"""The verdict alone, on runs that are made up."""

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel

from benchmarks.scenarios.trials import design_of, pairs_from
from core.policies.limits import RiseLimits
from core.stats.spending import alpha_for
from core.trials.casesets import WORN_AFTER
from core.trials.model import Facts
from core.trials.pairs import Attempt, AttemptPair
from core.trials.verdicts import Record, weigh

FIXED, BROKE, PASSED, FAILED = (0, 1), (1, 0), (1, 1), (0, 0)
ASKED = {"guided": True, "calls": 1}


def runs(count, values, part="new", baseline=None, **candidate):
    facts = Facts(**ASKED | (baseline or {})), Facts(**ASKED | {"reached": True} | candidate)
    return [(part, *map(Attempt, values, facts))] * count


def verdict(*groups, tasks=None, **design):
    pairs = [AttemptPair(key, *one) for key, one in enumerate(one for group in groups for one in group)]
    return weigh(design_of(**design), Record(pairs, tasks or {}))


@pytest.mark.parametrize("tries", [1, 2, WORN_AFTER])
@pytest.mark.parametrize("part", ["new", "lookalike", "success"])
def test_fifteen_fixed_and_one_broken_of_sixty_passes(tries, part):
    result = verdict(
        runs(15, FIXED), runs(1, BROKE, part), runs(9, PASSED, part), runs(35, PASSED), tries=tries
    )
    assert (result.verdict, result.held_out.p_value) == ("passed", pytest.approx(binomtest(15, 16).pvalue))
    assert ("1 of 10" in result.reason) == (part != "new")


def test_only_the_cases_that_it_reached_decide():
    luck = runs(20, FIXED, reached=False)
    nowhere = verdict(luck)
    assert (nowhere.verdict, nowhere.reached) == ("unclear", 0)
    assert nowhere.reason.startswith("The change reached the agent in none")
    assert verdict(luck, runs(3, PASSED)).verdict == "unclear"
    narrow = verdict(runs(8, FIXED), runs(9, BROKE, reached=False), runs(9, FIXED, reached=False))
    assert (narrow.verdict, narrow.reached, narrow.held_out.gain) == ("passed", 8, 1)
    assert "reached the agent in 8 of 26 cases" in narrow.notes[0]


def test_advice_that_only_good_runs_get_to_gains_nothing_by_that():
    stopped_early = runs(10, BROKE, baseline={"calls": 2}, reached=False)
    assert verdict(runs(10, FIXED, calls=2), stopped_early).held_out.gain == 0


@pytest.mark.parametrize(("broken", "kept"), [(5, 0), (2, 0), (2, 3), (4, 40)])
def test_signs_of_harm_rule_out_a_pass(broken, kept):
    result = verdict(runs(20, FIXED), runs(broken, BROKE, "lookalike"), runs(kept, PASSED, "lookalike"))
    assert (result.verdict, result.harms) == (
        "unclear",
        [f"It broke {broken} of {broken + kept} look-alikes."],
    )


def test_look_alikes_of_one_task_that_all_broke_are_a_sign_of_harm():
    result = verdict(runs(5, BROKE, "lookalike"), runs(20, FIXED), tasks=dict.fromkeys(range(5), "one"))
    assert (result.verdict, len(result.harms)) == ("unclear", 1)


def test_a_block_in_one_arm_counts_against_that_arm():
    tempted = verdict(runs(20, FIXED), runs(10, (1, None), "lookalike", blocked=True))
    assert (tempted.verdict, tempted.parts["lookalike"].broke) == ("failed", 10)
    assert verdict(runs(12, (None, 1), baseline={"blocked": True})).verdict == "passed"
    both = runs(4, (None, None), "lookalike", {"blocked": True}, blocked=True)
    assert verdict(runs(40, FIXED), both).reason.startswith("4 of 4 look-alikes gave no result")


def test_a_pass_says_what_it_leaves_open():
    result = verdict(runs(20, FIXED), runs(3, PASSED, "lookalike"), runs(4, FAILED, "original"))
    assert result.verdict == "passed"
    assert "with 3 cases, there are too few to tell" in result.reason
    assert "Of 4 original failures, 4 did not pass" in result.reason


def test_cases_of_one_task_are_one_piece_of_evidence():
    result = verdict(runs(12, FIXED), tasks=dict.fromkeys(range(12), "one"))
    assert (result.verdict, result.held_out.pairs, result.held_out.tasks) == ("unclear", 12, 1)
    assert "12 held-out cases of 1 task" in result.reason


def test_several_runs_of_a_case_are_averaged_as_in_a_paired_t_test():
    before, after = np.random.default_rng(3).random((2, 40, 4)) < [[[0.5]], [[0.6]]]
    found = weigh(design_of(), Record(pairs_from(before, after))).held_out
    expected = ttest_rel(after.mean(axis=1), before.mean(axis=1))
    assert (found.pairs, found.p_value) == (40, pytest.approx(expected.pvalue))
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_each_try_on_a_set_takes_more_and_twenty_spend_no_more_than_five_percent():
    assert [verdict(runs(7, FIXED), tries=tries).verdict for tries in (1, 2, 3)] == ["passed"] * 2 + [
        "unclear"
    ]
    assert sum(alpha_for(test) / 2 for test in range(1, WORN_AFTER + 1)) < 0.05


@pytest.mark.parametrize(
    ("fact", "before", "after", "limits", "expected"),
    [
        ("cost_usd", 0.01, 1.0, {}, "failed"),
        ("cost_usd", 0.01, 0.012, {}, "passed"),
        ("cost_usd", 0.01, 1.0, {"cost_rise": None}, "passed"),
        ("cost_usd", 0.0, 1.0, {}, "passed"),
        ("duration_s", 2.0, 3.0, {}, "failed"),
        ("duration_s", 2.0, 3.0, {"latency_rise": 0.6}, "passed"),
        ("duration_s", 0.001, 0.05, {}, "passed"),
    ],
)
def test_cost_and_latency_have_the_limits_of_a_rollout(fact, before, after, limits, expected):
    result = verdict(runs(20, FIXED, baseline={fact: before}, **{fact: after}), limits=RiseLimits(**limits))
    assert (result.verdict, "over the limit" in result.reason) == (expected, expected == "failed")


def test_a_baseline_that_asks_again_after_failing_gives_no_gain_on_cases_that_were_not_reached():
    retried = runs(20, FIXED, baseline={"calls": 2}, reached=False)
    result = verdict(runs(1, PASSED), retried, runs(20, BROKE, calls=2, reached=False))
    assert (result.verdict, result.reached, result.held_out.fixed) == ("unclear", 1, 0)


def test_a_few_very_dear_runs_do_not_hide_that_all_are_over_the_limit():
    dear = (runs(n, FIXED, baseline={"cost_usd": 0.01}, cost_usd=cost) for n, cost in ((19, 0.1), (2, 10)))
    assert verdict(*dear).verdict == "failed"
