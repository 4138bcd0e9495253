import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from pydantic import BaseModel

from core.trials import details
from core.trials.cases import Case
from tests.tried import RIGHT, advise, read, route, save, start, tickets
from vetloop_sdk import Offline, TrialError, Vetloop, side_effects
from vetloop_sdk.agent import Agent, Contract, FunctionTool

RECORD = [{"tool": "refund", "input": {"order": 7}, "output": "paid"}]


def test_unchanged_async_production_code_runs_over_http(server, project, tmp_path):
    cases = [case.model_dump() for case in tickets(6, 1)]
    with Vetloop(server.url, project, state_dir=tmp_path) as vetloop:

        async def answer(case):
            async with vetloop.run(case.text) as run:
                told = RIGHT in (await run.aguidance()).prompt and "Refund" in case.text
                run.output = "billing" if told else "delivery"
            vetloop.score(run.id, 5, source="customer")

        with pytest.raises(TrialError, match="no case set"):
            vetloop.trial(cases="tickets", code=True)
        vetloop.trial_server._call("case-sets", {"name": "tickets", "cases": cases})
        trial = vetloop.trial(cases="tickets", changes={"prompt": RIGHT})
        status = asyncio.run(trial.arun(answer, workers=3))
        assert (status.verdict, status.gain) == ("passed", pytest.approx(6 / 7))
        assert vetloop.trial(trial.id).run(answer) == status
        assert not list(vetloop.folder.rglob("*.json"))
        assert vetloop.guidance("Refund").prompt == ""


def test_an_outage_is_not_counted_and_the_trial_resumes(access):
    save(access, tickets(8, 0))
    trial, calls = start(access, advise(access)), []

    def flaky(case):
        calls.append(case.expected)
        if 3 < len(calls) <= 8:
            raise ConnectionError("The model is down")
        return route(case)

    with pytest.raises(TrialError, match=r"5 times in a row.*model is down"):
        trial.run(flaky)
    assert trial.run(flaky, workers=2).gain == 1
    assert calls == [None] * (16 + 5)


def test_a_lone_exception_is_a_failure(access):
    save(access, tickets(0, 3))

    def brittle(case):
        return 1 / 0 if case.text == "Parcel 1" else route(case)

    result = start(access, advise(access)).run(brittle).body["result"]
    assert result["held_out"]["candidate"]["value"] == pytest.approx(2 / 3)
    assert "error: 1 in the baseline, 1 in the candidate" in result["notes"][1]


def test_a_marked_function_is_replayed_or_blocked_even_in_a_thread(access):
    paid = []

    @side_effects
    def refund(order, note=""):
        paid.append(order)

    def agent(case):
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(refund, int(case.text))
        return "sorry" if future.exception() else future.result()

    save(access, [Case(task=order, expected="paid", record=RECORD) for order in "78"])
    held_out = start(access, advise(access)).run(agent).body["result"]["held_out"]
    assert (paid, held_out["pairs"], held_out["inconclusive"], held_out["candidate"]["value"]) == (
        [],
        1,
        1,
        1,
    )
    with pytest.raises(TrialError, match="workers=1"):
        start(access, advise(access)).run(side_by_side(agent), workers=2)
    refund(9)
    assert paid == [9]


def test_a_marked_function_is_blocked_between_cases_too(access):
    paid = []
    refund = side_effects(lambda order: paid.append(order))
    save(access, tickets(1, 0))
    with pytest.raises(TrialError, match=r"check raised .*blocked"):
        start(access, advise(access), scoring="check").run(route, check=lambda case, output: refund(7))
    assert paid == []


def test_a_partial_or_a_callable_object_can_be_marked(access):
    paid = []

    def refund(shop, order):
        """Pay an order back."""
        paid.append(order)

    class Cancel:
        async def __call__(self, order):
            paid.append(order)

    bound, cancel = side_effects(partial(refund, "acme")), side_effects(Cancel(), stub="cancelled")
    assert (bound.__name__, bound.__doc__, cancel.__name__) == ("refund", refund.__doc__, "Cancel")

    async def agent(case):
        return f"{bound(7)} {await cancel(7)}"

    save(access, [Case(task="7", expected="paid cancelled", record=RECORD)])
    result = start(access, advise(access)).run(agent).body["result"]
    assert (paid, result["all_held_out"]["candidate"]["value"]) == ([], 1)
    bound(8), asyncio.run(cancel(9))
    assert paid == [8, 9]


def side_by_side(agent):
    barrier = Barrier(2, timeout=5)

    def waiting(case):
        barrier.wait()
        output = agent(case)
        barrier.wait()
        return output

    return waiting


class Order(BaseModel):
    order: int


def test_the_agent_issues_no_real_refund(access, script):
    paid = []

    def agent_for(case):
        moves = [
            {"tool": "refund", "arguments": {"order": case.text}},
            {"tool": "answer", "arguments": {"text": "ok"}},
        ]
        model = script(
            *([{"calls": [move], "score": 1, "reason": "", "ends_stage": False}] for move in moves)
        )
        return Agent(
            model, Offline(), [FunctionTool(Contract("refund", Order, side_effects=True), paid.append)]
        )

    save(access, [Case(task=order, expected="ok", record=RECORD) for order in "78"])
    trial = start(access, advise(access))
    trial.run(agent_for)
    done = read(access, trial)
    with access.read() as ctx:
        [left] = details.case_results(ctx, done, "inconclusive")
    assert (paid, done.result.held_out.candidate.value, done.result.differences) == ([], 1, [])
    assert (left.task, "It was blocked" in left.candidate.trouble) == ("8", True)


def test_arms_that_differ_in_code_run_one_at_a_time(access):
    save(access, tickets(6, 0))
    trial = start(access, code=True)
    with pytest.raises(TrialError, match="own checkout"):
        trial.run(route)
    assert trial.run(lambda case: "delivery", arm="baseline").verdict is None
    assert trial.run(lambda case: "billing", arm="candidate").verdict == "passed"
