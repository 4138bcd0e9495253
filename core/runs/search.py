"""Finding runs, newest first, at a cost that does not grow with the number stored."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Select, tuple_
from sqlalchemy import select as select_columns
from sqlmodel import col, func, select

from core.base.errors import InvalidError
from core.base.text import space_out_cjk
from core.base.workspace import Context
from core.runs.bodies import get_row
from core.runs.norms import RELATIVE_SIGNALS, Norms
from core.runs.signals import SIGNALS
from db import fulltext
from db.tables.runs import RunRow, RunTagRow

# Up to this many matches are fetched by key and sorted. More are met soon enough by walking back in time.
FEW = 10_000
# How many runs one walk checks before it stops and says where.
WINDOW = 20_000
_MOST_VALUES = 500
_MOST_PHRASES = 12
_PHRASE = re.compile(r'["“]([^"”]+)["”]|(\S+)')
_FACETS = ("version", "task_type")


@dataclass(frozen=True)
class RunFilter:
    text: str = ""
    version: str | None = None
    task_type: str | None = None
    tool: str | None = None
    signal: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Found:
    """The ids of matching runs, newest first."""

    ids: list[str]
    # The last run that was checked, if older ones were left unchecked.
    stopped_at: str | None


def find_runs(
    ctx: Context,
    wanted: RunFilter,
    norms: Norms,
    *,
    limit: int,
    before: str | None = None,
    among: Sequence[Select[int]] = (),
    checks: Sequence[Any] = (),
) -> Found:
    """`before` is a run's id. Each of `among` selects run keys, and each of `checks` tests a run's row."""
    scope = _scope(ctx, wanted, before)
    checks = [*checks, norms.condition(wanted.signal)] if wanted.signal in RELATIVE_SIGNALS else [*checks]
    in_project = RunRow.project_key == ctx.project_key
    newest_first = (col(RunRow.started_at).desc(), col(RunRow.key).desc())
    sets = [(_capped_size(ctx, keys), keys) for keys in [*among, *_sets(ctx, wanted)]]
    few = [col(RunRow.key).in_(keys) for size, keys in sets if size <= FEW]
    checks += [
        keys.where(keys.selected_columns[0] == RunRow.key).exists() for size, keys in sets if size > FEW
    ]
    edge = None
    if few:
        # Adding zero hides the indexes by time, which would be walked to the end just to save a sort.
        in_project = RunRow.project_key + 0 == ctx.project_key
    elif checks:
        walk = select(RunRow).where(in_project, *scope).order_by(*newest_first)
        if edge := ctx.session.exec(walk.offset(WINDOW - 1).limit(1)).first():
            scope.append(_position() >= _position_of(edge))
    query = select(RunRow.id).where(in_project, *scope, *few, *checks).order_by(*newest_first)
    ids = list(ctx.session.exec(query.limit(limit)))
    return Found(ids, ids[-1] if len(ids) == limit else edge and edge.id)


def phrases(text: str) -> list[str]:
    """Words, and phrases in quotes. Punctuation alone is not indexed, so it asks for nothing."""
    found = [quoted or word for quoted, word in _PHRASE.findall(text.replace("\0", " "))]
    found = [phrase for phrase in found if any(map(str.isalnum, phrase))]
    if len(found) > _MOST_PHRASES:
        raise InvalidError(f'Search for at most {_MOST_PHRASES} words, or put a sentence in "quotes".')
    return found


def tagged_signals(ctx: Context, run_keys: Sequence[int]) -> defaultdict[int, list[str]]:
    query = select(RunTagRow.run_key, RunTagRow.name).where(*_tags(ctx, "signal"))
    query = query.where(col(RunTagRow.name).in_(SIGNALS), col(RunTagRow.run_key).in_(run_keys))
    names = defaultdict(list)
    for key, name in ctx.session.exec(query):
        names[key].append(name)
    return names


def same_task(ctx: Context, row: RunRow, limit: int = 30) -> list[RunRow]:
    """The latest other runs of this run's task. Task ids may repeat across task types."""
    if row.task_id is None:
        return []
    query = select(RunRow).where(RunRow.project_key == ctx.project_key, RunRow.task_id == row.task_id)
    latest = ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(10 * limit))
    return [other for other in latest if other.key != row.key and other.task_type == row.task_type][:limit]


def facet_values(ctx: Context, column: Literal["version", "task_type"]) -> list[str]:
    """The distinct values, in order; at most the first 500."""
    return _distinct(ctx, getattr(RunRow, column), RunRow.project_key == ctx.project_key)


def tool_names(ctx: Context) -> list[str]:
    return _distinct(ctx, col(RunTagRow.name), *_tags(ctx, "tool"))


def _distinct(ctx: Context, column: Any, *scope: Any) -> list[str]:
    """Hops along an index from each value to the next, where DISTINCT would read every entry."""
    least = select(func.min(column)).where(*scope, column.is_not(None))
    hops = select(least.where(column > "").scalar_subquery().label("value")).cte(recursive=True)
    following = least.where(column > hops.c.value).correlate(hops).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.value.is_not(None)))
    return list(ctx.session.exec(select(hops.c.value).where(hops.c.value.is_not(None)).limit(_MOST_VALUES)))


def _scope(ctx: Context, wanted: RunFilter, before: str | None) -> list[Any]:
    """The conditions that an index answers in order of time."""
    scope = [getattr(RunRow, name) == value for name in _FACETS if (value := getattr(wanted, name))]
    if wanted.since:
        scope.append(RunRow.started_at >= wanted.since)
    if wanted.until:
        scope.append(RunRow.started_at < wanted.until)
    if before:
        scope.append(_position() < _position_of(get_row(ctx, before)))
    return scope


def _position() -> Any:
    return tuple_(col(RunRow.started_at), col(RunRow.key))


def _position_of(row: RunRow) -> tuple[datetime, int]:
    return row.started_at, row.key


def _sets(ctx: Context, wanted: RunFilter) -> list[Select[int]]:
    if wanted.signal and wanted.signal not in SIGNALS:
        raise InvalidError(f"There is no signal named {wanted.signal}.")
    sets = []
    if wanted.tool:
        sets.append(_tagged(ctx, "tool", wanted.tool))
    if wanted.signal and wanted.signal not in RELATIVE_SIGNALS:
        sets.append(_tagged(ctx, "signal", wanted.signal))
    if words := phrases(wanted.text):
        sets.append(fulltext.matching([*map(space_out_cjk, words)]))
    return sets


def _tags(ctx: Context, kind: str) -> list[Any]:
    return [RunTagRow.project_key == ctx.project_key, RunTagRow.kind == kind]


def _tagged(ctx: Context, kind: str, name: str) -> Select[int]:
    return select_columns(col(RunTagRow.run_key)).where(*_tags(ctx, kind), col(RunTagRow.name) == name)


def _capped_size(ctx: Context, keys: Select[int]) -> int:
    return ctx.session.exec(select(func.count()).select_from(keys.limit(FEW + 1).subquery())).one()
