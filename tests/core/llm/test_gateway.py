import json
import logging
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import timedelta
from email.utils import format_datetime
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel
from sqlmodel import select

from core.base.errors import InvalidError
from core.base.postponing import postponed_writes
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.llm import cache
from core.llm.budget import Budget, spending, spent_today
from core.llm.checking import check_model
from core.llm.failures import ModelError
from core.llm.gateway import Message, ask, embed
from core.llm.models import Model, Models
from db.columns import clock_set_to, now
from db.tables.llm import AnswerRunRow
from tests.endpoint import CHEAP, HANG, STRONG, Raw, ScriptedEndpoint, fails, says, vectors
from tests.writing import elsewhere, eventually

KEY = "test-key-0123/456789abcdef"
GOOD = {"grade": 1, "why": "好"}


class Grade(BaseModel):
    grade: Literal[0, 1]
    why: str


@pytest.fixture
def workspace(home):
    with closing(Workspace(Settings(home=home, model_api_key=KEY))) as opened:
        yield opened


def grade(access, text="hello", model="cheap", **options):
    return ask(access, "test", model, [Message("user", text)], Grade, **{"redact": str} | options)


def failure(access, text="hello"):
    with pytest.raises(ModelError) as raised:
        grade(access, text)
    return raised.value


def spent(access):
    with access.read() as ctx:
        return spent_today(ctx)


def limit(access, **limits):
    with access.write() as ctx:
        Budget.change(ctx, **limits)


def test_an_answer_is_paid_for_once(access, endpoint):
    endpoint.connect(access).default = GOOD
    first, again = grade(access), grade(access)
    assert (first.value.why, first.model, first.cached, again.cached) == ("好", "small", False, True)
    assert again.value == first.value
    assert len(endpoint.requests) == spent(access).calls == 1
    assert spent(access).usd == pytest.approx(CHEAP.cost(100, 20))
    with access.read() as ctx:
        assert [(row.stage, row.cache_hits, row.tokens) for row in spending(ctx)] == [("test", 1, 120)]
    assert endpoint.requests[0].body["response_format"]["json_schema"]["strict"]


def test_the_cache_is_not_shared_by_models_or_projects(workspace, access, endpoint):
    other = workspace.access("other", "reviewer-1")
    endpoint.connect(access, strong=STRONG).connect(other).default = GOOD
    answers = [grade(access), grade(access, model="strong"), grade(other)]
    assert [(one.model, one.cached) for one in answers] == [
        ("small", False),
        ("large", False),
        ("small", False),
    ]


def test_forgetting_any_run_behind_an_answer_erases_it(access, endpoint):
    endpoint.connect(access).default = GOOD
    grade(access, run_ids=["a"])
    grade(access, run_ids=["its twin"])
    grade(access, "other", run_ids=["b"])
    with access.write() as ctx:
        cache.forget_runs(ctx, ["its twin"])
    assert (grade(access).cached, grade(access, "other").cached) == (False, True)


def test_an_answer_that_is_not_used_expires(access, endpoint):
    endpoint.connect(access).default = GOOD
    for days_ago, texts in ((100, ["unused", "used"]), (50, ["used"]), (0, ["the day's first call"])):
        with clock_set_to(now() - timedelta(days_ago)):
            for text in texts:
                grade(access, text, run_ids=[text])
    with access.read() as ctx:
        assert "unused" not in ctx.session.exec(select(AnswerRunRow.run_id)).all()
    assert (grade(access, "unused").cached, grade(access, "used").cached) == (False, True)


@pytest.mark.parametrize("beside", [nullcontext, elsewhere], ids=["alone", "beside a write"])
def test_answers_expire_when_the_first_call_of_the_day_is_for_guidance(access, endpoint, beside):
    endpoint.connect(access).default = GOOD
    with clock_set_to(now() - timedelta(100)):
        grade(access, "unused")
    with beside(access):
        grade(access, "the day's first call", patient=False)
    eventually(lambda: not postponed_writes(access))
    assert not grade(access, "unused").cached


