"""Cases made from stored runs, with their tool calls as the record to replay."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from core.audits.source import choose_series
from core.audits.verified import outcomes, outcomes_of
from core.base.errors import InvalidError, NotFoundError
from core.base.text import opening
from core.base.workspace import Context
from core.runs.bodies import find_rows, load_runs
from core.runs.concealment import refuse_concealed
from core.runs.model import Run
from core.runs.tree import all_steps, is_agent_call
from core.scoring.scales import primary_dimension
from core.trials.cases import Case, ToolCall

MOST_RUNS = 2000
_LOOKED_AT = 5000


class RunChoice(BaseModel):
    """The runs named, or else the `latest` that have a trustworthy score."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    run_ids: Annotated[Sequence[str], Field(max_length=MOST_RUNS)] = ()
    latest: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 200
    only: Literal["passed", "failed"] | None = None
    task_type: str | None = None
    tenant: str | None = None


def cases_from_runs(ctx: Context, choice: RunChoice) -> list[Case]:
    """Cases from the chosen runs, one for each task.

    An output becomes the expected result only where data or people passed it.
    """
    if choice.run_ids:
        found = find_rows(ctx, choice.run_ids)
        if missing := [name for name in choice.run_ids if name not in found]:
            raise NotFoundError(f"This project has no run {opening(missing[0], 100)}.")
        for row in found.values():
            refuse_concealed(ctx, row)
        rows = [found[name] for name in choice.run_ids if found[name].is_whole]
        scored = outcomes_of(ctx, rows)
    else:
        scored = outcomes(ctx, _LOOKED_AT, tenant=choice.tenant, task_type=choice.task_type)
        wanted = [
            one
            for one in scored
            if one.row.is_whole and choice.only in (None, "passed" if one.passed else "failed")
        ]
        rows = [one.row for one in wanted[: choice.latest]]
    passed = {one.row.key for one in scored if one.passed}
    series = choose_series(ctx, primary_dimension(ctx).name)
    verified = passed if series and series.source != "judge" else set()
    runs = load_runs(ctx, [row.key for row in rows])
    cases: dict[str, Case] = {}
    for row in rows:
        if (run := runs[row.key]).task.strip():
            case = _case(run, passed=row.key in passed, verified=row.key in verified)
            cases.setdefault(case.question, case)
    if not cases:
        raise InvalidError(
            "No run fits. A run needs a task, and a score from the environment, people or a trusted judge."
        )
    return list(cases.values())


def _case(run: Run, *, passed: bool, verified: bool) -> Case:
    """The case made from one run.

    A failure is a new case until a proposal cites it, which makes it an original one in that trial.
    """
    stated = (run.model_extra or {}).get("expected")
    return Case(
        **run.model_dump(include={"task", "task_id", "task_type", "tenant", "user", "features"}),
        conversation_id=run.conversation_id,
        run_id=run.id,
        part="success" if passed else "new",
        expected=run.output if stated is None and verified else stated,
        record=[
            ToolCall(tool=step.name, input=step.input, output=step.output, error=step.error)
            for step in all_steps(run.steps)
            if is_agent_call(step)
        ],
    )
