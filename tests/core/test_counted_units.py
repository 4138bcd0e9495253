"""Each figure counts the project's unit once, and names it."""

import csv
import io
import json
from datetime import timedelta

import pytest

from core import jobs
from core.audits import calibration
from core.audits.downloads import as_csv, as_html
from core.audits.estimate import true_rate
from core.audits.report import open_report
from core.audits.trust import standing
from core.audits.weekly import draw_weekly
from core.base import history
from core.base.sheets import to_csv
from core.exports.training import Wanted, fine_tuning_lines, preference_lines
from core.intake.ingest import import_file
from core.judging.batches import Selection, plan_batch
from core.mining.groups import list_groups
from core.mining.learning import last_pass
from core.mining.members import members_of
from core.mining.skills import propose_skills
from core.monitoring.agenda import agenda
from core.monitoring.diagnosing import diagnosis
from core.runs.units import joined_id
from tests import auditing, judged
from tests.talks import LOOK_UP, START, TURNS, count, talk

# Twelve conversations of three turns, and two runs that are in none.
COUNTS = {"run": 38, "conversation": 14}


@pytest.fixture
def talks(send):
    """Every third conversation fails, by the outcome of its last turn."""
    send(*(turn for n in range(12) for turn in talk(f"c{n}", outcomes=(None, None, int(n % 3 > 0)))))
    send(*({"id": f"r{n}", "task": "Where is my parcel?", "outcome": 1, "started_at": START} for n in (0, 1)))


@pytest.fixture(params=COUNTS)
def unit(request, access, talks):
    count(access, request.param)
    return request.param


def labelled_audit(access, size=8):
    audit, items = auditing.draw(access, size=size)
    for place, item in enumerate(items):
        auditing.label(access, item, place % 2)
    return audit


def test_the_diagnosis_and_the_metrics(access, unit, client, monkeypatch):
    assert diagnosis(access).basis.startswith(f"From {COUNTS[unit]} {unit}s, 2026-03-02. 14 were scored")
    assert f"How many {unit}s the pass rate rests on." in client.get("/metrics").text
    for module in ("diagnosing", "diagnosis.window"):
        monkeypatch.setattr(f"core.monitoring.{module}.MOST_RUNS", 10)
    assert f"{unit}s out of {COUNTS[unit]}," in diagnosis(access, fresh=True).basis


def test_a_large_projects_diagnosis_does_not_outlast_its_unit(access, talks, monkeypatch):
    monkeypatch.setattr("core.monitoring.diagnosing.SMALL_PROJECT", 5)
    assert diagnosis(access).runs == 38
    count(access)
    assert diagnosis(access).runs == 14


def test_an_audit(access, unit, command):
    drawn = command("audit", "draw", "--size", 14, "--seed", 1).stdout
    assert "conversation:" not in drawn
    with access.read() as ctx:
        assert f"Audit 1 has 14 {unit}s to score" in [item.headline for item in agenda(ctx)]
        [entry] = history.entries(ctx, history.HistoryFilter(subject="audit"))
    assert entry.summary == f"Drew 14 of {COUNTS[unit]} {unit}s for audit 1, with seed 1"
    command("audit", "close", 1)
    report = open_report(access, labelled_audit(access).key)
    assert report.headline == f"8 of 8 {unit}s reviewed"
    page = as_html(access, report).decode()
    assert f"<th>{unit.title()}</th>" in page
    assert f"{unit}s that pass" in page
    assert "conversation:" not in page
    assert f"8 blind labels among the {COUNTS[unit]} {unit}s (2026-03-02)" in command("estimate").stdout


def test_the_judge(access, unit, endpoint):
    judged.set_up(access, endpoint)
    job = judged.judge(access, last=5)
    with access.read() as ctx:
        batch = plan_batch(ctx, Selection())
        reason = standing(ctx, batch.judges[0], "solved").reason
    assert (job.title, job.done, jobs.unit_of_job(job)) == (f"Score the latest {unit}s", 5, unit)
    assert (len(batch.run_keys), batch.skipped) == (COUNTS[unit] - 5, f"Skips 5 {unit}s already scored.")
    assert reason == f"People have not labelled any {unit} on this dimension."


def test_judged_turns_are_not_counted_as_unlabelled_conversations(access, talks, send):
    send(*(auditing.score(run_id, 1) for run_id in ("c0-1", "c0-2", "r0", joined_id("c0"))))
    count(access)
    with access.read() as ctx:
        assert calibration.unlabelled(ctx, standing(ctx, "j", "success").evidence) == 2


