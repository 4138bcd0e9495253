import io
import json
from datetime import timedelta

import pytest
from sqlmodel import select

from core import jobs
from core.admin.forgetting import forget
from core.admin.keeping import Retention
from core.admin.pruning import prune
from core.admin.retention import shrink, trim_all, trim_old_runs
from core.audits.drawing import draw
from core.audits.plans import Plan
from core.base.errors import InvalidError
from core.intake.ingest import import_file, ingest
from core.llm import cache
from core.mining.learning import learn
from core.proposals.model import Evidence
from core.runs.bodies import export_runs, get_row
from core.runs.marks import mark_step
from core.runs.model import Run
from core.runs.records import Record
from core.trajectories.run_review import open_run
from core.trials import casesets
from core.trials.cases import Case
from db.columns import clock_set_to, now
from db.tables.guidance import GuidanceRow
from db.tables.llm import AnswerRow
from tests.experiences import ask, release, write
from tests.judged import finish, judge, set_up
from tests.rolling import begin, serve
from tests.stories import search

SECRET = "zanzibarquux"
CALL = {"kind": "tool", "name": "look_up", "input": SECRET, "duration_s": 2, "mine": SECRET}


def run(name, days_old=40, **fields):
    steps = [
        {"name": "agent", "steps": [CALL | {"error": f"Timed out on {SECRET}"}, CALL | {"output": SECRET}]}
    ]
    began = now() - timedelta(days_old)
    return {"id": name, "task": "A giraffe", "started_at": began, "outcome": 0, "steps": steps} | fields


def keep_for(access, days):
    with access.write() as ctx:
        Retention.change(ctx, days=days)


def whole(access):
    with access.read() as ctx:
        return set(search(ctx, SECRET))


def sweep(access):
    with access.write() as ctx:
        trim_old_runs(ctx, now())
        return [job.key for job in jobs.list_jobs(ctx) if job.status == "queued"]


def test_it_is_off_until_someone_sets_a_period(access, send):
    send(run("old", 4000))
    assert sweep(access) == []
    with pytest.raises(InvalidError, match="keeps everything"):
        trim_all(access)
    with pytest.raises(InvalidError, match="14"):
        keep_for(access, 1)
    keep_for(access, 30)
    assert (trim_all(access, dry_run=True).runs, whole(access)) == (1, {"old"})


def test_whatever_is_needed_stays_whole(workspace, access, send):
    send(run("audited"))
    with access.write() as ctx:
        draw(ctx, Plan())
    kept = [run("recent", 29, conversation_id="goes on"), run("its first turn", conversation_id="goes on")]
    kept += [run("evidence", conversation_id="cited"), run("its other turn", conversation_id="cited")]
    kept += [run("case"), run("labelled"), run("marked"), run("trial", origin="trial")]
    send(*kept, run("old"), run("old turn", conversation_id="over"))
    send({"run_id": "labelled", "dimension": "success", "source": "human", "rater": "reviewer-1", "value": 1})
    write(access, [Evidence(run_id="evidence")])
    with access.write() as ctx:
        casesets.save(ctx, "set", [Case(task="A giraffe", run_id="case")])
        mark_step(ctx, "marked", "2")
    with (other := workspace.access("other", "reviewer-1")).write() as ctx:
        ingest(ctx, [Record("test", Run(**run("old")))], "import")
        draw(ctx, Plan())
        ingest(ctx, [Record("test", Run(**run("elsewhere")))], "import")
    keep_for(access, 30)
    assert [trim_all(access).runs for _ in range(2)] == [2, 0]
    assert whole(access) == {"audited"} | {one["id"] for one in kept}
    assert whole(other) == {"old", "elsewhere"}


def test_the_periodic_job_spares_a_run_that_became_evidence_meanwhile(access, send):
    send(run("old"), run("cited"))
    keep_for(access, 30)
    [key] = sweep(access)
    write(access, [Evidence(run_id="cited")])
    assert (finish(access, key).status, whole(access)) == ("done", {"cited"})
    send(run("imported later"))
    finish(access, *sweep(access))
    assert (whole(access), sweep(access)) == ({"cited"}, [])


