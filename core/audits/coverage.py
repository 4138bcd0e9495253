"""The runs that an estimate is about: all that its audits could have drawn, each once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, and_, cast, func, or_
from sqlmodel import col, select

from core.audits.memo import remembered
from core.audits.pooling import Frame
from core.base.workspace import Context
from db.tables.runs import RunRow

# Knuth's multiplicative hash spreads keys evenly, where every tenth key could be the same task each time.
_HASH_FACTOR, _HASH_RANGE = 2_654_435_761, 2**32


@dataclass(frozen=True)
class Coverage:
    runs: int
    keys: Sequence[int]  # Of them all, or of a sample.
    first: datetime | None
    last: datetime | None

    @property
    def sampled(self) -> bool:
        """If so, the count and the dates are close rather than exact."""
        return len(self.keys) < self.runs


def covered_runs(ctx: Context, frames: Collection[Frame], version: str | None, most: int | None) -> Coverage:
    """Past `most` runs, a sample of about that many stands in. Without frames, the latest runs do."""
    wanted = [col(RunRow.project_key) == ctx.project_key]
    if version is not None:
        wanted.append(col(RunRow.version) == version)
    if not frames:
        return _coverage(_runs(ctx, wanted, most))
    starts, ends = [frame.since for frame in frames], [frame.until for frame in frames]
    # One range around them all lets the index be walked once, in order.
    hull = Frame(
        min(filter(None, starts)) if all(starts) else None,
        max(filter(None, ends)) if all(ends) else None,
        max(frame.last_run_key for frame in frames),
    )
    wanted += [_within(hull), or_(*map(_within, set(frames)))]
    return remembered(
        ctx, ("coverage", frozenset(frames), version, most), None, lambda: _find(ctx, wanted, most)
    )


def _find(ctx: Context, wanted: list[Any], most: int | None) -> Coverage:
    # This count reads only the index, so it still includes trial runs.
    count = ctx.session.exec(select(func.count()).select_from(RunRow).where(*wanted)).one()
    if most is None or count <= most:
        return _coverage(_runs(ctx, wanted, None))
    chosen = cast(RunRow.key, BigInteger) * _HASH_FACTOR % _HASH_RANGE < _HASH_RANGE * most // count
    query = select(RunRow.key, RunRow.started_at, RunRow.origin).where(*wanted, chosen)
    sample = ctx.session.exec(query).all()
    real = [(key, at) for key, at, origin in sample if origin != "trial"]
    return _coverage(real, round(count * len(real) / max(len(sample), 1)))


def _runs(ctx: Context, wanted: list[Any], most: int | None) -> Sequence[tuple[int, datetime]]:
    query = select(RunRow.key, RunRow.started_at).where(*wanted, RunRow.origin != "trial")
    return ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(most)).all()


def _coverage(runs: Sequence[tuple[int, datetime]], count: int = 0) -> Coverage:
    times = [at for _, at in runs]
    keys = sorted(key for key, _ in runs)
    return Coverage(max(count, len(keys)), keys, min(times, default=None), max(times, default=None))


def _within(frame: Frame) -> Any:
    # Adding nothing to the key keeps the planner on the index by time.
    conditions = [col(RunRow.key) + 0 <= frame.last_run_key]
    if frame.since:
        conditions.append(col(RunRow.started_at) >= frame.since)
    if frame.until:
        conditions.append(col(RunRow.started_at) < frame.until)
    return and_(*conditions)
