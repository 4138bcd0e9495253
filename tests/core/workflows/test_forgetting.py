import json

from core.audits.drawing import draw
from core.audits.labels import Submission, adjudicate, submit
from core.audits.plans import Plan
from core.audits.store import items_of
from core.base import history
from core.llm import cache
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence
from core.proposals.store import get_proposal
from core.runs.bodies import export_runs, find_rows
from core.runs.model import Step
from core.runs.records import Record, Trace
from core.workflows.forgetting import forget
from core.workflows.ingest import ingest
from core.workflows.review import approve
from core.workflows.trend import success_trend

SECRET, USER = "zanzibarquux", "user-to-forget"
RUNS = [
    {"id": "a", "user": USER, "conversation_id": "c", "task": f"{SECRET} 麒麟", "outcome": 1, "mine": SECRET},
    {
        "id": "b",
        "conversation_id": "c",
        "task": "And?",
        "steps": [{"kind": "tool", "name": SECRET}],
        "outcome": 0,
    },
    {"id": "kept", "user": "other", "task": "Where is my parcel?", "outcome": 1},
]
SPANS = Trace("t", [Step(id="s", input=SECRET, run_fields={"user": USER})])


def on_disk(workspace):
    return b"".join(path.read_bytes() for path in workspace.home.rglob("*") if path.is_file())


def test_nothing_of_the_customer_stays_on_disk_and_the_figures_stand(workspace, access, send, vetloop):
    send(
        *RUNS,
        {
            "run_id": "kept",
            "dimension": "correction",
            "source": "customer",
            "rater": USER,
            "value": 0,
            "reason": SECRET,
        },
    )
    with access.write() as ctx:
        ingest(ctx, [Record("test", SPANS)], "live")
        cache.keep(ctx, "request", SECRET, ["b"])
        [item] = [item for item in items_of(ctx, draw(ctx, Plan())) if item.run_id == "a"]
        submit(ctx, item.key, Submission({"success": 1}, note=SECRET))
        adjudicate(ctx, item.key, "success", 0, reason=SECRET)
    assert SECRET.encode() in on_disk(workspace)

    assert json.loads(vetloop("forget", "--user", USER, "--json").stdout)["runs"] == 3

    assert not [word for word in (SECRET, USER, "麒") if word.encode() in on_disk(workspace)]
    with access.read() as ctx:
        tasks = {run["id"]: run["task"] for run in map(json.loads, export_runs(ctx))}
        assert history.entries(ctx, history.HistoryFilter())[0].summary == "Forgot a customer. Erased 3 runs."
        assert success_trend(ctx).this_week.n == 3
    assert tasks == dict.fromkeys("abt", "[erased]") | {"kept": "Where is my parcel?"}


def test_sending_an_erased_run_again_does_not_bring_it_back(access, send):
    send(*RUNS)
    forget(access, USER)
    assert send(*RUNS).duplicates == 3
    late = {"run_id": "a", "dimension": "correction", "source": "customer", "value": 0}
    assert [send(late | {"rater": USER, "reason": SECRET}).scores for _ in range(2)] == [1, 0]
    assert not [word for word in (SECRET, USER) if word.encode() in on_disk(access.workspace)]
    with access.read() as ctx:
        assert SECRET.encode() not in b"".join(export_runs(ctx))


def test_erased_runs_keep_their_counts_and_pair_as_before(access, send):
    send(*RUNS, {"id": "d", "task_id": "t-1", "user": USER, "task": "t"})
    forget(access, USER)
    with access.read() as ctx:
        a, b, d = map(find_rows(ctx, "abd").get, "abd")
    assert (b.step_count, b.tool_calls, d.task_id) == (1, 1, "t-1")
    assert a.task_digest != b.task_digest
    assert a.conversation_id == b.conversation_id not in ("c", None)


def test_advice_for_the_customer_is_retired_and_advice_that_cites_them_is_named(access, send):
    send(*RUNS)
    with access.write() as ctx:
        own = lifecycle.propose(ctx, Experience(advice="Be brief.", trigger_condition="Always", user=USER))
        citing = lifecycle.propose(
            ctx, Experience(advice="Ask.", trigger_condition="Doubt"), [Evidence(run_id="a")]
        )
        approve(ctx, [own.target, citing.target], "Seen", release=True)
    assert forget(access, USER).experiences_to_check == sorted([own.id, citing.id])
    with access.read() as ctx:
        assert [get_proposal(ctx, one.id).current.status for one in (own, citing)] == ["retired", "approved"]
