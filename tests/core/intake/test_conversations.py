import io
import json
import random
from datetime import timedelta

import pytest

from core.admin.forgetting import forget
from core.admin.keeping import Retention
from core.admin.retention import trim_all
from core.audits.blindness import hidden_runs, reveal
from core.audits.eligibility import Why
from core.audits.estimate import true_rate
from core.audits.store import open_audits
from core.base.errors import ConflictError
from core.base.rights import Rights
from core.base.workspace import Access
from core.intake import conversations
from core.intake.ingest import import_file, ingest
from core.judging.transcript import transcript
from core.monitoring.trend import success_trend
from core.runs.bodies import export_runs, get_row, get_run
from core.runs.formats import read_otlp
from core.runs.model import Run, Score
from core.runs.records import Record
from core.runs.tree import nodes
from core.runs.units import joined_id
from core.scoring.scores import export_scores
from core.trajectories.conversation_review import review_conversation
from db.columns import clock_set_to, now
from tests import judged
from tests.auditing import draw, label
from tests.spans import export, span
from tests.talks import START, count, listed, rating, talk

FAILED, PASSED = (None, 0, None), (None, None, 1)


def live(access, *items):
    records = [Record("test", (Run if "task" in item else Score)(**item)) for item in items]
    with access.write("send") as ctx:
        return ingest(ctx, records, "live")


def outcome(value, **named):
    return {"dimension": "success", "source": "environment", "value": value} | named


def verdicts(access, unit="conversation"):
    return {name: one.verdict for name, one in listed(access, unit).items()}


def whole(access, name):
    with access.read() as ctx:
        return get_row(ctx, joined_id(name)), get_run(ctx, joined_id(name))


def week(access):
    with access.read() as ctx:
        found = success_trend(ctx).this_week
    return found.value, found.n


def test_a_project_counts_runs_until_it_says_otherwise_and_can_change_back(access, send):
    send(*talk("a", outcomes=(1, 1, 0)), *talk("b", outcomes=(1, 1, 1)))
    send({"id": "lone", "task": "Where is my parcel?", "outcome": 1, "started_at": START})
    assert conversations.join_ended(access) == 0
    assert week(access) == (6 / 7, 7)
    with pytest.raises(ConflictError, match="counts runs"):
        listed(access)

    assert count(access) == 2
    assert verdicts(access) == {"a": "failed", "b": "passed", "lone": "passed"}
    assert week(access) == (2 / 3, 3)
    assert verdicts(access, "run")["a-1"] == "passed"

    count(access, "run")
    assert (week(access), len(listed(access, "run"))) == ((6 / 7, 7), 7)
    assert draw(access)[0].population == 7


def test_a_conversation_reads_as_one_chat_and_is_about_its_first_request(access, send):
    hello = {"id": "hi", "conversation_id": "a", "task": "你好！", "output": "Hello.", "started_at": START}
    send(hello, *talk("a", user="u-1", version="v1"))
    count(access)

    row, run = whole(access, "a")
    assert (row.task, row.turns, row.tool_calls, row.user) == ("I want a refund for order 7", 4, 2, "u-1")
    assert (row.started_at, row.duration_s, row.cost_usd) == (START, 6, pytest.approx(0.03))
    assert [node.step.role or node.step.name for node in nodes(run)] == [
        *("user", "assistant", "user", "look_up", "assistant"),
        *("user", "refund", "assistant", "user", "assistant"),
    ]
    assert list(listed(access, text="welcome refund", tool="look_up", version="v1")) == ["a"]


def test_a_conversation_is_found_by_its_own_id(access, send):
    send(*talk("thread41"), *talk("thread42"))
    count(access)
    assert list(listed(access, text="thread42")) == ["thread42"]


def test_chat_logs_that_repeat_the_earlier_turns_are_joined_without_repeats(access):
    count(access)
    said = [("user", "Refund order 7"), ("assistant", "Sure?"), ("user", "yes"), ("assistant", "Done.")]
    messages = [{"role": role, "content": text} for role, text in said]
    logs = [{"conversation_id": "a", "messages": messages[:length]} for length in (2, 4)]
    import_file(access, io.BytesIO(json.dumps(logs).encode()), "chats.json")

    _, run = whole(access, "a")
    assert [(step.role, step.output) for step in run.steps] == said
    assert run.task == "Refund order 7"


