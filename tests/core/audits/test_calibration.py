import pytest

from core.audits import calibration
from core.audits.concerns import judge_concerns
from core.audits.eligibility import Why
from core.scoring.rescaling import edit_scale
from tests.calibrating import alternating, audited, days_ago, judged, labelled, runs, scores

TRUTH = alternating(40)
WRONG = {run_id: 1 - value for run_id, value in TRUTH.items()}


@pytest.fixture
def read(access):
    def call(function, *arguments, **options):
        with access.read() as ctx:
            return function(ctx, *arguments, **options)

    return call


def test_llm_rubric_gives_the_published_figures(shared, load, read):
    load(shared / "llm-rubric/scores.csv", shared / "llm-rubric/several-raters.csv")
    found = {one.shown.dimension: one for one in read(calibration.calibrations)}
    overall, q4 = found["overall"].shown.agreement, found["q4"].shown.agreement
    assert (overall.n, found["overall"].standing.trust) == (223, "distrusted")
    correlations = [overall.pearson, overall.spearman, overall.kendall]
    assert correlations == pytest.approx([0.140091, 0.086990, 0.081134], abs=1e-6)
    others = [overall.kappa.value, overall.exact.value, overall.bias.value, found["overall"].people.alpha]
    assert others == pytest.approx([0.0798, 0.2646, 0.7892, 0.0531], abs=1e-4)
    assert [(left.count, left.why) for left in found["overall"].shown.left_out] == [(726, Why.NOT_JUDGED)]
    assert (q4.n, q4.pearson, q4.spearman, q4.kendall) == (146, None, None, None)


def test_devai_gives_the_published_figures(shared, load, read):
    load(shared / "devai/scores.csv")
    [found] = read(calibration.calibrations)
    measured = found.shown.agreement
    figures = [measured.exact, measured.kappa, measured.true_positive_rate, measured.true_negative_rate]
    assert [one.value for one in figures] == pytest.approx([0.8962, 0.7777, 0.8753, 0.9082], abs=1e-4)
    assert (measured.n, found.standing.trust) == (1098, "trusted")


def test_a_judge_is_listed_before_its_runs_or_any_label_of_them_arrive(send, read):
    send(*judged({"a": 1}), *labelled({"b": 1}))
    [found] = read(calibration.calibrations)
    assert (found.shown.judge, found.shown.agreement.n, found.shown.agreement.exact.value) == ("j1", 0, None)


def test_a_judge_that_gives_chances_can_agree_with_pass_or_fail(send, read):
    chances = {run_id: 0.8 if value else 0.15 for run_id, value in TRUTH.items()}
    send(*judged(chances | {"r1": 0.75}), *labelled(TRUTH))
    [found] = read(calibration.calibrations)
    assert found.shown.agreement.exact.value == pytest.approx(39 / 40)
    assert [pair.run_id for pair in read(calibration.disagreements, found.shown).pairs] == ["r1"]


def test_old_labels_keep_their_figures_but_earn_no_trust(send, read):
    send(*judged(TRUTH | {"new": 1}), *labelled(TRUTH, at=days_ago(200)))
    [found] = read(calibration.calibrations)
    assert (found.shown.since, found.shown.agreement.kappa.value, found.standing.trust) == (
        None,
        1,
        "unknown",
    )
    send(*labelled({"new": 1}))
    counts = [
        read(calibration.calibrations, all_time=choice)[0].shown.agreement.n for choice in (False, True)
    ]
    assert counts == [1, 41]


def test_several_people_are_one_observation_and_each_ones_latest_counts(send, read):
    send(*judged({"a": 4, "unlabelled": 1}), *labelled({"a": 1}, "reviewer-1", at=days_ago(1)))
    send(*labelled({"a": 3}, "reviewer-1"), *labelled({"a": 4}, "reviewer-2"), *labelled({"unjudged": 2}))
    [found] = read(calibration.calibrations)
    assert [(pair.run_id, pair.people.value) for pair in found.shown.pairs] == [("a", 3.5)]
    assert {left.why: left.count for left in found.shown.left_out} == {Why.REPLACED: 1, Why.NOT_JUDGED: 1}
    assert (read(calibration.unlabelled, found.shown), found.people.scores) == (1, 2)


