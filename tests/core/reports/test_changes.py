import pytest
from scipy.stats import ttest_ind

from core.gate import review
from core.policies import versions
from core.policies.comparison import compare
from core.policies.rollouts import steering
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from core.runs.exclusions import Marking, mark
from core.scoring.rescaling import set_scale
from core.scoring.scales import Scale
from tests.auditing import score
from tests.experiences import ORDERS, retire, write
from tests.reporting import day, on, read, release_on, report_on, runs_on
from tests.rolling import begin, passing, serve


def releases(access, first, last):
    return {one.label: one for one in report_on(access, first, last).releases.listed}


def test_a_release_is_compared_on_the_runs_up_to_the_end_of_the_period(access, send):
    release_on(access, 1), release_on(access, 8)
    send(*runs_on(2, 120, 80, version="v1"), *runs_on(9, 160, 40, version="v2"))
    send(
        *runs_on(10, 0, 30, version="v2", user="load-test"),
        *runs_on(9, 0, 30, "t", version="v2", origin="trial"),
    )
    with access.write() as ctx:
        mark(ctx, Marking(kind="test traffic", user="load-test"), "A load test")
        on_the_page = compare(ctx, "v1", "v2").result
    send(*runs_on(16, 0, 200, version="v2"))
    with on(17), access.write() as ctx:
        versions.roll_back(ctx, "v2", "It broke")

    [then] = releases(access, 8, 14).values()
    welch = ttest_ind([1] * 160 + [0] * 40, [1] * 120 + [0] * 80, equal_var=False).confidence_interval()
    assert then.gain.interval == on_the_page.interval == pytest.approx(welch, abs=0.002)
    assert (then.gain.difference, *then.gain.means) == pytest.approx((0.2, 0.6, 0.8))
    assert (then.state, then.events, then.gain.counts) == ("live", [], (200, 200))
    words = read(report_on(access, 8, 14))
    assert "v2 did better than v1 in a before-and-after comparison: +20 points" in words
    assert "(95% confidence interval: +11 to +29)" in words
    assert "weaker evidence than a randomised rollout" in words
    assert "Left out 30 runs of v2" in words
    assert "It was rolled back after this period, on 2026-03-17" in words

    later = report_on(access, 15, 21)
    assert (later.releases.live, later.releases.listed[0].gain.verdict) == ("v1", "worse")
    assert "No new version was released, and 1 was rolled back" in read(later)
    assert "Rolled back on 2026-03-17 by reviewer-1: “It broke”" in read(later)
    assert "No version was released. v1 was live." in read(report_on(access, 22, 28))


def test_a_release_with_too_few_runs_or_no_baseline_has_no_gain(access, send):
    release_on(access, 1), release_on(access, 3)
    send(*runs_on(2, 10, 10, version="v1"), *runs_on(4, 4, 0, version="v2"))
    report = report_on(access, 1, 7)
    first, second = report.releases.listed
    assert (first.gain, second.gain.difference, second.gain.interval) == (None, None, None)
    assert "v2 had 4 scored runs to compare and v1 had 20. Each needs at least 10." in read(report)


def test_labels_on_runs_are_compared_with_the_one_before_and_paired_by_task(access, send):
    for number, passed in [(2, 10), (9, 25)]:
        runs = runs_on(number, passed, 30 - passed, version=f"build-{number}")
        send(*(run | {"task_id": str(place)} for place, run in enumerate(runs)))
    with access.read() as ctx:
        on_the_page = compare(ctx, "build-2", "build-9").result
    [found] = releases(access, 8, 14).values()
    assert (found.baseline, found.gain.difference, found.gain.interval) == (
        "build-2",
        0.5,
        on_the_page.interval,
    )
    assert "matched on 30 tasks" in read(report_on(access, 8, 14))


