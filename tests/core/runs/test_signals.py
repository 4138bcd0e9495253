import pytest

from core.runs.model import Run, Step
from core.runs.signals import error_kind, find_signals


def call(name="query", **fields):
    return {"kind": "tool", "name": name, "input": {"a": 1, "b": 2}, "output": "ok"} | fields


def signals(*steps, **fields):
    run = Run(task="t", steps=list(steps), **fields)
    places = {id(step): place for place, step in enumerate(run.steps, 1)}
    return [(signal.name, places.get(id(signal.step))) for signal in find_signals(run, run.steps)]


@pytest.mark.parametrize(
    ("error", "given", "kind"),
    [
        ("timed out", "permission", "permission"),
        ("boom", "TimeoutError", "transient"),
        ("boom", "429", "transient"),
        ("HTTP 403", None, "permission"),
        ("Invalid API key", None, "permission"),
        ("503 Service Unavailable", None, "transient"),
        ("Tool 'refund' not found", None, "unavailable"),
        ("no such column: total", None, "arguments"),
        ("请求超时", None, "transient"),
        ("参数错误", None, "arguments"),
        ("没有权限", None, "permission"),
        ("The price is 500, but 403 was paid", None, "other"),
    ],
)
def test_an_error_keeps_its_kind_or_is_classed_by_its_text(error, given, kind):
    assert error_kind(Step(error=error, error_kind=given)) == kind


def test_a_repeat_has_the_same_tool_and_arguments_in_any_order():
    steps = call(), call("other"), call(input={"a": 2}), call(input={"b": 2, "a": 1})
    assert signals(*steps) == [("repeat", 4)]


def test_calls_by_the_user_or_without_logged_arguments_are_not_repeats():
    assert signals(call(role="user"), call(role="user"), call(input=None), call(input=None)) == []


def test_only_the_next_call_to_a_failed_tool_is_a_retry():
    steps = call(error="timeout"), call("other"), call(input=2), call(input=3)
    assert signals(*steps) == [("error:transient", 1), ("retry", 3)]


@pytest.mark.parametrize(
    ("step", "found"),
    [
        ({"kind": "llm", "output": "a", "finish_reason": "MAX_TOKENS"}, True),
        ({"kind": "llm", "input": "a", "error": "maximum context length is 8192"}, True),
        (call(output="rows... [output truncated]"), True),
        (call(output="The table was truncated"), False),
    ],
)
def test_truncation(step, found):
    assert signals(step) == [("truncated", 1)] * found


def test_thin_logs_never_depend_on_the_outcome():
    assert signals(outcome=0) == signals(outcome=1) == signals({"name": "bare"}) == [("thin", None)]
    assert signals(call(), error="Error") == [("crash", None), ("thin", None)]
    assert signals(call(), error="Out of budget") == [("crash", None)]
