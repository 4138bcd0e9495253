"""Drafts of a better judge: written by a model, checked on held-out labels, adopted only by a person."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlmodel import col, select

from core.audits.pairs import clusters_of
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.rows import own_row
from core.base.workspace import Access, Context
from core.judging.judges import Judge, current_panel, register
from core.judging.revising import STAGE, Disagreement, Kind, Revision, write_revision
from core.judging.split import FEWEST_HELD_OUT, lessons, split_labels
from core.judging.verdicts import decide, prepare, readable_runs
from core.runs.bodies import find_rows
from core.runs.reasons import checked_reason
from core.runs.redaction import Redactor
from core.runs.units import unit_name
from core.scoring.rubrics import RubricDimension, get_rubric, save_rubric
from core.stats.intervals import Estimate
from core.stats.kappa import cohen_kappa, kappa_difference
from db.tables.judging import HeldOutRow, JudgeDraftRow, JudgeRow
from db.tables.runs import RunRow


@dataclass(frozen=True)
class Comparison:
    """The old and the new judge's kappa with people, on the held-out runs that both have scored."""

    old: Estimate
    new: Estimate
    difference: Estimate
    closer: int
    further: int
    unscored: int

    @property
    def verdict(self) -> str:
        low, high = self.difference.interval or (0, 0)
        return "better" if low > 0 else "worse" if high < 0 else "unclear"


@dataclass(frozen=True)
class Draft:
    row: JudgeDraftRow
    before: RubricDimension
    revision: Revision | None
    comparison: Comparison


def open_draft(ctx: Context, rubric: str, dimension: str, kind: Kind) -> tuple[JudgeDraftRow, list[int]]:
    """Begin a draft and freeze its split. Returns the draft and the keys of the held-out runs."""
    judge = current_panel(ctx).judges.get(rubric)
    if judge is None or dimension not in [one.name for one in judge.rubric.rubric.dimensions]:
        raise NotFoundError(f"This project has no rubric {rubric} with a dimension {dimension}.")
    split = split_labels(ctx, judge, dimension)
    if split.obstacle:
        raise InvalidError(split.obstacle)
    register(ctx, judge)
    row = JudgeDraftRow(
        project_key=ctx.project_key,
        rubric=rubric,
        dimension=dimension,
        kind=kind,
        base=judge.name,
        shaping=list(split.learning),
        shown=split.cases,
        created_by=ctx.actor,
    )
    ctx.session.add(row)
    ctx.session.flush()
    ctx.session.add_all(
        HeldOutRow(draft_key=row.key, run_key=key, weight=p.weight, human=p.people.value, old=p.judge.value)
        for key, p in split.held_out.items()
    )
    return row, list(split.held_out)


def write_draft(access: Access, key: int) -> None:
    """Have a model write the draft's revision, unless it is already written."""
    with access.read() as ctx:
        row, judge = _open(ctx, key)
        if row.revision:
            return
        redactor, taught, rows = (
            Redactor.of(ctx),
            lessons(ctx, judge, row.dimension),
            find_rows(ctx, row.shown),
        )
        dimension = _before(ctx, row)
        shown = [
            run for run in row.shown if run in taught and dimension.scale.holds(taught[run].people.value)
        ]
        if not shown:
            raise ConflictError("The labels behind this draft have changed. Make a new one.")
        cases = [
            Disagreement(
                run,
                lesson.people.value,
                " ".join(label.reason for label in lesson.people.scores if label.reason),
                lesson.judge.value,
                lesson.judge.reason or "",
            )
            for run in readable_runs(ctx, [rows[run_id].key for run_id in shown], redactor)
            for lesson in [taught[str(run.id)]]
        ]
    revision = write_revision(access, dimension, row.kind, cases, redactor)
    revision.applied(judge, row.dimension)  # Refuses wording that no rubric could hold.
    with access.write() as ctx:
        _open(ctx, key)[0].revision = revision.model_dump()


def check_draft(access: Access, key: int, run_key: int) -> None:
    """Score one held-out run as the draft would."""
    with access.read() as ctx:
        row, judge = _open(ctx, key)
        run = ctx.session.get_one(RunRow, run_key)
        if not run.is_whole:
            return
        case = prepare(ctx, Revision(**row.revision).applied(judge, row.dimension), run)
    verdict = decide(access, case, STAGE)
    with access.write() as ctx:
        ctx.session.get_one(HeldOutRow, (key, run_key)).new = verdict.values[row.dimension]


def list_drafts(ctx: Context, limit: int | None = 20) -> list[JudgeDraftRow]:
    """The project's drafts of the judge, newest first."""
    query = select(JudgeDraftRow).where(JudgeDraftRow.project_key == ctx.project_key)
    return list(ctx.session.exec(query.order_by(col(JudgeDraftRow.key).desc()).limit(limit)))


