"""The queue for finding faults: runs picked because something about them looks wrong.

A run is suspect if a customer complained, if it has a signal of trouble, or if the judges and the environment
disagree on passing. It is also suspect if a judge's score is within a tenth of the scale of the pass mark, or
in the top tenth although other evidence is against it.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

from sqlmodel import col, select

from core.audits.plans import Plan
from core.audits.population import Pick, Selection, eligible
from core.audits.trust import watched_series
from core.base.workspace import Context
from core.runs.signals import NO_TROUBLE, SIGNALS
from core.scoring.feedback import COMPLAINTS, keys_with
from core.scoring.scales import Scale, primary_dimension
from core.scoring.series import values_in
from db.bulk import chunks
from db.tables.runs import RunRow, RunTagRow

WINDOW = 10_000
DOUBTFUL = "doubtful score"
SUSPICIOUS = "suspiciously high score"
SIGNALLED = "flagged by a signal"
COMPLAINED = "flagged by a customer"

_TROUBLE = sorted(SIGNALS.keys() - NO_TROUBLE)
# As a share of the scale's range.
_NEAR = 0.1


def suspect_runs(ctx: Context, plan: Plan, seed: int) -> Selection:
    """Pick suspect runs from the period's latest that no person has scored.

    The queue is filled from each reason in rotation.
    """
    query = select(RunRow.key, RunRow.id).where(*eligible(ctx, plan.since, plan.until))
    ids = dict(ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(WINDOW)).all())
    keys = sorted(ids, key=ids.__getitem__)
    primary = primary_dimension(ctx)
    scores: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
    for series in watched_series(ctx, primary.name):
        for key, value in values_in(ctx, series, keys).items():
            scores[key, series.source].append(value)
    signalled, complained = _signalled(ctx, keys), keys_with(ctx, COMPLAINTS, keys)

    reasons: dict[int, list[str]] = {}
    for key in keys:
        flags = [SIGNALLED] * (key in signalled) + [COMPLAINED] * (key in complained)
        doubts = _doubts(primary.scale, scores[key, "judge"], scores[key, "environment"], flagged=bool(flags))
        if not scores[key, "human"]:
            reasons[key] = [*doubts, *flags]

    rng = random.Random(seed)
    queues = [
        [key for key in reasons if why in reasons[key]]
        for why in (COMPLAINED, SUSPICIOUS, DOUBTFUL, SIGNALLED)
    ]
    for queue in queues:
        rng.shuffle(queue)
    suspects = [key for key in dict.fromkeys(chain(*zip_longest(*queues))) if key is not None]
    taken = suspects[: plan.size]
    # An item's place must not tell the reviewer why it was picked.
    rng.shuffle(taken)
    return Selection([Pick(key, 1, ", ".join(reasons[key])) for key in taken], len(suspects))


def _doubts(scale: Scale, judged: list[float], measured: list[float], *, flagged: bool) -> Iterator[str]:
    near = _NEAR * (scale.high - scale.low)
    failed = not all(map(scale.passes, measured))
    if any(scale.share(value) >= 1 - _NEAR for value in judged) and (flagged or failed):
        yield SUSPICIOUS
    split = len({scale.passes(value) for value in judged + measured}) > 1
    if split or any(abs(value - scale.pass_mark) <= near and scale.share(value) < 1 for value in judged):
        yield DOUBTFUL


def _signalled(ctx: Context, keys: list[int]) -> set[int]:
    query = select(RunTagRow.run_key).where(
        RunTagRow.project_key == ctx.project_key, RunTagRow.kind == "signal"
    )
    query = query.where(col(RunTagRow.name).in_(_TROUBLE))
    return {
        key
        for some in chunks(keys)
        for key in ctx.session.exec(query.where(col(RunTagRow.run_key).in_(some)))
    }
