"""Customers' ratings are compared and may guard a rollout. They never promote."""

import json

import pytest
from sqlmodel import select

from benchmarks import ratings as simulated
from core.base.errors import InvalidError
from core.policies import versions
from core.policies.rollouts import store, words
from core.policies.rollouts.steering import steer
from core.scoring.feedback import measure_success_on
from core.scoring.scales import Scoring
from db.tables.runs import RunRow
from tests.rolling import begin, passing, serve
from tests.talks import rating

pytestmark = pytest.mark.sqlite_in_ci


@pytest.fixture
def rate(access, send):
    """Rate the stored runs by `value(is_new, user)`, which is None for no rating."""

    def each(value):
        with access.read() as ctx:
            rows = ctx.session.exec(select(RunRow).where(RunRow.project_key == ctx.project_key)).all()
        values = {row.id: value(row.version == "v2", int(row.user)) for row in rows}
        send(*(rating(run_id, one) for run_id, one in values.items() if one is not None))
        return steer(access)

    return each


def thumbs(old, new, every=3):
    """One user in `every` rates, and so many tenths of those are pleased."""
    return lambda is_new, user: None if user % every else int(user // every % 10 < (new if is_new else old))


def live(access):
    with access.read() as ctx:
        return versions.live_label(ctx)


def row(analysis, measure):
    return next(words.row(one, analysis) for one in analysis.readings if one.measure == measure)


def test_two_versions_are_compared_with_how_many_rated(send, client, command):
    for version, good, bad in (("a", 18, 2), ("b", 10, 30)):
        send(*({"id": f"{version}{n}", "task": "Hi", "version": version, "outcome": 1} for n in range(100)))
        send(*(rating(f"{version}{n}", int(n < good)) for n in range(good + bad)))
    found = client.get("/compare", params={"a": "a", "b": "b"}).json()
    ratings = found["ratings"]
    counts = [
        (ratings[name][side]["count"], ratings[name][side]["of"])
        for name in ("good", "rated", "bad")
        for side in "ab"
    ]
    assert counts == [(18, 20), (10, 40), (20, 100), (40, 100), (2, 100), (30, 100)]
    assert ratings["good"]["a"]["interval"] == pytest.approx([0.699, 0.972], abs=0.001)
    assert (found["verdict"], found["source"], ratings["verdict"]) == ("unclear", "environment", "worse")
    said = command("compare", "a", "b").stdout
    assert "Customers rate b worse than a. They rate b more often" in said
    assert "18 of 20: 90%" in said
    for asked in (["--source", "customer"], ["--dimension", "rating"]):
        named = json.loads(command("compare", "a", "b", *asked, "--json").stdout)
        assert (named["verdict"], named["interval"]) == ("worse", ratings["good"]["interval"])
        assert "never promote" in named["warning"]


def test_one_customers_many_ratings_count_once_and_none_are_no_zero(send, client):
    def ratings():
        return client.get("/compare", params={"a": "a", "b": "b"}).json()["ratings"]

    users = {"a": range(60), "b": [*range(100, 112), *[99] * 48]}
    for version, own in users.items():
        send(
            *(
                {"id": f"{version}{n}", "task": "Hi", "version": version, "user": user}
                for n, user in enumerate(own)
            )
        )
    assert ratings() is None
    send(*(rating(f"a{n}", int(n % 10 > 0)) for n in range(60)))
    assert (ratings()["good"]["b"]["share"], ratings()["verdict"]) == (None, "unclear")
    send(*(rating(f"b{n}", int(n < 12)) for n in range(60)))
    assert ratings()["verdict"] == "unclear"


@pytest.mark.parametrize(("chosen", "action"), [(True, "roll back"), (False, "wait")])
def test_late_bad_ratings_roll_it_back_where_they_are_a_guardrail(access, rate, chosen, action):
    begin(access, ratings=chosen, wait_hours=24)
    serve(access, range(500), passing(7, 7))
    assert steer(access).action == "wait"
    after = rate(thumbs(9, 3))
    assert after.action == action
    if chosen:
        assert after.headline == "v2 is rated worse by customers than v1"
        assert f"({after.b.rated} of {after.b.runs} rated)" in row(after, "ratings")[2]
        assert after.a.rated + after.b.rated == 167


def test_where_customers_only_complain_it_is_how_often_that_counts(access, rate):
    begin(access, ratings=True)
    serve(access, range(500), passing(7, 7))
    after = rate(lambda is_new, user: 0 if is_new and user % 4 == 0 else None)
    assert (after.action, after.headline) == ("roll back", "v2 gets bad ratings more often than v1")


def test_with_few_ratings_it_widens_and_waits_to_be_promoted(access, rate):
    begin(access, ratings=True, shares=[0.4, 0.5])
    serve(access, range(600), passing(5, 9))
    assert steer(access).action == "widen"
    serve(access, range(600, 900), passing(5, 9))
    few = rate(thumbs(10, 10, every=90))
    assert (few.ground, few.waits_for_person, live(access)) == ("too few ratings", True, "v1")
    assert row(few, "ratings")[-1] == "too few ratings"
    assert (rate(thumbs(10, 10, every=9)).action, live(access)) == ("promote", "v2")


def test_the_best_of_ratings_promote_nothing(access, rate):
    begin(access, ratings=True)
    serve(access, range(500), lambda *_: {})
    assert rate(thumbs(1, 10, every=1)).action == "wait"
    with pytest.raises(InvalidError, match="promotes nothing"), access.write() as ctx:
        measure_success_on(ctx, "rating")
    with access.write() as ctx:
        Scoring.change(ctx, primary_dimension="rating")
    after = steer(access)
    assert (after.action, after.source, live(access)) == ("wait", None, "v1")


def test_the_command_and_the_route_choose_the_guardrail(access, client, command):
    client.patch("/draft", json={"prompt": "a"})
    said = command(
        "rollout", "start", "--reason", "Try", "--ratings", "--set", "least_ratings=5", "-y"
    ).stdout
    assert "too few ratings" in said
    command("rollout", "stop", "v1", "--reason", "Enough")
    stamp = client.get("/draft").json()["stamp"]
    client.post("/rollouts", json={"reason": "Again", "stamp": stamp, "plan": {"ratings": True}})
    with access.read() as ctx:
        assert [(one.plan.ratings, one.plan.least_ratings) for one in store.recent(ctx)] == [
            (True, 30),
            (True, 5),
        ]


def test_a_look_after_every_rating_raises_few_false_alarms_where_a_plain_test_raises_many():
    equal = simulated.measure(simulated.SCENARIOS["equal, 300 users who rate alike"], 60, seed=0)
    assert len(equal.guardrail) <= 1 < 6 <= len(equal.plain_test)
    assert len(simulated.measure(simulated.SCENARIOS["75% to 40%"], 10, seed=0).guardrail) == 10