def get_draft(ctx: Context, key: int) -> Draft:
    row = _row(ctx, key)
    before = _before(ctx, row)
    checks = ctx.session.exec(select(HeldOutRow).where(HeldOutRow.draft_key == key)).all()
    scored = [(one.old, one.new, one.human, one.weight) for one in checks if one.new is not None]
    old, new, human, weights = ([one[place] for one in scored] for place in range(4))
    gains = [abs(was - label) - abs(now - label) for was, now, label, _ in scored]
    levels, keys = before.scale.levels, [one.run_key for one in checks if one.new is not None]
    runs = {run.key: run for run in ctx.session.exec(select(RunRow).where(col(RunRow.key).in_(keys)))}
    clusters = clusters_of([runs.get(key) for key in keys])
    comparison = Comparison(
        cohen_kappa(old, human, levels, weights, clusters),
        cohen_kappa(new, human, levels, weights, clusters),
        kappa_difference(old, new, human, levels, weights, clusters),
        closer=sum(gain > 0 for gain in gains),
        further=sum(gain < 0 for gain in gains),
        unscored=len(checks) - len(scored),
    )
    return Draft(row, before, Revision(**row.revision) if row.revision else None, comparison)


def adopt(ctx: Context, key: int, reason: str = "") -> Judge:
    """Adopt a draft, and return the new judge. The new version starts without trust."""
    (row, judge), draft = _open(ctx, key), get_draft(ctx, key)
    if draft.revision is None or draft.comparison.difference.n < FEWEST_HELD_OUT:
        fewest = f"{FEWEST_HELD_OUT} held-out {unit_name(ctx)}s"
        raise ConflictError(f"A draft must first be checked on at least {fewest}.")
    if row.kind == "wording":
        reworded = draft.revision.reworded(judge.rubric.rubric, row.dimension)
        save_rubric(ctx, reworded, reason=f"Adopted draft {key} of the judge")
    difference = draft.comparison.difference
    detail = {"kappa_difference": difference.value, "interval": difference.interval, "runs": difference.n}
    _close(ctx, row, "adopted", reason, detail)
    adopted = current_panel(ctx).judges[row.rubric]
    register(ctx, adopted)
    return adopted


def reject(ctx: Context, key: int, reason: str = "") -> None:
    row = _row(ctx, key)
    if row.status != "open":
        raise ConflictError(f"Draft {key} is already {row.status}.")
    _close(ctx, row, "rejected", reason)


def withdraw(ctx: Context, key: int) -> None:
    """Stop using adopted examples. Wording is taken back by editing the rubric."""
    row = _row(ctx, key)
    if (row.status, row.kind) != ("adopted", "examples"):
        raise ConflictError("Only adopted examples can be withdrawn.")
    _close(ctx, row, "withdrawn", "")


def forget_runs(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase what a model wrote after reading these runs. A judge that loses an example is a new version."""
    forgotten = set(run_ids)
    for row in list_drafts(ctx, None):
        if not forgotten.isdisjoint(row.shown):
            kept = [one for one in Revision(**row.revision).examples if one.run_id not in forgotten]
            row.revision = Revision(examples=kept).model_dump() if kept and row.status == "adopted" else {}
            row.status = "erased" if row.status == "open" else row.status


def _row(ctx: Context, key: int) -> JudgeDraftRow:
    return own_row(ctx, JudgeDraftRow, key, "draft")


def _open(ctx: Context, key: int) -> tuple[JudgeDraftRow, Judge]:
    row = _row(ctx, key)
    if row.status != "open":
        raise ConflictError(f"Draft {key} is already {row.status}.")
    judge = current_panel(ctx).judges.get(row.rubric)
    if judge is None or judge.name != row.base:
        raise ConflictError(f"The judge has changed since draft {key} was begun. Make a new draft.")
    return row, judge


def _before(ctx: Context, row: JudgeDraftRow) -> RubricDimension:
    rubric = get_rubric(ctx, ctx.session.get_one(JudgeRow, (ctx.project_key, row.base)).rubric_key).rubric
    return next(dimension for dimension in rubric.dimensions if dimension.name == row.dimension)


def _close(ctx: Context, row: JudgeDraftRow, status: str, reason: str, detail: object = None) -> None:
    row.status = status
    verb = "Withdrew" if status == "withdrawn" else status.title()
    summary = f"{verb} draft {row.key} of the judge: new {row.kind} for {row.dimension}"
    reason = checked_reason(ctx, reason, required=False)
    history.record(ctx, "judge", row.base, status, summary, reason=reason, detail={"check": detail})
