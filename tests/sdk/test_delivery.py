import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from vetloop_sdk import sender

AGENT = """
import os, sys, time
from vetloop_sdk import Vetloop
vetloop = Vetloop(exit_timeout={exit_timeout})
for number in range(20):
    with vetloop.run("task", id=f"{{sys.argv[1]}}-{{number}}"):
        pass
{then}
"""


def start(name, exit_timeout=60, then=""):
    return subprocess.Popen([sys.executable, "-c", AGENT.format(exit_timeout=exit_timeout, then=then), name])


def ids(stand_in):
    return sorted(run["id"] for run in stand_in.stored["runs"])


def expected(*names):
    return sorted(f"{name}-{number}" for name in names for number in range(20))


def away(route, body):
    return 503, {"detail": "Busy."}


def test_runs_outlive_a_killed_process_and_arrive_once(connect, stand_in, tmp_path):
    def kill(route, body):
        """Its first request is held until then, so that no later one can be read after its death."""
        while len(list(tmp_path.glob("state/*/runs/*.json"))) < 20:
            time.sleep(0.01)
        process.kill()
        return away(route, body)

    stand_in.interfere = kill
    process = start("killed", then="time.sleep(60)")
    assert process.wait() == -signal.SIGKILL
    stand_in.interfere = lambda route, body: None
    assert connect().flush(30)
    assert ids(stand_in) == expected("killed")


def test_processes_share_the_spool_and_flush_at_exit(stand_in):
    assert [process.wait() for process in [start(name) for name in "abc"]] == [0, 0, 0]
    assert ids(stand_in) == expected(*"abc")


def test_a_forked_worker_sends_its_own_runs(stand_in):
    fork = """
vetloop.flush(60)
if os.fork() == 0:
    vetloop.record({"id": "child", "task": "t"})
    os._exit(0 if vetloop.flush(60) else 1)
vetloop.close()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert start("parent", then=fork).wait() == 0
    assert ids(stand_in) == ["child", *expected("parent")]


def test_exit_does_not_wait_for_a_server_that_hangs(stand_in, tmp_path):
    release = threading.Event()
    stand_in.interfere = lambda route, body: release.wait() and away(route, body)
    assert start("a", exit_timeout=0.1).wait(25) == 0
    release.set()
    assert len(list(tmp_path.glob("state/*/runs/*.json"))) == 20


@pytest.mark.parametrize("reply", [(401, {"detail": "Sign in."}), (429, {}), (200, "A proxy's sign-in page")])
def test_runs_wait_when_the_fault_is_not_theirs(connect, stand_in, reply):
    failures = [reply]
    stand_in.interfere = lambda route, body: failures.pop() if failures else None
    client = connect()
    client.record({"task": "t"})
    assert client.flush(30)
    assert (len(stand_in.stored["runs"]), client.refused()) == (1, [])
    assert stand_in.requests[0]["body"] == stand_in.requests[1]["body"]


def test_a_refused_record_is_set_aside_with_its_reason(connect, stand_in, caplog):
    client = connect()
    runs = [{"id": "a", "task": "t"}, {"id": "bad", "task": "t", "outcome": 7}, {"id": "c", "task": "t"}]
    stand_in.interfere = away
    for each in runs:
        client.record(each)
    assert not client.flush(0.02)
    stand_in.interfere = lambda route, body: None
    client.score("a", float("nan"))
    assert client.flush(30)
    assert ids(stand_in) == ["a", "c"]
    run, score = client.refused()
    assert (json.loads(run.read_text()), json.loads(score.read_text())["value"]) == (runs[1], "nan")
    assert "less than or equal to 1" in run.with_suffix(".txt").read_text()
    assert "refused a record" in caplog.text


@pytest.mark.parametrize("status", [413, 500])
def test_one_record_that_fails_its_batch_holds_up_no_other(connect, stand_in, monkeypatch, status):
    monkeypatch.setattr(sender, "MAX_BACKOFF_S", 0.01)
    client = connect()
    stand_in.interfere = away
    for name in "abcde":
        client.record({"id": name, "task": "t"})
    stand_in.interfere = lambda route, body: {"id": "b", "task": "t"} in body and (status, {"detail": "No."})
    assert client.flush(30)
    assert ids(stand_in) == list("acde")
    [refused] = client.refused()
    assert refused.with_suffix(".txt").read_text() == f"HTTP {status}: No."


def test_a_file_cut_short_by_a_power_loss_is_set_aside(connect, stand_in):
    client = connect()
    stand_in.interfere = away
    client.record({"id": "b", "task": "t"})
    [whole] = client.folder.glob("runs/*.json")
    (cut := client.folder / "cut").write_text('{"id": "a", "ta')
    cut.rename(whole.with_name(whole.name.replace("-", "-cut")))
    stand_in.interfere = lambda route, body: None
    assert client.flush(30)
    assert (ids(stand_in), len(client.refused())) == (["b"], 1)


def test_waiting_records_stop_at_the_cap_and_go_on_once_sent(connect, stand_in, caplog):
    stand_in.interfere = away
    client = connect(max_waiting_mb=1)
    for name in "abc":
        client.record({"id": name, "task": "t" * 400_000})
    assert "max_waiting_mb" in caplog.text
    stand_in.interfere = lambda route, body: None
    assert client.flush(30)
    client.record({"id": "d", "task": "t" * 400_000})
    assert client.flush(30)
    assert ids(stand_in) == list("abd")


def test_closing_finishes_the_batch_under_way_so_that_it_is_not_sent_again(connect, stand_in, monkeypatch):
    """The batch was queued after the last flush began, as another process's records can be."""
    arrived = threading.Event()
    stand_in.interfere = lambda route, body: arrived.set() or time.sleep(0.3)
    client = connect(exit_timeout=60)
    with monkeypatch.context() as patch:
        patch.setattr(sender.Sender, "flush", lambda *_, **__: True)
        client.record({"task": "t"})
        assert arrived.wait(30)
        client.close()
    assert (len(stand_in.stored["runs"]), list(client.folder.glob("runs/*.json"))) == (1, [])
