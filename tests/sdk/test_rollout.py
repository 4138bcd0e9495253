"""Live traffic from the SDK to a real server, which is left to decide by itself."""

import random
import time
from contextlib import closing

import httpx
import pytest

from core.base.settings import Settings
from core.base.workspace import Workspace
from tests.rolling import Receiver, begin
from vetloop_sdk import Vetloop

pytestmark = pytest.mark.only_on("sqlite")
PASS_RATES = {"plain": 0.6, "bad": 0.1, "good": 0.98}


def soon(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_bad_version_is_rolled_back_and_a_good_one_promoted(server, project, tmp_path):
    api, luck = server.client(project), random.Random(0)

    def release(route, prompt, **fields):
        stamp = api.patch("/draft", json={"prompt": prompt}).json()["stamp"]
        api.post(
            route, json={"reason": "Try it", "stamp": stamp, "label": prompt} | fields
        ).raise_for_status()

    def work(label):
        """Until the rollout ends. Returns the versions that users get after that."""
        for batch in range(100):
            running = api.get(f"/rollouts/{label}").json()["state"] == "running"
            versions = {attempt(f"user-{batch}-{number}") for number in range(30)}
            assert agent.flush(60)
            if not running:
                return versions
        pytest.fail("No verdict")

    def attempt(user):
        with agent.run("Count the orders", user=user) as run:
            run.outcome = luck.random() < PASS_RATES[run.guidance().prompt]
        return run.version

    with (
        closing(Workspace(Settings(home=server.home))) as workspace,
        Receiver(workspace.access(project, "reviewer-1")) as hook,
        Vetloop(server.url, project, state_dir=tmp_path, guidance_timeout=60) as agent,
    ):
        release("/draft/release", "plain")
        release("/rollouts", "bad", plan={"shares": [0.5]})
        assert work("bad") == {"plain"}
        release("/rollouts", "good", plan={"shares": [0.5, 0.8], "stage_runs": 20})
        assert work("good") == {"good"}
        soon(lambda: "rollout.promoted" in hook.events)

    states = {entry["label"]: entry["state"] for entry in api.get("/versions").json()}
    assert states == {"plain": "replaced", "bad": "rolled back", "good": "live"}
    told = [message for message in hook.messages if message["event"].startswith(("rollout", "version"))]
    assert [message["event"].split(".")[1] for message in told] == [
        "started",
        "rolled_back",
        "started",
        "widened",
        "promoted",
    ]
    assert "bad is worse than plain" in told[1]["text"]
    assert told[1]["detail"]["evidence"]["b"]["scored"] >= 200
    assert api.get("/rollouts/bad").json()["ended_by"] == "Vetloop"


@pytest.mark.parametrize("baseline", ["plain", None])
def test_an_outage_after_a_canary_reply_falls_back_to_the_baseline(server, project, tmp_path, baseline):
    with closing(Workspace(Settings(home=server.home))) as workspace:
        begin(workspace.access(project, "reviewer-1"), "canary", first=baseline, shares=[0.99])
    with Vetloop(server.url, project, state_dir=tmp_path, guidance_timeout=60) as agent:
        assert agent.guidance("Count the orders").prompt == "canary"
        agent._connection.post = lambda *_: httpx.Response(503)
        away = agent.guidance("Count the orders")
    assert (away.stale, away.prompt, away.version) == (True, baseline or "", baseline and "v1")
