import csv
import io
import json

import pytest

from core.base.errors import NotFoundError
from core.intake.ingest import import_file
from core.mining.groups import list_groups
from core.mining.learning import learn
from core.runs import search
from core.runs.bodies import export_runs
from core.runs.search import RunFilter
from core.trajectories import exporting, run_list
from core.trajectories.choices import filter_choices, has_trial_runs
from core.trajectories.run_list import list_runs
from tests.auditing import draw
from tests.mining import order_run
from tests.talks import count, rating, talk
from tests.tried import advise, route, save, start, tickets


def numbered(n):
    return {
        "id": str(n),
        "task": f"订单 {n}",
        "user": f"u{n % 5}",
        "tenant": "甲" if n % 3 else "acme",
        "model": f"m{n % 2}",
        "features": {"vip": n % 4 == 0, '语言 "a.b"': "zh=CN", "n": n} if n % 7 else None,
        "origin": "trial" if n >= 36 else "live",
        "started_at": f"2026-01-01T00:{n:02}:00Z",
        "outcome": n % 2,
    }


@pytest.fixture
def select(access):
    def matching(outcome=None, **wanted):
        with access.read() as ctx:
            return exporting.select_runs(ctx, RunFilter(**wanted), outcome)

    return matching


def sheet(access, selection):
    content = exporting.as_csv(access, selection)
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def lines(access, selection):
    return [*map(json.loads, exporting.as_lines(access, selection))]


@pytest.mark.parametrize(("few", "window"), [(10_000, 20_000), (2, 7)])
def test_each_filter_finds_its_runs_by_either_plan(send, select, monkeypatch, few, window):
    monkeypatch.setattr(search, "FEW", few)
    monkeypatch.setattr(search, "WINDOW", window)
    send(*map(numbered, range(40)), rating("3", 0), rating("4", 1))

    def those(test):
        return [str(n) for n in reversed(range(40)) if test(n)]

    assert select(user=" u3　").ids == those(lambda n: n % 5 == 3)
    assert select(tenant="甲", model="m1").ids == those(lambda n: n % 3 and n % 2)
    assert select(feature="vip=true").ids == those(lambda n: n % 7 and n % 4 == 0)
    assert select(feature="vip ＝ false", user="u1").ids == those(lambda n: n % 7 and n % 4 and n % 5 == 1)
    assert select(feature="vip").ids == select(feature='语言 "a.b"=zh=CN').ids == those(lambda n: n % 7)
    assert (select(feature="n=1").ids, select(feature="n=true").ids, select(feature="$").ids) == (
        ["1"],
        [],
        [],
    )
    assert select(feedback="bad", tenant="acme").ids == ["3"]
    assert select(trials="only").ids == those(lambda n: n >= 36)
    assert select(trials="exclude", model="m0").ids == those(lambda n: n < 36 and n % 2 == 0)


def test_a_rare_match_is_looked_for_beyond_the_first_stretch(send, access, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 10)
    send(*map(numbered, range(40)))
    with access.read() as ctx:
        assert [one.row.id for one in list_runs(ctx, RunFilter(feature="n=1")).runs] == ["1"]


def test_the_cause_filter_lists_a_groups_runs(send, access, select, workspace):
    errors = ["HTTP 403"] * 4 + ["Timed out"] * 3
    send(*(order_run(n, error=error) for n, error in enumerate(errors)))
    learn(access)
    with access.read() as ctx:
        key = list_groups(ctx)[0].key
    assert sorted(select(cause=key).ids) == ["r-0", "r-1", "r-2", "r-3"]
    with pytest.raises(NotFoundError), workspace.access("other", "reviewer-1").read() as ctx:
        list_runs(ctx, RunFilter(cause=key))
    draw(access, size=7)
    assert (select(cause=key).ids, select(cause=key).withheld) == ([], 7)


