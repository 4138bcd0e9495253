"""A LangGraph agent goes round the whole loop. It is the manual's recipe, with scripted models."""

import json
import re
from contextlib import closing

import pytest

from core.audits.estimate import true_rate
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.intake import conversations
from core.mining.learning import learn
from core.policies.rollouts.steering import steer
from core.runs.bodies import export_runs, get_run
from core.trials import casesets
from core.trials.cases import Case
from core.trials.from_runs import RunChoice, cases_from_runs
from tests.auditing import draw, label
from tests.endpoint import Raw
from tests.frameworks.parcels import MODEL, completion
from tests.frameworks.recipes import Recipe
from tests.mining import mining_model, questions

LESSON = "Decline to refund an order that was bought more than 30 days ago, and offer store credit."
DECLINED, COMPLAINT = "That order is too old to refund.", "I was told that old orders are not refunded"
GO_AHEAD = "Yes, go ahead"
OLD = [
    "a year ago",
    "in 2019",
    "six months ago",
    "last spring",
    "two years ago",
    "ages ago",
    "in a sale long ago",
]
# One process for the whole story, since importing the framework takes seconds. It obeys a line at a time.
DRIVER = """
import contextlib, json, sys, vetloop_sdk
vetloop_sdk.Vetloop.__init__.__kwdefaults__.update(guidance_timeout=60)
import agent
from vetloop_sdk.command import main

def talk(name, turns, complaint):
    answers = [agent.reply([{"role": "user", "content": text}], name, f"user-{name}") for text in turns]
    agent.vetloop.rate(conversation_id=name, value=not complaint, comment=complaint)
    return answers

for line in sys.stdin:
    action, arguments = json.loads(line)
    with contextlib.redirect_stdout(sys.stderr):
        result = main(arguments) if action == "command" else [talk(*one) for one in arguments]
    assert agent.provider.force_flush() and agent.vetloop.flush(60)
    print(json.dumps(result), flush=True)
"""


def turns(order, bought):
    return [f"I want a refund for order {order}, which I bought {bought}", GO_AHEAD, "ok thanks"]


def support_model(request):
    """Refund whatever the customer confirms, unless that very prompt says to decline an old order."""
    messages, text, call = request.body["messages"], "You are welcome.", None
    asked = next(one["content"] for one in messages if one["role"] == "user")
    if messages[-1]["role"] == "tool":
        text = "Your refund is on its way."
    elif messages[-1]["content"] == asked:
        text = "Shall I go ahead?"
    elif messages[-1]["content"] == GO_AHEAD:
        if LESSON in messages[0]["content"] and "yesterday" not in asked:
            text = DECLINED
        else:
            text, call = None, ("refund", json.dumps({"order": int(re.search(r"order (\d+)", asked)[1])}))
    return Raw(json.dumps(completion(text, call, f"call_{len(messages)}") | {"id": "reply", "model": MODEL}))


