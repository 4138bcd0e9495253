"""Cases that are conversations: running them, and making them from runs."""

import asyncio

import pytest

from core.admin.forgetting import forget
from core.base.errors import InvalidError
from core.intake.conversations import join_ended, set_unit
from core.proposals.model import Evidence
from core.runs.bodies import get_row, get_run
from core.trials import casesets, store
from core.trials.cases import Case
from core.trials.from_runs import RunChoice, cases_from_runs
from core.trials.turns import case_of, turns_around
from tests.experiences import write
from tests.tried import RIGHT, advise, read, save, start, try_out
from vetloop_sdk import Offline, Run
from vetloop_sdk.attempts import current

TURNS = ["I want a refund", "yes go ahead", "ok thanks"]
REFUND = {"kind": "tool", "name": "refund", "input": {"order": 7}, "output": "paid"}


def said(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


def conversation(name="c", outcomes=(1, 0, 1), first=TURNS[0]):
    return [
        {
            "id": f"{name}{n}",
            "conversation_id": name,
            "task": text,
            "output": f"Answer {n}",
            "outcome": outcome,
        }
        | {"started_at": f"2026-01-01T10:0{n}:00Z", "steps": [REFUND] * (n == 1)}
        for n, (text, outcome) in enumerate(zip([first, *TURNS[1:]], outcomes, strict=True))
    ]


def made(access, **choice):
    with access.read() as ctx:
        return cases_from_runs(ctx, RunChoice(**choice))


@pytest.mark.parametrize("waits", [False, True])
def test_the_agent_is_called_once_for_each_turn(access, waits):
    save(access, [Case(history=said("Hi", "Hello"), turns=TURNS[:2], expected="Answer 2")])
    handed = []

    def agent(case):
        handed.append(case)
        case.messages.append("A framework's own")
        with Run(Offline(), case.task) as run:
            run.output = f"Answer {case.turn}"

    async def waiting(case):
        await asyncio.sleep(0)
        return agent(case)

    trial = try_out(access, advise(access), agent=waiting if waits else agent)
    first, second, other, _ = handed
    assert first.new_messages == first.messages == said("Hi", "Hello", TURNS[0])
    assert second.messages == said("Hi", "Hello", TURNS[0], "Answer 1", TURNS[1])
    assert (second.text, second.new_messages) == (TURNS[1], said(TURNS[1]))
    assert first.conversation_id == second.conversation_id != other.conversation_id
    assert trial.result.held_out.candidate.value == 1
    with access.read() as ctx:
        assert "assistant: Answer 1" in get_run(ctx, store.attempts_of(ctx, trial.id)[0].run_id).task


def test_advice_from_an_earlier_turn_is_there_on_the_turn_that_acts(access):
    history = said(TURNS[0], "Shall I?")
    cases = [
        Case(turns=TURNS, expected="advised"),
        Case(task=TURNS[1], history=history, expected="advised"),
        Case(task=TURNS[1], data={"input": [*history, *said(TURNS[1])]}, expected="advised"),
        Case(task=TURNS[1], history=said("Cancel it", "Shall I?"), expected="not advised"),
    ]

    def agent(case):
        with Run(Offline(), case.task) as run:
            return "advised" if RIGHT in run.guidance().system_prompt() else "not advised"

    save(access, cases)
    advice = write(access, advice=RIGHT, keywords=["refund"], examples=[TURNS[0]])
    result = try_out(access, advice, agent=agent).result
    assert (result.reached, result.held_out.fixed, result.all_held_out.candidate.value) == (3, 3, 1)
    assert try_out(access, advice, agent=lambda case: "").result.reached == 0


def test_a_runner_that_knows_no_turns_is_refused(access):
    save(access, [Case(turns=TURNS, forbidden_calls="refund")])
    trial = start(access, advise(access))
    [first, _] = trial._server.assignments(trial.id, None, 0)
    with pytest.raises(InvalidError, match="Upgrade vetloop-sdk"):
        trial._server.submit(trial.id, {"attempt": first["attempt"], "run": {"task": TURNS[0]}})


def test_a_runner_that_knows_no_turns_gets_a_history_as_data(access):
    save(access, [Case(task="yes", history=said(TURNS[0], "Shall I?"), expected="No", data={"shop": 1})])
    trial = start(access, advise(access))
    for one in trial._server.assignments(trial.id, None, 0):
        assert one["case"]["data"] == {"history": said(TURNS[0], "Shall I?"), "shop": 1}
        trial._server.submit(trial.id, {"attempt": one["attempt"], "run": {"task": "yes", "output": "No"}})
    assert values(access, trial) == [1, 1]


def values(access, trial):
    with access.read() as ctx:
        return [one.value for one in store.attempts_of(ctx, trial.id)]


@pytest.mark.parametrize("by_score", [False, True])
@pytest.mark.parametrize(
    ("outcomes", "worst"), [((1, 0.5, 1), 0.5), ((1, 1, "crash"), 0), ((0.5, 1, None), 0.5), ((1, 1, 1), 1)]
)
def test_an_attempt_has_the_outcome_of_its_worst_turn(access, outcomes, worst, by_score):
    save(access, [Case(turns=TURNS), Case(task="Tried twice")])

    def agent(case):
        for outcome in (0, outcomes[case.turn - 1] if case.text in TURNS else 1):
            if outcomes[case.turn - 1] == "crash":
                raise KeyError
            with Run(Offline(), case.task) as run:
                run.outcome = None if by_score else outcome
            if by_score:
                current().score({"source": "environment", "dimension": "success", "value": outcome})

    trial = start(access, advise(access), scoring="check")
    trial.run(agent)
    assert sorted(values(access, trial)) == [worst, worst, 1, 1]


def test_an_earlier_answer_does_not_stand_in_for_a_turn_that_crashed(access):
    save(access, [Case(turns=TURNS[:2], expected="Yes"), Case(task="Other", expected="Yes")])

    def agent(case):
        answer = ["Yes"][case.turn - 1]
        with Run(Offline(), case.task) as run:
            run.output = answer

    trial = try_out(access, advise(access), agent=agent)
    with access.read() as ctx:
        runs = [get_run(ctx, one.run_id) for one in store.attempts_of(ctx, trial.id)]
    assert {(bool(run.error), run.output) for run in runs} == {(True, None), (False, "Yes")}


def test_a_later_turn_has_its_history_and_stays_with_its_conversation(access, send):
    send(*conversation(), *conversation("d", (1, 1, 1), first="Refund my hat"))
    cases = {case.run_id: case for case in made(access)}
    assert cases["c2"].history == said(TURNS[0], "Answer 0", TURNS[1], "Answer 1")
    assert (cases["c0"].history, cases["c1"].record[0].tool, cases["c2"].record) == ([], "refund", [])
    saved = save(access, [*cases.values()])
    assert (saved.parts, saved.tasks) == ({"new": 3, "success": 3}, 2)


def test_a_conversation_gives_its_turns_up_to_the_corrected_one(access, send):
    with access.write() as ctx:
        set_unit(ctx, "conversation")
    unscored = [None] * 3
    customer = {"source": "customer", "value": 0}
    send(
        *conversation("c", unscored),
        *conversation("d", unscored, "Refund my hat"),
        *conversation("e", unscored, "Refund my cap"),
        customer | {"run_id": "c1", "dimension": "correction", "reason": "It is past 30 days"},
        customer | {"run_id": "d2", "dimension": "rating", "reason": "Useless"},
    )
    join_ended(access, at_once=True)
    cases = {case.conversation_id: case for case in made(access, forbidden_calls=["refund"])}
    assert {name: (case.turns[1:], case.expected) for name, case in cases.items()} == {
        "c": (TURNS[1:2], "It is past 30 days"),
        "d": (TURNS[1:], None),
    }
    assert (cases["d"].task, cases["d"].forbidden_calls[0].tool) == ("Refund my hat", "refund")
    assert made(access, run_ids=["e2"])[0].said == ["Refund my cap", *TURNS[1:]]


def test_a_run_that_resumes_after_an_approval_is_part_of_its_turn(access, send):
    asked, resumed, thanked = conversation()
    send(asked, resumed | {"task": ""}, thanked)
    [case] = made(access, only="failed")
    assert (case.said, case.record[0].tool) == ([TURNS[0]], "refund")


def test_a_chat_log_in_one_run_has_turns_too(access, send):
    steps = [{"kind": "message", "role": one["role"], "output": one["content"]} for one in said(*"ABCD")]
    send({"id": "log", "task": "A", "output": "D", "steps": [*steps[:3], REFUND, steps[3]]})
    with access.read() as ctx:
        case = case_of(turns_around(ctx, get_row(ctx, "log")))
    assert (case.history, case.task, case.record[0].tool) == (said("A", "B"), "C", "refund")
    [whole] = made(access, run_ids=["log"])
    assert (whole.said, whole.record) == (["A"], case.record)


def test_a_yes_in_common_with_the_evidence_is_still_held_out(access, send):
    send(*conversation())
    openings = [TURNS[0], "Refund my hat"]
    save(access, [Case(task=TURNS[1], history=said(text, "Shall I?"), expected="No") for text in openings])
    trial = read(access, start(access, advise(access, evidence=[Evidence(run_id="c1")])))
    with access.read() as ctx:
        assert [one.part for one in store.attempts_of(ctx, trial.id)[::2]] == ["original", "new"]


def test_forgetting_reaches_a_history_that_quotes_the_customer(access, send):
    send(conversation()[0] | {"user": "u-1"})
    saved = save(access, [Case(task="yes", history=said(TURNS[0]), conversation_id="c"), Case(task="Other")])
    forget(access, "u-1")
    with access.read() as ctx:
        assert [case.task for case in casesets.read_cases(ctx, saved)] == ["Other"]
