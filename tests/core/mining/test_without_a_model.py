import pytest

from core.admin.forgetting import forget
from core.mining import curating, groups
from core.mining.learning import learn
from tests.mining import MISCOUNT, correction, listed, mining_model, order_run, stored

TICKETS = {
    "card_arrival": [
        "My new card has not arrived yet.",
        "When will my card arrive?",
        "I am still waiting for the card that you posted.",
        "The card never came in the mail.",
    ],
    "exchange_rate": [
        "What exchange rate do you use?",
        "How is the exchange rate for euros set?",
        "Where do your currency rates come from?",
        "Is the exchange rate the same at weekends?",
    ],
}


def ticket(name, task, corrected=None, output="general"):
    prompt = [
        {"role": "system", "content": "Answer with the queue, one of: general, card_arrival, exchange_rate."}
    ]
    steps = [{"kind": "llm", "name": "choose", "input": prompt, "output": output}]
    run = {"id": name, "task": task, "output": output, "outcome": int(not corrected), "steps": steps}
    return [run, correction(name, corrected)] if corrected else [run]


@pytest.mark.parametrize(
    ("trouble", "runs", "fault"),
    [
        ({"error": "HTTP 503: try again"}, 2, "transient"),
        ({"error": "HTTP 503: try again"}, 5, "tool"),
        ({"error": "Connection refused"}, 1, "tool"),
        ({"returned": {"rows": 6, "stale": True}}, 2, "source"),
        ({"returned": "缓存已过期：6"}, 2, "source"),
    ],
)
def test_faults_outside_the_agent_are_listed_and_never_become_advice(access, send, trouble, runs, fault):
    send(*(order_run(n, **trouble) for n in range(runs)))
    assert learn(access).proposed == []
    assert [(group.fault, group.runs) for group in listed(access)] == [(fault, runs)]


def test_corrections_that_agree_become_a_rule_without_the_doubtful_ones(access, send):
    cards, rates = TICKETS.values()
    for number, task in enumerate(cards[:3]):
        send(*ticket(f"card-{number}", task, "Card_Arrival" if number else "card_arrival"))
    send(
        *ticket("right", cards[3], output="card_arrival"), *ticket("odd", "Close my account.", "card_arrival")
    )
    send(*ticket("misled", rates[0], "card_arrival"), *ticket("rude", "Hello there", "wrong"))
    for number, task in enumerate(rates[1:]):
        send(*ticket(f"rate-{number}", task, "exchange_rate"))
    report = learn(access)

    rules = {
        one.content["advice"]: (one, links) for one, links in (stored(access, p) for p in report.proposed)
    }
    revision, evidence = rules.pop('The right answer is "card_arrival".')
    assert "“card”" in revision.content["trigger_condition"]
    assert set(revision.content["examples"]) == set(cards)
    assert {link.run_id for link in evidence} == {"card-0", "card-1", "card-2", "right"}
    assert "exchange" in rules.pop('The right answer is "exchange_rate".')[0].content["trigger_condition"]
    assert (rules, report.counts["doubtful"], report.counts["alone"]) == ({}, 2, 1)


def test_one_question_with_one_answer_is_no_rule(access, send):
    send(*ticket("a", "Who owns account 17?", "Finance"), *ticket("b", "Who owns account 23?", "Finance"))
    assert [one.reason for one in learn(access).dropped] == ["memorised"]


def test_chinese_corrections_become_a_chinese_rule(access, send):
    for name, task in enumerate(["发票抬头开错了，能重开吗？", "发票抬头需要修改", "发票重开要多久"]):
        send(*ticket(str(name), task, "财务", output="物流"))
    revision, _ = stored(access, *learn(access).proposed)
    assert (revision.content["advice"], "发票" in revision.content["trigger_condition"]) == (
        "正确答案是“财务”。",
        True,
    )


def test_a_group_that_has_lost_its_runs_keeps_no_words_of_a_forgotten_customer(access, send):
    send(*(order_run(n, user="u-9", error="No table for Ms Li") for n in range(2)))
    learn(access)
    [group] = listed(access)
    send(*({"run_id": f"r-{n}", "dimension": "success", "source": "human", "value": 1} for n in range(2)))
    learn(access)
    assert ("Ms Li" in group.title, listed(access)) == (True, [])
    forget(access, "u-9")
    with access.read() as ctx:
        assert groups.get_group(ctx, group.key).title == "[erased]"


def test_successes_that_share_their_calls_yield_a_candidate(access, send):
    send(*(order_run(n, outcome=1) for n in range(6)))
    revision, evidence = stored(access, *learn(access).skills)
    assert (revision.kind, revision.status, bool(evidence)) == ("skill", "candidate", True)


def test_a_model_takes_over_the_groups_and_keeps_one_that_a_person_explained(access, send, endpoint):
    send(order_run(0), order_run(1), *(order_run(n, error="No such table") for n in (2, 3)))
    learn(access)
    explained, other = sorted(listed(access), key=lambda one: "No such table" in one.title)
    with access.write() as ctx:
        groups.settle_cause(ctx, explained.key, MISCOUNT)
        curating.rename(ctx, explained.key, "Our old friend")
    endpoint.connect(access).default = mining_model()
    learn(access)
    assert [(one.key, one.title, one.runs) for one in listed(access)] == [
        (explained.key, "Our old friend", 4)
    ]
    with access.read() as ctx:
        assert groups.get_group(ctx, other.key).runs == 0
