from dataclasses import replace
from datetime import timedelta
from itertools import cycle, permutations

import pytest

from benchmarks.diagnosis import FAULTS, kinds_found, simulate
from core.monitoring import diagnosing
from core.monitoring.diagnosing import diagnosis
from core.monitoring.diagnosis import window
from core.policies import draft, versions
from core.policies.draft import PolicyEdit
from core.runs import exclusions
from db.columns import clock_set_to, now

simulated = pytest.mark.only_on("sqlite")


@simulated
def test_a_steady_agent_gets_no_finding_even_when_users_send_runs_in_bursts(workspace):
    found = [
        kinds_found(
            workspace.access(f"p-{seed}", "reviewer-1"), simulate(seed, runs=560, burst=1 + seed % 2 * 7)
        )
        for seed in range(6)
    ]
    assert found == [set()] * 6


@simulated
@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_named_with_figures_and_a_next_step(access, send, kind):
    send(*simulate(1, FAULTS[kind]))
    findings = diagnosis(access).findings
    assert {finding.kind for finding in findings} == {kind}
    assert findings[0].next_step
    assert all(figure.estimate.n and figure.estimate.interval for figure in findings[0].figures[:2])
    assert kind != "uneven" or "退款" in findings[0].headline


@simulated
def test_one_bad_day_is_not_instability(access):
    runs = simulate(2, lambda run: replace(run, chance=0.3) if run.day == 3 else run)
    assert "unstable" not in kinds_found(access, runs)


@simulated
@pytest.mark.parametrize(
    ("ways", "cause"), [([("a", "b", "c")], "converged"), ([*permutations("abc")], "capped"), ([()], None)]
)
def test_a_plateau_is_told_apart_by_the_best_runs_sequences(access, send, ways, cause):
    way = cycle(ways)
    runs = simulate(3, lambda run: replace(run, tools=next(way), tool_failures=0), runs=1050)
    send(*(run | {"version": f"v{n // 350}", "outcome": n % 7 < 5} for n, run in enumerate(runs)))
    [finding] = diagnosis(access).findings
    assert (finding.kind, finding.cause) == ("plateau", cause)


def test_releases_that_undo_each_other_are_flip_flopping(access):
    def release(top_k):
        with access.write() as ctx:
            draft.edit(ctx, PolicyEdit(settings={"top_k": top_k}))
            return draft.release(ctx, "To see").label

    for top_k in (3, 5, 3):
        release(top_k)
    assert diagnosis(access).findings == []
    label = release(9)
    with access.write() as ctx:
        versions.roll_back(ctx, label, "No better")
    [finding] = diagnosis(access).findings
    assert (finding.kind, finding.figures[0].shown) == ("flip-flop", "3")
    with clock_set_to(now() + timedelta(weeks=5)):
        assert diagnosis(access).findings == []


def test_an_incident_is_left_out_and_counted(access, send, client):
    runs = simulate(4, lambda run: replace(run, tool_failures=0.9 * (run.day > 11)), runs=280)
    send(*runs)
    assert {one["kind"] for one in client.get("/diagnosis").json()["findings"]} == {"failing tool"}
    with access.write() as ctx:
        exclusions.mark(ctx, exclusions.Marking(since=runs[240]["started_at"]), "An outage")
    found = client.get("/diagnosis").json()
    assert (found["findings"], found["adjustments"]) == ([], [])
    assert "Left out 40 runs" in found["basis"]


def test_an_untrusted_judge_and_trial_runs_raise_nothing(access, send):
    runs = simulate(5, lambda run: replace(run, chance=float(run.version == "v1")), runs=140)
    score = {"dimension": "success", "source": "judge", "rater": "j-1"}
    send(
        *(run | {"outcome": None} for run in runs),
        *(score | {"run_id": r["id"], "value": r["outcome"]} for r in runs),
    )
    broken = simulate(5, lambda run: replace(run, tool_failures=1), runs=140)
    send(*(run | {"id": f"t-{run['id']}", "origin": "trial", "outcome": None} for run in broken))
    found = diagnosis(access)
    assert (found.findings, found.runs, found.scored) == ([], 140, 0)
    assert "trusted judge" in found.basis


def test_a_large_project_is_sampled_and_its_pages_read_the_periodic_result(access, send, monkeypatch):
    monkeypatch.setattr(diagnosing, "SMALL_PROJECT", 50)
    monkeypatch.setattr(window, "MOST_RUNS", 100)
    runs = simulate(6, runs=300)
    send(*runs[:60])
    first = diagnosis(access)
    send(*runs[60:])
    assert diagnosis(access) == first
    diagnosing.keep_current(access)
    assert 90 < diagnosis(access).runs < 110


def test_an_empty_project_has_no_findings_and_is_not_created(workspace, access):
    assert diagnosis(access).findings == []
    assert workspace.projects() == []