def test_a_rollout_gives_its_own_result_as_far_as_it_had_come(access):
    with on(1):
        begin(access, automatic=False)
    for number, users, new in [(3, range(300), 7), (16, range(300, 1200), 3)]:
        with on(number):
            serve(access, users, passing(7, new, started_at=day(number)))
            looked = steering.steer(access)
        if number == 3:
            early = looked.readings[0]
    final = looked.readings[0]

    ended = releases(access, 15, 21)["v2"]
    assert (ended.state, ended.gain.method, ended.gain.verdict) == ("rolled back", "randomised", "worse")
    assert (ended.gain.difference, ended.gain.interval, ended.gain.runs) == (
        final.difference,
        final.interval,
        1200,
    )
    words = read(report_on(access, 15, 21))
    assert "v2 did worse than v1 in a randomised rollout" in words
    assert "It was rolled back." in words
    assert "weaker" not in words

    meanwhile = releases(access, 8, 14)["v2"]
    assert (meanwhile.state, meanwhile.gain.verdict) == ("rolling out", "unclear")
    assert 280 <= meanwhile.gain.runs <= 300
    assert meanwhile.gain.interval == pytest.approx(early.interval, abs=0.03)
    assert "too few scored runs on each side by the end" in releases(access, 1, 2)["v2"].gain.why_unknown
    assert releases(access, 22, 28) == {}


def test_a_rollout_that_was_promoted_at_once_is_not_called_randomised(access, send):
    with on(3):
        begin(access)
        with access.write() as ctx:
            steering.promote(ctx, "v2", "No time to wait")
    send(*runs_on(2, 10, 10, version="v1"), *runs_on(4, 15, 5, version="v2"))
    found = releases(access, 1, 7)["v2"]
    assert (found.state, found.gain.method, found.gain.difference) == ("live", "before and after", 0.25)


def test_decisions_are_told_as_they_were_made(access):
    kept, refused = write(access, advice="先读定义"), write(access, advice="Guess")
    with on(2), access.write() as ctx:
        review.approve(ctx, [kept.target], "It helps")
        lifecycle.reject(ctx, refused.target)
    with on(9), access.write() as ctx:
        edited = lifecycle.edit(ctx, Target(kept.id), Experience.parse(ORDERS | {"advice": "Read it twice"}))
        lifecycle.approve(ctx, edited.target, "Passed trial 1", tested=True)
    with on(16), access.write() as ctx:
        lifecycle.mark_untested(ctx, edited, "It shipped alone")
    with on(17):
        retire(access, kept.id)

    def told(first, last):
        found = report_on(access, first, last).decisions
        approved = [(one.title, one.tested) for one in found.approved]
        return approved, [(one.title, one.reason) for one in found.retired], found.rejected

    assert told(1, 7) == ([("先读定义", False)], [], 1)
    assert told(8, 14) == ([("Read it twice", True)], [], 0)
    assert told(15, 21) == ([], [("Read it twice", "It harms")], 0)
    assert "1 change was approved, and none was retired. The approved change had not passed a trial." in read(
        report_on(access, 1, 7)
    )


def test_where_lower_is_better_a_fall_is_a_gain(access, send):
    with access.write() as ctx:
        set_scale(ctx, "overall", Scale(low=1, high=3, pass_mark=1, higher_is_better=False))
    for number, harmless in [(2, 10), (9, 30)]:
        runs = runs_on(number, 40, 0, version=f"build-{number}", outcome=None)
        values = [1] * harmless + [3] * (40 - harmless)
        send(
            *runs,
            *(
                score(run["id"], value, "environment", "overall")
                for run, value in zip(runs, values, strict=True)
            ),
        )
    report = report_on(access, 8, 14)
    gain = report.releases.listed[0].gain
    assert (report.pass_rate.rate.value, gain.difference, gain.verdict) == (0.75, -1, "better")
    assert "where a score of 1 or less passes" in read(report)
    assert "It did better than build-2. A lower score is better." in read(report)
