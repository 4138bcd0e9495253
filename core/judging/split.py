"""People's labels in two halves: one that drafts learn from, and one that no draft ever sees."""

from collections import defaultdict
from dataclasses import dataclass

from core.audits.blindness import hidden_runs
from core.audits.eligibility import RunLabels
from core.audits.ledger import Judgement, load_ledger
from core.audits.pairs import ScorePair
from core.audits.trust import evidence
from core.base.text import counted
from core.base.workspace import Context
from core.judging.batches import Cost, estimate
from core.judging.judges import Judge
from core.judging.revising import ANSWER_TOKENS, CASE_TOKENS, STAGE
from core.judging.share import position
from core.llm.estimates import estimate_call
from core.runs.bodies import find_rows
from core.scoring.counting import latest

FEWEST_HELD_OUT = 10
_MOST_HELD_OUT = 300
_FEWEST_CASES, _MOST_CASES = 2, 12


@dataclass(frozen=True)
class Lesson:
    people: RunLabels
    judge: Judgement

    @property
    def gap(self) -> float:
        return abs(self.people.value - self.judge.value)


@dataclass(frozen=True)
class Split:
    judge: Judge
    dimension: str
    learning: dict[str, Lesson]  # By run id, agreements included.
    cases: list[str]  # The widest disagreements among those.
    held_out: dict[int, ScorePair]  # By run key.
    unit: str = "run"

    @property
    def obstacle(self) -> str:
        """Why no draft can be made yet, if none can."""
        if len(self.held_out) < FEWEST_HELD_OUT:
            return (
                f"A draft is checked on at least {FEWEST_HELD_OUT} held-out {self.unit}s that both people "
                f"and this judge have scored, and there are {len(self.held_out)}. "
                "Half of all labels are held out."
            )
        if len(self.cases) < _FEWEST_CASES:
            return f"With {counted(len(self.cases), 'disagreement')}, there is too little to learn from."
        return ""


def is_held_out(run_id: str) -> bool:
    """Whether the run is in the held-out half.

    It is the same for every draft, so that what one has learnt from never checks a later one.
    """
    return position(run_id, "held out") < 0.5


def lessons(ctx: Context, judge: Judge, dimension: str) -> dict[str, Lesson]:
    """People's labels and the judge's score for each run that is not held out, by run id.

    Any label may teach, even a hand-picked one.
    """
    ledger = load_ledger(ctx, dimension)
    judged = ledger.judged.get(judge.name, {})
    # A turn's label would give away part of its conversation, which may be held out.
    uncounted = ledger.uncounted_runs()
    judged = {run: one for run, one in judged.items() if run not in uncounted}
    by_run = defaultdict(list)
    for label in latest(ledger.labels):
        if label.step is None and label.run_id in judged and not is_held_out(label.run_id):
            by_run[label.run_id].append(label)
    return {run_id: Lesson(RunLabels(labels), judged[run_id]) for run_id, labels in by_run.items()}


def split_labels(ctx: Context, judge: Judge, dimension: str) -> Split:
    """Split the labels into those that a draft learns from and those that check it.

    Only labels that could earn trust may check a draft.
    """
    found = evidence(ctx, judge.name, dimension, since=None)
    learning = lessons(ctx, judge, dimension)
    differing = [run for run, one in learning.items() if one.gap and found.scale.holds(one.people.value)]
    differing = sorted(differing, key=lambda run: (-learning[run].gap, position(run, "case")))[
        :_MOST_HELD_OUT
    ]
    checks = [pair for pair in found.pairs if is_held_out(pair.run_id)]
    checks = sorted(checks, key=lambda pair: position(pair.run_id, "check"))[:_MOST_HELD_OUT]
    rows = find_rows(ctx, [*differing, *(pair.run_id for pair in checks)])
    keys = {run_id: row.key for run_id, row in rows.items() if row.is_whole}
    hidden = hidden_runs(ctx, differing)
    cases = [run for run in differing if run in keys and run not in hidden][:_MOST_CASES]
    held_out = {keys[pair.run_id]: pair for pair in checks if pair.run_id in keys}
    return Split(judge, dimension, learning, cases, held_out, found.unit)


def draft_cost(ctx: Context, split: Split) -> Cost:
    read = CASE_TOKENS * (len(split.cases) + 1)
    writing = estimate_call(ctx, split.judge.models[-1], STAGE, read, ANSWER_TOKENS / 3)
    return Cost.of(writing, 1, 1) + estimate(ctx, split.judge, list(split.held_out))
