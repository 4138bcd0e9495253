import asyncio
import json
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.runs.model import Run as StoredRun
from vetloop_sdk import Offline, Run, Task, Vetloop


def sent(client, stand_in, kind="runs"):
    assert client.flush(30)
    return stand_in.stored[kind]


def test_a_run_carries_its_guidance_steps_and_outcome(connect, stand_in):
    client = connect(project="订单 agent", api_key="secret")
    with client.run("How many?", task_type="count", tenant="acme", user=7) as run:
        guidance = run.guidance("plan")
        run.decision("first", {"read": 0.9, "query": 0.4}, chosen="read")
        with run.step("span", "stage"), run.tool("read", {"metric": "valid"}) as step:
            step.output = "paid only"
        run.decision("second", {"query\nit": 0.8}, chosen="query\nit")
        run.output, run.outcome = "4", True

    [stored] = sent(client, stand_in)
    assert guidance.system_prompt("unused") == "Be exact.\n\n- Read the definition."
    asked = {"task": "How many?", "task_type": "count", "tenant": "acme", "user": "7", "stage": "plan"}
    assert stand_in.requests[0]["body"] == asked | {"run_id": run.id}
    assert {(r["project"], r["key"]) for r in stand_in.requests} == {("订单 agent", "Bearer secret")}
    assert [stored[key] for key in ("id", "version", "guidance_ids", "outcome")] == [run.id, "v2", ["g-1"], 1]
    first, stage, tool, second = stored["steps"]
    assert [candidate["chosen"] for candidate in first["candidates"]] == [True, False]
    assert (tool["parent_id"], tool["output"]) == (stage["id"], "paid only")
    assert second["candidates"] == [{"state": "read", "action": "query it", "score": 0.8, "chosen": True}]


def test_concurrent_tasks_nest_under_their_own_steps(connect, stand_in):
    client = connect()

    async def branch(run, name):
        with run.step("span", name):
            await asyncio.sleep(0)
            run.tool(f"in {name}")

    async def agent():
        async with client.run("both") as run:
            assert (await run.aguidance()).experiences[0].id == "e-1"
            await asyncio.gather(branch(run, "a"), branch(run, "b"))

    asyncio.run(agent())
    steps = {step["name"]: step for step in sent(client, stand_in)[0]["steps"]}
    assert [steps[f"in {name}"]["parent_id"] for name in "ab"] == [steps[name]["id"] for name in "ab"]


def test_an_exception_is_recorded_and_raised_again(connect, stand_in):
    client = connect()
    with pytest.raises(KeyError), client.run("fails") as run, run.tool("lookup"):
        raise KeyError("order")
    [stored] = sent(client, stand_in)
    assert stored["error"] == stored["steps"][0]["error"] == "KeyError: 'order'"
    assert "outcome" not in stored


def test_values_with_no_json_form_are_still_recorded(connect, stand_in):
    @dataclass
    class Point:
        x: float

    class Hostile:
        def __repr__(self):
            raise RuntimeError

    loop = []
    loop.append(loop)
    client = connect()
    with client.run("odd \ud83d") as run:
        odd = [float("nan"), Point(1.5), Hostile(), loop, {(1, 2): b"abc"}, np.arange(2), date(2026, 1, 2)]
        run.tool("t", odd, Decimal("1.10")).input_tokens = "many"
        run.decision("d", {"a": float("inf")})
        run.decision("broken", 5)
        run.outcome, run.cost_usd = float("nan"), -1

    [stored] = sent(client, stand_in)
    assert stored["task"] == "odd ?"
    assert stored["steps"][0]["input"] == [
        *["nan", {"x": 1.5}, "<unreadable Hostile>", ["<circular reference>"]],
        *[{"(1, 2)": "<3 bytes>"}, [0, 1], "2026-01-02"],
    ]
    assert stored["steps"][0]["output"] == "1.10"
    assert not {"outcome", "cost_usd"} & stored.keys()


