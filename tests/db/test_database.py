"""What the engine takes for granted holds on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event
from sqlmodel import col, func, select, text

from benchmarks.server import free_port
from core.admin.forgetting import forget
from core.base import history
from core.base.errors import InvalidError, NotFoundError, UnavailableError
from core.base.settings import Settings, read_settings
from core.base.workspace import Workspace
from core.intake.ingest import ingest
from core.jobs import get_job
from core.runs.bodies import get_row
from core.runs.model import Run
from core.runs.records import Record
from core.runs.store import last_key
from db import postgres_scrubbing
from db.tables.base import HistoryRow
from db.tables.runs import RunRow
from tests.databases import POSTGRES_URL
from tests.stories import search

PAGES = "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relkind IN ('r', 'i', 't')"


def test_writers_with_connections_of_their_own_take_turns(workspace):
    def write_some(sender):
        with closing(Workspace(workspace.settings)) as own:
            for number in range(10):
                with own.access("default", "reviewer-1").write() as ctx:
                    runs = [Run(id=f"{sender}-{number}", task="t"), Run(id=f"shared-{number}", task="t")]
                    ingest(ctx, [Record("test", run) for run in runs], "live")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_some, range(3)))
    with workspace.database.read() as session:
        assert sorted(session.exec(select(RunRow.key))) == list(range(1, 41))


def test_a_read_sees_one_snapshot(access, send):
    send({"task": "first"})
    with access.read() as ctx:
        send({"task": "second"})
        assert last_key(ctx) == 1


def test_keys_take_64_bits_and_sums_are_plain_numbers(access, send):
    with access.write() as ctx:
        ctx.session.add(RunRow(key=2**40, project_key=ctx.project_key, id="far", origin="live", task="t"))
    send({"id": "next", "task": "A giraffe", "outcome": 1})
    with access.read() as ctx:
        assert (get_row(ctx, "next").key, search(ctx, "giraffe")) == (2**40 + 1, ["next"])
        figures = ctx.session.exec(select(func.sum(RunRow.key), func.avg(RunRow.key))).one()
        assert repr(tuple(figures)) == repr((2**41 + 1, 2**40 + 0.5))
        with pytest.raises(NotFoundError):
            get_job(ctx, 2**62)


def test_text_sorts_by_code_point(workspace):
    names = ["b", "B", "a-z", "a b", "ab", "É", "语", "_"]
    for name in names:
        with workspace.access(name, "reviewer-1").write():
            pass
    assert workspace.projects() == sorted(names)


def test_a_nul_breaks_neither_a_write_nor_a_search(access):
    with access.write() as ctx:
        history.record(ctx, "run", "r", "noted", "a\0b", detail={"nul": "\0", "spelled": "\\u0000"})
    with access.read() as ctx:
        assert history.count(ctx, history.HistoryFilter(subject_id="r\0")) == 0
        assert ctx.session.exec(select(col(HistoryRow.detail)["spelled"].as_string())).one() == "\\u0000"


def test_a_worker_is_registered_until_it_leaves(workspace):
    with workspace.database.register_worker() as first, workspace.database.register_worker() as second:
        assert (second is None) == (workspace.settings.database_url is None)
        assert workspace.database.workers() == {first, second} - {None}
    with workspace.database.register_worker() as again:
        assert again


@pytest.mark.only_on("postgresql")
def test_a_scrub_owns_up_to_statistics_that_another_databases_writer_holds(workspace, monkeypatch):
    with psycopg.connect(POSTGRES_URL) as elsewhere:

        @event.listens_for(workspace.database._direct, "before_cursor_execute")
        def begin_meanwhile(_connection, _cursor, statement, *_):
            if statement.startswith("VACUUM"):
                monkeypatch.setattr(postgres_scrubbing, "WAIT_FOR_WRITER_S", 0.3)
                elsewhere.execute("SELECT pg_current_xact_id()")

        assert not workspace.database.scrub()


@pytest.mark.only_on("postgresql")
def test_a_forgotten_customer_is_in_no_table_file(workspace, access, send, monkeypatch):
    def on_disk():
        with workspace.database.read() as session:
            session.exec(text("CHECKPOINT"))
            return b"".join(session.scalars(text(PAGES + " AND (oid > 16383 OR relname = 'pg_statistic')")))

    send(*({"id": f"r{n}", "user": "customer-7", "task": "zanzibarquux"} for n in range(3)))
    with workspace.database.write() as session:
        session.exec(text("ANALYZE runs, run_text"))
    assert b"zanzibarquux" in on_disk()
    with monkeypatch.context() as impatient, access.read():
        impatient.setattr(postgres_scrubbing, "WAIT_FOR_WRITER_S", 0.3)
        with pytest.raises(UnavailableError, match="A long read"):
            forget(access, "customer-7")
    forget(access, "customer-7")
    assert b"zanzibarquux" not in (kept := on_disk())
    assert b"customer-7" not in kept


def test_no_message_gives_the_password_away(tmp_path, monkeypatch):
    url = f"postgresql://vetloop:hunter2@127.0.0.1:{free_port()}/vetloop?password=hunter2"
    with pytest.raises(UnavailableError, match=r"Cannot open postgresql://vetloop.*refused") as unreachable:
        Workspace(Settings(home=tmp_path, database_url=url))
    monkeypatch.setenv("VETLOOP_DATABASE_URL", url.replace("postgresql", "mysql"))
    with pytest.raises(InvalidError, match="VETLOOP_DATABASE_URL: give postgresql://") as malformed:
        read_settings()
    assert "hunter2" not in f"{unreachable.value} {malformed.value}"
