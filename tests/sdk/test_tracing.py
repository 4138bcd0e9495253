"""A recorded run and its trace are one run, whichever comes first."""

import asyncio
import json
import random
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest
from opentelemetry import trace
from opentelemetry.propagate import extract, inject
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from core.intake.ingest import ingest
from core.judging.transcript import transcript
from core.runs.bodies import export_runs, get_row, get_run
from core.runs.formats import read_runs
from tests.experiences import ORDERS_TASK, release
from tests.traced import Traced, export, list_ids
from vetloop_sdk import Guidance, Offline, Run, Task

ONE_CALL_USD = 0.00021
REMOTE = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "tracestate": "shop=1"}


@dataclass
class Joining(Offline):
    join_traces: bool = True


@pytest.fixture
def traced(monkeypatch):
    return Traced(monkeypatch)


@pytest.fixture
def backend():
    return Joining(Guidance(id="g-1", version="v2"))


def record(access, *runs):
    with access.write() as ctx:
        return ingest(ctx, read_runs(json.dumps(runs).encode()), "live")


def listed(access):
    with access.read() as ctx:
        return {name: get_run(ctx, name) for name in list_ids(ctx)}


def stored(access, backend, traced):
    assert export(access, *traced.ended()).rejected == record(access, *backend.runs).rejected == []
    return listed(access)


def calls(run):
    return [(step.kind, step.name) for step in run.steps if step.kind != "span"]


AGENTS_CALLS = [("llm", "chat"), ("tool", "refund"), ("llm", "chat")]


@pytest.mark.parametrize("own_id", [None, "工单 7, a=b"])
def test_any_order_and_batching_give_the_same_one_run(workspace, traced, backend, own_id):
    with Run(backend, Task("Refund 7", user="u-9", conversation_id="c-4"), id=own_id) as run:
        run.guidance()
        run.decision("first move", {"refund": 1}, chosen="refund")
        traced.agent("Refund 7")
        run.outcome = False
    parts, found = [*traced.ended(), *backend.runs], []
    for seed in range(6):
        access = workspace.access(f"order-{seed}", "agent")
        for part in random.Random(seed).sample(parts, len(parts)) + parts:
            report = (record if isinstance(part, dict) else export)(access, part)
            assert report.rejected == []
        assert report.duplicates == 1
        found.append(listed(access))
    assert all(one == found[0] for one in found)
    [joined] = found[0].values()
    assert (joined.id, joined.version, joined.guidance_ids) == (run.id, "v2", ["g-1"])
    assert (joined.user, joined.conversation_id, joined.outcome) == ("u-9", "c-4", 0)
    assert (joined.output, joined.model, joined.reading_gap) == ("Refunded.", "gpt-4o-mini", None)
    assert joined.cost_usd == pytest.approx(2 * ONE_CALL_USD)
    assert calls(joined) == [("decision", "first move"), *AGENTS_CALLS]


def test_it_reads_as_the_trace_alone_does(access, traced, backend):
    traced.agent("Refund 7")
    with Run(backend, Task("Refund 7")) as run:
        traced.agent("Refund 7")
    runs = stored(access, backend, traced)
    joined, (alone,) = runs.pop(run.id), runs.values()

    def read(one):
        return [line.split(". ", 1)[-1] for line in transcript(one, 10_000).splitlines()]

    assert read(joined) == read(alone)


def test_a_call_that_is_both_recorded_and_traced_counts_once(access, traced, backend):
    with Run(backend, Task("Refund 7")) as run:
        with run.llm("gpt-4o-mini") as step:
            traced.call([], {"role": "assistant", "content": "Yes."})
            step.input_tokens, step.output_tokens = 1000, 100
        with traced.span("tool", attributes={"tool.name": "look_up"}), run.tool("look_up") as step:
            step.error = "No such order"
        run.tool("refund", {"order": 7}, "paid")
        traced.agent("Refund 7")
    [joined] = stored(access, backend, traced).values()
    assert [name for _, name in calls(joined)] == ["chat", "look_up", "refund", "chat", "chat"]
    assert joined.cost_usd == pytest.approx(3 * ONE_CALL_USD)
    assert 'refund: {"order":7} -> paid' in transcript(joined, 10_000)
    assert record(access, backend.runs[0] | {"task_type": "refund"}).rejected == []
    assert listed(access)[run.id] == joined.model_copy(update={"task_type": "refund"})
    assert "different task" in record(access, backend.runs[0] | {"task": "Other"}).rejected[0].why


