"""Blind scoring: people score a trial's answers without knowing which arm gave them."""

from dataclasses import dataclass

from sqlmodel import col, select

from core.base import history
from core.base.errors import ConflictError
from core.base.workspace import Context
from core.runs.bodies import get_run
from core.runs.tree import all_steps, is_agent_call
from core.trials.cases import Case
from core.trials.casesets import cases_by_key
from core.trials.model import Trial
from db.tables.trials import AttemptRow


@dataclass(frozen=True)
class Answer:
    """An answer to score blind. It leaves out the prompts, which would show the guidance and so the arm."""

    id: str
    case: Case
    output: object
    tools: list[str]
    # Of a conversation, the last turn with all that came before it.
    asked: str = ""


def next_answer(ctx: Context, trial: Trial) -> Answer | None:
    """The next answer that waits for a score, in the order of their random ids."""
    if not trial.awaits_people:
        return None
    query = select(AttemptRow).where(AttemptRow.trial_key == trial.id, AttemptRow.state == "unscored")
    attempt = ctx.session.exec(query.order_by(col(AttemptRow.run_id)).limit(1)).first()
    if attempt is None:
        return None
    case = cases_by_key(ctx, [attempt.case_key])[attempt.case_key]
    return Answer(attempt.run_id, case, *_shown(ctx, attempt))


def label(ctx: Context, trial: Trial, answer_id: str, passed: bool | None) -> None:
    """Store a reviewer's score of one answer.

    None says that the reviewer cannot tell. The same answer from the other arm gets the same score.
    """
    query = select(AttemptRow).where(AttemptRow.trial_key == trial.id, AttemptRow.state == "unscored")
    attempt = ctx.session.exec(query.where(AttemptRow.run_id == answer_id)).first()
    if attempt is None or not trial.awaits_people:
        raise ConflictError("This answer does not wait for a score. Someone else may have given one.")
    shown = _shown(ctx, attempt)
    for one in ctx.session.exec(query.where(AttemptRow.case_key == attempt.case_key)).all():
        if _shown(ctx, one) == shown:
            one.scored_by = ctx.actor
            if passed is None:
                one.state, one.why_inconclusive = "inconclusive", "The reviewer could not tell."
            else:
                one.state, one.value = "scored", float(passed)
    summary = f"Scored an answer in trial {trial.id}, blind"
    history.record(
        ctx, "trial", str(trial.id), "scored", summary, detail={"run": answer_id, "passed": passed}
    )


def _shown(ctx: Context, attempt: AttemptRow) -> tuple[object, list[str], str]:
    run = get_run(ctx, attempt.run_id)
    return run.output, [step.name for step in all_steps(run.steps) if is_agent_call(step)], run.task
