import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from tests import tried
from tests.skills import write_skill
from vetloop_sdk import Guidance, Offline, Run, Skill, SkillError, Task
from vetloop_sdk.agent import Agent, Contract, FunctionTool, Limits, ToolError
from vetloop_sdk.skills import SkillCheck, SkillStep

REFUND = Skill(
    "ski-1",
    "Refund an order",
    steps=(
        SkillStep(tool="find_order", arguments={"order": "{{order}}"}),
        SkillStep(tool="refund", arguments={"payment": "{{steps.1.payments.0}}", "cents": "{{schema}}"}),
    ),
    checks=(
        SkillCheck("has_field", "find_order", "refundable"),
        SkillCheck("calls_before", "find_order", "refund"),
    ),
    tool_name="skill_refund",
    inputs=("order", "schema"),
)
INPUTS = {"order": "A1", "schema": 500}


class Order(BaseModel):
    order: str


class Refund(BaseModel):
    payment: str
    cents: int = Field(gt=0, description="how much")


class Shop:
    def __init__(self):
        self.found = '{"payments": ["{{order}}"], "refundable": true}'
        self.paid, self.failure = [], None

    def find_order(self, order):
        return self.found

    def refund(self, payment, cents):
        self.paid.append((payment, cents))
        if self.failure:
            raise self.failure
        return "done"

    def tools(self, **refund):
        return [
            FunctionTool(Contract("find_order", Order), lambda given: self.find_order(**dict(given))),
            FunctionTool(
                Contract("refund", Refund, side_effects=True, **refund),
                lambda given: self.refund(**dict(given)),
            ),
            FunctionTool(Contract("sign_in", Order), lambda given: "ok"),
        ]


@pytest.fixture
def shop():
    return Shop()


def move(tool, **arguments):
    return [{"calls": [{"tool": tool, "arguments": arguments}], "ends_stage": True}]


DONE = move("answer", text="Done")


def work(model, tools, clock, skill=REFUND, **options):
    backend = Offline(Guidance(skills=(skill,), settings={"exploration": 0}))
    result = Agent(model, backend, tools, clock=clock, **options).run("Refund A1")
    return result, backend.runs[0]["steps"]


def test_a_fixed_sequence_runs_as_one_call_and_is_recorded_step_by_step(shop):
    run = Run(Offline(), Task("Refund A1"))
    results = REFUND.run(run, {"find_order": shop.find_order, "refund": shop.refund}, **INPUTS)
    assert (results[-1], shop.paid) == ("done", [("{{order}}", 500)])  # A slot in a result stays text.
    steps = [(step["name"], step.get("parent_id")) for step in run.to_json()["steps"]]
    assert steps == [("Refund an order", None), ("find_order", "s1"), ("refund", "s1")]
    assert REFUND.failed_checks(run) == []
    assert REFUND.openai_tool["function"]["parameters"]["required"] == ["order", "schema"]


@pytest.mark.parametrize(
    ("skill", "found", "inputs", "message"),
    [
        (REFUND, {"payments": ["p"]}, INPUTS, "has no refundable"),
        (REFUND, {"payments": [], "refundable": 1}, INPUTS, "has no payments.0"),
        (REFUND, None, {"order": "A1"}, "takes these inputs"),
        (replace(REFUND, tool_name=None), None, INPUTS, "not a fixed sequence"),
        (replace(REFUND, steps=(*REFUND.steps, SkillStep(tool="mail"))), None, INPUTS, "needs the tool mail"),
    ],
)
def test_a_sequence_stops_before_its_side_effect(shop, skill, found, inputs, message):
    shop.found = found or shop.found
    with pytest.raises(SkillError, match=message):
        skill.run(Run(Offline(), Task("")), {"find_order": shop.find_order, "refund": shop.refund}, **inputs)
    assert shop.paid == []


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        (SkillCheck("calls", "a"), True),
        (SkillCheck("calls", "broken"), False),
        (SkillCheck("calls_before", "a", "b"), True),
        (SkillCheck("calls_before", "b", "a"), False),
        (SkillCheck("calls_before", "a", "unused"), True),
        (SkillCheck("not_empty", "a"), True),
        (SkillCheck("not_empty", "b"), False),
        (SkillCheck("answer_has", value="有效"), True),
        (SkillCheck("answer_lacks", value="SORRY"), False),
        (SkillCheck("of_a_newer_server", "a"), True),
    ],
)
def test_checks(check, passes):
    run = Run(Offline(), Task(""))
    run.tool("a", output=0), run.tool("b", output="[]")
    run.tool("broken").error = "Down"
    run.output = "Sorry, 4 个有效订单"
    assert (Skill("s", "S", checks=(check,)).failed_checks(run) == []) == passes


