"""Scoring a run's tool calls against those that its case expects and forbids."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from core.base.text import counted, opening
from core.guidance.matching import folded
from core.runs.formats.payloads import find_messages
from core.runs.formats.values import unpacked
from core.runs.model import Run, Step
from core.runs.tree import is_agent_call, nodes
from core.trials.calls import CallCheck, call_text
from core.trials.cases import Case
from core.trials.matching import matches

# The key under which a trial's run says which checks it failed.
FAILED_CHECKS = "failed_checks"
_QUOTED = 200


class CaughtCall(BaseModel, frozen=True):
    """A call with side effects that the runner caught, and answered from the record or a stub, or blocked."""

    tool: str
    arguments: dict[str, Any] = {}
    output: Any = None
    error: str | None = None
    blocked: bool = False


@dataclass
class Call:
    """One attempt to call a tool, however it ended. A step and the runner may each know its arguments."""

    tool: str
    known_arguments: list[Any]
    blocked: bool = False

    def __str__(self) -> str:
        return opening(call_text(self.tool, next(iter(self.known_arguments), None)), _QUOTED)

    def is_of(self, check: CallCheck) -> bool:
        return folded(self.tool) == folded(check.tool)

    def fits(self, check: CallCheck) -> bool | None:
        """Whether it is the call that the check names. None if that turns on unrecorded arguments."""
        if not (self.is_of(check) and check.arguments):
            return self.is_of(check)
        # Some traces give a tool's only argument without its name.
        only = next(iter(check.arguments)) if len(check.arguments) == 1 else None
        named = [
            one if isinstance(one, dict) else {only: one}
            for one in self.known_arguments
            if only or isinstance(one, dict)
        ]
        return any(holds(one, check.arguments) for one in named) if named else None


class Failure(NamedTuple):
    """A check that failed. The `label` holds nothing of a customer's, so a trial may keep it for good."""

    label: str
    sentence: str


@dataclass
class Findings:
    """What a case's checks of calls found in one run."""

    failures: list[Failure] = field(default_factory=list)
    unknown: str | None = None  # Why a check could not be made.
    all_made: bool = False  # Every expected call was made.
    expected_block: bool = False  # Calls were blocked, and the case expects every one of them.


def check_calls(
    case: Case, run: Run, caught: Sequence[CaughtCall] = (), watched: Collection[str] = ()
) -> Findings:
    """What the case's checks of calls find. `watched` are the tools whose every call the runner catches."""
    calls, found = calls_in(run, caught), Findings()
    blocked = [call for call in calls if call.blocked]
    seen = {folded(tool) for tool in [*watched, *(call.tool for call in calls)]}
    recorded = _records_calls(run)
    checks = [(one, False) for one in case.forbidden_calls] + [(one, True) for one in case.expected_calls]
    for check, expected in checks:
        made = [call for call in calls if call.fits(check)]
        if len(made) > ((check.times or len(made)) if expected else 0):
            found.failures.append(_too_many(check, made, expected=expected))
        elif expected and len(made) >= (check.times or 1):
            continue
        elif any(call.fits(check) is None for call in calls):
            found.unknown = f"The run does not record the arguments of its call of {check.tool}."
        elif not (recorded or folded(check.tool) in seen):
            found.unknown = (
                f"The run has no steps that show whether it called {check.tool}. "
                "Trace the agent, or mark the tool with @side_effects."
            )
        # A run that a block cut short might have gone on to make the call.
        elif expected and (not blocked or any(_is_wrong(call, check, case) for call in blocked)):
            found.failures.append(_too_few(check, made, calls))
    found.all_made = all(
        sum(bool(call.fits(check)) for call in calls) >= (check.times or 1) for check in case.expected_calls
    )
    found.expected_block = bool(blocked) and all(_is_expected(call, case) for call in blocked)
    return found


def calls_in(run: Run, caught: Sequence[CaughtCall] = ()) -> list[Call]:
    """Each attempt to call a tool, once, whether a step, the runner or only a model's reply shows it."""
    calls = [Call(step.name, _known(step.input)) for step in tool_steps(run)]
    for one, place in zip(caught, _places(run, caught), strict=True):
        if place is None:
            calls.append(Call(one.tool, [one.arguments], one.blocked))
        else:
            calls[place] = Call(one.tool, [*calls[place].known_arguments, one.arguments], one.blocked)
    ran = {call.tool for call in calls}
    return calls + [call for call in _asked_for(run) if call.tool not in ran]


