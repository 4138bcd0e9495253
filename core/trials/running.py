"""A runner's side of a trial: the work that is left, and the runs that come back."""

from dataclasses import dataclass, field
from typing import Annotated, Any, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlmodel import col, select

from core.base.errors import InvalidError, NotFoundError
from core.base.text import as_text, opening
from core.base.workspace import Context
from core.guidance.arms import require_runner, trial_row
from core.runs.formats.costs import priced
from core.runs.formats.values import storable
from core.runs.limits import MAX_STEPS
from core.runs.model import Run
from core.runs.redaction import Redactor
from core.runs.tree import all_steps
from core.trials.cases import Case
from core.trials.casesets import cases_by_key
from core.trials.checks import FAILED_CHECKS, CaughtCall, Findings, check_calls, with_caught_calls
from core.trials.inputs import HISTORY, earlier_turns
from core.trials.model import Design, Facts
from core.trials.plans import ArmName
from db.tables.trials import AttemptRow, TrialGuidanceRow

PAGE = 100
_LONGEST_NOTE = 500
_BLOCKED = "It was blocked."


@dataclass(frozen=True)
class Assignment:
    attempt: int
    arm: ArmName
    case: Case
    repetition: int = 0
    # What the user said before the first turn that is run. Guidance is asked for each, so that advice lasts.
    earlier_turns: list[str] = field(default_factory=list)


class Submission(BaseModel):
    """The run that a runner sends for one attempt.

    `setup` is what both arms must share, such as the tools and the budget, as the runner sees it.
    `blocked` says that the run tried a call with side effects that the case's record does not hold.
    `calls` are those with side effects that the runner caught, and `watched` the tools that it would catch.
    `turns` is how many of the user's turns were run.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    attempt: Annotated[int, Field(ge=0, lt=2**31)]
    # It is read later, by the readers of any run, so its shape is named only for the schema.
    run: Annotated[dict[str, Any], BeforeValidator(lambda sent: sent, json_schema_input_type=Run)]
    inconclusive: str | None = None
    setup: Annotated[dict[str, Any], Field(max_length=20)] = {}
    blocked: bool = False
    calls: Annotated[list[CaughtCall], Field(max_length=MAX_STEPS)] = []
    watched: Annotated[list[str], Field(max_length=MAX_STEPS)] = []
    turns: Annotated[int, Field(ge=1)] | None = None

    @property
    def was_blocked(self) -> bool:
        """The SDK says so in `inconclusive`, which every release of the server takes."""
        said = self.blocked or (self.inconclusive or "").endswith(_BLOCKED)
        return said or any(call.blocked for call in self.calls)


def assignments(ctx: Context, trial_id: int, arm: ArmName | None = None, after: int = 0) -> list[Assignment]:
    """The next attempts that have no run. Only a check on the agent's side is told what is expected."""
    require_runner(ctx)
    trial = trial_row(ctx, trial_id)
    if trial.state != "open":
        return []
    scoring = Design.model_validate(trial.design).scoring
    query = select(AttemptRow).where(AttemptRow.trial_key == trial_id, AttemptRow.state == "waiting")
    query = query.where(AttemptRow.key > after, *([AttemptRow.arm == arm] if arm else []))
    rows = ctx.session.exec(query.order_by(col(AttemptRow.key)).limit(PAGE)).all()
    cases = cases_by_key(ctx, (row.case_key for row in rows))
    shown = {key: _as_shown(case, with_expected=scoring == "check") for key, case in cases.items()}
    return [
        Assignment(
            row.key,
            cast(ArmName, row.arm),
            shown[row.case_key],
            row.repetition,
            earlier_turns(cases[row.case_key]),
        )
        for row in rows
    ]


def _as_shown(case: Case, *, with_expected: bool) -> Case:
    changes: dict[str, Any] = {}
    if not with_expected:
        changes = {"expected": None, "also_accepted": [], "expected_calls": [], "forbidden_calls": []}
    if case.history:
        # A file's column of this name was data before it was a field, and older runners read only that.
        changes["data"] = {HISTORY: case.history} | case.data
    return case.model_copy(update=changes)


def get_attempt(ctx: Context, trial_id: int, key: int) -> AttemptRow:
    require_runner(ctx)
    row = ctx.session.get(AttemptRow, key)
    if row is None or row.trial_key != trial_id:
        raise NotFoundError(f"Trial {trial_id} has no attempt {key}.")
    return row


