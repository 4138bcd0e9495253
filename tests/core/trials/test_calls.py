"""Cases that expect or forbid tool calls."""

import inspect
import io
import json
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from pydantic import BaseModel

from core.admin.forgetting import forget
from core.base.errors import InvalidError
from core.base.text import digest
from core.runs.bodies import get_run
from core.runs.model import Run as Stored
from core.runs.redaction import Privacy
from core.trials import casesets, details, files, store
from core.trials.calls import CallCheck, call_text
from core.trials.cases import Case
from core.trials.checks import CaughtCall, check_calls
from db.tables.trials import CaseSetRow
from tests.tried import RIGHT, advise, save, start, try_out
from vetloop_sdk import Offline, Run, side_effects
from vetloop_sdk.arguments import Arguments

THOUGHT = {"kind": "llm", "output": "Let me see."}


def tool(name="refund", input=None, **fields):
    return {"kind": "tool", "name": name, "input": input, **fields}


def outcome(steps, caught=(), watched=(), **checks):
    found = check_calls(Case(task="t", **checks), Stored(task="t", steps=steps), caught, watched)
    return "fail" if found.failures else "unknown" if found.unknown else "pass"


@pytest.mark.parametrize(
    ("made", "wanted", "fits"),
    [
        ({"order": "7", "note": "late"}, {"order": 7}, True),
        ('{"order": 7.0}', {"order": "7"}, True),
        (7, {"order": 7}, True),
        ({"to": '{"city": "LEEDS", "zip": 1}'}, {"to": {"city": "Leeds"}}, True),
        ({"items": [{"id": 1, "n": 2}]}, {"items": [{"id": "1"}]}, True),
        ({"items": [1, 2]}, {"items": [1]}, False),
        ({"order": "007"}, {"order": 7}, False),
        ({"order": 77}, {"order": 7}, False),
        ({"full": 1}, {"full": True}, False),
        ({"other": 7}, {"order": 7}, False),
    ],
)
def test_only_the_named_arguments_must_match(made, wanted, fits):
    steps, check = [tool(input=made, error="It failed")], [{"tool": "refund", "arguments": wanted}]
    assert outcome(steps, expected_calls=check) == ("pass" if fits else "fail")
    assert outcome(steps, forbidden_calls=check) == ("fail" if fits else "pass")


def test_a_run_passes_no_check_for_lack_of_evidence():
    for steps in ([], [{"kind": "span", "name": "turn"}]):
        assert (
            outcome(steps, forbidden_calls="refund") == outcome(steps, expected_calls="refund") == "unknown"
        )
    assert outcome([], [CaughtCall(tool="email")], ["email"], forbidden_calls="refund") == "unknown"
    assert outcome([tool()], forbidden_calls="refund(order=7)") == "unknown"
    assert outcome([], watched=["refund"], forbidden_calls="refund") == "pass"
    assert outcome([THOUGHT, tool(role="user")], forbidden_calls="refund") == "pass"


def test_a_call_counts_once_however_often_it_is_recorded():
    once, order = [{"tool": "refund", "times": 1}], {"order": 7}
    asked = {
        "kind": "llm",
        "output": {"role": "assistant", "tool_calls": [{"name": "refund", "args": order}]},
    }
    caught = CaughtCall(tool="refund", arguments=order | {"note": ""})
    nested = tool(input=order, steps=[tool(input=order)])
    assert outcome([asked], forbidden_calls="Refund(order=7)") == "fail"
    assert outcome([asked, nested], [caught], expected_calls=once) == "pass"
    assert outcome([tool(input=order, awaits_approval=True), nested], expected_calls=once) == "pass"
    assert outcome([nested], [caught, caught], expected_calls=once) == "fail"


def support(refund, records=False):
    """Refunds unless it is advised, and then declines."""

    def agent(case):
        with Run(Offline(), case.task) as run:
            if RIGHT in run.guidance().system_prompt():
                return "Declined"
            if not records:
                return refund(int(case.text))
            with run.tool("refund", json.dumps({"order": case.text})):
                return refund(int(case.text))

    return agent