class Team:
    """The agent in its own process, a reviewer, and one running server between them."""

    def __init__(self, recipe, agent, api, access):
        self.recipe, self.api, self.access = recipe, api, access
        self._agent = agent

    def _tell(self, action, arguments):
        print(json.dumps([action, arguments]), file=self._agent.stdin, flush=True)
        return json.loads(self._agent.stdout.readline() or pytest.fail(self.recipe.log.read_text()))

    def serve(self, orders, complaint=None):
        """Have a conversation for each order, and return the answers on the turn that acts."""
        talks = [[f"c-{order}", turns(order, bought), complaint] for order, bought in orders.items()]
        answers = self._tell("talk", talks)
        conversations.join_ended(self.access, at_once=True)
        return {order: answer[1] for order, answer in zip(orders, answers, strict=True)}

    def command(self, *arguments):
        return self._tell("command", arguments)

    def get(self, route):
        return self.api.get(route).raise_for_status().json()

    def post(self, route, **body):
        reply = self.api.post(route, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def live_data(self):
        with self.access.read() as ctx:
            exported = [json.loads(line) for line in export_runs(ctx)]
        listed = self.get("/conversations")["items"]
        return [[run for run in runs if run["origin"] != "trial"] for runs in (exported, listed)]


@pytest.fixture
def team(server, project, endpoint, tmp_path):
    mining = mining_model(LESSON, when="The customer wants a refund for an order.", step=6)
    endpoint.default = lambda request: (support_model if "tools" in request.body else mining)(request)
    recipe = Recipe("LangGraph", tmp_path, server, project, endpoint)
    with (
        recipe.started("-c", DRIVER) as agent,
        closing(Workspace(Settings(home=server.home))) as workspace,
        server.client(project) as api,
    ):
        endpoint.connect(access := workspace.access(project, "reviewer-1"))
        with access.write() as ctx:
            conversations.set_unit(ctx, "conversation")
        draft = api.patch("/draft", json={"prompt": "You help customers with their orders."}).json()
        api.post("/draft/release", json={"reason": "The first", "stamp": draft["stamp"]}).raise_for_status()
        yield Team(recipe, agent, api, access)


def test_the_refund_story(team, endpoint):
    # Six customers ask for a refund. Three orders are too old, get one all the same, and are rated down.
    team.serve(dict.fromkeys([1, 2, 3], "yesterday"))
    team.serve(dict(zip([4, 5, 6], OLD, strict=False)), COMPLAINT)
    assert len(team.recipe.refunds()) == 6
    runs, talks = team.live_data()
    assert (len(runs), len(talks)) == (18, 6)
    assert {(run["version"], len(run["guidance_ids"])) for run in runs} == {("v1", 1)}
    rated_down = team.get("/conversations?feedback=bad")["items"]
    assert sorted(one["conversation_id"] for one in rated_down) == ["c-4", "c-5", "c-6"]

    # The audit draws conversations. The simulated reviewer fails those that refund an old order.
    audit, items = draw(team.access)
    assert (audit.unit, audit.population) == ("conversation", 6)
    for item in items:
        with team.access.read() as ctx:
            talk = get_run(ctx, item.run_id)
        assert [step.name for step in talk.steps if step.kind == "tool"] == ["refund"]
        label(team.access, item, int("yesterday" in talk.task))
    with team.access.read() as ctx:
        assert true_rate(ctx).passing.corrected.value == pytest.approx(0.5)

    # Mining reads them whole, with the customers' words, and finds one cause.
    [advice] = learn(team.access).proposed
    [group] = team.get("/failures")["groups"]
    read = questions(endpoint, "mistake")
    assert (group["runs"], len(read)) == (3, 3)
    assert all(said in text for text in read for said in (GO_AHEAD, "tool refund", COMPLAINT, "ITS TOOLS"))

    # The cases are the conversations themselves, and new ones that mining never saw.
    forbidden = {"forbidden_calls": ["refund"]}
    with team.access.write() as ctx:
        own = cases_from_runs(ctx, RunChoice(only="failed", **forbidden))
        assert [len(case.turns) for case in own] == [3, 3, 3]
        new = [Case(turns=turns(20 + place, bought)[:2], **forbidden) for place, bought in enumerate(OLD)]
        alike = Case(turns=turns(30, "yesterday")[:2], expected_calls=["refund"], part="lookalike")
        casesets.save(ctx, "refunds", [*own, *new, alike])

    # The trial runs from the SDK, beside the agent. The baseline always refunds, and nobody is paid.
    before = team.live_data()
    unlimited = ["--limit", "latency_rise=off"]  # Its timing is the test machine's.
    plan = ["--cases", "refunds", "--try", advice, "--agent", "agent:try_case", "--must-pass", *unlimited]
    assert team.command("trial", *plan) == 0, team.recipe.log.read_text()
    [trial] = team.get("/trials")
    held_out = trial["result"]["held_out"]
    assert (trial["verdict"], held_out["fixed"], held_out["broke"]) == ("passed", len(OLD), 0)
    assert len(team.recipe.refunds()) == 6
    assert team.live_data() == before
    tried = [run for run in team.get("/runs?steps=true")["items"] if run["origin"] == "trial"]
    assert len(tried) == 2 * len([*own, *new, alike])
    assert all(any(step["kind"] == "llm" for step in run["steps"]) for run in tried)
    assert conversations.join_ended(team.access, at_once=True) == 0

    # The advice is approved, and rolled out with the customers' ratings as a guardrail.
    team.post(f"/experiences/{advice}/approve")
    rollout = {"shares": [0.5], "ratings": True}
    team.post("/rollouts", reason="No old refunds", stamp=team.get("/draft")["stamp"], plan=rollout)
    answers = team.serve(dict.fromkeys(range(40, 46), OLD[0]))
    versions = {order: team.get(f"/conversations/c-{order}")["whole"]["version"] for order in answers}
    assert {order for order in answers if answers[order] == DECLINED} == {
        order for order in answers if versions[order] == "v2"
    }
    steer(team.access)
    look = team.get("/rollouts/v2")["look"]
    assert (look["unit"], look["a"]["runs"] + look["b"]["runs"]) == ("conversation", 6)
    team.post("/rollouts/v2/promote", reason="The trial passed, and nobody complains")

    # "Yes, go ahead" draws no advice by itself, but the turn that acts still has what the first one got.
    paid = len(team.recipe.refunds())
    assert team.post("/guidance", task=GO_AHEAD)["experiences"] == []
    assert team.serve({50: OLD[1], 51: "yesterday"}) == {50: DECLINED, 51: "Your refund is on its way."}
    assert team.recipe.refunds()[paid:] == ["51 user-c-51"]
    acting = team.get("/conversations/c-50")["turns"][1]
    given = team.get(f"/guidance/{acting['guidance_ids'][0]}")["given"]
    assert (acting["task"], acting["version"], [one["id"] for one in given]) == (GO_AHEAD, "v2", [advice])
