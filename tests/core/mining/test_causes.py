import random
from datetime import timedelta

import pytest

from core.admin.forgetting import forget
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.gate.review import approve
from core.mining import curating, findings, groups
from core.mining.learning import learn
from core.mining.members import members_of
from core.mining.rates import share_of_failures, since_release, trends
from core.monitoring.agenda import agenda
from core.proposals.model import Target
from core.runs import exclusions
from db.columns import now
from tests.mining import MISCOUNT, asked_for, listed, mining_model, order_run, questions, stored
from tests.stories import all_rows

WRONG_DAY = "Uses the wrong day"


def sizes(access):
    return {one.title: one.runs for one in listed(access)}


def act(access, action, *arguments, **named):
    with access.write() as ctx:
        return action(ctx, *arguments, **named)


@pytest.fixture
def two(access, send, model):
    model.default = mining_model({MISCOUNT: "Filter on status = 'paid'.", WRONG_DAY: "Read the date column."})
    send(*map(order_run, range(4)), *(order_run(n, slip=WRONG_DAY) for n in (4, 5)))
    learn(access)
    model.default = mining_model()
    return [one.key for one in listed(access)]


def test_causes_go_by_the_mistake_across_tasks_and_keep_their_identity(access, send, model, two):
    send(order_run(6, task="Write a poem about autumn.", task_type="poems", slip=WRONG_DAY))
    learn(access)
    assert [(one.key, one.runs) for one in listed(access)] == [(two[0], 4), (two[1], 3)]
    assert "Failure 2." not in questions(model, "causes")[-1]
    with access.read() as ctx:
        share = share_of_failures(ctx, listed(access)[0])
        assert {one.step for one in members_of(ctx, two[0])} == {"2"}
    assert (share.value, share.n, share.low < 0.3) == (4 / 7, 7, True)


def test_nothing_is_read_grouped_or_drafted_across_tenants(access, send, model):
    tenants = ["tenant-a", "tenant-a", "tenant-b", "tenant-b", "tenant-c", None]
    send(*(order_run(n, tenant=name, returned=f"rows of {name}") for n, name in enumerate(tenants)))
    send(order_run(6, tenant="tenant-a", returned="rows of tenant-a", outcome=1))
    found = [stored(access, one) for one in learn(access).proposed]
    by_tenant = {one.content["tenant"]: {link.run_id for link in evidence} for one, evidence in found}
    assert by_tenant == {"tenant-a": {"r-0", "r-1"}, "tenant-b": {"r-2", "r-3"}}
    assert max(sum(f"rows of {name}" in one.text for name in set(tenants)) for one in model.requests) == 1
    with pytest.raises(InvalidError, match="tenants"):
        act(access, curating.merge, *(one.key for one in listed(access)[:2]))


def test_past_twenty_causes_only_the_nearest_are_shown(access, send, model):
    topics = "refunds parcels invoices passwords dates currencies coupons addresses warranties sizes colours"
    slips = [f"{verb} the {topic}" for topic in topics.split() for verb in ("Invents", "Ignores")]
    send(*(order_run(n, slip=slip) for n, slip in enumerate(slips)))
    learn(access)
    send(order_run(50, slip=slips[6]))
    learn(access)
    assert (questions(model, "causes")[-1].count("Known cause "), sizes(access)[slips[6]]) == (3, 2)


@pytest.mark.parametrize("renamed", [False, True])
def test_the_model_merges_causes_unless_people_have_named_both(access, send, model, two, renamed):
    for key in two if renamed else ():
        act(access, curating.rename, key, f"Ours, number {key}")
    reply, both = (
        model.default,
        {"known": [1, 2, 99], "title": "x", "description": "x", "failures": [1, 1, 7]},
    )
    model.default = lambda one: (
        {"reasoning": "", "causes": [both]} if asked_for(one) == "causes" else reply(one)
    )
    send(order_run(6))
    learn(access)
    assert sorted(sizes(access).values()) in ([[2, 5], [3, 4]] if renamed else [[7]])


def test_what_a_reviewer_renames_moves_and_splits_outlasts_later_passes(access, send, two):
    act(access, curating.rename, two[0], "  Miscounts ", seen=MISCOUNT)
    act(access, curating.move, two[0], ["r-0"], two[1])
    act(access, curating.split, two[0], ["r-1"], "Its own")
    send(order_run(6))
    learn(access)
    assert sizes(access) == {"Miscounts": 3, WRONG_DAY: 3, "Its own": 1}
    with pytest.raises(ConflictError, match="Miscounts"):
        act(access, curating.rename, two[0], "Late", seen=MISCOUNT)
    with pytest.raises(NotFoundError):
        act(access, curating.move, two[0], ["r-0"], two[1])
    with pytest.raises(InvalidError, match="empty"):
        act(access, curating.split, two[1], ["r-0", "r-4", "r-5"], "All of it")


def test_a_merge_brings_the_runs_and_the_remedy(access, two):
    act(access, curating.merge, two[1], two[0])
    learn(access)
    assert sizes(access) == {MISCOUNT: 6}
    assert len(act(access, findings.remedies_of, two[0])) == 2
    with pytest.raises(ConflictError, match="merged"):
        act(access, curating.merge, two[0], two[1])