def with_caught_calls(run: Run, caught: Sequence[CaughtCall]) -> Run:
    """The run, with a step for each caught call that it has none for."""
    missing = [
        Step(kind="tool", name=one.tool, input=one.arguments, output=one.output, error=one.error)
        for one, place in zip(caught, _places(run, caught), strict=True)
        if place is None
    ]
    for step in missing if run.from_spans else ():
        step.by_hand = True  # Or a late span would have it taken for one.
    return run.model_copy(update={"steps": [*run.steps, *missing]})


def tool_steps(run: Run) -> list[Step]:
    """One step for each call. Two tracers may nest theirs, and a call that waits for approval comes again."""
    steps: list[Step] = []
    inside: dict[str | None, frozenset[str]] = {None: frozenset()}
    waiting: dict[str, int] = {}
    for node in nodes(run):
        step, outer = node.step, inside.get(node.parent, frozenset())
        inside[node.ref] = outer | {step.name} if is_agent_call(step) else outer
        if not is_agent_call(step) or step.name in outer:
            continue
        place = waiting.pop(key := call_text(step.name, unpacked(step.input)), len(steps))
        steps[place : place + 1] = [step]
        if step.awaits_approval:
            waiting[key] = place
    return steps


def holds(given: Any, wanted: Any) -> bool:
    """Whether a value has all that is wanted of it. An object may have other keys, at any depth."""
    given, wanted = unpacked(given), unpacked(wanted)
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(holds(given.get(key), item) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(holds, given, wanted))
    return matches(given, wanted, "exact")


def _known(arguments: Any) -> list[Any]:
    return [] if arguments is None else [unpacked(arguments)]


def _places(run: Run, caught: Sequence[CaughtCall]) -> list[int | None]:
    """Which tool step each caught call is: one with its arguments, or else any that is left of that tool."""
    free: defaultdict[str, dict[int, Step]] = defaultdict(dict)
    for place, step in enumerate(tool_steps(run) if caught else ()):
        free[step.name][place] = step
    places: list[int | None] = [None] * len(caught)
    for strictly in (True, False):
        for number, one in enumerate(caught):
            steps = free[one.tool] if places[number] is None else {}
            alike = (at for at, step in steps.items() if not strictly or holds(one.arguments, step.input))
            if (found := next(alike, None)) is not None:
                places[number] = found
                del steps[found]
    return places


def _asked_for(run: Run) -> Iterator[Call]:
    """The calls in the models' replies. Two tracers may both record a reply."""
    replies = (find_messages(node.step.output)[0] for node in nodes(run) if node.step.kind == "llm")
    asked = (call for messages in replies for message in messages for call in message.calls)
    for call in {call.id or call_text(call.name, call.arguments): call for call in asked}.values():
        yield Call(call.name, _known(call.arguments))


def _records_calls(run: Run) -> bool:
    """Whether a call would be among the steps. A lone span, or a record with a gap, shows nothing."""
    return not run.reading_gap and any(node.step.kind in ("llm", "tool", "decision") for node in nodes(run))


def _is_expected(call: Call, case: Case) -> bool:
    return any(call.fits(check) for check in case.expected_calls)


def _is_wrong(call: Call, check: CallCheck, case: Case) -> bool:
    return call.is_of(check) and not _is_expected(call, case)


def _too_many(check: CallCheck, made: list[Call], *, expected: bool) -> Failure:
    if not expected:
        return Failure(
            f"made a forbidden call of {check.tool}", f"It called {made[0]}, which the case forbids."
        )
    sentence = f"It was to call {opening(str(check), _QUOTED)}, and did so {len(made):,} times."
    return Failure(f"called {check.tool} too often", sentence)


def _too_few(check: CallCheck, made: list[Call], calls: list[Call]) -> Failure:
    other = next((call for call in calls if call.is_of(check)), None)
    instead = f"did so {counted(len(made), 'time')}" if made else f"called {other}" if other else "did not"
    sentence = f"It was to call {opening(str(check), _QUOTED)}, and {instead}."
    return Failure(f"did not call {check.tool} as expected", sentence)
