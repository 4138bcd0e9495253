import pytest

from core.base.errors import InvalidError
from core.gate.review import approve
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.intake.backfilling import start_backfill, type_new_runs
from core.jobs import list_jobs
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.runs.bodies import get_row, get_run
from core.runs.features import FeatureRule, TaskFeatures
from core.runs.redaction import Privacy
from core.service.worker import follow
from db.columns import now
from tests.endpoint import fails

RULES = [
    {"keywords": ["refund", "退款"], "task_type": "refunds"},
    {"keywords": ["pay"], "task_type": "payments", "feature": "money"},
]


def configure(access, **settings):
    with access.write() as ctx:
        TaskFeatures.change(ctx, **settings)
        advice = Experience(
            advice="Check the policy.", trigger_condition="Any", task_type="refunds", mandatory=True
        )
        if (revision := lifecycle.propose(ctx, advice)).status == "candidate":
            approve(ctx, [revision.target], "Seen", release=True)


def traits(access, run_id):
    with access.read() as ctx:
        row = get_row(ctx, run_id)
    return row.task_type, row.features


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({"task": "Was I Refunded?"}, ("refunds", {})),
        ({"task": "我要退款"}, ("refunds", {})),
        ({"task": "Refund my payment"}, ("refunds", {"money": True})),
        ({"task": "How do I repay?"}, (None, {})),
        ({"task": "Pay my refund", "task_type": "own", "features": {"money": 0}}, ("own", {"money": 0})),
    ],
)
def test_rules_give_the_same_type_at_import_and_at_guidance_time(access, send, run, expected):
    configure(access, rules=RULES)
    send(run | {"id": "r"})
    assert traits(access, "r") == expected
    assert bool(guide(access, Task(**run)).experiences) == (expected[0] == "refunds")


def test_a_backfill_applies_new_rules_and_takes_back_old_ones(access, send):
    configure(access, rules=RULES[1:])
    send({"id": "old", "task": "Pay now"}, {"id": "new", "task": "我要退款"})
    configure(access, rules=RULES[:1])
    with access.write() as ctx:
        job = start_backfill(ctx)
    assert list(follow(access, job.key))[-1].status == "done"
    assert [traits(access, name) for name in ("old", "new")] == [(None, {}), ("refunds", {})]
    with access.read() as ctx:
        assert get_run(ctx, "new").task_type is None


def test_the_model_types_a_task_once_for_guidance_and_its_run(access, send, endpoint):
    endpoint.connect(access).default = {"task_type": "refunds"}
    configure(access, model_task_types=["refunds", "shipping"])
    task = "Send my money back to x@example.com"
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    assert guide(access, Task(task=task)).experiences
    send({"id": "r", "task": task})
    with access.write() as ctx:
        type_new_runs(ctx, now())
        type_new_runs(ctx, now())
        [job] = list_jobs(ctx)
    list(follow(access, job.key))
    assert traits(access, "r") == ("refunds", {})
    assert ["x@example.com" in request.text for request in endpoint.requests] == [False]


def test_guidance_goes_on_when_the_model_fails(access, endpoint):
    endpoint.connect(access).default = fails(401)
    configure(access, model_task_types=["refunds"])
    guidance = guide(access, Task(task="Money back"))
    assert (guidance.version, guidance.experiences) == ("v1", [])
    assert guidance.warning.startswith("The task has no type")


def test_rules_survive_the_table_that_people_edit(access):
    cells = {"keywords": "refund，退款, ", "task_type": " ", "feature": "urgent", "value": "FALSE"}
    rule = FeatureRule(**FeatureRule.fields_of_cells(cells))
    assert rule == FeatureRule(keywords=["refund", "退款"], feature="urgent", value=False)
    assert FeatureRule(**FeatureRule.fields_of_cells(rule.as_cells())) == rule
    with pytest.raises(InvalidError, match="needs keywords"), access.write() as ctx:
        TaskFeatures.change(ctx, rules=[{"keywords": ["refund"]}])
