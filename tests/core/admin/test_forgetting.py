import json
from datetime import timedelta

import pytest
from sqlmodel import select

from core.admin.forgetting import finish_forgetting, forget
from core.audits.drawing import draw
from core.audits.labels import Submission, adjudicate, submit
from core.audits.plans import Plan
from core.audits.store import items_of
from core.base import history
from core.gate.review import approve
from core.guidance.log import get_call
from core.intake.ingest import ingest, receive
from core.llm import cache
from core.mining.learning import learn
from core.monitoring.diagnosing import diagnosis
from core.monitoring.trend import success_trend
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence
from core.proposals.store import get_proposal
from core.runs import exclusions
from core.runs.bodies import export_runs, find_rows
from core.runs.model import Score, Step
from core.runs.records import Record, Trace
from core.scoring.scores import export_scores
from core.trials.from_runs import RunChoice, cases_from_runs
from db.columns import now
from db.tables.runs import TraceSpanRow
from tests.experiences import ask, release, write
from tests.mining import MISCOUNT, PAID_ONLY, correction, mining_model, order_run
from tests.skills import refund_run, statuses
from tests.stories import all_rows
from tests.tried import advise, save, try_out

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


@pytest.mark.only_on("sqlite")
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
    assert forget(access, USER).proposals_to_check == sorted([own.id, citing.id])
    with access.read() as ctx:
        assert [get_proposal(ctx, one.id).current.status for one in (own, citing)] == ["retired", "approved"]


def test_a_candidate_for_the_customer_is_rejected_and_advice_that_quotes_them_is_named(access, send):
    send({"task": 'Refund the "Blue Parrot" lamp', "user": USER}, {"task": "Thanks", "user": USER})
    own, quoting = write(access, user=USER), write(access, issue='As in: refund the "blue parrot"\nlamp.')
    write(access, advice="Say thanks.")
    assert forget(access, USER).proposals_to_check == sorted([own.id, quoting.id])
    assert statuses(access, own, quoting) == ["rejected", "candidate"]


def tables_that_quote(workspace):
    return {name for name, rows in all_rows(workspace).items() if SECRET in rows or USER in rows}


def test_nothing_that_was_learnt_or_tried_keeps_the_customers_words(workspace, access, send, endpoint):
    def theirs(run, **fields):
        return run | {"task": f"{run['task']} {SECRET}", "user": USER} | fields

    advice = {"Earlier": "Ask which day is meant.", MISCOUNT: PAID_ONLY, "Guesses": "The answer is 412."}
    endpoint.connect(access).default = mining_model(advice, cause=f"It misread {SECRET}")
    yesterday = now() - timedelta(days=1)
    send(*(theirs(order_run(n, slip="Earlier"), task_type="earlier", started_at=yesterday) for n in (8, 9)))
    learn(access)
    with access.write() as ctx:  # Their first group loses its runs, and stays.
        exclusions.mark(ctx, exclusions.Marking(until=now() - timedelta(hours=1)), "An outage")
        exclusions.mark(ctx, exclusions.Marking(user=USER, model="none"), "A test")
    send(theirs(order_run(0)), theirs(order_run(1), conversation_id=USER), correction("r-0", "4"))
    send(theirs(order_run(2, slip="Guesses", output="412")), theirs(order_run(3, slip="Guesses")))
    send(*(theirs(refund_run(n)) for n in range(10, 15)))
    report = learn(access)
    assert all([report.dropped, report.proposed, report.skills])
    ask(access, conversation_id=USER)
    diagnosis(access)
    with access.read() as ctx:
        cases = cases_from_runs(ctx, RunChoice(only="passed"))
    save(access, cases)
    try_out(access, advise(access))
    assert tables_that_quote(workspace) >= {
        *("cases", "exclusions", "post_mortems", "findings", "guidance", "revisions", "runs")
    }

    forget(access, USER)

    assert tables_that_quote(workspace) == set()
    with access.read() as ctx:
        assert SECRET.encode() not in b"".join(export_runs(ctx))


def spans_of(access, trace_id, *spans):
    return receive(access, [Record("test", Trace(trace_id, [*spans]))], 0)


