"""Guidance waits for no writer. Each test holds a write open, so a call that waited would fail."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import event
from sqlmodel import func, select, text

from core.admin.backups import back_up, restore
from core.admin.forgetting import forget
from core.base.errors import BusyError
from core.base.postponing import postponed_writes
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.guidance import log
from core.llm.budget import Budget, spent_today
from core.llm.embedder import choose_embedder
from core.runs.bodies import get_row
from core.runs.features import TaskFeatures
from db import database
from db.tables.guidance import GuidanceRow, VectorRow
from tests.endpoint import says, vectors
from tests.experiences import ORDERS_TASK, ask, given, release, release_settings, retire
from tests.writing import elsewhere, eventually

ASK_AND_DIE = f"""
import os, signal
from core.base.workspace import open_workspace
from tests.experiences import ask
print(ask(open_workspace().access("default", "agent"), conversation_id="c").id, flush=True)
os.kill(os.getpid(), {signal.SIGKILL.value})
"""


@pytest.fixture(autouse=True)
def impatient_writers(monkeypatch):
    monkeypatch.setattr(database, "WAIT_FOR_WRITER_S", 2)


def count(access, table):
    with access.read() as ctx:
        return ctx.session.exec(select(func.count()).select_from(table)).one()


def test_a_call_is_answered_logged_and_remembered_during_a_write(access, send):
    advice = release(access)
    with elsewhere(access):
        with pytest.raises(BusyError), access.write(wait_s=0):
            pass
        first = ask(access, conversation_id="c")
        assert given(access, "Yes, please.", conversation_id="c") == [advice]
        assert given(access, "Yes, please.", conversation_id="c", tenant="acme") == [advice]
        assert given(access, "Yes, please.", conversation_id="other") == []
        with access.read() as ctx:
            call = log.get_call(ctx, first.id)
            assert (call.conversation_id, [one.id for one in call.given]) == ("c", [advice])
            assert log.usage(ctx, []).calls == 4
    send({"id": "r", "task": ORDERS_TASK, "guidance_ids": [first.id]})
    with access.read() as ctx:
        assert (get_row(ctx, "r").version, log.usage(ctx, []).calls) == (first.version, 4)
        assert log.get_call(ctx, first.id) == call


def test_a_retirement_holds_at_the_next_call_during_an_import(access):
    advice = release(access)
    assert given(access, conversation_id="c") == [advice]
    retire(access, advice)
    with elsewhere(access, arrivals=True):
        assert given(access, conversation_id="c") == []


def test_the_log_outlives_a_kill_and_is_in_the_backup(access, home, tmp_path):
    release(access)
    with elsewhere(access):
        environment = os.environ | {"VETLOOP_HOME": str(home)}
        killed = subprocess.run(
            [sys.executable, "-c", ASK_AND_DIE], env=environment, capture_output=True, text=True
        )
        backup = back_up(access.workspace.settings, tmp_path / "backup.db")
    with closing(Workspace(Settings(home=tmp_path / "new", database_url=None))) as restored:
        restore(restored, tmp_path / backup.path)
        for workspace in (access.workspace, restored):
            with workspace.access("default", "reviewer-1").write() as ctx:
                assert ctx.session.exec(select(GuidanceRow.id)).all() == [killed.stdout.strip()]


def test_a_write_that_fails_loses_and_doubles_no_call(access):
    release(access)
    with ThreadPoolExecutor(4) as pool:
        calls = pool.map(lambda number: ask(access, conversation_id=f"c{number % 3}").id, range(60))
        for _ in range(10):
            with pytest.raises(ZeroDivisionError), access.write():
                raise ZeroDivisionError
            with access.write():
                pass
        calls = sorted(calls)
    with access.write() as ctx:
        assert sorted(ctx.session.exec(select(GuidanceRow.id))) == calls


def test_a_restore_leaves_no_call_of_the_replaced_data(access, tmp_path):
    release(access)
    back_up(access.workspace.settings, backup := tmp_path / "backup.db")
    ask(access, conversation_id="c")
    restore(access.workspace, backup, replace=True)
    with access.read() as ctx:
        assert log.usage(ctx, []).calls == 0


def test_the_first_call_of_a_new_project_does_not_wait(workspace):
    new = workspace.access("new", "agent")
    with workspace.database.write():
        call = ThreadPoolExecutor().submit(ask, new).result()
    eventually(lambda: not postponed_writes(new))
    with new.read() as ctx:
        assert log.get_call(ctx, call.id).version is None


def test_metered_models_answer_during_a_write_and_are_booked_after_it(access, endpoint):
    def reply(request):
        texts = request.body.get("input")
        return vectors(*([1.0, 0.0] for _ in texts)) if texts else says('{"task_type": "orders"}')

    endpoint.connect(access).default = reply
    advice = release(access, task_type="orders")
    with access.write() as ctx:
        choose_embedder(ctx, "endpoint", "small", endpoint.url)
        TaskFeatures.change(ctx, model_task_types=["orders"])
        Budget.change(ctx, daily_calls=6)
    with elsewhere(access):
        assert given(access) == [advice]
        warnings = [ask(access, f"Task {number}").warning for number in range(5)]
    assert "budget" in warnings[-1]
    eventually(lambda: not postponed_writes(access))
    with access.read() as ctx:
        assert 3 <= spent_today(ctx).calls == len(endpoint.requests) <= 6
    assert count(access, VectorRow) == 1


@pytest.mark.only_on("postgresql")
def test_past_cases_are_left_out_while_their_table_is_rewritten(access, send):
    advice = release(access)
    release_settings(access, past_cases=2)
    send({"task": ORDERS_TASK, "outcome": 1, "steps": [{"kind": "tool", "name": "count"}]})
    assert ask(access).cases
    with elsewhere(access) as ctx:
        ctx.session.exec(text("LOCK TABLE runs"))
        guidance = ask(access)
    assert [one.id for one in guidance.experiences] == [advice]
    assert guidance.warning.startswith("Past cases are left out.")


@pytest.mark.only_on("postgresql")
def test_a_conversation_keeps_its_advice_at_every_step_of_a_scrub(access):
    advice, seen = release(access), []
    ask(access, conversation_id="c")

    @event.listens_for(access.workspace.database._direct, "after_cursor_execute")
    def ask_meanwhile(_connection, _cursor, statement, *_):
        if "guidance" in statement:
            seen.append(given(access, "Yes, please.", conversation_id="c"))

    forget(access, "nobody")
    assert len(seen) > 5
    assert seen == [[advice]] * len(seen)
    assert count(access, GuidanceRow) == len(seen) + 1


@pytest.mark.only_on("sqlite")
def test_calls_that_fit_no_project_do_not_block_writes(access):
    row = log.row_for(99, log.Assignment(), log.Turn(), [], log.Details(None, [], 0, "", []))
    log.append(access, GuidanceRow, row)
    release(access)
    assert count(access, GuidanceRow) == 0


@pytest.mark.only_on("sqlite")
def test_a_damaged_inbox_is_named(workspace):
    (workspace.home / "vetloop.db.inbox").write_bytes(b"not a database" * 100)
    assert workspace.database.damage().startswith("vetloop.db.inbox: ")
