import os
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from benchmarks.threshold import similarities
from core.base.errors import InvalidError
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.guidance.warming import keep_index_warm
from core.llm.budget import spent_today
from core.llm.embedder import choose_embedder
from core.llm.embedding_local import embed_by_default
from core.policies.model import PolicySettings
from core.runs.features import TaskFeatures
from core.runs.redaction import Privacy
from tests.endpoint import HANG, fails, vectors
from tests.experiences import ask, given, release
from tests.writing import eventually


def by_fruit(request, padding=()):
    return vectors(
        *([float("apple" in text), float("pear" in text), 0.1, *padding] for text in request.body["input"])
    )


def use(access, endpoint):
    endpoint.default = by_fruit
    with access.write() as ctx:
        choose_embedder(ctx, "endpoint", "small", f"{endpoint.url}/embeddings")


def sent(endpoint):
    return [text for request in endpoint.requests for text in request.body["input"]]


@pytest.mark.parametrize("language", ["English", "Chinese"])
def test_one_default_threshold_suits_both_languages(language):
    related, unrelated = similarities(language)
    threshold = PolicySettings().similarity_threshold
    assert (related >= threshold).mean() > 0.75
    assert (unrelated >= threshold).mean() < 0.02


def test_a_short_chinese_task_does_not_match_by_a_collision_of_hashes():
    text = "忘记密码时，先通过短信验证身份，再发送重置链接"
    others = [chr(code) for code in range(0x4E00, 0x5600) if chr(code) not in text]
    values = embed_by_default(others) @ embed_by_default([text])[0]
    assert (values >= PolicySettings().similarity_threshold).sum() <= 1


def test_changing_the_embedder_rebuilds_the_index(access, endpoint):
    orders, apple = release(access), release(access, advice="Peel it.", trigger_condition="apple")
    assert given(access) == [orders]
    use(access, endpoint)
    assert given(access, "How many valid orders of apple?") == [apple]
    with access.write() as ctx:
        assert spent_today(ctx).calls == len(endpoint.requests) == 2
        choose_embedder(ctx, "default")
    assert given(access) == [orders]


def test_an_endpoint_may_swap_its_model(access, endpoint):
    use(access, endpoint)
    apple = release(access, trigger_condition="apple")
    assert given(access, "apple") == [apple]
    endpoint.default = lambda request: by_fruit(request, [0.0])
    assert given(access, "an apple") == given(access, "apple") == [apple]


def test_an_endpoint_gets_the_key_and_redacted_text_and_is_not_paid_twice(tmp_path, endpoint):
    settings = Settings(home=tmp_path, embedding_api_key="embedding-key")
    for first in (True, False):
        with closing(Workspace(settings)) as workspace:
            access = workspace.access("default", "reviewer-1")
            if first:
                use(access, endpoint)
                apple = release(access, trigger_condition="apple")
                with access.write() as ctx:
                    Privacy.change(ctx, kinds=["email"])
            assert given(access, "apple for a@example.com") == [apple]
        (tmp_path / "chroma.seal").unlink()
    task, experience, again = sent(endpoint)
    assert task == again == "apple for [email]"
    assert "definition" in experience
    assert endpoint.requests[0].headers["authorization"] == "Bearer embedding-key"


def test_while_the_embedder_is_down_approvals_and_mandatory_experiences_work(access, endpoint):
    use(access, endpoint)
    endpoint.default = fails(401)
    rule, apple = release(access, mandatory=True), release(access, trigger_condition="apple")
    assert endpoint.requests == []
    assert "VETLOOP_EMBEDDING_API_KEY" in ask(access, "apple").warning
    assert given(access, "an apple") == [rule]
    endpoint.default = by_fruit
    eventually(lambda: given(access, "apple") == [rule, apple])


def test_a_caller_who_cannot_wait_for_the_embedder_gets_mandatory_experiences(client, access, endpoint):
    use(access, endpoint)
    loaded = threading.Event()
    endpoint.default = lambda request: loaded.wait() and by_fruit(request)
    rule, apple = release(access, mandatory=True), release(access, trigger_condition="apple")

    def ask_within(seconds):
        reply = client.post(f"/guidance?wait_s={seconds}", json={"task": "apple"}).json()
        return [one["id"] for one in reply["experiences"]], reply["warning"]

    served, warning = ask_within(0.1)
    loaded.set()
    assert served == [rule]
    assert "Only mandatory" in warning
    assert ask_within(60) == ([rule, apple], None)


def test_a_model_that_hangs_over_the_task_type_does_not_hold_up_guidance(access, endpoint):
    endpoint.connect(access).default = HANG
    rule = release(access, mandatory=True)
    with access.write() as ctx:
        TaskFeatures.change(ctx, model_task_types=["refund", "count"])
    guidance = guide(access, Task(task="apple"), wait_s=0.5)
    assert [one.id for one in guidance.experiences] == [rule]
    assert "longer than the caller could wait" in guidance.warning


def test_a_server_embeds_what_was_approved_before_anyone_asks(workspace, access, endpoint):
    use(access, endpoint)
    keep_index_warm(workspace)
    release(access, trigger_condition="apple")
    eventually(lambda: any("apple" in text for text in sent(endpoint)))


@pytest.mark.parametrize(
    "choice", [("fastembed", "no/such-model"), ("endpoint", "small"), ("endpoint", "", "http://127.0.0.1:9")]
)
def test_an_incomplete_choice_is_refused(access, choice):
    with pytest.raises(InvalidError), access.write() as ctx:
        choose_embedder(ctx, *choice)


def embed_in_new_process(**environment):
    """Any attempt to use the network ends the process."""
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from core.llm.embedding_local import embed_by_default
print(len(embed_by_default(["a task"])))
"""
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def test_a_cached_model_needs_no_network():
    similarities("English")
    assert embed_in_new_process().stdout == "1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_a_model_that_cannot_be_downloaded_is_named(tmp_path):
    result = embed_in_new_process(XDG_CACHE_HOME=str(tmp_path), HF_HUB_OFFLINE="1")
    assert (
        "UnavailableError: The embedding model Xenova/all-MiniLM-L6-v2 could not be downloaded"
        in result.stderr
    )
