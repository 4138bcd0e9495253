"""Scoring a trial's runs by the project's judge, which must be trusted."""

from collections.abc import Iterable

from sqlmodel import select

from core.audits.trust import is_trusted
from core.base.errors import ConflictError, InvalidError
from core.base.workspace import Access, Context
from core.guidance.arms import trial_row
from core.judging.judges import Judge, current_panel
from core.judging.verdicts import score_run
from core.scoring.counting import scores_of
from core.trials.store import get_trial
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow


def trusted_judges(ctx: Context, task_types: Iterable[str | None]) -> list[str]:
    """The names of the judges that would score these types of task, each of which must be trusted."""
    panel = current_panel(ctx)
    judges = {}
    for task_type in task_types:
        if (judge := panel.for_task_type(task_type)) is None:
            raise InvalidError(
                f"No rubric covers the task type {task_type or '(none)'}, so no judge can score it."
            )
        judges[judge.name] = judge
    for judge in judges.values():
        _require_trust(ctx, judge)
    return sorted(judges)


def judge_run(access: Access, trial_id: int, run_key: int) -> None:
    """Score one run of a trial by the judge, which calls a model.

    The run passes if the rubric's primary dimension reaches its pass mark.
    """
    with access.read() as ctx:
        run = ctx.session.get_one(RunRow, run_key)
        run_id, trial = run.id, get_trial(ctx, trial_id)
        if not _unscored(ctx, trial_id, run_id):
            return
        judge = current_panel(ctx).for_task_type(run.task_type)
        if judge is None or judge.name not in trial.design.judges:
            raise ConflictError(f"The judge has changed since trial {trial_id} opened. Open a new trial.")
        _require_trust(ctx, judge)
    score_run(access, run_key)
    rubric = judge.rubric.rubric
    scale = next(one.scale for one in rubric.dimensions if one.name == rubric.primary)
    with access.write() as ctx:
        if (attempt := _unscored(ctx, trial_id, run_id)) is None:
            return
        for score in scores_of(ctx, [run_id]):
            if (score.channel, score.rater, score.dimension) == ("judged", judge.name, rubric.primary):
                attempt.state, attempt.scored_by = "scored", judge.name
                attempt.value = float(scale.passes(score.value))


def _unscored(ctx: Context, trial_id: int, run_id: str) -> AttemptRow | None:
    """The run's attempt, if it waits for a score.

    None once the trial has ended, since a late score would contradict its verdict.
    """
    if trial_row(ctx, trial_id).state != "open":
        return None
    query = select(AttemptRow).where(AttemptRow.trial_key == trial_id, AttemptRow.state == "unscored")
    return ctx.session.exec(query.where(AttemptRow.run_id == run_id)).first()


def _require_trust(ctx: Context, judge: Judge) -> None:
    dimension = judge.rubric.rubric.primary
    if not is_trusted(ctx, judge.name, dimension):
        raise ConflictError(
            f"The judge {judge.name} is not trusted on {dimension}, so it cannot decide a trial. "
            "Calibrate it with an audit, or let people score the trial."
        )
