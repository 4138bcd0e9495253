"""What is shown for each oddity, from the bytes of a file to the text on the page."""

import io
import json

import pytest

from core.intake.ingest import import_file
from core.runs.bodies import export_runs
from core.runs.model import Run
from core.runs.tree import nodes
from pages.widgets.trajectory.transcript import task_and_answer, transcript

PIXEL = "data:image/png;base64,iVBORw0KGgo="


@pytest.fixture
def drawn(access):
    def draw(**record):
        assert (
            import_file(access, io.BytesIO(json.dumps({"task": "t"} | record).encode()), "r.json").runs == 1
        )
        with access.read() as ctx:
            [run] = map(Run.model_validate_json, export_runs(ctx))
        return transcript(nodes(run))

    return draw


def calls(*arguments):
    made = [{"id": "c", "function": {"name": "find", "arguments": one}} for one in arguments]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(content):
    return {"role": "tool", "tool_call_id": "c", "content": content}


def user(content):
    return {"role": "user", "content": content}


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize(
    ("messages", "shown"),
    [
        ([calls("bare words")], ["bare words"]),
        ([calls('{"id": 1')], ['{"id": 1']),
        ([calls("one"), result("first"), calls("two"), result("second")], ["one", "first", "two", "second"]),
        ([calls("one", "two")], ["one", "two"]),
        ([user(None), {"role": "assistant"}], ["(empty)", "Assistant"]),
        ([user(["one", {"type": "text", "text": "two"}])], ["one two"]),
        ([user([{"type": "reasoning", "text": "hmm"}, "so"])], ["hmm", "so"]),
        ([calls("x"), result([image("http://127.0.0.1:9/x.png")])], ["[image: http://127.0.0.1:9/x.png]"]),
        ([calls('{"x": NaN, "y": Infinity}')], ["NaN", "Infinity"]),
        ([calls('{"city": "\\u5317\\u4eac"}')], ["北京"]),
        ([user("before\0after")], ["before", "after"]),
        ([user("$1 and $2 **x** <b>y</b>")], ["$1 and $2 **x** <b>y</b>"]),
    ],
)
def test_an_oddity_is_shown_as_it_was_meant(drawn, messages, shown):
    html = drawn(messages=messages)
    places = [html.striptags().index(text) for text in shown]
    assert places == sorted(places)
    assert "<img" not in html
    assert "\0" not in html


def test_escaped_chinese_in_a_step_is_shown_as_chinese(drawn):
    text = drawn(steps=[{"kind": "tool", "output": '{"city": "\\u5317\\u4eac"}'}]).striptags()
    assert ("北京" in text, "u5317" in text) == (True, False)


@pytest.mark.parametrize(
    ("url", "pictures"),
    [
        (PIXEL, 1),
        ("http://127.0.0.1:9/x.png", 0),
        ("data:image/svg+xml;base64,AAAA", 0),
        (PIXEL + '" x="', 0),
    ],
)
def test_only_plain_inline_images_become_pictures(drawn, url, pictures):
    assert drawn(steps=[{"output": [{"type": "image", "url": url}]}]).count("<img") == pictures


def test_a_huge_message_is_cut_and_says_so(drawn):
    html = drawn(messages=[user("x" * 5_000_000)])
    assert len(html) < 40_000
    assert "4,970,000 more characters not shown" in html


def test_every_public_trace_is_drawn_with_its_task_and_tools(shared, load, access):
    load(
        *(path for kind in ("otlp", "langfuse", "atif") for path in (shared / "traces" / kind).glob("*.json"))
    )
    with access.read() as ctx:
        runs = [*map(Run.model_validate_json, export_runs(ctx))]
    assert len(runs) >= 19
    for run in runs:
        text = (task_and_answer(run) + transcript(nodes(run))).striptags()
        assert run.task.split()[0] in text
        assert all(node.step.name in text for node in nodes(run) if node.step.kind == "tool")
