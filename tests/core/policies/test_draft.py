from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError, VetloopError
from core.policies import draft, versions
from core.policies.draft import PolicyEdit
from core.policies.model import Policy
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from db.columns import clock_set_to


@pytest.fixture
def ctx(access):
    with access.write() as opened:
        yield opened


def approved(ctx, advice, editing=None):
    content = Experience(advice=advice, trigger_condition="always")
    made = lifecycle.edit(ctx, Target(editing), content) if editing else lifecycle.propose(ctx, content)
    revision = lifecycle.approve(ctx, made.target, "fine")
    draft.add_revisions(ctx, [revision.key])
    return revision


def released(ctx, label=None, **edit):
    draft.edit(ctx, PolicyEdit(**edit))
    return draft.release(ctx, "because", label=label)


def serving(ctx):
    return sorted(member.title for member in versions.served(ctx, versions.live_key(ctx)))


def test_edits_wait_in_the_draft_and_leave_released_versions_alone(ctx):
    first = released(ctx, prompt="one", settings={"top_k": 2, "tone": "brief"}, tools=["b", "a", "b"])
    pending = draft.edit(ctx, PolicyEdit(prompt="two", settings={"top_k": None, "tone": None}, tools=None))
    assert pending.changes.ids == ["prompt", "tools", "setting:top_k", "setting:tone"]
    assert versions.live(ctx).policy == first.policy
    assert draft.release(ctx, "why").policy == Policy(prompt="two")
    assert versions.released(ctx, "v1").policy.tools == ["a", "b"]
    assert versions.diff(ctx, "v1", "v2").edits == pending.changes.edits
    assert not draft.read(ctx).changes


def test_an_edit_back_to_the_live_value_is_no_change(ctx):
    released(ctx, settings={"flag": 1})
    assert draft.edit(ctx, PolicyEdit(settings={"flag": True})).changes.ids == ["setting:flag"]
    assert not draft.edit(ctx, PolicyEdit(settings={"flag": 1})).changes
    with pytest.raises(InvalidError, match="nothing to release"):
        draft.release(ctx, "why")


def test_no_tools_differs_from_no_restriction(ctx):
    assert released(ctx, tools=[]).policy.tools == []
    assert released(ctx, prompt="other").policy.tools == []


@pytest.mark.parametrize(
    "given",
    [
        {"top_k": -1},
        {"top_k": True},
        {"top_k": "3"},
        {"exploration": 1.5},
        {"similarity_threshold": float("nan")},
        {"tool_weights": {"search": -1}},
        {"plan_templates": {"refund": []}},
        {"own": 2**70},
        {"own": float("inf")},
        {"own": "x" * 300_000},
    ],
)
def test_bad_settings_are_refused_by_name(ctx, given):
    with pytest.raises(InvalidError, match="settings"):
        draft.edit(ctx, PolicyEdit(settings=given))
    assert not draft.read(ctx).changes


def test_one_change_is_released_or_discarded_alone(ctx):
    draft.edit(ctx, PolicyEdit(prompt="half done", settings={"top_k": 1}))
    kept, dropped = approved(ctx, "kept"), approved(ctx, "dropped")
    assert draft.release(ctx, "urgent", only=[f"revision:{kept.key}"]).policy == Policy()
    draft.discard(ctx, ["setting:top_k", f"revision:{dropped.key}"])
    assert (serving(ctx), draft.read(ctx).changes.ids) == (["kept"], ["prompt"])
    with pytest.raises(NotFoundError, match="no change"):
        draft.release(ctx, "why", only=["tools"])

    assert [member.title for member in draft.left_out(ctx)] == ["dropped"]
    draft.put_back(ctx, [dropped.key])
    draft.release(ctx, "why")
    assert (serving(ctx), draft.left_out(ctx)) == (["dropped", "kept"], [])


def test_a_revision_is_served_until_its_replacement_is_released(ctx):
    first = approved(ctx, "first")
    draft.release(ctx, "why")
    approved(ctx, "second", first.id)
    approved(ctx, "third", first.id)
    [swap] = draft.read(ctx).changes.swaps
    assert (swap.before.title, swap.after.title, serving(ctx)) == ("first", "third", ["first"])
    draft.release(ctx, "why")
    assert serving(ctx) == ["third"]
    versions.roll_back(ctx, "v2", "worse")
    assert (serving(ctx), [member.title for member in draft.left_out(ctx)]) == (["first"], ["third"])
    assert not draft.read(ctx).changes


def test_a_retired_revision_is_never_served_released_or_brought_back(ctx):
    old = approved(ctx, "old")
    draft.release(ctx, "why")
    released(ctx, prompt="next")
    waiting = approved(ctx, "waiting")
    for revision in (old, waiting):
        lifecycle.retire(ctx, Target(revision.id), "wrong")
        with pytest.raises(ConflictError, match="retired"):
            draft.put_back(ctx, [revision.key])
    assert versions.members(ctx, released(ctx, prompt="last").key) == []
    versions.roll_back(ctx, "v3", "why", to="v1")
    assert (serving(ctx), draft.left_out(ctx)) == ([], [])