def test_a_trimmed_run_keeps_its_outline_and_signals_and_nothing_that_its_steps_said(access, send):
    send(original := run("old", user="u"))
    with access.write() as ctx:
        cache.keep(ctx, "request", SECRET, ["old"])
        before, figures = open_run(ctx, "old"), get_row(ctx, "old").model_dump()
    keep_for(access, 30)
    trim_all(access)
    shrink(access)
    assert not any(SECRET.encode() in path.read_bytes() for path in access.workspace.home.glob("vetloop.db*"))
    with access.read() as ctx:
        after, [line] = open_run(ctx, "old"), export_runs(ctx)
        assert get_row(ctx, "old").model_dump() == figures | {"trimmed": True}
        assert search(ctx, "giraffe", signal="repeat", tool="look_up") == ["old"]
        assert cache.find(ctx, "request") is None
    assert SECRET.encode() not in line
    assert [(node.ref, node.depth, node.step.duration_s) for node in after.tree] == [
        (node.ref, node.depth, node.step.duration_s) for node in before.tree
    ]
    assert json.loads(line)["steps_trimmed"]["signals"] == ["error:transient", "repeat", "retry"]
    assert after.listed.signals == before.listed.signals

    assert send(original).duplicates == 1
    assert import_file(access, io.BytesIO(line), "export.jsonl").duplicates == 1
    with access.write() as ctx:
        [refused] = ingest(ctx, [Record("test", Run(**original | {"output": "More"}))], "live").rejected
    assert "trimmed by retention" in refused.why
    assert forget(access, "u").runs == 1


def test_a_trimmed_run_is_neither_judged_nor_mined(access, send, endpoint):
    set_up(access, endpoint)
    send(run("old"), run("recent", 1, task="A zebra"))
    keep_for(access, 30)
    trim_all(access)
    assert (judge(access).total, len(endpoint.requests)) == (1, 1)
    send(
        *(
            {"run_id": name, "dimension": "success", "source": "human", "value": 0}
            for name in ("old", "recent")
        )
    )
    assert learn(access).counts["failed"] == 1
    mined = str([request.body for request in endpoint.requests[1:]])
    assert ("A zebra" in mined, "A giraffe" in mined) == (True, False)


def test_old_calls_and_answers_go_but_for_the_calls_of_runs_that_are_kept(access, send):
    release(access)
    with clock_set_to(now() - timedelta(40)):
        calls = [ask(access).id for _ in range(4)]
        with access.write() as ctx:
            cache.keep(ctx, "old", "answer", [])
    recent = ask(access).id
    with access.write() as ctx:
        cache.keep(ctx, "recent", "answer", [])
    send(run("trimmed", guidance_ids=calls[:1]), run("evidence", guidance_ids=calls[1:3]))
    write(access, [Evidence(run_id="evidence")], advice="Other advice.")

    def left():
        with access.read() as ctx:
            return set(ctx.session.exec(select(GuidanceRow.id))), set(
                ctx.session.exec(select(AnswerRow.request))
            )

    prune(access)
    keep_for(access, 30)
    trim_all(access, dry_run=True)
    assert left() == ({*calls, recent}, {"old", "recent"})
    trim_all(access)
    assert left() == ({*calls[1:3], recent}, {"recent"})


def test_a_running_rollout_keeps_its_calls(access):
    with clock_set_to(now() - timedelta(40)):
        begin(access)
        serve(access, range(5), lambda is_new, user: None)
    keep_for(access, 30)
    prune(access)
    with access.read() as ctx:
        assert len(ctx.session.exec(select(GuidanceRow.id)).all()) == 5


def test_calls_are_pruned_again_after_the_log_was_emptied(access):
    keep_for(access, 30)
    for count in (5, 3):
        with clock_set_to(now() - timedelta(40)):
            for _ in range(count):
                ask(access)
        trim_all(access)
        with access.write() as ctx:
            assert ctx.session.exec(select(GuidanceRow.id)).all() == []
