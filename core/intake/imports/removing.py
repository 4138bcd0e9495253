"""Removing what an import stored, in short writes. With `forget`, it is all that ever deletes a score."""

from collections.abc import Collection, Mapping, Sequence

from sqlmodel import col, delete, func, select, tuple_, update

from core.base.workspace import Context
from core.intake.imports.dependents import conversations_of, refuse_if_needed
from core.intake.imports.identical import relabel
from core.intake.imports.links import of_import
from core.intake.imports.records import still, sum_up
from core.intake.joined_rows import join_turns
from core.llm import cache
from core.runs.arrivals import note_rewrite
from core.runs.bodies import load_runs
from core.runs.indexing import unindex_runs
from core.runs.turns import conversations_of as wholes_by_turn
from core.runs.units import unit_name
from core.scoring.guessing import ESTABLISHED_FROM
from core.scoring.lookup import index_keys
from core.scoring.rescaling import guess_again, on_dimension, recount
from core.scoring.scales import SUCCESS, dimension_of, dimension_rows
from core.scoring.series import refresh_observations
from db.tables.diagnosis import DiagnosisRow
from db.tables.guidance import CaseUseRow, ExposureRow, PastCaseRow
from db.tables.imports import ImportedRunRow, ImportNoteRow, ImportRow
from db.tables.judging import SettlingRow
from db.tables.mining import FailureGroupRow, GroupRunRow, MiningRow
from db.tables.runs import RunBodyRow, RunRow
from db.tables.scoring import AHEAD_OF_RUN, ObservationRow, ScoreRow, SeriesRow

_RUNS_IN_A_WRITE, _SCORES_IN_A_WRITE = 250, 2000
_BY_RUN_KEY = (ObservationRow, ExposureRow, CaseUseRow, GroupRunRow, RunBodyRow)


def remove_some(ctx: Context, key: int) -> bool:
    """Undo the next part of an import that is being taken back. False once nothing is left."""
    row = still(ctx, key, "taking back")
    if links := _links(ctx, key, "stored"):
        # Work may have come to rest on them since the person asked.
        refuse_if_needed(ctx, row, keys := [link.run_key for link in links])
        erased = _keep_erased(ctx, links)
        if others := [one for one in keys if one not in erased]:
            _remove_runs(ctx, others)
    elif links := _links(ctx, key, "extended", "labelled", "held"):
        _restore(ctx, key, links)
    elif not _remove_scores(ctx, key):
        ctx.session.exec(delete(ImportNoteRow).where(col(ImportNoteRow.import_key) == key))
        _restore_scales(ctx, row.before.get("guessed", ()))
        ctx.session.exec(delete(DiagnosisRow).where(col(DiagnosisRow.project_key) == ctx.project_key))
        ctx.session.exec(
            update(MiningRow).where(col(MiningRow.project_key) == ctx.project_key).values(digest="")
        )
        row.counts = row.counts | {"held": 0}
        return False
    return True


def note_guessed_scales(ctx: Context, row: ImportRow) -> None:
    """Note which scales were guessed from the import's scores, while those are still there."""
    firsts = select(ScoreRow.dimension, func.min(ScoreRow.key)).where(ScoreRow.import_key == row.key)
    guessed = {*row.before.get("guessed", ())}
    for name, first in ctx.session.exec(firsts.group_by(ScoreRow.dimension)).all():
        earlier = select(ScoreRow.key).where(on_dimension(ctx, name), ScoreRow.key < first)
        if len(ctx.session.exec(earlier.limit(ESTABLISHED_FROM)).all()) < ESTABLISHED_FROM:
            guessed.add(name)
    row.before = row.before | {"guessed": sorted(guessed)}


def _links(ctx: Context, key: int, *roles: str) -> Sequence[ImportedRunRow]:
    query = select(ImportedRunRow).where(of_import(key, *roles)).order_by(col(ImportedRunRow.run_key))
    return ctx.session.exec(query.limit(_RUNS_IN_A_WRITE)).all()