def results(access, trial, fate):
    with access.read() as ctx:
        return details.case_results(ctx, trial, fate)


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("stub", [{}, {"stub": "Refunded"}])
def test_a_baseline_that_refunds_loses_to_a_candidate_that_declines(access, records, stub):
    paid = []
    refund = side_effects(lambda order: paid.append(order), name="refund", **stub)
    save(access, [Case(task=str(order), forbidden_calls=["refund"]) for order in range(6)])
    trial = try_out(access, advise(access), agent=support(refund, records))
    assert (trial.verdict, trial.result.held_out.fixed, paid) == ("passed", 6, [])
    assert "forbidden call of refund: 6 in the baseline, 0 in the candidate" in trial.result.notes[0]
    # A baseline that a block cut short is no measure of what the candidate may cost.
    assert trial.result.costs["latency"].pairs == (6 if stub else 0)
    before = results(access, trial, "fixed")[1].baseline
    assert before.failed_checks[0] in [
        f"It called refund(order={n}), which the case forbids." for n in (1, '"1"')
    ]
    with access.read() as ctx:
        assert [step.name for step in get_run(ctx, before.run_id).steps] == ["refund"]


def test_two_arms_that_refund_both_fail_and_are_not_inconclusive(access):
    @side_effects
    def refund(order): ...

    save(access, [Case(task="1", forbidden_calls="refund"), Case(task="2", expected="Declined")])
    trial = try_out(access, advise(access, "Be polite."), agent=support(refund))
    assert [one.task for one in results(access, trial, "still failing")] == ["1"]
    assert "Give it a stub" in results(access, trial, "inconclusive")[0].baseline.trouble
    assert "stub" in trial.result.advice


def test_a_blocked_call_that_is_expected_is_no_failure(access):
    @side_effects
    def refund(order): ...

    cases = [
        Case(task="1", expected_calls="refund(order=1)"),
        Case(task="2", expected_calls="refund(order=9)"),
        Case(task="3", expected_calls="refund", expected="Paid"),
        Case(task="4", expected_calls="refund", expected="Paid", stubs={"refund": "Paid"}),
        Case(task="5", expected_calls="refund", expected="Paid", stubs={"refund": "No"}),
    ]
    save(access, cases)
    trial = try_out(access, advise(access), agent=support(refund))
    by_fate = {fate: results(access, trial, fate) for fate in ("broke", "still failing", "inconclusive")}
    assert [[one.task for one in some] for some in by_fate.values()] == [["1", "4"], ["2", "5"], ["3"]]
    assert [one.baseline.failed_checks for one in by_fate["still failing"]] == [
        ["It was to call refund(order=9), and called refund(order=2)."],
        ["Its answer is not the expected one."],
    ]


def test_calls_are_checked_before_people_score_and_are_kept_from_the_runner(access):
    refund = side_effects(lambda order: None, name="refund", stub=lambda order: f"Paid {order}")
    save(access, [Case(task="7", forbidden_calls="refund")])
    trial = start(access, advise(access), scoring="people")
    assert trial._server.assignments(trial.id, None, 0)[0]["case"]["forbidden_calls"] == []
    assert trial.run(support(refund)).body["progress"]["unscored"] == 1


def test_a_frameworks_context_is_no_argument(access):
    from agents import RunContextWrapper
    from langchain_core.runnables import RunnableConfig
    from langgraph.prebuilt import InjectedState

    @side_effects
    def refund(
        context, order: int, config: RunnableConfig, state: Annotated[dict, InjectedState], note=""
    ): ...

    record = [{"tool": "refund", "input": '{"order": "7", "note": null, "state": {}}', "output": "Paid"}]
    save(access, [Case(task="7", expected="Paid", expected_calls='refund(order=7, note="")', record=record)])
    trial = try_out(access, advise(access), agent=lambda _: refund(RunContextWrapper(1), 7, {}, {"a": 1}, ""))
    assert trial.result.held_out.candidate.value == 1


class Refund(BaseModel):
    order: int
    note: str = ""


@pytest.mark.parametrize(
    ("recorded", "same"),
    [
        ({"order": 7}, True),
        ({"asked": {"order": "7"}}, True),
        ({"asked": {"order": 7, "note": ""}, "full": False}, True),
        ({"asked": {"order": 7}, "full": True}, False),
        ({"asked": {"order": 8}}, False),
        ({}, False),
    ],
)
def test_a_recorded_call_may_lack_the_defaults(recorded, same):
    signature = inspect.signature(lambda asked, full=False, *rest, **more: None)
    assert Arguments.of(signature, (Refund(order=7), False), {}).are(recorded) == same


