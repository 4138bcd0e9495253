from datetime import UTC, datetime

import pytest

from core.audits.blindness import reveal
from core.audits.drawing import draw
from core.audits.plans import Plan
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.runs import search, store
from core.runs.erasing import runs_of_user
from core.runs.marks import mark_step, marks
from core.runs.search import RunFilter, facet_values, tool_names
from core.scoring.counting import scores_of
from core.scoring.scales import dimensions
from core.trajectories.run_list import list_runs
from core.trajectories.run_review import open_conversation, open_run, score_run


@pytest.fixture
def find(access):
    def every_page(outcome=None, **wanted):
        ids, before = [], None
        while True:
            with access.read() as ctx:
                page = list_runs(ctx, RunFilter(**wanted), outcome, before)
            ids += [listed.row.id for listed in page.runs]
            if not (before := page.older):
                return ids

    return every_page


def numbered(n):
    step = {"kind": "tool", "name": f"tool{n % 3}", "input": n, "error": "timeout" if n % 5 == 0 else None}
    return {
        "id": str(n),
        "task": "有效订单 orders" if n % 2 else "refunds",
        "version": f"v{n % 4}",
        "task_type": f"type{n % 5}",
        "started_at": f"2026-01-{1 + n // 20:02}T00:00:00Z",
        "outcome": None if n % 7 == 0 else n % 3 > 0,
        "steps": [step],
    }


@pytest.mark.parametrize(("few", "window"), [(10_000, 20_000), (2, 7), (40, 30)])
def test_filters_find_the_same_runs_by_either_plan(send, find, monkeypatch, few, window):
    monkeypatch.setattr(search, "FEW", few)
    monkeypatch.setattr(search, "WINDOW", window)
    send(*map(numbered, range(120)))

    def those(test):
        return [str(n) for n in reversed(range(120)) if test(n)]

    assert find() == those(lambda n: True)
    assert find(text="订单") == find(text="ORDERS") == those(lambda n: n % 2)
    assert find(tool="tool1", version="v2") == those(lambda n: n % 3 == 1 and n % 4 == 2)
    assert find(task_type="type1", version="v3", text="订单") == those(lambda n: n % 20 == 11)
    assert find(signal="error") == find(signal="error:transient") == those(lambda n: n % 5 == 0)
    assert find("failed", text="refunds") == those(lambda n: n % 7 and n % 6 == 0)
    assert find("unscored") == those(lambda n: n % 7 == 0)
    days = {"since": datetime(2026, 1, 2, tzinfo=UTC), "until": datetime(2026, 1, 3, tzinfo=UTC)}
    assert find("passed", **days) == those(lambda n: 20 <= n < 40 and n % 7 and n % 3)


def test_search_takes_any_text_as_words(send, find):
    escaped = {"output": '{"city": "\\u5317\\u4eac"}'}
    send(
        {"id": "r-1", "task": "cats AND dogs 单订", "steps": [escaped]}, {"id": "x", "task": "dogs and cats"}
    )
    assert find(text='"cats and"') == find(text="北京") == find(text="r-1") == ["r-1"]
    assert find(text='dogs* (cats) " - \0') == ["x", "r-1"]
    assert find(text="订单") == find(text="cats OR dogs") == []


def test_a_project_sees_only_its_own_runs(send, workspace):
    send(numbered(1))
    with workspace.access("other", "reviewer-1").write() as ctx:
        assert list_runs(ctx, RunFilter(text="orders")).runs == []
        assert facet_values(ctx, "version") == tool_names(ctx) == []


def test_a_task_and_a_user_are_found_in_every_cohort(send, access, monkeypatch):
    monkeypatch.setattr(store, "_RUNS_IN_A_COHORT", 2)
    days = [3, 7, 1, 6, 2, 5, 4]
    alike = {"task": "t", "task_id": "t-1", "user": "u"}
    send(*(alike | {"id": str(day), "started_at": f"2026-01-0{day}T00:00:00Z"} for day in days))
    with access.read() as ctx:
        assert [one.row.id for one in open_run(ctx, "3").same_task] == ["7", "6", "5", "4", "2", "1"]
        assert sorted(row.cohort for row in runs_of_user(ctx, "u")) == [0, 1, 1, 2, 2, 3, 3]


