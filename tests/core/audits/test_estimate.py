import random
from statistics import fmean

import pytest

from core.audits.eligibility import Why
from core.audits.estimate import true_rate
from core.audits.pooling import Draw, Frame, LabelledRun, pooled_weights
from core.audits.training_runs import record_training_runs
from core.base.errors import InvalidError, NotFoundError
from core.stats.corrected import Label, corrected_rate
from core.stats.sampling import draw_stratified
from db.columns import clock_set_to
from tests.auditing import label
from tests.calibrating import alternating, audited, days_ago, judged, labelled, runs

TRUTH = alternating(400)
# It also passes a fifth of the failures, so it says 60% where the truth is 50%.
LENIENT = {run_id: int(value or number % 10 == 0) for number, (run_id, value) in enumerate(TRUTH.items())}


@pytest.fixture
def estimate(access):
    def read(**wanted):
        with access.read() as ctx:
            return true_rate(ctx, **wanted)

    return read


def width(found):
    return found.high - found.low


def test_without_an_audit_it_is_unknown_and_says_what_was_left_out(send, estimate):
    assert estimate().mean.corrected.value is estimate().mean.judge_only.value is None
    assert estimate().mean.labels_for(0.05) is None
    send(*runs(TRUTH), *judged(LENIENT), *labelled(TRUTH))
    rate = estimate()
    assert (rate.known, rate.mean.corrected.value, rate.mean.judge_only.value) == (False, None, 0.6)
    assert [(left.count, left.why) for left in rate.left_out] == [(400, Why.IMPORTED)]
    assert rate.why_unknown == "No audit has a blind label on success yet."


def test_one_audit_gives_the_statistic_with_its_chances_on_its_frozen_runs(send, access, estimate):
    send(*runs(TRUTH), *judged(LENIENT))
    _, items = audited(access, TRUTH, size=100, oversample=3)
    send(*runs(alternating(50, "late")), *judged(dict.fromkeys(alternating(50, "late"), 1)))
    send(*runs(["trial"], origin="trial"))
    labels = [Label(TRUTH[item.run_id], LENIENT[item.run_id], item.chance) for item in items]
    expected, rate = corrected_rate(labels, list(LENIENT.values())), estimate()
    assert (rate.labels, rate.coverage.runs, rate.judge) == (100, 400, "j1")
    assert rate.mean.corrected.interval == pytest.approx(expected.corrected.interval)
    assert width(rate.mean.corrected) < width(rate.mean.humans_alone)
    assert rate.mean.labels_for(0.2) < 100 < rate.mean.labels_for(0.02) <= 400


@pytest.mark.sqlite_in_ci
def test_overlapping_audits_count_each_run_once(send, access, estimate):
    truth = alternating(60)
    send(*runs(truth))
    audited(access, truth, size=30)
    audited(access, truth, size=60, seed=2)
    rate = estimate()
    assert (rate.labels, rate.coverage.runs) == (60, 60)
    assert rate.mean.corrected.interval == pytest.approx((0.5, 0.5))


def test_a_busy_week_weighs_more_and_an_unaudited_week_not_at_all(send, access, estimate):
    quiet, busy = dict.fromkeys(alternating(30, "q"), 0), dict.fromkeys(alternating(270, "b"), 1)
    send(*runs(quiet, started_at=days_ago(20), version="v1"), *runs(busy, version="v2"))
    send(*runs(TRUTH, started_at=days_ago(10), version="v3"))
    first, _ = audited(access, quiet, size=20, until=days_ago(15))
    audited(access, busy, size=40, answers=20, since=days_ago(5))
    rate = estimate()
    assert (rate.coverage.runs, rate.unanswered, rate.mean.corrected.value) == (300, 20, pytest.approx(0.9))
    for part in (estimate(audit_key=first), estimate(version="v1")):
        assert (part.labels, part.coverage.runs, part.mean.corrected.value) == (20, 30, 0)
    assert estimate(version="v3").why_unknown == "No audit has a blind label for a run of version v3."


