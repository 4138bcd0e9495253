"""Where the unit is the conversation, each counts once, its turns do not, and the words say so."""

import re
from datetime import timedelta
from itertools import product

import pytest

from core.audits import store as audits
from core.base.errors import ConflictError
from core.guidance.assignment import assign
from core.guidance.matching import Task
from core.policies import report, versions
from core.policies.comparison import compare
from core.policies.falls import sustained
from core.policies.falls.reviewing import review_falls
from core.policies.falls.store import open_falls
from core.policies.performance import performance, tool_use
from core.policies.rollouts import steering, store, words
from core.policies.rollouts.analysing import metric_of
from core.policies.rollouts.auditing import draw_audit
from core.policies.rollouts.traffic import load_assigned
from core.runs import exclusions
from core.runs.units import is_joined_id, unit_name
from db.columns import now
from tests.experiences import ask
from tests.rolling import begin, log_call
from tests.talks import count, rating, talk

pytestmark = pytest.mark.sqlite_in_ci


def mentions_runs(*texts):
    return [text for text in texts if re.search(r"\bruns?\b", text, re.IGNORECASE)]


def test_performance_and_comparison(access, send, command):
    for version, passed in (("a", 2), ("b", 5)):
        for n in range(6):
            user = "tester" if n == 5 else None
            send(*talk(f"{version}{n}", version=version, user=user, outcomes=(1, int(n < passed), 1)))
    send(rating("a0-1", 1), rating("a0-2", 0), rating("b0-3", 1))
    count(access)
    with access.write() as ctx:
        marking = exclusions.mark(ctx, exclusions.Marking(user="tester"), "Ours").marking
    with access.read() as ctx:
        [a], found = performance(ctx, ["a"]).versions, compare(ctx, "a", "b")
        assert {tool.name: tool.failure_rate.n for tool in tool_use(ctx, "a")} == {"look_up": 5, "refund": 5}
        assert str(exclusions.count_runs(ctx, marking)) == "2 conversations"
    figures = {name: one.estimate.value for name, one in a.overall.figures.items()}
    assert (a.overall.runs, a.excluded) == (5, 1)
    assert [figures[name] for name in ("success", "latency_s", "cost_usd")] == pytest.approx([0.4, 6, 0.03])
    read = report.as_json(found)
    assert (read["unit"], read["a"]["runs"], read["b"]["mean"]) == ("conversation", 5, 1)
    assert [read["ratings"][name]["a"]["count"] for name in ("good", "rated")] == [0, 1]
    assert not mentions_runs(*command("compare", "a", "b").stdout.splitlines())


def test_a_fall(access, send, monkeypatch):
    monkeypatch.setattr(sustained, "LEAST_RUNS", 100)
    turns = []
    for day, n in product(range(6), range(17)):
        start, passed = now() - timedelta(days=7 - day), n < (16 if day < 3 else 4)
        turns += talk(f"{day}-{n}", start=start, outcomes=(1, int(passed), 1), steps=[])[:2]
    send(*turns)
    count(access)
    review_falls(access)
    with access.read() as ctx:
        assert "from 94% in 51 conversations before to 24% in 51 since." in open_falls(ctx)[0].detail


def test_a_rollout_with_its_guardrails_and_its_audit(access, send):
    count(access)
    begin(access, unit="task")
    turns, new = [], 0
    with access.write() as ctx:
        rollout, live = store.running(ctx), versions.live_key(ctx)
        for name in map(str, range(60)):
            assignment = assign(ctx, Task(task="Hi", conversation_id=name), live, rollout)
            is_new = assignment.version_key == rollout.version_key
            new += is_new
            for turn in talk(name, version="v2" if is_new else "v1", outcomes=(1, 1, 0)):
                call = log_call(ctx, assignment)
                crashed = is_new and turn["task"] == "yes go ahead"
                turns.append(turn | {"guidance_ids": [call], "error": "Timeout" if crashed else None})
    send(*turns)
    assert steering.steer(access).b.runs == 0
    count(access)
    with access.write() as ctx:
        rollout = store.running(ctx)
        runs = load_assigned(ctx, rollout, metric_of(ctx, rollout).series)
        drawn = [item.run_id for item in audits.items_of(ctx, draw_audit(ctx, rollout, runs, "success"))]
        assert (len(drawn), all(map(is_joined_id, drawn))) == (min(new, 30) + min(60 - new, 30), True)
        found = steering.analyse(ctx, rollout)
    assert (found.a.runs, found.b.runs, found.b.units, found.unassigned) == (60 - new, new, new, 0)
    means = {one.measure: one.b for one in found.readings}
    assert means == pytest.approx({"score": 0, "errors": 1, "latency": 6, "cost": 0.03})
    assert (found.action, f"100% in {new} conversations" in found.finding) == ("roll back", True)
    cells = [cell for one in found.readings for cell in words.row(one, found)]
    assert not mentions_runs(found.headline, found.finding, words.counts(rollout, found), *cells)


def test_the_unit_cannot_change_during_a_rollout(access):
    begin(access)
    with pytest.raises(ConflictError, match="v2 is rolling out"):
        count(access)
    count(access, "run", quiet_minutes=5)
    with access.read() as ctx:
        assert unit_name(ctx) == "run"


def test_a_rollout_assigns_the_same_id_in_each_tenant_by_itself(access):
    begin(access, unit="task")
    tenants = [*map(str, range(12))]
    first, later = ([ask(access, conversation_id="c", tenant=one).version for one in tenants] for _ in "ab")
    assert (set(first), later) == ({"v1", "v2"}, first)
