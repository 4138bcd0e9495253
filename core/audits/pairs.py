"""Runs that both a judge and people scored, with the weight of each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from core.audits.eligibility import LabelFilter, LeftOut, RunLabels, Why
from core.audits.ledger import Judgement, Ledger
from core.audits.pooling import LabelledRun, pooled_weights
from core.audits.training_runs import Training
from core.scoring.scales import Scale
from core.stats.agreement import Agreement, measure_agreement
from core.stats.arrays import connected
from db.tables.runs import RunRow

_BINS = 5
_FEWEST_TEXTS = 5


@dataclass(frozen=True)
class ScorePair:
    run_id: str
    run: LabelledRun | None
    judge: Judgement
    people: RunLabels
    weight: float
    audited: bool  # Else imported, and of unknown sampling.


@dataclass(frozen=True)
class Pairing:
    pairs: Sequence[ScorePair]
    left_out: Sequence[LeftOut]


def pair_up(
    ledger: Ledger, judge: str, scale: Scale, *, since: datetime | None, trained_on: Training
) -> Pairing:
    """Pair the judge's scores with people's eligible labels, and weight each pair.

    An audited run weighs 1 / chance, and an imported one as much as the average audited run.

    At a weight of 1, a thousand imported labels would vanish beside a handful of audited ones.
    """
    judged = ledger.judged.get(judge, {})
    eligible = LabelFilter(ledger, scale)
    eligible.drop(Why.TRAINED_ON, trained_on.includes)
    eligible.drop(Why.NOT_JUDGED, lambda score: score.run_id not in judged)
    eligible.drop(Why.JUDGED_OFF_SCALE, lambda score: not scale.spans(judged[score.run_id].value))
    eligible.drop(Why.OLD, lambda score: since is not None and score.at < since)
    by_run = eligible.settle()
    weights = pooled_weights(ledger.draws, eligible.by_audit(), ledger.runs)
    average = fmean(weights.values()) if weights else 1.0
    pairs = [
        ScorePair(run, ledger.runs.get(run), judged[run], people, weights.get(run, average), run in weights)
        for run, people in by_run.items()
    ]
    return Pairing(pairs, eligible.left_out())


def levels_of(scale: Scale) -> list[float]:
    """The scale's levels. A continuous scale is cut into bins around evenly spaced values."""
    step = (scale.high - scale.low) / (_BINS - 1)
    return [*map(float, scale.levels)] or [scale.low + step * place for place in range(_BINS)]


def columns_of(pairs: Sequence[ScorePair]) -> tuple[list[float], list[float], list[float]]:
    """The judge's values, the people's, and the weights."""
    return [p.judge.value for p in pairs], [p.people.value for p in pairs], [p.weight for p in pairs]


def clusters_of(runs: Sequence[LabelledRun | RunRow | None]) -> list[int]:
    """A number for each run, which it shares with the runs of its task and of its conversation.

    A judge errs alike on those. A run with neither id is of one task with those that have the same words.
    """
    # A handful of texts are a template, and say nothing of which runs are alike.
    by_text = len({run.task for run in runs if run}) >= _FEWEST_TEXTS

    def labels(run: LabelledRun | RunRow) -> list[Hashable | None]:
        text = run.task if by_text and not (run.conversation_id or run.erased) else None
        return [(run.task_type, run.task_id) if run.task_id else text or None, run.conversation_id]

    return connected(labels(run) if run else [] for run in runs)


def agreement_of(pairs: Sequence[ScorePair], scale: Scale) -> Agreement:
    judge, people, weights = columns_of(pairs)
    return measure_agreement(
        judge,
        people,
        levels_of(scale),
        pass_mark=scale.pass_mark,
        weights=weights,
        continuous=not scale.whole,
        sign=scale.sign,
        clusters=clusters_of([pair.run for pair in pairs]),
    )
