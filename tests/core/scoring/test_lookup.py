import orjson
from sqlmodel import select

from core.runs.model import Score
from core.scoring.counting import scores_of
from core.scoring.lookup import of_run
from core.scoring.scores import Provenance, add_scores, export_scores
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow, ScoreRow


def label(run_id, rater, value=1):
    return {"run_id": run_id, "dimension": "success", "source": "human", "rater": rater, "value": value}


def test_scores_from_before_and_after_their_run_count_together(access, workspace, send):
    with workspace.access("other", "reviewer-1").write() as ctx:
        add_scores(ctx, [Score(**label("a", "elsewhere"))], Provenance())
    send(label("a", "before", 0), label("b", "never stored"))
    send({"id": "a", "task": "Refund"}, {"id": "c", "task": "Invoice"}, label("c", "with it"))
    send(label("a", "after", 1))

    with access.read() as ctx:
        assert [score.rater for score in scores_of(ctx, ["a", "b"])] == ["before", "after", "never stored"]
        joined = select(RunRow.id, ScoreRow.rater).join(ScoreRow, of_run(ctx, RunRow.id))
        assert sorted(ctx.session.exec(joined)) == [("a", "after"), ("a", "before"), ("c", "with it")]
        assert sorted(ctx.session.exec(select(ObservationRow.value))) == [0.5, 1]


def test_a_score_sent_again_once_its_run_has_come_is_a_duplicate(send):
    send(label("a", "early"))
    report = send({"id": "a", "task": "Refund"}, label("a", "early"))
    assert (report.scores, report.duplicates) == (0, 1)


def test_an_export_leaves_out_what_was_withdrawn_and_keeps_what_came_since(access, send):
    send(label("a", "unsure", 0), label("a", "sure"), label("a", "unsure") | {"step": "s1"})
    send({"id": "a", "task": "Refund"})
    with access.write() as ctx:
        add_scores(ctx, [Score(id="back", **label("a", "unsure", 0))], Provenance(withdrawal=True))
    send(label("a", "unsure", 1))

    with access.read() as ctx:
        lines = map(orjson.loads, export_scores(ctx))
        exported = [(line["rater"], line.get("step"), line["value"]) for line in lines]
    assert exported == [("sure", None, 1), ("unsure", "s1", 1), ("unsure", None, 1)]
