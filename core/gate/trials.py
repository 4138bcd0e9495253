"""Taking in a trial's runs and scores, and concluding it when the last has come."""

from collections.abc import Sequence

from core import jobs
from core.base import history
from core.base.errors import ConflictError
from core.base.text import counted
from core.base.workspace import Access, Context
from core.gate import attempt_runs
from core.gate.auto_approval import approve_low_risk
from core.guidance.arms import open_trial_row
from core.runs.bodies import find_rows
from core.trials import blind, judged, running
from core.trials.model import Trial
from core.trials.records import record_of
from core.trials.running import Submission
from core.trials.store import attempts_of, get_trial, list_trials
from core.trials.verdicts import weigh
from db.columns import now


def submit(ctx: Context, trial_id: int, sent: Submission) -> Trial:
    """Take in the run for one attempt.

    The first run of an attempt stands: sending another changes nothing.
    """
    trial = get_trial(ctx, trial_id)
    attempt = running.get_attempt(ctx, trial_id, sent.attempt)
    if attempt.state != "waiting":
        return trial
    open_trial_row(ctx, trial_id)
    run = running.take(ctx, trial.design, attempt, attempt_runs.read(ctx, sent.run), sent)
    attempt_runs.store(ctx, run)
    return _move_on(ctx, trial_id)


def label(ctx: Context, trial_id: int, answer_id: str, passed: bool | None) -> Trial:
    blind.label(ctx, get_trial(ctx, trial_id), answer_id, passed)
    return settle(ctx, trial_id)


def judge(access: Access, trial_id: int, run_key: int) -> None:
    judged.judge_run(access, trial_id, run_key)
    with access.write() as ctx:
        settle(ctx, trial_id)


def unscored_runs(ctx: Context, trial_id: int) -> list[int]:
    rows = find_rows(ctx, (attempt.run_id for attempt in attempts_of(ctx, trial_id, "unscored")))
    return sorted(row.key for row in rows.values())


def settle(ctx: Context, trial_id: int) -> Trial:
    """Conclude it, if nothing is left to run or to score."""
    trial = get_trial(ctx, trial_id)
    unfinished = trial.progress.waiting or trial.progress.unscored
    return conclude(ctx, trial_id) if trial.state == "open" and not unfinished else trial


def settle_all(ctx: Context) -> None:
    """Conclude or move on every open trial, since erasing cases may leave one with nothing to wait for."""
    for trial in list_trials(ctx, state="open"):
        _move_on(ctx, trial.id)


def conclude(ctx: Context, trial_id: int) -> Trial:
    """End a trial with its verdict. Cases that still lack a run or a score count as inconclusive."""
    row, trial = open_trial_row(ctx, trial_id), get_trial(ctx, trial_id)
    record = record_of(ctx, trial)
    left = trial.progress.waiting + trial.progress.unscored
    if left and not any(pair.values for pair in record.pairs):
        raise ConflictError("No case has a score in both arms yet. Cancel the trial instead.")
    result = weigh(trial.design, record)
    row.state, row.closed_at, row.result = "concluded", now(), result.model_dump(mode="json")
    early = f", concluded with {counted(left, 'run')} unfinished" if left else ""
    verdict = "was unclear" if result.verdict == "unclear" else result.verdict
    said = "ended, and only helps to choose among remedies" if trial.design.screening else verdict
    summary = f"Trial {trial_id} {said}{early}. {result.reason}"
    history.record(ctx, "trial", str(trial_id), "concluded", summary, detail={"verdict": result.verdict})
    approve_low_risk(ctx)
    return get_trial(ctx, trial_id)


def _move_on(ctx: Context, trial_id: int) -> Trial:
    trial = settle(ctx, trial_id)
    if trial.awaits_judge:
        title = f"Score trial {trial_id}"
        jobs.submit(ctx, JUDGING, title, unscored_runs(ctx, trial_id), {"trial": trial_id}, automatic=True)
    return trial


def _judge(access: Access, arguments: jobs.Arguments, run_keys: Sequence[int]) -> None:
    judge(access, arguments["trial"], *run_keys)


JUDGING = jobs.JobKind("trial", _judge)
