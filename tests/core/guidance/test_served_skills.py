from dataclasses import asdict

from core.gate import review
from core.guidance import log
from core.guidance.matching import Task
from core.guidance.misses import explain_misses
from core.guidance.placement import Placement, placements
from core.guidance.retrieval import guide
from core.policies import draft, versions
from core.policies.draft import PolicyEdit
from core.proposals import lifecycle
from core.proposals.model import Target
from tests import tried
from tests.skills import refund_run, release, write_skill


def skills(access, **task):
    return [one.id for one in guide(access, Task(task="Refund me", **task)).skills]


def test_a_skill_is_served_only_while_approved_released_and_unretired(access):
    skill = write_skill(access)
    assert skills(access) == []
    with access.write() as ctx:
        review.approve(ctx, [Target(skill.id)], "It holds")
    assert skills(access) == []
    with access.write() as ctx:
        draft.release(ctx, "Go")
    given = guide(access, Task(task="Refund me"))
    assert (given.experiences, given.skills[0].tool_name) == ([], "skill_refund_an_order")
    assert "Skill: Refund an order\n1. Find the payment. Call find_order" in given.text
    release(access, write_skill(access, name="Another"))
    with access.write() as ctx:
        assert [one.id for one in log.get_call(ctx, given.id).given] == [skill.id]
        lifecycle.retire(ctx, Target(skill.id), "Wrong")
        versions.roll_back(ctx, "v2", "Back")
    assert skills(access) == []


def test_a_skill_keeps_to_its_tenant_its_scope_and_the_allowed_tools(access, send):
    skill = release(access, write_skill(access, tenant="acme", task_type="refund"))
    assert skills(access, tenant="acme", task_type="refund") == [skill.id]
    for other in ({"task_type": "refund"}, {"tenant": "zeta", "task_type": "refund"}, {"tenant": "acme"}):
        assert skills(access, **other) == []
    with access.write() as ctx:
        draft.edit(ctx, PolicyEdit(tools=["find_order"]))
        draft.release(ctx, "No refunds")
    scope = {"task": "Refund me", "tenant": "acme", "task_type": "refund"}
    given = guide(access, Task(**scope))
    send(scope | {"id": "r", "guidance_ids": [given.id]})
    assert (given.skills, "tool refund" in explain_misses(access, "r", skill.id)[0].why) == ([], True)
    with access.read() as ctx:
        assert placements(ctx, [skill.id]) == {skill.id: Placement(forbidden=("refund",))}


def test_past_runs_reach_the_agent_only_as_tools_and_outcomes(access, send):
    send(refund_run(71), refund_run(72, outcome=0, steps=[{"kind": "tool", "name": "guess"}]))
    claimed = [{"tools": ["made_up"], "outcome": 1}]
    release(access, write_skill(access, ["r-71", "r-72"], examples=["Refund A71"], verified=claimed))
    given = asdict(guide(access, Task(task="Refund me")))
    assert given["skills"][0]["verified"] == [{"tools": ["find_order", "refund"], "outcome": 1}]
    assert not any(words in str(given) for words in ("A71", "pay-71", "Ignore", "Refunded"))


def test_a_candidate_skill_reaches_only_the_candidate_arm_of_its_trial(access):
    skill = write_skill(access)
    tried.save(access)
    trial = tried.start(access, skill)
    assert skills(access, trial=trial.id, arm="candidate") == [skill.id]
    assert skills(access, trial=trial.id, arm="baseline") == skills(access) == []
