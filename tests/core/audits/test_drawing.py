from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest

from core.audits import drawing, faults, store
from core.audits.estimate import true_rate
from core.audits.forms import form_of, references
from core.audits.plans import Plan
from core.audits.population import default_period
from core.audits.trust import is_trusted
from core.audits.weekly import WeeklyAudit, draw_weekly
from core.base.errors import InvalidError, NotFoundError
from core.intake.ingest import ingest
from core.runs.model import Run
from core.runs.records import Record
from tests.auditing import add_rubric, draw, human_scores, label, runs, score

MONDAY = datetime(2021, 3, 8, tzinfo=UTC)


def ids(items):
    return [item.run_id for item in items]


def daily(count, start=MONDAY):
    return [run | {"started_at": start + timedelta(days=day)} for day, run in enumerate(runs(count))]


def test_a_seed_gives_one_draw_whatever_order_the_runs_came_in(access, send, workspace):
    send(*runs(60))
    other = workspace.access("other", "reviewer-1")
    with other.write() as ctx:
        ingest(ctx, [Record("test", Run(**run)) for run in reversed(runs(60))], "import")
    first = ids(draw(access, size=12)[1])
    assert first == ids(draw(other, size=12)[1]) == ids(draw(access, size=12)[1])
    assert first not in (sorted(first), ids(draw(access, size=12, seed=2)[1]))


def test_a_seed_that_was_picked_for_you_repeats_the_draw(access, send):
    send(*runs(40))
    audit, items = draw(access, size=5, seed=None)
    assert ids(draw(access, size=5, seed=audit.seed)[1]) == ids(items)


def test_the_population_is_the_periods_runs_without_trials(access, send):
    send(*daily(10))
    with access.write() as ctx:
        ingest(ctx, [Record("test", Run(id="tried", task="t", started_at=MONDAY))], "trial")
    audit, items = draw(access, since=MONDAY, until=MONDAY + timedelta(days=4))
    assert sorted(ids(items)) == ["r-000", "r-001", "r-002", "r-003"]
    assert (audit.population, {item.chance for item in items}) == (4, {1})
    assert store.period_of(audit) == "2021-03-08 to 2021-03-11"


def test_the_default_period_finds_old_and_sparse_runs(access, send):
    send(*daily(40))
    with access.read() as ctx:
        assert default_period(ctx) == (date(2021, 3, 18), date(2021, 4, 16))


def test_each_stratum_gets_its_share(access, send):
    send(*(run | {"version": "v1" if place < 80 else "v2"} for place, run in enumerate(runs(100))))
    send(*(score(run["id"], place % 2) for place, run in enumerate(runs(80))))
    _, items = draw(access, size=10, strata=["version", "judge_score"])
    assert Counter(item.stratum for item in items) == {
        "version: v1, judge score: pass": 4,
        "version: v1, judge score: fail": 4,
        "version: v2, judge score: none": 2,
    }
    assert {item.chance for item in items} == {0.1}


def test_oversampled_failures_are_weighted_back_to_the_true_rate(access, send):
    truth = {run["id"]: int(place >= 20) for place, run in enumerate(runs(120))}
    send(*runs(120), *(score(run_id, value) for run_id, value in truth.items()))
    _, items = draw(access, size=20, oversample=5)
    assert Counter((truth[item.run_id], item.chance) for item in items) == {(0, 0.5): 10, (1, 0.1): 10}
    for item in items:
        label(access, item, truth[item.run_id])
    with access.read() as ctx:
        assert true_rate(ctx).passing.humans_alone.value == pytest.approx(100 / 120)


@pytest.mark.parametrize(
    ("people", "overlap", "shared"), [(2, 0.2, 6), (3, 0.1, 3), (4, 1, 30), (3, 0, 0), (2, 0.01, 1)]
)
def test_reviewers_share_the_load_with_the_chosen_overlap(access, send, people, overlap, shared):
    send(*runs(30))
    _, items = draw(access, reviewers=[f"reviewer-{n}" for n in range(people)], overlap=overlap)
    assert sum(len(set(item.reviewers)) == 2 for item in items) == shared
    loads = Counter(name for item in items for name in item.reviewers).values()
    assert (sum(loads), len(loads)) == (30 + shared, people)
    assert max(loads) - min(loads) <= 1


def test_the_rubric_is_frozen_at_the_draw_and_named_on_every_score(access, send):
    send({"id": "a", "task": "t", "task_type": "refund"}, {"id": "b", "task": "t"})
    add_rubric(access, task_types=["refund"], references=[{"title": "Policy", "text": "30 days"}])
    with_rubric = {"correct": 1, "tone": 3}
    audit, items = draw(access, dimensions=["success"])
    add_rubric(access, "Reworded?", task_types=["refund"])
    for item in items:
        label(access, item, with_rubric if item.run_id == "a" else 1)
    assert [one.rubric for run_id in "ab" for one in human_scores(access, run_id)] == [
        "Support v1",
        "Support v1",
        None,
    ]
    form = form_of(audit, next(item for item in items if item.run_id == "a"))
    with access.read() as ctx:
        assert (form.questions[0].text, references(ctx, form)[0].text) == ("Was it right?", "30 days")


