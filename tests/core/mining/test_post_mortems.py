from dataclasses import replace

import pytest
from sqlmodel import select

from core.admin.forgetting import forget
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.llm.budget import Budget
from core.mining.learning import learn
from core.mining.members import members_of
from core.mining.post_mortems.estimating import estimate_pass
from core.mining.rates import share_of_failures
from core.mining.settings import Mining
from core.runs.marks import mark_step
from core.runs.model import Run
from core.runs.post_mortems import agreement
from core.trajectories.readouts import read_run
from core.trajectories.run_review import review_post_mortem
from core.trajectories.step_numbers import as_the_page_counts
from db.tables.llm import AnswerRow
from tests.auditing import draw
from tests.endpoint import fails
from tests.mining import MISCOUNT, correction, listed, mining_model, order_run, questions
from tests.talks import count, talk


def post_mortem(access, run_id="r-0"):
    return read_run(access, run_id).post_mortem


def review(access, run_id="r-0", step=None, cause=None, fault=None, seen=None):
    with access.write() as ctx:
        return review_post_mortem(ctx, run_id, step, cause, fault, seen)


def test_the_model_reads_the_whole_run_with_every_reason_that_it_failed(access, send, model):
    policy = " ".join(f"Rule {number} of the policy." for number in range(1500))
    run = order_run(0, expected="four", info={"missing": "status filter"}, tools=[{"name": "run_sql_schema"}])
    run["steps"].insert(0, {"kind": "message", "role": "system", "output": policy})
    scores = [
        {"source": "judge", "rater": "j", "dimension": "tone", "value": 0, "reason": "The judge's reason"},
        {"source": "human", "dimension": "success", "value": 0, "reason": "A reviewer's note"},
        {"source": "customer", "dimension": "rating", "value": 0, "reason": "A customer's words"},
    ]
    send(run, order_run(1, outcome=1, output="the right figure"), correction("r-0", "It is 4."))
    send(*(one | {"run_id": "r-0"} for one in scores))
    with access.write() as ctx:
        mark_step(ctx, "r-0", "3")
    learn(access)

    [asked] = questions(model, "mistake")
    told = [policy, "run_sql_schema", "SELECT count(*)", "four", "status filter", "It is 4.", "marked step 3"]
    assert [text for text in (*told, *(one["reason"] for one in scores)) if text not in asked] == []
    assert "the right figure" in asked.partition("A LIKE RUN")[2]
    assert (post_mortem(access).cut, post_mortem(access, "r-1")) == (False, None)


def test_a_conversation_is_read_with_what_its_turns_recorded(access, send, model):
    turns = talk("a", outcomes=(None, None, 0))
    turns[-1] |= {"expected": "No refund", "tools": [{"name": "refund_schema"}]}
    send(*turns)
    count(access)
    learn(access)
    [asked] = questions(model, "mistake")
    assert all(text in asked for text in ("The expected result: No refund", "refund_schema", "yes go ahead"))


def test_each_run_is_paid_for_once(access, send, model):
    send(order_run(0), order_run(1))
    learn(access)
    before = len(model.requests)
    learn(access)
    assert len(model.requests) == before
    send(order_run(2), order_run(3, outcome=1))
    learn(access)
    assert len(questions(model, "mistake")) == 3


def test_a_cut_keeps_within_the_setting_and_is_shown(access, send, model):
    send(order_run(0, returned="row " * 5000))
    with access.write() as ctx:
        Mining.change(ctx, record_tokens=300)
    learn(access)
    assert len(model.requests[0].body["messages"][1]["content"]) < 330 * 4
    assert post_mortem(access).cut


def test_a_step_that_the_run_lacks_is_left_unknown(access, send, model):
    model.default = mining_model(step=40)
    send(order_run(0))
    learn(access)
    assert post_mortem(access).step is None


def test_a_short_budget_reads_a_sample_that_the_estimate_announced(access, send, model):
    send(*map(order_run, range(30)))
    with access.write() as ctx:
        Budget.change(ctx, daily_calls=10)
        estimate = estimate_pass(ctx)
    assert (estimate.unread, estimate.affordable, "random sample" in str(estimate)) == (30, 8, True)
    counts = learn(access).counts
    read = [n for n in range(30) if post_mortem(access, f"r-{n}")]
    assert (len(read), counts["unread"]) == (8, 22)
    assert read[0] < 10 < 20 < read[-1]
    with access.read() as ctx:
        share = share_of_failures(ctx, *listed(access))
    assert (share.value, share.n) == (1, 8)


