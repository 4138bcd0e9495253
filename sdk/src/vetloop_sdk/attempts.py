"""One case in one arm of a trial. While it runs, guidance, records and side effects all go through it."""

import copy
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, overload

from vetloop_sdk import tracing
from vetloop_sdk.arguments import Arguments
from vetloop_sdk.cases import TrialCase as TrialCase
from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.values import number, plain

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_STUB: Any = object()
# The tools that are marked in this process. A trial sees every call of these, with or without steps.
marked_tools: set[str] = set()


class TrialError(Exception):
    """The trial cannot go on. What has been run is kept, so it can be resumed."""


class LeftRecordError(Exception):
    """A call with side effects that the case's record does not hold. It was not made."""


class RecordedError(Exception):
    """The call that is replayed failed when it was recorded."""


class Attempt:
    """One case in one arm of a trial.

    It stands in for the client, as the backend of every run that starts while it is current.
    """

    def __init__(
        self, trial: int, assignment: Mapping[str, Any], ask: Callable[[dict[str, Any]], Any]
    ) -> None:
        case = assignment["case"]
        self.key: int = assignment["attempt"]
        self.repetition: int = assignment.get("repetition", 0)
        self.case = self.turn = TrialCase.from_json(case)
        self.calls: list[dict[str, Any]] = []
        self.runs: list[dict[str, Any]] = []
        self.guidance_ids: list[str] = []
        # The score that this turn was given, and the outcome of each turn before it.
        self.outcome: float | None = None
        self.earlier_outcomes: list[float | None] = []
        self.left_record: str | None = None
        self.fault: Exception | None = None
        self.setup: dict[str, Any] = {}
        self._names = {"trial": trial, "arm": assignment["arm"]}
        self._record: list[Mapping[str, Any]] = list(case["record"])
        self._stubs: Mapping[str, Any] = case.get("stubs", {})
        self._later_turns: list[str] = list(case.get("turns", ()))[1:]
        self._earlier_turns: list[str] = assignment.get("earlier_turns", [])
        self._stages_asked: set[str | None] = set()
        self._runs_before_turn = 0
        self._replaying = threading.Lock()
        # An older server knows nothing of calls and turns, and refuses their keys.
        self._server_takes_calls = "turns" in case
        self._ask = ask

    @property
    def run_of_turn(self) -> dict[str, Any]:
        """The last run that was recorded in this turn. It is empty if there is none."""
        return self.runs[-1] if len(self.runs) > self._runs_before_turn else {}

    @property
    def outcome_of_turn(self) -> float | None:
        return self.run_of_turn.get("outcome") if self.outcome is None else self.outcome

    def next_turn(self, output: Any) -> bool:
        """Go on to the user's next turn, if there is one. `output` is what the agent returned in this one."""
        if not self._later_turns or self.fault or self.run_of_turn.get("error"):
            return False
        answer = self.run_of_turn.get("output") if output is None else output
        self.earlier_outcomes.append(self.outcome_of_turn)
        self.outcome = None
        self.turn = self.turn.followed_by(answer, self._later_turns.pop(0))
        self._runs_before_turn = len(self.runs)
        return True

    def conduct(self) -> dict[str, Any]:
        """The keys of a submission that say which calls were caught, and how many turns were run."""
        told = {"calls": self.calls, "watched": sorted(marked_tools), "turns": self.turn.turn}
        return told if self._server_takes_calls else {}

    def guidance(self, task: Task | str, /, *, stage: str | None = None) -> Guidance:
        """The arm's guidance for a task.

        It comes whole or not at all: a run without its arm's guidance would be scored for something else.
        """
        asked = (task if isinstance(task, Task) else Task(task)).to_json()
        request = asked | self.case.task.to_json() | {"task": asked["task"], "stage": stage} | self._names
        if "conversation_id" in request or self._earlier_turns:
            request["conversation_id"] = self.case.conversation_id
        try:
            # Advice lasts through a conversation, so the history must have its chance to draw some.
            # These calls are not the run's own: what only they were given never reached the agent.
            for said in () if stage in self._stages_asked else self._earlier_turns:
                self._whole(request | {"task": said})
            self._stages_asked.add(stage)
            body = self._whole(request)
        except Exception as error:
            self.fault = error
            raise
        self.guidance_ids.append(body["id"])
        return Guidance.from_json(body)

    def _whole(self, request: dict[str, Any]) -> Any:
        body = self._ask(request)
        if body.get("warning"):
            raise TrialError(f"The guidance is incomplete. {body['warning']}")
        return body

    def record(self, run: Mapping[str, Any], /) -> None:
        self.runs.append(plain(run))

    def score(self, score: Mapping[str, Any]) -> None:
        """Take a score as the attempt's outcome, if it is the environment's `success` for the whole run.

        No other score means anything in a trial.
        """
        if (score["source"], score["dimension"], score.get("step")) == ("environment", "success", None):
            self.outcome = number(score["value"], 0, 1)

    def replay(
        self,
        tool: str,
        same_input: Callable[[Any], bool],
        arguments: Mapping[str, Any] | None = None,
        stub: Callable[[], Any] | None = None,
    ) -> Any:
        """Answer a call with side effects: from the record, else the case's stub, else the tool's own.

        Each recorded call is replayed once.
        """
        self.calls.append(caught := {"tool": tool, "arguments": plain(arguments or {})})
        try:
            output = self._answer(tool, same_input, stub)
        except Exception as error:
            caught |= {"error": str(error), "blocked": isinstance(error, LeftRecordError)}
            raise
        caught["output"] = plain(output)
        return output

    def _answer(self, tool: str, same_input: Callable[[Any], bool], stub: Callable[[], Any] | None) -> Any:
        with self._replaying:  # Frameworks make a model's calls side by side.
            place = next(
                (
                    at
                    for at, one in enumerate(self._record)
                    if one["tool"] == tool and same_input(one["input"])
                ),
                None,
            )
            call = None if place is None else self._record.pop(place)
        if call and call["error"]:
            raise RecordedError(call["error"])
        if call:
            return call["output"]
        if tool in self._stubs:
            return plain(self._stubs[tool])
        if stub:
            return stub()
        # The server knows a block by the last sentence.
        self.left_record = f"{tool} has side effects, and the record holds no such call. It was blocked."
        raise LeftRecordError(self.left_record)


