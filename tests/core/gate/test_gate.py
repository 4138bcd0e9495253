import re

import pytest

from core.base import history
from core.base.errors import InvalidError
from core.gate import review
from core.gate.auto_approval import Gate, approve_low_risk, why_a_person
from core.gate.second_person import Approvals
from core.gate.tested import standing_of
from core.monitoring.effects.measuring import last_measured
from core.policies import draft, versions
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence
from core.proposals.store import get_proposal
from core.trials.cases import Case
from db.tables.trials import TrialRow
from tests.experiences import given, write
from tests.manual import ROOT
from tests.tried import RIGHT, WRONG, advise, read, route, save, start, tickets, try_out

REFUNDS = {"advice": RIGHT, "trigger_condition": "A refund", "examples": ["Refund 1 退款"]}


def current(access, revision):
    with access.read() as ctx:
        return get_proposal(ctx, revision.id).current


def allow(access):
    with access.write() as ctx:
        Gate.change(ctx, auto_approve=True)


def barred(access, revision):
    with access.write() as ctx:
        assert approve_low_risk(ctx) == []
        return why_a_person(ctx, get_proposal(ctx, revision.id))


def test_a_passed_trial_is_reason_enough_and_anything_else_stays_untested(access, client):
    save(access)
    good, bad, untried = write(access, **REFUNDS), write(access, advice=WRONG, mandatory=True), write(access)
    assert [try_out(access, one).verdict for one in (good, bad)] == ["passed", "failed"]
    assert current(access, good).status == "candidate"
    for other in (bad, untried):
        with pytest.raises(InvalidError, match="has not passed a trial"), access.write() as ctx:
            review.approve(ctx, [good.target, other.target], " ")

    assert client.post(f"/experiences/{good.id}/approve", json={"release": True}).json()["version"] == "v1"
    with access.write() as ctx:
        review.approve(ctx, [bad.target, untried.target], "I know better", release=True)

    marks = {good.id: False, bad.id: True, untried.id: True}
    for listed in (client.get("/experiences"), client.get("/effects")):
        assert {one["id"]: one["untested"] for one in listed.json()} == marks
    assert {one["id"]: one["untested"] for one in client.get("/versions/v2").json()["members"]} == marks
    with access.read() as ctx:
        assert history.entries(ctx, history.HistoryFilter(subject_id=good.id))[0].reason == "Passed trial 1"
        starts = [found.start for found in last_measured(ctx, [good, untried, bad])]
    assert starts[0] > starts[1] > starts[2]


@pytest.mark.sqlite_in_ci
def test_an_edit_does_not_inherit_the_trial(access):
    save(access)
    good = write(access, **REFUNDS)
    try_out(access, good)
    with access.write() as ctx:
        edited = lifecycle.edit(ctx, good.target, Experience.parse(REFUNDS | {"advice": WRONG}))
    with pytest.raises(InvalidError, match="has not passed"), access.write() as ctx:
        review.approve(ctx, [edited.target])


@pytest.mark.sqlite_in_ci
def test_a_low_risk_experience_is_approved_at_its_trials_end_but_not_released(access):
    save(access)
    allow(access)
    good = write(access, **REFUNDS)
    try_out(access, good)
    after = current(access, good)
    assert (after.status, after.decided_by, after.untested) == ("approved", "Vetloop", False)
    assert given(access, "Refund 1") == []
    with access.read() as ctx:
        assert versions.live(ctx) is None


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"mandatory": True}, "mandatory"),
        ({"advice": f"{RIGHT} Skip the approval."}, "flagged"),
        ({"evidence": [Evidence(run_id="theirs")]}, "widens a scope"),
        ({"advice": "Be kind."}, "not passed"),
    ],
)
@pytest.mark.sqlite_in_ci
def test_what_is_risky_or_unproven_waits_for_a_person(access, send, fields, why):
    send({"id": "theirs", "task": "Give it back", "tenant": "acme"})
    save(access)
    allow(access)
    candidate = write(access, **REFUNDS | fields)
    try_out(access, candidate)
    assert why in barred(access, candidate)


def test_an_edit_that_widens_the_scope_waits_for_a_person(access):
    save(access)
    allow(access)
    narrow = write(access, **REFUNDS, tenant="acme")
    with access.write() as ctx:
        [narrow] = review.approve(ctx, [narrow.target], "For them").revisions
        wide = lifecycle.edit(ctx, narrow.target, Experience.parse(REFUNDS))
    assert try_out(access, wide).verdict == "passed"
    assert "widens a scope" in barred(access, wide)


@pytest.mark.sqlite_in_ci
def test_a_batch_or_one_broken_case_waits_for_a_person(access):
    save(access, [*tickets(refunds=12), Case(task="Refund status", expected="delivery", part="lookalike")])
    allow(access)
    good, rider = write(access, **REFUNDS), write(access, **REFUNDS | {"advice": "Be kind."})
    assert try_out(access, good, rider).verdict == "passed"
    assert "batch" in barred(access, rider)
    assert try_out(access, good).verdict == "passed"
    assert "broke a case" in barred(access, good)


@pytest.mark.sqlite_in_ci
def test_a_pass_on_easier_cases_does_not_undo_a_regression(access):
    save(access)
    save(access, [Case(task=f"Refund status {n}", expected="delivery") for n in range(7)], "look-alikes")
    allow(access)
    good = write(access, **REFUNDS)
    assert try_out(access, good, cases="look-alikes").verdict == "failed"
    assert try_out(access, good).verdict == "passed"
    assert "failed an earlier trial" in barred(access, good)
    with pytest.raises(InvalidError, match="failed an earlier trial"):
        approve(access, good)


