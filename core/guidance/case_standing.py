"""How far a past case is to be relied on, and striking one off."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from sqlmodel import col, select

from core.base import history
from core.base.errors import InvalidError
from core.base.workspace import Context
from core.runs.bodies import get_row
from core.runs.reasons import checked_reason
from db.bulk import chunks
from db.tables.guidance import PastCaseRow

# Where a case starts, and how many runs it takes to count as much as that start.
_START, _START_WORTH = 0.7, 10


def case_confidence(known: PastCaseRow | None, age: timedelta, days: int) -> float:
    """How far a past case is to be relied on, from 0 to 1.

    It follows the runs that were given the case, falls to half with age, and is 0 once that is over.
    """
    spent = max(age / timedelta(days), 0)
    if spent > 1 or (known and known.struck):
        return 0
    passed, followers = (known.passed, known.followers) if known else (0, 0)
    return (_START * _START_WORTH + passed) / (_START_WORTH + followers) * (1 - spent / 2)


def known_cases(ctx: Context, run_keys: Iterable[int]) -> dict[int, PastCaseRow]:
    query = select(PastCaseRow).where(PastCaseRow.project_key == ctx.project_key)
    return {
        row.run_key: row
        for keys in chunks(run_keys)
        for row in ctx.session.exec(query.where(col(PastCaseRow.run_key).in_(keys)))
    }


def strike_off(ctx: Context, run_ids: Sequence[str], reason: str) -> None:
    """Stop giving these runs as past cases, at once and in every version. The runs and their scores stay."""
    _mark(ctx, run_ids, reason, struck=True)


def put_back(ctx: Context, run_ids: Sequence[str], reason: str = "") -> None:
    _mark(ctx, run_ids, reason, struck=False)


def _mark(ctx: Context, run_ids: Sequence[str], reason: str, *, struck: bool) -> None:
    if not run_ids:
        raise InvalidError("Choose at least one run first.")
    action, reason = "struck off" if struck else "put back", checked_reason(ctx, reason, required=struck)
    for run_id in run_ids:
        key = get_row(ctx, run_id).key
        row = known_cases(ctx, [key]).get(key) or PastCaseRow(project_key=ctx.project_key, run_key=key)
        if row.struck != struck:
            row.struck = struck
            ctx.session.add(row)
            summary = f"{action.capitalize()} run {run_id} as a past case"
            history.record(ctx, "past case", run_id, action, summary, reason=reason)
