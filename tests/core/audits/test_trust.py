import io

import pytest
from sklearn.metrics import cohen_kappa_score

from core.admin.forgetting import forget
from core.audits.blindness import reveal
from core.audits.eligibility import Why
from core.audits.labels import Submission, adjudicate, submit
from core.audits.source import caveat_on, choose_series
from core.audits.training_runs import record_training_runs
from core.audits.trust import TrustSettings, is_trusted, standing
from core.base.errors import InvalidError
from core.intake.ingest import import_file
from core.runs.model import Score
from core.scoring.scores import Provenance, add_scores, export_scores
from db.columns import clock_set_to
from tests.auditing import add_rubric
from tests.calibrating import alternating, audited, days_ago, judged, labelled, runs, scores

TRUTH = alternating(40)
WRONG = {run_id: 1 - value for run_id, value in TRUTH.items()}


@pytest.fixture
def verdict(access):
    def read(judge="j1", dimension="success"):
        with access.read() as ctx:
            return standing(ctx, judge, dimension)

    return read


@pytest.fixture
def source(access):
    def choose(**wanted):
        with access.read() as ctx:
            series = choose_series(ctx, "success", **wanted)
        return series and (series.judge or series.source)

    return choose


def left_out(found):
    return {left.why: left.count for left in found.evidence.left_out}


def test_trust_belongs_to_one_judge_dimension_and_project(send, verdict, workspace):
    send(*labelled(TRUTH), *judged(TRUTH), *judged(WRONG, "j2"), *judged(TRUTH, dimension="tone"))
    assert [verdict(judge).trust for judge in ("j1", "j2", "j3")] == ["trusted", "distrusted", "unknown"]
    assert verdict(dimension="tone").trust == "unknown"
    assert "all imported, of unknown sampling" in verdict().reason
    with workspace.access("other", "reviewer-1").read() as ctx:
        assert not is_trusted(ctx, "j1", "success")


def test_the_labels_asked_for_settle_it(send, verdict):
    labels = labelled(TRUTH)
    send(*judged(TRUTH), *labels[:20])
    assert (verdict().trust, verdict().labels_needed) == ("unknown", 10)
    send(*labels[20:30])
    assert verdict().trust == "trusted"


def test_the_verdict_follows_judge_scores_settings_and_the_day(send, verdict, access):
    send(*labelled(TRUTH))
    assert "score the runs that people have already labelled" in verdict().next_step
    send(*judged(TRUTH))
    assert verdict().trust == "trusted"
    with access.write() as ctx:
        TrustSettings.change(ctx, min_pairs=41)
    assert verdict().trust == "unknown"
    send(*judged(WRONG))
    assert verdict().trust == "distrusted"
    with clock_set_to(days_ago(-92)):
        assert verdict().trust == "unknown"
        assert "older than 90 days" in verdict().reason


def test_scores_of_unlabelled_runs_cost_no_new_measurement(send, verdict):
    send(*labelled(TRUTH), *judged(TRUTH))
    before = verdict().evidence
    send(*runs(["new"]), *judged({"new": 1}))
    assert verdict().evidence is before


def test_labels_that_were_rolled_back_leave_no_trust(send, verdict, access):
    def label_and_fail():
        with access.write() as ctx:
            add_scores(ctx, [Score(**one) for one in labelled(TRUTH)], Provenance())
            assert is_trusted(ctx, "j1", "success")
            raise InvalidError

    send(*judged(TRUTH))
    with pytest.raises(InvalidError):
        label_and_fail()
    send(*labelled(WRONG))
    assert verdict().trust == "distrusted"


def test_no_other_kind_of_score_earns_trust(send, verdict, access):
    trials = alternating(40, "t")
    send(*runs(TRUTH, error="boom"), *runs(trials, origin="trial"), *judged(TRUTH | trials))
    audited(access, TRUTH, size=40, faults=True)
    send(*scores(TRUTH, "customer"), *scores(TRUTH, "environment"), *labelled(trials))
    send(*labelled(TRUTH, step="1"), *labelled(TRUTH, at=days_ago(92)))
    _, items = audited(access, TRUTH, size=40, answers=0)
    with access.write() as ctx:
        add_scores(ctx, [Score(**one) for one in labelled(TRUTH, "reviewer-2")], Provenance("picked"))
        for item in items:
            reveal(ctx, item.run_id)
            submit(ctx, item.key, Submission({"success": TRUTH[item.run_id]}))
    assert (verdict().trust, verdict().evidence.agreement.n) == ("unknown", 0)
    kinds = [Why.FAULT_QUEUE, Why.TRIAL, Why.STEP, Why.OLD, Why.PICKED, Why.NOT_BLIND]
    assert left_out(verdict()) == dict.fromkeys(kinds, 40)