def test_an_export_of_a_joined_run_is_imported_whole_and_takes_late_spans(workspace, access, traced, backend):
    with Run(backend, Task("Refund 7")) as run:
        run.tool("look_up")
        traced.agent("Refund 7")
    late, *early = traced.ended()
    export(access, *early), record(access, *backend.runs)
    with access.read() as ctx:
        [line] = export_runs(ctx)
    assert record(access, json.loads(line)).duplicates == 1
    record(other := workspace.access("other", "agent"), json.loads(line))
    export(access, late), export(other, late)
    assert listed(other) == listed(access)


def test_the_first_run_in_a_trace_has_its_id_and_each_run_its_own_spans(access, traced, backend):
    Run(backend, Task("Any earlier run lets the SDK see where traces begin"))
    with pytest.raises(KeyError), traced.span("request") as root, traced.span("handler"):  # noqa: PT012
        traced.call([], {"role": "assistant", "content": "Safe."})
        for text in ("First", "Second"):
            with Run(backend, Task(text)):
                traced.agent(text, f"{text} answer")
        raise KeyError
    runs = {run.task: run for run in stored(access, backend, traced).values()}
    assert runs["First"].id == trace.format_trace_id(root.get_span_context().trace_id)
    assert {task: (run.output, run.error, len(calls(run))) for task, run in runs.items()} == {
        "First": ("First answer", None, 4),
        "Second": ("Second answer", None, 3),
    }


def test_runs_with_their_own_ids_leave_a_batch_job_its_trace(access, traced, backend):
    with traced.span("job"):
        for text in ("First", "Second"):
            with Run(backend, Task(text), id=text):
                traced.agent(text, text)
            traced.call([], {"role": "assistant", "content": "Between tasks."})
    runs = stored(access, backend, traced)
    assert [(runs[text].output, calls(runs[text])) for text in ("First", "Second")] == [
        (text, AGENTS_CALLS) for text in ("First", "Second")
    ]


def test_concurrent_and_nested_runs_keep_apart(access, traced, backend):
    async def turn(text):
        async with Run(backend, Task(text)):
            await asyncio.sleep(0)
            await asyncio.to_thread(traced.agent, text, text)
            with Run(backend, Task(f"{text} inner")):
                traced.agent(text, f"{text} inner")

    async def turns():
        await asyncio.gather(turn("a"), turn("b"))
        with traced.span("request"):
            await asyncio.gather(turn("c"), turn("d"))

    asyncio.run(turns())
    runs = stored(access, backend, traced).values()
    assert [(run.output, calls(run)) for run in runs] == [(run.task, AGENTS_CALLS) for run in runs]
    assert len(runs) == 8


def test_requests_of_one_remote_trace_are_runs_of_their_own_and_take_their_services_along(
    access, traced, backend
):
    for text in ("First", "Second"):
        with traced.span("turn", extract(REMOTE), attributes={"user.id": text}), Run(backend, Task(text)):
            trace.get_current_span().set_attribute("vetloop.outcome", True)
            inject(headers := {})
        with traced.span("another service", extract(headers)):
            traced.agent(text)
    assert headers["tracestate"].endswith(",shop=1")
    runs = stored(access, backend, traced).values()
    assert [(run.user, run.outcome, calls(run)) for run in runs] == [
        (text, 1, AGENTS_CALLS) for text in ("Second", "First")
    ]


@pytest.mark.parametrize("own_id", [None, "t-1"])
def test_a_provider_that_is_not_the_global_one(access, backend, own_id):
    traced = Traced()
    with Run(backend, Task("Refund 7"), id=own_id) as run:
        traced.agent("Refund 7")
    assert {name: (one.output, calls(one)) for name, one in stored(access, backend, traced).items()} == {
        run.id: ("Refunded.", AGENTS_CALLS)
    }


