from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest

from core.base import history, webhook
from core.base.errors import ConflictError, InvalidError
from core.base.validation import validated
from core.gate import review
from core.monitoring.agenda import agenda
from core.policies import draft, versions
from core.policies.rollouts import steering, store
from core.policies.rollouts.plan import Plan, read_shares
from core.policies.rollouts.steering import steer
from core.policies.taken_back import taken_back
from core.proposals import lifecycle
from core.proposals.model import Target
from core.runs import exclusions
from db.columns import clock_set_to, now
from tests.experiences import ask, given, retire, write
from tests.rolling import Receiver, begin, passing, serve


def states(access):
    with access.read() as ctx:
        return {entry.label: entry.state for entry in versions.listing(ctx)}


def decisions(access):
    with access.read() as ctx:
        return history.entries(ctx, history.HistoryFilter(subject="version"))


def act(access, step, *arguments):
    with access.write() as ctx:
        return step(ctx, *arguments)


def test_assignment_sticks_and_widening_keeps_those_already_in(access):
    begin(access, shares=[0.2, 0.6])

    def on_new(task):
        return {user for user in range(60) if ask(access, task, user=user, task_id=task).prompt == "new"}

    first = on_new("one")
    assert 5 <= len(first) <= 20
    assert on_new("two") == first
    act(access, steering.widen, "v2", "More")
    assert first < on_new("three")


def test_a_split_by_task_ignores_the_user(access):
    begin(access, unit="task")
    by_user = [[ask(access, user=user, task_id=task).version for task in range(12)] for user in "ab"]
    assert by_user[0] == by_user[1]
    assert set(by_user[0]) == {"v1", "v2"}


def test_a_conversation_keeps_its_version_until_that_is_rolled_back(access):
    act(access, draft.edit, draft.PolicyEdit(prompt="old"))
    act(access, draft.release, "The first")

    def turns(prefix):
        return [ask(access, conversation_id=f"{prefix}{number}").version for number in range(12)]

    turns("early")
    begin(access, shares=[0.5, 0.99])
    begun = turns("c")
    act(access, steering.widen, "v2", "More")
    assert (turns("c"), set(begun), set(turns("early"))) == (begun, {"v1", "v2"}, {"v1"})
    act(access, versions.roll_back, "v2", "No")
    assert set(turns("c")) == {"v1"}


def test_a_worse_version_gets_its_200_runs_and_is_then_rolled_back_once(access):
    begin(access)
    serve(access, range(300), passing(9, 2))
    assert (steer(access).ground, states(access)["v2"]) == ("too few runs", "rolling out")
    serve(access, range(300, 460), passing(9, 2))
    with ThreadPoolExecutor(3) as servers:
        assert sum(map(bool, servers.map(steer, [access] * 3))) == 1
    assert states(access) == {"v1": "live", "v2": "rolled back"}
    rollback, started, _ = decisions(access)
    assert (rollback.action, started.action) == ("rolled back", "released")
    assert rollback.reason.startswith("v2 is worse than v1. Success, scored by the environment")
    assert rollback.detail["evidence"]["readings"][0]["interval"][1] < 0
    with access.read() as ctx:
        assert not draft.read(ctx).changes
        assert [taken_back(ctx).edit("prompt", text) for text in ("new", "newer")] == ["v2", None]
        assert "v2 was rolled back by reviewer-1" in [item.headline for item in agenda(ctx)]


def test_a_good_version_widens_and_is_promoted(access):
    begin(access, first=None, shares=[0.5, 0.7], stage_runs=20)
    serve(access, range(460), passing(5, 9))
    assert [steer(access).ground for _ in range(2)] == ["no harm", "stage unfinished"]
    serve(access, range(50), passing(5, 9))
    assert steer(access).headline == "v1 is better than no guidance"
    assert [entry.action for entry in decisions(access)] == ["promoted", "widened", "released"]
    assert (states(access), ask(access).prompt) == ({"v1": "live"}, "new")


def test_without_automatic_steps_it_waits_for_a_person(access):
    begin(access, automatic=False)
    serve(access, range(460), passing(5, 9))
    assert (steer(access).action, states(access)["v2"]) == ("promote", "rolling out")
    with access.read() as ctx:
        assert agenda(ctx)[0].detail == "v2 is better than v1. It is ready to be promoted."


