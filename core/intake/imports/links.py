"""Which import stored, extended or labelled which run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, and_
from sqlmodel import col, func, select, update

from core.base.workspace import Context
from core.runs.bodies import to_json
from core.runs.store import Stored
from core.scoring.scales import PASS_FAIL, SUCCESS, scale_of
from db.bulk import chunks, insert_rows
from db.tables.imports import ImportedRunRow
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow

_ROLES = ("stored", "extended", "labelled", "held")
_UNSET = dict.fromkeys(("content", "version", "earlier_version", "held_id")) | {"extended_live": False}


def of_import(key: int, *roles: str) -> ColumnElement[bool]:
    return and_(col(ImportedRunRow.import_key) == key, col(ImportedRunRow.role).in_(roles or _ROLES))


def add_links(ctx: Context, key: int, links: Iterable[dict[str, Any]]) -> None:
    insert_rows(ctx.session, ImportedRunRow, [_UNSET | {"import_key": key} | link for link in links])


def links_to(ctx: Context, key: int, run_keys: Iterable[int]) -> dict[int, ImportedRunRow]:
    query = select(ImportedRunRow).where(ImportedRunRow.import_key == key)
    return {
        link.run_key: link
        for keys in chunks(run_keys)
        for link in ctx.session.exec(query.where(col(ImportedRunRow.run_key).in_(keys)))
    }


def note_imported(ctx: Context, changed: Sequence[Stored], *, key: int, contents: Mapping[str, str]) -> None:
    """Link an import to the runs that a batch of it wrote. `contents` are of those without an id, by id."""
    known, new = links_to(ctx, key, (one.key for one in changed if one.before)), []
    for one in changed:
        link: dict[str, Any] = {
            "run_key": one.key,
            "role": "stored",
            "content": contents.get(str(one.run.id)),
        }
        if before := one.before:
            only_label = to_json(one.run.model_copy(update={"version": before.version})) == to_json(before)
            link |= {"role": "labelled" if only_label else "extended", "content": None}
            if one.run.version != before.version:
                link |= {"version": one.run.version, "earlier_version": before.version}
        if one.key not in known:
            new.append(link)
        elif known[one.key].role == "labelled":
            known[one.key].role = link["role"]
    add_links(ctx, key, new)


def note_live_extensions(ctx: Context, changed: Sequence[Stored]) -> None:
    for keys in chunks(one.key for one in changed if one.before):
        extended = update(ImportedRunRow).where(col(ImportedRunRow.run_key).in_(keys))
        ctx.session.exec(
            extended.values(extended_live=True), execution_options={"synchronize_session": False}
        )


def count_roles(ctx: Context, key: int) -> dict[str, int]:
    query = select(ImportedRunRow.role, func.count()).where(of_import(key)).group_by(ImportedRunRow.role)
    found = dict(ctx.session.exec(query).all())
    return {"new_runs" if role == "stored" else role: found.get(role, 0) for role in _ROLES}


def count_outcomes(ctx: Context, key: int) -> dict[str, int]:
    """How many runs the import says passed or failed, and how many of its new runs have no outcome."""
    outcomes = (
        ScoreRow.import_key == key,
        # Adding nothing keeps the planner on the import's own scores.
        ScoreRow.source + "" == "environment",
        ScoreRow.dimension == SUCCESS,
        col(ScoreRow.step).is_(None),
    )
    last = select(func.max(ScoreRow.key)).where(*outcomes).group_by(ScoreRow.run_id)
    values = select(ScoreRow.value, func.count()).where(col(ScoreRow.key).in_(last))
    scale, passed = scale_of(ctx, SUCCESS), Counter[bool]()
    for value, count in ctx.session.exec(values.group_by(col(ScoreRow.value))):
        passed[(scale if scale.spans(value) else PASS_FAIL).passes(value)] += count
    new = select(RunRow.id).join(ImportedRunRow, col(ImportedRunRow.run_key) == RunRow.key)
    without = new.where(of_import(key, "stored"), RunRow.in_sight()).except_(
        select(ScoreRow.run_id).where(*outcomes)
    )
    unknown = ctx.session.exec(select(func.count()).select_from(without.subquery())).one()
    return {"passed": passed[True], "failed": passed[False], "without_outcome": unknown}
