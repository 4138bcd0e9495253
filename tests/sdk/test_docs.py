import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def shop_assistant(request):
    purpose = request["response_format"]["json_schema"]["name"]
    looked_up = "history" in json.loads(request["messages"][1]["content"])
    tool, arguments = ("answer", {"text": "It has shipped."}) if looked_up else ("order_status", {"id": 7})
    replies = {
        "plan": {"plans": [{"stages": ["look it up"], "score": 1}]},
        "decide": {"options": [{"calls": [{"tool": tool, "arguments": arguments}], "ends_stage": True}]},
        "value": {"score": 0.5},
        "check": {"reason": "No promise.", "allowed": True},
    }
    return json.dumps(replies[purpose])


def run_examples(page):
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    with names["vetloop"] as vetloop:
        assert vetloop.flush(60)
        assert vetloop.refused() == []


@pytest.mark.parametrize(
    ("page", "runs", "scores"), [("sdk/README.md", 1, 0), ("docs/sdk.md", 3, 3), ("docs/runtime.md", 3, 0)]
)
def test_the_examples_run(stand_in, page, runs, scores):
    stand_in.chat = shop_assistant
    run_examples(page)
    assert [run.get("error") for run in stand_in.stored["runs"]] == [None] * runs
    assert len(stand_in.stored["scores"]) == scores


def test_the_examples_reach_the_real_server(server, project, stand_in, monkeypatch):
    monkeypatch.setenv("VETLOOP_URL", server.url)
    monkeypatch.setenv("VETLOOP_PROJECT", f"{project}-订单")
    run_examples("docs/sdk.md")
    exported = server.run("export", "runs", "--project", f"{project}-订单").stdout.splitlines()
    tasks = {json.loads(line)["task"] for line in exported}
    assert tasks == {"How many valid orders today?", "Refund order 7", "今天有多少有效订单？"}
