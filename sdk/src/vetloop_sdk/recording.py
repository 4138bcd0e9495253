"""Records one run and its steps. Nothing here raises into the agent."""

import asyncio
import inspect
import itertools
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, Protocol, Self

from vetloop_sdk import attempts, tracing
from vetloop_sdk.generators import generator_entering
from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.values import number, plain

log = logging.getLogger("vetloop_sdk")

StepKind = Literal["message", "llm", "tool", "decision", "reflection", "span"]
ErrorKind = Literal["arguments", "permission", "unavailable", "transient"]

# A context variable, so that concurrent tasks each nest under their own step.
_open_step: ContextVar["Step | None"] = ContextVar("vetloop_step", default=None)


class Backend(Protocol):
    """Where guidance comes from and finished runs go. `Vetloop` is one."""

    def guidance(self, task: Task, /, *, stage: str | None = None) -> Guidance: ...

    def record(self, run: dict[str, Any], /) -> None: ...


class Clock(Protocol):
    """Seconds since the epoch, and a way to wait. The `time` module is one."""

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Candidate:
    """An action that was weighed. `state` is the actions before it; by default, those chosen so far."""

    action: str
    score: float | None = None
    chosen: bool = False
    reason: str | None = None
    state: tuple[str, ...] | None = None


class Step:
    """One step of a run. Use it in `with` to time it, record an exception, and nest the steps made inside."""

    def __init__(self, run: "Run", step_id: str, kind: StepKind, name: str, input: Any) -> None:
        self.id = step_id
        self.output: Any = None
        self.error: str | None = None
        self.error_kind: ErrorKind | None = None
        self.role: str | None = None
        self.reasoning: str | None = None
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.finish_reason: str | None = None
        self.attributes: dict[str, Any] = {}
        self._run = run
        self._outer = _open_step.get()
        self._started = run.clock.time()
        self._fixed: dict[str, Any] = {
            "parent_id": self._outer.id if self._outer and self._outer._run is run else None,
            "kind": kind,
            "name": _text(name),
            "input": plain(input),  # Copied now, since agents go on appending to their message list.
            "started_at": _iso(self._started),
        }

    def __enter__(self) -> Self:
        _open_step.set(self)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        _open_step.set(self._outer)
        self._fixed["duration_s"] = _since(self._started, self._run.clock)
        self.output = plain(self.output)
        self.error = self.error or describe(error)

    def to_json(self) -> dict[str, Any]:
        texts = ("error", "error_kind", "role", "reasoning", "model", "finish_reason")
        return _present(
            id=self.id,
            **self._fixed,
            **{key: _text(getattr(self, key)) for key in texts},
            output=plain(self.output),
            input_tokens=_count(self.input_tokens),
            output_tokens=_count(self.output_tokens),
            attributes=plain(self.attributes) if self.attributes else None,
        )


