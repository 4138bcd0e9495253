import json
import random
from datetime import timedelta

import numpy as np
import pytest

from core.monitoring.effects import live
from core.monitoring.effects.live import compare_sides
from core.monitoring.effects.measuring import assessments, measure_all
from core.monitoring.effects.past_cases import follow_cases
from core.proposals.model import Evidence
from core.runs.exclusions import Marking, mark
from core.scoring.rescaling import edit_scale
from core.scoring.scales import Scoring
from core.stats.contrast import Sums, contrast, summed_contrast
from db.columns import clock_set_to, now
from tests.experiences import ORDERS_TASK, ask, given, release, release_settings, retire


def live_through(access, runs, passes, **fields):
    """A simulated agent: `passes` is told whether the run was given any experience."""
    replies = {f"r-{n}": ask(access, run_id=f"r-{n}") for n in range(runs)}
    return [
        {
            "id": name,
            "task": ORDERS_TASK,
            "guidance_ids": [reply.id],
            "outcome": passes(bool(reply.experiences)),
        }
        | fields
        for name, reply in replies.items()
    ]


def measured(access):
    measure_all(access)
    with access.read() as ctx:
        return {found.revision.id: found for found in assessments(ctx)}


def simulate(rng, runs, share, with_it, without, earlier=None):
    """The sums of these runs and the earlier ones, each run a unit of its own."""
    sides = [rng.random() < share for _ in range(runs)]
    passes = [
        [rng.random() < rate for side in sides if side == own] for own, rate in ((1, without), (0, with_it))
    ]
    new = np.array([(len(one), len(one), sum(one), sum(one)) for one in passes])
    return {share: tuple(Sums(*sums) for sums in (new + (earlier or {}).get(share, 0)).tolist())}


def test_a_harm_is_unclear_at_first_and_then_measured_within_its_range(access, send, client, command):
    wrong = release(access, advice="Count every order, paid or not.")
    release_settings(access, withheld_share=0.3)
    rng = random.Random(0)
    runs = live_through(access, 120, lambda misled: rng.random() < (0.3 if misled else 0.9))

    send(*runs[:15])
    early = client.get(f"/effects/{wrong}").json()
    assert (early["effect"]["verdict"], early["concern"]) == ("unclear", None)
    assert early["effect"]["more_runs"] > 0

    send(*runs)
    [late] = json.loads(command("effects", "--json").stdout)
    assert (late["effect"]["verdict"], late["concern"], late["untested"]) == ("harms", "harmful", True)
    assert late["effect"]["interval"][0] < -0.6 < late["effect"]["interval"][1] < 0
    assert late["effect"]["given"]["runs"] + late["effect"]["withheld"]["runs"] == 120
    assert late["weight"] < 0.5

    retire(access, wrong)
    assert client.get("/effects").json() == []
    assert client.get(f"/effects/{wrong}").json()["effect"]["verdict"] == "harms"


def test_an_effect_names_an_assumed_direction_and_turns_once_it_is_stated(access, send, command):
    release(access)
    release_settings(access, withheld_share=0.5)
    runs = live_through(access, 80, lambda advised: advised)
    made_up = {"dimension": "hallucination", "source": "environment"}
    scores = [made_up | {"run_id": run["id"], "value": int(run.pop("outcome"))} for run in runs]
    send(*runs, *scores)
    with access.write() as ctx:
        Scoring.change(ctx, primary_dimension="hallucination")
    said = command("effects").stdout
    assert "helps" in said
    assert "assumes that a higher hallucination is better" in said

    with access.write() as ctx:
        edit_scale(ctx, "hallucination", low=0, high=1, pass_mark=0, higher_is_better=False)
    said = command("effects").stdout
    assert "harms" in said
    assert "assumes" not in said


def test_a_mandatory_one_is_never_said_to_need_more_runs(access, send):
    name = release(access, mandatory=True)
    release_settings(access, withheld_share=0.5)
    send(*live_through(access, 4, lambda _: 1))
    effect = measured(access)[name].effect
    assert (effect.verdict, effect.more_runs, effect.overall.runs) == ("unmeasured", None, 4)


def test_a_trials_runs_do_not_crowd_out_past_cases(access, send):
    run = {"task": ORDERS_TASK, "steps": [{"kind": "tool", "name": "count"}], "outcome": 1}
    send(run | {"id": "live", "started_at": now() - timedelta(1)})
    send(*(run | {"id": f"t-{n}", "origin": "trial"} for n in range(100)))
    release_settings(access, past_cases=2)
    assert [case.tools for case in ask(access).cases] == [["count"]]


def test_an_untrusted_judge_customers_and_incidents_move_nothing(access, send):
    name = release(access)
    runs = live_through(access, 8, lambda _: None, model="m")
    scores = ({"run_id": run["id"], "dimension": "success", "value": 0} for run in runs)
    send(
        *runs,
        *(score | {"source": source, "rater": "x"} for score in scores for source in ("judge", "customer")),
    )
    assert measured(access)[name].effect.overall.runs == 0

    send(
        *({"run_id": run["id"], "dimension": "success", "source": "environment", "value": 0} for run in runs)
    )
    assert measured(access)[name].effect.overall.runs == 8

    with access.write() as ctx:
        mark(ctx, Marking(model="m"), "An outage")
    assert measured(access)[name].effect.overall.runs == 0


@pytest.mark.parametrize("outcome", [0, 1])
def test_easy_or_hard_tasks_alone_move_no_confidence(access, send, outcome):
    name = release(access)
    send(*live_through(access, 20, lambda _: outcome))
    found = measured(access)[name]
    assert (found.effect.overall.rate, found.confidence) == (outcome, found.start)


