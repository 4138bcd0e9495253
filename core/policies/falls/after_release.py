"""Finding the release after which scores fell, even when later releases have followed it."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from core.base.workspace import Context
from core.policies import versions
from core.policies.falls.evidence import Rows, Scores, is_fall, kept
from core.policies.falls.store import Basis, Found
from core.policies.rollouts.plan import LEAST_RUNS
from core.policies.samples import latest_runs
from core.runs.store import last_key
from core.stats.contrast import contrast

_MOST_VERSIONS, _MOST_LOOKED_AT = 8, 200

Labels = tuple[str, ...]


def with_runs(ctx: Context, lineage: Sequence[str]) -> Labels:
    """The latest of these versions that have runs, oldest first."""
    connection, latest = ctx.session.connection(), reversed(lineage[-_MOST_LOOKED_AT:])
    used = (label for label in latest if connection.scalar(latest_runs(ctx, label, 1, "key")))
    return tuple(islice(used, _MOST_VERSIONS))[::-1]


def falls_between(scores: Scores, labels: Labels, level_from: datetime | None) -> Iterator[Found]:
    """The falls along a line of versions, oldest first. Runs before `level_from` are no baseline.

    The sharpest fall splits the line, and each part is searched again (binary segmentation).
    """
    labels = tuple(label for label in labels if _since(scores.last([label]), level_from))
    falls = []
    for place in range(1, len(labels)):
        for before, after in _groupings(scores, labels[:place], labels[place:]):
            a, b = _since(scores.last(before), level_from), kept(scores.first(after))
            if b and is_fall(scores.compare(a, b)):
                falls.append((_sharpness(scores, a, b), place, before, after, b))
    if not falls:
        return
    _, place, before, after, rows = max(falls, key=lambda fall: fall[0])
    yield from falls_between(scores, labels[:place], level_from)
    basis = Basis(
        series=scores.metric.series.key if scores.metric.series else None,
        before=before,
        after=after,
        until=rows[-1].started_at + timedelta(microseconds=1),
        level_from=rows[0].started_at,
        last_run_key=last_key(scores.ctx),
    )
    yield Found(after[0], rows[0].started_at, basis)
    yield from falls_between(scores, labels[place:], level_from)


def changes_reverted(ctx: Context, fall: Found) -> bool:
    """Whether the live version has none of the changes that came with the fall, or they were retired."""
    labels, live = fall.basis.neighbours, versions.live(ctx)
    if not (labels and live and all(versions.find(ctx, label) for label in labels)):
        return False
    suspects, still = versions.diff(ctx, *labels), versions.diff(ctx, labels[0], live.label)
    edited = {edit.id for edit in still.edits}
    swapped = {
        one.member.proposal_key for one in still.swaps if one.before or one.member.status == "approved"
    }
    carried = any(edit.id in edited for edit in suspects.edits)
    return bool(suspects) and not (
        carried or any(one.member.proposal_key in swapped for one in suspects.swaps)
    )


def _groupings(scores: Scores, earlier: Labels, later: Labels) -> list[tuple[Labels, Labels]]:
    """The two neighbouring versions alone, and pooled with the next ones, since each may have few runs."""
    back = next(
        (n for n in range(1, len(earlier)) if len(scores.last(earlier[-n:])) >= LEAST_RUNS), len(earlier)
    )
    ahead = len(later) if len(scores.first(later[:1])) < len(scores.first(later)) else 1
    return [*dict.fromkeys([(earlier[-1:], later[:1]), (earlier[-back:], later[:ahead])])]


def _since(rows: Rows, start: datetime | None) -> Rows:
    return [row for row in kept(rows) if start is None or row.started_at >= start]


def _sharpness(scores: Scores, a: Rows, b: Rows) -> float:
    """The squared difference in standard errors."""
    found = contrast(*([row.score for row in side] for side in (a, b)), bounds=scores.metric.bounds)
    return found.gain**2 / found.variance
