import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.base.errors import InvalidError
from core.intake.ingest import import_file, ingest
from core.runs.bodies import export_runs, get_row, get_run
from core.runs.model import Run, Score, Step
from core.runs.records import Record, Trace
from core.runs.redaction import Privacy
from core.scoring.counting import scores_of
from core.scoring.rescaling import edit_scale
from core.scoring.scales import PASS_FAIL, dimensions
from core.scoring.scores import Provenance, add_scores
from core.scoring.series import all_series, values_in


def offer(access, *items, version=None):
    with access.write() as ctx:
        return ingest(ctx, [Record(f"record {n}", item) for n, item in enumerate(items, 1)], "live", version)


def exported(access):
    with access.read() as ctx:
        return b"".join(export_runs(ctx))


def counting(access, run_id):
    with access.read() as ctx:
        key = get_row(ctx, run_id).key
        found = {(s.source, s.judge): values_in(ctx, s, [key]).get(key) for s in all_series(ctx)}
    return {name: value for name, value in found.items() if value is not None}


def imported(access, *records, version=None):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    return import_file(access, io.BytesIO(lines.encode()), "f", version=version)


def score(rater, value, **more):
    return {"run_id": "r", "dimension": "success", "source": "human", "rater": rater, "value": value} | more


def test_the_same_content_is_stored_once_for_each_version(access):
    run = Run(task="t", features={"a": 1, "b": 2})
    report = offer(access, run, Run(task="t", features={"b": 2, "a": 1}))
    assert (report.runs, report.duplicates) == (1, 1)
    assert offer(access, run).duplicates == 1
    assert offer(access, run, version="v2").runs == 1


def test_senders_at_once_store_each_run_once(access):
    runs = [Run(id=str(n), task="t", outcome=1) for n in range(30)]
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: offer(access, *runs), range(4)))
    assert sorted(report.runs for report in reports) == [0, 0, 0, 30]


def test_late_steps_and_a_late_outcome_extend_a_run(access):
    first, second = Step(kind="tool", name="look"), Step(kind="tool", name="book")
    offer(access, Run(id="r", task="t", steps=[first], duration_s=1))
    assert offer(access, Run(id="r", task="t", steps=[first, second], outcome=1, duration_s=2)).runs == 1
    assert offer(access, Run(id="r", task="t", steps=[first], duration_s=1)).duplicates == 1
    with access.read() as ctx:
        assert [step.name for step in get_run(ctx, "r").steps] == ["look", "book"]
        assert (get_row(ctx, "r").tool_calls, get_row(ctx, "r").duration_s) == (2, 2)
    assert counting(access, "r") == {("environment", ""): 1}


@pytest.mark.parametrize(
    ("change", "named"),
    [({"task": "u"}, "different task"), ({"outcome": 1}, "different outcome"), ({"steps": [{}]}, "step 1")],
)
def test_conflicting_content_is_refused_by_name_and_the_rest_is_kept(access, change, named):
    fields = {"id": "r", "task": "t", "outcome": 0, "steps": [{"name": "look"}]}
    offer(access, Run(**fields))
    before = exported(access)
    report = offer(access, Run(**fields | change), Run(id="other", task="t"))
    [rejected] = report.rejected
    assert (rejected.where, report.runs) == ("record 1", 1)
    assert "run r" in rejected.why
    assert named in rejected.why
    assert exported(access).startswith(before)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.integers(0, 5), min_size=1, unique=True), min_size=1, max_size=5))
def test_spans_in_any_batches_are_each_stored_once(access, batches):
    trace_id = uuid.uuid4()
    for batch in batches:
        spans = [Step(id=f"s{n}", parent_id="s0" if n else None, name=f"span {n}") for n in batch]
        assert offer(access, Trace(trace_id.hex, spans)).rejected == []
    with access.read() as ctx:
        stored = sorted(step.id for step in get_run(ctx, trace_id.hex).steps)
    assert stored == sorted({f"s{n}" for batch in batches for n in batch})