def test_the_agent_runs_it_with_no_model_call_between_its_steps(shop, script, clock):
    model = script(move("skill_refund", **INPUTS), DONE)
    result, steps = work(model, shop.tools(), clock)
    assert (result.output, len(shop.paid), len(model.facts("decide"))) == ("Done", 1, 2)
    assert "skill_refund(order, schema)" in model.prompts[1].system
    assert "schema: how much" in model.prompts[1].system
    assert [step["name"] for step in steps if step["kind"] == "tool"] == ["find_order", "refund"]


def test_its_side_effect_happens_once_and_is_not_retried(shop, script, clock):
    twice = [move("skill_refund", **INPUTS), move("skill_refund", order="A1", schema="500"), DONE]
    work(script(*twice), shop.tools(), clock)
    assert len(shop.paid) == 1
    shop.failure = ToolError("transient", "Timed out")
    result, _ = work(script(*twice), shop.tools(), clock)
    assert (len(shop.paid), result.error) == (2, "Stopped to ask the user")


@pytest.mark.parametrize(
    ("inputs", "contract", "error"),
    [
        (INPUTS | {"schema": -1}, {}, "greater than 0"),
        (INPUTS, {"requires": ("sign_in",)}, "Call sign_in first"),
    ],
)
def test_the_contracts_of_all_its_tools_are_met_before_the_first_call(
    shop, script, clock, inputs, contract, error
):
    model = script(move("skill_refund", **inputs), DONE)
    _, steps = work(model, shop.tools(**contract), clock)
    assert error in model.facts("decide")[-1]["history"][0]["error"]
    assert not any(step["kind"] == "tool" for step in steps)


def test_a_skill_is_no_way_round_the_allow_list_or_the_step_limit(shop, script, clock):
    model = script(move("skill_refund", **INPUTS), DONE)
    work(model, shop.tools(), clock, limits=Limits(tools=frozenset({"find_order"})))
    assert "skill_refund" not in model.prompts[1].system
    result, _ = work(
        script(move("skill_refund", **INPUTS), DONE), shop.tools(), clock, limits=Limits(max_steps=1)
    )
    assert (shop.paid, result.error) == ([], "Stopped at the limit of 1 steps")
    result, _ = work(script(move("skill_refund")), shop.tools(), clock)
    assert result.error == "Stopped at the limit of 20 steps"


def test_a_failed_check_sends_the_answer_back_once(shop, script, clock):
    skill = Skill("s", "Look first", checks=(SkillCheck("calls", "find_order"),))
    mended = script(DONE, move("find_order", order="A1"), move("answer", text="Checked"))
    assert work(mended, shop.tools(), clock, skill)[0].output == "Checked"
    assert "find_order was not called" in mended.facts("decide")[1]["notes"][0]
    stubborn = script(DONE)
    assert (work(stubborn, shop.tools(), clock, skill)[0].output, len(stubborn.facts("decide"))) == (
        "Done",
        2,
    )


def test_in_a_trial_it_issues_no_real_refund(access, shop, script, clock):
    steps = [asdict(step) for step in REFUND.steps]
    skill = write_skill(access, name="Refund", steps=steps)
    tried.save(access, tried.tickets(1, 0))
    model = script(move("skill_refund", **INPUTS), DONE)
    agent = Agent(model, Offline(), shop.tools(), clock=clock)
    tried.start(access, skill).run(agent, arm="candidate")
    assert "skill_refund(order, schema)" in model.prompts[1].system
    assert (len(model.facts("decide")), shop.paid) == (1, [])


def test_the_documented_example_runs_against_the_real_server(server, project, tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/skills.md").read_text(encoding="utf-8")
    fields, example = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("json", "python"))
    with server.client(project) as api:
        skill = api.post("/skills", json=json.loads(fields) | {"mandatory": True}).json()["id"]
        api.post(f"/skills/{skill}/approve", json={"reason": "It holds", "release": True})
    names = {}
    client = f"Vetloop({server.url!r}, {project!r}, state_dir={str(tmp_path)!r}, guidance_timeout=60)"
    exec(example.replace("Vetloop()", client), names)
    with names["vetloop"] as vetloop, pytest.raises(ConnectionError, match="was not told"):
        vetloop.fact_changed(" ")
    assert (names["run"].output, names["objections"]) == ("Refunded pay-7", [])
