"""A short, seeded run of the scenarios of benchmarks/decisions.py. Its full run gives the figures."""

import pytest

from benchmarks.decisions import measure


@pytest.mark.parametrize(
    ("name", "simulations"),
    [
        ("clustered_cases", 60),
        ("retries", 20),
        ("trust_on_10_tasks", 60),
        ("fooled_judge", 10),
        ("million_run_effect", 10),
    ],
)
def test_false_verdicts_are_rare_where_the_simplest_rule_often_gives_them(name, simulations):
    found = measure(name, 0, simulations)
    assert found["false_verdicts"] <= 0.05 < found["rival"]["false_verdicts"]
    assert found["power"] > (0.1 if "trust" in name else 0.6)