def test_what_is_withheld_for_an_audit_is_counted_alike_whatever_its_outcome(send, access, select):
    send(*map(numbered, range(12)), rating("0", 0))
    draw(access, size=12)
    telling = [{"outcome": name} for name in run_list.OUTCOMES] + [{"feedback": "bad"}, {"signal": "thin"}]
    for wanted in telling:
        assert [(one.ids, one.withheld) for one in (select(**wanted), select(**wanted, tenant="acme"))] == [
            ([], 12),
            ([], 4),
        ]
    assert (len(select(tenant="acme", text="订单").ids), select(tenant="acme", text="订单").withheld) == (
        4,
        0,
    )


def test_a_cursor_never_names_a_withheld_run(send, access, monkeypatch):
    monkeypatch.setattr(run_list, "_MOST_COUNTED", 1)
    send(*map(numbered, range(12)))
    draw(access, size=12)
    with access.read() as ctx:
        assert list_runs(ctx, RunFilter(), "failed").older is None


def test_an_evaluators_words_cannot_be_probed_through_the_count(send, access, select):
    verdict = {"output": "hallucinated", "attributes": {"openinference.span.kind": "EVALUATOR"}}
    send({"id": "r", "task": "t", "outcome": 0, "steps": [verdict]})
    draw(access, size=1)
    assert select(text="hallucinated") == select(text="faithful") == exporting.Selection([], "run", 1)
    assert select(text="r").ids == ["r"]


def test_an_export_keeps_an_audit_blind(send, access, select):
    send(numbered(2) | {"reward": "SECRET"}, rating("2", 0))
    draw(access, size=1)
    [row], [line] = sheet(access, select()), lines(access, select())
    assert (row["outcome"], row["score"], row["feedback"]) == ("hidden", "", "")
    assert {"outcome", "reward"}.isdisjoint(line)


def test_runs_of_a_held_out_set_stay_concealed_from_filters_and_exports(access, select):
    save(access, tickets(2), sealed=True)
    start(access, advise(access)).run(route)
    assert [select(trials=trials).ids for trials in ("only", "include")] == [[], []]
    with access.read() as ctx:
        assert not has_trial_runs(ctx)


def test_choices_come_from_real_traffic(send, access):
    send(numbered(1), numbered(39))
    with access.read() as ctx:
        found = filter_choices(ctx)
        assert has_trial_runs(ctx)
    assert (found.tenants, found.models) == (["甲"], ["m1"])
    assert found.features == ["n=1", "vip=false", '语言 "a.b"=zh=CN']


def test_the_sheet_has_every_match_whole_and_runs_no_formula(send, access, select):
    task = "=1+1 退款\n" + "长" * 300
    send(
        *(
            {"id": str(n), "task": task, "output": "x" * 40_000, "user": "@me", "outcome": 0}
            for n in range(60)
        )
    )
    rows = sheet(access, select("failed"))
    assert len(rows) == 60
    assert [rows[0][name] for name in ("task", "user", "outcome")] == [f"'{task}", "'@me", "failed"]
    assert rows[0]["answer"] == "x" * 10_000 + "…"


def test_the_lines_import_into_another_project_and_a_conversation_gives_its_turns(
    send, access, select, workspace
):
    send(*talk("a", tenant="甲"), *talk("b", tenant="acme"))
    count(access)
    selection = select(unit="conversation", tenant="甲")
    assert [(row["id"], row["turns"]) for row in sheet(access, selection)] == [("a", "3")]
    other = workspace.access("other", "reviewer-1")
    report = import_file(other, io.BytesIO(b"".join(exporting.as_lines(access, selection))), "runs.jsonl")
    assert (report.runs, report.rejected) == (3, [])
    with access.read() as ctx, other.read() as copy:
        assert [*export_runs(copy)] == [line for line in export_runs(ctx) if "甲".encode() in line]


def test_a_download_has_limits(send, access, monkeypatch):
    monkeypatch.setattr(exporting, "MOST_ROWS", 2)
    monkeypatch.setattr(exporting, "MOST_MEGABYTES", 1)
    send(*({"task": "t", "user": user, "output": f"{n} " * 300_000} for n, user in enumerate("aab")))
    with access.read() as ctx:
        every, two, one = (
            exporting.select_for_download(ctx, RunFilter(user=u), None) for u in (None, "a", "b")
        )
        assert every is None
        assert [exporting.lines_fit_a_download(ctx, some) for some in (two, one)] == [False, True]
