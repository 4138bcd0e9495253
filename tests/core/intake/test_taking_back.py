import pytest
from sqlmodel import select

from core.admin.forgetting import forget
from core.audits.drawing import draw
from core.audits.ledger import load_ledger
from core.audits.plans import Plan
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.guidance.case_standing import strike_off
from core.intake.conversations import set_unit
from core.intake.imports import job
from core.intake.imports.job import take_back, work_here
from core.intake.ingest import ingest
from core.judging.batches import Selection, plan_batch
from core.judging.job import start_scoring
from core.policies.falls.reviewing import review_falls
from core.policies.falls.store import open_falls
from core.proposals.model import Evidence
from core.runs.bodies import export_runs, find_rows, get_row
from core.runs.marks import mark_step
from core.runs.model import Run, Score, Step
from core.runs.records import Record
from core.runs.store import last_key
from core.runs.units import joined_id
from core.scoring.counting import scores_of
from core.scoring.scales import dimensions
from core.scoring.series import all_series, values_in
from db.tables.calibration import TrainingRunRow
from db.tables.guidance import CaseUseRow, GuidanceRow
from db.tables.judging import HeldOutRow, JudgeDraftRow
from db.tables.mining import FailureGroupRow, FindingRow, GroupRunRow, PostMortemRow
from db.tables.policies import VersionRow
from db.tables.rollouts import RolloutRow, StageRow
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow, CaseRow, CaseSetRow, TrialRow
from tests.experiences import write
from tests.importing import (
    chats,
    imported,
    interrupt,
    labels,
    report_of,
    score,
    server_stops,
    taken_back,
    work,
)
from tests.judged import judge, set_up
from tests.stories import row_counts, search

RUN = {"id": "r", "task": "Refund", "outcome": 0, "steps": [{"kind": "tool", "name": "look"}]}


def values(access, run_id):
    with access.read() as ctx:
        key = get_row(ctx, run_id).key
        return [value for series in all_series(ctx) for value in values_in(ctx, series, [key]).values()]


def test_taking_back_leaves_nothing_but_its_record(access):
    imported(access, {"id": "kept", "task": "t", "outcome": 1})
    before = row_counts(access.workspace)
    records = [
        *chats(3),
        RUN,
        score(70, dimension="tone", source="judge"),
        score(0, "kept"),
        score(1, "absent"),
    ]
    report = imported(access, *records, {"no": "task"}, version="v1")
    assert values(access, "kept") == [0]
    with access.read() as ctx:
        largest = last_key(ctx)
    assert taken_back(access, report).status == "taken back"
    after = row_counts(access.workspace)
    assert {name for name in after if after[name] != before[name]} == {"imports", "history"}
    assert values(access, "kept") == [1]
    with access.read() as ctx:
        assert (search(ctx, "退款"), [*dimensions(ctx)]) == ([], ["success"])
        entry = history.entries(ctx, history.HistoryFilter("import"))[0]
    assert (entry.action, entry.actor, entry.reason) == ("took back", "reviewer-1", "Wrong file")
    with pytest.raises(ConflictError, match="already been taken back"):
        taken_back(access, report)
    assert str(imported(access, *records)) == "Stored 4 runs and 3 scores."
    with access.read() as ctx:  # An audit or a cursor that saw the old keys must not take these for them.
        assert sorted(ctx.session.exec(select(RunRow.key)))[1] > largest


def test_it_takes_a_reason_and_the_right_project(access):
    report = imported(access, RUN)
    with pytest.raises(InvalidError, match="reason"), access.write() as ctx:
        take_back(ctx, report.id, "  ")
    with pytest.raises(NotFoundError):
        taken_back(access.workspace.access("other", "reviewer-1"), report)


def sent(item):
    return lambda ctx: ingest(ctx, [Record("request", item)], "live")


def post_mortem(ctx):
    said = dict.fromkeys(("model", "reasoning", "cause", "mistake", "should_have", "fault"), "x")
    ctx.session.add(PostMortemRow(run_key=get_row(ctx, "r").key, project_key=ctx.project_key, **said))