@pytest.mark.parametrize(
    ("users", "harm", "headline"),
    [
        (50, lambda user: {"error": "boom"}, "v2 crashes more often than v1"),
        (460, lambda user: {"duration_s": 4 + user % 3}, "v2 is much slower than v1"),
        (460, lambda user: {"cost_usd": 0.02}, "v2 costs much more than v1"),
        (460, lambda user: {"outcome": user % 7 > 0}, "v2 is worse than v1 on 退款"),
    ],
)
@pytest.mark.sqlite_in_ci
def test_a_gain_overall_hides_no_harm(access, users, harm, headline):
    def result(is_new, user):
        usual = {"duration_s": 1 + user % 3, "cost_usd": 0.01, "task_type": "other" if user % 7 else "退款"}
        return usual | {"outcome": is_new or user % 7 < 3} | (harm(user) if is_new else {})

    begin(access)
    serve(access, range(users), result)
    analysis = steer(access)
    assert (analysis.headline, states(access)["v2"]) == (headline, "rolled back")
    assert analysis.readings[0].difference > 0


def test_one_users_many_runs_count_once(access):
    begin(access)
    serve(access, range(100), passing(7, 7))
    angry = next(user for user in range(100) if ask(access, user=user).version == "v2")
    content = next(user for user in range(100) if ask(access, user=user).version == "v1")
    serve(access, [angry, content] * 200, lambda is_new, user: {"outcome": not is_new})
    analysis = steer(access)
    assert (analysis.action, analysis.a.units + analysis.b.units, analysis.a.runs + analysis.b.runs) == (
        "wait",
        100,
        500,
    )


def test_only_assigned_runs_with_settled_trusted_outcomes_count(access, send):
    begin(access, wait_hours=2)
    send(*({"task": str(n), "version": "v2", "outcome": 0} for n in range(5)))
    serve(access, range(3), passing(9, 0, stale_guidance=True))
    serve(access, range(4), passing(9, 0, version="other"))
    serve(access, range(6), passing(9, 0, origin="trial"))
    serve(access, range(10), lambda is_new, user: {})
    serve(access, range(460), passing(9, 2))
    analysis = steer(access)
    assert (analysis.unassigned, analysis.a.pending + analysis.b.pending, analysis.readings[0].b) == (
        12,
        470,
        None,
    )
    with clock_set_to(now() + timedelta(hours=3)):
        analysis = steer(access)
    assert (analysis.action, analysis.a.pending + analysis.b.pending) == ("roll back", 10)


def test_a_run_counts_by_its_guidance_even_without_a_label(access):
    begin(access)
    serve(access, range(460), passing(9, 2, version=None))
    assert steer(access).action == "roll back"


def test_an_untrusted_judge_rolls_nothing_back(access, send):
    scores = []

    def judged(is_new, user):
        scores.append({"run_id": str(user), "dimension": "success", "source": "judge", "value": not is_new})
        return {"id": str(user)}

    begin(access)
    serve(access, range(460), judged)
    send(*scores)
    analysis = steer(access)
    assert (analysis.action, analysis.b.scored) == ("wait", 0)
    assert "trusted judge" in analysis.warnings[0]


def test_an_incident_is_left_out_until_it_is_lifted(access):
    begin(access)
    serve(access, range(460), passing(9, 2, tenant="acme"))
    marked = act(access, exclusions.mark, exclusions.Marking(tenant="acme"), "An outage")
    analysis = steer(access)
    assert (analysis.action, analysis.excluded, analysis.b.runs) == ("wait", 460, 0)
    act(access, exclusions.lift, marked.id, "It was the version after all")
    assert steer(access).action == "roll back"


@pytest.mark.parametrize(("failure", "warning"), [(None, "The split differs"), ({}, "Outcomes are missing")])
def test_a_version_whose_failures_vanish_is_not_promoted(access, failure, warning):
    begin(access)
    serve(
        access,
        range(900),
        lambda is_new, user: failure if is_new and user % 2 else {"outcome": user % 2 == 0},
    )
    analysis = steer(access)
    assert (analysis.action, analysis.ground) == ("wait", "flawed traffic")
    assert analysis.warnings[0].startswith(warning)


def test_one_rollout_at_a_time_and_the_draft_waits(access):
    begin(access)
    act(access, draft.edit, draft.PolicyEdit(settings={"top_k": 2}))
    for step in (draft.release, lambda ctx, reason: steering.start(ctx, reason, Plan())):
        with pytest.raises(ConflictError, match="v2 is rolling out"):
            act(access, step, "More")
    act(access, steering.promote, "v2", "Good")
    with pytest.raises(ConflictError, match="it was promoted by reviewer-1"):
        act(access, steering.stop, "v2", "Too late")
    released = act(access, draft.release, "More")
    assert (released.policy.prompt, released.policy.settings.top_k) == ("new", 2)


