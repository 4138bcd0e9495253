import sqlite3
import threading
from contextlib import closing

import pytest

from core.admin.backups import back_up, restore
from core.base.errors import ConflictError, InvalidError, VetloopError
from core.base.settings import Settings
from core.base.workspace import Workspace
from tests.experiences import release
from tests.stories import all_rows, as_people_see_it, fill_every_table, live_a_little, row_counts, search


@pytest.fixture
def backup(access, tmp_path):
    live_a_little(access)
    back_up(access.workspace.settings, path := tmp_path / "backup.db")
    return path


@pytest.mark.parametrize("into", ["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)])
def test_a_restored_backup_is_the_same_and_goes_on(workspace, access, tmp_path, request, into):
    live_a_little(access)
    fill_every_table(workspace)
    assert all(row_counts(workspace).values())
    back_up(workspace.settings, path := tmp_path / "backup.db")
    url = request.getfixturevalue("empty_postgres") if into == "postgresql" else None
    with closing(Workspace(Settings(home=tmp_path / "other", database_url=url))) as other:
        assert restore(other, path).replaced is None
        assert all_rows(other) == all_rows(workspace)
        seen = as_people_see_it(restored := other.access("default", "reviewer-2"))
        assert seen == as_people_see_it(access)
        assert list(seen["search"].values()) == [["r5", "r3", "r1"], ["r4", "r2", "r0"], ["r3"]]
        release(restored, issue="New keys follow the restored ones")
        assert len(as_people_see_it(restored)["proposals"]) == 4


def test_a_backup_beside_a_writer_is_one_moment(workspace, send, tmp_path):
    stopping, begun = threading.Event(), threading.Event()

    def keep_sending():
        number = 0
        while not stopping.is_set():
            send({"id": f"r{(number := number + 1)}", "task": "t", "outcome": 1})
            begun.set()

    (sender := threading.Thread(target=keep_sending)).start()
    try:
        assert begun.wait(30)
        path = back_up(workspace.settings, tmp_path).path
    finally:
        stopping.set()
        sender.join()
    with closing(sqlite3.connect(path)) as copy:
        tables = ("runs", "run_bodies", "scores", "observations")
        [count] = {copy.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables}
    assert 0 < count <= row_counts(workspace)["runs"]


def test_data_is_overwritten_only_when_asked_and_is_then_kept(workspace, access, send, backup):
    before = as_people_see_it(access)
    send({"id": "later", "task": "A giraffe"})
    with pytest.raises(ConflictError, match="already holds data"):
        restore(workspace, backup)
    with workspace.database.register_worker(), pytest.raises(ConflictError, match="Stop them all"):
        restore(workspace, backup, replace=True)
    with pytest.raises(ConflictError, match="exists"):
        back_up(workspace.settings, backup)

    done = restore(workspace, backup, replace=True)
    assert as_people_see_it(access) == before
    with closing(sqlite3.connect(done.replaced)) as kept:
        assert kept.execute("SELECT count(*) FROM runs").fetchone() == (7,)
    send({"id": "in its place", "task": "An okapi"})
    with access.read() as ctx:
        assert (search(ctx, "giraffe"), search(ctx, "okapi")) == ([], ["in its place"])


def cut_short(path):
    path.write_bytes(path.read_bytes()[:200_000])


def newer(path):
    with closing(sqlite3.connect(path)) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")


def with_a_broken_run(path):
    with closing(sqlite3.connect(path)) as raw, raw:
        raw.execute("UPDATE run_bodies SET body = x'00' WHERE run_key = 6")


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "malformed"),
        (newer, "a newer Vetloop"),
        (with_a_broken_run, "damaged"),
        (lambda path: path.write_text("id,task\n" * 100), "not a database"),
        (lambda path: path.write_text(""), "not a backup"),
        (lambda path: path.unlink(), "No such file"),
    ],
)
def test_a_bad_backup_is_named_and_changes_nothing(workspace, backup, spoil, message):
    before = all_rows(workspace)
    spoil(backup)
    with pytest.raises(VetloopError, match=message):
        restore(workspace, backup, replace=True)
    assert all_rows(workspace) == before


def test_nothing_is_not_backed_up(tmp_path):
    with pytest.raises(InvalidError, match="no data"):
        back_up(Settings(home=tmp_path))
