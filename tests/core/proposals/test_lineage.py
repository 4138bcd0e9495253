import pytest

from core.admin.forgetting import forget
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.gate import review
from core.gate.provenance import provenance_of
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.proposals import facts, lifecycle, lineage
from core.proposals.model import Evidence, Target
from core.proposals.store import get_proposal
from tests.experiences import write
from tests.skills import refund_run, release, statuses, write_skill


@pytest.fixture
def chain(access):
    """An experience that depends on a fact, a skill built on it, and a skill built on that."""
    advice = write(access, advice="Refund within 30 days.", mandatory=True)
    first = write_skill(access, built_on=[advice])
    second = write_skill(access, built_on=[first], name="Refund and apologise")
    release(access, advice, first, second)
    with access.write() as ctx:
        facts.depend_on(ctx, advice.id, ["Refund  Policy"])
    return advice, first, second


def served(access):
    given = guide(access, Task(task="Refund me"))
    return [one.id for one in (*given.experiences, *given.skills)]


def change(access, *arguments):
    with access.write() as ctx:
        return facts.report_change(ctx, *arguments)


def doubts(access, revision):
    with access.read() as ctx:
        return lineage.doubts(ctx, get_proposal(ctx, revision.id))


def test_a_changed_fact_stops_all_that_rests_on_it_until_each_is_rechecked(access, chain):
    unrelated = release(access, write(access, advice="Be brief.", mandatory=True))
    assert len(served(access)) == 4

    assert change(access, "ｒefund policy", "v2", "Now 14 days").to_json()["recheck"] == [
        one.id for one in chain
    ]
    assert served(access) == [unrelated.id]
    assert doubts(access, chain[2]) == ["The fact “refund policy” changed to v2. Now 14 days"]

    with access.write() as ctx:
        review.reinstate(ctx, Target(chain[0].id), "It still holds")
    assert served(access) == [chain[0].id, unrelated.id]
    assert doubts(access, chain[0]) == []


def test_the_same_version_reported_again_changes_nothing(access, chain):
    change(access, "refund policy", "v2")
    with access.write() as ctx:
        review.reinstate(ctx, Target(chain[0].id), "It still holds")
    assert not change(access, "refund policy", "v2").changed
    assert statuses(access, chain[0]) == ["approved"]
    assert change(access, "refund policy", "v3").changed
    assert [why[-14:] for why in doubts(access, chain[1])] == ["from v2 to v3.", "changed to v2."]


def test_a_fact_belongs_to_one_project(workspace, access, chain):
    assert change(workspace.access("other", "reviewer-1"), "refund policy").recheck == []
    assert len(served(access)) == 3


def test_retiring_sends_what_was_built_on_it_for_recheck(access, chain):
    waiting = write_skill(access, built_on=[chain[0]], name="Refund by voucher")
    with access.write() as ctx:
        assert len(lineage.dependents(ctx, chain[0].id)) == 3
        lifecycle.retire(ctx, Target(chain[0].id), "The rule is gone")
    assert statuses(access, *chain, waiting) == ["retired", "suspended", "suspended", "candidate"]
    assert "which was retired" in doubts(access, waiting)[0]
    assert served(access) == []


def test_a_retirement_and_its_rechecks_commit_together(access, chain):
    def retire_two():
        with access.write() as ctx:
            for name in (chain[0].id, "exp-unknown"):
                lifecycle.retire(ctx, Target(name), "Gone")

    with pytest.raises(NotFoundError):
        retire_two()
    assert statuses(access, *chain) == ["approved"] * 3


def test_forgetting_a_customer_sends_what_was_built_on_their_advice_for_recheck(access, send):
    send(refund_run(1, user="u-1"))
    advice = write(access, advice="Pay by cheque.", user="u-1", mandatory=True)
    skill = write_skill(access, built_on=[advice], examples=["Please refund order A1"])
    release(access, advice, skill)
    forget(access, "u-1")
    with access.read() as ctx:
        now = get_proposal(ctx, skill.id).current
    assert (now.status, now.content["examples"]) == ("suspended", [])


def test_nothing_rests_on_itself_or_on_what_was_retired(access, chain):
    with pytest.raises(InvalidError, match="itself"), access.write() as ctx:
        lineage.build_on(ctx, chain[0].id, [chain[2].id])
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(chain[2].id), "Unused")
    with pytest.raises(ConflictError, match="retired"):
        write_skill(access, built_on=[chain[2]], name="Another")


def test_lineage_runs_from_runs_to_versions(access, send):
    send(refund_run(1, outcome=0), refund_run(2))
    advice = release(access, write(access, [Evidence(run_id="r-1")], mandatory=True))
    skill = release(access, write_skill(access, ["r-2"], [advice]))
    with access.write() as ctx:
        facts.depend_on(ctx, advice.id, ["退款政策"])
        of_advice, of_skill = (provenance_of(ctx, get_proposal(ctx, one.id)) for one in (advice, skill))
    assert (of_skill.runs, of_skill.versions, of_skill.live) == (["r-2", "r-1"], ["v2"], "v2")
    assert [one.id for one in of_skill.built_on] == [advice.id]
    assert [fact.name for fact in of_skill.inherited_facts] == ["退款政策"]
    assert ([one.id for one in of_advice.built_into], of_advice.versions) == ([skill.id], ["v2", "v1"])