def test_a_crash_that_is_caught_in_the_block_counts_unless_there_is_an_answer(access, traced, backend):
    for answer in (None, "Please try later."):
        with Run(backend, Task("Refund 7")) as run:
            with pytest.raises(KeyError), traced.span("graph", attributes={"input.value": "Refund 7"}):
                raise KeyError("down")
            run.output = answer
    assert [run.error for run in stored(access, backend, traced).values()] == [None, "KeyError: 'down'"]


def test_a_run_whose_spans_are_sampled_out_or_only_plumbing_is_kept(access, backend, monkeypatch):
    for traced in (lambda: Traced(monkeypatch, sampler=ALWAYS_OFF), lambda: Traced(monkeypatch)):
        with (traced := traced()).span("request"), Run(backend, Task("Refund 7")) as run:
            run.output = "Done."
        assert stored(access, backend, traced)[run.id].output == "Done."


def test_a_program_that_seeds_random_keeps_its_numbers_and_its_runs_apart(traced, backend):
    before, drawn = random.getstate(), set()
    for _ in range(2):
        random.seed(1)
        with Run(backend, Task("Alone")):
            drawn.add(random.random())
        with traced.span("task"), Run(backend, Task("In a trace")):
            pass
    random.setstate(before)
    assert drawn == {random.Random(1).random()}
    assert len({run["id"] for run in backend.runs}) == 4


def test_joining_can_be_turned_off(connect, traced):
    with connect(join_traces=False).run("Refund 7"):
        assert not trace.get_current_span().get_span_context().is_valid


@pytest.mark.parametrize("setup", ["sys.modules['opentelemetry'] = None", "import opentelemetry.trace"])
def test_without_opentelemetry_or_without_a_provider(stand_in, setup):
    code = "with Vetloop() as v, v.run('Refund 7') as run: run.guidance(); v.guidance('Refund 7')"
    program = f"import sys; {setup}; from vetloop_sdk import Vetloop\n{code}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert [(run["task"], run["guidance_ids"]) for run in stand_in.stored["runs"]] == [("Refund 7", ["g-1"])]


def test_guidance_outside_a_run_marks_the_trace(access, connect, stand_in, traced):
    vetloop = connect()
    with traced.span("turn"):
        vetloop.guidance(task := Task("Refund 7", tenant="acme"))
        stand_in.guidance["id"] = "g-2"
        asyncio.run(vetloop.aguidance(replace(task, user="u-9")))
        traced.agent("Refund 7")
    stand_in.interfere = lambda route, body: (503, {})
    with traced.span("turn"):
        vetloop.guidance("Refund 8")
    export(access, *traced.ended())
    stale, run = listed(access).values()
    assert (run.guidance_ids, run.tenant, run.user) == (["g-1", "g-2"], "acme", "u-9")
    assert (stale.version, stale.stale_guidance) == ("v2", True)


def test_the_version_is_that_of_the_guidance_unless_the_run_names_one(access, client):
    release(access)
    given = client.post("/guidance", json={"task": ORDERS_TASK}).json()
    traced = Traced(resource=Resource({"service.version": "1.4.2"}))
    for task, said in {"trace": {}, "named trace": {"vetloop.version": "mine"}}.items():
        with traced.span("turn", attributes={"vetloop.guidance_ids": given["id"], **said}):
            traced.agent(task)
    traced.agent("unguided trace")
    for span in traced.ended():
        export(access, span)
    guided = {"guidance_ids": ["unknown", given["id"]]}
    sent = [guided | {"task": "run"}, guided | {"task": "named run", "version": "mine"}]
    assert (record(access, *sent).runs, record(access, *sent).duplicates) == (2, 2)
    with access.read() as ctx:
        versions = {run.task: get_row(ctx, name).version for name, run in listed(access).items()}
    assert given["version"]
    assert versions == dict.fromkeys(["trace", "run"], given["version"]) | {
        "named trace": "mine",
        "named run": "mine",
        "unguided trace": "1.4.2",
    }
