import pytest

from core.admin.forgetting import forget
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.validation import validated
from core.policies import report
from core.policies.comparison import compare
from core.runs import exclusions
from core.runs.exclusions import Marking


def test_a_comparison_leaves_out_what_is_marked_and_says_so(access, send):
    def run(version, day, **fields):
        return {
            "task": f"{version} {day}",
            "version": version,
            "started_at": f"2026-03-0{day}T00:00",
        } | fields

    send(run("a", 1, outcome=1), run("b", 1, outcome=1), run("b", 2, outcome=0), run("b", 3, outcome=1))
    send(run("b", 4, outcome=0, tenant="测试"))
    with access.write() as ctx:
        outage = exclusions.mark(ctx, Marking(since="2026-03-02T08:00+08:00", until="2026-03-03"), "Outage")
        for _ in range(2):
            exclusions.mark(ctx, Marking(kind="test traffic", tenant="测试"), "Our own")
        assert [str(exclusions.count_runs(ctx, one.marking)) for one in exclusions.active(ctx)] == [
            "1 run"
        ] * 2
        found = compare(ctx, "a", "b")
        assert (found.b.mean.value, found.b.mean.n) == (1, 2)
        assert "Left out 2 runs of b marked as an incident or test traffic." in report.notes(found)
        exclusions.lift(ctx, outage.id, "It was no outage")
        assert compare(ctx, "a", "b").b.mean.n == 3
        with pytest.raises(ConflictError):
            exclusions.lift(ctx, outage.id, "Again")
    with access.workspace.access("other", "reviewer-1").write() as ctx, pytest.raises(NotFoundError):
        exclusions.lift(ctx, outage.id + 1, "Not this project's")


@pytest.mark.parametrize("fields", [{}, {"since": "2026-03-02", "until": "2026-03-01"}, {"user": " "}])
def test_a_marking_of_everything_or_nothing_is_refused(fields):
    with pytest.raises(InvalidError):
        validated(Marking, fields)


def test_a_forgotten_customer_is_named_nowhere(access):
    with access.write() as ctx:
        exclusions.mark(ctx, Marking(user="u-private"), "A tester")
    forget(access, "u-private")
    with access.read() as ctx:
        assert exclusions.active(ctx) == []
        assert b"u-private" not in history.as_csv(ctx, history.HistoryFilter())
