import pytest

from core.base import history
from core.base.errors import InvalidError
from core.base.history import HistoryFilter
from core.base.sheets import to_csv
from core.runs.redaction import Privacy


def summaries(access, **wanted):
    with access.read() as ctx:
        return [row.summary for row in history.entries(ctx, HistoryFilter(**wanted))]


def test_a_decision_and_its_history_row_commit_together_or_not_at_all(access):
    def change_then_fail():
        with access.write() as ctx:
            Privacy.change(ctx, kinds=["email"])
            raise RuntimeError

    with pytest.raises(RuntimeError):
        change_then_fail()
    with access.read() as ctx:
        assert Privacy.load(ctx).kinds == []
    assert summaries(access) == []

    for _ in range(2):
        with access.write() as ctx:
            Privacy.change(ctx, kinds=["email"])
    assert summaries(access) == ["Changed the privacy settings: kinds"]


def test_a_bad_setting_is_refused_with_its_cause(access):
    with pytest.raises(InvalidError, match="not a regular expression"), access.write() as ctx:
        Privacy.change(ctx, rules=[{"name": "order", "pattern": "("}])


def test_filters_take_words_literally_and_keep_to_the_project(workspace, access):
    with access.write() as ctx:
        history.record(ctx, "version", "v1", "released", "100% of traffic", reason="退款")
        history.record(ctx, "audit", "1", "drawn", "100 runs")
    assert summaries(access) == ["100 runs", "100% of traffic"]
    assert summaries(access, text="100%") == summaries(access, text="退款") == ["100% of traffic"]
    assert summaries(access, subject="audit", actor="reviewer-1") == ["100 runs"]
    assert summaries(workspace.access("other", "reviewer-1")) == []
    with access.read() as ctx:
        audits = HistoryFilter(subject="audit")
        assert history.count(ctx, audits) == 1
        assert history.as_csv(ctx, audits).endswith(b",reviewer-1,audit,1,drawn,100 runs,\r\n")
    assert workspace.projects() == ["default"]


def test_no_cell_of_a_sheet_becomes_a_formula():
    sheet = to_csv(["=head"], [["=1+1"], [" @SUM(A1)"], ["-2"], [-2], ["退款"]])
    assert sheet.decode("utf-8-sig").splitlines() == ["'=head", "'=1+1", "' @SUM(A1)", "'-2", "-2", "退款"]