def added(ctx, row):
    ctx.session.add(row)
    ctx.session.flush()
    return row.key


def case(ctx):
    cases = CaseSetRow(project_key=ctx.project_key, name="refunds", version=1, digest="d", created_by="a")
    added(ctx, CaseRow(set_key=added(ctx, cases), run_id="r"))


def rollout(ctx):
    own = {"project_key": ctx.project_key}
    version = added(ctx, VersionRow(label="v2", released_by="a", reason="", **own))
    rolling = added(ctx, RolloutRow(version_key=version, salt="s", after_run_key=0, **own))
    added(
        ctx,
        GuidanceRow(id="g", rollout_stage_key=added(ctx, StageRow(rollout_key=rolling, share=0.5)), **own),
    )


def trial(ctx):
    cases = CaseSetRow(project_key=ctx.project_key, name="refunds", version=1, digest="d", created_by="a")
    one = added(ctx, CaseRow(set_key=added(ctx, cases)))
    opened = added(ctx, TrialRow(project_key=ctx.project_key, title="t", set_key=cases.key, opened_by="a"))
    added(ctx, AttemptRow(trial_key=opened, case_key=one, arm="baseline", part="target", run_id="r"))


def judge_draft(ctx, **fields):
    said = dict.fromkeys(("rubric", "dimension", "kind", "base", "created_by"), "x")
    return added(ctx, JudgeDraftRow(project_key=ctx.project_key, **said, **fields))


def held_out(ctx):
    run_key = get_row(ctx, "r").key
    ctx.session.add(HeldOutRow(draft_key=judge_draft(ctx), run_key=run_key, weight=1, human=1, old=0))


def shaped(ctx):
    ctx.session.add(TrainingRunRow(project_key=ctx.project_key, judge="j2", run_id="r"))


def group(ctx):
    return added(ctx, FailureGroupRow(project_key=ctx.project_key, signature="s", fault="agent"))


def remedy(ctx):
    found = {"digest": "d", "evidence": [{"run_id": "r"}], "fate": "dropped"}
    added(ctx, FindingRow(project_key=ctx.project_key, group_key=group(ctx), **found))


def placed(ctx):
    ctx.session.add(GroupRunRow(group_key=group(ctx), run_key=get_row(ctx, "r").key, placed_by="person"))


RESTING = {
    "count in trial 1": trial,
    "studied for judge draft 1": lambda ctx: judge_draft(ctx, shaping=["r"]),
    "used for judge draft 1": held_out,
    "shaped the judge j2": shaped,
    "drafted 1 remedy": remedy,
    "put 1 run of it under a cause": placed,
    "struck off 1 run": lambda ctx: strike_off(ctx, ["r"], "It passed by luck"),
    "drawn for audit 1": lambda ctx: draw(ctx, Plan()),
    "given its runs 1 label": sent(Score(**score(1, source="human"))),
    "sent 1 score": sent(Score(**score(1, source="customer"))),
    "more steps for 1 run": sent(Run(id="r", task="Refund", steps=[Step(id="late")])),
    "added 1 turn": sent(Run(id="next", task="And then?", conversation_id="c")),
    "marked run r": lambda ctx: mark_step(ctx, "r", "1"),
    "1 post-mortem": post_mortem,
    "case set refunds": case,
    "rollout of version v2": rollout,
    "past cases 1 time": lambda ctx: ctx.session.add(CaseUseRow(case_key=get_row(ctx, "r").key, run_key=99)),
}


@pytest.mark.parametrize("named", RESTING)
def test_the_refusal_names_what_rests_on_it(access, named):
    report = imported(access, RUN | {"conversation_id": "c", "guidance_ids": ["g"]})
    with access.write() as ctx:
        RESTING[named](ctx)
    with pytest.raises(ConflictError, match=named):
        taken_back(access, report)
    assert report_of(access, report.id).status == "done"
    assert taken_back(access, imported(access, *chats(2))).status == "taken back"


