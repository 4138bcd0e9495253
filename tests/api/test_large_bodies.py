import gzip
import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from api import runs as routes
from benchmarks import traffic
from core.base.errors import InvalidError
from core.intake import batches, ingest
from core.runs.formats import otlp, values

RUNS = [{"id": f"r{number}", "task": "订单 " * 20, "outcome": 1} for number in range(30)]
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3), max_leaves=6
)


@pytest.fixture
def commits(workspace, monkeypatch):
    """The writes that are committed, with any body over a kilobyte counting as large."""
    for module in (batches, ingest, otlp, values):
        monkeypatch.setattr(module, "BATCH_BYTES", 1000)
    made = []
    event.listen(workspace.database.engine, "commit", made.append)
    return made


def test_a_large_body_is_stored_in_batches_and_reported_as_one(client, commits):
    report = client.post("/runs", json=[*RUNS, {"id": "bad"}, RUNS[0]]).json()
    assert (report["runs"], report["duplicates"], report["rejected"][0]["where"]) == (30, 1, "record 31")
    assert len(commits) > 4


def test_a_large_body_that_breaks_off_stores_nothing(client, commits):
    reply = client.post("/runs", content=json.dumps(RUNS)[:-20])
    assert (reply.json()["code"], commits) == ("invalid_json", [])


def test_a_large_chat_is_still_one_run(client, commits):
    assert client.post("/runs", json=[{"role": "user", "content": "Hello " * 100}] * 4).json()["runs"] == 1


def test_a_large_export_loses_no_span_between_batches(client, commits, monkeypatch):
    monkeypatch.setattr(otlp, "_SPANS_AT_ONCE", 7)
    [request] = traffic.long_trace(60, 0, 60)
    reply = client.post("/traces", content=request.SerializeToString(), headers=traffic.PROTOBUF)
    assert (reply.status_code, reply.content, len(commits) > 4) == (200, b"", True)
    assert [run["step_count"] for run in client.get("/runs").json()["items"]] == [60]


@given(
    st.lists(JSON, max_size=4), st.integers(0, 40), st.sampled_from(["", " ", ",", "]", "x"]), st.booleans()
)
def test_reading_an_array_in_parts_gives_what_reading_it_whole_gives(array, place, stray, indented):
    text = json.dumps(array, indent=1 if indented else None)
    body = (text[:place] + stray + text[place:]).encode()

    def read(large_from):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(values, "BATCH_BYTES", large_from)
            try:
                return [*values.parse_records(body)]
            except InvalidError as error:
                return error.code

    assert read(0) == read(10**6)


@pytest.mark.parametrize("encoding", ["identity", "gzip", "deflate"])
def test_large_bodies_take_turns_and_small_ones_go_on(client, monkeypatch, encoding):
    monkeypatch.setattr("api.bodies.MAX_BYTES_IN_FLIGHT", 3_000_000)
    pack = {"identity": bytes, "gzip": gzip.compress, "deflate": zlib.compress}[encoding]
    large = {"content": pack(b'{"task": "t"}' + b" " * 2_000_000), "headers": {"content-encoding": encoding}}
    entered, go_on, receive = threading.Event(), threading.Event(), routes.receive

    def slowly(*arguments):
        entered.set()
        assert go_on.wait(60)
        return receive(*arguments)

    monkeypatch.setattr(routes, "receive", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/runs", **large)
        assert entered.wait(60)
        second, small = client.post("/runs", **large), client.post("/guidance", json={"task": "t"})
        go_on.set()
    assert (first.result().status_code, second.status_code, small.status_code) == (200, 503, 200)
    assert int(second.headers["retry-after"]) > 0
    assert client.post("/runs", **large).status_code == 200
