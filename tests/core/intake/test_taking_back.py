import pytest
from sqlmodel import select

from core.audits.drawing import draw
from core.audits.ledger import load_ledger
from core.audits.plans import Plan
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.intake.conversations import set_unit
from core.intake.imports.job import take_back, work_here
from core.intake.ingest import ingest
from core.judging.batches import Selection, plan_batch
from core.judging.job import start_scoring
from core.proposals.model import Evidence
from core.runs.bodies import find_rows, get_row
from core.runs.marks import mark_step
from core.runs.model import Run, Score, Step
from core.runs.records import Record
from core.runs.store import last_key
from core.runs.units import joined_id
from core.scoring.counting import scores_of
from core.scoring.scales import dimensions
from core.scoring.series import all_series, values_in
from db.tables.guidance import CaseUseRow, GuidanceRow
from db.tables.mining import PostMortemRow
from db.tables.policies import VersionRow
from db.tables.rollouts import RolloutRow, StageRow
from db.tables.runs import RunRow
from db.tables.trials import CaseRow, CaseSetRow
from tests.experiences import write
from tests.importing import chats, imported, labels, report_of, score, taken_back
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


RESTING = {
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
        job = start_scoring(ctx, plan_batch(ctx, Selection()))
    with pytest.raises(ConflictError, match=f"Job {job.key} is working on its runs"):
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
