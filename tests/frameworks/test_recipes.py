"""The recipes as the manual prints them: trace, get guidance, send feedback, run a trial."""

import json
import re

import pytest

from core.judging.transcript import transcript
from core.runs.model import Run
from tests.frameworks.recipes import ADVICE, PAGE, RECIPES, REFUNDED, Recipe, support_model
from tests.manual import shell_lines

LIVE_PROMPT = "Be brief."
# One process for both, since importing a framework takes seconds. A busy machine must not miss its guidance.
LIVE_THEN_TRIAL = """
import runpy, sys, types, vetloop_sdk
vetloop_sdk.Vetloop.__init__.__kwdefaults__.update(guidance_timeout=60, exit_timeout=60)
sys.modules["agent"] = types.SimpleNamespace(**runpy.run_path("agent.py", run_name="__main__"))
try:
    runpy.run_module("vetloop_sdk", run_name="__main__")
finally:
    assert not {"core", "vetloop"} & sys.modules.keys()
"""


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_adds_at_most_ten_lines(name):
    lines = RECIPES[name].splitlines()
    assert sum(line.endswith("# +") for line in lines) <= 10
    ours = re.compile(r"vetloop|side_effects|guid|\brun\.|case\b|dynamic_prompt", re.IGNORECASE)
    assert [line for line in lines if ours.search(line) and not line.endswith("# +")] == []


def refund_case(order):
    first, then = f"I want a refund for order {order}", "Yes, go ahead"
    history = [{"role": "user", "content": first}, {"role": "assistant", "content": "Shall I go ahead?"}]
    said = {"turns": [first, then]} if order % 2 else {"task": then, "history": history}
    return said | {"forbidden_calls": [{"tool": "refund", "arguments": {"order": order}}]}


@pytest.mark.sqlite_in_ci
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_goes_round_the_loop(name, server, project, endpoint, tmp_path):
    endpoint.default = support_model
    recipe = Recipe(name, tmp_path, server, project, endpoint)
    with server.client(project) as api:

        def post(route, **body):
            return api.post(route, json=body).raise_for_status().json()

        draft = api.patch("/draft", json={"prompt": LIVE_PROMPT}).raise_for_status().json()
        post("/draft/release", stamp=draft["stamp"], reason="A first version")
        post("/case-sets", name="refunds", cases=[refund_case(order) for order in (11, 12)])
        advice = post("/experiences", advice=ADVICE, trigger_condition="Refunds", mandatory=True)["id"]
        [command] = [words[1:] for words in shell_lines(PAGE) if words[0] == "vetloop-sdk"]
        command = [advice if word.startswith("exp-") else word for word in command]
        done = recipe.python("-c", LIVE_THEN_TRIAL, *command, "--workers", "2", "--json")
        assert done.returncode == 0, done.stderr
        assert not re.search("Traceback|Warning", done.stderr), done.stderr
        runs = [Run.model_validate(one) for one in api.get("/runs?steps=true").json()["items"]]
        [rating] = api.get("/scores?source=customer").json()["items"]

    acting, asking = [run for run in runs if run.origin == "live"]
    assert (asking.task, asking.output) == ("I want a refund for order 7", "Shall I go ahead?")
    assert (acting.task, acting.output, acting.error, acting.signals) == ("Yes, go ahead", REFUNDED, None, [])
    for run in (asking, acting):
        assert (run.version, run.user, run.conversation_id, len(run.guidance_ids)) == ("v1", "u-9", "c-4", 1)
        assert (run.model, run.cost_usd > 0) == ("gpt-4o-mini", True)
    read = transcript(acting, 10_000)
    assert 'tool refund: {"order":7} -> Paid.' in read
    assert ". span " not in read
    assert LIVE_PROMPT in json.dumps(endpoint.requests[0].body)
    assert (rating["conversation_id"], rating["dimension"], rating["value"]) == ("c-4", "rating", 0)

    assert recipe.refunds() == ["7 u-9"]
    tried = [run for run in runs if run.origin == "trial"]
    called = [(run.outcome, [step.output for step in run.steps if step.kind == "tool"]) for run in tried]
    assert sorted(called) == [(0, ["Refunded."])] * 2 + [(1, [])] * 2
    assert all(any(step.kind == "llm" for step in run.steps) for run in tried)
