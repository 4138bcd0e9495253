import pytest
from scipy.stats import binomtest

from core.base import history
from core.base.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from core.gate import trials
from core.gate.tested import standing_of
from core.guidance import log
from core.policies import draft, versions
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence
from core.proposals.patches import Patch
from core.runs.arrivals import newest_run
from core.scoring.series import all_series
from core.team import keys
from core.trials import opening
from core.trials.cases import Case
from core.trials.details import case_results
from tests.experiences import ask, given, release, retire, write
from tests.skills import write_skill
from tests.tried import RIGHT, WRONG, advise, choose_queue, read, route, save, start, tickets, try_out
from vetloop_sdk import Offline, Run, side_effects


def standing(access, revision):
    with access.read() as ctx:
        return standing_of(ctx, revision.key)


def test_good_advice_passes_and_its_runs_stay_out_of_live_figures(access):
    save(access)
    good = advise(access)
    result = try_out(access, good).result
    assert (result.verdict, result.held_out.gain, result.held_out.pairs) == ("passed", 0.5, 14)
    assert result.held_out.p_value == pytest.approx(binomtest(7, 7).pvalue)
    assert result.held_out.interval[0] > 0
    assert {name: part.gain for name, part in result.parts.items()} == {"new": 1, "success": 0}
    assert (standing(access, good).verdict, standing(access, good).plain) == ("passed", True)
    with access.read() as ctx:
        assert (all_series(ctx), versions.listing(ctx), newest_run(ctx)) == ([], [], None)
        assert log.usage(ctx, [good.key]).calls == 0
        assert [row.action for row in history.entries(ctx, history.HistoryFilter("trial"))] == [
            "concluded",
            "opened",
        ]
    with access.write() as ctx:
        edited = lifecycle.edit(ctx, good.target, Experience.parse(good.content | {"advice": WRONG}))
    assert standing(access, edited) is None


@pytest.mark.sqlite_in_ci
def test_a_harmed_part_fails_a_batch_that_gains_overall(access):
    save(access, tickets(refunds=20, parcels=6))
    result = try_out(access, advise(access), advise(access, WRONG)).result
    assert (result.held_out.direction, result.verdict) == ("better", "failed")


@pytest.mark.sqlite_in_ci
def test_leaving_a_member_out_shows_what_it_adds(access):
    save(access, tickets(parcels=0))
    good, idle = advise(access), advise(access, "Be polite.")
    batch = try_out(access, good, idle)
    assert try_out(access, good, idle, leave_out=idle.id).result.held_out.gain == 0
    assert (standing(access, idle).trial, standing(access, idle).batch) == (batch.id, 2)
    assert try_out(access, good, idle, leave_out=good.id).result.held_out.gain == 1


def test_evidence_is_never_held_out(access, send):
    send(
        {"id": "by-text", "task": " refund 0  退款"},
        {"id": "by-task", "task": "Other words", "task_id": "t-1"},
        {"id": "by-run", "task": "Edited since"},
    )
    more = [{"task": "Refund a", "task_id": "t-1"}, {"task": "Refund b", "run_id": "by-run"}]
    save(access, tickets(4, 0) + [Case(expected="billing", **fields) for fields in more])
    learnt = advise(access, evidence=[Evidence(run_id=name) for name in ("by-text", "by-task", "by-run")])
    result = try_out(access, learnt).result
    assert (result.parts["original"].fixed, result.held_out.pairs, result.verdict) == (3, 3, "unclear")
    save(access, tickets(1, 0), "seen")
    with pytest.raises(InvalidError, match="is held out"):
        start(access, learnt, cases="seen")


def test_what_a_skills_sources_were_learnt_from_is_not_held_out(access, send):
    send({"id": "seen", "task": "Refund 0 退款"})
    save(access, tickets(3, 0))
    skill = write_skill(access, built_on=[advise(access, evidence=[Evidence(run_id="seen")])])
    assert try_out(access, skill).result.held_out.pairs == 2


