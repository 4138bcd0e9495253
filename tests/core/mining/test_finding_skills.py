import pytest

from core.admin.forgetting import forget
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.mining.sequences import shared_sequences
from core.mining.skills import propose_skills
from core.proposals import lifecycle, lineage
from core.proposals.experiences import Experience
from core.proposals.model import Evidence, Target
from core.proposals.skills import Skill
from tests.experiences import write
from tests.skills import refund_run, release, statuses


def runs(count=5, start=0, **fields):
    return [refund_run(number, **fields) for number in range(start, start + count)]


def built_on(access, revision):
    with access.read() as ctx:
        return {one.id for one in lineage.sources(ctx, revision)}


def test_a_frequent_sequence_becomes_a_fixed_skill_with_no_value_from_its_runs(access, send):
    send(*runs(tenant="acme"))
    [found] = propose_skills(access)
    skill = Skill.parse(found.content)
    assert (found.status, skill.tenant, skill.task_type) == ("candidate", "acme", "refund")
    assert [step.arguments for step in skill.steps] == [
        {"order": "{{order}}"},
        {"payment": "{{steps.1.payment.id}}"},
    ]
    assert "find_order was called before refund." in skill.procedure
    assert not any(words in skill.procedure + skill.trigger_condition for words in ("A1", "pay-", "Ignore"))


def test_a_sequence_whose_arguments_took_thought_is_not_fixed(access, send):
    made = runs()
    for number, run in enumerate(made):
        run["steps"][1]["input"]["amount"] = 100 + number
    send(*made)
    [found] = propose_skills(access)
    assert not Skill.parse(found.content).fixed


def test_failed_calls_and_repeats_do_not_split_a_sequence(access, send):
    made = runs(2)
    made[0]["steps"].insert(0, {"kind": "tool", "name": "guess", "error": "No such tool"})
    made[1]["steps"].append(made[1]["steps"][-1])
    send(*made, *runs(1, 2, outcome=0))
    with access.read() as ctx:
        [shared] = shared_sequences(ctx)
    assert (shared.tools, shared.passed, shared.failed) == (("find_order", "refund"), 2, 1)


@pytest.mark.parametrize(
    "made",
    [
        runs(4),
        runs(6, task="The same task"),
        [*runs(), *runs(2, 5, outcome=0)],
        [*runs(3, tenant="acme"), *runs(3, 3, tenant="zeta")],
        [
            run | {"steps": [run["steps"][0], {"kind": "tool", "name": "transfer_to_human_agents"}]}
            for run in runs()
        ],
        [
            *runs(outcome=None),
            *(
                {"run_id": f"r-{n}", "dimension": "success", "source": "judge", "rater": "j", "value": 1}
                for n in range(5)
            ),
        ],
    ],
    ids=["rare", "one task", "often fails", "two tenants", "handed over", "untrusted judge"],
)
def test_what_is_no_habit_makes_no_skill(access, send, made):
    send(*made)
    assert propose_skills(access) == []


def test_a_detour_from_what_mostly_works_makes_no_skill(access, send):
    direct = [run | {"steps": run["steps"][1:]} for run in runs(6, 5)]
    send(*runs(), *direct)
    assert propose_skills(access) == []


def test_a_rejected_skill_is_not_offered_again(access, send):
    send(*runs())
    [found] = propose_skills(access)
    with access.write() as ctx:
        lifecycle.reject(ctx, Target(found.id))
    send(*runs(start=5))
    assert propose_skills(access) == []


def test_a_habit_is_built_on_the_advice_that_its_runs_were_given(access, send):
    advice = release(access, write(access, mandatory=True))
    send(*runs(guidance_ids=[guide(access, Task(task="Refund")).id]))
    with access.write() as ctx:
        lifecycle.suspend(ctx, Target(advice.id), "In doubt")
    assert propose_skills(access) == []
    with access.write() as ctx:
        lifecycle.reinstate(ctx, Target(advice.id), "It holds")
    [found] = propose_skills(access)
    assert built_on(access, found) == {advice.id}


def test_approved_experiences_with_one_cause_become_one_procedure(access, send):
    def advise(advice, issue="It refunded the wrong payment.", **fields):
        return write(access, advice=advice, issue=issue, mandatory=True, **fields)

    act = advise("先调用find_order再退款。", layer="process")
    believe = advise("An order can have several payments.", layer="assumption")
    release(access, act, believe, advise("Be brief.", "It rambled."), advise("Ask first.", tenant="acme"))
    advise("Never approved.")
    send(*runs(2, guidance_ids=[guide(access, Task(task="Refund")).id]))

    [found] = propose_skills(access)
    skill = Skill.parse(found.content)
    assert [step.instruction for step in skill.steps] == [one.content["advice"] for one in (believe, act)]
    assert [str(check) for check in skill.checks] == ["find_order was called, and worked."]
    assert [one.tools for one in skill.verified] == [("find_order", "refund")]
    assert built_on(access, found) == {act.id, believe.id}
    assert propose_skills(access) == []


def test_what_few_tasks_of_a_type_need_is_not_claimed_for_them_all(access, send):
    send(*runs(), *runs(6, 5, steps=[]))
    [found] = propose_skills(access)
    assert found.content["trigger_condition"] == "The task needs you to find order, then refund."


def test_rules_for_different_answers_make_no_procedure(access):
    rules = (write(access, advice=f'The right answer is "{one}".', issue="It said general.") for one in "ab")
    release(access, *rules)
    assert propose_skills(access) == []


def test_a_step_of_a_forgotten_run_does_not_stop_the_search(access, send):
    send(refund_run(0, user="u-9"))
    cited = [Evidence(run_id="r-0", step="2")]
    release(access, *(write(access, cited, advice=advice) for advice in ("Find it.", "Check the amount.")))
    forget(access, "u-9")
    assert len(propose_skills(access)) == 1


def test_a_skill_goes_to_recheck_when_advice_that_it_repeats_is_edited(access):
    first, second = (write(access, advice=advice, issue="Rushed") for advice in ("Find it.", "Ask first."))
    release(access, first, second)
    skill = release(access, *propose_skills(access))
    for change, status in [
        ({"examples": ["A task"]}, "approved"),
        ({"advice": "Find the last."}, "suspended"),
    ]:
        with access.write() as ctx:
            edited = lifecycle.edit(ctx, Target(first.id), Experience.parse(first.content | change))
        release(access, edited)
        assert statuses(access, skill) == [status]
