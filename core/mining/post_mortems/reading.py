"""Having the model read the failures that have no post-mortem yet."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel

from core.base.text import digest, opening
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.judging.transcript import numbered_steps
from core.llm.failures import ModelError
from core.llm.models import Models
from core.mining.post_mortems.briefing import briefing
from core.mining.questions import DATA, Sentences, ask
from core.mining.settings import Mining
from core.runs.bodies import find_rows, load_runs
from core.runs.marks import latest_mark
from core.runs.post_mortems import Blame, post_mortems_of
from core.runs.redaction import Redactor
from db.tables.mining import PostMortemRow
from db.tables.runs import RunRow

LONGEST_ANSWER = 2000
_MOST_BAD_ANSWERS_IN_A_ROW = 20

QUESTION = f"""You are writing the post-mortem of one failed run of an AI agent, for the team that maintains \
it. You have the agent's instructions, every step, and the reasons that the run counts as failed.

reasoning: Think first, and check the run's claims against its tool results and instructions.
step: The number of the step that caused the failure. Give 0 only if the run has no steps.
cause: What went wrong there, with this run's particulars, in one or two plain sentences.
mistake: The same as a general pattern, in one sentence that would fit other tasks, with no names or values \
from this one. Say what the mistake was, and not only that the result was wrong.
should_have: What should have happened, so concretely that the run would have passed: the right call, query \
or answer if you can work it out. Include any other mistake that would still have failed the run.
fault: "agent"; "user" if the user's own words or omissions left the agent no fair chance; "tool" if a tool \
was broken or unavailable; "source" if its data was wrong or out of date; "check" if the run was right, or \
if the expected result, score or correction cannot be right for this task.

{DATA} Write in the language of the task."""


class Written(BaseModel):
    reasoning: Annotated[str, AfterValidator(lambda text: opening(text, 4000))]
    step: int
    cause: Sentences
    mistake: Sentences
    should_have: Sentences
    fault: Blame


def unread(ctx: Context, failed: Sequence[RunRow]) -> list[RunRow]:
    """The failures without a post-mortem, in a random order that stays the same, so any start is a sample."""
    read = post_mortems_of(ctx, (row.key for row in failed))
    return sorted((row for row in failed if row.key not in read), key=lambda row: digest(["read", row.id]))


def read_failures(
    access: Access, failed: Sequence[RunRow], passed: Sequence[RunRow], go_on: Callable[[], bool]
) -> list[ModelError]:
    """Write a post-mortem for each, and return why some have none. Each commits as it ends."""
    with access.read() as ctx:
        threads, similarity = Models.load(ctx).parallel_calls, Similarity.of(ctx)
    errors: list[ModelError] = []
    bad_in_a_row, stopped = 0, False

    def read(row: RunRow, success: RunRow | None) -> None:
        nonlocal bad_in_a_row, stopped
        if stopped or not go_on():
            return
        try:
            _read_one(access, row, success)
        except ModelError as error:
            errors.append(error)
            bad_in_a_row += error.kind != "rejected"  # A rejected request is not charged for.
            stopped |= error.stops_batch or bad_in_a_row >= _MOST_BAD_ANSWERS_IN_A_ROW
        except BaseException:
            stopped = True
            raise
        else:
            bad_in_a_row = 0

    pairs = zip(failed, like_successes(similarity, failed, passed), strict=True)
    with ThreadPoolExecutor(threads) as pool:
        try:
            for reading in [pool.submit(copy_context().run, read, row, like) for row, like in pairs]:
                reading.result()
        finally:
            stopped = True
    return errors


def like_successes(
    similarity: Similarity, failed: Sequence[RunRow], passed: Sequence[RunRow]
) -> list[RunRow | None]:
    """For each failure, a success of its tenant: of the same task, else the closest by type, then words."""
    tenants = {row.tenant for row in failed}
    if not (passed := sorted((row for row in passed if row.tenant in tenants), key=lambda row: row.id)):
        return [None] * len(failed)
    vectors = similarity.embedder.embed([row.task for row in (*failed, *passed)], similarity.redactor.text)
    found: list[RunRow | None] = []
    for row, closeness in zip(failed, vectors[: len(failed)] @ vectors[len(failed) :].T, strict=True):
        rank = np.round(closeness, 3) + [_kinship(row, other) for other in passed]
        best = passed[int(rank.argmax())]
        found.append(best if best.tenant == row.tenant else None)
    return found


def _kinship(row: RunRow, other: RunRow) -> int:
    """Steps of 3, since closeness runs from -1 to 1."""
    same_task = bool(row.task_id) and row.task_id == other.task_id
    return 12 * (row.tenant == other.tenant) + 6 * same_task + 3 * (row.task_type == other.task_type)


def _read_one(access: Access, row: RunRow, success: RunRow | None) -> None:
    shown = [row, *filter(None, [success])]
    with access.read() as ctx:
        runs = load_runs(ctx, [one.key for one in shown])
        run, led = runs[row.key], latest_mark(ctx, row.id)[1] is not None
        told = briefing(ctx, run, runs[success.key] if success else None, Mining.load(ctx).record_tokens)
    run_ids = [one.id for one in shown]
    answer = ask(access, QUESTION, told.text, Written, run_ids, LONGEST_ANSWER)
    with access.write() as ctx:
        # Meanwhile another pass may have read it, or its customer may have been forgotten.
        gone = not all(one.is_whole for one in find_rows(ctx, run_ids).values())
        if gone or post_mortems_of(ctx, [row.key]):
            return
        reviewer, marked = latest_mark(ctx, row.id)
        ctx.session.add(
            PostMortemRow(
                run_key=row.key,
                project_key=ctx.project_key,
                model=answer.model,
                step=numbered_steps(run).get(answer.value.step),
                fault=answer.value.fault,
                **Redactor.of(ctx).value(answer.value.model_dump(exclude={"step", "fault"})),
                cut=told.cut,
                success_key=success.key if success else None,
                led=led,
                own_step=marked,
                reviewed_by=reviewer,
            )
        )
