import pytest

from core.base.errors import InvalidError
from core.policies.performance import performance, tool_use
from core.policies.samples import has_unlabelled_runs
from core.policies.targets import Targets, set_targets, standing
from core.stats.intervals import Estimate


def call(name, error=None, **fields):
    return {"kind": "tool", "name": name, "error": error} | fields


def test_figures_for_each_version_and_task_type(access, send):
    thought, all_well = {"kind": "reflection"}, {"kind": "reflection", "attributes": {"action": "continue"}}
    recovered = [call("sql", "timed out"), thought, call("sql"), all_well]
    stuck = [call("sql", "syntax error"), thought, call("mail", "forbidden"), call("phone", "x", role="user")]
    run = {"task": "t", "version": "a", "task_type": "count"}
    send(
        run | {"steps": recovered, "outcome": 1, "duration_s": 2, "cost_usd": 0.5},
        run | {"steps": stuck, "outcome": 0, "duration_s": 4},
        run | {"task_type": "退款"},
        run | {"steps": stuck, "origin": "trial", "outcome": 0},
    )
    with access.read() as ctx:
        [found], tools = performance(ctx, ["a"]).versions, tool_use(ctx, "a")
        assert not has_unlabelled_runs(ctx)
    figures = {name: (each.estimate.value, each.estimate.n) for name, each in found.overall.figures.items()}
    assert figures == {
        "success": (0.5, 2),
        "steps": (4, 2),
        "tool_accuracy": (0.25, 4),
        "recovery": (0.5, 2),
        "latency_s": (3, 2),
        "cost_usd": (0.5, 1),
    }
    assert all(
        each.why_unknown and each.estimate.value is None for each in found.task_types["退款"].figures.values()
    )
    assert [(tool.name, tool.failure_rate.n, tool.failures) for tool in tools] == [
        ("sql", 3, {"transient": 1, "arguments": 1}),
        ("mail", 1, {"permission": 1}),
    ]


def test_imported_runs_without_a_label_have_figures_too(access, shared, load):
    load(shared / "tau-bench" / "gpt-4o-airline.json")
    with access.read() as ctx:
        assert has_unlabelled_runs(ctx)
        [found], tools = performance(ctx, [None]).versions, tool_use(ctx, None)
    figures = found.overall.figures
    assert (figures["success"].estimate.value, len(found.reliability)) == (pytest.approx(0.42), 4)
    assert sum(tool.failure_rate.n for tool in tools) == figures["tool_accuracy"].estimate.n
    assert figures["cost_usd"].why_unknown == "No run reports a cost."


def test_a_task_type_falls_back_on_the_overall_target(access):
    with access.write() as ctx:
        set_targets(ctx, None, {"success": 0.8, "steps": 10})
        set_targets(ctx, "refund", {"success": 0.95})
        targets = Targets.load(ctx)
        assert [targets.target("success", name) for name in (None, "refund", "other")] == [0.8, 0.95, 0.8]
        assert targets.target("steps", "refund") == 10
        assert set_targets(ctx, "refund", {"success": None}).task_types == {}
        with pytest.raises(InvalidError, match="success"):
            set_targets(ctx, None, {"success": 80})


def test_a_target_is_met_or_missed_only_by_the_whole_interval():
    found = Estimate(0.7, 0.6, 0.8, 80)
    assert [standing("success", found, target) for target in (0.5, 0.75, 0.9)] == ["met", "unclear", "missed"]
    assert [standing("cost_usd", found, target) for target in (0.5, 0.9, None)] == ["missed", "met", None]
    assert standing("success", Estimate.unknown(), 0.5) is None
