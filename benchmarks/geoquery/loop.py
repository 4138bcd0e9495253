"""Vetloop's way: record the runs and their corrections, try a set of remedies, and release what passes.

The settings are the defaults, except that the limits on cost and latency are off, since the agent's replies
are cached. With them on, a set that makes the prompt ten times as long can fail on cost. In the noisy
variant, the questions for choosing keep their right rows.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.geoquery.agent import SqlAgent
from benchmarks.geoquery.data import Question, Rows, Split, corrections
from core.base.workspace import Access
from core.gate.local_trials import LocalServer
from core.gate.remedy_sets import approve_set
from core.gate.review import approve
from core.intake.ingest import ingest
from core.llm.budget import spending
from core.mining.findings import mined_candidates
from core.mining.learning import learn
from core.mining.sets.readouts import RemedySet, latest_set
from core.policies import draft, versions
from core.policies.draft import PolicyEdit
from core.runs.arrivals import newest_run
from core.runs.bodies import export_runs
from core.runs.formats import read_runs
from core.runs.model import Score
from core.runs.records import Record
from core.scoring.scales import CORRECTION
from core.trials import casesets
from core.trials.cases import Case
from vetloop_sdk import Guidance, Task
from vetloop_sdk.learning import run_set
from vetloop_sdk.recording import Run

# Most replies are replayed, so their times mean nothing, and this measures accuracy alone.
_PLAN = {"cases": "trial", "latency_rise": None, "cost_rise": None}


@dataclass(frozen=True)
class _Prefetching(LocalServer):
    """It has the agent answer all of a trial's cases at once, which a local model does much faster."""

    agent: SqlAgent

    def assignments(self, trial: int, arm: Any, after: int) -> Any:
        if not after:
            self.agent.answer_all([*self._questions(trial)])
        return super().assignments(trial, arm, after)

    def _questions(self, trial: int) -> Iterator[tuple[str, str]]:
        after = 0
        while page := super().assignments(trial, None, after):
            for one in page:
                asked = {"task": one["case"]["task"], "trial": trial, "arm": one["arm"]}
                yield Guidance.from_json(self.guidance(asked)).system_prompt(), asked["task"]
            after = page[-1]["attempt"]


@dataclass(frozen=True)
class Loop:
    """One project. It is also the backend of its runs, so that no server is needed."""

    access: Access
    agent: SqlAgent

    def guidance(self, task: Task, /, *, stage: str | None = None) -> Guidance:
        return Guidance.from_json(LocalServer(self.access).guidance(task.to_json() | {"stage": stage}))

    def record(self, run: dict[str, Any], /) -> None:
        with self.access.write() as ctx:
            ingest(ctx, list(read_runs(json.dumps(run).encode())), "live")

    def prompt_for(self, question: Question) -> str:
        return self.guidance(Task(question.text)).system_prompt()

    def learn(self, split: Split, *, noisy: bool, tried: bool) -> dict[str, Any]:
        """Go through the loop, from wherever the project stands, and return what it took."""
        with self.access.read() as ctx:
            begun, found = newest_run(ctx) is not None, latest_set(ctx)
        if not begun:
            self._work(split, noisy=noisy)
        if not tried:
            return self._release_drafts()
        if not (found and found.stage == "done"):
            ended = run_set(
                _Prefetching(self.access, self.agent), lambda case: self._run(case.task), _PLAN, announce=_say
            )
            found = RemedySet.model_validate(ended)
        with self.access.write() as ctx:
            if found.verdict == "passed" and found.undecided:
                approve_set(ctx, found.id, release=True)
            spent = spending(ctx)
            asked = {json.dumps(json.loads(line)["steps"][0]["input"]) for line in export_runs(ctx)}
        return {
            # The agent is deterministic, so no way is charged for asking it the same thing again.
            "agent_runs": len(asked),
            "agent_runs_with_repeats": len(split.learn) + found.runs,
            "large_calls": sum(row.calls for row in spent),
            "large_tokens": sum(row.tokens for row in spent),
            "remedies": [one.fate for one in found.members],
            "confirmation": f"{found.verdict}: {found.detail}",
        }

    def _release_drafts(self) -> dict[str, Any]:
        if errors := learn(self.access).errors:
            raise errors[0]
        with self.access.write() as ctx:
            if drafts := [one.target for one in mined_candidates(ctx)]:
                approve(ctx, drafts, "Untried, to measure the drafts alone", release=True)
        return {}

    def _work(self, split: Split, *, noisy: bool) -> None:
        tries = self.agent.answer_all([(self.agent.prompt, one.text) for one in split.learn])
        answers = {one.id: own[-1].rows for one, own in zip(split.learn, tries, strict=True)}
        corrected = corrections([one for one in split.learn if answers[one.id] != one.rows], noisy=noisy)
        with self.access.write() as ctx:
            if not versions.live_key(ctx):
                draft.edit(ctx, PolicyEdit(prompt=self.agent.prompt))
                draft.release(ctx, "The first prompt")
            cases = [Case(id=one.id, task=one.text, expected=one.rows) for one in split.trial]
            casesets.save(ctx, "trial", cases)
        for one in split.learn:
            self._run(Task(one.text), one.id, outcome=one.id not in corrected)
        self._correct(corrected)

    def _run(self, task: Task, run_id: str | None = None, outcome: bool | None = None) -> Rows | None:
        with Run(self, task, id=run_id) as run:
            for made in self.agent.answer(run.guidance().system_prompt(), task.text):
                run.llm(self.agent.model, made.messages, made.sql)
                run.tool("query", {"sql": made.sql}, made.rows).error = made.error
            run.output, run.outcome = made.rows, outcome
        return made.rows

    def _correct(self, corrected: Mapping[str, Rows]) -> None:
        scores = [
            Score(run_id=run_id, dimension=CORRECTION, source="customer", value=0, reason=json.dumps(rows))
            for run_id, rows in corrected.items()
        ]
        with self.access.write() as ctx:
            ingest(ctx, [Record("correction", score) for score in scores], "live")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
