import pytest
from sqlalchemy import Engine, event

from core.base.errors import UnavailableError
from core.gate import review
from core.guidance import log, retrieval
from core.guidance.explaining import explain
from core.guidance.matching import Task
from core.guidance.misses import explain_misses
from core.guidance.preview import preview
from core.guidance.similarity import Similarity
from core.policies import versions
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from tests.experiences import ORDERS, ORDERS_TASK, ask, given, release, release_settings, retire, write
from tests.tried import save, start

YES = "yes go ahead"
POEM = {"advice": "Rhyme.", "trigger_condition": "A poem about autumn"}
PARCEL = {"advice": "Track it.", "trigger_condition": "My parcel is late"}


def talk(access, *tasks, conversation_id="c", **scope):
    return [given(access, task, conversation_id=conversation_id, **scope) for task in tasks]


def logged(access, reply):
    with access.read() as ctx:
        return log.get_call(ctx, reply.id)


def roll_back(access, label):
    with access.write() as ctx:
        versions.roll_back(ctx, label, "Worse")


def test_advice_is_there_on_the_turn_that_acts_and_is_explained_so(access, send):
    name = release(access, keywords=["orders"])
    assert talk(access, YES, ORDERS_TASK, *[YES] * 12) == [[], *[[name]] * 13]
    assert talk(access, YES, conversation_id="other") == talk(access, YES, conversation_id=None) == [[]]
    reply = ask(access, YES, conversation_id="c")
    assert ORDERS["advice"] in reply.text
    assert logged(access, reply).kept == [log.Given(name, 1)]
    served = [explain(access, Task(task=task, conversation_id="c")).served for task in (YES, ORDERS_TASK)]
    assert [[one.kept for one in each] for each in served] == [[True], [False]]
    send({"id": "r", "task": YES, "guidance_ids": [reply.id]})
    [miss] = explain_misses(access, "r")
    assert (miss.cause, "kept from an earlier turn" in miss.why) == ("delivered", True)


def test_it_outlasts_a_customer_s_signing_in(access):
    shared = release(access)
    talk(access, ORDERS_TASK)
    release_settings(access, top_k=4)
    reply = ask(access, YES, conversation_id="c", tenant="acme")
    assert (reply.version, [one.id for one in reply.experiences]) == ("v1", [shared])


def test_another_tenant_with_the_same_id_gets_neither_its_advice_nor_its_version(access):
    shared, own = release(access), release(access, tenant="acme")
    talk(access, ORDERS_TASK, tenant="acme")
    release_settings(access, top_k=4)
    for _ in range(5):
        for tenant in ("globex", None):
            reply = ask(access, YES, conversation_id="c", tenant=tenant)
            assert (reply.version, reply.experiences) == ("v3", [])
    reply = ask(access, YES, conversation_id="c", tenant="acme")
    assert (reply.version, {one.id for one in reply.experiences}) == ("v2", {shared, own})


@pytest.mark.parametrize("mandatory", [False, True])
def test_who_asks_is_checked_on_each_turn_and_the_subject_only_once(access, mandatory):
    scope = {"user": "u", "stage": "plan", "task_type": "count", "features": {"verified": False}}
    name = release(access, mandatory=mandatory, **scope)
    assert talk(access, ORDERS_TASK, **scope) == [[name]]
    for other in ({"user": "x"}, {"user": None}, {"stage": "answer"}, {"features": {"verified": True}}):
        assert talk(access, YES, YES, YES, **scope | other) == [[]] * 3
    assert talk(access, YES, user="u", stage="plan", task_type="confirmation") == [[name]]


def test_suspending_and_retiring_end_it_at_once(access):
    name = release(access)
    talk(access, ORDERS_TASK)
    with access.write() as ctx:
        lifecycle.suspend(ctx, Target(name), "In doubt")
    assert talk(access, YES) == [[]]
    with access.write() as ctx:
        review.reinstate(ctx, Target(name), "Checked")
    assert talk(access, YES) == [[name]]
    retire(access, name)
    assert talk(access, YES) == [[]]


def test_it_is_the_revision_of_the_conversations_version_and_a_rollback_takes_it_back(access):
    def next_turn(conversation):
        return [(one.id, one.revision) for one in ask(access, YES, conversation_id=conversation).experiences]

    name = release(access)
    talk(access, ORDERS_TASK, conversation_id="old")
    with access.write() as ctx:
        lifecycle.edit(ctx, Target(name), Experience(**ORDERS, limits="Newer"))
        review.approve(ctx, [Target(name)], "Better", release=True)
    poem = release(access, **POEM)
    talk(access, ORDERS_TASK, POEM["trigger_condition"], conversation_id="new")
    assert [next_turn("old"), next_turn("new")] == [[(name, 1)], [(poem, 1), (name, 2)]]
    roll_back(access, "v3")
    roll_back(access, "v2")
    assert next_turn("new") == [(name, 1)]


