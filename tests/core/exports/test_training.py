import json

from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam
from pydantic import TypeAdapter

from core.admin.forgetting import forget
from core.exports.training import Wanted, fine_tuning_lines, preference_lines
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.runs.redaction import Privacy
from tests.skills import refund_run

MESSAGE, TOOL = TypeAdapter(ChatCompletionMessageParam), TypeAdapter(ChatCompletionToolParam)


def exported(access, lines, **wanted):
    with access.read() as ctx:
        return [json.loads(line) for line in lines(ctx, Wanted(**wanted))]


def assert_openai_takes(request):
    """By the client's own types, and with each result straight after its call."""
    messages, waiting = request["messages"], []
    declared = {TOOL.validate_python(tool)["function"]["name"] for tool in request.get("tools", [])}
    for message in messages:
        calls = list(MESSAGE.validate_python(message).get("tool_calls", []))
        assert waiting == ([message["tool_call_id"]] if message["role"] == "tool" else [])
        assert all(call["function"]["name"] in declared for call in calls)
        waiting = [call["id"] for call in calls]
    assert any(message["role"] == "user" for message in messages)


def test_only_verified_runs_teach_and_their_failed_calls_do_not(access, send):
    with access.write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt="Be exact."))
        draft.release(ctx, "First")
    mended = refund_run(1, version="v1", task="请给 A1 退款")
    mended["steps"].insert(0, {"kind": "tool", "name": "shop.find", "input": "A1", "error": "No such tool"})
    send(mended, refund_run(2, outcome=0), refund_run(3, outcome=None), refund_run(4, user="u-4"))
    forget(access, "u-4")

    [example] = exported(access, fine_tuning_lines)
    assert_openai_takes(example)
    messages = example["messages"]
    assert [one["content"] for one in (*messages[:2], messages[-1])] == [
        "Be exact.",
        "请给 A1 退款",
        "Refunded",
    ]
    assert [one.get("weight") for one in messages if "tool_calls" in one] == [0, None, None]
    assert messages[2]["tool_calls"][0]["function"] == {"name": "shop_find", "arguments": '{"input":"A1"}'}


def test_an_export_keeps_to_its_tenant_and_to_newer_privacy_rules(access, send):
    send(refund_run(1, tenant="acme", task="Refund me at a@example.com"), refund_run(2, tenant="zeta"))
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    [example] = exported(access, fine_tuning_lines, tenant="acme")
    assert example["messages"][0] == {"role": "user", "content": "Refund me at [email]"}


def test_a_preference_is_the_first_turn_at_which_a_pass_and_a_failure_part(access, send):
    wrong, unlucky = refund_run(1, id="wrong", outcome=0), refund_run(1, id="unlucky", outcome=0)
    wrong["steps"][1]["input"] = {"payment": "A1"}
    unlucky["steps"][0]["output"] = {}
    elsewhere = refund_run(1, id="elsewhere", outcome=0, tenant="zeta", output="No")
    send(refund_run(1), refund_run(1, id="again"), wrong, unlucky, elsewhere)

    [pair] = exported(access, preference_lines)
    assert list(pair) == ["input", "preferred_output", "non_preferred_output"]
    assert_openai_takes(pair["input"])
    assert [one["role"] for one in pair["input"]["messages"]] == ["user", "assistant", "tool"]
    [good], [bad] = pair["preferred_output"], pair["non_preferred_output"]
    arguments = [one["tool_calls"][0]["function"]["arguments"] for one in (good, bad)]
    assert arguments == ['{"payment":"pay-1"}', '{"payment":"A1"}']


def test_other_wording_midway_through_a_chat_is_no_preference(access, send):
    def chat(greeting, outcome):
        said = [("user", "Hi"), ("assistant", greeting), ("user", "Refund me"), ("assistant", "Done")]
        steps = [{"kind": "message", "role": role, "output": text} for role, text in said]
        return {"task": "Hi", "outcome": outcome, "steps": steps}

    send(chat("Hello", 1), chat("Good day", 0))
    assert exported(access, preference_lines) == []


def test_a_chat_log_stays_the_chat_that_it_was(access, send):
    said = [
        ("system", "Be kind."),
        ("assistant", "Hello"),
        ("user", "Hi"),
        ("assistant", "Bye"),
        ("user", "Thanks"),
    ]
    send(
        {
            "task": "Hi",
            "output": "Bye",
            "outcome": 1,
            "steps": [{"kind": "message", "role": r, "output": t} for r, t in said],
        }
    )
    [example] = exported(access, fine_tuning_lines)
    assert example == {"messages": [{"role": role, "content": text} for role, text in said[:-1]]}
