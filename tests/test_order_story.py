"""The whole loop, as one story. Only the two models are scripted: the agent's, and the one that mines."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from core.base.settings import Settings
from core.base.workspace import Workspace
from core.mining.learning import learn
from core.trials import casesets
from core.trials.cases import Case
from tests.mining import mining_model
from vetloop_sdk import Vetloop
from vetloop_sdk.examples.orders import (
    INSTRUCTIONS,
    METRICS,
    Order,
    Shop,
    SimulatedClock,
    SimulatedModel,
    order_agent,
    order_tools,
    question,
)

MONDAY, TUESDAY = date(2026, 3, 2), date(2026, 3, 3)
STATUSES = {
    MONDAY: ["paid"] * 4 + ["pending", "cancelled"],
    TUESDAY: ["paid"] * 5 + ["pending", "cancelled", "refunded"],
}
ORDERS = [
    Order(day.day * 100 + number, day, "north", status, 1000)
    for day, statuses in STATUSES.items()
    for number, status in enumerate(statuses)
]
SHOP = Shop(ORDERS)
LAST_YEAR = Shop.generate(first_day=date(2025, 3, 1), days=12)
DEFINITION = "definition of valid orders"
LESSON = "Read the definition of valid orders before you count, and count only the statuses that it names."


class Team:
    """An agent on the SDK, a reviewer on the API, and one running server between them."""

    def __init__(self, sdk, api, access):
        self.sdk, self.api, self.access = sdk, api, access

    def agent(self, shop):
        model = SimulatedModel(SimulatedClock(datetime(2026, 3, 2, tzinfo=UTC)), bad_sql=0, wrong_scope=0)
        return order_agent(model, self.sdk, order_tools(shop))

    def ask(self, metric, day, wording=0, shop=SHOP):
        asked = question(shop, metric, day, wording=wording)
        answer = self.agent(shop).run(asked.task, grade=asked.grade).output
        assert self.sdk.flush(60)
        return int(answer)

    def given(self):
        guidance = self.sdk.guidance(question(SHOP, "valid_orders", TUESDAY).task)
        assert not guidance.stale
        return {one.id for one in (*guidance.experiences, *guidance.skills)}

    def get(self, route):
        return self.api.get(route).raise_for_status().json()

    def post(self, route, **body):
        return self.api.post(route, json=body).raise_for_status().json()

    def keep_cases(self, name, shop, **parts):
        """One for each day and metric. What is expected comes from the data."""
        cases = [
            Case(task=asked.task.text, task_type=metric, expected=asked.answer, part=part)
            for part, metric in parts.items()
            for asked in (question(shop, metric, day, wording=day.day) for day in shop.orders_by_day)
        ]
        with self.access.write() as ctx:
            casesets.save(ctx, name, cases)


@pytest.fixture
def team(server, project, endpoint, tmp_path):
    with (
        closing(Workspace(Settings(home=server.home))) as workspace,
        Vetloop(server.url, project, state_dir=tmp_path, guidance_timeout=60) as sdk,
        server.client(project) as api,
    ):
        access = workspace.access(project, "reviewer-1")
        endpoint.connect(access).default = mining_model(LESSON)
        draft = api.patch("/draft", json={"prompt": INSTRUCTIONS, "settings": {"exploration": 0}}).json()
        api.post("/draft/release", json={"reason": "The first", "stamp": draft["stamp"]}).raise_for_status()
        yield Team(sdk, api, access)


def test_the_order_story(team):
    # Monday has 6 orders, of which 4 are paid. However it is asked, the agent counts all 6 as valid.
    assert [team.ask("valid_orders", MONDAY, wording) for wording in range(3)] == [6, 6, 6]

    # Mining makes one experience of those failures. It is a candidate, so the agent does not get it.
    [experience] = learn(team.access).proposed
    mined = team.get(f"/experiences/{experience}")
    assert (mined["advice"], mined["status"]) == (LESSON, "candidate")
    assert len({link["run_id"] for link in mined["evidence"]}) >= 2
    assert team.given() == set()

    # It is tried on orders that mining never saw, and on questions that only look alike.
    team.keep_cases("last year", LAST_YEAR, new="valid_orders", lookalike="orders_created")
    trial = team.sdk.trial(cases="last year", revisions=[experience]).run(team.agent(LAST_YEAR))
    assert (trial.verdict, trial.body["result"]["over_limit"]) == ("failed", True), trial

    # Reading the definition is one more step, and the team finds a right answer worth that.
    dearer = {"latency_rise": 1, "cost_rise": 1}
    trial = team.sdk.trial(cases="last year", revisions=[experience], **dearer).run(team.agent(LAST_YEAR))
    assert trial.verdict == "passed"
    assert trial.interval[0] > 0

    # The reviewer notes what it depends on, and approves it. The passed trial is reason enough.
    team.api.patch(f"/experiences/{experience}", json={"depends_on": [DEFINITION]}).raise_for_status()
    assert team.post(f"/experiences/{experience}/approve", release=True)["version"] == "v2"

    # On Tuesday it answers 5, not Monday's 4: it learnt the method, and not the figure.
    assert team.ask("valid_orders", TUESDAY) == 5
    # "All orders created" is unharmed.
    assert team.ask("orders_created", TUESDAY, wording=1) == 8

    # Reading the definition and then counting keeps working, so it becomes a skill, built on the experience.
    april = Shop.generate(seed=1, first_day=date(2026, 4, 1), days=5)
    for day in april.orders_by_day:
        team.ask("valid_orders", day, shop=april)
    [skill] = learn(team.access).skills
    assert [step["tool"] for step in team.get(f"/skills/{skill}")["steps"]] == ["read_definition", "run_sql"]
    assert [source["id"] for source in team.get(f"/lineage/{skill}")["built_on"]] == [experience]
    # It passes the same gate: by itself, it mends the first version as the experience did.
    trial = team.sdk.trial(cases="last year", revisions=[skill], baseline="v1", **dearer)
    assert trial.run(team.agent(LAST_YEAR)).verdict == "passed"
    team.post(f"/skills/{skill}/approve", release=True)
    assert team.given() == {experience, skill}

    # The business changes the definition: pending orders now count too. Both go to recheck at once.
    redefined = Shop(ORDERS, [replace(METRICS[0], statuses=("paid", "pending"), version=4), *METRICS[1:]])
    assert team.sdk.fact_changed(DEFINITION, "v4", reason="Pending orders count too.") == [experience, skill]
    assert team.given() == set()
    for route in (f"/experiences/{experience}", f"/skills/{skill}"):
        assert team.get(route)["status"] == "suspended"

    # The advice names no status, so it still holds. The skill waits for a recheck of its own.
    team.post(f"/experiences/{experience}/reinstate", reason="It reads whatever the definition is")
    assert team.given() == {experience}
    assert team.ask("valid_orders", TUESDAY, shop=redefined) == 6
