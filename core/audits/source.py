"""Whose scores a figure uses: the environment's, else a trusted judge's, else people's."""

from collections.abc import Iterator, Sequence

from sqlalchemy import exists, func
from sqlmodel import col, select

from core.audits.ledger import Ledger, load_ledger
from core.audits.trust import checked_judges, is_trusted
from core.base.errors import InvalidError
from core.base.workspace import Context
from core.runs.units import Unit
from core.scoring.rubrics import current_rubrics, rubric_for
from core.scoring.series import Series, all_series
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

SOURCES = ("environment", "judge", "human")
_MOST_LOOKED_AT = 10_000


def choose_series(
    ctx: Context,
    dimension: str,
    *,
    versions: Sequence[str] = (),
    source: str | None = None,
    unit: Unit | None = None,
) -> Series | None:
    """The series that a figure uses.

    It is the first that has scored all of `versions`, else the first that has scored the most of them.

    Only naming the source "judge" can give a judge that is not trusted. Newer judges come first.
    """
    if source is not None and source not in SOURCES:
        raise InvalidError(f"A figure's source is one of {', '.join(SOURCES)}.")
    best, most = None, 0
    for series in _in_order_of_preference(ctx, dimension, source, unit):
        covered = sum(_has_scored(ctx, series, version) for version in versions)
        if covered == len(versions):
            return series
        if covered > most:
            best, most = series, covered
    return best


def caveat_on(ctx: Context, series: Series) -> str:
    """Why a plain mean of these scores may mislead. Empty if nothing says that it does."""
    dimension = series.dimension
    if series.source == "judge" and not is_trusted(ctx, series.judge, dimension):
        return (
            f"These scores are from {series}, which is not trusted on {dimension}. Do not act on them alone."
        )
    if series.source == "judge" and (rubrics := _rubrics_sharing(ctx, dimension)):
        return (
            f"The rubrics {' and '.join(rubrics)} each have a judge of their own on {dimension}. "
            f"This covers only the {series.unit}s that {series} scored."
        )
    if series.source == "human" and _sought_failures(load_ledger(ctx, dimension)):
        return (
            f"People scored some {series.unit}s because they looked wrong, so their plain average may be "
            "too low. The rate corrected by audits allows for that."
        )
    return ""


def _rubrics_sharing(ctx: Context, dimension: str) -> list[str]:
    """The rubrics in use that score the dimension, each on its own task types. Empty unless several do."""
    current = current_rubrics(ctx)
    task_types = {None, *(name for version in current.values() for name in version.rubric.task_types)}
    in_use = [version.rubric for name in task_types if (version := rubric_for(current, name))]
    names = {rubric.name for rubric in in_use if any(one.name == dimension for one in rubric.dimensions)}
    return sorted(names) if len(names) > 1 else []


def _sought_failures(ledger: Ledger) -> bool:
    """Whether a run has a label only because it was hand-picked, suspect or oversampled."""
    even = {key for key, draw in ledger.draws.items() if len(set(draw.chances.values())) == 1}
    uncounted = ledger.uncounted_runs()
    labels = [label for label in ledger.labels if label.step is None and label.run_id not in uncounted]
    fair = {label.run_id for label in labels if label.channel == "sent" or label.audit_key in even}
    return any(label.run_id not in fair for label in labels)


def _in_order_of_preference(
    ctx: Context, dimension: str, named: str | None, unit: Unit | None
) -> Iterator[Series]:
    """The dimension's series in order of preference.

    They come lazily, so that no judge's trust is worked out where the environment will do.
    """
    newest_first = all_series(ctx, dimension, unit=unit)[::-1]
    for source in [named] if named else SOURCES:
        offered = [series for series in newest_first if series.source == source]
        checked = checked_judges(ctx, dimension) if source == "judge" and offered else ()
        untrusted = []
        for series in offered:
            if source != "judge" or (series.judge in checked and is_trusted(ctx, series.judge, dimension)):
                yield series
            else:
                untrusted.append(series)
        if named:
            yield from untrusted


def _has_scored(ctx: Context, series: Series, version: str) -> bool:
    """Whether the series has scored a run of the version.

    Either side may have a million rows, so only a bounded number of each is read.
    """
    of_version = (col(RunRow.project_key) == ctx.project_key) & (col(RunRow.version) == version)
    in_series = col(ObservationRow.series_key) == series.key

    runs = select(RunRow.key).where(of_version).order_by(col(RunRow.started_at).desc())
    latest_runs = runs.limit(_MOST_LOOKED_AT).subquery()
    scored = exists().where(in_series, col(ObservationRow.run_key) == latest_runs.c.key)
    if ctx.session.exec(select(latest_runs.c.key).where(scored).limit(1)).first():
        return True

    first, last = (
        select(end(RunRow.started_at)).where(of_version).scalar_subquery() for end in (func.min, func.max)
    )
    meanwhile = select(ObservationRow.run_key).where(
        in_series, col(ObservationRow.started_at).between(first, last)
    )
    earliest = meanwhile.order_by(col(ObservationRow.started_at)).limit(_MOST_LOOKED_AT).subquery()
    its_version = select(RunRow.version).where(RunRow.key == earliest.c.run_key).scalar_subquery()
    return bool(ctx.session.exec(select(earliest.c.run_key).where(its_version == version).limit(1)).first())
