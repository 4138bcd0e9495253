from core.mining.learning import learn
from core.mining.settings import Mining
from core.runs import exclusions
from tests.mining import correction, order_run, questions


def test_only_trustworthy_failures_are_mined(access, send, model):
    send(*(order_run(n, outcome=None) for n in (0, 1)), order_run(2, origin="trial"), order_run(3, outcome=1))
    judged = {"dimension": "success", "source": "judge", "rater": "unproven", "value": 0}
    send(
        judged | {"run_id": "r-0"}, judged | {"run_id": "r-1"}, correction("r-2", "4"), correction("r-3", "4")
    )
    counts = learn(access).counts
    assert (counts["failed"], counts["untrusted"], counts["scored_well"], model.requests) == (0, 2, 1, [])

    send(correction("r-0", "It is 4."), judged | {"run_id": "r-1", "source": "human"})
    assert len(learn(access).proposed) == 1


def test_the_score_to_fall_below_is_a_setting(access, send, model):
    send(order_run(0, outcome=0.6), order_run(1, outcome=0.7))
    assert learn(access).counts["failed"] == 0
    with access.write() as ctx:
        Mining.change(ctx, below=0.8)
    assert learn(access).counts["failed"] == 2


def test_excluded_runs_are_left_out_and_counted(access, send, model):
    send(order_run(0), order_run(1, user="load-test"))
    with access.write() as ctx:
        exclusions.mark(ctx, exclusions.Marking(user="load-test"), "A load test.")
    counts = learn(access).counts
    assert (counts["failed"], counts["excluded"], len(questions(model, "mistake"))) == (1, 1, 1)


def test_failures_on_another_dimension_can_be_mined(access, send, model):
    send(*(order_run(n, outcome=1) for n in range(3)))
    tone = {"dimension": "polite", "source": "human", "reason": "It was curt."}
    send(*(tone | {"run_id": f"r-{n}", "value": int(n == 2)} for n in range(3)))
    assert learn(access).counts["failed"] == 0
    assert learn(access, dimension="polite").counts["grouped"] == 2
    assert "It was curt." in questions(model, "mistake")[0]
