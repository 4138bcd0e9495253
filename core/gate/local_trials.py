"""What the SDK's runner asks of a server, answered from the data folder in the runner's own process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from core.base.validation import validated
from core.base.workspace import Access
from core.gate import trials
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.mining.sets import stages
from core.mining.sets.model import SetPlan
from core.mining.sets.readouts import RemedySet
from core.trials import opening, running, store, wording
from core.trials.plans import Plan


@dataclass(frozen=True)
class LocalServer:
    """A stand-in for the server in the runner's own process.

    Each answer is the JSON of the route that does the same.
    """

    access: Access

    def open(self, plan: Mapping[str, Any]) -> Any:
        with self.access.write() as ctx:
            return to_jsonable_python(opening.open_trial(ctx, validated(Plan, plan)))

    def open_trials(self) -> Any:
        with self.access.read() as ctx:
            return to_jsonable_python(store.list_trials(ctx, state="open"))

    def status(self, trial: int) -> Any:
        """The trial as it stands. No worker may be running, so this also does the judging that is due."""
        with self.access.read() as ctx:
            run_keys = trials.unscored_runs(ctx, trial) if store.get_trial(ctx, trial).awaits_judge else []
        for key in run_keys:
            trials.judge(self.access, trial, key)
        with self.access.read() as ctx:
            return to_jsonable_python(store.get_trial(ctx, trial))

    def tables(self, trial: int) -> Any:
        with self.access.read() as ctx:
            return wording.tables(store.get_trial(ctx, trial))

    def assignments(self, trial: int, arm: Any, after: int) -> Any:
        with self.access.read() as ctx:
            return to_jsonable_python(running.assignments(ctx, trial, arm, after))

    def guidance(self, request: Mapping[str, Any]) -> Any:
        return to_jsonable_python(guide(self.access, validated(Task, request)))

    def submit(self, trial: int, submission: Mapping[str, Any]) -> Any:
        with self.access.write() as ctx:
            return to_jsonable_python(trials.submit(ctx, trial, validated(running.Submission, submission)))

    def start_set(self, plan: Mapping[str, Any]) -> Any:
        with self.access.write() as ctx:
            return to_jsonable_python(RemedySet.read(ctx, stages.start(ctx, validated(SetPlan, plan))))

    def advance_set(self, number: int) -> Any:
        """No worker may be running, so this does the set's next stages itself."""
        with self.access.read() as ctx:
            waiting = RemedySet.read(ctx, number).trial
        if waiting:
            self.status(waiting)
        stages.advance(self.access, number)
        with self.access.read() as ctx:
            return to_jsonable_python(RemedySet.read(ctx, number))
