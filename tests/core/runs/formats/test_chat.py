import json

import pytest

IMAGE = "data:image/png;base64,AAAA"


def call(call_id, name="look_up", arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls, **more):
    return {"role": "assistant", "content": None, "tool_calls": list(calls), **more}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.fixture
def steps(clean):
    return lambda *messages: clean({"task": "x", "messages": messages})[0].steps


def test_a_bare_array_of_messages_is_one_run(clean):
    (run,) = clean(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "How many orders?"},
            calling(call("a", "count", '{"table": "orders"}')),
            result("a", "[[6]]"),
            {"role": "assistant", "content": "6"},
        ]
    )
    assert (run.id, run.task, run.output) == (None, "How many orders?", "6")
    assert [(step.kind, step.role or step.name, step.input, step.output) for step in run.steps] == [
        ("message", "system", None, "Be brief."),
        ("message", "user", None, "How many orders?"),
        ("tool", "count", {"table": "orders"}, [[6]]),
        ("message", "assistant", None, "6"),
    ]


@pytest.mark.parametrize("arguments", ["Berlin", '{"city": "Ber', "", "[" * 5000])
def test_arguments_that_are_not_json_stay_as_sent(steps, arguments):
    assert steps(calling(call("a", arguments=arguments)))[0].input == arguments


def test_results_find_their_calls_in_any_order_and_with_ids_used_twice(steps):
    found = steps(
        calling(call("a", "first"), call("b", "second"), call("a", "third"), call("c", "unanswered")),
        *(result("b", "2"), result("a", "1"), result("a", "3")),
        calling(call("c", "fourth")),
        *(result("c", "4"), result("z", "5")),
    )
    assert {step.name: step.output for step in found} == (
        {"first": "1", "second": "2", "third": "3", "unanswered": None, "fourth": "4", "": "5"}
    )


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ({"content": None}, None),
        ({}, None),
        ({"content": 42}, "42"),
        ({"content": ["one", "two"]}, "one\ntwo"),
        ({"content": [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]}, "one\ntwo"),
        ({"content": None, "refusal": "I cannot."}, "I cannot."),
        ({"content": [{"type": "audio", "id": "a"}]}, [{"type": "audio", "id": "a"}]),
        ({"content": "a\0b \ud83d"}, "a\ufffdb \ufffd"),
        ({"content": json.dumps({"city": "北京😀"})}, '{"city": "北京😀"}'),
        ({"content": r"Match [\u4e00-\u9fff]"}, r"Match [\u4e00-\u9fff]"),
        ({"content": "$5 and $6, **bold**"}, "$5 and $6, **bold**"),
    ],
)
def test_what_a_message_shows(steps, message, shown):
    assert [step.output for step in steps({"role": "assistant", **message})] == [shown]


@pytest.mark.parametrize(
    "message",
    [
        {"content": "6", "reasoning_content": "Count."},
        {"content": [{"type": "reasoning", "text": "Count."}, {"type": "text", "text": "6"}]},
        {"content": [{"type": "thinking", "thinking": "Count."}, "6"]},
        {"parts": [{"text": "Count.", "thought": True}, {"text": "6"}]},
    ],
)
def test_reasoning_stands_apart_from_the_answer(steps, message):
    (step,) = steps({"role": "assistant", **message})
    assert (step.reasoning, step.output) == ("Count.", "6")


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "image_url", "image_url": {"url": IMAGE}}, ["Chart:", {"type": "image", "url": IMAGE}]),
        (
            {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}},
            ["Chart:", {"type": "image", "url": IMAGE}],
        ),
        (
            {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
            "Chart:\n[image: https://example.com/a.png]",
        ),
    ],
)
def test_an_image_is_kept_only_if_it_is_inline(steps, block, shown):
    (step,) = steps(calling(call("a")), result("a", [{"type": "text", "text": "Chart:"}, block]))
    assert step.output == shown


@pytest.mark.parametrize(
    "messages",
    [
        [
            {"role": "assistant", "function_call": {"name": "f", "arguments": '{"n": 1}'}},
            {"role": "function", "name": "f", "content": "ok"},
        ],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {"n": 1}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]},
        ],
        [
            {"type": "function_call", "id": "item", "call_id": "a", "name": "f", "arguments": '{"n": 1}'},
            {"type": "function_call_output", "call_id": "a", "output": "ok"},
        ],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"n": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": "ok"}}]},
        ],
        [
            {"type": "ai", "content": "", "tool_calls": [{"id": "a", "name": "f", "args": {"n": 1}}]},
            {"type": "tool", "tool_call_id": "a", "content": "ok"},
        ],
    ],
)
def test_other_spellings_of_a_tool_call(steps, messages):
    (step,) = steps(*messages)
    assert (step.kind, step.name, step.role, step.input, step.output) == ("tool", "f", None, {"n": 1}, "ok")


def test_numbers_that_json_lacks_are_shown_in_data_and_unknown_in_fields(clean):
    (run,) = clean(f'{{"task": "x", "outcome": NaN, "tenant": NaN, "output": [NaN, -Infinity, {2**70}]}}')
    assert (run.outcome, run.tenant, run.output) == (None, None, ["NaN", "-Infinity", str(2**70)])


def test_unknown_keys_and_a_boolean_outcome_are_kept(clean):
    (run,) = clean(
        {"trial": 2, "outcome": False, "messages": [{"role": "user", "content": "x", "lang": "en"}]}
    )
    assert (run.trial, run.outcome, run.steps[0].attributes) == (2, 0, {"lang": "en"})