def test_stopping_returns_changes_and_a_rollback_remembers_them(access):
    revision = write(access, mandatory=True)
    act(access, review.approve, [revision.target], "Good")
    begin(access, first=None, shares=[0.99])
    with access.read() as ctx:
        assert (len(draft.read(ctx).changes), draft.left_out(ctx)) == (0, [])
    act(access, steering.stop, "v1", "Not now")
    with access.read() as ctx:
        assert (len(draft.read(ctx).changes), taken_back(ctx).content(revision.content)) == (2, None)
    begin(access, first=None, shares=[0.99])
    assert given(access) == [revision.id]
    retire(access, revision.id)
    assert given(access) == []
    act(access, versions.roll_back, "v2", "No")
    assert states(access) == {"v1": "stopped", "v2": "rolled back"}
    with access.read() as ctx:
        assert taken_back(ctx).content(revision.content) == "v2"
        assert taken_back(ctx).content(revision.content | {"advice": "Another way."}) is None


def test_stopping_says_which_changes_a_newer_edit_replaced(access, client):
    act(access, draft.edit, draft.PolicyEdit(settings={"top_k": 2}))
    begin(access, first=None)
    act(access, draft.edit, draft.PolicyEdit(prompt="newer"))
    stopped = client.post("/rollouts/v1/stop", json={"reason": "Not now"}).json()
    assert (stopped["returned"], stopped["not_returned"]) == (["setting:top_k"], ["prompt"])
    assert client.get("/draft").json()["prompt"] == "newer"
    assert "Not put back, because of a newer edit or a retirement: prompt" in client.get("/history").text
    begin(access, first=None)
    assert str(act(access, steering.stop, "v2", "Nor now")) == "Its changes are back in the draft."


@pytest.mark.parametrize("action", ["widen", "promote", "stop"])
def test_steering_applies_only_to_the_stage_that_was_read(access, client, action):
    begin(access, shares=[0.1, 0.2, 0.5])
    asked = {"reason": "Mine", "stamp": client.get("/rollouts/v2").json()["stamp"]}
    act(access, steering.widen, "v2", "Theirs")
    refused = client.post(f"/rollouts/v2/{action}", json=asked)
    assert refused.status_code == 409
    assert "reviewer-1 acted first: Widened v2 to 20% of traffic" in refused.text
    assert [client.get("/rollouts/v2").json()[name] for name in ("state", "share")] == ["running", 0.2]


def test_a_rollback_applies_only_to_what_was_served_when_it_was_read(access, client):
    begin(access)
    asked = {"reason": "Mine", "stamp": client.get("/versions/v2").json()["stamp"]}
    act(access, steering.promote, "v2", "Theirs")
    assert client.post("/versions/v2/rollback", json=asked).status_code == 409
    with pytest.raises(ConflictError, match="it was promoted"):
        act(access, steering.roll_back, "v2", "Mine")
    assert states(access) == {"v1": "replaced", "v2": "live"}


def test_a_rollback_never_makes_the_rolling_version_live(access):
    begin(access)
    with pytest.raises(InvalidError, match="v2 is still rolling out"), access.write() as ctx:
        versions.roll_back(ctx, "v1", "Skip ahead", to="v2")
    assert states(access) == {"v1": "live", "v2": "rolling out"}


def test_an_ended_version_is_listed_with_who_ended_it_and_why(access):
    begin(access)
    act(access.workspace.access(access.project, "reviewer-2"), versions.roll_back, "v1", "It leaks")
    second, first = act(access, versions.listing)
    assert (first.released_by, first.reason) == ("reviewer-1", "The first")
    assert (first.ended_by, first.end_reason) == ("reviewer-2", "It leaks")
    assert second.end_reason == "It is built on v1, which was rolled back."


def test_rolling_back_the_baseline_stops_the_rollout(access):
    begin(access, shares=[0.99])
    with Receiver(access):
        act(access, versions.roll_back, "v1", "It leaks")
    assert (states(access), ask(access).version) == ({"v1": "rolled back", "v2": "stopped"}, None)
    with access.read() as ctx:
        assert store.running(ctx) is None
        assert [one.event for one in webhook.recent(ctx)] == ["version.rolled_back", "rollout.stopped"]


@pytest.mark.parametrize("typed", ["", "50, 10", "0.5", "10, 100", "half", "nan"])
def test_stages_that_make_no_sense_are_refused(typed):
    assert read_shares("5%，20 ％、50") == [0.05, 0.2, 0.5]
    with pytest.raises(InvalidError):
        validated(Plan, {"shares": read_shares(typed)})


@pytest.mark.parametrize("reinstated_first", [True, False])
def test_a_change_that_was_suspended_in_a_rollout_leaves_the_draft_with_its_rollback(
    access, reinstated_first
):
    revision = write(access)
    with access.write() as ctx:
        review.approve(ctx, [revision.target], "Try it")
    label = begin(access, first=None)
    with access.write() as ctx:
        lifecycle.suspend(ctx, Target(revision.id), "Check")
        steps = [partial(review.reinstate, ctx, Target(revision.id)), partial(versions.roll_back, ctx, label)]
        for step in steps if reinstated_first else steps[::-1]:
            step("Because")
        assert (len(draft.read(ctx).changes), len(draft.left_out(ctx))) == (0, 1)
