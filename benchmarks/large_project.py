"""A project of any size: twelve weeks of short made-up runs, a judge's scores and simulated reviews."""

import hashlib
import random
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import orjson

import vetloop_sdk
from benchmarks.traffic import TOOLS, WORDS
from core.audits.drawing import draw
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.store import items_of
from core.base.workspace import Access
from core.gate.local_trials import LocalServer
from core.gate.review import approve
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.intake.ingest import ingest
from core.mining.learning import learn
from core.policies import draft
from core.policies.rollouts import plan, steering
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.library import review_queue
from core.proposals.model import Evidence
from core.runs.model import Run
from core.runs.records import Record
from core.trials import casesets
from core.trials.cases import Case
from db.columns import now

_WEEKS, _VERSIONS, _TASK_TYPES, _TASKS = 12, 4, 8, 50_000
_LABELS_A_WEEK, _EXPERIENCES = 50, 200
_CASES, _ROLLED_OUT = 200, 2000
_JUDGED_SHARE = 0.2
_CHINESE = ("退款", "订单", "发票", "地址", "物流", "余额")


def id_of_run(number: int) -> str:
    """The id of the run with this number.

    The ids are in no order, like those of traces, which is the hard case for an index.
    """
    return hashlib.sha256(str(number).encode()).hexdigest()[:32]


def _passes(run_id: str) -> bool:
    return random.Random(run_id).random() < 0.7


def _records(runs: int) -> Iterator[dict[str, Any]]:
    chance, start = random.Random(0), now() - timedelta(weeks=_WEEKS)

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, k=count))

    for number in range(runs):
        run_id, task = id_of_run(number), chance.randrange(_TASKS)
        passed = _passes(run_id)
        call = {
            "kind": "tool",
            "name": chance.choice(TOOLS),
            "input": {"query": words(3)},
            "output": words(8),
        }
        yield {
            "id": run_id,
            "task": f"{words(8)} {chance.choice(_CHINESE)} #{task}",
            "task_id": str(task),
            "task_type": f"type-{task % _TASK_TYPES}",
            "version": f"build-{number * _VERSIONS // runs + 1}",
            "user": f"customer-{chance.randrange(_TASKS)}",
            "started_at": start + timedelta(weeks=_WEEKS * number / runs),
            "duration_s": round(chance.lognormvariate(1, 0.5), 2),
            "cost_usd": round(chance.uniform(0.001, 0.01), 4),
            "output": words(10),
            "outcome": passed,
            "steps": [
                {"kind": "llm", "name": "plan", "output": words(12)},
                call | ({"error": "timed out"} if chance.random() < 0.05 else {}),
                {"kind": "llm", "name": "answer", "output": words(10)},
            ],
        }
        if chance.random() < _JUDGED_SHARE:
            verdict = int(passed != (chance.random() < 0.05))
            yield {
                "run_id": run_id,
                "dimension": "success",
                "source": "judge",
                "rater": "j1",
                "value": verdict,
            }


def write_file(path: Path, runs: int) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(record) + b"\n" for record in _records(runs))


def add_reviews(access: Access) -> None:
    """Add an audit for each week, the last one still open, and a library with a few candidates."""
    for ago in reversed(range(_WEEKS)):
        until = now() - timedelta(weeks=ago)
        with access.write() as ctx:
            audit = draw(
                ctx, Plan(size=_LABELS_A_WEEK, seed=ago, since=until - timedelta(weeks=1), until=until)
            )
            for item in items_of(ctx, audit) if ago else []:
                submit(ctx, item.key, Submission({"success": float(_passes(item.run_id))}))
    chance = random.Random(0)
    with access.write() as ctx:
        targets = [
            lifecycle.propose(
                ctx,
                Experience(advice=f"Advice {number}.", trigger_condition=" ".join(chance.sample(WORDS, 6))),
                [Evidence(run_id=id_of_run(number))],
            ).target
            for number in range(_EXPERIENCES)
        ]
        approve(ctx, targets[10:], "Benchmark", release=True)


def add_learning(access: Access) -> None:
    """Add a pass of mining with no model, a trial, and a rollout that is under way."""
    learn(access)
    chance, server = random.Random(0), LocalServer(access)
    tasks = [" ".join(chance.sample(WORDS, 6)) for _ in range(_CASES)]
    with access.write() as ctx:
        casesets.save(ctx, "cases", [Case(task=task, expected="yes") for task in tasks])
        candidate = review_queue(ctx)[0].id
    vetloop_sdk.Trial(server, server.open({"cases": "cases", "revisions": [candidate]})["id"]).run(_guess)
    with access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(prompt="A new prompt"))
        steering.start(ctx, "Benchmark", plan.Plan(shares=[0.5], automatic=False))
    runs = []
    for number in range(_ROLLED_OUT):
        task, user = chance.choice(tasks), f"customer-{number}"
        given = guide(access, Task(task=task, user=user))
        fields = {"user": user, "version": given.version, "guidance_ids": [given.id]}
        runs.append(Record("benchmark", Run(task=task, outcome=_passes(user), **fields)))
    with access.write() as ctx:
        ingest(ctx, runs, "live")
    steering.steer(access)


def _guess(case: vetloop_sdk.TrialCase) -> None:
    with vetloop_sdk.Run(vetloop_sdk.Offline(), case.task) as run:
        run.output = "yes" if _passes(run.guidance().text + case.text) else "no"