def test_only_approved_revisions_of_this_project_enter_the_draft(workspace):
    with workspace.access("other", "reviewer-1").write() as ctx:
        foreign = approved(ctx, "theirs")
        draft.release(ctx, "why")
    with workspace.access("mine", "reviewer-1").write() as ctx:
        candidate = lifecycle.propose(ctx, Experience(advice="new", trigger_condition="always"))
        with pytest.raises(ConflictError, match="candidate"):
            draft.add_revisions(ctx, [candidate.key])
        with pytest.raises(NotFoundError):
            draft.add_revisions(ctx, [foreign.key])
        assert (versions.live(ctx), versions.listing(ctx), draft.left_out(ctx)) == (None, [], [])


def test_rollbacks_lead_back_to_nothing_and_keep_pending_edits(ctx):
    released(ctx, prompt="one")
    released(ctx, prompt="two")
    draft.edit(ctx, PolicyEdit(prompt="one", settings={"top_k": 9}))
    assert versions.roll_back(ctx, "v2", "worse").label == "v1"
    assert draft.read(ctx).changes.ids == ["setting:top_k"]
    with pytest.raises(ConflictError, match="v2 is not live: v1 is"):
        versions.roll_back(ctx, "v2", "the second reviewer's click")
    assert versions.roll_back(ctx, "v1", "worse") is versions.live(ctx) is None
    assert draft.release(ctx, "again").label == "v3"
    assert [entry.state for entry in versions.listing(ctx)] == ["live", "rolled back", "rolled back"]
    decisions = history.entries(ctx, history.HistoryFilter("version", action="rolled back"))
    assert [row.summary for row in decisions] == ["Rolled back v1 to no version", "Rolled back v2 to v1"]


def test_labels_share_one_namespace_with_runs(access, send):
    send({"task": "a", "version": "v1"}, {"task": "b", "version": "v2", "origin": "trial"})
    past = datetime(2020, 1, 1, tzinfo=UTC)
    with access.write() as ctx:
        with pytest.raises(ConflictError, match="taken"):
            released(ctx, "v1", prompt="one")
        with clock_set_to(past):
            assert draft.release(ctx, "why").label == "v3"
        with pytest.raises(InvalidError, match="only a label on runs"):
            versions.roll_back(ctx, "v3", "why", to="v1")
        listed = [(entry.label, entry.state, entry.since == past) for entry in versions.listing(ctx)]
        assert listed == [("v1", "imported", False), ("v3", "live", True)]


def test_a_decision_needs_a_reason(ctx):
    released(ctx, prompt="one")
    draft.edit(ctx, PolicyEdit(prompt="two"))
    for decide in (lambda: draft.release(ctx, " "), lambda: versions.roll_back(ctx, "v1", "")):
        with pytest.raises(InvalidError, match="reason"):
            decide()


def test_nobody_releases_or_overwrites_what_they_did_not_see(ctx):
    seen = draft.edit(ctx, PolicyEdit(prompt="mine")).stamp
    approved(ctx, "slipped in")
    with pytest.raises(ConflictError):
        draft.release(ctx, "why", seen=seen)
    draft.edit(ctx, PolicyEdit(prompt="mine again"), seen=seen)
    with pytest.raises(ConflictError):
        draft.edit(ctx, PolicyEdit(prompt="theirs"), seen=seen)
    with pytest.raises(ConflictError):
        draft.discard(ctx, ["prompt"], seen=seen)


def test_of_simultaneous_releases_one_wins(access):
    with access.write() as ctx:
        seen = draft.edit(ctx, PolicyEdit(prompt="one")).stamp

    def release(_):
        try:
            with access.write() as ctx:
                return draft.release(ctx, "why", seen=seen).label
        except ConflictError:
            return "refused"

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(release, range(4))) == ["refused"] * 3 + ["v1"]


_PROJECTS = count()
_ACTS = st.sampled_from(["approve", "revise", "retire", "discard", "put back", "release", "roll back"])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(_ACTS, st.integers(0, 3)), min_size=10, max_size=25))
def test_any_order_of_decisions_keeps_versions_fixed_and_retirements_final(workspace, acts):
    with workspace.access(f"p{next(_PROJECTS)}", "reviewer-1").write() as ctx:
        ids, retired, held = [approved(ctx, "start").id], set(), {}
        for number, (act, pick) in enumerate(acts):
            chosen, live = ids[pick % len(ids)], versions.live(ctx)
            try:
                if act in ("approve", "revise"):
                    ids.append(approved(ctx, f"advice {number}", chosen if act == "revise" else None).id)
                elif act == "retire":
                    last = lifecycle.retire(ctx, Target(chosen), "why").number
                    retired |= {(chosen, each) for each in range(last + 1)}
                elif act == "discard":
                    draft.discard(ctx, draft.read(ctx).changes.ids[:1])
                elif act == "put back":
                    draft.put_back(ctx, [member.revision_key for member in draft.left_out(ctx)])
                elif act == "release":
                    draft.release(ctx, "why")
                elif live:
                    versions.roll_back(ctx, live.label, "why")
            except VetloopError:
                assert act in ("retire", "release")
            key = versions.live_key(ctx)
            members = {(member.proposal_id, member.number) for member in versions.members(ctx, key)}
            assert held.setdefault(key, members) == members
            assert len(dict(members)) == len(members)
            assert {
                (each.proposal_id, each.number) for each in versions.served(ctx, key)
            } == members - retired