def test_the_first_label_of_a_new_audit_does_not_swamp_the_others(send, access, estimate):
    later = alternating(400, "n")
    send(*runs(TRUTH, started_at=days_ago(10)))
    audited(access, TRUTH, size=50)
    before = estimate().mean.corrected
    send(*runs(later))
    key, _ = audited(access, later, size=50, answers=1, since=days_ago(5))
    assert (estimate().mean.corrected, estimate().left_out[0].why) == (before, Why.BARELY_BEGUN)
    assert estimate(audit_key=key).labels == 1


def test_old_audits_give_way_to_recent_ones(send, access, estimate):
    later = alternating(20, "n")
    send(*runs(TRUTH, started_at=days_ago(200), version="v1"))
    with clock_set_to(days_ago(190)):
        audited(access, TRUTH, size=30)
    assert estimate().labels == 30
    send(*runs(later))
    audited(access, later, size=10, since=days_ago(5))
    assert (estimate().labels, estimate().coverage.runs, estimate(version="v1").labels) == (10, 20, 30)


def test_a_fault_queue_gives_no_estimate(send, access, estimate):
    send(*runs(TRUTH, error="boom"))
    key, _ = audited(access, TRUTH, faults=True)
    assert (estimate().known, estimate().left_out[0].why) == (False, Why.FAULT_QUEUE)
    assert "not a random sample" in estimate(audit_key=key).why_unknown


def test_a_judge_that_rescored_only_the_labels_narrows_nothing(send, access, estimate):
    send(*runs(TRUTH), *judged(LENIENT))
    _, items = audited(access, TRUTH, size=60)
    send(*judged({item.run_id: TRUTH[item.run_id] for item in items}, "j2"))
    rescored = estimate(judge="j2")
    assert rescored.mean.corrected == rescored.mean.humans_alone
    assert "only 15% of all" in rescored.why_judge_unused
    assert estimate().judge == "j1"


def test_the_judge_is_not_used_where_many_runs_were_not_applicable(send, access, estimate):
    inapplicable = dict.fromkeys(alternating(200, "n"))
    send(*runs(TRUTH | inapplicable), *judged(TRUTH | dict.fromkeys(inapplicable, 1)))
    audited(access, TRUTH | inapplicable, size=150)
    rate = estimate()
    assert rate.mean.corrected.low < 0.5 < rate.mean.corrected.high
    assert "not applicable" in rate.why_judge_unused


@pytest.mark.sqlite_in_ci
def test_labels_that_shaped_the_judge_count_but_its_scores_of_them_do_not(send, access, estimate):
    send(*runs(TRUTH), *judged(LENIENT))
    _, items = audited(access, TRUTH, size=60)
    before = estimate()
    with access.write() as ctx:
        record_training_runs(ctx, "j1", [item.run_id for item in items])
    after = estimate()
    assert (after.labels, after.mean.humans_alone) == (60, before.mean.humans_alone)
    assert before.mean.corrected.value != after.mean.corrected.value == after.mean.humans_alone.value


def test_skips_show_how_far_they_could_move_the_rate(send, access, client):
    truth = {f"r{n}": int(n < 35) for n in range(50)}
    send(*runs(truth))
    _, items = audited(access, truth, size=50, answers=0)
    for item in items:
        label(access, item, "skip" if int(item.run_id[1:]) >= 44 else truth[item.run_id])
    found = client.get("/estimate").json()
    assert (found["estimate"], found["skipped"]) == (pytest.approx(35 / 44), 6)
    assert found["range_with_skips"] == pytest.approx([0.7, 0.82])
    with access.read() as ctx:
        assert "70% if they all failed, and 82% if" in true_rate(ctx).about_skips


def test_an_ordinal_scale_has_a_mean_and_a_pass_rate(send, access, estimate):
    truth = {f"r{number}": value for number, value in enumerate([1, 2, 3, 4, 4])}
    send(*runs(truth), *judged(truth, dimension="overall"))
    audited(access, truth, dimension="overall")
    rate = estimate()
    assert [rate.mean.corrected.value, rate.passing.corrected.value] == pytest.approx([2.8, 0.6])