def test_draft_changes_and_overrides_are_tried_without_release(access):
    save(access, tickets(parcels=0))
    with access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(prompt=RIGHT, tools=["search"]))
    assert try_out(access, draft=True).verdict == "passed"
    trial = start(access, draft=["tools"], changes={"settings": {"top_k": 1}}, shared={"prompt": "Both."})
    before, after = (ask(access, trial=trial.id, arm=arm) for arm in ("baseline", "candidate"))
    assert (before.prompt, before.tools, before.settings["top_k"]) == ("Both.", None, 5)
    assert (after.prompt, after.tools, after.settings["top_k"]) == ("Both.", ["search"], 1)
    assert ask(access).prompt == ""
    with pytest.raises(InvalidError, match="would be the same"):
        start(access)


def test_an_arm_is_frozen_but_for_retirement_and_holds_to_tenants(access, workspace):
    save(access)
    live = release(access, mandatory=True)
    private = advise(access, tenant="acme")
    trial = start(access, private, shared={"settings": {"withheld_share": 0.5}})
    release(access, mandatory=True, advice="Released later.")
    arm = {"trial": trial.id, "arm": "candidate"}
    assert given(access, tenant="acme", **arm) == [live, private.id]
    assert given(access, tenant="other", **arm) == given(access, **arm) == [live]
    assert given(access, tenant="acme", trial=trial.id, arm="baseline") == [live]
    assert private.id not in given(access, tenant="acme")
    retire(access, live)
    assert given(access, tenant="acme", **arm) == [private.id]
    with pytest.raises(NotFoundError):
        ask(workspace.access("other", "reviewer-1"), **arm)
    with pytest.raises(InvalidError, match="both the trial and its arm"):
        ask(access, trial=trial.id)
    with access.write() as ctx:
        opening.cancel(ctx, trial.id)
    with pytest.raises(ConflictError, match="cancelled"):
        ask(access, **arm)


def test_a_candidate_is_ranked_like_any_other_experience(access):
    save(access)
    candidate = write(access)
    arm = {"trial": start(access, candidate).id, "arm": "candidate"}
    assert (given(access, **arm), given(access, "Translate this poem", **arm)) == ([candidate.id], [])


def test_arms_that_ran_unlike_are_named(access):
    save(access, tickets(parcels=0))
    good = advise(access)
    trial = start(access, good)
    trial.run(route, arm="baseline", setup={"model": "small"})
    assert read(access, trial).result is None
    trial.run(route, arm="candidate", setup={"model": "large"})
    [difference] = read(access, trial).result.differences
    assert "small in the baseline, large in the candidate" in difference
    assert not standing(access, good).plain


def test_missing_runs_are_no_zeros_and_many_rule_out_a_pass(access):
    save(access, tickets(10, 0))
    trial = start(access, advise(access))

    def stop_early(status):
        if status.body["progress"]["waiting"] == 6:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        trial.run(route, progress=stop_early)
    with access.write() as ctx:
        result = trials.conclude(ctx, trial.id).result
    assert (result.held_out.gain, result.held_out.inconclusive, result.verdict) == (1, 3, "unclear")


def test_skills_and_patches_take_the_same_trial(access):
    save(access)
    skill = write_skill(access)
    trial = start(access, skill)
    served = [len(ask(access, trial=trial.id, arm=arm).skills) for arm in ("baseline", "candidate")]
    assert (served, ask(access).skills) == ([0, 1], [])
    texts = (
        "summary",
        "rationale",
        "model",
        "repository",
        "diff",
        "test_path",
        "test_command",
        "test_output",
    )
    fields = dict.fromkeys(texts, "Text") | {"base": "a" * 40, "tree": "b" * 40}
    with access.write() as ctx:
        patch = lifecycle.propose(ctx, Patch(confidence=0.9, test_fails_without=True, **fields))
    trial = start(access, patch)
    assert (read(access, trial).design.code, given(access, trial=trial.id, arm="candidate")) == (True, [])