def _keep_erased(ctx: Context, links: Sequence[ImportedRunRow]) -> set[int]:
    """Leave a forgotten customer's empty runs, by which the file's content is refused if it comes again."""
    by_run = {link.run_key: link for link in links}
    erased = set(ctx.session.exec(select(RunRow.key).where(col(RunRow.key).in_(by_run), RunRow.erased)))
    for key in erased:
        by_run[key].role = "erased"
    relabel(ctx, dict.fromkeys(erased))
    return erased


def _remove_runs(ctx: Context, keys: list[int]) -> None:
    """Delete these runs. A conversation goes with its last turn, and is joined anew until then."""
    joined = select(RunRow.conversation_id, RunRow.key).where(
        col(RunRow.key).in_(conversations_of(ctx, keys))
    )
    wholes = {str(name): key for name, key in ctx.session.exec(joined)}
    _delete(ctx, keys)
    turns = RunRow.project_key == ctx.project_key, col(RunRow.conversation_id).in_(wholes), RunRow.sent()
    going_on = {
        str(name) for name in ctx.session.exec(select(RunRow.conversation_id).where(*turns).distinct())
    }
    if ended := [key for name, key in wholes.items() if name not in going_on]:
        _delete(ctx, ended)
    if kept := [wholes[name] for name in going_on]:
        _unobserve(ctx, kept)
        join_turns(ctx, sorted(going_on))
        if unit_name(ctx) == "run":
            ctx.session.exec(update(RunRow).where(col(RunRow.key).in_(kept)).values(other_unit=True))


def _delete(ctx: Context, keys: list[int]) -> None:
    runs = load_runs(ctx, keys, as_stored=True)
    unindex_runs(ctx, runs)
    cache.forget_runs(ctx, (str(run.id) for run in runs.values()))
    _leave_groups(ctx, keys)
    holding = select(ImportRow).join(ImportedRunRow, col(ImportedRunRow.import_key) == ImportRow.key)
    holding = holding.where(col(ImportedRunRow.run_key).in_(keys), ImportedRunRow.role == "held")
    holders = {row.key: row for row in ctx.session.exec(holding)}
    for table in (*_BY_RUN_KEY, ImportedRunRow):
        ctx.session.exec(delete(table).where(col(table.run_key).in_(keys)))
    for own in (PastCaseRow, SettlingRow):
        ctx.session.exec(
            delete(own).where(col(own.project_key) == ctx.project_key, col(own.run_key).in_(keys))
        )
    filed = col(ScoreRow.project_key) == ctx.project_key, col(ScoreRow.filed_under).in_(keys)
    ctx.session.exec(delete(ScoreRow).where(*filed))
    ctx.session.exec(delete(RunRow).where(col(RunRow.key).in_(keys)))
    note_rewrite(ctx, max(keys))
    for row in holders.values():
        sum_up(ctx, row)


def _leave_groups(ctx: Context, keys: list[int]) -> None:
    counting = col(GroupRunRow.run_key).in_(keys), col(GroupRunRow.current), GroupRunRow.left_out == ""
    leaving = (
        select(GroupRunRow.group_key, func.count()).where(*counting).group_by(col(GroupRunRow.group_key))
    )
    for group_key, count in ctx.session.exec(leaving).all():
        group = ctx.session.get_one(FailureGroupRow, group_key)
        group.runs = max(group.runs - count, 0)