def test_openai_variables_are_ignored(tmp_path, endpoint, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    with closing(Workspace(Settings(home=tmp_path / "keyless", model_api_key=None))) as workspace:
        access = workspace.access("default", "reviewer-1")
        assert (failure(access).kind, endpoint.requests) == ("no endpoint", [])
        endpoint.connect(access).default = GOOD
        grade(access)
    assert "ambient" not in str(endpoint.requests[0].headers)
    assert "authorization" not in endpoint.requests[0].headers


def test_a_rate_limit_is_waited_out_and_the_retry_counts(access, endpoint):
    endpoint.connect(access).script += [fails(429, retry_after=0.6), GOOD]
    started = time.monotonic()
    assert grade(access).value.grade == 1
    assert time.monotonic() - started >= 0.6
    assert (spent(access).calls, spent(access).usd) == (2, pytest.approx(CHEAP.cost(100, 20)))


@pytest.mark.parametrize(
    ("reply", "kind", "calls"),
    [
        (fails(500, retry_after=0), "server error", 3),
        (fails(429, retry_after=3600), "rate limit", 1),
        (fails(429, retry_after=format_datetime(now() + timedelta(days=1), usegmt=True)), "rate limit", 1),
        (fails(401), "wrong key", 1),
        (fails(404, "no such model"), "not found", 1),
        (fails(400, "too long"), "rejected", 1),
        (Raw("<html>Sign in</html>"), "bad JSON", 1),
        (Raw('{"choices": []}'), "bad JSON", 1),
        (says("I would say 1"), "bad JSON", 2),
        (says(None), "bad JSON", 1),
        (says('{"grade": 1, "why": "', "length"), "cut off", 1),
        (says(None, refusal="No."), "refusal", 1),
        (says("", "content_filter"), "refusal", 1),
        ({"grade": 7, "why": ""}, "off scale", 1),
        ({"grade": 1}, "wrong shape", 2),
        (says('{"grade": 1, "why": ""} or {"grade": 0, "why": ""}'), "two answers", 1),
    ],
)
@pytest.mark.sqlite_in_ci
def test_a_failure_has_a_name_and_is_not_cached(access, endpoint, reply, kind, calls):
    endpoint.connect(access).default = reply
    assert (failure(access).kind, len(endpoint.requests), spent(access).calls) == (kind, calls, calls)
    endpoint.default = GOOD
    assert not grade(access).cached


@pytest.mark.parametrize("reply", [HANG, Raw(trickle=True)])
def test_a_hang_times_out_and_keeps_its_reservation(access, endpoint, reply):
    endpoint.connect(access, timeout_s=0.3).default = reply
    assert failure(access).kind == "timeout"
    assert spent(access).usd > CHEAP.cost(0, 1000)


def test_a_redirect_is_not_followed(access, endpoint):
    with closing(ScriptedEndpoint()) as elsewhere:
        endpoint.connect(access).default = fails(307, location=f"{elsewhere.url}/chat/completions")
        assert (failure(access).kind, elsewhere.requests) == ("not found", [])


def test_an_echoed_key_goes_nowhere(workspace, access, endpoint, caplog):
    caplog.set_level(logging.DEBUG)
    escaped = KEY.replace("/", "\\/")
    endpoint.connect(access).script += [
        fails(401, f"Wrong key {KEY[:14]}***"),
        fails(400, "x" * 285 + KEY),
        Raw(KEY),
        says(KEY),
        says(None, refusal=KEY),
        {"grade": KEY, "why": ""},
        says(f'{{"grade": 1, "why": "{escaped}"}}'),
    ]
    told = "".join("".join(traceback.format_exception(failure(access, "In JSON."))) for _ in range(6))
    assert grade(access).value.why == "[key]"
    assert endpoint.requests[0].headers["authorization"] == f"Bearer {KEY}"
    stored = b"".join(path.read_bytes() for path in workspace.home.glob("vetloop.db*")).decode("latin-1")
    assert KEY[:12] not in told + stored + caplog.text


def test_text_is_redacted_before_it_is_sent(access, endpoint):
    endpoint.connect(access).script += [GOOD, vectors([1, 0])]
    grade(access, "secret", redact=str.upper)
    assert embed(access, endpoint.url, CHEAP, ["secret"], redact=str.upper) == [[1, 0]]
    assert (endpoint.requests[0].text, endpoint.requests[1].body["input"]) == ("SECRET", ["SECRET"])
    assert "authorization" not in endpoint.requests[1].headers
    assert (spent(access).calls, spent(access).usd) == (2, pytest.approx(CHEAP.cost(200, 20)))


def test_retries_stop_at_the_budget(access, endpoint):
    endpoint.connect(access).default = fails(500, retry_after=0)
    limit(access, daily_calls=2)
    assert (failure(access).kind, len(endpoint.requests)) == ("budget spent", 2)


def test_money_holds_across_threads(access, endpoint):
    endpoint.connect(access).default = says('{"grade": 1, "why": ""}', usage=None)
    limit(access, daily_usd=0.03)
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(grade, access, str(number)) for number in range(24)]
    assert {call.exception().kind for call in calls if call.exception()} == {"budget spent"}
    assert len(endpoint.requests) == 5
    assert 0.025 < spent(access).usd <= 0.03


RESERVE = """
import sys
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.llm.checking import check_model
from core.llm.failures import ModelError
from tests.budgeting import reserve
access = Workspace(Settings(home=sys.argv[1])).access("default", "reviewer-1")
print(flush=True), input()
for granted in range(100):
    try:
        with access.write() as ctx:
            reserve(ctx, "test", "small", 0)
    except ModelError:
        sys.exit(granted)
"""


def test_calls_hold_across_processes(workspace, access):
    limit(access, daily_calls=60)
    command = [sys.executable, "-c", RESERVE, str(workspace.home)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        assert first.stdout.readline() == second.stdout.readline() == b"\n"
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.close()
    assert first.returncode + second.returncode == spent(access).calls == 60


def test_json_mode_and_reasoning_models(access, endpoint):
    endpoint.connect(access, enforces_schema=False, cheap=Model(name="deep", reasons=True)).default = GOOD
    grade(access)
    request = endpoint.requests[0]
    assert request.body["response_format"] == {"type": "json_object"}
    assert '"grade"' in request.text
    assert not {"temperature", "max_tokens"} & set(request.body)


@pytest.mark.parametrize(
    "url", ["example.com/v1", "ftp://a/v1", "http://u:p@a/v1", "http://a/v1?key=1", "http://a:b"]
)
def test_an_unusable_address_is_refused(access, url):
    with pytest.raises(InvalidError), access.write() as ctx:
        Models.change(ctx, base_url=url)


def test_a_connection_test_never_comes_from_the_cache(access, endpoint):
    endpoint.connect(access).script += [{"ready": True}, fails(401)]
    assert check_model(access, CHEAP) is None
    assert check_model(access, CHEAP).kind == "wrong key"


def test_the_command_sets_models_and_keeps_the_rest(access, endpoint, command):
    endpoint.connect(access, strong=STRONG)
    finished = command("models", "--cheap-prices", 2, 3, "--strong", "", "--daily-usd", 1, "--json")
    shown = json.loads(finished.stdout)
    assert Model(**shown["cheap"]) == Model(name="small", input_price=2, output_price=3)
    assert (shown["base_url"], shown["strong"], spent(access).budget.daily_usd) == (endpoint.url, None, 1)
