"""A run in a generator has its own spans, and none of its reader's."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import copy_context

import pytest
from opentelemetry import trace
from starlette.concurrency import iterate_in_threadpool

from tests.traced import Traced
from vetloop_sdk import Offline, Run, Task, streaming


class Agent:
    """Its spans are named for the run that they should belong to."""

    def __init__(self, traced):
        self.traced, self.backend = traced, Offline()
        self.backend.join_traces = True

    def run(self, name):
        return Run(self.backend, Task(name))

    def work(self, name):
        with self.traced.span(name):
            pass

    def stream(self, name):
        with self.run(name):
            for number in (1, 2):
                self.work(f"{name}{number}")
                yield number

    async def astream(self, name):
        async with self.run(name):
            for number in (1, 2):
                await asyncio.sleep(0)
                self.work(f"{name}{number}")
                yield number

    def steps(self):
        found = {run["id"]: (run["task"], []) for run in self.backend.runs}
        for span in self.traced.ended():
            owner = span.context.trace_state.get("vetloop") or trace.format_trace_id(span.context.trace_id)
            if owner in found and span.name != "vetloop.run":
                found[owner][1].append(span.name)
        return {task: " ".join(names) for task, names in found.values()}


@pytest.fixture
def agent(monkeypatch, caplog):
    yield Agent(Traced(monkeypatch))
    assert caplog.get_records("call") == []
    assert not trace.get_current_span().get_span_context().is_valid


BOTH = {"a": "a1 a2", "b": "b1 b2"}


def read_in_turn(agent, *streams):
    async def read():
        for _ in range(3):
            for stream in streams:
                await anext(stream, None)
                agent.work("reader")

    asyncio.run(read())


def test_interleaved_generators_keep_apart(agent):
    streams = agent.stream("a"), agent.stream("b")
    for turn in range(3):
        for stream in streams:
            next(stream, None)
            agent.work("reader")
        if turn == 0:
            with agent.run("c"):
                agent.work("c1")
    assert agent.steps() == BOTH | {"c": "c1"}


def test_interleaved_async_generators_keep_apart(agent):
    read_in_turn(agent, agent.astream("a"), agent.astream("b"))
    assert agent.steps() == BOTH


def test_starlettes_thread_pool(agent):
    stream = streaming(agent.stream)
    read_in_turn(agent, *(iterate_in_threadpool(stream(name)) for name in "ab"))
    assert agent.steps() == BOTH


def test_generators_that_change_threads(agent):
    a, b = agent.stream("a"), agent.stream("b")
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for pool, stream in [(one, a), (other, b), *[(other, a), (one, b)] * 2]:
            pool.submit(next, stream, None).result()
            pool.submit(agent.work, "reader").result()
    assert agent.steps() == BOTH


@pytest.mark.parametrize("marked", [False, True])
def test_a_stream_that_is_closed_elsewhere_leaves_nothing_behind(agent, marked):
    next(stream := (streaming(agent.stream) if marked else agent.stream)("a"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stream.close).result()
    copy_context().run(agent.work, "reader")
    with agent.traced.span("request"), agent.run("b"):
        agent.work("b1")
    assert agent.steps() == {"a": "a1", "b": "b1 request"}


def test_the_tasks_and_runs_that_a_stream_starts(agent):
    async def stream(name, inner=None):
        async with agent.run(name):
            yield
            await asyncio.to_thread(agent.work, f"{name}1")
            async for _ in inner or agent.astream("c"):
                agent.work(name)

    read_in_turn(agent, stream("a", stream("b")))
    assert agent.steps() == {"a": "a1 a", "b": "b1 b b", "c": "c1 c2"}


def test_a_marked_stream_keeps_a_span_open_from_task_to_task(agent):
    @streaming
    async def stream(name):
        async with agent.run(name):
            with agent.traced.span(name):
                while True:
                    await asyncio.to_thread(agent.work, f"{name}{(yield)}")

    async def read():
        streams = stream("a"), stream("b")
        for sent in (None, 1, 2):
            await asyncio.gather(*(one.asend(sent) for one in streams))
        await asyncio.gather(*(one.aclose() for one in streams))

    asyncio.run(read())
    assert agent.steps() == {"a": "a1 a2 a", "b": "b1 b2 b"}
    with pytest.raises(TypeError, match="function that yields"):
        streaming(read)


def test_a_context_manager_is_no_stream(agent):
    @contextmanager
    def turn(name):
        with agent.run(name):
            yield

    @asynccontextmanager
    async def async_turn(name):
        async with agent.run(name):
            yield

    async def stream():
        async with async_turn("b"):
            yield
            agent.work("b1")

    with turn("a"):
        agent.work("a1")
    read_in_turn(agent, stream())
    manager = turn("c")
    copy_context().run(manager.__enter__), copy_context().run(manager.__exit__, None, None, None)
    assert agent.steps() == {"a": "a1", "b": "b1", "c": ""}