@pytest.mark.parametrize(
    ("plan", "why"),
    [
        ({"size": 0}, "size"),
        ({"size": 10**9}, "size"),
        ({"oversample": float("nan")}, "oversample"),
        ({"overlap": 0.5, "reviewers": ["reviewer-1", " reviewer-1"]}, "two named reviewers"),
        ({"strata": ["colour"]}, "strata"),
        ({"dimensions": ["colour"]}, "no dimension colour"),
        ({"since": MONDAY, "until": MONDAY}, "ends before"),
        ({"until": MONDAY}, "period has no runs"),
        ({"faults": True}, "no suspect runs"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(access, send, plan, why):
    send(*runs(3))
    with pytest.raises(InvalidError, match=why):
        draw(access, **plan)


@pytest.mark.parametrize("audit_id", [1, "x", "²", -1, "9" * 5000])
def test_an_audit_is_found_only_in_its_own_project(access, send, workspace, audit_id):
    send(*runs(3))
    draw(access)
    with workspace.access("other", "reviewer-1").read() as ctx, pytest.raises(NotFoundError):
        store.get_audit(ctx, audit_id)


def test_the_fault_queue_says_why_it_picked_each_run(access, send):
    failing = [{"kind": "tool", "name": "pay", "input": {"n": 1}, "error": "timed out"}]
    send(
        *({"id": name, "task": "t"} for name in ("fine", "failed", "close", "disliked", "corrected")),
        {"id": "too good", "task": "t", "steps": failing},
        {"id": "errored", "task": "t", "steps": failing},
        {"id": "already read", "task": "t", "steps": failing},
        *(score(*one) for one in [("fine", 1), ("failed", 0), ("close", 0.55), ("too good", 1)]),
        score("already read", 0, "human"),
        score("fine", 5, "customer", "rating"),
        score("disliked", 1, "customer", "rating"),
        score("corrected", 1, "customer", "correction"),
    )
    assert {item.run_id: item.stratum for item in draw(access, faults=True)[1]} == {
        "close": faults.DOUBTFUL,
        "disliked": faults.COMPLAINED,
        "corrected": faults.COMPLAINED,
        "errored": faults.SIGNALLED,
        "too good": f"{faults.SUSPICIOUS}, {faults.SIGNALLED}",
    }


@pytest.mark.parametrize("suspects", [True, False])
def test_only_a_random_audit_earns_trust_or_gives_a_rate(access, send, suspects):
    truth = {run["id"]: place % 2 for place, run in enumerate(runs(40))}
    send(*runs(40, error="crashed"), *(score(run_id, value) for run_id, value in truth.items()))
    for item in draw(access, size=40, faults=suspects)[1]:
        label(access, item, truth[item.run_id])
    with access.read() as ctx:
        assert (is_trusted(ctx, "j", "success"), true_rate(ctx).known) == (not suspects, not suspects)


def test_a_week_that_a_weekly_audit_reaches_into_is_not_drawn_again(access, send):
    send(*daily(21))
    with access.write() as ctx:
        plan = Plan(size=3, since=MONDAY + timedelta(days=5), until=MONDAY + timedelta(days=12))
        store.close_audit(ctx, drawing.draw(ctx, plan, weekly=True).key)
        assert [bool(draw_weekly(ctx, MONDAY + timedelta(days=days))) for days in (14, 21)] == [False, True]


def test_each_week_is_drawn_once_and_not_while_an_audit_lies_untouched(access, send):
    def weekly(days):
        with access.write() as ctx:
            audit = draw_weekly(ctx, MONDAY + timedelta(days=days))
            return audit and store.items_of(ctx, audit)

    send(*daily(21))
    with access.write() as ctx:
        WeeklyAudit.change(ctx, size=3, reviewers=["reviewer-1", "reviewer-2"], overlap=1)
    assert weekly(6) is None  # The week before had no runs.
    first = weekly(7)
    assert [len(item.reviewers) for item in first] == [2, 2, 2]
    assert max(ids(first)) <= "r-006"
    assert weekly(14) is None
    label(access, first[0], 1)
    assert weekly(13) is None
    second = weekly(14)
    assert all("r-007" <= run_id <= "r-013" for run_id in ids(second))
    label(access, second[0], "skip")
    with access.write() as ctx:
        WeeklyAudit.change(ctx, enabled=False)
    assert weekly(21) is None
