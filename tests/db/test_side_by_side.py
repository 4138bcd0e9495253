"""On PostgreSQL, projects write side by side, and ingest beside decisions. Keys then commit in any order."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlmodel import select

from core.admin.forgetting import forget
from core.audits.drawing import draw
from core.audits.ledger import load_ledger
from core.audits.plans import Plan
from core.base import history
from core.base.errors import BusyError
from core.base.workspace import Workspace
from core.intake.ingest import ingest, receive
from core.judging.share import JudgeShare, note_arrivals
from core.runs.model import Run, Score
from core.runs.records import Record
from db import database
from db.columns import now
from db.tables.judging import SettlingRow
from db.tables.runs import CursorRow, RunRow
from db.tables.scoring import ObservationRow
from db.trouble import OutOfTurnError
from tests.experiences import given, release, retire
from tests.writing import elsewhere


def records(*items):
    return [Record("test", (Score if "run_id" in item else Run)(**item)) for item in items]


def store(access, *items):
    return receive(access, records(*items), 0)


@pytest.fixture
def other(workspace, access, monkeypatch):
    """A second project. Both exist, and a write that has to wait gives up soon."""
    for one in (access, second := workspace.access("other", "reviewer-1")):
        store(one, {"id": "first", "task": "t"})
    monkeypatch.setattr(database, "WAIT_FOR_WRITER_S", 0.3)
    return second


@pytest.mark.only_on("postgresql")
def test_another_project_goes_on_while_this_one_takes_turns(access, other):
    with elsewhere(access):
        assert store(other, {"task": "t", "outcome": 1}).runs == 1
        assert release(other)
        for waits in (lambda: release(access), lambda: store(access, {"task": "t"})):
            with pytest.raises(BusyError):
                waits()


@pytest.mark.only_on("postgresql")
def test_a_retirement_goes_on_beside_ingest_and_a_draw_waits_for_it(access, other):
    advice = release(access)
    with elsewhere(access, arrivals=True) as importing:
        ingest(importing, records({"id": "half stored", "task": "t"}), "import")
        retire(access, advice)
        assert given(access) == []
        with pytest.raises(BusyError), access.write() as ctx:
            draw(ctx, Plan())


@pytest.mark.only_on("postgresql")
def test_ingest_needs_no_lock_on_decisions(access, other):
    advice = release(access)
    with (
        closing(Workspace(access.workspace.settings)) as second,
        second.access("default", "reviewer-2").write(),
    ):
        run = {
            "id": "r",
            "task": "t",
            "user": "u",
            "conversation_id": "c",
            "outcome": 1,
            "guidance_ids": [advice],
        }
        report = store(access, run, {"run_id": "r", "dimension": "tone", "source": "judge", "value": 3})
    assert (report.runs, report.scores) == (1, 1)


@pytest.mark.only_on("postgresql")
def test_ingest_never_waits_for_a_decision_while_it_holds_the_arrivals(access, other):
    with pytest.raises(OutOfTurnError), elsewhere(access, arrivals=True) as ctx:
        history.record(ctx, "run", "r", "noted", "Not for ingest to write")
    began = now()
    forget(access, "u")
    report = store(
        access, {"id": "late", "task": "t", "user": "u", "started_at": began}, {"task": "Another's"}
    )
    assert (report.runs, report.duplicates, len(report.warnings)) == (2, 0, 1)


@pytest.mark.only_on("postgresql")
def test_a_brief_write_is_as_brief_about_the_second_lock(access, other, monkeypatch):
    monkeypatch.setattr(database, "WAIT_FOR_WRITER_S", 3600)
    with elsewhere(access, arrivals=True), pytest.raises(BusyError), access.write(wait_s=0.01) as ctx:
        draw(ctx, Plan())


@pytest.mark.only_on("postgresql")
def test_a_cache_notices_a_run_that_commits_after_a_larger_key(access, other):
    store(access, {"run_id": "slow", "dimension": "success", "source": "human", "value": 1})
    with elsewhere(access, arrivals=True) as importing:
        ingest(importing, records({"id": "slow", "task": "t"}), "import")
        store(other, {"id": "quick", "task": "t"})
        with access.read() as ctx:
            assert not load_ledger(ctx, "success").runs
    with access.read() as ctx:
        keys = dict(ctx.session.exec(select(RunRow.id, RunRow.key)).all())
        assert keys["slow"] < keys["quick"]
        assert [*load_ledger(ctx, "success").runs] == ["slow"]


def test_a_cursor_misses_no_run_and_no_key_is_used_twice_under_concurrent_writers(workspace, access):
    with access.write() as ctx:
        JudgeShare.change(ctx, share=1)
        ctx.session.add(CursorRow(project_key=ctx.project_key, purpose=JudgeShare.section, run_key=0))

    def send_some(sender):
        with closing(Workspace(workspace.settings)) as own:
            for number in range(8):
                runs = [
                    {"id": name, "task": "t", "outcome": 1}
                    for name in (f"{sender}-{number}", f"shared-{number}")
                ]
                assert not store(own.access(("default", "new")[sender % 2], "agent"), *runs).rejected

    def advance():
        with access.write() as ctx:
            note_arrivals(ctx, now())

    with ThreadPoolExecutor(4) as pool:
        sending = [pool.submit(send_some, sender) for sender in range(4)]
        while not all(one.done() for one in sending):
            advance()
    assert [one.result() for one in sending] == [None] * 4
    advance()
    with access.read() as ctx:
        own = ctx.session.exec(select(RunRow.key).where(RunRow.project_key == ctx.project_key)).all()
        assert len(own) == 24
        assert sorted(ctx.session.exec(select(SettlingRow.run_key))) == sorted(own)
        assert len(ctx.session.exec(select(ObservationRow.run_key)).all()) == 48