def _restore(ctx: Context, key: int, links: Sequence[ImportedRunRow]) -> None:
    """Give earlier runs their labels back. The steps and outcomes that were added to them stay."""
    keys = [link.run_key for link in links]
    labels = dict(ctx.session.exec(select(RunRow.key, RunRow.version).where(col(RunRow.key).in_(keys))).all())
    given = [link for link in links if link.role != "held" and link.version]
    relabel(ctx, {one.run_key: one.earlier_version for one in given if labels[one.run_key] == one.version})
    _hand_on_labels(ctx, key, {one.run_key: one for one in given})
    # The labelled form must no longer pass for the one that is stored, or sending it again would do nothing.
    relabelled = col(RunRow.key).in_([link.run_key for link in given])
    ctx.session.exec(update(RunRow).where(relabelled).values(digest=col(RunRow.digest) + "-"))
    extended = load_runs(ctx, (link.run_key for link in links if link.role == "extended"))
    stored_by = select(ImportedRunRow.import_key).where(
        ImportedRunRow.run_key == ScoreRow.filed_under, ImportedRunRow.role == "stored"
    )
    given_outcomes = [(run_key, run.outcome) for run_key, run in extended.items() if run.outcome is not None]
    outcomes = update(ScoreRow).where(
        col(ScoreRow.import_key) == key,
        col(ScoreRow.project_key) == ctx.project_key,
        col(ScoreRow.filed_under).in_(extended),
        tuple_(col(ScoreRow.filed_under), col(ScoreRow.value)).in_(given_outcomes),
        col(ScoreRow.step).is_(None),
        col(ScoreRow.source) == "environment",
        col(ScoreRow.dimension) == SUCCESS,
        col(ScoreRow.rater) == "",
    )
    ctx.session.exec(outcomes.values(import_key=stored_by.scalar_subquery()))
    ctx.session.exec(delete(ImportedRunRow).where(of_import(key), col(ImportedRunRow.run_key).in_(keys)))


def _hand_on_labels(ctx: Context, key: int, given: Mapping[int, ImportedRunRow]) -> None:
    """An import that has replaced one of these labels must not bring it back when it is taken back too."""
    others = select(ImportedRunRow).where(
        col(ImportedRunRow.run_key).in_(given), ImportedRunRow.import_key != key
    )
    for link in ctx.session.exec(others).all():
        if link.earlier_version == given[link.run_key].version:
            link.earlier_version = given[link.run_key].earlier_version


def _remove_scores(ctx: Context, key: int) -> bool:
    """Delete some of the scores that it gave to other runs. The scores before them count again."""
    query = select(ScoreRow.key, ScoreRow.run_id).where(ScoreRow.import_key == key).limit(_SCORES_IN_A_WRITE)
    if not (scores := dict(ctx.session.exec(query).all())):
        return False
    ctx.session.exec(delete(ScoreRow).where(col(ScoreRow.key).in_(scores)))
    runs = {name: place for name, place in index_keys(ctx, scores.values()).items() if place != AHEAD_OF_RUN}
    _unobserve(ctx, [*runs.values(), *(whole for _, whole in wholes_by_turn(ctx, runs).values())])
    refresh_observations(ctx, runs)
    note_rewrite(ctx)
    return True


def _unobserve(ctx: Context, keys: Collection[int]) -> None:
    """A refresh passes over the runs that have no score left."""
    ctx.session.exec(delete(ObservationRow).where(col(ObservationRow.run_key).in_(keys)))


def _restore_scales(ctx: Context, guessed: Collection[str]) -> None:
    """Make the scales and the series fit the scores that are left."""
    for name, row in dimension_rows(ctx).items():
        left = select(ScoreRow.key).where(on_dimension(ctx, name)).limit(1)
        if not row.declared and ctx.session.exec(left).first() is None:
            ctx.session.delete(row)
        elif not row.declared and name in guessed:
            guess_again(ctx, row)
        elif row.off_scale:
            recount(ctx, row, dimension_of(row).scale)
    observed = select(ObservationRow.run_key).where(ObservationRow.series_key == SeriesRow.key).exists()
    ctx.session.exec(delete(SeriesRow).where(col(SeriesRow.project_key) == ctx.project_key, ~observed))
    note_rewrite(ctx)
