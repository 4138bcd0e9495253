import io
import json

import pytest

from core.audits import store
from core.audits.blindness import reveal
from core.audits.estimate import true_rate
from core.base.errors import NotFoundError
from core.intake.ingest import import_file
from tests.auditing import add_rubric, draw, human_scores, label, runs, score

HEADER = "run_id,dimension,source,rater,value,step,id\n"


def import_rows(access, *rows, audit=1):
    return import_file(access, io.BytesIO((HEADER + "\n".join(rows)).encode()), "labels.csv", audit=audit)


def test_draw_then_file_labels_made_elsewhere(command, access, send, tmp_path):
    send(*runs(20, started_at="2019-05-01T23:59:00Z"))
    drawn = json.loads(
        command("audit", "draw", "--size", 4, "--seed", 1, "--until", "2019-05-01", "--json").stdout
    )
    assert drawn["run_ids"] == [item.run_id for item in draw(access, size=4)[1]]

    stranger = next(run["id"] for run in runs(20) if run["id"] not in drawn["run_ids"])
    file = tmp_path / "labels.csv"
    file.write_text(
        HEADER
        + "".join(f"{run_id},success,human,reviewer-2,1,,\n" for run_id in [*drawn["run_ids"], stranger])
    )
    result = command("import", file, "--audit", drawn["id"], "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["scores"]) == (1, 4)
    assert [one["why"] for one in report["rejected"]] == [f"run {stranger} was not drawn for audit 1"]
    assert [one["status"] for one in json.loads(command("audit", "list", "--json").stdout)] == [
        "open",
        "complete",
    ]
    assert "4 labels" in command("audit", "report", 1).stdout


def test_an_unknown_audit_is_an_error_even_for_an_empty_file(access):
    with pytest.raises(NotFoundError, match="no audit 7"):
        import_rows(access, audit=7)


def test_only_peoples_scores_of_whole_runs_are_filed(access, send):
    send(*runs(2))
    add_rubric(access)
    draw(access)
    report = import_rows(
        access,
        "r-000,correct,human,reviewer-2,1,,",
        "r-001,correct,judge,j,1,,",
        "r-001,correct,human,reviewer-2,1,0,",
        "r-001,tone,human,reviewer-2,9,,",
    )
    assert report.scores == 1
    for rejected, why in zip(report.rejected, ["the judge's", "step 0", "off the scale"], strict=True):
        assert why in rejected.why
    assert [(one.channel, one.blind, one.rubric) for one in human_scores(access, "r-000")] == [
        ("audit", True, "Support v1")
    ]
    assert import_file(access, io.BytesIO(b'{"task": "t"}'), "runs.json", audit=1).runs == 0
    with access.read() as ctx:
        assert store.open_audits(ctx)[0].done == 1


def test_labels_that_were_imported_plainly_can_still_be_filed_once(access, send):
    send(*runs(2))
    draw(access)
    table = ["r-000,success,human,reviewer-2,1,,", "r-001,success,human,reviewer-2,0,,own-id"]
    reports = [import_rows(access, *table, audit=audit) for audit in (None, 1, 1)]
    assert [(one.scores, one.duplicates) for one in reports] == [(2, 0), (2, 0), (0, 2)]
    with access.read() as ctx:
        assert true_rate(ctx).labels == 2


def test_a_file_does_not_make_blind_a_reviewer_who_has_seen_the_scores(access, send):
    send(*runs(1))
    draw(access)
    with access.write() as ctx:
        reveal(ctx, "r-000")
    import_rows(access, "r-000,success,human,reviewer-1,1,,", "r-000,success,human,reviewer-2,1,,")
    assert [one.blind for one in human_scores(access, "r-000")] == [False, True]


def test_names_are_split_at_chinese_punctuation_and_trimmed(command, send):
    send(*runs(3))
    drawn = json.loads(command("audit", "draw", "--reviewer", " 甲，乙、 c ", "--json").stdout)
    assert drawn["reviewers"] == [["甲"], ["乙"], ["c"]]


def test_a_report_says_what_it_holds_back_and_reveals_it_on_request(command, access, send):
    send(*runs(1), score("r-000", 1))
    label(access, draw(access)[1][0], 0)
    whole = command("audit", "report", 1, "--csv").stdout
    draw(access)
    assert "add --reveal" in command("audit", "report", 1, "--csv").stderr
    assert command("audit", "report", 1, "--csv", "--reveal").stdout == whole