def all_bytes(workspace):
    """The database's rows, and on SQLite its files too. Chroma's hold scraps of earlier tests' memory."""
    files = b"".join(path.read_bytes() for path in workspace.home.glob("vetloop.db*"))
    return repr(all_rows(workspace)).encode() + files


def test_a_call_whose_run_never_arrived_loses_its_conversations_id(workspace, access):
    release(access)
    named = ask(access, user=USER, conversation_id=f"chat-{SECRET}")
    ask(access, conversation_id=f"chat-{SECRET}")
    ask(access, conversation_id=f"{USER}/3")
    names = ["kept", f"{USER}ful", f"mary.{USER}", f"{USER}/4"]
    others = [
        ask(access, user=user, conversation_id=name)
        for user, name in zip([None] * 3 + ["other"], names, strict=True)
    ]
    score = Score(
        conversation_id=f"chat-{SECRET}", dimension="success", source="customer", value=0, reason=SECRET
    )
    receive(access, [Record("test", score)], 0)
    assert "Cleared their 2 calls" in forget(access, USER).warning
    assert SECRET.encode() not in all_bytes(workspace)
    assert f"{USER}/3".encode() not in all_bytes(workspace)
    with access.read() as ctx:
        assert get_call(ctx, named.id).given
        assert [get_call(ctx, one.id).conversation_id for one in others] == names


def test_a_conversations_id_alone_erases_no_run_that_may_be_anothers(access, send):
    for name in ("also a tenant's", "shared", "named"):
        ask(access, user=USER, conversation_id=name)
    ask(access, user="other", conversation_id="shared")
    send(
        {"task": "Before signing in", "conversation_id": "also a tenant's"},
        {"task": "After it", "conversation_id": "also a tenant's", "tenant": "acme"},
        {"task": "Either's", "conversation_id": "shared"},
        {"task": "First", "conversation_id": "named"},
        {"task": "Second", "conversation_id": "named", "user": "other"},
    )
    assert forget(access, USER).runs == 0


@pytest.mark.parametrize("link", ["guidance_ids", "conversation_id"])
def test_a_trace_without_its_root_is_found_by_its_guidance(access, link):
    call = ask(access, user=USER, conversation_id="c")
    said = {"guidance_ids": [call.id], "conversation_id": "c"}
    for number in range(3):  # The later ones wait beside the run.
        child = Step(
            id=str(number), parent_id="root", input=f"{SECRET} " * 2000, run_fields={link: said[link]}
        )
        spans_of(access, "t", child)
    assert forget(access, USER).runs == 1
    with access.read() as ctx:
        assert SECRET.encode() not in b"".join(export_runs(ctx))
        assert ctx.session.exec(select(TraceSpanRow)).all() == []


def test_a_trace_whose_root_comes_after_forget_is_erased_then(workspace, access, send):
    began = now() - timedelta(minutes=1)
    child = Step(id="child", parent_id="root", kind="tool", input=SECRET)
    root = Step(id="root", input=SECRET, run_fields={"user": USER, "conversation_id": SECRET})
    spans_of(access, "early", child)
    send({"run_id": "early", "dimension": "tone", "source": "judge", "value": 1, "reason": SECRET})
    with access.write() as ctx:
        cache.keep(ctx, "request", SECRET, ["early"])
    call = ask(access, user=USER)
    forget(access, USER)
    send({"id": "guided", "task": SECRET, "guidance_ids": [call.id], "started_at": began})
    assert "Erased 1 run" in spans_of(access, "early", root).warnings[0]
    send({"id": "queued", "user": USER, "task": SECRET, "started_at": began})
    with access.read() as ctx:
        assert SECRET.encode() not in b"".join([*export_runs(ctx), *export_scores(ctx)])
    finish_forgetting(access)
    assert SECRET.encode() not in all_bytes(workspace)

    send({"id": "back", "user": USER, "task": "I am back"})
    with access.read() as ctx:
        assert [row.id for row in find_rows(ctx, ["early", "queued", "back"]).values() if not row.erased] == [
            "back"
        ]
