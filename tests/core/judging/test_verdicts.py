import pytest

from core import jobs
from core.audits.trust import is_trusted
from core.base.errors import InvalidError
from core.judging.batches import Selection, plan_batch
from core.judging.job import forget_runs
from core.judging.judges import JudgeSettings, current_panel
from core.llm.models import Model, Models, likely_tokens
from core.runs.bodies import get_row
from core.runs.erasing import erase_runs
from core.runs.redaction import Privacy
from core.scoring.rubrics import OVERALL, make_rubric, save_rubric
from tests.endpoint import CHEAP, HANG, STRONG, fails, says
from tests.judged import RUBRIC, dimension, judge, judge_scores, labelled_runs, runs, set_up, verdict


def name(access):
    with access.read() as ctx:
        return current_panel(ctx).judges["support"].name


def plan(access, **selection):
    with access.read() as ctx:
        return plan_batch(ctx, Selection(**selection))


def test_every_score_names_its_rubric_judge_and_model(access, endpoint, send):
    set_up(access, endpoint)
    endpoint.default = verdict(tone=2)
    send(*runs(1))
    judge(access)
    scores = judge_scores(access, "r0")
    assert {score.dimension: score.value for score in scores} == {"solved": 1, "语气": 2, OVERALL: 0.75}
    origins = {(score.rubric, score.rater, score.model, score.channel) for score in scores}
    assert origins == {("support v1", name(access), "small", "judged")}
    assert {score.reason for score in scores} == {"It shows.", None}
    assert (plan(access).run_keys, plan(access).already_scored) == ([], 1)


@pytest.mark.parametrize(
    ("first", "run", "model"),
    [
        (verdict(), {}, "small"),
        (verdict(confidence="medium"), {}, "large"),
        (says("Sure!"), {}, "large"),
        (verdict(), {"error": "crashed"}, "large"),
        (verdict(solved=0), {"error": "crashed"}, "small"),
    ],
)
def test_the_strong_model_sees_only_doubtful_runs(access, endpoint, send, first, run, model):
    set_up(access, endpoint, strong=STRONG)
    endpoint.script.append(first)
    send(*runs(1, **run))
    judge(access)
    assert {score.model for score in judge_scores(access, "r0")} == {model}
    assert len(endpoint.requests) == (2 if model == "large" else 1)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (says(None, refusal="No."), "refusal"),
        (says('{"scores"', "length"), "cut off"),
        (says("fine"), "bad JSON"),
        (verdict(tone=4), "off scale"),
        (HANG, "timeout"),
        (fails(500, retry_after=0), "server error"),
    ],
)
def test_a_failure_is_recorded_and_is_no_score(access, endpoint, send, reply, kind):
    set_up(access, endpoint, timeout_s=0.3 if reply is HANG else 30)
    endpoint.default = reply
    send(*runs(1))
    job = judge(access)
    with access.read() as ctx:
        assert [(failure.run_id, failure.kind) for failure in jobs.failures(ctx, job.key)] == [("r0", kind)]
    assert (job.status, job.done, job.failed, judge_scores(access, "r0")) == ("done", 0, 1, [])


def test_a_doubtful_score_does_not_stand_in_for_a_failed_second_look(access, endpoint, send):
    set_up(access, endpoint, strong=STRONG)
    endpoint.script += [verdict(confidence="low"), fails(400)]
    send(*runs(1))
    assert (judge(access).failed, judge_scores(access, "r0")) == (1, [])
    assert judge(access).done == 1
    assert [request.body["model"] for request in endpoint.requests] == ["small", "large", "large"]


def test_rules_made_after_a_run_was_stored_still_apply(access, endpoint, send):
    set_up(access, endpoint)
    send(*runs(1, output="someone@example.com " * 3000))
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    judge(access)
    assert "[email]" in endpoint.requests[0].text
    assert "@" not in endpoint.requests[0].text


def test_earlier_turns_are_shown_and_later_ones_are_not(access, endpoint, send):
    set_up(access, endpoint, parallel_calls=1)
    turns = runs(3, conversation_id="c")
    send(*(turn | {"started_at": f"2026-01-0{day}T00:00:00Z"} for day, turn in enumerate(turns, 1)))
    judge(access)
    assert [f"number {n}" in endpoint.requests[1].text for n in range(3)] == [True, True, False]


