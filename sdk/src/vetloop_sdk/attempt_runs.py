"""The run of a trial's attempt: all that the agent recorded or traced while it lasted."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from vetloop_sdk import tracing
from vetloop_sdk.attempts import Attempt, attempting
from vetloop_sdk.recording import describe
from vetloop_sdk.values import plain


@dataclass
class Ending:
    output: Any = None
    error: str | None = None
    seconds: float = 0
    traced: dict[str, Any] = field(default_factory=dict)


@contextmanager
def running(attempt: Attempt) -> Iterator[Ending]:
    ending, started = Ending(), time.monotonic()
    try:
        with attempting(attempt), tracing.in_attempt(attempt.key) as ending.traced:
            yield ending
    except Exception as error:
        ending.error = describe(error)
    ending.seconds = round(time.monotonic() - started, 6)


def run_of(attempt: Attempt, ending: Ending) -> dict[str, Any]:
    """The one run that is handed in for an attempt."""
    run = _joined(attempt.runs) | attempt.case.task.to_json()
    run |= {"guidance_ids": attempt.guidance_ids, "duration_s": run.get("duration_s", ending.seconds)}
    ended = {"output": plain(ending.output), "error": ending.error, "outcome": attempt.outcome}
    run |= {name: value for name, value in ended.items() if value is not None}
    if attempt.turn.turn > 1:
        run = _of_several_turns(run, attempt, ending)
    return run | ending.traced


def _of_several_turns(run: dict[str, Any], attempt: Attempt, ending: Ending) -> dict[str, Any]:
    """The worst turn gives the outcome, and no earlier answer stands in for the last turn's."""
    last = attempt.outcome_of_turn
    if last is None and run.get("error") and any(one is not None for one in attempt.earlier_outcomes):
        last = 0.0
    if known := [one for one in (*attempt.earlier_outcomes, last) if one is not None]:
        run = run | {"outcome": min(known)}
    if ending.output is None and not attempt.run_of_turn:
        run = {name: value for name, value in run.items() if name != "output"}
    return run


def _joined(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The runs of one case, such as the turns of a conversation, joined into one. The last one ends it."""
    if len(runs) <= 1:
        return dict(*runs)
    steps = [
        step | {name: f"r{place}-{step[name]}" for name in ("id", "parent_id") if step.get(name)}
        for place, run in enumerate(runs, 1)
        for step in run.get("steps", ())
    ]
    totals = {
        name: sum(values)
        for name in ("duration_s", "cost_usd")
        if (values := [run[name] for run in runs if run.get(name) is not None])
    }
    return runs[-1] | totals | {"steps": steps, "started_at": runs[0].get("started_at")}
