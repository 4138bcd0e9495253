"""No stray value stretches a scale, and a dimension has a direction."""

import io
import lzma
from collections import Counter
from contextlib import closing
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.audits import consequences
from core.audits.drawing import draw
from core.audits.plans import Plan
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.intake.ingest import import_file
from core.mining.selection import select_runs
from core.mining.settings import Mining
from core.monitoring.agenda import agenda
from core.monitoring.trend import success_trend
from core.policies import report
from core.policies.comparison import compare
from core.policies.flips import flipped_tasks
from core.scoring.guessing import ESTABLISHED_FROM, note_scores
from core.scoring.rescaling import accept_off_scale, edit_scale
from core.scoring.scales import PASS_FAIL, Scale, Scoring, dimension_of, dimensions, primary_dimension
from core.scoring.series import all_series, values_in
from db.tables.scoring import DimensionRow
from tests.db.keep_schema import FOLDER


def runs(count, **fields):
    return [{"id": f"r{n}", "task": f"Task {n}", **fields} for n in range(count)]


def score(run, value, dimension="success", source="environment", **more):
    return {"run_id": f"r{run}", "dimension": dimension, "source": source, "value": value, **more}


def ratings(values, start=0):
    return [score(n, value, "tone", "human") for n, value in enumerate(values, start)]


def about(access, name):
    with access.read() as ctx:
        return dimensions(ctx)[name]


def counted(access, name):
    with access.read() as ctx:
        return sorted(v for one in all_series(ctx, name) for v in values_in(ctx, one, range(2000)).values())


@pytest.mark.parametrize(("source", "value"), [("environment", 100), ("human", 11), ("judge", -1)])
def test_outcomes_stay_from_0_to_1(access, client, send, source, value):
    send(*(run | {"outcome": int(n < 7)} for n, run in enumerate(runs(10))))
    reply = client.post("/scores", json=score(0, value, source=source)).json()
    assert (reply["scores"], f"{value} for run r0" in reply["warnings"][0]) == (1, True)
    assert len(client.get("/scores", params={"run": "r0", "superseded": True}).json()["items"]) == 2
    with access.write() as ctx:
        assert (primary_dimension(ctx).scale, success_trend(ctx).this_week.value) == (PASS_FAIL, 0.7)
        assert "1 score is off the scale of success" in [item.headline for item in agenda(ctx)]
        accept_off_scale(ctx, "success")
        assert not any("off the scale" in item.headline for item in agenda(ctx))


def test_a_stray_that_comes_before_any_outcome_does_not_count_either(access, send):
    send(*runs(2), score(0, 100, source="human"))
    assert counted(access, "success") == [100]
    send(score(1, 1))
    assert (counted(access, "success"), about(access, "success").off_scale) == ([1], 1)


def test_a_typo_in_the_first_sheet_is_told_from_the_rest(access, send):
    [warning] = send(*runs(12), *ratings([1, 2, 3, 4, 5, 5, 4, 4, 3, 4, 5, 44])).warnings
    assert ("44 for run r11" in warning, str(about(access, "tone").scale)) == (True, "1 to 5")


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 1] * 100 + [2], "pass or fail"),
        ([1, 2, 3, 4, 5] * 40 + [9], "1 to 5"),
        ([0.2, 0.9] * 100 + [1.5], "0 to 1"),
        ([1, 2, 3, 4, 5] * 10 + [44, 55], "1 to 5"),
        ([1] * 96 + [5] * 4, "1 to 5"),
        ([1, 2, 3, 4] * 50 + [5], "1 to 5"),
    ],
)
def test_a_first_guess_tells_typos_from_rare_levels_and_so_does_the_upgrade(values, scale):
    note_scores(row := DimensionRow(name="tone"), [("human", value) for value in values], same_file=False)
    found, migration = dimension_of(row).scale, import_module("db.migrations.versions.0003_evidence")
    low, high = migration._bulk(dict(sorted(Counter(values).items())))
    assert str(found) == scale
    assert [low <= value <= high for value in values] == [found.spans(value) for value in values]


def test_only_a_real_outcome_takes_success_from_a_scale_of_stars_and_the_reply_says_so(access, send):
    send(*runs(30), *(score(n, n % 5 + 1, source="human") for n in range(30)))
    send(score(0, 100))
    assert str(about(access, "success").scale) == "1 to 5"
    assert "24 scores are off the scale of success" in send(score(1, 1)).warnings[0]


def test_an_established_scale_widens_only_a_little_and_keeps_its_pass_mark(access, send):
    send(*runs(30), *ratings([1, 2, 3, 4] * 5))
    for place, value in enumerate([5, 6, 7, 3.5], 20):
        send(*ratings([value], place))
    found = about(access, "tone")
    assert (found.scale, found.off_scale) == (Scale(low=1, high=5, whole=False, pass_mark=3), 2)


