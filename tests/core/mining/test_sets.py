import json
import re

import pytest

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.gate.local_trials import LocalServer
from core.gate.remedy_sets import approve_set, reject_set
from core.mining.sets import pruning, stages
from core.mining.sets.model import SetPlan
from core.mining.sets.readouts import RemedySet
from core.monitoring.agenda import agenda
from core.proposals import lifecycle
from core.proposals.model import Target
from core.trials import casesets
from core.trials.cases import Case
from core.trials.store import get_trial
from tests.endpoint import fails
from tests.experiences import ask
from tests.mining import asked_for, correction, mining_model, order_run, questions, stored
from vetloop_sdk import TrialError, attempts
from vetloop_sdk.learning import run_set

PLAN = {"latency_rise": None}
QUEUES = {"refund": "billing", "parcel": "shipping", "login": "accounts", "hello": "general"}
RIGHT = "Send refund to billing."
pytestmark = pytest.mark.sqlite_in_ci


def router(case):
    """It sends all to "general", unless a rule names the ticket's first word. The last such rule wins."""
    rules = re.findall(r"Send (\w+) to (\w+)", attempts.current().guidance(case.text).text)
    return dict(rules).get(case.text.split()[0], "general")


def send_tickets(send, **counts):
    records = []
    for topic, count in counts.items():
        for number in range(count):
            name, right = f"{topic}-{number}", QUEUES[topic] == "general"
            steps = [{"kind": "tool", "name": "slip", "input": "x", "output": topic}]
            records.append(
                {
                    "id": name,
                    "task": f"{topic} number {number}",
                    "output": "general",
                    "outcome": right,
                    "steps": steps,
                }
            )
            records += [] if right else [correction(name, QUEUES[topic])]
    send(*records)


def try_set(access, agent=router, **plan):
    return RemedySet.model_validate(run_set(LocalServer(access), agent, PLAN | plan))


def fates(found):
    return {one.title: (one.fate, one.status) for one in found.members}


def tasks_of(access, trial):
    with access.read() as ctx:
        cases = casesets.load_cases(ctx, get_trial(ctx, trial).cases.key).values()
    return {case.task: case.part for case in cases}


def test_a_set_is_pruned_confirmed_on_unseen_cases_and_approved_as_one(access, send, model):
    advice = {"refund": RIGHT, "parcel": "Greet the customer by name.", "login": "Send hello to accounts."}
    model.default = mining_model(advice, form="always", step=1)
    send_tickets(send, refund=30, parcel=6, login=5, hello=10)
    found = try_set(access)

    assert fates(found) == {
        RIGHT: ("kept", "candidate"),
        advice["parcel"]: ("idle", "rejected"),
        advice["login"]: ("harmful", "rejected"),
    }
    assert (found.verdict, ask(access).text) == ("passed", "")
    chosen_on, unseen = tasks_of(access, found.trials[0]), tasks_of(access, found.confirmation)
    assert set(chosen_on.values()) == {"original", "new", "lookalike", "success"}
    assert chosen_on.keys().isdisjoint(unseen)
    drafted_from = "".join(questions(model, "remedies") + questions(model, "revision"))
    assert [task for task in unseen if f"{task}\n" in drafted_from] == []

    with access.write() as ctx:
        assert found.headline in [item.headline for item in agenda(ctx)]
        [approved] = approve_set(ctx, found.id, release=True, seen=found.stamp).revisions
        with pytest.raises(ConflictError):
            reject_set(ctx, found.id, seen=found.stamp)
    assert (approved.untested, RIGHT in ask(access).text) == (False, True)


@pytest.mark.parametrize("mended", [True, False])
def test_it_is_revised_once_from_what_broke_and_keeps_the_better_text(access, send, model, mended):
    too_wide = f"{RIGHT} Send hello to billing."
    model.default = mining_model(
        too_wide, form="always", revised={too_wide: RIGHT if mended else "Do your best."}
    )
    send_tickets(send, refund=30, hello=6)
    [member] = try_set(access).members
    [asked] = questions(model, "revision")
    assert "THE REMEDIES BROKE THIS CASE" in asked
    assert (member.title, member.revised, member.fate) == (RIGHT if mended else too_wide, mended, "kept")


def test_of_two_remedies_that_do_the_same_one_stays(access, send, model):
    both = "Send refund to billing. Send parcel to shipping."
    advice = {
        "refund": both,
        "parcel": "For lost or late deliveries, remember this: Send parcel to shipping.",
    }
    model.default = mining_model(advice, form="always", relation="different")
    send_tickets(send, refund=12, parcel=8)
    assert [one.title for one in try_set(access).kept] == [both]


def test_a_remedy_whose_gain_the_sample_missed_comes_back_and_a_harmful_one_does_not(
    access, send, model, monkeypatch
):
    monkeypatch.setattr(pruning, "_FIXED", 0)
    advice = {"refund": RIGHT, "parcel": "Send invoice to finance.", "login": "Send hello to accounts."}
    model.default = mining_model(advice, form="always", step=1, relation="different")
    send_tickets(send, refund=12, parcel=6, login=5)
    own = [Case(id=f"i-{n}", task=f"invoice {n}", expected="finance") for n in range(3)]
    with access.write() as ctx:
        casesets.save(ctx, "own", [*own, Case(id="h", task="hello there", expected="general")])
    found = try_set(access, cases="own")
    assert fates(found) == {
        RIGHT: ("kept", "candidate"),
        advice["parcel"]: ("kept", "candidate"),
        advice["login"]: ("harmful", "rejected"),
    }
    assert "the smaller set did worse" in found.members[1].why