anything = st.recursive(
    st.none() | st.floats() | st.integers() | st.text() | st.binary() | st.datetimes() | st.decimals(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=8,
)


@given(anything)
def test_any_value_anywhere_gives_a_valid_run(value):
    backend = Offline()
    with Run(backend, Task(value)) as run:
        with run.tool(value, value, value) as step:
            step.reasoning = step.output_tokens = value
        run.output = run.outcome = run.cost_usd = value
    assert len(StoredRun.model_validate_json(backend.json_lines()).steps) == 1


def test_input_is_kept_as_it_was_at_the_call():
    backend, messages = Offline(), ["hello"]
    with Run(backend, Task("chat")) as run:
        run.llm("model", messages)
        messages.append("later")
    assert backend.runs[0]["steps"][0]["input"] == ["hello"]


def test_scores_and_corrections_get_ids_of_their_own(connect, stand_in):
    client = connect()
    client.score("r-1", True)
    client.score("r-1", True)
    client.correct("r-1", "应该是 4", user="u-9")
    first, second, correction = sent(client, stand_in, "scores")
    assert first["id"] != second["id"]
    expected = {"source": "customer", "dimension": "correction", "value": 0, "reason": "应该是 4"}
    assert correction.items() >= expected.items()


def test_an_absent_server_leaves_the_last_prompt_and_no_experiences(connect, stand_in):
    stand_in.guidance["tools"] = ["run_sql"]
    assert not connect().guidance("task").stale
    stand_in.interfere = lambda route, body: (503, {"detail": "Starting."})

    restarted = connect().guidance("task")
    assert (restarted.stale, restarted.version, restarted.tools) == (True, "v2", ("run_sql",))
    assert (restarted.id, restarted.experiences, restarted.cases) == (None, (), ())
    assert restarted.system_prompt() == "Be exact."
    assert connect(project="another").guidance("task").system_prompt("built in") == "built in"


def test_the_server_is_told_how_long_it_has_and_what_it_left_out_is_logged_once(connect, stand_in, caplog):
    stand_in.guidance["warning"] = "Only mandatory experiences are served."
    client = connect(guidance_timeout=10)
    assert [client.guidance("task").stale for _ in range(2)] == [False, False]
    assert stand_in.requests[0]["query"] == "wait_s=6.000"
    assert caplog.text.count("Only mandatory") == 1


def test_guidance_does_not_wait_for_a_server_that_hangs(connect, stand_in):
    release = threading.Event()
    stand_in.interfere = lambda route, body: release.wait() and None
    client = connect(guidance_timeout=0.05)
    assert client.guidance("task").stale
    assert asyncio.run(client.aguidance("task")).stale
    release.set()


def test_the_deadline_covers_a_reply_that_trickles(connect, stand_in):
    stand_in.drip_s = 0.01
    assert connect(guidance_timeout=0.2).guidance("task").stale
    stand_in.drip_s = 0


def test_a_folder_that_cannot_be_written_is_logged_and_not_raised(connect, tmp_path, caplog):
    (tmp_path / "file").touch()
    client = connect(state_dir=tmp_path / "file")
    with client.run("task") as run:
        assert run.guidance().prompt == "Be exact."
    assert "A record is lost" in caplog.text


def test_a_url_without_a_scheme_is_refused_at_once():
    with pytest.raises(ValueError, match="must look like"):
        Vetloop("localhost:8501")


def test_the_recorder_imports_without_the_agent_extra():
    code = "import sys, vetloop_sdk; assert not {'openai', 'pydantic', 'core'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_real_server_guides_and_refuses_as_the_stand_in_does(connect, server, project):
    advice = "Read the definition of valid orders before you count them."
    with server.client(project) as api:
        experience = {"advice": advice, "trigger_condition": "How many valid orders", "task_type": "count"}
        made = api.post("/experiences", json=experience).json()
        api.post(f"/experiences/{made['id']}/approve", json={"reason": "Tried.", "release": True})
    client = connect(server.url, project, guidance_timeout=60)
    with client.run("How many valid orders today?", task_type="count") as run:
        guidance = run.guidance("plan")
    client.record({"task": "bad", "outcome": 7})

    assert (guidance.stale, [each.advice for each in guidance.experiences]) == (False, [advice])
    assert client.flush(60)
    [refused] = client.refused()
    assert "outcome" in refused.with_suffix(".txt").read_text()
    stored = json.loads(server.run("export", "runs", "--project", project).stdout)
    assert (stored["version"], stored["guidance_ids"]) == (guidance.version, [guidance.id])


def test_waiting_records_follow_a_rotated_key_but_not_another_tenants(connect):
    old, rotated, other = (connect(api_key=key).folder for key in ("vl_a_1", "vl_a_2", "vl_b_1"))
    assert old == rotated != other


@pytest.mark.only_on("sqlite")
def test_a_score_that_counts_in_nothing_is_logged(server, project, tmp_path, caplog):
    with Vetloop(server.url, project, state_dir=tmp_path) as agent:
        agent.score("r", 100)
        assert agent.flush(60)
    assert "off the scale of success" in caplog.text


def test_ratings_and_scores_of_a_conversation(connect, stand_in):
    client = connect()
    client.rate("r-1", False, comment="太慢了", user="u-9")
    client.rate(conversation_id="c-4", value=True)
    client.correct(conversation_id="c-4", text="Offer an exchange.")
    client.score(conversation_id="c-4", value=0.5)
    client.rate(value=True)
    client.rate("r-1")
    assert client.flush()
    names = ("run_id", "conversation_id", "source", "dimension", "value", "reason", "rater")
    assert [tuple(map(score.get, names)) for score in stand_in.stored["scores"]] == [
        ("r-1", None, "customer", "rating", 0, "太慢了", "u-9"),
        (None, "c-4", "customer", "rating", 1, None, ""),
        (None, "c-4", "customer", "correction", 0, "Offer an exchange.", ""),
        (None, "c-4", "environment", "success", 0.5, None, ""),
    ]
    assert len(client.refused()) == 2
