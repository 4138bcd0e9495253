import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.estimate import load, measure
from core.stats.agreement import measure_agreement
from core.stats.alpha import krippendorff_alpha
from core.stats.pass_k import pass_k
from core.stats.trust import trust_verdict


def agreement(folder, dimension, levels):
    scores = pd.read_csv(folder / "scores.csv")
    pairs = scores[scores.dimension == dimension].pivot_table("value", "run_id", "source").dropna()
    return measure_agreement(pairs.judge, pairs.human, levels, pass_mark=levels[-1])


def test_devai(shared):
    found = agreement(shared / "devai", "success", [0, 1])
    figures = found.exact, found.kappa, found.true_positive_rate, found.true_negative_rate
    assert [round(figure.value, 4) for figure in figures] == [0.8962, 0.7777, 0.8753, 0.9082]
    assert (found.n, trust_verdict(found)) == (1098, "trusted")


def test_llm_rubric(shared):
    found = agreement(shared / "llm-rubric", "overall", [1, 2, 3, 4])
    assert [round(r, 6) for r in (found.pearson, found.spearman, found.kendall)] == [
        0.140091,
        0.08699,
        0.081134,
    ]
    assert [round(x.value, 4) for x in (found.kappa, found.exact, found.bias)] == [0.0798, 0.2646, 0.7892]
    assert (found.n, trust_verdict(found)) == (223, "distrusted")
    constant = agreement(shared / "llm-rubric", "q4", [1, 2, 3, 4])
    assert (constant.n, constant.pearson, constant.spearman, constant.kendall) == (146, None, None, None)


def test_several_raters(shared):
    ratings = pd.read_csv(shared / "llm-rubric" / "several-raters.csv")
    assert round(krippendorff_alpha(ratings.groupby("run_id").value.apply(list), "ordinal"), 4) == 0.0531


def test_tau_bench(shared):
    tasks = defaultdict(list)
    for run in json.loads((shared / "tau-bench" / "gpt-4o-airline.json").read_bytes()):
        tasks[run["task_id"]].append(run["reward"] == 1)
    assert [round(pass_k(tasks.values(), k).value, 3) for k in (1, 2, 3, 4)] == [0.42, 0.273, 0.22, 0.2]


@pytest.mark.parametrize("design", ["uniform", "stratified", "oversampled"])
@pytest.mark.parametrize("name", ["devai", "llm-rubric"])
def test_the_corrected_rate_covers_where_the_textbook_fails(shared, name, design):
    row = measure(load(shared, name), design, 20, draws=400, seed=0)
    assert row.corrected.coverage >= 0.93
    assert name != "devai" or row.textbook.coverage < 0.9


@pytest.mark.parametrize(("name", "labels", "allowance"), [("devai", 200, 1), ("llm-rubric", 100, 1.1)])
def test_100_labels_against_a_plain_survey_interval(shared, name, labels, allowance):
    population = load(shared, name)
    unlabelled = 1 - labels / len(population.human)
    plain = 2 * stats.norm.ppf(0.975) * np.sqrt(np.var(population.human, ddof=1) / labels * unlabelled)
    assert measure(population, "uniform", 100, draws=400, seed=0).corrected.width <= allowance * plain