class Run:
    """One attempt at one task. Leaving its `with` block, or `finish()`, hands it to the backend.

    With a `Vetloop` as its backend, the OpenTelemetry spans that start in the block become its steps.
    """

    def __init__(self, backend: Backend, task: Task, *, id: str | None = None, clock: Clock = time) -> None:
        self._backend: Backend = attempts.current() or backend
        self._joins_trace = getattr(self._backend, "join_traces", False)
        self._own_id = id or task.run_id
        self._in_trace = ExitStack()
        self.id = self._own_id or (self._joins_trace and tracing.claim_trace()) or tracing.new_id()
        self.task = task
        self.clock = clock
        self.output: Any = None
        self.outcome: float | bool | None = None
        self.error: str | None = None
        self.version: str | None = None
        self.model: str | None = None
        self.cost_usd: float | None = None
        self.explored: bool | None = None
        self._started = clock.time()
        self._steps: list[Step] = []
        self._step_numbers = itertools.count(1)
        self._given: list[Guidance] = []
        self.path: tuple[str, ...] = ()
        self._finished = False

    def guidance(self, stage: str | None = None) -> Guidance:
        """Ask for guidance, and note on the run what it was given."""
        return self._note(self._backend.guidance(replace(self.task, run_id=self.id), stage=stage))

    async def aguidance(self, stage: str | None = None) -> Guidance:
        """`guidance` without blocking the event loop."""
        if ask := getattr(self._backend, "aguidance", None):
            return self._note(await ask(replace(self.task, run_id=self.id), stage=stage))
        return await asyncio.to_thread(self.guidance, stage)

    def _note(self, guidance: Guidance) -> Guidance:
        self._given.append(guidance)
        self.version = self.version or guidance.version
        return guidance

    def step(self, kind: StepKind, name: str = "", input: Any = None, output: Any = None) -> Step:
        step = Step(self, f"s{next(self._step_numbers)}", kind, name, input)
        step.output = plain(output)
        self._steps.append(step)
        return step

    def tool(self, name: str, input: Any = None, output: Any = None) -> Step:
        return self.step("tool", name, input, output)

    def llm(self, model: str, input: Any = None, output: Any = None) -> Step:
        step = self.step("llm", model, input, output)
        step.model = model
        self.model = self.model or model
        return step

    def decision(
        self, name: str, candidates: Iterable[Candidate] | Mapping[str, float], chosen: str | None = None
    ) -> Step:
        """Record what was weighed: candidates, or scores by action with the `chosen` one named."""
        step = self.step("decision", name)
        try:
            if isinstance(candidates, Mapping):
                candidates = [Candidate(action, score) for action, score in candidates.items()]
            before, rows = self.path, []
            for candidate in candidates:
                state = before if candidate.state is None else tuple(map(_line, candidate.state))
                action = _line(candidate.action)
                taken = bool(candidate.chosen) or candidate.action == chosen
                score, reason = number(candidate.score), _text(candidate.reason)
                rows.append(
                    _present(state="\n".join(state), action=action, score=score, chosen=taken, reason=reason)
                )
                if taken:
                    self.path = (*state, action)
            step._fixed["candidates"] = rows
        except Exception:
            log.exception("The candidates of decision %r could not be recorded", name)
        return step

    def finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        try:
            self._backend.record(self.to_json())
        except Exception:
            log.exception("Run %s could not be recorded", self.id)

    def to_json(self) -> dict[str, Any]:
        outcome = number(self.outcome, 0, 1)
        if outcome is None and self.outcome is not None:
            log.warning("Run %s has no outcome, as %r is not from 0 to 1", self.id, self.outcome)
        return _present(
            id=_text(self.id),
            **replace(self.task, run_id=None).to_json(),
            version=_text(self.version),
            model=_text(self.model),
            guidance_ids=[given.id for given in self._given if given.id] or None,
            stale_guidance=any(given.stale for given in self._given) or None,
            explored=self.explored,
            started_at=_iso(self._started),
            duration_s=_since(self._started, self.clock),
            cost_usd=number(self.cost_usd, 0),
            output=plain(self.output),
            error=_text(self.error),
            outcome=outcome,
            steps=[step.to_json() for step in self._steps],
        )

    def __enter__(self) -> Self:
        if self._joins_trace:
            generator = generator_entering(inspect.currentframe())
            self._in_trace = tracing.enter_run(
                str(self.id), names_trace=not self._own_id, generator=generator
            )
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.error = self.error or describe(error)
        self.finish()
        self._in_trace.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.__exit__(_type, error, _traceback)


def describe(error: BaseException | None) -> str | None:
    return None if error is None else f"{type(error).__name__}: {plain(error)}".removesuffix(": ")


def _present(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _text(value: Any) -> str | None:
    return value if value is None or type(value) is str else str(plain(value))


def _line(value: Any) -> str:
    return " ".join((_text(value) or "").split())


def _count(value: Any) -> int | None:
    amount = None if value is None else number(value, 0)
    return None if amount is None else int(amount)


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def _since(moment: float, clock: Clock) -> float:
    return round(max(0.0, clock.time() - moment), 6)
