"""The order agent at work."""

import random
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from core.base.workspace import Access
from core.demo.scoring import scores_for
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.intake.ingest import ingest
from core.runs.model import Run, Score
from core.runs.records import Record
from db.columns import clock_set_to
from vetloop_sdk import Guidance
from vetloop_sdk import Task as AgentTask
from vetloop_sdk.examples.orders import Shop, SimulatedClock, generate_questions, simulated_agent

_RUNS_A_DAY = 16
_QUESTIONS = 60
_SHOP_DAYS = 30
_CUSTOMERS = 12
_FOLLOW_UP_SHARE = 0.12
_WORKING_HOURS = (8, 18)


class LocalBackend:
    """The engine itself, where an agent's server would be. Runs wait in a list."""

    def __init__(self, access: Access) -> None:
        self.runs: list[Run] = []
        self._access = access

    def guidance(self, task: AgentTask, /, *, stage: str | None = None) -> Guidance:
        return Guidance.from_json(asdict(guide(self._access, Task(**task.to_json()))))

    def record(self, run: dict[str, Any], /) -> None:
        self.runs.append(Run(**run))


class Traffic(LocalBackend):
    """The order agent's simulated traffic.

    The same questions come up again and again, so versions can be compared task by task.
    """

    def __init__(self, access: Access, start: datetime) -> None:
        shop = Shop.generate(first_day=(start - timedelta(_SHOP_DAYS)).date(), days=_SHOP_DAYS)
        super().__init__(access)
        self._chance = random.Random(0)
        self._questions = generate_questions(shop, _QUESTIONS)
        self._clock = SimulatedClock(start)
        self._agent = simulated_agent(shop, self, self._clock)
        self._given: Guidance | None = None

    def work(self, day: datetime) -> None:
        """Make one day's runs, and store them with their scores."""
        first, scores = len(self.runs), list[Score]()
        hours = sorted(self._chance.uniform(*_WORKING_HOURS) for _ in range(_RUNS_A_DAY))
        for hour in hours:
            begins = day + timedelta(hours=hour)
            user, conversation = (
                f"customer-{self._chance.randint(1, _CUSTOMERS)}",
                f"chat-{len(self.runs) + 1}",
            )
            if len(self.runs) > first and self._chance.random() < _FOLLOW_UP_SHARE:
                user, conversation = str(self.runs[-1].user), str(self.runs[-1].conversation_id)
            else:
                self._clock.set(begins)
            asked = self._chance.choice(self._questions)
            task = replace(asked.task, user=user, conversation_id=conversation)
            self._given = None
            with clock_set_to(begins):
                self._agent.run(task, grade=asked.grade, id=f"run-{len(self.runs) + 1:04}")
            self._clock.sleep(self._chance.uniform(20, 90))
            scores += scores_for(self.runs[-1], asked.answer)
        stored: list[Run | Score] = [*self.runs[first:], *scores]
        with clock_set_to(day + timedelta(hours=_WORKING_HOURS[1] + 1)), self._access.write() as ctx:
            ingest(ctx, [Record("demo", item) for item in stored], "live")

    def guidance(self, task: AgentTask, /, *, stage: str | None = None) -> Guidance:
        # No experience here is meant for one stage, so one call serves the whole run.
        self._given = self._given or super().guidance(task)
        return self._given
