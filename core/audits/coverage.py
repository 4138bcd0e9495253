"""The runs that an estimate is about: all that its audits could have drawn, each once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, and_, case, cast, func, or_
from sqlmodel import col, select

from core.audits.memo import remembered
from core.audits.pooling import Frame
from core.base.workspace import Context
from core.runs.background import set_aside
from core.runs.units import has_joined, unit_name
from db.bulk import chunks
from db.tables.runs import RunRow

# Knuth's multiplicative hash spreads keys evenly, where every tenth key could be the same task each time.
_HASH_FACTOR, _HASH_RANGE = 2_654_435_761, 2**32
# Looking up a key costs as much as passing this many in an index.
_LOOK_UP_COST = 20
# Guessing keys pays where at least one in this many is of a covered run.
_SPARSEST = 8
_GUESSES_AT_ONCE = 1000


@dataclass(frozen=True)
class Coverage:
    runs: int
    keys: Sequence[int]  # Of them all, or of a sample.
    first: datetime | None
    last: datetime | None

    @property
    def sampled(self) -> bool:
        """Whether `keys` is only a sample. If so, the count and the dates are close rather than exact."""
        return len(self.keys) < self.runs


def covered_runs(ctx: Context, frames: Collection[Frame], version: str | None, most: int) -> Coverage:
    """The runs that the frames cover.

    Past `most` runs, a sample of about that many stands in. Without frames, the latest runs do.
    """
    wanted = [col(RunRow.project_key) == ctx.project_key]
    if version is not None:
        wanted.append(col(RunRow.version) == version)
    if not frames:
        return _coverage(_runs(ctx, wanted, most))

    def find() -> Coverage:
        pieces = [[*wanted, *_within(piece)] for piece in _disjoint(frames)]
        last_key = max(frame.last_run_key for frame in frames)
        return _by_guessing(ctx, pieces, last_key, most) or _by_scanning(ctx, pieces, most)

    return remembered(ctx, ("coverage", unit_name(ctx), frozenset(frames), version, most), None, find)


def _disjoint(frames: Collection[Frame]) -> Iterator[Frame]:
    """The same runs, in periods that do not overlap. Each is one stretch of the index by time."""
    cuts = sorted({at for frame in frames for at in (frame.since, frame.until) if at})
    for since, until in pairwise([None, *cuts, None]):
        spanning = [
            frame.last_run_key
            for frame in frames
            if (frame.since is None or (since and frame.since <= since))
            and (frame.until is None or (until and until <= frame.until))
        ]
        if spanning:
            yield Frame(since, until, max(spanning))


def _by_guessing(ctx: Context, pieces: list[list[Any]], last_key: int, most: int) -> Coverage | None:
    """The coverage, estimated by trying random keys, or None where a scan is quicker.

    Its cost does not grow with the runs.
    """
    if last_key < _LOOK_UP_COST * most:
        return None
    # Inside a CASE, the condition offers the planner no index but that of the keys.
    covered = case((or_(*(and_(*piece) for piece in pieces)), RunRow.counted()))
    query = select(RunRow.key, RunRow.started_at).where(covered)
    guesses = (np.random.default_rng(0).choice(last_key, most * _SPARSEST // 2, replace=False) + 1).tolist()
    found: list[tuple[int, datetime]] = []
    tried = 0
    for keys in chunks(guesses, min(most, _GUESSES_AT_ONCE)):
        found += ctx.session.exec(query.where(col(RunRow.key).in_(keys))).all()
        tried += len(keys)
        if len(found) * _SPARSEST < tried:
            return None
        if len(found) >= most:
            break
    return _coverage(found, last_key * len(found) // tried)


def _by_scanning(ctx: Context, pieces: list[list[Any]], most: int) -> Coverage:
    # This count reads only the index, so it still includes trial runs, background traces and the other unit.
    count = sum(ctx.session.exec(select(func.count()).where(*piece)).one() for piece in pieces)
    if count <= most:
        return _coverage([run for piece in pieces for run in _runs(ctx, piece, None)])
    chosen = cast(RunRow.key, BigInteger) * _HASH_FACTOR % _HASH_RANGE < _HASH_RANGE * most // count
    # Both queries read an index alone. The sample's rows lie far apart, and may have to come from the disk.
    query = select(RunRow.key, RunRow.started_at)
    sample = [run for piece in pieces for run in ctx.session.exec(query.where(chosen, *piece)).all()]
    of_trials = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.origin == "trial")
    aside = select(RunRow.key).where(set_aside(ctx))
    left_out = {key for others in (of_trials, aside) for key in ctx.session.exec(others.where(chosen))}
    if has_joined(ctx):
        other_unit = select(RunRow.key).where(~RunRow.in_unit())
        for keys in chunks(key for key, _ in sample):
            left_out.update(ctx.session.exec(other_unit.where(col(RunRow.key).in_(keys))))
    real = [(key, at) for key, at in sample if key not in left_out]
    return _coverage(real, round(count * len(real) / max(len(sample), 1)))


def _runs(ctx: Context, wanted: list[Any], most: int | None) -> Sequence[tuple[int, datetime]]:
    query = select(RunRow.key, RunRow.started_at).where(*wanted, RunRow.counted())
    return ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(most)).all()


def _coverage(runs: Sequence[tuple[int, datetime]], count: int = 0) -> Coverage:
    times = [at for _, at in runs]
    keys = sorted(key for key, _ in runs)
    return Coverage(max(count, len(keys)), keys, min(times, default=None), max(times, default=None))


def _within(frame: Frame) -> list[Any]:
    # Adding nothing to the key keeps the planner on the index by time.
    conditions = [col(RunRow.key) + 0 <= frame.last_run_key]
    if frame.since:
        conditions.append(col(RunRow.started_at) >= frame.since)
    if frame.until:
        conditions.append(col(RunRow.started_at) < frame.until)
    return conditions
