"""Finding runs, newest first, at a cost that does not grow with the number stored."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Select, false, literal_column, tuple_, union_all
from sqlalchemy import select as select_columns
from sqlalchemy.orm import aliased
from sqlmodel import col, func, select

from core.base.errors import InvalidError
from core.base.text import space_out_cjk
from core.base.workspace import Context
from core.runs.background import set_aside
from core.runs.bodies import get_row
from core.runs.concealment import concealed
from core.runs.norms import RELATIVE_SIGNALS, Norms
from core.runs.signals import SIGNALS
from core.runs.store import in_any_cohort
from core.runs.units import Unit, of_unit
from db import fulltext
from db.json_objects import has_member
from db.tables.runs import RunRow, RunTagRow

# Up to this many matches are fetched by key and sorted. More are met soon enough by walking back in time.
FEW = 10_000
# How many runs one walk checks before it stops and says where.
WINDOW = 20_000
_STRETCH = 100_000
_MOST_VALUES = 500
_MOST_PHRASES = 12
_MOST_OF_A_TASK = 30
_EQUALS = re.compile(r"\s*[=＝]\s*")
_PHRASE = re.compile(r'["“]([^"”]+)["”]|(\S+)')

# Whether the runs of trials are listed beside the agent's real traffic.
Trials = Literal["exclude", "include", "only"]


@dataclass(frozen=True)
class RunFilter:
    text: str = ""
    version: str | None = None
    task_type: str | None = None
    tool: str | None = None
    signal: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    # The background traces that are set aside, in place of the runs.
    background: bool = False
    unit: Unit = "run"
    feedback: str | None = None
    user: str | None = None
    tenant: str | None = None
    model: str | None = None
    # A feature's name, or "name=value".
    feature: str | None = None
    # The number of a group of failures.
    cause: int | None = None
    trials: Trials = "include"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str):
                object.__setattr__(self, name, value.replace("\0", " ").strip())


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
    skip: Collection[str] = (),
) -> Found:
    """Find the runs that match the filter, newest first.

    `before` is a run's id, and `skip` has those to leave out. Each of `among` selects run keys, and each
    of `checks` tests a run's row. Feedback and the cause are for the caller to apply in this way.
    """
    checks = [*checks, *_checks(ctx, wanted, norms)]
    words = _holding(ctx, wanted.text)
    few, many_words = [], None
    for keys in [*among, *_sets(ctx, wanted), *([] if words is None else [words])]:
        if _are_few(ctx, keys):
            few.append(col(RunRow.key).in_(keys))
        elif keys is words:
            many_words = keys
        else:
            checks.append(keys.where(keys.selected_columns[0] == RunRow.key).exists())
    # Adding zero hides the indexes by time, which would be walked to the end just to save a sort.
    project = RunRow.project_key + 0 if few else RunRow.project_key
    scope = [project == ctx.project_key, *_scope(ctx, wanted, before), *few, ~concealed(ctx)]
    edge = None
    if not few and (checks or many_words is not None):
        walk = select(RunRow).where(*scope).order_by(*_newest_first())
        if edge := ctx.session.exec(walk.offset(WINDOW - 1).limit(1)).first():
            scope.append(_position() >= _position_of(edge))
    if many_words is not None:
        checks.append(_within(ctx, many_words, scope))
    found = select(RunRow.id).where(*scope, *checks)
    matches = ctx.session.exec(found.order_by(*_newest_first()).limit(limit + len(skip)))
    ids = [run_id for run_id in matches if run_id not in skip][:limit]
    return Found(ids, ids[-1] if len(ids) == limit else edge.id if edge else None)


def phrases(text: str) -> list[str]:
    """A search's words, and its phrases in quotes.

    Punctuation alone is not indexed, so it asks for nothing.
    """
    found = [quoted or word for quoted, word in _PHRASE.findall(text.replace("\0", " "))]
    found = [phrase for phrase in found if any(map(str.isalnum, phrase))]
    if len(found) > _MOST_PHRASES:
        raise InvalidError(f'Search for at most {_MOST_PHRASES} words, or put a sentence in "quotes".')
    return found


def tagged_signals(ctx: Context, run_keys: Sequence[int]) -> defaultdict[int, list[str]]:
    query = select(RunTagRow.run_key, RunTagRow.name).where(*_tags(ctx, "signal"))
    query = query.where(col(RunTagRow.name).in_(SIGNALS), col(RunTagRow.run_key).in_(run_keys))
    names = defaultdict(list)
    for key, name in ctx.session.exec(query.order_by(col(RunTagRow.name))):
        names[key].append(name)
    return names


def same_task(ctx: Context, row: RunRow) -> list[RunRow]:
    """The latest other runs of this run's task. Task ids may repeat across task types."""
    if row.task_id is None:
        return []
    query = select(RunRow).where(RunRow.project_key == ctx.project_key, RunRow.task_id == row.task_id)
    query = query.where(
        in_any_cohort(ctx), ~concealed(ctx), RunRow.sent() if row.turns is None else ~RunRow.sent()
    )
    query = query.order_by(col(RunRow.cohort).desc(), col(RunRow.started_at).desc())
    arrived_last = ctx.session.exec(query.limit(10 * _MOST_OF_A_TASK))
    latest = sorted(arrived_last, key=_position_of, reverse=True)
    return [one for one in latest if one.key != row.key and one.task_type == row.task_type][:_MOST_OF_A_TASK]