def test_facets(send, access):
    send(*map(numbered, range(9)), {"task": "bare"})
    with access.read() as ctx:
        assert facet_values(ctx, "version") == ["v0", "v1", "v2", "v3"]
        assert tool_names(ctx) == ["tool0", "tool1", "tool2"]


def test_slow_and_long_are_relative_to_recent_runs(send, find, access):
    def timed(name, seconds, steps=1):
        return {"id": name, "task": "t", "steps": [{"output": "x", "duration_s": seconds}] * steps}

    send(timed("slow", 30), timed("long", 2, steps=12))
    assert find(signal="slow") == []
    send(*(timed(str(n), 2 + n % 3) for n in range(25)))
    assert (find(signal="slow"), find(signal="long")) == (["slow"], ["long"])
    with access.read() as ctx:
        assert [signal.name for signal in open_run(ctx, "slow").signals["1"]] == ["slow"]


def test_thin_logs_matter_unless_the_run_passed(send, find):
    send({"id": "passed", "task": "t", "outcome": 1}, {"id": "failed", "task": "t", "outcome": 0})
    assert find(signal="thin") == ["failed"]


def test_nothing_gives_away_a_run_that_waits_for_an_audit(send, find, access):
    shared = {"task": "t", "task_id": "1", "conversation_id": "c", "reward": "SECRET"}
    send(shared | {"id": "a", "outcome": 1}, shared | {"id": "b", "outcome": 0})
    with access.write() as ctx:
        draw(ctx, Plan(size=2, seed=1))
    assert find("passed") == find("failed") == find("unscored") == find(signal="thin") == []
    with access.read() as ctx:
        opened, (_, turns) = open_run(ctx, "a"), open_conversation(ctx, "c")
        listed = [*list_runs(ctx, RunFilter()).runs, opened.listed, *opened.same_task, *(t[0] for t in turns)]
        assert [(one.verdict, one.value, one.signals) for one in listed] == [("hidden", None, ["thin"])] * 6
        assert list_runs(ctx, RunFilter(), "failed").count == 0
        assert (opened.scores, opened.run.outcome) == ([], None)
        assert "SECRET" not in repr([opened.run, turns])
    with pytest.raises(ConflictError), access.write() as ctx:
        score_run(ctx, "a", "success", 1, submission="s")
    with access.write() as ctx:
        reveal(ctx, "a")
    assert (find("passed"), find("failed")) == (["a"], [])


def test_each_submission_is_one_picked_score(send, access):
    send(numbered(1))
    with access.write() as ctx:
        for submission, value in (("first", 0), ("first", 0), ("second", 1), ("third", 0)):
            score_run(ctx, "1", "success", value, submission=submission)
        given = [score for score in scores_of(ctx, ["1"]) if score.source == "human"]
        assert [(score.channel, score.rater) for score in given] == [("picked", "reviewer-1")] * 3
        assert [score.value for score in open_run(ctx, "1").scores if score.source == "human"] == [0]
        with pytest.raises(InvalidError, match="off the scale"):
            score_run(ctx, "1", "success", 5, submission="fourth")


def test_history_numbers_a_step_as_the_page_does(send, access):
    send({"id": "r", "task": "t", "steps": [{"parent_id": "outer"}, {"id": "outer"}]})
    with access.write() as ctx:
        mark_step(ctx, "r", "1")
        score_run(ctx, "r", "success", 0, submission="s", step="outer")
        assert [(row.summary, row.detail) for row in history.entries(ctx, history.HistoryFilter("run"))] == [
            ("Scored step 1 of run r on success", {"step": "outer"}),
            ("Marked step 2 of run r", {"step": "1"}),
        ]


def test_a_mark_can_be_moved_and_taken_back_and_is_never_a_score(send, access):
    send({"id": "r", "task": "t", "steps": [{}, {}]})
    with access.write() as ctx:
        mark_step(ctx, "r", "1")
        mark_step(ctx, "r", "2")
        assert marks(ctx, "r") == {"reviewer-1": "2"}
        mark_step(ctx, "r", None)
        assert (marks(ctx, "r"), scores_of(ctx, ["r"]), dimensions(ctx)) == ({}, [], {})
        with pytest.raises(NotFoundError, match="no step 3"):
            mark_step(ctx, "r", "3")
