"""Which score counts: each rater's latest, and one value for several raters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from sqlmodel import col, select

from core.base.workspace import Context
from core.scoring.lookup import of_runs
from core.scoring.scales import Dimension
from db.bulk import chunks
from db.tables.scoring import ScoreRow


def latest(scores: Iterable[ScoreRow]) -> list[ScoreRow]:
    """The last score for each run, step, dimension, source and rater. An adjudication stands apart.

    Where the last is a withdrawal, nothing counts.
    """
    in_order = sorted(scores, key=lambda score: (score.at, score.key))
    last = {(s.run_id, s.step, s.dimension, s.source, s.rater, s.adjudication): s for s in in_order}
    return [score for score in last.values() if not score.withdrawal]


def on_scale(scores: Iterable[ScoreRow], known: Mapping[str, Dimension]) -> Iterator[ScoreRow]:
    """The scores, less those that are off their dimension's scale."""
    for score in scores:
        about = known.get(score.dimension)
        if about is None or score.withdrawal or about.counts(score.source, score.value):
            yield score


def consensus(scores: Sequence[ScoreRow]) -> float:
    """One value from the latest scores of several raters: the last adjudication, else their median."""
    if rulings := [score for score in scores if score.adjudication]:
        return max(rulings, key=lambda score: (score.at, score.key)).value
    return median(score.value for score in scores)


def scores_of(ctx: Context, run_ids: Iterable[str]) -> list[ScoreRow]:
    """Every score of these runs, superseded ones included."""
    query = select(ScoreRow).order_by(col(ScoreRow.run_id), col(ScoreRow.key))
    return [score for ids in chunks(run_ids) for score in ctx.session.exec(query.where(of_runs(ctx, ids)))]
