import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.base.errors import ConflictError, InvalidError
from core.scoring.rescaling import edit_scale
from core.scoring.rubrics import current_rubrics, make_rubric, rubric_for, save_rubric
from core.scoring.scales import Scoring, dimensions, infer_scale, primary_dimension
from core.scoring.starters import starter_rubrics
from core.team import people


def scores(dimension, *values):
    return [
        {"run_id": f"r{n}", "dimension": dimension, "source": "human", "value": v}
        for n, v in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("values", "scale", "pass_mark"),
    [([1], "pass or fail", 1), ([0.2, 1], "0 to 1", 0.5), ([2, 4], "1 to 4", 3), ([35, 90], "0 to 90", 45)],
)
def test_a_scale_is_taken_from_the_values(access, send, values, scale, pass_mark):
    send(*scores("quality", *values))
    with access.read() as ctx:
        found = dimensions(ctx)["quality"]
    assert (str(found.scale), found.scale.pass_mark, found.inferred) == (scale, pass_mark, True)


@given(st.lists(st.integers(-20, 20) | st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_an_inferred_scale_holds_every_value(values):
    scale = infer_scale(min(values), max(values), all(value % 1 == 0 for value in values))
    assert all(map(scale.holds, values))


def test_an_edited_scale_and_a_named_primary_stand(access, send):
    send(*scores("tone", 2, 3), *scores("success", 1))
    with access.write() as ctx:
        assert primary_dimension(ctx).name == "success"
        edit_scale(ctx, "tone", low=1, high=5, whole=True, pass_mark=4)
        Scoring.change(ctx, primary_dimension="tone")
        with pytest.raises(InvalidError, match="pass mark"):
            edit_scale(ctx, "tone", low=1, high=5, whole=True, pass_mark=9)
        assert primary_dimension(ctx).scale.levels == [1, 2, 3, 4, 5]


def test_the_primary_dimension_sinks_the_overall_score_and_the_others_deduct():
    rubric = starter_rubrics()["SQL"]
    best = {"success": 1, "grounding": 3, "query quality": 3}
    assert rubric.overall(best) == 1
    assert rubric.overall(best | {"success": 0}) == 0
    assert rubric.overall(best | {"grounding": 1}) == pytest.approx(1 - 2 / 6)
    assert rubric.overall({"grounding": 3}) is None


def test_rubrics_are_versioned_and_bound_to_task_types(access):
    starters = starter_rubrics()
    bound = starters["SQL"].model_copy(update={"task_types": ["metric_query"]})
    with access.write() as ctx:
        labels = [
            save_rubric(ctx, one).label for one in (starters["SQL"], bound, bound, starters["Tool use"])
        ]
        assert labels == ["SQL v1", "SQL v2", "SQL v2", "Tool use v1"]
        rubrics = current_rubrics(ctx)
        assert rubric_for(rubrics, "metric_query").label == "SQL v2"
        assert rubric_for(rubrics, None).label == "Tool use v1"
        assert dimensions(ctx)["grounding"].rubric == "SQL"
        with pytest.raises(ConflictError, match="already saved SQL v2"):
            save_rubric(ctx, starters["SQL"], after=1)
        with pytest.raises(ConflictError, match="Edit the rubric"):
            edit_scale(ctx, "grounding", low=0, high=1, whole=True, pass_mark=1)


def test_a_rubric_cannot_give_a_dimension_a_second_scale(access):
    fields = starter_rubrics()["SQL"].model_dump()
    fields["dimensions"] = [fields["dimensions"][1] | {"name": "success"}]
    with access.write() as ctx:
        save_rubric(ctx, starter_rubrics()["Tool use"])
        with pytest.raises(ConflictError, match="Tool use scores success as pass or fail"):
            save_rubric(ctx, make_rubric(fields))


def test_a_faulty_rubric_is_explained():
    fields = starter_rubrics()["SQL"].model_dump()
    del fields["dimensions"][1]["levels"][1]
    with pytest.raises(InvalidError, match="levels of grounding must count up by one"):
        make_rubric(fields)


def test_saving_a_rubric_leaves_the_primary_dimension_where_it_is(access, send, workspace):
    send(*scores("overall", 1, 5))
    with access.write() as ctx:
        people.set_role(ctx, "sam", "reviewer")
    with people.access_as(workspace, access.project, "sam").write() as ctx:
        save_rubric(ctx, starter_rubrics()["SQL"])
        assert primary_dimension(ctx).name == "overall"


def test_a_rubric_takes_runs_from_a_judge_only_when_told_to_and_can_be_retired(access, client, send):
    first, second = (starter_rubrics()[name].model_dump() for name in ("SQL", "Tool use"))
    client.post("/rubrics", json=first)
    send({"id": "r", "task": "t"}, {"run_id": "r", "dimension": "success", "source": "judge", "value": 1})
    refused = client.post("/rubrics", json=second).json()
    assert (refused["code"], "the rubric SQL covers" in refused["detail"]) == ("confirmation_required", True)
    assert client.post("/rubrics", json=second | {"task_types": ["tools"]}).is_success
    assert client.post("/rubrics", json=second | {"take_over": True}).json()["version"] == 2
    assert client.post("/rubrics/Tool use/retire", json={}).json()["retired_at"]
    assert client.post("/rubrics/Tool use/retire", json={}).status_code == 404
    assert [one["name"] for one in client.get("/rubrics").json()["items"]] == ["SQL"]
    with access.read() as ctx:
        assert rubric_for(current_rubrics(ctx), "tools").label == "SQL v1"
        assert {one.rubric for one in dimensions(ctx).values()} == {"SQL", None}
    assert client.post("/rubrics", json=second | {"take_over": True}).json()["version"] == 3
