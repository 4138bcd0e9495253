"""Runs your agent on a trial's cases, in your own process."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self, runtime_checkable

from vetloop_sdk.attempt_runs import Ending, run_of, running
from vetloop_sdk.attempts import Attempt, TrialCase, TrialError, trial_running
from vetloop_sdk.guidance import Task
from vetloop_sdk.recording import describe
from vetloop_sdk.trial_server import TrialServer
from vetloop_sdk.values import number, plain

Arm = Literal["baseline", "candidate"]
Check = Callable[[TrialCase, Any], float | bool]

# So many exceptions in a row are an outage or a bug, and say nothing about the change.
MOST_CRASHES_IN_A_ROW = 5


@runtime_checkable
class _Agent(Protocol):
    def run(self, task: Task, *, id: str | None = None) -> Any: ...


Subject = _Agent | Callable[[TrialCase], Any]


@dataclass(frozen=True)
class TrialStatus:
    """A trial's state and result.

    `verdict` is None until every run is made and scored. `body` is all that the server said.
    """

    id: int
    state: str
    verdict: Literal["passed", "failed", "unclear"] | None
    gain: float | None
    interval: tuple[float, float] | None
    summary: str
    body: Mapping[str, Any]

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        progress, result = body["progress"], body["result"] or {}
        held_out = result.get("held_out", {})
        summary = f"Trial {body['id']} is {body['state']}."
        if result:
            said = "is unclear" if body["verdict"] == "unclear" else body["verdict"]
            summary = f"Trial {body['id']} {said}. {result['reason']}"
        elif body["state"] == "open":
            summary += f" Runs to make: {progress['waiting']:,}. Runs to score: {progress['unscored']:,}."
        interval = tuple(held_out["interval"]) if held_out.get("interval") else None
        return cls(body["id"], body["state"], body["verdict"], held_out.get("gain"), interval, summary, body)

    def __str__(self) -> str:
        return self.summary


class Trial:
    """A trial to run your agent on. Get one from `Vetloop.trial`. Running it again does only what is left."""

    def __init__(self, server: TrialServer, id: int) -> None:
        self.id = id
        self._server = server

    def status(self) -> TrialStatus:
        return TrialStatus.from_json(self._server.status(self.id))

    def wait(self, timeout: float = 3600, every: float = 2) -> TrialStatus:
        """Wait for the verdict, when a judge, people or another runner have the rest to do."""
        end = time.monotonic() + timeout
        while (status := self.status()).state == "open" and (left := end - time.monotonic()) > 0:
            time.sleep(min(every, left))
        return status

    def run(
        self,
        agent: Subject,
        *,
        check: Check | None = None,
        arm: Arm | None = None,
        workers: int = 1,
        setup: Mapping[str, Any] | None = None,
        progress: Callable[[TrialStatus], object] | None = None,
    ) -> TrialStatus:
        """Run your agent on the trial's remaining cases, and return the trial's status.

        `agent` is an `Agent`, or a function from a case to its output or to an `Agent` made for it.
        Of a conversation, it is called once for each of the user's turns.
        `check` scores an output from 0 to 1. `setup` names what both arms must share, such as a budget.
        """
        if inspect.iscoroutinefunction(agent):
            options: dict[str, Any] = {"check": check, "arm": arm, "setup": setup, "progress": progress}
            return asyncio.run(self.arun(agent, workers=workers, **options))
        work = _Work(self._server, self.id, check, setup or {}, progress)
        with trial_running():
            for attempts in work.batches(arm, workers):
                if workers == 1:  # In this thread, to which the agent's connections may be bound.
                    work.hand_in(work.make(agent, *attempts))
                    continue
                with ThreadPoolExecutor(workers) as pool:
                    futures = [pool.submit(work.make, agent, attempt) for attempt in attempts]
                    try:
                        for future in futures:
                            work.hand_in(future.result())
                    finally:
                        pool.shutdown(cancel_futures=True)
            return work.finish()

    async def arun(
        self,
        agent: Subject,
        *,
        check: Check | None = None,
        arm: Arm | None = None,
        workers: int = 1,
        setup: Mapping[str, Any] | None = None,
        progress: Callable[[TrialStatus], object] | None = None,
    ) -> TrialStatus:
        """Run the trial as `run` does, with an async function. Anything else is run in a thread."""
        work = _Work(self._server, self.id, check, setup or {}, progress)
        places, batches = asyncio.Semaphore(workers), work.batches(arm, workers)

        async def make(attempt: Attempt) -> dict[str, Any]:
            async with places:
                return await work.amake(agent, attempt)

        with trial_running():
            while attempts := await asyncio.to_thread(next, batches, None):
                tasks = [asyncio.create_task(make(attempt)) for attempt in attempts]
                try:
                    for task in tasks:
                        await asyncio.to_thread(work.hand_in, await task)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
            return await asyncio.to_thread(work.finish)


class _Work:
    """The state of one call of `run`."""

    def __init__(
        self,
        server: TrialServer,
        trial: int,
        check: Check | None,
        setup: Mapping[str, Any],
        progress: Callable[[TrialStatus], object] | None,
    ) -> None:
        self._server, self._trial = server, trial
        self._check, self._setup, self._progress = check, setup, progress
        self._held: list[dict[str, Any]] = []
        self._any_ran = False

    def batches(self, arm: Arm | None, workers: int) -> Iterator[list[Attempt]]:
        if workers < 1:
            raise ValueError("workers must be at least 1")
        status = self._server.status(self._trial)
        if status["state"] != "open":
            return
        if status["design"]["code"] and arm is None:
            raise TrialError(
                "The arms of this trial differ in code. Run each from its own checkout, by its name."
            )
        if self._check and (scoring := status["design"]["scoring"]) != "check":
            raise TrialError(f'This trial\'s scoring is "{scoring}". To use a check, open one with "check".')
        self._any_ran = status["progress"]["waiting"] < status["progress"]["total"]
        after = 0
        while page := self._server.assignments(self._trial, arm, after):
            attempts = [Attempt(self._trial, one, self._server.guidance) for one in page]
            yield from ([attempts] if workers > 1 else ([attempt] for attempt in attempts))
            after = page[-1]["attempt"]

    def make(self, agent: Subject, attempt: Attempt) -> dict[str, Any]:
        with running(attempt) as ending:
            while True:
                made = agent if isinstance(agent, _Agent) and not callable(agent) else agent(attempt.turn)
                if inspect.iscoroutine(made):
                    made.close()
                    attempt.fault = TrialError("The agent returned a coroutine. Pass an async function.")
                if not attempt.next_turn(output := self._output(made, attempt)):
                    break
            ending.output = output
        return self._submission(attempt, ending)

    async def amake(self, agent: Subject, attempt: Attempt) -> dict[str, Any]:
        if not inspect.iscoroutinefunction(agent):
            return await asyncio.to_thread(self.make, agent, attempt)
        with running(attempt) as ending:
            while True:
                output = await asyncio.to_thread(self._output, await agent(attempt.turn), attempt)
                if not attempt.next_turn(output):
                    break
            ending.output = output
        return self._submission(attempt, ending)

    def hand_in(self, submission: dict[str, Any]) -> None:
        """Send an attempt's submission, or hold it back if the agent raised an exception.

        An exception counts as a failure only once a later case has run, which an outage does not allow.
        """
        crashed = submission.pop("crashed")
        self._held.append(submission)
        if not crashed:
            self._any_ran = True
            self._send_held()
        elif len(self._held) >= MOST_CRASHES_IN_A_ROW:
            raise self._outage()

    def finish(self) -> TrialStatus:
        if self._held and not self._any_ran:
            raise self._outage()
        self._send_held()
        return TrialStatus.from_json(self._server.status(self._trial))

    def _send_held(self) -> None:
        while self._held:
            status = self._server.submit(self._trial, self._held.pop(0))
            if self._progress:
                self._progress(TrialStatus.from_json(status))

    def _outage(self) -> TrialError:
        errors = [one["run"]["error"] for one in self._held]
        return TrialError(
            f"The agent raised an exception {len(errors)} times in a row. The last: {errors[-1]}. "
            f"Those runs were not counted. Mend it, then resume trial {self._trial}."
        )

    def _output(self, made: Any, attempt: Attempt) -> Any:
        if not isinstance(made, _Agent):
            return made
        # The id seeds exploration, so both arms draw alike. The server gives the run its own.
        again = f"-{attempt.repetition}" if attempt.repetition else ""
        task = replace(attempt.turn.task, text=attempt.turn.text_with_history)
        made.run(task, id=f"trial-{self._trial}-{attempt.case.id}{again}")
        return None

    def _submission(self, attempt: Attempt, ending: Ending) -> dict[str, Any]:
        if attempt.fault:
            raise attempt.fault
        run = run_of(attempt, ending) | {"task": attempt.turn.text_with_history}
        if self._check and not (run.get("error") or attempt.left_record):
            output = run.get("output") if ending.output is None else ending.output
            try:
                run["outcome"] = number(self._check(attempt.turn, output), 0, 1)
            except Exception as error:
                raise TrialError(
                    f"The check raised {describe(error)} on the case {attempt.case.id}. "
                    f"Mend it, then resume trial {self._trial}."
                ) from error
        return {
            "attempt": attempt.key,
            "run": run,
            "inconclusive": attempt.left_record,
            "setup": plain(attempt.setup | dict(self._setup)),
            **attempt.conduct(),
            "crashed": ending.error is not None and not attempt.left_record,
        }
