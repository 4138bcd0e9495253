import json

import pytest

from core.runs import indexing, reindexing
from core.runs.bodies import get_row, get_run
from core.runs.erasing import erase_runs
from core.runs.outline import steps_holding
from core.runs.tree import nodes
from db import fulltext
from tests.stories import search

PROMPT = "Follow the refund policy. 遵守规定"
MESSAGES = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "parcel"}]
ASKED = {"kind": "message", "role": "user", "output": "parcel"}
SPELLINGS = {
    "message": [{"kind": "message", "role": "developer", "output": PROMPT}, ASKED],
    "model call": [{"kind": "llm", "input": MESSAGES}] * 2,
    "beside the messages": [{"kind": "llm", "input": {"system": PROMPT, "messages": MESSAGES[1:]}}],
    "state": [{"output": {"messages": [{"type": "system", "content": PROMPT}, "parcel"]}}],
    "json": [{"input": json.dumps(MESSAGES, ensure_ascii=False)}],
}
RUNS = [{"id": name, "task": "t", "steps": steps} for name, steps in SPELLINGS.items()]


def found(access, *texts):
    with access.read() as ctx:
        return [len(search(ctx, text)) for text in texts]


@pytest.fixture
def stored_earlier(send, monkeypatch):
    """As an earlier release indexed them."""
    words = indexing._words
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "_words", lambda run, with_prompts: words(run, with_prompts=True))
        send(*RUNS)


def test_search_skips_the_system_prompt_however_it_was_logged(send, access):
    send(*RUNS)
    assert found(access, "refund", "规定", "prompt", "parcel") == [0, 0, 0, 5]
    with access.read() as ctx:
        assert [steps_holding(nodes(get_run(ctx, name)), ["refund", "prompt"]) for name in SPELLINGS] == [
            []
        ] * 5


def test_what_only_looks_like_one_is_still_found(send, access):
    call = {
        "kind": "tool",
        "name": "who",
        "output": {"role": "developer", "content": "Ada", "system": "Linux"},
    }
    complaint = {"kind": "message", "role": "system", "output": "Malformed call"}
    send({"task": "t", "output": PROMPT, "steps": [*SPELLINGS["message"], call, complaint]})
    assert found(access, "refund", "Ada", "Linux", "malformed") == [1] * 4


def test_runs_of_an_earlier_release_are_indexed_again(stored_earlier, access, send, monkeypatch):
    monkeypatch.setattr(reindexing, "_RUNS_AT_ONCE", 2)
    send({"task": "Stored since", "steps": SPELLINGS["message"]})
    assert found(access, "refund", "parcel") == [5, 6]
    assert reindexing.projects_to_reindex(access.workspace) == [access.project]
    while reindexing.projects_to_reindex(access.workspace):
        reindexing.reindex_some(access)
    assert found(access, "refund", "规定", "parcel") == [0, 0, 6]


@pytest.mark.parametrize("indexed_again", [False, True])
def test_erasing_such_a_run_leaves_none_of_its_words(stored_earlier, access, indexed_again):
    while indexed_again and reindexing.projects_to_reindex(access.workspace):
        reindexing.reindex_some(access)
    with access.write() as ctx:
        erase_runs(ctx, [get_row(ctx, name) for name in SPELLINGS])
        fulltext.compact(ctx.session)
    assert found(access, "refund", "规定", "parcel", "erased") == [0, 0, 0, 5]