def test_a_new_version_earns_its_own_trust_by_rescoring_labels(access, endpoint, send):
    set_up(access, endpoint)
    endpoint.default = lambda request: verdict(int("I give up" not in request.text))
    send(*labelled_runs(36), {"id": "unlabelled", "task": "Hello"})
    judge(access, labelled=True)
    first = name(access)
    with access.write() as ctx:
        Models.change(ctx, cheap=Model(name="small", input_price=9))
        assert current_panel(ctx).judges["support"].name == first
        JudgeSettings.change(ctx, advice="Be strict.")
    with access.read() as ctx:
        assert (is_trusted(ctx, first, "solved"), is_trusted(ctx, name(access), "solved")) == (True, False)
    assert judge(access, labelled=True).done == 36
    with access.read() as ctx:
        assert is_trusted(ctx, name(access), "solved")


def test_the_estimate_calls_nothing_and_matches_the_requests(access, endpoint, send):
    set_up(access, endpoint, strong=STRONG)
    send(*runs(4, output="word " * 2000), {"task": "Tried", "origin": "trial"})
    cost = plan(access).cost
    assert (cost.calls, cost.most_calls, endpoint.requests) == (5, 8, [])
    judge(access)
    read = sum(likely_tokens(request.text) for request in endpoint.requests)
    assert 1 < cost.most_usd / (CHEAP.cost(read, 0) + STRONG.cost(read, 0)) < 1.4


@pytest.mark.parametrize(
    ("agent", "warned"),
    [("openai/Small-2026-01-01", True), ("ft:small:acme::1", True), ("small-mini", False)],
)
def test_it_warns_when_the_judge_is_the_agents_model(access, endpoint, send, agent, warned):
    set_up(access, endpoint)
    send(*runs(1, model=agent))
    assert any("agent's model" in warning for warning in plan(access).warnings) == warned


def test_each_task_type_is_scored_by_its_own_rubric(access, endpoint, send):
    endpoint.connect(access).default = verdict()
    with access.write() as ctx:
        save_rubric(ctx, RUBRIC.model_copy(update={"task_types": ["refund"]}))
    send({"id": "a", "task": "A", "task_type": "refund"}, {"id": "b", "task": "B"})
    assert (plan(access).without_rubric, judge(access).done, judge_scores(access, "b")) == (1, 1, [])


def test_true_is_not_a_level(access, endpoint, send):
    set_up(access, endpoint)
    endpoint.default = verdict(solved=True)
    send({"id": "a", "task": "A"})
    job = judge(access)
    with access.read() as ctx:
        assert [failure.kind for failure in jobs.failures(ctx, job.key)] == ["off scale"]
    assert judge_scores(access, "a") == []


def test_no_dimension_shares_the_overall_scores_name():
    with pytest.raises(InvalidError, match="is kept for"):
        make_rubric({"name": "odd", "dimensions": [dimension(OVERALL, (0, 1), 1)], "primary": OVERALL})


def stored_text(workspace):
    with workspace.database.engine.connect() as connection:
        tables = ("model_answers", "job_items", "jobs", "scores", "judge_drafts")
        return str([connection.exec_driver_sql(f"SELECT * FROM {table}").all() for table in tables])


def test_a_run_that_is_forgotten_during_its_call_leaves_nothing(workspace, access, endpoint, send):
    def forget_meanwhile(_):
        with access.write() as ctx:
            erase_runs(ctx, [get_row(ctx, "r0")])
            forget_runs(ctx, ["r0"])
        return verdict(reason="PRIVATE")

    set_up(access, endpoint)
    endpoint.script.append(forget_meanwhile)
    send(*runs(1))
    assert judge(access).done == 1
    assert "PRIVATE" not in stored_text(workspace)


def test_forgetting_erases_cached_answers_and_errors(workspace, access, endpoint, send):
    set_up(access, endpoint, strong=STRONG)
    endpoint.script += [verdict(confidence="low", reason="PRIVATE"), says("PRIVATE")]
    send(*runs(1))
    judge(access)
    assert stored_text(workspace).count("PRIVATE") == 3
    with access.write() as ctx:
        forget_runs(ctx, ["r0"])
    assert "PRIVATE" not in stored_text(workspace)