def test_evidence_that_comes_while_the_job_waits_stops_it(access):
    report = imported(access, RUN)
    with access.write() as ctx:
        take_back(ctx, report.id, "Wrong file")
    cited = write(access, [Evidence(run_id="r")])
    with pytest.raises(ConflictError, match=f"evidence for proposal {cited.id}"):
        work_here(access, report.id)
    assert (report_of(access, report.id).status, values(access, "r")) == ("stopped", [0])


@pytest.mark.parametrize("resting", [held_out, shaped, trial])
def test_work_that_comes_to_rest_on_its_labels_while_the_job_waits_stops_it(access, send, resting):
    send({"id": "r", "task": "t"})
    report = imported(access, score(1, source="human"))
    with access.write() as ctx:
        take_back(ctx, report.id, "Wrong file")
        resting(ctx)
    with pytest.raises(ConflictError, match="other work rests on it"):
        work_here(access, report.id)
    assert values(access, "r") == [1]


def test_an_audits_labels_are_not_taken_back(access, send):
    send(RUN)
    with access.write() as ctx:
        audit = draw(ctx, Plan()).key
    report = imported(access, score(1, source="human", rater="ann"), audit=audit)
    with pytest.raises(ConflictError, match=f"labels of audit {audit}"):
        taken_back(access, report)


def test_another_projects_runs_and_scores_of_the_same_ids_stay(access):
    other, records = access.workspace.access("other", "ann"), [RUN, score(1), *chats(1)]
    imported(other, *records, version="v1")
    with other.write() as ctx:
        draw(ctx, Plan())
    taken_back(access, imported(access, *records))
    assert (labels(access), labels(other), values(other, "r")) == ([], ["v1", "v1"], [1])


@pytest.mark.parametrize("identity", [{"id": "theirs"}, {}])
def test_a_forgotten_customer_does_not_return_with_the_file(access, identity):
    records = [{"task": "Their secret", "user": "customer-7", "outcome": 1} | identity, RUN]
    report = imported(access, *records, version="wrong")
    forget(access, "customer-7")
    taken_back(access, report)
    with access.read() as ctx:
        assert all_series(ctx) == []
    again = imported(access, *records, version="right")
    with access.read() as ctx:
        assert b"secret" not in b"".join(export_runs(ctx))
    assert (again.runs, again.duplicates, labels(access)) == (1, 1, [None, "right"])


def test_labels_that_are_taken_back_in_any_order_are_all_undone(access):
    imported(access, *chats(1))
    for report in [imported(access, *chats(1), version=label, identical="label") for label in ("v1", "v2")]:
        taken_back(access, report)
    assert labels(access) == [None]


def test_a_score_goes_although_the_steps_that_came_with_it_stay(access, send):
    send({"id": "r", "task": "t", "outcome": 1})
    taken_back(access, imported(access, {"id": "r", "task": "t", "steps": [{"id": "late"}]}, score(0)))
    assert values(access, "r") == [1]


def tones(*given, rater):
    return [
        score(value, f"r{n}", dimension="tone", source="judge", rater=rater) for n, value in enumerate(given)
    ]


@pytest.mark.parametrize("wrong_first", [True, False])
def test_a_guessed_scale_follows_the_scores_that_are_left(access, send, wrong_first):
    send(*({"id": f"r{n}", "task": "t"} for n in range(30)))
    files = {"right": tones(1, 2, 3, 4, 5, rater="right"), "wrong": tones(*range(10, 100, 3), rater="wrong")}
    reports = {name: imported(access, *files[name]) for name in sorted(files, reverse=wrong_first)}
    taken_back(access, reports["wrong"])
    with access.read() as ctx:
        scale = dimensions(ctx)["tone"].scale
    assert (scale.low, scale.high, scale.passes(5), values(access, "r4")) == (1, 5, True, [5])


def test_a_fall_goes_with_the_runs_that_showed_it(access):
    def runs(label, tenths):
        return [{"task": f"{label} {n}", "version": label, "outcome": n % 10 < tenths} for n in range(200)]

    reports = [imported(access, *runs("v1", 9)), imported(access, *runs("v2", 3))]
    for left in (1, 0, 0):
        review_falls(access)
        with access.read() as ctx:
            assert len(open_falls(ctx)) == left
        if reports:
            taken_back(access, reports.pop())


