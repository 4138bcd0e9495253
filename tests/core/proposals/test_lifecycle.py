import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.gate import review
from core.policies import draft, versions
from core.proposals import lifecycle
from core.proposals.experiences import Experience, read_features
from core.proposals.library import LibraryFilter, find_experiences, review_queue
from core.proposals.model import Evidence, Target
from core.proposals.store import evidence_of, get_proposal
from core.runs.redaction import Privacy
from tests.experiences import ORDERS, release, retire, write


def statuses(access, experience_id):
    with access.read() as ctx:
        return [revision.status for revision in get_proposal(ctx, experience_id).revisions]


def edit(access, experience_id, **fields):
    with access.write() as ctx:
        return lifecycle.edit(ctx, Target(experience_id), Experience(**ORDERS | fields))


def test_the_same_text_is_stored_once_and_gathers_evidence(access, send):
    send({"id": "a", "task": "t"}, {"id": "b", "task": "t"})
    first, again = (write(access, [Evidence(run_id=run)]) for run in "ab")
    with access.read() as ctx:
        assert [one.run_id for one in evidence_of(ctx, [first.key])[first.key]] == ["a", "b"]
    assert again.key == first.key
    assert write(access, tenant="acme").id != first.id


@pytest.mark.parametrize("evidence", [{"run_id": "missing"}, {"run_id": "a", "step": "9"}])
def test_evidence_must_exist(access, send, evidence):
    send({"id": "a", "task": "t", "steps": [{"kind": "tool"}]})
    with pytest.raises(NotFoundError):
        write(access, [Evidence(**evidence)])
    with access.read() as ctx:
        assert review_queue(ctx) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"advice": " \u200b\n"},
        {"trigger_condition": ""},
        {"advice": "x" * 4001},
        {"tennant": "acme"},
        {"keywords": [" "]},
        {"mandatory": True, "keywords": ["order"]},
        {"features": {"n": float("nan")}},
    ],
)
def test_faulty_fields_are_refused(access, fields):
    with pytest.raises(InvalidError):
        write(access, **fields)


def test_approving_and_retiring_need_a_reason(access):
    candidate, served = write(access), release(access, advice="Other")
    with pytest.raises(InvalidError, match="reason"), access.write() as ctx:
        review.approve(ctx, [candidate.target], " ")
    with pytest.raises(InvalidError, match="reason"), access.write() as ctx:
        lifecycle.retire(ctx, Target(served), "")


def test_of_two_reviewers_who_decide_at_once_one_is_told_who_won(workspace, access):
    seen, together = write(access).target, threading.Barrier(2)

    def decide(name, act):
        together.wait()
        try:
            with workspace.access("default", name).write() as ctx:
                return act(ctx, seen, "My view")
        except ConflictError as error:
            return error

    with ThreadPoolExecutor() as pool:
        results = pool.map(decide, ["reviewer-2", "reviewer-3"], [lifecycle.approve, lifecycle.reject])
    lost, won = sorted(results, key=lambda result: not isinstance(result, ConflictError))
    assert f"{won.decided_by} {won.status}" in str(lost)
    assert statuses(access, seen.id) == [won.status]


def test_an_approval_never_lands_on_text_that_was_not_seen(access):
    seen = write(access)
    edit(access, seen.id, advice="Something else")
    with pytest.raises(ConflictError, match="reviewer-1 edited"), access.write() as ctx:
        review.approve(ctx, [seen.target], "Looks right")


def test_several_decisions_commit_together_or_not_at_all(access):
    first, second = write(access), write(access, advice="Other")
    with access.write() as ctx:
        lifecycle.reject(ctx, second.target)
    with pytest.raises(ConflictError), access.write() as ctx:
        review.approve(ctx, [first.target, second.target], "Both", release=True)
    with access.read() as ctx:
        assert history.entries(ctx, history.HistoryFilter(action="approved")) == []
        assert versions.live(ctx) is None
    assert statuses(access, first.id) == ["candidate"]


def test_releasing_an_approval_leaves_the_rest_of_the_draft_waiting(access):
    waiting = write(access, advice="Later")
    with access.write() as ctx:
        review.approve(ctx, [waiting.target], "Fine")
        draft.edit(ctx, draft.PolicyEdit(prompt="Unreleased"))
    released = release(access)
    with access.read() as ctx:
        live = versions.live(ctx)
        assert [member.proposal_id for member in versions.served(ctx, live.key)] == [released]
        assert (live.policy.prompt, len(draft.read(ctx).changes)) == ("", 2)


def test_retiring_closes_a_pending_edit_and_a_restore_needs_approval_again(access):
    name = release(access)
    edit(access, name, advice="Pending")
    retire(access, name)
    with access.write() as ctx:
        restored = lifecycle.restore(ctx, Target(name))
    assert statuses(access, name) == ["retired", "rejected", "candidate"]
    assert restored.content["advice"] == ORDERS["advice"]


def test_an_edit_that_changes_nothing_adds_no_revision(access):
    name = release(access)
    assert edit(access, name).status == "approved"


def test_advice_and_reasons_are_redacted(access):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    revision = write(access, advice="Write to a@example.com")
    with access.write() as ctx:
        lifecycle.reject(ctx, revision.target, "b@example.com complained")
        [row] = history.entries(ctx, history.HistoryFilter(action="rejected"))
    assert (revision.content["advice"], row.reason) == ("Write to [email]", "[email] complained")
    assert "@" not in row.summary


def test_another_project_cannot_decide(workspace, access):
    revision = write(access)
    with pytest.raises(NotFoundError), workspace.access("other", "reviewer-2").write() as ctx:
        review.approve(ctx, [revision.target], "Not mine")


def test_the_library_filters(access):
    served, chinese = (
        release(access),
        write(access, advice="先确认退款期限", keywords=["发票"], tenant="acme").id,
    )
    edit(access, served, limits="100% of cases")

    def found(**wanted):
        with access.read() as ctx:
            return {revision.id for revision in find_experiences(ctx, LibraryFilter(**wanted))}

    assert found(text="退款") == found(text="发票") == found(tenant="acme") == {chinese}
    assert found(text="METRIC") == found(text="%") == found(status="approved") == {served}
    assert found(status="candidate") == {served, chinese}
    assert found(text="trigger_condition") == found(status="retired") == set()


def test_features_are_read_from_lines():
    assert read_features("vip = true\n\n地区＝华东", {"vip": True}) == {"vip": True, "地区": "华东"}
    with pytest.raises(InvalidError, match="name = value"):
        read_features("vip")


def test_a_refused_decision_says_what_to_do_instead(access):
    def refusal(decide, proposal_id):
        with pytest.raises(ConflictError) as refused, access.write() as ctx:
            decide(ctx, Target(proposal_id), "Because")
        return str(refused.value)

    assert refusal(lifecycle.retire, write(access, advice="Waits").id).endswith("Reject it instead.")
    served = release(access)
    assert refusal(lifecycle.approve, served).endswith("release the draft.")
    retire(access, served)
    assert refusal(lifecycle.approve, served).endswith("Restore it first.")


def test_the_first_wording_of_an_edited_experience_is_a_new_proposal_once(access):
    first = write(access)
    edit(access, first.id, advice="Something else")
    again = write(access)
    assert (again.id != first.id, again.status, again.content) == (True, "candidate", first.content)
    assert write(access).key == again.key


def test_wording_that_is_still_served_beside_a_waiting_edit_is_no_new_proposal(access):
    name = release(access)
    edit(access, name, advice="Something else")
    assert (write(access).id, write(access).number) == (name, 1)