def test_a_failing_model_loses_nothing(access, send, model):
    send(order_run(0), order_run(1))
    reply, model.default = model.default, fails(401)
    assert {error.kind for error in learn(access).errors} == {"wrong key"}
    model.default = reply
    assert len(learn(access).proposed) == 1


def test_a_persons_word_outranks_the_models_and_is_counted(access, send, model):
    send(*map(order_run, range(4)))
    learn(access)
    said = post_mortem(access)
    assert (said.step, said.cause, said.fault, said.by) == (
        "2",
        "It counted unpaid orders too.",
        "agent",
        "model",
    )

    assert review(access).status == "confirmed"
    with access.write() as ctx:
        mark_step(ctx, "r-1", "1")
    assert (post_mortem(access, "r-1").step, post_mortem(access, "r-1").by) == ("1", access.actor)
    corrected = review(access, "r-2", cause="The table was stale", fault="source")
    assert (corrected.status, corrected.should_have) == ("corrected", "")
    with access.read() as ctx:
        agreed = agreement(ctx)
    assert (agreed.step.n, agreed.step.value, agreed.whole.value) == (3, 2 / 3, 1 / 3)

    learn(access)
    assert {one.title: (one.runs, one.fault) for one in listed(access)} == {
        MISCOUNT: (3, "agent"),
        "The table was stale": (1, "source"),
    }
    with access.write() as ctx:
        mark_step(ctx, "r-1", None)
    assert (post_mortem(access, "r-1").step, post_mortem(access, "r-1").by) == ("2", "model")


def test_a_review_applies_only_to_what_was_seen(access, send, model):
    send(order_run(0), order_run(1, outcome=1))
    learn(access)
    seen = post_mortem(access).stamp
    review(replace(access, actor="colleague"), cause="Their words")
    with pytest.raises(ConflictError, match="colleague"):
        review(access, seen=seen)
    with pytest.raises(InvalidError):
        review(access, cause=" ")
    with pytest.raises(NotFoundError):
        review(access, step="9")
    with pytest.raises(NotFoundError):
        review(access, "r-1")
    assert post_mortem(access).cause == "Their words"


def test_a_blind_audit_hides_it(access, send, model):
    send(order_run(0), order_run(1))
    learn(access)
    draw(access)
    with access.read() as ctx:
        assert (post_mortem(access), members_of(ctx, listed(access)[0].key)) == (None, [])
    with pytest.raises(ConflictError, match="audit"):
        review(access)


@pytest.mark.parametrize("outcome", [0, 1])
def test_forgetting_erases_what_was_written_from_the_customers_run(access, send, model, outcome):
    model.default = mining_model(cause="It counted Ms Li's orders.")
    send(order_run(0, user="u-9", outcome=outcome, slip="Ms Li"), order_run(1, slip="Ms Li"), order_run(2))
    learn(access)
    forget(access, "u-9")
    assert post_mortem(access) is None
    assert (post_mortem(access, "r-1") is None) == bool(outcome)
    assert "Ms Li" not in str([(one.title, one.cause) for one in listed(access)])
    learn(access)
    assert "[erased]" not in [one.title for one in listed(access)]


def test_a_customer_who_is_forgotten_during_the_reading_leaves_no_answer(access, send, model):
    def forget_meanwhile(request):
        forget(access, "u-9")
        return mining_model(cause="It counted u-9's orders.")(request)

    model.script.append(forget_meanwhile)
    send(order_run(0, user="u-9"))
    learn(access)
    with access.read() as ctx:
        assert (ctx.session.exec(select(AnswerRow)).all(), post_mortem(access), len(model.script)) == (
            [],
            None,
            0,
        )


def test_steps_that_the_model_mentions_get_the_numbers_of_the_page():
    run = order_run(0)
    run["steps"].insert(0, {"kind": "llm", "name": "silent"})
    said = as_the_page_counts(Run(**run), "Steps 1 and 2 gave 2 rows, 第2步, step 9.")
    assert said == "Steps 2 and 3 gave 2 rows, 第3步, step 9."