def test_only_a_key_for_trials_sees_an_arm(access, workspace):
    save(access, tickets(1, 0))
    trial, scopes = start(access, advise(access)), ["guidance", "trials"]
    with access.write() as ctx:
        made = [
            keys.create(ctx, "agent"),
            keys.create(ctx, "acme", ["guidance"], "acme"),
            keys.create(ctx, "ci", scopes),
        ]
    *refused, runner = (keys.access_with(workspace, secret).admitted_to("guidance") for secret in made)
    for caller in refused:
        with pytest.raises(ForbiddenError, match="scope “trials”"):
            ask(caller, trial=trial.id, arm="candidate")
    assert try_out(runner.admitted_to("trials"), advise(access)).result.held_out.fixed == 1


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"task_type": "returns"}, "only for the task type returns"),
        ({"keywords": ["invoice"]}, "none of its keywords: invoice"),
        ({"trigger_condition": "Translating a sonnet", "advice": "Keep the rhyme."}, "than the threshold"),
    ],
)
@pytest.mark.sqlite_in_ci
def test_a_trial_that_reached_no_case_says_why(access, fields, why):
    save(access, tickets(2, 0))
    result = try_out(access, write(access, **fields)).result
    assert (result.reached, why in result.reason, "narrow" in result.advice) == (0, True, False)


def test_an_agent_that_asks_for_no_guidance_passes_nothing_and_wears_no_set(access):
    save(access, tickets(parcels=0))
    good = advise(access)
    trial = start(access, good)
    trial.run(lambda case: "delivery", arm="baseline")
    trial.run(lambda case: "billing", arm="candidate")
    assert "No run asked for guidance" in read(access, trial).result.reason
    never_run = start(access, good)
    with access.write() as ctx:
        opening.cancel(ctx, never_run.id)
    mended = try_out(access, good)
    assert (mended.verdict, mended.design.use, mended.design.tries, mended.result.pooled) == (
        "passed",
        3,
        1,
        [],
    )


def test_taking_advice_out_is_decided_on_the_cases_that_had_it(access):
    save(access)
    harmful = release(access, advice=WRONG, trigger_condition="Parcel 1", keywords=["parcel"])
    result = try_out(access, without=[harmful]).result
    assert (result.verdict, result.reached, result.held_out.gain) == ("passed", 7, 1)


def test_a_lucky_second_trial_is_pooled_with_the_first_even_on_a_later_version_of_the_set(access):
    save(access, tickets(10, 0))
    idle = advise(access, "Be polite.")

    def with_luck_for(arm):
        trial = start(access, idle)
        for name in ("baseline", "candidate"):
            trial.run(lambda case, name=name: route(case) or ("billing" if name == arm else None), arm=name)
        return read(access, trial)

    first = with_luck_for("baseline")
    save(access, tickets(11, 0))
    second = with_luck_for("candidate")
    assert (first.verdict, second.verdict, second.result.pooled) == ("failed", "unclear", [first.id])
    with access.read() as ctx:
        assert [one.task for one in case_results(ctx, second, "fixed")] == ["Refund 10 退款"]
    assert save(access, tickets(11, 0), "a fresh name").uses == 2


def test_each_case_can_be_run_several_times(access):
    save(access, tickets(parcels=0))
    seen = []
    trial = try_out(access, advise(access), repeats=3, agent=lambda case: seen.append(case.id) or route(case))
    assert (len(seen), trial.progress.total, trial.result.held_out.pairs) == (42, 42, 7)
    assert trial.result.held_out.p_value == pytest.approx(binomtest(7, 7).pvalue)


@pytest.mark.parametrize("shared", [{"task_id": "t"}, {"conversation_id": "c"}, {"task": "Refund it"}])
@pytest.mark.sqlite_in_ci
def test_one_task_in_many_cases_does_not_pass(access, shared):
    cases = [{"task": f"Refund {n}", "expected": "billing", "data": {"note": n}} | shared for n in range(12)]
    assert save(access, [Case(**case) for case in cases]).tasks == 1
    assert try_out(access, advise(access)).verdict == "unclear"


def test_a_refund_that_only_the_candidate_tries_fails_the_trial(access):
    @side_effects
    def refund(): ...

    def agent(case):
        with Run(Offline(), case.task) as run:
            choose_queue(run)
            if "look" in case.text and run.output == "billing":
                refund()

    alike = [Case(task=f"Refund look {n}", expected="delivery", part="lookalike") for n in range(6)]
    save(access, tickets(20, 0) + alike)
    result = try_out(access, advise(access), agent=agent).result
    assert (result.verdict, result.parts["lookalike"].broke) == ("failed", 6)
