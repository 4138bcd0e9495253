import pytest

from core.mining.groups import list_groups
from core.mining.learning import learn
from core.mining.members import members_of
from core.mining.words import coverage
from core.proposals.store import get_proposal
from tests.mining import correction, mining_model
from tests.talks import count, listed, rating, talk


def groups(access):
    with access.read() as ctx:
        return {group.title: members_of(ctx, group.key) for group in list_groups(ctx)}


def routed(number):
    return {"id": f"r{number}", "task": f"My card was charged twice on day {number}", "output": "billing"}


@pytest.mark.parametrize("dimension", ["rating", "success", "thumbs"])
def test_thumbs_down_nominate_runs_and_filter_the_list(access, send, dimension):
    thumbs = [rating(f"r{number}", number >= 6) | {"dimension": dimension} for number in range(7)]
    send(*map(routed, range(8)), *thumbs)

    assert coverage(learn(access).counts).startswith("Grouped 6 of the latest 6 failed runs.")
    assert (len(listed(access, "run", feedback="bad")), [*listed(access, "run", feedback="good")]) == (
        6,
        ["r6"],
    )
    assert {one.verdict for one in listed(access, "run").values()} == {"unscored"}


def test_stars_are_good_or_bad_by_their_own_scale(access, send):
    send(*map(routed, range(5)), *(rating(f"r{n}", n + 1) | {"dimension": "success"} for n in range(5)))
    assert sorted(listed(access, "run", feedback="good")) == ["r3", "r4"]


def test_a_customer_s_later_rating_replaces_the_earlier_one(access, send):
    send(routed(0), rating("r0", 0))
    send(rating("r0", 1))
    assert (listed(access, "run")["r0"].feedback, learn(access).counts["failed"]) == (["good"], 0)


@pytest.mark.parametrize("said", ["thumbs down", "Thumbs-down!", "👎", "差评", "not helpful"])
def test_a_rating_in_words_is_never_the_right_answer(access, send, said):
    send(*map(routed, range(3)), *(correction(f"r{number}", said) for number in range(3)))
    report = learn(access)
    assert (report.counts["grouped"], report.proposed) == (3, [])


def test_a_rating_s_comment_is_never_the_right_answer(access, send):
    send(*map(routed, range(3)), *(rating(f"r{number}", 0, "rubbish") for number in range(3)))
    assert learn(access).proposed == []
    [members] = groups(access).values()
    assert {(one.correction, one.comment) for one in members} == {("", "rubbish")}


def test_conversations_are_mined_whole_with_the_customer_s_words(access, send, endpoint):
    for name in "abc":
        send(*talk(name), rating(f"{name}-3", 0, "That order was too old for a refund"))
    count(access)
    advice = "Decline a refund when look_up shows that the order is more than 30 days old."
    endpoint.connect(access).default = mining_model(advice, when="The customer wants a refund.", step=5)
    [proposed] = learn(access).proposed

    assert [len(members) for members in groups(access).values()] == [3]
    assert all(said in endpoint.requests[0].text for said in ("yes go ahead", "too old for a refund"))
    with access.read() as ctx:
        assert get_proposal(ctx, proposed).current.content["examples"] == ["I want a refund for order 7"]