def test_trials_that_only_choose_never_make_a_remedy_tested(access, send, model):
    model.default = mining_model(RIGHT, form="always")
    send_tickets(send, refund=3)
    found = try_set(access)
    assert (found.verdict != "passed", [one.title for one in found.kept]) == (True, [RIGHT])
    with access.write() as ctx:
        said = [one.summary for one in history.entries(ctx, history.HistoryFilter())]
        assert any(one.startswith("Trial 1 ended, and only helps to choose") for one in said)
        with pytest.raises(InvalidError, match="reason"):
            approve_set(ctx, found.id)
        assert approve_set(ctx, found.id, "I checked it").revisions[0].untested


def test_it_goes_on_from_where_a_model_or_the_agent_failed(access, send, model):
    reply = mining_model(f"{RIGHT} Send hello to billing.", form="always")
    model.default = lambda request: fails(401) if asked_for(request) == "revision" else reply(request)
    send_tickets(send, refund=12, hello=4)
    with pytest.raises(TrialError, match="ZeroDivision"):
        try_set(access, lambda case: 1 / 0)
    with pytest.raises(Exception, match="key"):
        try_set(access)
    model.default = reply
    found = try_set(access)
    assert (found.id, found.stage, found.error, len(found.trials)) == (1, "done", None, 2)


def test_a_remedy_that_a_person_rejects_meanwhile_leaves_the_set(access, send, model):
    model.default = mining_model({"refund": RIGHT, "parcel": "Send parcel to shipping."}, form="always")
    send_tickets(send, refund=10, parcel=6)
    server = LocalServer(access)
    begun = server.advance_set(server.start_set(PLAN)["id"])
    with access.write() as ctx:
        lifecycle.reject(ctx, Target(begun["members"][1]["id"]))
    assert [one.fate for one in try_set(access).members] == ["kept", "withdrawn"]


def test_a_stopped_set_leaves_its_candidates_and_decides_nothing(access, send, model):
    model.default = mining_model(RIGHT, form="always")
    send_tickets(send, refund=6)
    with access.write() as ctx:
        key = stages.start(ctx, SetPlan())
    stages.advance(access, key)
    with access.write() as ctx:
        stages.cancel(ctx, key)
        found = RemedySet.read(ctx, key)
        assert (found.stage, get_trial(ctx, found.trials[0]).state) == ("cancelled", "cancelled")
        with pytest.raises(ConflictError):
            approve_set(ctx, key, "All the same")
    assert stored(access, found.members[0].id)[0].status == "candidate"


def test_with_nothing_to_try_it_says_so(access, send, model):
    send_tickets(send, hello=3)
    assert try_set(access).headline == "Nothing to approve"


@pytest.mark.only_on("sqlite")
def test_the_command_does_it_unattended(access, send, model, command, tmp_path, monkeypatch):
    model.default = mining_model(RIGHT, form="always")
    send_tickets(send, refund=30)
    (tmp_path / "my_router.py").write_text(f"from {__name__} import router")
    monkeypatch.chdir(tmp_path)
    done = command(
        "learn", "--agent", "my_router:router", "--limit", "latency_rise=off", "--must-pass", "--json"
    )
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (0, "passed")
    assert command("learn", "--agent", "my_router:router", "--estimate").exit_code == 2


def first_trial(access, **plan):
    server = LocalServer(access)
    number = server.advance_set(server.start_set(PLAN | plan)["id"])["trial"]
    with access.read() as ctx:
        trial = get_trial(ctx, number)
        return trial, list(casesets.load_cases(ctx, trial.cases.key).values())


def test_a_task_that_both_passed_and_failed_is_one_case(access, send, model):
    send_tickets(send, refund=10)
    send(*({"task": f"refund number {n}", "output": "finance", "outcome": 1} for n in range(10)))
    assert {case.expected for case in first_trial(access)[1]} == {"billing"}


def test_a_run_that_a_reviewer_failed_never_expects_its_own_output(access, send, model):
    send(*(order_run(n, outcome=1) for n in range(6)))
    send(*({"run_id": f"r-{n}", "dimension": "success", "source": "human", "value": 0} for n in range(6)))
    assert {case.expected for case in first_trial(access)[1]} == {None}


def test_corrections_in_prose_are_no_exact_answers_and_a_begun_set_keeps_its_scoring(access, send, model):
    send(
        *(
            one
            for n in range(6)
            for one in (order_run(n), correction(f"r-{n}", "Only paid orders are valid."))
        )
    )
    assert first_trial(access)[0].design.scoring == "check"
    with pytest.raises(ConflictError, match="under way"):
        first_trial(access, scoring="people")


def test_if_no_failure_comes_to_match_nothing_is_rejected(access, send, model):
    model.default = mining_model("Greet the customer by name.", form="always")
    send_tickets(send, refund=5)
    found = try_set(access)
    assert ([one.status for one in found.members], "--contains" in found.detail) == (["candidate"], True)