def test_in_a_full_budget_what_matched_longest_ago_gives_way(access, send):
    orders, poem, parcel = (release(access, limits="x" * 300, **fields) for fields in ({}, POEM, PARCEL))
    release_settings(access, top_k=1, size_budget=900)
    tasks = ORDERS_TASK, POEM["trigger_condition"], PARCEL["trigger_condition"], YES
    assert talk(access, *tasks) == [[orders], [poem, orders], [parcel, poem], [parcel, poem]]
    reply = ask(access, YES, conversation_id="c")
    assert len(reply.text) <= 900
    miss = explain(access, Task(task=YES, conversation_id="c")).near_misses[0]
    assert (miss.id, miss.kept, "size budget" in miss.why_not) == (orders, True, True)
    send({"id": "r", "task": YES, "guidance_ids": [reply.id]})
    assert "no room" in {one.id: one.why for one in explain_misses(access, "r")}[orders]
    assert talk(access, ORDERS_TASK, YES) == [[orders, parcel]] * 2


def test_what_is_withheld_stays_withheld_even_when_a_rollback_changes_the_share(access):
    name = release(access)
    release_settings(access, withheld_share=0.5)

    def sides(task):
        calls = [logged(access, ask(access, task, conversation_id=str(n))) for n in range(8)]
        return [([one.id for one in call.given], [one.id for one in call.withheld]) for call in calls]

    first = sides(ORDERS_TASK)
    assert {str(side) for side in first} == {str(([name], [])), str(([], [name]))}
    assert sides(YES) == first
    roll_back(access, "v2")
    assert sides(YES) == sides(ORDERS_TASK) == first


def test_it_needs_no_embedder(access, monkeypatch):
    def fail(*_):
        raise UnavailableError("The embedder is away.")

    name = release(access)
    talk(access, ORDERS_TASK)
    monkeypatch.setattr(Similarity, "nearest", fail)
    reply = ask(access, YES, conversation_id="c")
    assert ([one.id for one in reply.experiences], "earlier turns" in reply.warning) == ([name], True)


def test_calls_that_run_side_by_side_both_last(access, monkeypatch):
    names = {release(access), release(access, **POEM)}
    withhold = retrieval.withhold

    def overtaken(*arguments):
        monkeypatch.undo()
        talk(access, POEM["trigger_condition"])
        return withhold(*arguments)

    monkeypatch.setattr(retrieval, "withhold", overtaken)
    talk(access, ORDERS_TASK)
    assert set(*talk(access, YES)) == names


def test_a_later_turn_takes_one_more_read_than_a_call_outside_a_conversation(access):
    release(access)
    talk(access, ORDERS_TASK, YES)
    statements, counts = [], []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        for conversation in (None, "c"):
            talk(access, YES, conversation_id=conversation)
            counts.append(sum(one.startswith("SELECT") for one in statements))
            statements.clear()
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert counts[1] == counts[0] + 1


def test_in_a_trial_it_lasts_within_one_arm_and_apart_from_live_calls(access):
    live = release(access, **POEM)
    save(access)
    tried = write(access)
    trial = start(access, tried).id
    talk(access, POEM["trigger_condition"])
    assert talk(access, YES, ORDERS_TASK, YES, trial=trial, arm="candidate") == [[], [tried.id], [tried.id]]
    assert talk(access, YES, trial=trial, arm="baseline") == [[]]
    assert talk(access, YES, trial=trial, arm="candidate", tenant="acme") == [[tried.id]]
    assert talk(access, YES, trial=trial, arm="candidate", conversation_id="next") == [[]]
    same_id = {"trial": trial, "arm": "candidate", "conversation_id": "theirs"}
    assert talk(access, ORDERS_TASK, tenant="acme", **same_id) == [[tried.id]]
    assert talk(access, YES, tenant="globex", **same_id) == [[]]
    assert talk(access, YES) == [[live]]
    call = logged(access, ask(access, YES, conversation_id="c", trial=trial, arm="candidate"))
    assert call.given == call.kept == [log.Given(tried.id, 1)]


def test_the_preview_says_how_many_later_turns_would_have_kept_it(access, send):
    turns = enumerate(["Hello", ORDERS_TASK, YES, "ok thanks"])
    send(*({"task": task, "conversation_id": "c", "started_at": f"2026-01-01T10:0{n}Z"} for n, task in turns))
    assert [(one.task, one.later_turns) for one in preview(access, write(access)).matches] == [
        (ORDERS_TASK, 2)
    ]
