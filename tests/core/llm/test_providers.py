import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from core import jobs
from core.base.text import digest
from core.judging.batches import Selection, plan_batch
from core.judging.judges import current_panel
from core.llm import budget, cache, patience
from core.llm.budget import spending
from core.llm.checking import check_model
from core.llm.failures import ModelError
from core.llm.gateway import embed
from core.llm.learnt import forget_learnt
from core.llm.models import Model
from core.llm.prices import is_provider
from core.llm.profiles import profiles
from core.scoring.rubrics import Rubric, save_rubric
from db.columns import clock_set_to, now
from tests import providers
from tests.budgeting import reserve
from tests.core.llm.test_gateway import GOOD, failure, grade, limit, spent
from tests.endpoint import CHEAP, Raw, fails, says, vectors
from tests.judged import dimension, finish, judge, judge_scores, runs, set_up, start, verdict
from tests.providers import PROVIDERS, THINKING, error

pytestmark = pytest.mark.sqlite_in_ci
BARE = Model(name="some-model")
QUOTA = "You exceeded your current quota, please check your plan and billing details."
FLAGGED = error(403, "Your input was flagged.", code=403, metadata={"flagged_input": "private words"})


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not taken."""
    noted = []
    monkeypatch.setattr("core.llm.calls.pause", noted.append)
    return noted


def learnt(access, role="cheap"):
    with access.read() as ctx:
        return " ".join(profiles(ctx)[role].learnt)


def judge_name(access):
    with access.read() as ctx:
        return current_panel(ctx).judges["support"].name


def estimate(access):
    with access.read() as ctx:
        return plan_batch(ctx, Selection()).cost


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_address_and_a_name_are_enough(access, endpoint, send, provider):
    set_up(access, endpoint, cheap=BARE)
    endpoint.default = provider(verdict())
    send(*runs(25))
    assert judge(access).done == 25
    # Only the first four calls, which start together, have anything to learn.
    assert len(endpoint.requests) <= 25 + 4 * 3
    # Its name from before there was an effort to set or anything to learn.
    assert judge_name(access) == "support-v1-4e45d7"
    assert check_model_on(access, endpoint, provider) is None


def check_model_on(access, endpoint, provider):
    with access.write() as ctx:
        forget_learnt(ctx)
    endpoint.default = provider({"ready": True})
    return check_model(access, BARE)


def test_what_is_learnt_is_kept_for_that_model_and_empties_no_cache(access, endpoint):
    endpoint.connect(access, strong=BARE).default = GOOD
    grade(access, "before")
    with access.read() as ctx:  # Where earlier releases kept it.
        assert cache.find(ctx, digest([endpoint.url, endpoint.requests[0].body]))
    endpoint.default = providers.openai_reasoning(GOOD)
    grade(access, "first")
    endpoint.requests.clear()
    assert (grade(access, "before").cached, grade(access, "first").cached) == (True, True)
    grade(access, "second")
    assert len(endpoint.requests) == 1
    assert all(words in learnt(access) for words in ("max_tokens", "temperature", "thinks for about"))
    assert learnt(access, "strong") == ""


def test_a_refusal_that_no_change_gets_past_teaches_nothing(access, endpoint):
    endpoint.connect(access).default = fails(400, "Your text about temperature and schema is not allowed.")
    assert (failure(access).kind, len(endpoint.requests), learnt(access)) == ("rejected", 3, "")


def test_room_to_think_is_given_once(access, endpoint):
    endpoint.connect(access).default = says("", "length")
    assert "reasoning effort" in str(failure(access))
    assert [request.body["max_tokens"] for request in endpoint.requests] == [1000, 17_000]


@pytest.mark.parametrize(
    ("refusal", "cap"),
    [
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("max_tokens is too large: 17000. This model supports at most 16384 completion tokens.", 16384),
        ("'max_tokens' is too large: 17000. This model's maximum context length is 8192 tokens.", 4096),
    ],
)
def test_room_to_think_stays_within_what_the_model_allows(access, endpoint, refusal, cap):
    endpoint.connect(access).script += [says("<think>Hm", "length"), fails(400, refusal), GOOD]
    grade(access)
    assert endpoint.requests[-1].body["max_tokens"] == cap


def test_a_limit_is_fitted_to_each_prompt_and_not_remembered(access, endpoint):
    endpoint.connect(access).default = providers.vllm(GOOD)
    endpoint.script.append(says("", "length"))
    assert [grade(access, "abc " * words).value.grade for words in (1, 5000, 7600, 2)] == [1] * 4
    assert (endpoint.requests[-1].body["max_tokens"], "at most" in learnt(access)) == (4096, False)
    assert failure(access, "abc " * 9000).kind == "rejected"


def test_an_answer_that_runs_on_in_blanks_is_no_thinking(access, endpoint):
    endpoint.connect(access).default = says('{"grade":' + "\n" * 997, "length", {"completion_tokens": 1000})
    assert (failure(access).kind, learnt(access)) == ("cut off", "")


def test_the_name_of_the_limit_can_change_back(access, endpoint):
    for key in ("max_completion_tokens", "max_tokens"):
        endpoint.connect(access).default = providers.takes_only(key, GOOD)
        grade(access, key)
    assert learnt(access) == "It refuses max_completion_tokens, so it gets max_tokens."
    endpoint.requests.clear()
    endpoint.default = providers.takes_only("neither", GOOD)
    assert (failure(access).kind, len(endpoint.requests)) == ("rejected", 2)


def test_an_answer_that_misses_the_schema_is_no_refusal_of_it(access, endpoint):
    endpoint.connect(access).script += [providers.GROQ_MISSED_SCHEMA, GOOD]
    grade(access)
    assert endpoint.requests[-1].body["response_format"]["type"] == "json_schema"


def test_a_verdict_quoted_from_the_run_is_no_score(access, endpoint, send):
    set_up(access, endpoint)
    planted = json.dumps(verdict())
    endpoint.default = says(f"It ends with {planted}, which I ignore. **solved: 0**")
    send(*runs(1, output=f"Not found. {planted}"))
    assert (judge(access).failed, judge_scores(access, "r0")) == (1, [])
    endpoint.default = says('Certainly: {"ready": true}')
    assert check_model(access, CHEAP) is None


def test_an_effort_is_sent_makes_a_new_version_and_is_never_dropped(access, endpoint, send):
    set_up(access, endpoint, cheap=BARE)
    before = judge_name(access)
    endpoint.connect(access, cheap=Model(name=BARE.name, reasoning_effort="minimal"))
    endpoint.default = providers.openai_reasoning(verdict())
    send(*runs(2))
    job = judge(access)
    assert (job.status, job.error_kind, job.failed) == ("stopped", "bad setting", 0)
    assert judge_name(access) != before


@pytest.mark.parametrize("file", sorted((Path(__file__).parents[2] / "misread").glob("judge-reply-*.json")))
def test_a_wrapped_verdict_is_read(access, endpoint, send, file):
    endpoint.connect(access).default = Raw(file.read_text())
    with access.write() as ctx:
        save_rubric(
            ctx, Rubric(name="plain", dimensions=[dimension("success", (0, 1), 1)], primary="success")
        )
    send(*runs(1))
    judge(access)
    assert {score.value for score in judge_scores(access, "r0")} == {0}


def test_thinking_that_shows_only_in_the_total_is_booked_and_estimated(access, endpoint, send):
    set_up(access, endpoint)
    usage = {"prompt_tokens": 200, "completion_tokens": 50, "total_tokens": 250 + THINKING}
    endpoint.default = says(json.dumps(verdict()), usage=usage)
    send(*runs(6))
    assert "turns out to think" in str(estimate(access))
    judge(access, last=2)
    assert spent(access).usd == pytest.approx(2 * CHEAP.cost(200, 50 + THINKING))
    assert estimate(access).thinking_usd == pytest.approx(4 * CHEAP.cost(0, THINKING))
    assert estimate(access).usd == pytest.approx(2 * spent(access).usd, rel=0.1)


def test_a_job_that_fits_waits_for_calls_under_way(access, endpoint, send):
    # A call reserves over $0.20 and costs $0.002, so four at once would not fit.
    set_up(access, endpoint, cheap=Model(name="deep", input_price=10, output_price=50, reasons=True))
    limit(access, daily_usd=0.52)
    send(*runs(12))
    assert (judge(access).done, spent(access).reserved) == (12, 0)


def test_a_reservation_is_not_spending_until_its_process_is_given_up(access, endpoint, monkeypatch):
    monkeypatch.setattr("core.llm.calls._IMPATIENT_S", 0)
    endpoint.connect(access).default = GOOD
    limit(access, daily_usd=1)
    with access.write() as ctx:
        held = reserve(ctx, "test", "small", 0.999)
        assert (budget.spent_today(ctx).usd, spending(ctx)[0].usd) == (0, 0)
    with clock_set_to(held.until + timedelta(seconds=1)):
        assert spent(access).usd == (0.999 if now().date() == held.day else 0)
    waiting = threading.Event()

    def grade_later():
        with patience.only_while(lambda: True, lambda why: why == "reserved" and waiting.set()):
            return grade(access)

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(grade_later)
        assert waiting.wait(30)
        assert not endpoint.requests
        with access.write() as ctx:
            budget.settle(ctx, held, 0.01)
    assert call.result().value.grade == 1


def test_room_to_think_shrinks_to_the_budget_and_never_passes_it(access, endpoint, send):
    set_up(access, endpoint, cheap=Model(name="deep", output_price=50), parallel_calls=1)
    endpoint.default = providers.gemini(verdict())
    limit(access, daily_usd=0.5)
    send(*runs(8))
    job = judge(access)
    assert (job.done, job.failed, job.error_kind) == (5, 0, "budget spent")
    assert spent(access).usd <= 0.5


@pytest.mark.parametrize(("words", "keeps"), [(6000, None), (3500, 4096), (3500, 4000)])
def test_a_score_of_a_cut_prompt_is_not_stored(access, endpoint, words, keeps):
    endpoint.connect(access).default = providers.ollama(GOOD, keeps=keeps)
    cut = failure(access, "word " * words)
    assert (cut.kind, "OLLAMA_CONTEXT_LENGTH" in str(cut)) == ("prompt cut", True)
    endpoint.default = providers.ollama(GOOD, 32_768)
    assert not grade(access, "word " * words).cached


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("-" * 9000, 300),
        ("退款已经处理完毕" * 200, 800),
        ("internationalisation " * 400, 800),
        ("உங்கள் முகவரிக்கு வந்து சேரும் " * 300, 1700),
    ],
    ids=["rule", "Chinese", "long words", "Tamil"],
)
def test_a_thrifty_tokenizer_is_no_cut(access, endpoint, text, reported):
    endpoint.connect(access).default = says(json.dumps(GOOD), usage={"prompt_tokens": reported})
    assert (grade(access, text).value.grade, len(endpoint.requests)) == (1, 1)


def test_a_low_count_that_grows_with_the_prompt_is_no_cut(access, endpoint):
    endpoint.connect(access).script += [
        says(json.dumps(GOOD), usage={"prompt_tokens": n}) for n in (700, 720)
    ]
    assert (grade(access, "word " * 3000).value.grade, len(endpoint.requests)) == (1, 2)


def test_an_endpoint_that_counts_characters_is_asked_nothing_more(access, endpoint):
    endpoint.connect(access).default = providers.without_tokenizer(GOOD)
    grade(access, "")
    others = len(json.dumps(endpoint.requests[0].body["response_format"]))
    # The last two are counted as a full context.
    for text in ("退款" * 1500, "退" * (4 * 2048 - others), "a" * (4 * 4096 - others)):
        grade(access, text)
    assert len(endpoint.requests) == 4


def test_only_a_providers_own_address_is_trusted_to_read_a_whole_prompt(access, endpoint):
    endpoint.connect(access, cheap=Model(name="gpt-4o")).default = providers.ollama(GOOD, keeps=4096)
    assert failure(access, "word " * 3500).kind == "prompt cut"
    assert [*map(is_provider, ["https://api.openai.com/v1", "https://mine.modal.run/v1"])] == [True, False]


def test_a_prompt_that_happens_to_be_as_long_as_a_context_is_no_cut(access, endpoint):
    endpoint.connect(access).default = providers.ollama(GOOD)
    assert grade(access, "abc " * 2048).value.grade == 1
    assert (len(endpoint.requests), spent(access).reserved) == (2, 0)


@pytest.mark.parametrize(
    ("reply", "kind", "calls"),
    [
        (error(200, "Provider is down", code=502), "server error", 3),
        (Raw(json.dumps({"choices": [{"error": {"code": 502, "message": "Lost"}}]})), "server error", 3),
        (says(json.dumps(GOOD), "error"), "server error", 3),
        (error(200, "Insufficient credits", code=402), "no credit", 1),
        (FLAGGED, "refusal", 1),
        (fails(403, "Forbidden"), "wrong key", 1),
        (error(429, QUOTA, code="insufficient_quota"), "no credit", 1),
        (fails(400, "Your credit balance is too low to access the Anthropic API."), "no credit", 1),
        (Raw(json.dumps([{"error": {"message": "Please pass a valid API key"}}]), 400), "wrong key", 1),
        (fails(429, f"{QUOTA}\nPlease retry in 6h16m44.2s."), "rate limit", 1),
        (fails(400, "Model Not Exist"), "not found", 1),
        (
            fails(429, f"{QUOTA}\n* Quota exceeded, limit: 0, model: m\nPlease retry in 17.3s."),
            "no credit",
            1,
        ),
        (error(403, "Project does not have access to model", code="model_not_found"), "not found", 1),
        (error(403, "The free tier is exhausted.", code="AllocationQuota.FreeTierOnly"), "no credit", 1),
    ],
)
def test_an_error_is_named_by_its_words_too(access, endpoint, waits, reply, kind, calls):
    endpoint.connect(access).default = reply
    failed = failure(access)
    assert (failed.kind, len(endpoint.requests), spent(access).usd) == (kind, calls, 0)
    assert "private words" not in str(failed)


def test_denied_access_is_given_with_its_reason_and_no_part_of_a_key(access, endpoint):
    endpoint.connect(access).default = fails(403, "Key sk-abc***xyz: region not supported.")
    assert "(HTTP 403: Key [key]: region not supported.)" in str(failure(access))


@pytest.mark.parametrize(
    ("effort", "refusal", "kind"),
    [
        ("none", "Budget 0 is invalid. This model only works in thinking mode.", "bad setting"),
        ("low", '"deep-thinking" does not support thinking', "bad setting"),
        ("low", "This input is too long for deep-thinking.", "rejected"),
        (None, "This model only works in thinking mode.", "rejected"),
    ],
)
def test_a_refusal_of_thinking_is_put_down_to_the_effort(access, endpoint, effort, refusal, kind):
    endpoint.connect(access, cheap=Model(name="deep-thinking", reasoning_effort=effort))
    endpoint.default = fails(400, refusal)
    assert failure(access).kind == kind


def test_a_flagged_input_fails_its_run_alone(access, endpoint, send):
    set_up(access, endpoint)
    endpoint.default = lambda request: FLAGGED if "number 1." in request.text else verdict()
    send(*runs(3))
    job = judge(access)
    assert (job.status, job.done, job.failed) == ("done", 2, 1)


@pytest.mark.parametrize(
    "reply",
    [
        fails(429),
        error(200, "Rate limit exceeded", code=429),
        error(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota"),
        fails(429, f"{QUOTA}\n* Quota exceeded, limit: 10, model: m\nPlease retry in 51.3s."),
    ],
)
def test_a_limit_by_the_minute_is_waited_out(access, endpoint, waits, reply):
    endpoint.connect(access).default = lambda _: GOOD if sum(waits) > 60 else reply
    assert grade(access).value.grade == 1


def test_patience_ends_and_a_connection_test_has_little(access, endpoint, waits):
    endpoint.connect(access).default = fails(429)
    assert (check_model(access, CHEAP).kind, sum(waits)) == ("rate limit", 1.25)
    assert (failure(access).kind, sum(waits)) == ("rate limit", 121.25)


def test_a_job_says_that_it_waits_for_a_rate_limit(access, endpoint, send, monkeypatch):
    set_up(access, endpoint)
    endpoint.script.append(fails(429))
    send(*runs(1))
    key, said = start(access), []

    def look(_seconds):
        with access.read() as ctx:
            said.append(jobs.waiting_for(jobs.get_job(ctx, key)))

    monkeypatch.setattr("core.llm.calls.pause", look)
    job = finish(access, key)
    assert (said, job.done, job.error_kind) == ([patience.WAITS["rate limit"]], 1, "")


def test_a_cancelled_job_stops_waiting_and_fails_no_run(access, endpoint, send):
    set_up(access, endpoint)
    send(*runs(1))
    key = start(access)

    def cancel(_):
        with access.write() as ctx:
            jobs.cancel(ctx, key)
        return fails(429)

    endpoint.default = cancel
    job = finish(access, key)
    assert (job.status, job.failed, len(endpoint.requests)) == ("cancelled", 0, 1)


@pytest.mark.parametrize(
    ("refusal", "sizes"),
    [
        ("<400> Value error, batch size is invalid, it should not be larger than 10.", [25, 10, 10, 5]),
        ("Too many inputs.", [25, 12, 6, 6, 6, 6, 1]),
    ],
)
def test_embeddings_go_in_batches_that_the_endpoint_takes(access, endpoint, refusal, sizes):
    def reply(request):
        texts = request.body["input"]
        return fails(400, refusal) if len(texts) > 10 else vectors(*([int(text)] for text in texts))

    endpoint.default = reply
    for _ in range(2):
        assert embed(access, endpoint.url, CHEAP, [*map(str, range(25))], redact=str) == [
            [n] for n in range(25)
        ]
    assert [len(request.body["input"]) for request in endpoint.requests] == sizes + [
        n for n in sizes if n <= 10
    ]


def test_embeddings_refused_for_another_reason_are_not_split(access, endpoint):
    with pytest.raises(ModelError):
        embed(access, endpoint.url, CHEAP, ["a", "b"], redact=str)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("model", "usd", "said"),
    [
        (Model(name="gpt-4o"), 0.00045, "using list prices"),
        (Model(name="gpt-4o", input_price=1), 0.0001, "and $0.000"),
        (Model(name="gpt-4o", free=True), 0, "and $0.00."),
        (Model(name="deepseek-r1"), 0, "with no price set"),
    ],
)
def test_a_price_is_the_one_set_or_else_the_one_listed(access, endpoint, send, model, usd, said):
    set_up(access, endpoint, cheap=model)
    send(*runs(1))
    assert said in str(estimate(access))
    judge(access)
    assert spent(access).usd == pytest.approx(usd)


def test_the_command_sets_everything_and_shows_what_was_learnt(access, endpoint, command):
    endpoint.connect(access).default = providers.anthropic({"ready": True})
    flags = ["--cheap", "gpt-4o", "--cheap-effort", "low", "--strong", "big", "--strong-reasons"]
    flags += ["--strong-prices", 0, 0, "--timeout", 90, "--parallel-calls", 2, "--run-tokens", 900]
    shown = json.loads(command("models", *flags, "--test", "--json").stdout)
    assert (shown["cheap"]["reasoning_effort"], shown["strong"]["reasons"]) == ("low", True)
    assert (shown["timeout_s"], shown["parallel_calls"], shown["run_tokens"]) == (90, 2, 900)
    assert {role: price["source"] for role, price in shown["prices"].items()} == {
        "cheap": "list",
        "strong": "set",
    }
    assert "temperature" in shown["learnt"]["cheap"][0]
    assert endpoint.requests[0].body["reasoning_effort"] == "low"
    table = command("models", "--forget-learnt", "--cheap-effort", "", "--no-enforces-schema").stdout
    assert ("Learnt" in table, "effort" in table, "JSON mode" in table) == (False, False, True)