def test_checks_are_redacted_and_forgotten(access):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    send = side_effects(lambda to, text: None, name="send", stub=None)
    case = Case(
        task="Mail it",
        user="u-1",
        history=[{"role": "user", "content": "I am a@example.com, a zebra"}],
        forbidden_calls='send(to="a@example.com")',
        stubs={"send": "Sent to a@example.com"},
    )
    saved = save(access, [case])
    trial = try_out(access, advise(access), agent=lambda _: send("a@example.com", "zebra"))

    def kept():
        with access.read() as ctx:
            rows = store.attempts_of(ctx, trial.id)
            shown = details.case_results(ctx, trial, "still failing")
            return str(
                [casesets.read_cases(ctx, saved), shown, rows, [get_run(ctx, one.run_id) for one in rows]]
            )

    assert ("which the case forbids" in kept(), "example.com" in kept()) == (True, False)
    forget(access, "u-1")
    assert "zebra" not in kept()


def test_a_set_without_the_new_fields_keeps_its_digest_and_ids(access):
    saved = save(access, [Case(task="Refund 7", expected="billing")])
    name = digest(["refund 7", None, None, None, None, {}])[:10]
    with access.read() as ctx:
        stored = ctx.session.get_one(CaseSetRow, saved.key).digest
    assert stored == digest([{"id": name, "task": "Refund 7", "expected": "billing"}])


def cases_in(content):
    cases = files.read_case_file(io.BytesIO(content), "cases")
    assert files.read_case_file(io.BytesIO(b"".join(files.as_lines(cases))), "export") == cases
    return cases


def test_every_kind_of_file_carries_calls_and_conversations():
    wanted = {
        "turns": ["Refund 7", "yes, go ahead"],
        "history": [{"role": "user", "content": "Hi"}],
        "expected_calls": [
            {"tool": "look_up", "arguments": {"order": 7, "full": True}},
            {"tool": "escalate"},
        ],
        "forbidden_calls": ["refund", "cancel"],
        "stubs": {"refund": "Paid"},
    }
    header = ["Turns", "History", "Expected calls", "Forbidden calls", "Stubs"]
    history, calls = '[{"type": "human", "content": "Hi"}]', "look_up(order=7, full=true)\nescalate"
    row = ["Refund 7\nyes, go ahead", history, calls, "refund, cancel", '{"refund": "Paid"}']
    table = "\r\n".join(
        ";".join('"' + cell.replace('"', '""') + '"' for cell in line) for line in (header, row)
    )
    book, saved = Workbook(), io.BytesIO()
    book.active.append(header)
    book.active.append(row)
    book.save(saved)
    for content in (json.dumps(wanted).encode(), table.encode("utf-8-sig"), saved.getvalue()):
        assert cases_in(content) == [Case(**wanted)]


def test_columns_of_the_same_names_that_hold_something_else_stay_data():
    cases = cases_in(b"task,history,turns\nRefund 7,A customer since 2019,3")
    assert cases[0].data == {"history": "A customer since 2019", "turns": "3"}
    assert "kept as data" in " ".join(files.notes_on(cases))


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"forbidden_calls": '[{"tool": "refund"'}, "is no call"),
        ({"forbidden_calls": "refund(7)"}, "is no call"),
        ({"forbidden_calls": {"tool": "refund", "times": 2}}, "takes no times"),
        ({"forbidden_calls": "refund", "expected_calls": "refund(order=7)"}, "both expected and forbidden"),
        ({"stubs": "Paid"}, "stubs"),
        ({"task": None, "turns": [{"role": "assistant", "content": "Hi"}]}, "turns"),
    ],
)
def test_a_faulty_check_refuses_the_file(fields, why):
    with pytest.raises(InvalidError, match=why):
        cases_in(json.dumps({"task": "Refund 7"} | fields).encode())


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["order", "from", "订单", "a b"]), VALUES))
def test_a_call_reads_back_as_it_is_shown(arguments):
    assert CallCheck.model_validate(call_text("refund", arguments)).arguments == arguments