def test_an_export_reads_back_without_loss(workspace, access, send):
    steps = [
        {"kind": "tool", "input": {"q": None}, "mine": None, "steps": [{"kind": "llm", "output": "退款"}]}
    ]
    send(
        {"task": "多少订单？", "outcome": 1, "mine": {"a": 1}, "steps": steps}, {"task": "bare", "note": None}
    )
    lines = exported(access)
    first, bare = map(json.loads, lines.splitlines())
    assert (first["mine"], first["steps"][0]["input"], bare["steps"]) == ({"a": 1}, {"q": None}, [])
    assert first["steps"][0]["mine"] is bare["note"] is None
    copy = workspace.access("copy", "reviewer-1")
    assert import_file(copy, io.BytesIO(lines), "runs.jsonl").runs == 2
    assert exported(copy) == lines
    assert import_file(access, io.BytesIO(lines), "runs.jsonl").duplicates == 2


def test_a_score_may_come_first_and_each_raters_latest_counts_through_the_median(access, send):
    send(score("a", 1, at="2026-01-02T00:00:00Z"), score("a", 0, at="2026-01-01T00:00:00Z"))
    send(score("b", 1), score("c", 0), score("d", 0, step="1"), score("j1", 0, source="judge"))
    send({"id": "r", "task": "t"})
    assert counting(access, "r") == {("human", ""): 1, ("judge", "j1"): 0}
    with access.write() as ctx:
        add_scores(ctx, [Score(**score("lead", 0))], Provenance("picked", adjudication=True))
        assert len(scores_of(ctx, ["r"])) == 7
    assert counting(access, "r")["human", ""] == 0


def test_a_score_is_never_overwritten_and_keeps_to_a_declared_scale(access, send):
    send(score("a", 1, id="s"))
    with access.write() as ctx:
        edit_scale(ctx, "success", low=0, high=1, whole=True, pass_mark=1)
    report = offer(
        access, *(Score(**one) for one in (score("a", 1, id="s"), score("a", 0, id="s"), score("b", 4)))
    )
    assert (report.scores, report.duplicates) == (0, 1)
    assert [rejected.why for rejected in report.rejected] == [
        "score s is already stored with different content",
        "4 is off the scale of success, which is pass or fail",
    ]


def test_two_tables_may_give_one_id_to_scores_of_different_runs(access, send):
    first, second = score("a", 1, id="1"), score("a", 0, id="1") | {"run_id": "other"}
    assert [send(first).scores, send(second).scores] == [1, 1]
    assert send(first, second).duplicates == 2
    with access.read() as ctx:
        assert [(one.run_id, one.value) for one in scores_of(ctx, ["other"])] == [("other", 0)]


def test_unscored_and_trial_runs_have_no_observation(access, send):
    send({"id": "unscored", "task": "t"}, {"id": "trial", "task": "t", "outcome": 0, "origin": "trial"})
    assert counting(access, "unscored") == counting(access, "trial") == {}


def test_redaction_holds_on_every_way_in(workspace, access):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    mail = "zq@hidden.example"
    items = (
        Run(id="r", task=mail),
        Trace("t", [Step(id="s", input=mail)]),
        Score(**score("a", 1, reason=mail)),
    )
    offer(access, *items)
    assert offer(access, *items).duplicates == 3
    assert b"hidden" not in exported(access)
    assert not any(b"hidden" in file.read_bytes() for file in workspace.home.glob("vetloop.db*"))


def test_a_run_stored_before_a_rule_can_still_be_extended(access):
    mail = "zq@hidden.example"
    first, late = Step(id="a", input=mail), Step(id="b", input=mail)
    offer(access, Run(id="r", task=mail, steps=[first]), Trace("t", [first]))
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    report = offer(access, Run(id="r", task=mail, steps=[first, late]), Trace("t", [first, late]))
    assert (report.runs, report.rejected) == (2, [])
    for run in map(json.loads, exported(access).splitlines()):
        assert [step["input"] for step in run["steps"]] == [mail, "[email]"]


