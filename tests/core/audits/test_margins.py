import pytest
from scipy.stats import norm

from core.audits.estimate import true_rate
from core.audits.margins import labels_advice, read_margin
from core.base.errors import InvalidError
from tests.calibrating import alternating, audited, runs


@pytest.mark.parametrize("typed", ["0.025", "2.5", " 2.5 % ", "±2,5", "２。５％"])
def test_a_margin_is_read_as_people_type_it(typed):
    assert read_margin(typed) == pytest.approx(0.025)


def test_a_field_in_points_takes_less_than_one():
    assert [read_margin("0.5", in_points=True), read_margin("0.5%"), read_margin("0.5")] == [
        0.005,
        0.005,
        0.5,
    ]


@pytest.mark.parametrize("typed", ["", "0", "-2", "100", "nan", "inf", "tight"])
def test_what_is_no_margin_is_refused_with_an_example(typed):
    with pytest.raises(InvalidError, match=r"such as 2\.5"):
        read_margin(typed)


def test_any_margin_gets_an_answer_without_a_judge(access, send):
    truth = alternating(1000)
    send(*runs(truth))
    audited(access, truth, size=60)
    with access.read() as ctx:
        rate = true_rate(ctx)
    share = rate.passing.corrected.value
    unlimited = norm.ppf(0.975) ** 2 * share * (1 - share) / 0.035**2
    total = rate.passing.labels_for(0.035)
    assert total == pytest.approx(unlimited / (1 + unlimited / 1000), rel=0.03)
    assert f"±3.5 points on the pass rate would take about {total - 60} more labels." in labels_advice(
        rate, 0.035
    )
    assert labels_advice(rate, 1e-7).endswith("940 more labels, which means labelling every run.")
    assert "already within ±60 points" in labels_advice(rate, 0.6)