def facet_values(ctx: Context, column: Literal["version", "task_type"]) -> list[str]:
    """The distinct values, in order; at most the first 500."""
    return _distinct(ctx, getattr(RunRow, column), RunRow.project_key == ctx.project_key)


def tool_names(ctx: Context) -> list[str]:
    return _distinct(ctx, col(RunTagRow.name), *_tags(ctx, "tool"))


def _distinct(ctx: Context, column: Any, *scope: Any) -> list[str]:
    """A column's distinct values, in order.

    It steps along an index from each value to the next, where DISTINCT would read every entry.
    """
    least = select(func.min(column)).where(*scope, column.is_not(None))
    hops = select(least.where(column > "").scalar_subquery().label("value")).cte(recursive=True)
    following = least.where(column > hops.c.value).correlate(hops).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.value.is_not(None)))
    return list(ctx.session.exec(select(hops.c.value).where(hops.c.value.is_not(None)).limit(_MOST_VALUES)))


def _scope(ctx: Context, wanted: RunFilter, before: str | None) -> list[Any]:
    """The conditions that an index answers in order of time."""
    scope: list[Any] = [set_aside(ctx) if wanted.background else RunRow.in_sight(), of_unit(wanted.unit)]
    if wanted.version or wanted.task_type:
        scope.append(
            RunRow.version == wanted.version if wanted.version else RunRow.task_type == wanted.task_type
        )
    if wanted.trials == "exclude":
        scope.append(RunRow.origin != "trial")
    if wanted.since:
        scope.append(RunRow.started_at >= wanted.since)
    if wanted.until:
        scope.append(RunRow.started_at < wanted.until)
    if before:
        scope.append(_position() < _position_of(get_row(ctx, before)))
    return scope


def _newest_first() -> list[Any]:
    return [col(RunRow.started_at).desc(), col(RunRow.key).desc()]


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
    other = aliased(RunRow)
    keys = select_columns(col(other.key)).where(col(other.project_key) == ctx.project_key)
    if wanted.version and wanted.task_type:
        sets.append(keys.where(col(other.task_type) == wanted.task_type))
    if wanted.user:
        sets.append(keys.where(in_any_cohort(ctx, other), col(other.user) == wanted.user))
    if wanted.trials == "only":
        # Spelled as in the index's definition.
        sets.append(keys.where(col(other.origin) == literal_column("'trial'")))
    return sets


def _checks(ctx: Context, wanted: RunFilter, norms: Norms) -> list[Any]:
    """The conditions that no index answers."""
    checks = [norms.condition(wanted.signal)] if wanted.signal in RELATIVE_SIGNALS else []
    if wanted.tenant:
        checks.append(RunRow.tenant == wanted.tenant)
    if wanted.model:
        checks.append(RunRow.model == wanted.model)
    if wanted.feature:
        name, *value = _EQUALS.split(wanted.feature, maxsplit=1)
        checks.append(has_member(ctx.session, RunRow.features, name, value[0] if value else None))
    return checks


def _holding(ctx: Context, text: str) -> Select[int] | None:
    words = phrases(text)
    return fulltext.matching(ctx.session, [*map(space_out_cjk, words)]) if words else None


def _within(ctx: Context, matches: Select[int], scope: list[Any]) -> Any:
    """The condition that a run in scope is among the text matches.

    The text index is slow to answer for one run at a time, so it is asked for stretches of keys.
    """
    key = col(RunRow.key)
    stretches = ctx.session.exec(select(func.min(key), func.max(key)).where(*scope).group_by(key // _STRETCH))
    parts = [matches.where(matches.selected_columns[0].between(*ends)) for ends in stretches]
    return (key + 0).in_(union_all(*parts)) if parts else false()


def _tags(ctx: Context, kind: str) -> list[Any]:
    return [RunTagRow.project_key == ctx.project_key, RunTagRow.kind == kind]


def _tagged(ctx: Context, kind: str, name: str) -> Select[int]:
    return select_columns(col(RunTagRow.run_key)).where(*_tags(ctx, kind), col(RunTagRow.name) == name)


def _are_few(ctx: Context, keys: Select[int]) -> bool:
    return ctx.session.connection().execute(keys.offset(FEW).limit(1)).first() is None