def test_labels_that_shaped_a_judge_vouch_only_for_others(send, verdict, access):
    send(*labelled(TRUTH), *judged(TRUTH), *judged(TRUTH, "j2"))
    assert verdict("j2").trust == "trusted"
    with access.write() as ctx:
        record_training_runs(ctx, "j2", list(TRUTH)[:15])
        record_training_runs(ctx, "j2", list(TRUTH)[:20])
    assert (verdict().trust, verdict("j2").trust) == ("trusted", "unknown")
    assert left_out(verdict("j2")) == {Why.TRAINED_ON: 20}


@pytest.mark.sqlite_in_ci
def test_coming_round_to_the_judge_afterwards_changes_nothing(send, verdict, access):
    send(*runs(TRUTH), *judged(WRONG))
    _, items = audited(access, TRUTH, size=40)
    with access.write() as ctx:
        for item in items:
            reveal(ctx, item.run_id)
            submit(ctx, item.key, Submission({"success": WRONG[item.run_id]}))
            adjudicate(ctx, item.key, "success", WRONG[item.run_id])
    assert verdict().evidence.agreement.exact.value == 0
    assert left_out(verdict()) == {Why.NOT_BLIND: 80}


def test_a_ruling_settles_blind_labels_that_disagree(send, verdict, access, workspace):
    send(*runs(["r1"]), *judged({"r1": 1}))
    _, [item] = audited(access, TRUTH, reviewers=["reviewer-1", "reviewer-2"], overlap=1)
    with workspace.access("default", "reviewer-2").write() as ctx:
        submit(ctx, item.key, Submission({"success": 0}))
    assert [pair.people.value for pair in verdict().evidence.pairs] == [0.5]
    with access.write() as ctx:
        adjudicate(ctx, item.key, "success", 0)
    assert [pair.people.value for pair in verdict().evidence.pairs] == [0]


def test_a_withdrawn_label_does_not_count(send, verdict, access):
    send(*runs(TRUTH), *judged(TRUTH))
    _, items = audited(access, TRUTH, size=30)
    with access.write() as ctx:
        submit(ctx, items[0].key, Submission({"success": None}))
    assert (verdict().trust, verdict().evidence.agreement.n) == ("unknown", 29)


def test_audited_runs_weigh_by_chance_and_imported_ones_as_their_average(send, verdict, access):
    judge = {f"r{number}": int(number % 5 > 0) for number in range(500)}
    truth = {
        run_id: value if number % 7 else 1 - value for number, (run_id, value) in enumerate(judge.items())
    }
    elsewhere = alternating(30, "x")
    send(*runs(judge), *judged(judge | elsewhere), *labelled(elsewhere))
    _, items = audited(access, truth, size=50, oversample=4)
    ids, weights = [item.run_id for item in items], [1 / item.chance for item in items]
    expected = cohen_kappa_score(
        [*map(judge.get, ids), *elsewhere.values()],
        [*map(truth.get, ids), *elsewhere.values()],
        sample_weight=weights + [sum(weights) / 50] * 30,
    )
    found = verdict().evidence
    assert (found.audited, found.imported, len(set(weights))) == (50, 30, 2)
    assert found.agreement.kappa.value == pytest.approx(expected)


@pytest.mark.parametrize("change", [{"min_lower_bound": 0.7}, {"min_pairs": 0}, {"min_kappa": float("nan")}])
def test_a_senseless_rule_is_refused(access, change):
    with pytest.raises(InvalidError), access.write() as ctx:
        TrustSettings.change(ctx, **change)


def test_a_figure_uses_the_environment_else_a_trusted_judge_else_people(send, source):
    send(*runs(TRUTH), *scores(TRUTH, "customer"), *judged(WRONG, "bad"))
    assert (source(), source(source="judge")) == (None, "bad")
    send(*labelled(TRUTH))
    assert source() == "human"
    send(*judged(TRUTH, "good"), *judged(WRONG, "newest"))
    assert source() == source(source="judge") == "good"
    send(*scores(TRUTH, "environment"))
    assert (source(), source(source="human")) == ("environment", "human")
    with pytest.raises(InvalidError):
        source(source="customer")