@pytest.mark.sqlite_in_ci
def test_a_sorted_file_gives_the_scale_of_the_whole_file(access):
    rows = [f"r{n},tone,human,{value}" for n, value in enumerate([0] * 10 + [1] * 489 + [3] * 31 + [5] * 70)]
    imported = import_file(
        access, io.BytesIO("\n".join(["run_id,dimension,source,value", *rows]).encode()), "s.csv"
    )
    assert (str(about(access, "tone").scale), imported.warnings) == ("0 to 5", [])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 200), min_size=1))
def test_no_later_value_changes_whether_an_established_value_passes(later):
    row, first = DimensionRow(name="tone"), [1, 2, 3, 4, 5] * (ESTABLISHED_FROM // 5)
    for values in (first, *([value] for value in later)):
        note_scores(row, [("human", value) for value in values], same_file=False)
    scale = dimension_of(row).scale
    assert ([value for value in range(1, 6) if scale.passes(value)], scale.high <= 7) == ([4, 5], True)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 200), min_size=1))
def test_a_first_guess_spans_nearly_all_of_its_values(values):
    note_scores(row := DimensionRow(name="tone"), [("human", value) for value in values], same_file=False)
    assert sum(not dimension_of(row).scale.spans(value) for value in values) <= len(values) * 0.4


def test_a_person_sees_what_a_new_scale_does_and_then_the_strays_count(access, client, send):
    send(*runs(22), *ratings([1, 2, 3, 4, 5] * 4))
    send(*ratings([9, 10], 20))
    with access.write() as ctx:
        draw(ctx, Plan(size=3, dimensions=["tone"]))
    wider = {"low": 1, "high": 10, "pass_mark": 5}
    effects = client.post("/dimensions/tone/scale", json=wider | {"preview": True}).json()["effects"]
    assert effects[:3] == [
        "2 stored scores on tone would begin to count.",
        "4 stored scores on tone that passed would fail.",
        "6 of 22 would pass, where 8 of 20 do now.",
    ]
    assert (effects[3].startswith("Audit 1 is open"), max(counted(access, "tone"))) == (True, 5)
    assert client.post("/dimensions/tone/scale", json=wider).json()["saved"]
    assert (counted(access, "tone")[-2:], client.get("/dimensions").json()[0]["off_scale"]) == ([9, 10], 0)
    with access.write() as ctx:
        assert consequences.of_scale(ctx, "tone", Scale(**wider)) == []
        edit_scale(ctx, "tone", low=1, high=4, pass_mark=3)
    assert (len(counted(access, "tone")), about(access, "tone").off_scale) == (16, 6)


def test_a_direction_is_assumed_aloud_until_someone_states_it(access, send):
    for start, version, value in ((0, "v1", 0.05), (20, "v2", 0.95)):
        send(*({"id": f"r{start + n}", "task": f"Task {n}", "version": version} for n in range(20)))
        send(*(score(start + n, value, "hallucination") for n in range(20)))
    with access.write() as ctx:
        found = compare(ctx, "v1", "v2", dimension="hallucination")
        assert report.headline(found) == "v2 is better than v1, if a higher hallucination is better"
        assert (primary_dimension(ctx).name, "nobody has stated" in report.finding(found)) == (
            "success",
            True,
        )
        assert "No dimension measures success yet" in [item.headline for item in agenda(ctx)]
        edit_scale(ctx, "hallucination", low=0, high=1, whole=False, pass_mark=0.2, higher_is_better=False)
        assert primary_dimension(ctx).name == "success"
        Scoring.change(ctx, primary_dimension="hallucination")
        found = compare(ctx, "v1", "v2")
        assert (report.headline(found), found.result.lost) == ("v2 is worse than v1", 20)
        assert (found.sequence().verdict, success_trend(ctx).this_week.value) == ("worse", 0.5)
        assert not flipped_tasks(ctx, found.pairing, 1, found.metric.scale.sign).shown[0].gained
        assert {row.version for row in select_runs(ctx, Mining()).failed} == {"v2"}


@pytest.mark.only_on("sqlite")
def test_the_upgrade_mends_a_stretched_project_and_keeps_its_primary_dimension(tmp_path):
    (tmp_path / "vetloop.db").write_bytes(lzma.decompress((FOLDER / "stretched.db.xz").read_bytes()))
    with closing(Workspace(Settings(home=tmp_path))) as workspace:
        outcomes, rated, percent = (
            workspace.access(name, "reviewer-1") for name in ("outcomes", "rated", "percent")
        )
        assert (about(outcomes, "success").scale, about(outcomes, "success").off_scale) == (PASS_FAIL, 2)
        assert counted(outcomes, "success") == [0] * 9 + [1] * 21
        assert (str(about(rated, "tone").scale), max(counted(rated, "tone"))) == ("1 to 5", 5)
        assert (str(about(percent, "success").scale), len(counted(percent, "success"))) == ("0 to 95", 30)
        with rated.read() as ctx:
            assert primary_dimension(ctx).name == "tone"
