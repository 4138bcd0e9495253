"""A trial: what was fixed when it opened, how far it has come, and what it found."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from core.policies.limits import RiseLimits
from core.stats.intervals import Estimate
from core.trials.casesets import CaseSet
from core.trials.matching import Match
from core.trials.plans import Scoring

Verdict = Literal["passed", "failed", "unclear"]
State = Literal["open", "concluded", "cancelled"]


class Tried(BaseModel, frozen=True):
    key: int
    id: str
    kind: str
    number: int
    title: str


class Change(BaseModel, frozen=True):
    name: str
    before: Any
    after: Any


class Design(BaseModel, frozen=True):
    """How the candidate differs from the baseline, and how runs are scored."""

    baseline: str | None
    from_live: bool = True
    tried: list[Tried]
    beside: list[Tried]  # The rest of a batch from which one member is left out. Both arms have these.
    removed: list[str]
    changes: list[Change]
    shared: dict[str, Any]
    code: bool  # Each arm runs from its own checkout.
    scoring: Scoring
    match: Match
    judges: list[str]
    use: int  # Which use of its case set this is.
    warnings: list[str]  # About the set, as it was then.
    dropped: list[int] = []  # The keys of the revisions that only the baseline has.
    repeats: int = 1
    tries: int = 1  # Which of the set's uses this is, of those that could have passed.
    limits: RiseLimits = RiseLimits()
    # It helps to choose among remedies, on cases picked for that. It says nothing for or against a revision.
    screening: bool = False


class Facts(BaseModel, frozen=True):
    """What a trial keeps of one run, apart from its score."""

    steps: int = 0
    duration_s: float | None = None
    cost_usd: float | None = None
    cost_is_estimate: bool = False
    crashed: bool = False
    guided: bool = False
    calls: int = 0  # For guidance.
    reached: bool = False  # It was given something that the other arm lacks.
    blocked: bool = False  # It tried a call with side effects that the case's record does not hold.
    cut_short: bool = False  # It met a block, even one whose call the case expects or forbids.
    failed: list[str] = []  # The checks of calls that it failed, without their arguments.
    setup: dict[str, str] = {}  # Such as the model, the tools and the budget.


class ArmFigures(BaseModel, frozen=True):
    """Both arms on the same cases. `gain` is the candidate's mean less the baseline's.

    `pairs`, `fixed` and `broke` count cases. The means count each of the `tasks` once.
    """

    name: str
    pairs: int
    inconclusive: int
    baseline: Estimate
    candidate: Estimate
    gain: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    direction: Literal["better", "worse", "unclear"]
    fixed: int
    broke: int
    tasks: int | None = None


class Result(BaseModel, frozen=True):
    """What a concluded trial found.

    `costs` are the steps, the latency and the cost. `differences` are what the arms should have shared.
    The figures are of the cases that the change `reached`, with the runs of the `pooled` trials.
    `harms` are signs of harm that rule out a pass. `advice` says what to do next.
    """

    verdict: Verdict
    reason: str
    held_out: ArmFigures
    parts: dict[str, ArmFigures]
    costs: dict[str, ArmFigures]
    differences: list[str]
    notes: list[str]
    reached: int | None = None
    all_held_out: ArmFigures | None = None  # With the cases that it did not reach.
    pooled: list[int] = []
    pooled_whole: list[int] = []  # Those of them whose every case is still in the set.
    harms: list[str] = []
    over_limit: bool = False  # It failed on cost or latency alone.
    advice: str = ""
    # Why each revision on trial was never served, by its key. None in verdicts from before that was kept.
    unserved: dict[int, str] | None = None

    @property
    def broke(self) -> int:
        return sum(part.broke for part in self.parts.values())


@dataclass(frozen=True)
class Progress:
    """Counts of runs. No score is shown before the end, since stopping on a good moment would fake a pass."""

    total: int
    waiting: int
    unscored: int


@dataclass(frozen=True)
class Trial:
    id: int
    title: str
    state: State
    verdict: Verdict | None
    cases: CaseSet
    design: Design
    progress: Progress
    result: Result | None
    opened_at: datetime
    opened_by: str
    closed_at: datetime | None

    @property
    def awaits_people(self) -> bool:
        return self._awaits("people")

    @property
    def awaits_judge(self) -> bool:
        return self._awaits("judge")

    @property
    def revision_keys(self) -> list[int]:
        return [one.key for one in self.design.tried]

    def _awaits(self, scoring: Scoring) -> bool:
        """Whether answers wait for this kind of scoring.

        Not before both arms have run, since the early answers may all be from one.
        """
        unscored = self.progress.unscored > 0 and not self.progress.waiting
        return self.state == "open" and self.design.scoring == scoring and unscored
