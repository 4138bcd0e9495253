"""Cases made from stored runs and conversations, with their tool calls as the record to replay."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import col, select

from core.audits.source import choose_series
from core.audits.verified import outcomes, outcomes_of
from core.base.errors import InvalidError, NotFoundError, TooLargeError
from core.base.text import opening
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.runs.exclusions import excluded
from core.scoring import feedback
from core.scoring.scales import primary_dimension
from core.trials.calls import CallChecks
from core.trials.cases import Case
from core.trials.turns import Turn, calls_of, case_of, place_of, read_turns, rows_around
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

MOST_RUNS = 2000
_LOOKED_AT = 5000


class RunChoice(BaseModel):
    """The runs named, or else the `latest` that have a trustworthy score or a customer's complaint.

    `expected_calls` and `forbidden_calls` go on the cases of the named runs, or else of those that failed.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    run_ids: Annotated[Sequence[str], Field(max_length=MOST_RUNS)] = ()
    latest: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 200
    only: Literal["passed", "failed"] | None = None
    task_type: str | None = None
    tenant: str | None = None
    expected_calls: CallChecks = []
    forbidden_calls: CallChecks = []


def cases_from_runs(ctx: Context, choice: RunChoice) -> list[Case]:
    """Cases from the chosen runs, one for each task.

    A whole conversation gives the user's turns in order, and one turn gives a case with its history.
    An output becomes the expected result only where data or people passed it.
    """
    checks = {
        name: given for name in ("expected_calls", "forbidden_calls") if (given := getattr(choice, name))
    }
    rows = _named(ctx, choice.run_ids) if choice.run_ids else _latest(ctx, choice)
    scored = [] if choice.run_ids and checks else outcomes_of(ctx, rows)
    passed = {one.row.key for one in scored if one.passed}
    series = choose_series(ctx, primary_dimension(ctx).name)
    verified = bool(series and series.source != "judge")
    cases: dict[str, Case] = {}
    for row, turns in _with_turns(ctx, rows, named=bool(choice.run_ids)):
        if any(turn.is_in(row) for turn in turns):
            case = _case(row, turns, passed=row.key in passed, verified=verified, checks=checks)
            cases.setdefault(case.question, case)
    if not cases:
        raise InvalidError(
            "No run fits. A run needs a task, and a customer's complaint or a score from the environment, "
            "people or a trusted judge."
        )
    return list(cases.values())


def _named(ctx: Context, run_ids: Sequence[str]) -> list[RunRow]:
    found = find_rows(ctx, run_ids)
    if missing := [name for name in run_ids if name not in found]:
        raise NotFoundError(f"This project has no run {opening(missing[0], 100)}.")
    return [found[name] for name in run_ids if found[name].is_whole]


def _latest(ctx: Context, choice: RunChoice) -> list[RunRow]:
    scored = outcomes(ctx, _LOOKED_AT, tenant=choice.tenant, task_type=choice.task_type)
    rows = {
        one.row.key: one.row for one in scored if choice.only in (None, "passed" if one.passed else "failed")
    }
    if choice.only != "passed":
        complaints = _complained_of(ctx, choice)
        known = {one.row.key for one in outcomes_of(ctx, complaints)}
        rows |= {row.key: row for row in complaints if row.key not in known}
    return sorted(rows.values(), key=lambda row: (row.started_at, row.key), reverse=True)[: choice.latest]


def _complained_of(ctx: Context, choice: RunChoice) -> list[RunRow]:
    complaints = select(ObservationRow.run_key).where(feedback.given(ctx, ("bad", "corrected")))
    query = select(RunRow).where(RunRow.project_key == ctx.project_key, RunRow.counted(), ~excluded(ctx))
    query = query.where(col(RunRow.key).in_(complaints))
    for column, wanted in ((RunRow.tenant, choice.tenant), (RunRow.task_type, choice.task_type)):
        query = query.where(col(column) == wanted) if wanted else query
    rows = ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(_LOOKED_AT))
    return [row for row in rows if row.is_whole]


def _with_turns(ctx: Context, rows: list[RunRow], *, named: bool) -> list[tuple[RunRow, list[Turn]]]:
    """Each row with its turns. One that makes no case has none, unless it was asked for by name."""

    def whole(row: RunRow) -> object:
        return (row.conversation_id, row.tenant, row.turns) if row.conversation_id else row.key

    around = {}
    for key, row in {whole(row): row for row in rows}.items():
        try:
            around[key] = row, rows_around(ctx, row)
        except (InvalidError, TooLargeError) as error:
            if named:
                raise InvalidError(f"{opening(row.id, 100)}: {error}") from error
    turns = dict(zip(around, read_turns(ctx, [*around.values()]), strict=True))
    return [(row, turns.get(whole(row), [])) for row in rows]


def _case(row: RunRow, turns: list[Turn], *, passed: bool, verified: bool, checks: dict[str, Any]) -> Case:
    """The case made from one row.

    A failure is a new case until a proposal cites it, which makes it an original one in that trial.
    """
    tried = turns if row.turns and passed else turns[: place_of(turns, row) + 1]
    run = tried[-1].run
    # A chat log's task is its first message, and its calls and its result come with later ones.
    own = [turn for turn in turns[len(tried) - 1 :] if turn.run is run]
    fields: dict[str, Any] = {"run_id": row.id} | ({"part": "success"} if passed else checks)
    if len(own) > 1 and not row.turns:
        fields |= {"task": run.task, "turns": [], "record": calls_of(run)}
    output = run.output if len(own) > 1 else own[0].answer
    if (expected := (run.model_extra or {}).get("expected")) is None:
        expected = (output if verified else None) if passed else own[-1].correction or None
    return case_of(tried, every_turn=bool(row.turns), expected=expected, **fields)