def test_any_curating_leaves_each_failure_in_exactly_one_cause(access, two):
    chance = random.Random(17)
    for number in range(25):
        group = chance.choice(standing := listed(access))
        some = [one.run_id for one in act(access, members_of, group.key)][: chance.randint(1, 2)]
        other = chance.choice(standing).key
        if other == group.key and len(some) < group.runs:
            act(access, curating.split, group.key, some, f"Split {number}")
        elif other != group.key:
            act(
                access, *chance.choice([(curating.move, group.key, some), (curating.merge, group.key)]), other
            )
        held = [one.run_id for each in listed(access) for one in act(access, members_of, each.key)]
        assert (sorted(held), sum(sizes(access).values())) == ([f"r-{n}" for n in range(6)], 6)


def test_a_fixed_cause_leaves_the_agenda_and_reopens_if_it_comes_back(access, send, model):
    def headlines():
        return " ".join(item.headline for item in act(access, agenda))

    def fail(number, hours):
        send(order_run(number, error="Connection refused", started_at=now() + timedelta(hours=hours)))
        assert learn(access).proposed == []

    fail(0, -3)
    assert "to fix" in headlines()
    act(access, curating.set_state, listed(access)[0].key, "fixed")
    fail(1, -2)
    assert (listed(access)[0].state, "to fix" in headlines()) == ("fixed", False)
    fail(2, 0.01)
    assert (listed(access)[0].state, "came back" in headlines()) == ("reopened", True)
    act(access, curating.set_state, listed(access)[0].key, "ignored")
    fail(3, 0.02)
    assert (listed(access)[0].state, "to fix" in headlines()) == ("ignored", False)


@pytest.mark.parametrize(("successes", "direction"), [((36, 0), "rising"), ((4, 16), "unclear")])
def test_the_trend_is_against_traffic(access, send, model, successes, direction):
    numbers = iter(range(100))
    for days, failures, passes in zip((8, 0), (4, 16), successes, strict=True):
        at = now() - timedelta(days)
        send(
            *(
                order_run(next(numbers), started_at=at, outcome=int(n >= failures))
                for n in range(failures + passes)
            )
        )
    learn(access)
    trend = act(access, trends)[listed(access)[0].key]
    assert (trend.weeks[-2:], trend.direction) == ([4, 16], direction)


def test_after_a_release_it_shows_whether_the_cause_fell(access, send, model):
    send(*(order_run(n, outcome=n % 2) for n in range(30)))
    [remedy] = learn(access).proposed
    assert act(access, since_release, *listed(access)) is None
    version = act(access, approve, [Target(remedy)], "It looks right", release=True).version
    send(*(order_run(n, outcome=None, version=version) for n in range(60, 90)))
    learn(access)
    assert act(access, since_release, *listed(access)).direction == "unclear"
    send(*(order_run(n, outcome=int(n > 30), version=version) for n in range(30, 60)))
    learn(access)
    found = act(access, since_release, *listed(access))
    assert (found.version, found.has_remedy, found.direction) == (version, True, "falling")
    assert (found.before.value, found.after.value, found.after.n) == (0.5, 1 / 30, 30)


def test_a_corrected_cause_feeds_the_next_draft_and_a_confirmed_one_asks_for_none(access, send, model):
    send(order_run(0), order_run(1))
    [first] = learn(access).proposed
    [group] = listed(access)
    assert act(access, groups.settle_cause, group.key, group.cause).cause_status == "confirmed"
    learn(access)
    assert len(questions(model, "remedies")) == 1

    act(access, groups.settle_cause, group.key, "It never read the definition.")
    with pytest.raises(ConflictError):
        act(access, groups.settle_cause, group.key, "Another.", seen=group.cause)
    with pytest.raises(InvalidError):
        act(access, groups.settle_cause, group.key, " ")
    model.default = mining_model("Read the metric's definition with read_definition first.")
    assert learn(access).merged == [first]
    assert "It never read the definition." in questions(model, "remedies")[1]
    assert stored(access, first)[0].content["issue"] == "It never read the definition."
    with access.workspace.access("other", "reviewer-1").read() as ctx, pytest.raises(NotFoundError):
        groups.get_group(ctx, group.key)


def test_a_reviewer_can_overrule_a_model_that_blames_the_tool(access, send, model):
    model.default = mining_model(fault="tool")
    send(order_run(0), order_run(1))
    assert (learn(access).proposed, listed(access)[0].fault) == ([], "tool")
    act(access, groups.settle_cause, listed(access)[0].key, "Only paid orders are valid.", "agent")
    assert len(learn(access).proposed) == 1


def test_forgetting_clears_a_title_from_later_answers_and_spares_other_causes(workspace, access, send, model):
    model.default = mining_model(form="none")
    send(order_run(0, user="u-9", slip="Ms Li's habit"), order_run(1, slip="An old slip", user="load-test"))
    learn(access)
    reply, echo = (
        model.default,
        {"known": [1, 2], "title": "Ms Li's habit", "description": "", "failures": [1]},
    )
    echo["known"] = [1 + [one.title for one in listed(access)].index("Ms Li's habit")]
    model.default = lambda one: (
        {"reasoning": "", "causes": [echo]} if asked_for(one) == "causes" else reply(one)
    )
    act(access, exclusions.mark, exclusions.Marking(user="load-test"), "A test")
    send(order_run(2))
    learn(access)
    forget(access, "u-9")
    assert [name for name, rows in all_rows(workspace).items() if "Ms Li" in rows] == []
    assert "An old slip" in [one.title for one in act(access, groups.all_groups)]
