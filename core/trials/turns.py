"""A stored run or conversation as turns, and the case that one of them makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from core.base.errors import InvalidError, TooLargeError
from core.base.text import as_text
from core.base.validation import validated
from core.base.workspace import Context
from core.runs.bodies import load_runs
from core.runs.concealment import refuse_concealed
from core.runs.conversation import MOST_TURNS, conversation_rows, new_steps
from core.runs.formats.values import Json, unpacked
from core.runs.model import Run, Step
from core.scoring.feedback import corrected_text, feedback_on
from core.scoring.scales import CORRECTION
from core.trials.cases import Case, ToolCall
from core.trials.checks import tool_steps
from db.tables.runs import RunRow

_SCOPE = {"task_id", "task_type", "tenant", "user", "features", "conversation_id"}


@dataclass(frozen=True)
class Turn:
    """What the user said, and what the agent did about it. A chat log holds several in one run."""

    run: Run
    said: str
    answer: Any
    calls: list[ToolCall]
    correction: str = ""
    # The runs that went on with it, as after an approval.
    resumed_by: tuple[str | None, ...] = ()

    def is_in(self, row: RunRow) -> bool:
        return bool(row.turns) or row.id in (self.run.id, *self.resumed_by)


def turns_around(ctx: Context, row: RunRow) -> list[Turn]:
    """The turns of the conversation that this row is or belongs to, or else of the run alone."""
    return read_turns(ctx, [(row, rows_around(ctx, row))])[0]


def rows_around(ctx: Context, row: RunRow) -> list[RunRow]:
    """The rows that hold those turns, oldest first."""
    refuse_concealed(ctx, row)
    rows = conversation_rows(ctx, row.conversation_id) if row.conversation_id else [row]
    if len(rows) >= MOST_TURNS:
        raise TooLargeError(f"A case is made from a conversation of under {MOST_TURNS} turns.")
    # Another tenant may use the same id for a conversation of its own.
    rows = [one for one in rows if one.tenant in (None, row.tenant)]
    if not all(one.is_whole for one in [row, *rows]):
        raise InvalidError("Some of what was said there is erased or trimmed, so it makes no case.")
    return rows


def read_turns(ctx: Context, wanted: Sequence[tuple[RunRow, list[RunRow]]]) -> list[list[Turn]]:
    """The turns of each row, given with the rows around it."""
    loaded = load_runs(ctx, [one.key for _, rows in wanted for one in rows])
    corrections = _corrections(ctx, [one.id for row, rows in wanted for one in (row, *rows)])
    return [_turns(row, [loaded[one.key] for one in rows], corrections) for row, rows in wanted]


def _turns(row: RunRow, runs: list[Run], corrections: dict[str, str]) -> list[Turn]:
    turns: list[Turn] = []
    for run, added in zip(runs, new_steps(runs), strict=True):
        own = _split(run, [node.step for node in added])
        own[-1] = replace(own[-1], correction=corrections.get(run.id or "", ""))
        for turn in own:
            # A run that resumes after an approval has no message of its own.
            turns += [turn if turn.said or not turns else _continued(turns.pop(), turn)]
    # A correction of the conversation as a whole is of how it ended.
    if turns and row.turns and not any(turn.correction for turn in turns):
        turns[-1] = replace(turns[-1], correction=corrections.get(row.id, ""))
    return [turn for turn in turns if turn.said]


def place_of(turns: Sequence[Turn], row: RunRow) -> int:
    """The turn that a row stands for. Of a whole conversation, that is the corrected one or else the last."""
    own = [place for place, turn in enumerate(turns) if not row.turns and turn.is_in(row)]
    asked = [place for place in own if turns[place].said == turns[place].run.task.strip()]
    corrected = [place for place, turn in enumerate(turns) if turn.correction]
    return [*asked, *own, *corrected, len(turns) - 1][0]


def case_of(turns: Sequence[Turn], /, *, every_turn: bool = False, **fields: Any) -> Case:
    """The case that ends with the last of these turns. `fields` say what is right, and in which part.

    The earlier turns are its history, or with `every_turn` they are run again too.
    """
    earlier, tried = ([], turns) if every_turn else (turns[:-1], turns[-1:])
    scope: Json = {}
    for turn in turns:
        scope |= turn.run.model_dump(include=_SCOPE, exclude_none=True)
    made = {
        "run_id": turns[-1].run.id,
        "history": [message for turn in earlier for message in _messages(turn)],
        "turns": [turn.said for turn in tried],
        "record": [call for turn in tried for call in turn.calls],
    }
    return validated(Case, scope | made | fields)


def reviewed_case(turns: Sequence[Turn], stated: Json, *, every_turn: bool = False) -> Case:
    """The case in which a reviewer has `stated` what should have happened in the last of these turns."""
    case = case_of(turns, every_turn=every_turn, **stated)
    if not case.has_expectation:
        raise InvalidError("Say what should have happened: an answer, or a call to make or not to make.")
    return case


def calls_of(run: Run) -> list[ToolCall]:
    return [
        ToolCall(tool=step.name, input=unpacked(step.input), output=step.output, error=step.error)
        for step in tool_steps(run)
        # One that never got its approval has no result to replay.
        if not (step.awaits_approval and step.output is None)
    ]


def _corrections(ctx: Context, run_ids: list[str]) -> dict[str, str]:
    return {
        score.run_id: text
        for scores in feedback_on(ctx, run_ids).values()
        for score in scores
        if score.dimension == CORRECTION and (text := corrected_text(score.reason))
    }


def _split(run: Run, steps: list[Step]) -> list[Turn]:
    starts = [place for place, step in enumerate(steps) if (step.kind, step.role) == ("message", "user")]
    if run.made_from_spans or len(starts) < 2:
        own = run if run.made_from_spans else _of_steps(run, steps)
        return [Turn(run, run.task.strip(), run.output, calls_of(own))]
    turns = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        asked, *rest = steps[start:end]
        replies = [step.output for step in rest if step.role == "assistant" and step.output]
        said = as_text(asked.output or asked.input).strip()
        turns.append(Turn(run, said, replies[-1] if replies else None, calls_of(_of_steps(run, rest))))
    return turns


def _of_steps(run: Run, steps: list[Step]) -> Run:
    """The run with only these steps, which are listed with those that they hold."""
    return run.model_copy(update={"steps": [step.model_copy(update={"steps": None}) for step in steps]})


def _continued(turn: Turn, rest: Turn) -> Turn:
    answer = turn.answer if rest.answer is None else rest.answer
    calls, correction = turn.calls + rest.calls, rest.correction or turn.correction
    return Turn(turn.run, turn.said, answer, calls, correction, (*turn.resumed_by, rest.run.id))


def _messages(turn: Turn) -> list[Json]:
    said = {"user": turn.said, "assistant": as_text(turn.answer)}
    return [{"role": role, "content": content} for role, content in said.items() if content]