def test_scores_off_an_edited_scale_are_left_out(send, read, access):
    send(*judged({"a": 9, "b": 2, "c": 3}), *labelled({"a": 2, "b": 9, "c": 3}))
    assert read(calibration.calibrations)[0].shown.agreement.n == 3
    with access.write() as ctx:
        edit_scale(ctx, "success", low=1, high=4, whole=True, pass_mark=3)
    [found] = read(calibration.calibrations)
    assert {left.why for left in found.shown.left_out} == {Why.OFF_SCALE, Why.JUDGED_OFF_SCALE}


def test_on_a_continuous_scale_only_real_gaps_are_disagreements(send, read):
    send(
        *judged({"near": 0.95, "flips": 0.52, "far": 0.1}), *labelled({"near": 1, "flips": 0.48, "far": 0.9})
    )
    listed = read(calibration.disagreements, read(calibration.calibrations)[0].shown)
    assert [pair.run_id for pair in listed.pairs] == ["far", "flips"]


def test_disagreements_hold_back_runs_that_wait_for_a_blind_label(send, read, access):
    send(*runs(TRUTH), *judged(WRONG), *labelled(TRUTH))
    shown = read(calibration.calibrations)[0].shown
    _, items = audited(access, TRUTH, size=10, answers=0)
    listed = read(calibration.disagreements, shown)
    assert {pair.run_id for pair in listed.pairs} == set(TRUTH) - {item.run_id for item in items}
    assert listed.hidden == 10


def test_the_trend_goes_by_the_week_of_the_label(send, read):
    later = alternating(10, "s")
    send(*judged(WRONG | later), *labelled(TRUTH, at=days_ago(21)), *labelled(later))
    weeks = read(calibration.weekly, read(calibration.calibrations)[0].shown)
    assert [(week.agreement.n, week.agreement.exact.value) for week in weeks] == [(40, 0), (10, 1)]
    assert {week.monday.weekday() for week in weeks} == {0}


def kinds(read):
    return [concern.kind for concern in read(judge_concerns)]


def test_learning_is_paused_only_when_nothing_else_scores_the_runs(send, read):
    assert kinds(read) == []
    send(*runs(["old"], outcome=1, started_at=days_ago(60)), *runs(TRUTH), *judged(TRUTH))
    [paused] = read(judge_concerns)
    assert (paused.kind, paused.judge, paused.labels_needed) == ("paused", "j1", 30)
    send(*scores(TRUTH, "environment"))
    assert kinds(read) == ["untrusted"]
    send(*labelled(TRUTH))
    assert kinds(read) == []


def test_trying_a_new_judge_beside_a_trusted_one_pauses_nothing(send, read):
    send(*runs(TRUTH), *labelled(TRUTH), *judged(TRUTH), *judged(WRONG, "j2"))
    assert [(one.kind, one.judge) for one in read(judge_concerns)] == [("untrusted", "j2")]


def test_a_judge_that_favours_long_answers_is_named(send, read):
    truth = alternating(200)
    lenient = {run_id: int(value or number >= 160) for number, (run_id, value) in enumerate(truth.items())}
    answers = [run | {"output": "word " * number} for number, run in enumerate(runs(truth))]
    send(*answers, *labelled(truth), *judged(lenient))
    assert kinds(read) == ["length"]


def test_a_judge_that_has_drifted_is_named(send, read):
    earlier = alternating(200, "e")
    send(*runs(earlier | TRUTH), *judged(earlier), *labelled(earlier, at=days_ago(40)))
    send(*judged(dict.fromkeys(TRUTH, 1)), *labelled(TRUTH))
    assert kinds(read) == ["drift"]


def test_a_new_mix_of_tasks_asks_for_labels_until_it_has_them(send, read):
    earlier = alternating(100, "e")
    send(*runs(earlier, task_type="faq", started_at=days_ago(40)), *judged(earlier), *labelled(earlier))
    send(*runs(TRUTH, task_type="退款"), *judged(TRUTH))
    [concern] = read(judge_concerns)
    assert concern.kind == "mix"
    assert "退款 makes up 100%" in concern.detail
    send(*labelled(TRUTH))
    assert kinds(read) == []
