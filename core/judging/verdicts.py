"""Asking a judge about one run, and storing what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from core.base.errors import NotFoundError, VetloopError
from core.base.text import digest
from core.base.workspace import Access, Context
from core.judging.judges import Judge, current_panel, register
from core.judging.prompt import answer_shape, answer_tokens
from core.judging.transcript import fenced, transcript
from core.llm.failures import ModelError
from core.llm.gateway import Message, ask
from core.llm.models import Model
from core.runs.bodies import find_rows, load_runs
from core.runs.erasing import erased_among
from core.runs.model import Run, Score
from core.runs.redaction import Redactor
from core.runs.tree import is_agent_call, nodes
from core.scoring.rubrics import OVERALL
from core.scoring.scores import Provenance, add_scores
from core.scoring.series import all_series, values_in
from db.tables.runs import RunRow

SCREENING, SECOND_LOOK = "judge", "judge, second look"
_EARLIER_TURNS = 4
_EXAMPLE_TOKENS = 800
# Models overrun a word limit, and an answer that is cut off is paid for and lost.
_ROOM_TO_OVERRUN = 3
_UNUSABLE = ("refusal", "cut off", "prompt cut", "bad JSON", "two answers", "off scale", "wrong shape")


@dataclass(frozen=True)
class JudgeInput:
    """All that one judge is sent about one run."""

    judge: Judge
    messages: list[Message]
    run_ids: list[str]
    ended_badly: bool
    redactor: Redactor


@dataclass(frozen=True)
class JudgeAnswer:
    values: dict[str, int]
    reasons: dict[str, str]
    model: str
    confident: bool


def prepare(ctx: Context, judge: Judge, row: RunRow) -> JudgeInput:
    # Redacted before it is shortened, since half of a card number matches no rule.
    redactor = Redactor.of(ctx)
    *earlier, run = readable_runs(ctx, [*_earlier_turns(ctx, row), row.key], redactor)
    examples = [example for example in judge.examples if example.run_id != row.id]
    rows = find_rows(ctx, [example.run_id for example in examples])
    shown = readable_runs(ctx, [rows[example.run_id].key for example in examples], redactor)
    worked = [
        f"Example. People scored this run {example.value} on {example.dimension}:\n"
        + fenced(transcript(one, min(_EXAMPLE_TOKENS, judge.settings.run_tokens)))
        for example, one in zip(examples, shown, strict=True)
    ]
    record = fenced(transcript(run, judge.settings.run_tokens, earlier))
    question = "\n\n".join([*worked, f"The run to score:\n{record}", "Score this run by the rubric."])
    calls = [node.step for node in nodes(run) if is_agent_call(node.step)]
    return JudgeInput(
        judge,
        [Message("system", judge.prompt), Message("user", question)],
        [str(one.id) for one in (run, *earlier, *shown)],
        bool(run.error or (calls and calls[-1].error)),
        redactor,
    )


def readable_runs(ctx: Context, keys: list[int], redactor: Redactor) -> list[Run]:
    """These runs, redacted by today's rules, which may be stricter than those they were stored under."""
    runs = load_runs(ctx, keys)
    return [redactor.run(runs[key]) for key in keys]


def decide(access: Access, case: JudgeInput, stage: str | None = None) -> JudgeAnswer:
    """The screener's verdict, or the strong model's when that is in doubt. A doubtful one never stands."""
    judge = case.judge
    try:
        first = _ask(access, case, judge.screener, stage or SCREENING)
    except ModelError as error:
        if judge.strong is None or error.kind not in _UNUSABLE:
            raise
    else:
        if judge.strong is None or not _doubtful(case, first):
            return first
    return _ask(access, case, judge.strong, stage or SECOND_LOOK)


def score_run(access: Access, run_key: int) -> None:
    """Score a run with the judge that now stands for its task type, unless that judge has scored it."""
    with access.read() as ctx:
        row = ctx.session.get(RunRow, run_key)
        if row is None or row.project_key != ctx.project_key or not row.is_whole:
            return
        judge = current_panel(ctx).for_task_type(row.task_type)
        if judge is None:
            raise NotFoundError("No rubric covers this run's task type.")
        if scored_by(ctx, judge, [run_key]):
            return
        case = prepare(ctx, judge, row)
    verdict = decide(access, case)
    with access.write() as ctx:
        if not (erased_among(ctx, case.run_ids) or scored_by(ctx, judge, [run_key])):
            _store(ctx, judge, row.id, verdict)


def scored_by(ctx: Context, judge: Judge, run_keys: list[int]) -> set[int]:
    own = [series for series in all_series(ctx, judge.rubric.rubric.primary) if series.judge == judge.name]
    return set(values_in(ctx, own[0], run_keys)) if own else set()


def needing_no_score(ctx: Context, run_keys: Sequence[int]) -> set[int]:
    """Those of these runs that their judge has scored, or that can no longer be read."""
    query = select(RunRow.key, RunRow.task_type).where(col(RunRow.key).in_(run_keys), RunRow.whole())
    types = dict(ctx.session.exec(query).all())
    done = set(run_keys) - types.keys()
    try:
        panel = current_panel(ctx)
    except VetloopError:  # The model or the rubric has been removed.
        return done
    for task_type in set(types.values()):
        if judge := panel.for_task_type(task_type):
            done |= scored_by(ctx, judge, [key for key, own in types.items() if own == task_type])
    return done


def _earlier_turns(ctx: Context, row: RunRow) -> list[int]:
    if row.conversation_id is None or row.turns is not None:
        return []
    query = select(RunRow.key).where(
        RunRow.project_key == ctx.project_key,
        RunRow.conversation_id == row.conversation_id,
        RunRow.tenant == row.tenant,
        RunRow.started_at < row.started_at,
        RunRow.counted(),
        RunRow.whole(),
    )
    return list(ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(_EARLIER_TURNS)))[::-1]


def _ask(access: Access, case: JudgeInput, model: Model, stage: str) -> JudgeAnswer:
    rubric = case.judge.rubric.rubric
    answer = ask(
        access,
        stage,
        model,
        case.messages,
        answer_shape(rubric, bool(case.judge.strong)),
        redact=case.redactor.text,
        run_ids=case.run_ids,
        max_tokens=_ROOM_TO_OVERRUN * answer_tokens(rubric, case.judge.settings.reason_words),
    )
    said = answer.value.model_dump(by_alias=True)
    return JudgeAnswer(
        {name: mark["score"] for name, mark in said["scores"].items()},
        {name: mark["reason"] for name, mark in said["scores"].items()},
        answer.model,
        said.get("confidence") == "high",
    )


def _doubtful(case: JudgeInput, verdict: JudgeAnswer) -> bool:
    rubric = case.judge.rubric.rubric
    primary = next(dimension for dimension in rubric.dimensions if dimension.name == rubric.primary)
    return not verdict.confident or (case.ended_badly and primary.scale.passes(verdict.values[primary.name]))


def _store(ctx: Context, judge: Judge, run_id: str, verdict: JudgeAnswer) -> None:
    register(ctx, judge)
    values = {**verdict.values, OVERALL: judge.rubric.rubric.overall(verdict.values)}
    scores = [
        Score(
            id=digest([judge.name, run_id, dimension]),
            run_id=run_id,
            dimension=dimension,
            source="judge",
            rater=judge.name,
            value=value,
            reason=verdict.reasons.get(dimension),
        )
        for dimension, value in values.items()
    ]
    add_scores(ctx, scores, Provenance("judged", rubric=judge.rubric.label, model=verdict.model))