def test_a_source_must_have_scored_the_versions(send, source):
    send(*runs(["a"], version="v1", outcome=1), *runs(["b"], version="v2"), *labelled({"a": 1, "b": 0}))
    assert source(versions=["v1"]) == source(versions=["v1", "v9"]) == "environment"
    assert source(versions=["v1", "v2"]) == "human"
    assert source(versions=["v9"]) is source(versions=["v2"], source="environment") is None


def test_a_forgotten_customer_leaves_the_remembered_evidence(send, verdict, access):
    send(*runs(["r1"], user="u-1"), *judged({"r1": 1}, reason="Quotes u-1"), *labelled({"r1": 0}))
    assert verdict().evidence.pairs[0].judge.reason == "Quotes u-1"
    forget(access, "u-1")
    [pair] = verdict().evidence.pairs
    assert (pair.judge.reason, pair.run.erased) == (None, True)


def test_exported_labels_count_elsewhere_as_they_did_here(send, access, workspace):
    send(*runs(TRUTH), *judged(TRUTH), *runs(["suspect", "picked"], error="It crashed."))
    send(*judged({"suspect": 1, "picked": 1}))
    with access.write() as ctx:
        add_scores(ctx, [Score(**labelled({"picked": 0})[0])], Provenance("picked", blind=False))
    _, (disputed, seen, *_) = audited(access, TRUTH | {"suspect": 0, "picked": 0}, size=6, seed=2)
    audited(access, {"suspect": 0}, faults=True)
    with workspace.access("default", "reviewer-2").write() as ctx:
        submit(ctx, disputed.key, Submission({"success": WRONG[disputed.run_id]}))
        adjudicate(ctx, disputed.key, "success", WRONG[disputed.run_id])
    with access.write() as ctx:
        reveal(ctx, seen.run_id)
        submit(ctx, seen.key, Submission({"success": WRONG[seen.run_id]}))

    def exported(source):
        with source.read() as ctx:
            pairs = standing(ctx, "j1", "success").evidence.pairs
            return b"".join(export_scores(ctx)), {pair.run_id: pair.people.value for pair in pairs}

    lines, counted = exported(access)
    assert (counted[disputed.run_id], counted[seen.run_id]) == (WRONG[disputed.run_id], TRUTH[seen.run_id])
    assert counted.keys().isdisjoint({"suspect", "picked"})
    other = workspace.access("other", "reviewer-1")
    assert import_file(other, io.BytesIO(lines), "scores.jsonl").rejected == []
    assert exported(other) == (lines, counted)


def test_a_figure_says_when_two_rubrics_split_its_dimension(send, access):
    send(*runs(TRUTH), *labelled(TRUTH, dimension="correct"), *judged(TRUTH, dimension="correct"))

    def caveat():
        with access.read() as ctx:
            return caveat_on(ctx, choose_series(ctx, "correct"))

    add_rubric(access)
    add_rubric(access, name="Its successor")
    assert caveat() == ""
    add_rubric(access, name="Refunds", task_types=["refund"])
    assert "Its successor and Refunds each have a judge" in caveat()


@pytest.mark.parametrize("shared", ["task_id", "conversation_id", "task"])
def test_repeats_of_a_few_tasks_earn_no_trust(access, send, shared):
    truth = alternating(50)
    # It is wrong on one task of the ten, each time.
    said = {run: 1 - value if n % 10 == 0 else value for n, (run, value) in enumerate(truth.items())}
    send(*judged(said), *labelled(truth))
    with access.read() as ctx:
        assert is_trusted(ctx, "j1", "success")
    send(*(run | {shared: f"Task {n % 10}"} for n, run in enumerate(runs(truth))))
    with access.read() as ctx:
        found = standing(ctx, "j1", "success")
    assert (found.trust, "50 labelled runs of 10 tasks" in found.reason) == ("unknown", True)
    assert "other tasks" in found.next_step


def test_new_blind_labels_of_runs_that_trained_a_judge_count(access, send):
    truth = alternating(40)
    send(*runs(truth), *judged(truth))
    with clock_set_to(days_ago(2)):
        audited(access, truth, size=40)
    with access.write() as ctx:
        record_training_runs(ctx, "j1", list(truth)[:20], days_ago(1))
    send(*labelled(truth))
    with access.read() as ctx:
        assert len(standing(ctx, "j1", "success").evidence.pairs) == 20
    audited(access, truth, size=40, seed=2)
    with access.read() as ctx:
        found = standing(ctx, "j1", "success")
    assert (len(found.evidence.pairs), found.trust) == (40, "trusted")