def test_failures(access, unit, command):
    assert f"Grouped 4 of the latest 4 failed {unit}s." in command("learn").stdout
    with access.read() as ctx:
        [group] = list_groups(ctx)
        shown = {member.shown_id for member in members_of(ctx, group.key)}
    assert shown == {f"c{n}" + "-3" * (unit == "run") for n in (0, 3, 6, 9)}
    count(access, "run" if unit == "conversation" else "conversation")
    with access.read() as ctx:
        assert (list_groups(ctx), last_pass(ctx)) == ([], None)


def test_an_audit_of_the_other_unit_says_so_and_holds_up_no_other(access, talks):
    audit = labelled_audit(access)
    auditing.draw(access, size=3)
    count(access)
    report = open_report(access, audit.key)
    assert report.headline == "8 of 8 runs reviewed"
    assert report.why_no_rate.startswith("This audit drew runs, and the project now counts conversations.")
    with access.write() as ctx:
        assert true_rate(ctx, audit_key=audit.key).why_unknown == report.why_no_rate
        assert true_rate(ctx).why_unknown.startswith("The labelled audits drew runs")
        assert "No audit of conversations has been drawn this week" in [one.headline for one in agenda(ctx)]
        assert draw_weekly(ctx, START + timedelta(days=7)).population == 14


@pytest.mark.parametrize("column", ["conversation_id", "run_id"])
def test_labels_may_name_a_conversation_by_its_own_id(access, talks, column):
    count(access)
    audit, _ = auditing.draw(access, size=14)
    table = f"{column},dimension,source,value\nc1,success,human,1\nc99,success,human,1\n"
    [rejected] = import_file(access, io.BytesIO(table.encode()), "labels.csv", audit=audit.key).rejected
    assert "c99 was not drawn for audit 1" in rejected.why
    assert open_report(access, audit.key).headline == "1 of 14 conversations reviewed"


def test_an_audits_csv_comes_back_as_labels_once_it_names_their_source(access, unit):
    sheet = as_csv(open_report(access, labelled_audit(access).key))
    rows = list(csv.DictReader(io.StringIO(sheet.decode("utf-8-sig"))))
    assert any(row.get("conversation_id") for row in rows) == (unit == "conversation")
    sheet = to_csv([*rows[0], "source"], ([*row.values(), "human"] for row in rows))
    again, _ = auditing.draw(access, size=8)
    assert import_file(access, io.BytesIO(sheet), "audit-1.csv", audit=again.key).rejected == []
    assert open_report(access, again.key).headline == f"8 of 8 {unit}s reviewed"


def test_a_conversation_is_exported_as_one_chat(access, send):
    declining = talk("good", outcomes=(None, None, 1))
    declining[1] |= {"steps": [], "output": "It is too old."}
    send(*declining, *talk("bad", outcomes=(None, None, 0)))
    count(access)
    with access.read() as ctx:
        [chat], [pair] = (
            [*map(json.loads, of(ctx, Wanted()))] for of in (fine_tuning_lines, preference_lines)
        )
    said = [
        (one["role"], one["content"])
        for one in chat["messages"]
        if one["role"] != "tool" and "content" in one
    ]
    assert [text for role, text in said if role == "user"] == [task for task, _, _ in TURNS]
    assert [role for role, _ in said] == ["user", "assistant"] * 3
    assert pair["input"]["messages"][-1]["content"] == "yes go ahead"
    assert pair["preferred_output"][0]["content"] == "It is too old."
    assert pair["non_preferred_output"][0]["tool_calls"][0]["function"]["name"] == "refund"


@pytest.mark.parametrize("in_one_turn", [True, False])
def test_a_skill_is_one_tool_only_if_no_reply_comes_between_its_calls(access, send, in_one_turn):
    for n in range(5):
        turns = talk(f"c{n}", outcomes=(None, None, 1), task_id=f"t{n}")
        if in_one_turn:
            turns[0]["steps"], turns[1]["steps"] = [], [LOOK_UP, *turns[1]["steps"]]
        send(*turns)
    count(access)
    [skill] = propose_skills(access)
    steps = [(step["tool"], step["arguments"] is not None) for step in skill.content["steps"]]
    assert steps == [("look_up", in_one_turn), ("refund", in_one_turn)]
