import json

from tests.calibrating import alternating, audited, judged, labelled, runs

TRUTH = {run_id: 1 + 3 * value for run_id, value in alternating(100).items()}


def test_agreement_gives_null_for_what_is_unknown(command, send):
    send(*labelled(TRUTH), *judged(dict.fromkeys(TRUTH, 4), "[b]j\x1b1"))
    [found] = json.loads(command("agreement", "--json").stdout)
    expected = {"dimension": "success", "n": 100, "agreement": 0.5, "kappa": 0, "bias": 1.5, "imported": 100}
    expected |= {"pearson": None, "spearman": None, "kendall": None, "trust": "distrusted"}
    assert {name: found[name] for name in expected} == expected
    assert found["kappa_interval"][1] < 0.6
    assert "[b]j 1" in command("agreement").stdout


def test_estimate_gives_the_mean_and_the_pass_rate(command, send, access):
    send(*runs(TRUTH), *judged(TRUTH))
    audited(access, TRUTH, size=40)
    rate = json.loads(command("estimate", "--json", "--margin", 0.02).stdout)
    assert (rate["labels"], rate["judge_only"], rate["pass_rate"]["judge_only"]) == (40, 2.5, 0.5)
    assert rate["interval"][0] < rate["estimate"] < rate["interval"][1]
    assert 40 < rate["labels_for_margin"] <= 100
    assert json.loads(command("estimate", "--json", "--margin", "2%").stdout) == rate
    assert "±0.04 points" in " ".join(command("estimate", "--margin", "0.04%").stdout.split())
    assert "40 blind labels among the 100 runs" in command("estimate").stdout