_current: ContextVar[Attempt | None] = ContextVar("vetloop_attempt", default=None)
_under_way: set[Attempt] = set()
_trials: set[object] = set()
_lock = threading.Lock()


def current() -> Attempt | None:
    """The attempt under way, or None.

    A thread that the agent starts lacks the context, and must not make real calls for that reason.
    """
    if attempt := _current.get():
        return attempt
    if not _under_way:
        return None
    with _lock:
        attempts = list(_under_way)
    if len(attempts) <= 1:
        return next(iter(attempts), None)
    error = TrialError("The agent starts threads of its own, so run the trial with workers=1.")
    for attempt in attempts:
        attempt.fault = error
    raise error


def replaying() -> Attempt | None:
    """The attempt that must replay a call with side effects. None means that the call may be made."""
    attempt = current()
    if attempt is None and _trials:
        raise LeftRecordError("This call belongs to no case of the trial that is running. It was blocked.")
    return attempt


@contextmanager
def trial_running() -> Iterator[None]:
    """Mark a trial as running for the length of the block.

    A thread that outlives its case must not make real calls in the gap before the next one.
    """
    _trials.add(trial := object())
    try:
        with tracing.in_trial():
            yield
    finally:
        _trials.discard(trial)


@contextmanager
def attempting(attempt: Attempt) -> Iterator[None]:
    token = _current.set(attempt)
    with _lock:
        _under_way.add(attempt)
    try:
        yield
    finally:
        with _lock:
            _under_way.discard(attempt)
        _current.reset(token)


@overload
def side_effects(function: Function, *, stub: Any = ..., name: str | None = ...) -> Function: ...


@overload
def side_effects(*, stub: Any = ..., name: str | None = ...) -> Callable[[Function], Function]: ...


def side_effects(function: Any = None, *, stub: Any = _NO_STUB, name: str | None = None) -> Any:
    """Mark a tool that changes the world. In a trial it is never called: it is replayed, stubbed or blocked.

    Put it under your framework's own decorator: `@side_effects(stub="Refunded.")`.
    `stub` is what it then returns, or a function of its arguments. `name` is the tool's, if that differs.
    """
    if function is None:
        return functools.partial(side_effects, stub=stub, name=name)
    signature, inner = inspect.signature(function), function
    while isinstance(inner, functools.partial) and not hasattr(inner, "__name__"):
        inner = inner.func
    tool = name or str(getattr(inner, "__name__", type(inner).__name__))
    marked_tools.add(tool)

    def replayed(attempt: Attempt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def stubbed() -> Any:
            return stub(*args, **kwargs) if callable(stub) else copy.deepcopy(stub)

        arguments = Arguments.of(signature, args, kwargs)
        return attempt.replay(tool, arguments.are, arguments.whole, None if stub is _NO_STUB else stubbed)

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        attempt = replaying()
        return replayed(attempt, args, kwargs) if attempt else function(*args, **kwargs)

    @functools.wraps(function)
    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        attempt = replaying()
        if attempt is None:
            return await function(*args, **kwargs)
        output = replayed(attempt, args, kwargs)
        return await output if inspect.isawaitable(output) else output

    waits = any(map(inspect.iscoroutinefunction, (function, inner, type(inner).__call__)))
    marked: Any = guarded_async if waits else guarded
    if not hasattr(function, "__name__"):  # Frameworks name and describe a tool by these.
        marked.__name__ = marked.__qualname__ = tool
        marked.__doc__ = inner.__doc__
    return marked