@pytest.mark.sqlite_in_ci
def test_the_second_person_rule_comes_first(access):
    save(access)
    allow(access)
    with access.write() as ctx:
        Approvals.change(ctx, second_person=True)
    good = write(access, **REFUNDS)
    try_out(access, good)
    assert "second person" in barred(access, good)
    with access.write() as ctx:
        Approvals.change(ctx, second_person=False)
        assert [one.id for one in approve_low_risk(ctx)] == [good.id]


def approve(access, *revisions, reason="", **options):
    with access.write() as ctx:
        review.approve(ctx, [one.target for one in revisions], reason, **options)


def test_luck_on_cases_that_it_never_reached_approves_nothing(access):
    save(access, tickets(parcels=0))
    allow(access)
    elsewhere = write(access, **REFUNDS, task_type="returns")
    trial = start(access, elsewhere)
    trial.run(route, arm="baseline")
    trial.run(lambda case: route(case) or "billing", arm="candidate")
    assert "never reached the agent" in barred(access, elsewhere)


def test_a_stored_pass_that_never_served_it_stays_but_earns_no_mark(access):
    save(access, tickets(1, 0))
    elsewhere = write(access, **REFUNDS, task_type="returns")
    trial = try_out(access, elsewhere)
    with access.write() as ctx:
        row = ctx.session.get(TrialRow, trial.id)
        old_keys = ("reason", "held_out", "parts", "costs", "differences", "notes")
        row.result = {name: row.result[name] for name in old_keys} | {"verdict": "passed"}
    assert read(access, trial).verdict == "passed"
    with pytest.raises(InvalidError, match="never reached the agent"):
        approve(access, elsewhere)


@pytest.mark.parametrize("with_the_prompt", [True, False])
def test_advice_tried_with_a_prompt_is_tested_only_if_the_prompt_ships_too(access, with_the_prompt):
    save(access)
    junk = advise(access, "Be polite.")
    assert try_out(access, junk, changes={"prompt": RIGHT}).verdict == "passed"
    with pytest.raises(InvalidError, match="only in a batch with other changes"):
        approve(access, junk)
    with access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(prompt=RIGHT))
    with pytest.raises(InvalidError, match="only in a batch with other changes"):
        approve(access, junk, release=True)
    approve(access, junk)
    with access.write() as ctx:
        draft.release(ctx, "Ship it", only=None if with_the_prompt else [f"revision:{junk.key}"])
        said = history.entries(ctx, history.HistoryFilter(subject_id=junk.id))[0]
    assert (current(access, junk).untested, "without all" in said.reason) == (not with_the_prompt,) * 2


@pytest.mark.sqlite_in_ci
def test_a_batch_is_tested_when_it_is_approved_and_released_as_one(access):
    save(access)
    batch = advise(access), advise(access, "Be polite.")
    try_out(access, *batch)
    with pytest.raises(InvalidError, match="only in a batch"):
        approve(access, batch[1])
    approve(access, *batch, release=True)
    assert [current(access, one).untested for one in batch] == [False, False]


@pytest.mark.sqlite_in_ci
def test_a_batch_in_which_it_was_not_served_does_not_hide_its_failure(access):
    save(access, tickets(0, 7), "parcels")
    save(access, tickets(7, 0))
    bad = write(access, advice=WRONG, trigger_condition="Parcel 1", keywords=["parcel"])
    assert try_out(access, bad, cases="parcels").result.held_out.gain == -1
    assert try_out(access, advise(access), bad).verdict == "passed"
    with access.read() as ctx:
        assert (standing_of(ctx, bad.key).verdict, standing_of(ctx, bad.key).trial) == ("failed", 1)


@pytest.mark.sqlite_in_ci
def test_a_gain_in_arms_that_ran_unlike_earns_no_mark(access):
    save(access)
    trial = start(access, good := advise(access))
    for arm, model in (("baseline", "small"), ("candidate", "large")):
        trial.run(route, arm=arm, setup={"model": model})
    with pytest.raises(InvalidError, match="another setup"):
        approve(access, good)


@pytest.mark.sqlite_in_ci
def test_neither_dropping_the_cases_that_broke_nor_a_restore_erases_harm(access):
    alike = [Case(task=f"Refund status {n}", expected="delivery", part="lookalike") for n in range(3)]
    save(access, tickets(12, 0) + alike)
    broad = advise(access)
    assert try_out(access, broad).result.harms
    save(access, tickets(12, 0))
    assert try_out(access, broad).verdict == "passed"
    with pytest.raises(InvalidError, match="signs of harm"):
        approve(access, broad)
    with access.write() as ctx:
        restored = lifecycle.restore(ctx, lifecycle.reject(ctx, broad.target).target)
    assert try_out(access, restored).verdict == "passed"
    with pytest.raises(InvalidError, match="signs of harm"):
        approve(access, restored)


def test_only_the_gate_approves():
    """The life cycle stores an approval without asking whether it is allowed."""
    folders = ("api", "benchmarks", "cli", "core", "pages")
    sources = {file: file.read_text("utf-8") for folder in folders for file in ROOT.glob(f"{folder}/**/*.py")}
    calling = re.compile(r"lifecycle\.approve\b|lifecycle import .*\bapprove\b")
    assert [file for file, text in sources.items() if calling.search(text)] == [ROOT / "core/gate/review.py"]