def test_confidence_starts_from_evidence_and_ranks_only_from_the_next_release(access, send):
    send({"id": "seen", "task": "t"})
    plain, proven = release(access, issue="a"), release(access, issue="b", evidence=[Evidence(run_id="seen")])
    release_settings(access, top_k=1)
    assert given(access) == [proven]
    release_settings(access, withheld_share=0.5)
    send(*live_through(access, 40, lambda misled: not misled))
    release_settings(access, withheld_share=0.0)
    found = measured(access)
    assert found[proven].confidence < found[plain].confidence < found[proven].start
    assert given(access) == [proven]
    release_settings(access, size_budget=5000)
    assert given(access) == [plain]


def test_the_closer_scope_ranks_first(access):
    loose, fitted = release(access), release(access, task_type="count")
    assert given(access, task_type="count") == [fitted, loose]


def test_a_run_that_gains_a_call_later_is_counted_once(access, send):
    name = release(access)
    send({"id": "r", "task": ORDERS_TASK})
    send({"id": "r", "task": ORDERS_TASK, "guidance_ids": [ask(access).id, ask(access).id, "unknown"]})
    send({"id": "r", "task": ORDERS_TASK, "outcome": 1})
    assert measured(access)[name].effect.overall.runs == 1


def test_unused_and_expired_ones_are_ranked_lower_and_still_served(access):
    with clock_set_to(now() - timedelta(days=31)):
        used, unused = release(access, mandatory=True), release(access, keywords=["invoice"])
        expired = release(access, expires=str(now().date()), keywords=["paid"])
    new = release(access, keywords=["refund"])
    assert measured(access)[unused].concern is None, "A quiet month says nothing"
    for _ in range(100):
        ask(access, "")
    found = measured(access)
    assert [found[name].concern for name in (used, unused, expired, new)] == [None, "unused", "expired", None]
    assert found[unused].weight == found[used].weight / 2
    assert unused in given(access, f"{ORDERS_TASK} By invoice.")
    assert measured(access)[unused].concern is None


def test_looking_again_and_again_rarely_finds_an_effect_that_is_not_there():
    rng, alarms = random.Random(1), 0
    for _ in range(40):
        sums = None
        alarms += any(
            compare_sides(sums := simulate(rng, 100, 0.1, 0.8, 0.8, sums)).verdict != "unclear"
            for _ in range(6)
        )
    assert alarms <= 2


def test_a_change_of_share_in_a_bad_week_is_no_effect():
    rng = random.Random(2)
    effect = compare_sides(simulate(rng, 1500, 0.05, 0.9, 0.9) | simulate(rng, 1500, 0.5, 0.4, 0.4))
    assert effect.given.rate - effect.withheld.rate > 0.2
    assert effect.verdict == "unclear"


def test_sums_give_the_contrast_of_the_runs_themselves():
    a, b = np.random.default_rng(0).random((2, 30))
    sums = tuple(Sums(30, 30, side.sum(), (side**2).sum()) for side in (a, b))
    assert summed_contrast([sums], (0, 1)) == pytest.approx(contrast(a, b, bounds=(0, 1)))


def test_a_long_conversation_counts_once(access, send):
    name = release(access)
    release_settings(access, withheld_share=0.5)
    calls = [ask(access, conversation_id=f"c{n % 4}") for n in range(60)]
    send(*({"task": "t", "guidance_ids": [one.id], "outcome": bool(one.experiences)} for one in calls))
    effect = measured(access)[name].effect
    assert (effect.verdict, effect.given.units + effect.withheld.units) == ("unclear", 4)


def test_no_run_leaves_the_sequence_but_a_recent_harm_still_shows(access, send, monkeypatch):
    monkeypatch.setattr(live, "WINDOW", 60)
    name = release(access)
    release_settings(access, withheld_share=0.5)
    runs = live_through(access, 180, lambda given: given)
    send(*runs[:120])
    early = measured(access)[name].effect
    assert (early.verdict, early.given.runs + early.withheld.runs) == ("helps", 120)
    send(*(run | {"outcome": not run["outcome"]} for run in runs[120:]))
    late = measured(access)[name].effect
    assert (late.verdict, late.recent, late.given.runs + late.withheld.runs) == ("harms", True, 60)


def test_past_cases_follow_outcomes_age_out_and_can_be_struck_off(access, send, client):
    def run(tool, days):
        at = now() - timedelta(days=days)
        return {
            "id": tool,
            "task": ORDERS_TASK,
            "steps": [{"kind": "tool", "name": tool}],
            "outcome": 1,
            "started_at": at,
        }

    def cases():
        return [(case.tools[0], case.confidence) for case in ask(access).cases]

    send(run("new", 0), run("old", 18), run("ancient", 31))
    release_settings(access, past_cases=5, past_case_days=30)
    assert cases() == [("new", 0.7), ("old", 0.49)]

    release_settings(access, past_cases=1)
    send(*live_through(access, 10, lambda _: 0))
    follow_cases(access)
    assert cases() == [("old", 0.49)]

    assert client.post("/past-cases/strike", json={"run_ids": ["old"]}).status_code == 400
    client.post("/past-cases/strike", json={"run_ids": ["old"], "reason": "It passed by luck"})
    assert cases() == [("new", 0.35)]
    listed = [(one["run_id"], one["followers"], one["struck"]) for one in client.get("/past-cases").json()]
    assert listed == [("new", 10, False), ("old", 0, True)]
    client.post("/past-cases/put-back", json={"run_ids": ["old"]})
    assert cases() == [("old", 0.49)]