def test_a_model_s_prompt_is_kept_once_and_an_evaluator_s_words_never(access, send):
    def turn(number, *messages):
        prompt = [{"role": "system", "content": "Follow the policy."}, *messages]
        check = {
            "name": "check",
            "output": "It failed.",
            "attributes": {"openinference.span.kind": "EVALUATOR"},
        }
        steps = [
            {"kind": "llm", "name": "model", "input": prompt, "output": talk("a")[number]["output"]},
            check,
        ]
        return talk("a")[number] | {"steps": steps}

    first = {"role": "user", "content": "I want a refund for order 7"}
    send(
        turn(0, first),
        turn(1, first, {"role": "user", "content": "Document: refunds last 30 days."}),
        turn(2, first),
    )
    count(access)

    text = transcript(whole(access, "a")[1], 2000)
    assert (text.count("Follow the policy."), text.count("refunds last 30 days")) == (1, 1)
    assert "It failed." not in text
    assert text.count("You are welcome.") == 1


def test_a_quiet_conversation_ends_and_a_late_turn_joins_it(access):
    count(access, quiet_minutes=10)
    began = now() - timedelta(minutes=4)
    first, second, third = talk("a", start=began, outcomes=(1, None, 0))
    live(access, first, second)
    assert (conversations.join_ended(access), listed(access)) == (0, {})
    with access.read() as ctx:
        assert conversations.standing(ctx).going_on == 1
        assert review_conversation(ctx, "a").going_on

    with clock_set_to(began + timedelta(minutes=13)):
        assert conversations.join_ended(access) == 1
    row, before = whole(access, "a")
    assert verdicts(access) == {"a": "passed"}

    live(access, third)
    assert conversations.join_ended(access, at_once=True) == 1
    again, after = whole(access, "a")
    assert (again.key, again.turns, verdicts(access)) == (row.key, 3, {"a": "failed"})
    assert after.steps[: len(before.steps)] == before.steps


def test_a_wrong_clock_does_not_keep_a_conversation_open(access):
    count(access)
    live(access, *talk("a", start=now() + timedelta(days=400)))
    with clock_set_to(now() + timedelta(minutes=31)):
        assert conversations.join_ended(access) == 1


@pytest.mark.parametrize("name", ["conversation_id", "run_id"])
@pytest.mark.parametrize("first", [True, False])
def test_a_score_of_the_conversation_outranks_those_of_its_turns(access, name, first):
    count(access)
    score, turns = outcome(1, **{name: "a"}), talk("a", outcomes=FAILED)
    for items in ([score], turns) if first else (turns, [score]):
        live(access, *items)
        conversations.join_ended(access)

    assert verdicts(access) == {"a": "passed"}
    assert live(access, score).duplicates == 1


def test_a_project_that_counts_runs_shows_a_conversation_s_score_and_says_that_it_does_not_count(
    access, send
):
    send(*talk("a"))
    report = live(access, outcome(0, conversation_id="a"))
    assert (report.scores, report.warnings) == (1, [conversations.UNCOUNTED])
    with access.read() as ctx:
        assert [one.value for one in review_conversation(ctx, "a").scores] == [0]
    count(access)
    assert verdicts(access) == {"a": "failed"}


@pytest.mark.parametrize(
    "content",
    [
        "Conversation ID,Dimension,Source,Value\na,success,human,fail\n",
        "run_id,conversation_id,dimension,source,value\n,a,success,human,0\nb-1,b,success,human,0\n",
        '{"id": "s", "sessionId": "a", "name": "success", "value": 0, "source": "ANNOTATION",'
        ' "authorUserId": "u", "dataType": "NUMERIC"}',
    ],
    ids=["table", "table with both columns", "Langfuse"],
)
def test_a_file_of_scores_may_name_conversations(access, send, content):
    send(*talk("a"), *talk("b"))
    count(access)
    report = import_file(access, io.BytesIO(content.encode()), "scores")
    assert (report.rejected, report.skipped) == ([], [])
    assert verdicts(access) == {"a": "failed", "b": "unscored"}


def test_an_export_holds_the_turns_and_gives_the_same_conversations_again(access, send):
    send(*talk("a"), *talk("b", outcomes=PASSED))
    count(access)
    live(access, outcome(0, conversation_id="a"))
    with access.read() as ctx:
        runs, scores = b"".join(export_runs(ctx)), b"".join(export_scores(ctx))
    copy = access.workspace.access("copy", access.actor)
    count(copy)
    report = import_file(copy, io.BytesIO(runs + scores), "export.jsonl")

    assert (report.runs, report.rejected) == (6, [])
    assert verdicts(copy) == verdicts(access) == {"a": "failed", "b": "passed"}
    [refused] = live(access, {"id": joined_id("a"), "task": "Mine now"}).rejected
    assert "send its turns" in refused.why