def test_a_conversation_loses_the_turns_although_runs_are_counted_by_now(access):
    with access.write() as ctx:
        set_unit(ctx, "conversation")
    imported(access, {"id": "1", "task": "Hello", "conversation_id": "c"})
    second = imported(access, {"id": "2", "task": "Mistake", "conversation_id": "c"})
    with access.write() as ctx:
        set_unit(ctx, "run")
    taken_back(access, second)
    with access.read() as ctx:
        whole = get_row(ctx, joined_id("c"))
        assert (whole.turns, whole.other_unit, search(ctx)) == (1, True, ["1"])


def test_later_imports_go_first_and_what_they_added_stays(access):
    first = imported(access, {"id": "r", "task": "t"}, {"id": "s", "task": "t"})
    second = imported(access, {"id": "r", "task": "t", "outcome": 1}, {"id": "s", "task": "t"}, version="v1")
    assert str(second) == "Stored 0 runs and 0 scores. Added to 1 earlier run. Labelled 1 earlier run."
    with pytest.raises(ConflictError, match=f"extended by import {second.id}"):
        taken_back(access, first)
    taken_back(access, second)
    assert (labels(access), values(access, "r")) == ([None, None], [1])
    third = imported(access, {"id": "s", "task": "t"}, version="v1")
    assert labels(access) == [None, "v1"]
    for report in (third, first):
        taken_back(access, report)
    assert labels(access) == []


def test_a_job_on_its_runs_comes_first_and_the_judges_scores_go_with_them(access, endpoint):
    set_up(access, endpoint)
    report = imported(access, RUN)
    judge(access)
    taken_back(access, report)
    report = imported(access, RUN)
    with access.write() as ctx:
        assert [one.source for one in scores_of(ctx, ["r"])] == ["environment"]
        scoring = start_scoring(ctx, plan_batch(ctx, Selection()))
    with pytest.raises(ConflictError, match=f"Job {scoring.key} is working on its runs"):
        taken_back(access, report)


def test_labels_that_were_taken_back_stop_counting_at_once(access):
    wrong = imported(access, score(1, "a", source="human"))
    imported(access, score(1, "b", source="human"))
    for left in (["a", "b"], ["b"]):
        with access.read() as ctx:
            assert sorted(one.run_id for one in load_ledger(ctx, "success").labels) == left
        if len(left) == 2:
            taken_back(access, wrong)


def test_a_conversation_loses_the_turns_and_goes_with_the_last(access):
    with access.write() as ctx:
        set_unit(ctx, "conversation")
    first = imported(access, {"id": "1", "task": "Hello", "conversation_id": "c", "outcome": 1})
    second = imported(access, {"id": "2", "task": "Mistake", "conversation_id": "c", "outcome": 0})
    assert values(access, joined_id("c")) == [0]
    taken_back(access, second)
    with access.read() as ctx:
        assert (get_row(ctx, joined_id("c")).turns, search(ctx, "Mistake")) == (1, [])
    assert values(access, joined_id("c")) == [1]
    taken_back(access, first)
    with access.read() as ctx:
        assert find_rows(ctx, ["1", "2", joined_id("c")]) == {}


@pytest.mark.parametrize("crash_after", range(4))
def test_taking_back_goes_on_after_a_restart(access, monkeypatch, crash_after):
    imported(access, {"id": "kept", "task": "t", "outcome": 1})
    report = imported(access, RUN, {"id": "kept", "task": "t"}, score(0, "kept"), version="v1")
    with access.write() as ctx:
        take_back(ctx, report.id, "Wrong file")
    interrupt(monkeypatch, crash_after, server_stops, job)
    assert [work(access, report.id).status for _ in range(2)] == ["taking back", "taken back"]
    assert (labels(access), values(access, "kept")) == ([None], [1])