def test_a_chat_that_goes_on_extends_its_run(access):
    call = {"id": "c", "function": {"name": "look", "arguments": "{}"}}
    said = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": "Let me look.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "shipped"},
        {"role": "assistant", "content": "On its way."},
    ]
    reports = [imported(access, {"id": "r", "messages": said[:length]}) for length in (2, 4, 2)]
    assert [(report.runs, report.duplicates) for report in reports] == [(1, 0), (1, 0), (0, 1)]
    run = json.loads(exported(access))
    assert (run["output"], run["steps"][2]["output"]) == ("On its way.", "shipped")


def test_a_conflicting_span_is_refused_alone(access):
    offer(access, Trace("t", [Step(id="a", name="first")]))
    report = offer(
        access, Trace("t", [Step(id="a", name="other"), Step(id="b"), Step(id="b", output="more")])
    )
    assert [rejected.where for rejected in report.rejected] == ["record 1, span a", "record 1, span b"]
    assert [step["name"] for step in json.loads(exported(access))["steps"]] == ["first", ""]


def test_spans_extend_a_run_that_was_sent_whole(access):
    offer(access, Run(id="t", task="Given", user="u"))
    for name in "ab":
        assert offer(access, Trace("t", [Step(id=name, input="Derived")])).runs == 1
    run = json.loads(exported(access))
    assert (run["task"], run["user"], len(run["steps"])) == ("Given", "u", 2)


def test_a_trace_across_batches_counts_once_and_keeps_its_label(access):
    rows = [{"id": f"s{n}", "traceId": "t", "type": "SPAN", "startTime": None} for n in range(600)]
    assert imported(access, *rows).runs == 1
    assert imported(access, rows[0], version="v1").runs == 1
    [rejected] = imported(access, rows[0], version="v2").rejected
    assert rejected.why == "run t is already stored with a different version"


def test_the_last_span_decides_the_outcome_and_a_late_root_the_origin(access):
    for number, outcome in enumerate((1, 0, 1), 1):
        span = Step(id=str(number), parent_id="root", duration_s=number, run_fields={"outcome": outcome})
        offer(access, Trace("t", [span]))
        assert counting(access, "t") == {("environment", ""): outcome}
    offer(access, Trace("t", [Step(id="root", run_fields={"origin": "trial"})]))
    assert counting(access, "t") == {}


def test_a_later_verdict_beats_the_outcome_of_a_run_that_was_delayed(access, send):
    send(score("", 1, source="environment", at="2026-01-01T10:00:00Z"))
    send({"id": "r", "task": "t", "outcome": 0, "started_at": "2026-01-01T09:00:00Z"})
    assert counting(access, "r") == {("environment", ""): 1}


def test_a_dimension_is_one_whatever_its_case(access, send):
    spellings = ["Success", "success", "Tone", "TONE"]
    report = send(*(score("a", 1, dimension=name) for name in spellings), score("b", 1, dimension="tone"))
    assert (report.scores, report.duplicates) == (3, 2)
    with access.read() as ctx:
        assert list(dimensions(ctx)) == ["success", "Tone"]


def test_a_customers_stars_do_not_move_the_pass_mark_of_outcomes(access, send):
    send({"id": "r", "task": "t", "outcome": 1}, score("u", 5, source="customer"))
    with access.read() as ctx:
        assert dimensions(ctx)["success"].scale == PASS_FAIL


@pytest.mark.parametrize("label", ["", " ", "v" * 501, "a\nb"])
def test_a_label_that_cannot_be_stored_is_refused(access, label):
    with pytest.raises(InvalidError, match="label"):
        imported(access, {"task": "t"}, version=label)


def test_an_empty_label_in_a_run_is_unknown(access):
    assert imported(access, {"task": "t", "user": "", "version": "", "outcome": "", "output": ""}).runs == 1
    assert json.loads(exported(access)).keys() == {"id", "task", "origin", "output", "steps"}