def test_an_audit_draws_conversations_and_hides_their_turns_scores(access, send):
    send(*talk("a", outcomes=FAILED), *talk("b", outcomes=PASSED), rating("a-3", 0, "Wrong refund"))
    count(access)
    audit, items = draw(access)
    assert (audit.unit, {item.run_id for item in items}) == ("conversation", set(map(joined_id, "ab")))
    assert set(verdicts(access, "run").values()) == {"hidden"}
    assert listed(access, feedback="bad") == listed(access, "run", feedback="bad") == {}
    with access.write() as ctx:
        assert [turn.feedback for turn in review_conversation(ctx, "a").turns] == [[], [], []]
        reveal(ctx, "b-2")
        assert hidden_runs(ctx, ["a-1", "b-1", joined_id("b")]) == {"a-1"}


def test_labels_of_runs_say_nothing_about_conversations(access, send):
    send(*talk("a"), *talk("b"), {"id": "lone", "task": "Hello", "started_at": START})
    for item in draw(access)[1]:
        label(access, item, 1)
    with access.read() as ctx:
        assert true_rate(ctx).labels == 7
    count(access)
    for item in draw(access)[1]:
        label(access, item, int(item.run_id == "lone"))

    with access.read() as ctx:
        rate = true_rate(ctx)
    assert (rate.labels, rate.coverage.runs, rate.passing.corrected.value) == (3, 3, pytest.approx(1 / 3))
    assert [(one.count, one.why) for one in rate.left_out] == [(7, Why.OF_RUNS)]


def test_the_judge_reads_each_conversation_whole_and_no_turn_alone(access, send, endpoint):
    send(*talk("a"), *talk("b", version="v2"))
    count(access)
    judged.set_up(access, endpoint)
    assert judged.judge(access).done == 2

    assert all(said in endpoint.requests[0].text for said in ("order 7", "yes go ahead", "ok thanks"))
    assert {one.conversation_id for one in judged.judge_scores(access, *map(joined_id, "ab"))} == {"a", "b"}
    assert judged.judge_scores(access, "a-1", "a-3") == []


def test_tenants_that_use_one_id_are_never_joined(access, send):
    first, second, third = talk("a", outcomes=(1, 1, 0))
    send(first | {"tenant": "acme"}, second, third | {"tenant": "globex", "task": "Our secret"})
    count(access)

    row, run = whole(access, "a")
    assert (row.tenant, row.turns, "secret" in run.model_dump_json()) == ("acme", 2, False)
    assert verdicts(access) == {"a": "passed", "a-3": "failed"}


def test_a_tenant_s_key_scores_only_its_own_conversations(access, send):
    send(*talk("theirs", tenant="globex"))
    key = Access(access.workspace, access.project, "key:acme", Rights.of_key(["send"], "acme"))
    scores = [outcome(0, conversation_id=name) for name in ("own", "theirs", "unknown")]
    report = live(key, *scores, *talk("own"))
    assert (report.scores, len(report.rejected)) == (1, 2)


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("unit", ["run", "conversation"])
def test_forgetting_a_customer_erases_their_conversation_and_its_id(access, send, unit):
    first, second, third = talk("lee@example.com", outcomes=FAILED)
    turns = [first | {"user": "someone else"}, second | {"user": "lee", "task": "zebra crossing"}, third]
    send(*(turn | {"id": f"r{place}"} for place, turn in enumerate(turns)))
    count(access, unit)
    live(access, outcome(0, conversation_id="lee@example.com", reason="zebra again"))
    before = week(access)

    assert forget(access, "lee").runs == 2
    assert week(access) == before
    stored = b"".join(path.read_bytes() for path in access.workspace.home.glob("vetloop.db*"))
    assert b"zebra" not in stored
    with access.read() as ctx:
        assert b"example.com" not in b"".join(export_scores(ctx))
    count(access, "run"), count(access)
    assert listed(access, text="zebra") == {}


@pytest.mark.parametrize(
    ("user", "left"), [("lee", {"b-1", "b-2", "b-3"}), ("kim", {"a", "a-1", "a-2", "a-3"})]
)
def test_forgetting_a_customer_spares_another_tenant_s_conversation_of_the_same_id(access, send, user, left):
    for name, tenant, customer, day in (("a", "acme", "lee", 0), ("b", "globex", "kim", 1)):
        first, *later = talk(name, conversation_id="a", tenant=tenant, start=START + timedelta(days=day))
        send(first | {"user": customer}, *later)
    count(access)
    live(access, outcome(0, conversation_id="a", reason="Too old"))

    assert forget(access, user).runs == 3
    both = listed(access) | listed(access, "run")
    assert {name for name, one in both.items() if not one.row.erased} == left
    with access.read() as ctx:
        assert (b"Too old" in b"".join(export_scores(ctx))) == (user == "kim")


