import json
import subprocess
import sys

import httpx
import pytest

from tests.tried import WRONG, advise, tickets
from vetloop_sdk.command import main


@pytest.mark.sqlite_in_ci
def test_a_regression_fails_the_command(command, access, tmp_path):
    file = tmp_path / "cases.csv"
    file.write_text(
        "task,expected\n" + "".join(f"{one.task},{one.expected}\n" for one in tickets(7, 6)), "utf-8"
    )
    assert "has 13 cases" in command("cases", "import", "tickets", file).stdout
    assert len(command("cases", "export", "tickets").stdout.splitlines()) == 13
    new, agent = ["trial", "--cases", "tickets", "--try"], ["--agent", "tests.tried:route"]
    failed = command(*new, advise(access, WRONG).id, *agent)
    assert (failed.exit_code, "Trial 1 failed" in failed.stdout) == (1, True)
    assert command(*new, advise(access).id, "--agent", "tests.tried:missing").exit_code == 2
    assert command(*new, advise(access).id, "--limit", "cost=2").exit_code == 2
    options = ["--repeats", 2, "--limit", "cost_rise=off", "--limit", "latency_rise=3", "--wait", 0]
    assert command(*new, advise(access).id, *options).exit_code == 3
    passed = command("trial", *agent, "--json")
    assert (passed.exit_code, json.loads(passed.stdout)["verdict"]) == (0, "passed")
    design = json.loads(passed.stdout)["design"]
    assert (design["repeats"], design["limits"]) == (2, {"latency_rise": 3, "cost_rise": None})
    assert command(*new, advise(access, "Be polite.").id, *agent).exit_code == 0
    assert command("trial", 3, "--must-pass").exit_code == 1
    assert [one["verdict"] for one in json.loads(command("trials", "--json").stdout)] == [
        "unclear",
        "passed",
        "failed",
    ]


def test_an_agent_may_have_a_module_named_like_one_of_ours(command, server, project, tmp_path, monkeypatch):
    (folder := tmp_path / "agent").mkdir()
    (folder / "db.py").write_text("QUEUE = 'billing'")
    (folder / "own_router.py").write_text(
        "import db\ndef answer(case):\n    print('busy')\n    return db.QUEUE"
    )
    monkeypatch.chdir(folder)
    monkeypatch.setenv("VETLOOP_STATE_DIR", str(tmp_path / "state"))
    cases = {"name": "one", "cases": [{"task": "Refund", "expected": "billing"}]}
    httpx.post(
        f"{server.url}/v1/case-sets", json=cases, headers={"X-Vetloop-Project": project}, trust_env=False
    )
    ours, new = (
        sys.modules["db"],
        ["trial", "--cases", "one", "--set", "top_k=1", "--agent", "own_router:answer"],
    )
    assert command(*new).exit_code == 2
    done = command(*new, "--url", server.url, "--project", project, "--json")
    assert json.loads(done.stdout)["result"]["held_out"]["candidate"]["value"] == 1
    assert sys.modules["db"] is ours


def test_the_sdk_alone_runs_a_trial_with_the_same_exits(server, project, tmp_path, monkeypatch, capsys):
    (tmp_path / "own_desk.py").write_text(
        "from vetloop_sdk import Offline, Run, side_effects\n"
        "refund = side_effects(lambda order: 1 / 0, name='refund', stub='Paid')\n"
        "def answer(case):\n"
        "    with Run(Offline(), case.task) as run:\n"
        "        return refund(7) if run.guidance().settings.get('lax') else 'No'\n"
        "def leave(case):\n"
        "    raise SystemExit(0)\n"
    )
    monkeypatch.chdir(tmp_path)
    for name, value in {"STATE_DIR": tmp_path / "state", "URL": server.url, "PROJECT": project}.items():
        monkeypatch.setenv(f"VETLOOP_{name}", str(value))
    cases = [{"turns": [f"Refund {n}", "yes"], "forbidden_calls": ["refund"]} for n in range(6)]
    server.client(project).post("case-sets", json={"name": "refunds", "cases": cases}).raise_for_status()
    new = ["trial", "--cases", "refunds", "--set", "lax=true", "--agent"]
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['core', 'db', 'vetloop', 'pydantic', 'typer']));"
        "import runpy; runpy.run_module('vetloop_sdk', run_name='__main__')"
    )
    failed = subprocess.run([sys.executable, "-c", program, *new, "own_desk:answer"], capture_output=True)
    assert (failed.returncode, b"Held out" in failed.stdout) == (1, True), failed.stderr
    assert b"refund: 0 in the baseline, 6 in the candidate" in failed.stdout
    assert (main([*new, "own_desk:leave"]), main(["trial", "--wait", "0", "--json"])) == (3, 3)
    assert json.loads(capsys.readouterr().out)["state"] == "open"
    with pytest.raises(SystemExit, match="2"):
        main([*new, "own_desk:missing"])