def take(ctx: Context, design: Design, attempt: AttemptRow, run: Run, sent: Submission) -> Run:
    """Fill the attempt, and return the run to store. It has no label, since no version served it."""
    redactor = Redactor.of(ctx)
    case = cases_by_key(ctx, [attempt.case_key])[attempt.case_key]
    if case.turns and sent.turns is None:
        raise InvalidError(
            "This case has several turns, and the runner does not say how many it ran. "
            "Upgrade vetloop-sdk, or send `turns`."
        )
    caught = [CaughtCall(**redactor.value(storable(call.model_dump()))) for call in sent.calls]
    # The case was redacted when it was saved, so only a redacted run can be held against it.
    found = check_calls(case, redactor.run(run), caught, sent.watched) if case.checks_calls else Findings()
    value, why_not = _score(design, case, run, sent, found, redactor)
    # A block fails the one arm that met it, unless the case itself says what to make of that call.
    blocked = sent.was_blocked and not (found.failures or found.expected_block)
    facts = _facts(ctx, design, attempt, run, sent, redactor)
    failed = [*dict.fromkeys(failure.label for failure in found.failures)]
    facts = facts.model_copy(update={"blocked": blocked, "cut_short": sent.was_blocked, "failed": failed})
    attempt.facts, attempt.value = facts.model_dump(exclude_defaults=True), value
    attempt.state = "inconclusive" if why_not else "unscored" if value is None else "scored"
    attempt.why_inconclusive = why_not and opening(redactor.text(why_not), _LONGEST_NOTE)
    run = with_caught_calls(run, sent.calls)
    if found.failures:
        # These quote arguments, so they are kept with the run, and are erased with it.
        run = run.model_copy(update={FAILED_CHECKS: [failure.sentence for failure in found.failures]})
    scope = case.model_dump(include={"task_id", "task_type", "tenant", "user"}, exclude_none=True)
    own = {"id": attempt.run_id, "origin": "trial", "version": None, "conversation_id": None}
    return run.model_copy(update=scope | own | {"outcome": attempt.value})


def _score(
    design: Design, case: Case, run: Run, sent: Submission, found: Findings, redactor: Redactor
) -> tuple[float | None, str | None]:
    """The attempt's value, or why it can have none. With neither, it waits for a judge or a person."""
    if found.failures:
        return 0.0, None
    if sent.was_blocked:
        more_to_see = case.answers or case.forbidden_calls or design.scoring != "expected"
        if found.expected_block and found.all_made and not more_to_see:
            return 1.0, None
        return None, (sent.inconclusive or _BLOCKED) + " Give it a stub, so that the run goes on."
    if sent.inconclusive:
        return None, sent.inconclusive
    value = _value(design, case, run, redactor)
    return (None, found.unknown) if found.unknown and value != 0 else (value, None)


def _value(design: Design, case: Case, run: Run, redactor: Redactor) -> float | None:
    if design.scoring == "check" and run.outcome is not None:
        return run.outcome
    if run.error and (design.scoring in ("expected", "check") or not as_text(run.output)):
        return 0.0
    if design.scoring == "expected":
        return float(not case.answers or case.accepts(redactor.value(run.output), design.match))
    if design.scoring == "check":
        raise InvalidError(
            "This trial is scored by your own check, but the run has no outcome. "
            "Give the runner a check, or set the run's outcome."
        )
    return None


def _facts(
    ctx: Context, design: Design, attempt: AttemptRow, run: Run, sent: Submission, redactor: Redactor
) -> Facts:
    asked = set(run.guidance_ids or ())
    query = select(TrialGuidanceRow).where(col(TrialGuidanceRow.id).in_(asked))
    calls = ctx.session.exec(
        query.where(TrialGuidanceRow.trial_key == attempt.trial_key, TrialGuidanceRow.arm == attempt.arm)
    ).all()
    if len(calls) < len(asked):
        raise InvalidError(
            f"The run was given guidance that is not the {attempt.arm}'s. "
            "Name the trial and the arm in every call for guidance.",
            code="wrong_guidance",
        )
    differing = {one.key for one in design.tried}.union(design.dropped)
    setup = ({"model": run.model} if run.model else {}) | redactor.value(storable(sent.setup))
    paid = priced(run)
    return Facts(
        steps=sum(1 for _ in all_steps(run.steps)),
        duration_s=run.duration_s,
        cost_usd=paid.cost_usd,
        cost_is_estimate=bool(paid.cost_is_estimate),
        crashed=bool(run.error),
        guided=bool(calls),
        calls=len(calls),
        reached=any(not differing.isdisjoint(call.given) for call in calls),
        setup={opening(name, 40): opening(as_text(value), _LONGEST_NOTE) for name, value in setup.items()},
    )