@pytest.mark.sqlite_in_ci
def test_a_sample_of_the_runs_gives_a_close_and_wider_answer(send, access, estimate):
    send(*runs(TRUTH), *judged(LENIENT))
    audited(access, TRUTH, size=100)
    whole, part = estimate(), estimate(most_runs=100)
    assert (part.coverage.sampled, part.coverage.runs) == (True, 400)
    assert part.mean.corrected.value == pytest.approx(whole.mean.corrected.value, abs=0.05)
    assert width(part.mean.corrected) > width(whole.mean.corrected)


def test_a_scanned_sample_leaves_out_trials(send, access, estimate):
    send(*runs(TRUTH))
    send(*runs(alternating(200, "t"), origin="trial"))
    audited(access, TRUTH)
    coverage = estimate(most_runs=100).coverage
    assert coverage.sampled
    assert max(coverage.keys) <= len(TRUTH)
    assert coverage.runs == pytest.approx(len(TRUTH), rel=0.05)


def test_guessed_keys_stand_only_for_the_covered_runs(send, access, estimate):
    others = alternating(600, "x")
    send(*runs(TRUTH, version="v1"), *runs(others, version="v2"), *judged(dict.fromkeys(TRUTH, 1)))
    send(*runs(alternating(100, "t"), version="v1", origin="trial"), *judged(dict.fromkeys(others, 0)))
    audited(access, TRUTH | others)
    rate = estimate(version="v1", most_runs=50)
    assert (rate.coverage.sampled, rate.mean.judge_only.value) == (True, 1)
    assert rate.mean.judge_only.n == len(rate.coverage.keys)
    assert rate.coverage.runs == pytest.approx(400, rel=0.25)


def test_what_does_not_exist_here_is_refused(send, workspace, estimate):
    other = workspace.access("other", "reviewer-1")
    send(*runs(["r1"]), *judged({"r1": 1}))
    key, _ = audited(workspace.access("default", "reviewer-1"), TRUTH)
    for wanted in ({"dimension": "nope"}, {"judge": "nope"}, {"audit_key": 10**30}):
        with pytest.raises(NotFoundError):
            estimate(**wanted)
    with pytest.raises(NotFoundError), other.read() as ctx:
        true_rate(ctx, audit_key=key)
    for margin in (0, 5, float("nan")):
        with pytest.raises(InvalidError):
            estimate().mean.labels_for(margin)


def test_pooled_intervals_hold_the_truth_across_unfinished_and_overlapping_audits():
    rng, start = random.Random(0), days_ago(0)
    truth = {str(key): float(rng.random() < (0.9 if key < 200 else 0.4)) for key in range(600)}
    judge = {run: value if rng.random() < 0.85 else 1.0 for run, value in truth.items()}
    stored = {
        run: LabelledRun(int(run), start, "live", None, None, "", 0, False, None, None) for run in truth
    }
    designs = [(200, 60, 60, 3), (400, 30, 30, 1), (600, 60, 30, 2)]  # Runs, drawn, answered, oversampling.
    estimates = []
    for seed in range(500):
        draws, answered = {}, {}
        for key, (count, size, done, factor) in enumerate(designs):
            ids = list(truth)[:count]
            drawn = draw_stratified(
                ids, [*map(judge.get, ids)], size, seed=seed * 3 + key, oversample={0: factor}
            )
            chances = {one.item: one.chance for one in drawn}
            draws[key] = Draw(key, Frame(None, None, count - 1), count, start, chances)
            answered[key] = set(list(chances)[:done])
        weights = sorted(pooled_weights(draws, answered, stored).items())
        labels = [Label(truth[run], judge[run], 1 / weight) for run, weight in weights]
        estimates.append(corrected_rate(labels, list(judge.values())).corrected)
    mean = fmean(truth.values())
    held = fmean(one.low <= mean <= one.high for one in estimates)
    print(f"Pooled audits: the interval held the truth {held:.1%} of the time")
    assert held >= 0.93
    assert fmean(one.value for one in estimates) == pytest.approx(mean, abs=0.01)