@pytest.mark.parametrize(
    ("unit", "name", "late"),
    [("run", "conversation_id", True), ("run", "run_id", False), ("conversation", "run_id", True)],
)
def test_no_score_keeps_the_id_of_a_forgotten_conversation(access, send, unit, name, late):
    send(*(turn | {"id": turn["id"][-1]} for turn in talk("lee@example.com", user="lee")))
    count(access, unit)
    steps = [
        lambda: live(access, outcome(0, reason="zebra", **{name: "lee@example.com"})),
        lambda: forget(access, "lee"),
    ]
    for step in reversed(steps) if late else steps:
        step()

    with access.read() as ctx:
        [line] = export_scores(ctx)
    assert b"example.com" not in line
    assert b"zebra" not in line


@pytest.mark.parametrize("meanwhile", ["run", "conversation"])
def test_a_turn_that_a_late_span_moves_is_counted_once(access, meanwhile):
    def arrive(one):
        with access.write("send") as ctx:
            ingest(ctx, read_otlp(json.dumps(export(one)).encode(), as_json=True), "live")
        conversations.join_ended(access, at_once=True)

    count(access)
    arrive(span(2, {"session.id": "thread", "input.value": "zebra"}, parent=1))
    live(access, outcome(0, conversation_id="thread"))
    assert verdicts(access) == {"thread": "failed"}
    count(access, meanwhile)
    arrive(span(1, {"session.id": "chat", "input.value": "Refund order 7"}))
    count(access)

    assert verdicts(access) == {"chat": "unscored"}
    assert (whole(access, "thread")[1].steps, draw(access)[0].population) == ([], 1)


def test_the_unit_changes_only_while_no_audit_is_under_way(access, send):
    send(*talk("a"), *talk("b"))
    draw(access)
    count(access)
    with access.read() as ctx:
        assert open_audits(ctx) == []

    label(access, draw(access)[1][0], 1)
    with pytest.raises(ConflictError, match="Finish or close it"):
        count(access, "run")
    assert len(listed(access)) == 2


def test_retention_trims_a_conversation_with_its_turns_unless_one_is_needed(access, send):
    send(*talk("a"), *talk("b"))
    count(access)
    live(access, outcome(0, conversation_id="b", source="human"))
    with access.write() as ctx:
        Retention.change(ctx, days=14)
    trim_all(access)

    both = listed(access) | listed(access, "run")
    assert {name for name, one in both.items() if one.row.trimmed} == {"a", "a-1", "a-2"}


def test_a_very_long_conversation_says_what_its_record_leaves_out(access, send):
    send(*(turn | {"id": f"{n}-{turn['id']}"} for n in range(40) for turn in talk("a")))
    count(access)
    row, run = whole(access, "a")
    assert (row.turns, row.duration_s, run.reading_gap) == (
        120,
        240,
        "20 turns after the first are left out.",
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_arrivals_joins_and_changes_of_unit_changes_no_figure(access, seed):
    chance = random.Random(seed)
    turns = [turn for name in "abcd" for turn in talk(name)] + [
        {"id": "lone", "task": "Hi", "started_at": START}
    ]
    of_turns = {turn["id"]: chance.randint(0, 1) for turn in chance.sample(turns, 8)}
    own = {name: chance.randint(0, 1) for name in chance.sample("abcd", 1)}
    events = [*turns, *(outcome(value, run_id=name) for name, value in of_turns.items())]
    events += [outcome(value, conversation_id=name) for name, value in own.items()]
    events += ["run", "conversation", "conversation", "join", "join"]
    chance.shuffle(events)
    for event in [*events, "conversation"]:
        if isinstance(event, dict):
            assert live(access, event).rejected == []
        elif event == "join":
            conversations.join_ended(access)
        else:
            count(access, event)

    worst = {
        name: min((value for turn, value in of_turns.items() if turn.split("-")[0] == name), default=None)
        for name in [*"abcd", "lone"]
    }
    assert {name: one.value for name, one in listed(access).items()} == worst | own
    assert {
        name: one.value for name, one in listed(access, "run").items() if one.value is not None
    } == of_turns
