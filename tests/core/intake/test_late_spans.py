"""Spans of a long trace that come in many requests."""

import json
import random
from contextlib import closing
from datetime import timedelta

import pytest
from sqlmodel import func, select

from benchmarks import traffic
from core.admin.backups import back_up, restore
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.intake.conversations import join_ended, set_unit
from core.intake.folding import QUIET_FOR, fold_quiet
from core.intake.ingest import receive
from core.runs import store
from core.runs.bodies import export_runs, get_row, get_run
from core.runs.formats import read_otlp
from core.runs.limits import MAX_STEPS
from core.runs.model import Run, Step
from core.runs.records import Record, Trace
from core.runs.redaction import Privacy
from db.columns import clock_set_to, now
from db.tables.runs import OpenTraceRow, TraceSpanRow
from tests.experiences import ask, release
from tests.stories import search

START = now() - timedelta(hours=2)


def span(number, **fields):
    own = {
        "kind": "tool",
        "name": "look_up",
        "parent_id": "root",
        "output": f"word{number} " + "filling " * 500,
    }
    return Step(**own | {"id": f"s{number}", "started_at": START + timedelta(seconds=number)} | fields)


ROOT = span(0, id="root", kind="span", parent_id=None, input="Find it", output="Found")


def post(access, *spans):
    return receive(access, [Record("test", Trace("t", [*spans]))], 0)


def begin(access, **fields):
    """A trace that is large enough to be open, with two spans waiting."""
    for some in (range(1, 6), [6], [7]):
        post(access, *(span(number, **fields) for number in some))
    assert waiting(access) == 2


def waiting(access):
    with access.read() as ctx:
        return ctx.session.exec(select(func.sum(OpenTraceRow.waiting))).one()


def as_stored(access):
    with access.read() as ctx:
        [line] = export_runs(ctx)
        row = get_row(ctx, json.loads(line)["id"])
        return json.loads(line), row.model_dump(exclude={"key", "project_key"})


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_requests_gives_the_run_that_one_request_gives(workspace, seed):
    chance = random.Random(seed)
    requests = traffic.conversations(1, seed, calls=12, batch=chance.choice([1, 3]))
    records = [record for one in requests for record in read_otlp(one.SerializeToString(), as_json=False)]
    if seed % 3:
        chance.shuffle(records)
    records += chance.sample(records, 3)
    if seed % 2:
        own = Run(
            id=records[0].item.id,
            task="Recorded",
            steps=[Step(kind="decision", name="choose")],
            outcome=1,
            started_at=START,
        )
        records.insert(chance.randrange(len(records)), Record("test", own))
    at_once, in_parts, most_waiting = workspace.access("once", "agent"), workspace.access("parts", "agent"), 0
    receive(at_once, records, 0)
    for record in records:
        assert not receive(in_parts, [record], 0).rejected
        most_waiting = max(most_waiting, waiting(in_parts) or 0)
    assert most_waiting
    assert as_stored(in_parts)[0] == as_stored(at_once)[0]
    with clock_set_to(now() + 2 * QUIET_FOR):
        for one in (at_once, in_parts):
            fold_quiet(one)
    assert as_stored(in_parts) == as_stored(at_once)
    with in_parts.read() as ctx:
        assert (
            ctx.session.exec(select(TraceSpanRow)).all() == ctx.session.exec(select(OpenTraceRow)).all() == []
        )


@pytest.mark.parametrize("root_first", [False, True])
def test_a_span_costs_the_same_however_long_its_trace_is(access, monkeypatch, root_first):
    derived, trace_run = [], store.trace_run
    monkeypatch.setattr(
        store, "trace_run", lambda id, spans: derived.append(len(spans)) or trace_run(id, spans)
    )
    spans = [
        span(number, run_fields={"user": "u", "guidance_ids": [f"g{number}"]}) for number in range(1, 100)
    ]
    for one in [ROOT, *spans] if root_first else [*spans, ROOT]:
        assert post(access, one).runs == 1
    assert sum(derived) < 150
    with access.read() as ctx:
        assert (len(get_run(ctx, "t").steps), get_row(ctx, "t").step_count) == (100, 100)


def test_a_waiting_span_is_read_listed_and_found_at_once(access, client):
    begin(access)
    with access.read() as ctx:
        assert len(get_run(ctx, "t").steps) == 7
    assert [run["step_count"] for run in client.get("/runs", params={"q": "word7"}).json()["items"]] == [7]
    for number in (8, 9):
        post(access, span(number, error="Timed out"))
    assert waiting(access) == 1
    assert client.get("/runs/t").json()["steps"][-1]["id"] == "s9"


def test_a_waiting_span_is_redacted_and_backed_up(access, tmp_path):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    begin(access, input="mail@example.com")
    back_up(access.workspace.settings, backup := tmp_path / "backup.db")
    with closing(Workspace(Settings(home=tmp_path / "new", database_url=None))) as restored:
        restore(restored, backup)
        post(again := restored.access("default", "agent"), ROOT)
        with again.read() as ctx:
            assert [step.input for step in get_run(ctx, "t").steps[1:]] == ["[email]"] * 7
            assert search(ctx, "word7") == ["t"]


@pytest.mark.parametrize("number", [1, 7])
def test_a_span_that_is_sent_again_is_a_duplicate_or_a_conflict(access, number):
    begin(access)
    assert (post(access, span(number)).duplicates, waiting(access)) == (1, 2)
    [fault] = post(access, span(number, output="Something else"), span(8)).rejected
    assert f"different step s{number}" in fault.why
    with access.read() as ctx:
        assert [step.output.split()[0] for step in get_run(ctx, "t").steps] == [
            f"word{at}" for at in range(1, 9)
        ]


def test_a_refused_request_loses_no_waiting_span(access):
    begin(access)
    assert post(access, *(Step(id=f"x{at}", parent_id="root") for at in range(MAX_STEPS))).rejected
    post(access, ROOT)
    with access.read() as ctx:
        assert get_row(ctx, "t").step_count == 8


def test_what_a_late_span_says_of_the_run_counts_at_once(access):
    release(access)
    call = ask(access)
    begin(access)
    said = [{"user": "u"}, {"guidance_ids": [call.id]}, {"outcome": 1.0}, {"outcome": 0.0}, {"outcome": 1.0}]
    for number, fields in enumerate(said, 8):
        post(access, span(number, run_fields=fields))
        assert waiting(access) == 0
    with access.read() as ctx:
        row = get_row(ctx, "t")
        assert (row.user, row.version, get_run(ctx, "t").outcome) == ("u", call.version, 1)


def test_a_conversation_is_not_joined_while_a_turns_spans_come(access):
    with access.write() as ctx:
        set_unit(ctx, "conversation")
    begin(access, run_fields={"conversation_id": "c"})
    assert join_ended(access) == 0
    with clock_set_to(now() + timedelta(hours=1)):
        fold_quiet(access)
        assert join_ended(access) == 1
