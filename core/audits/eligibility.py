"""Which of people's scores may speak about a judge or a rate, and why the others may not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from core.audits.ledger import Ledger
from core.audits.pooling import barely_begun
from core.base.text import counted
from core.runs.units import is_joined_id
from core.scoring.counting import consensus, latest
from core.scoring.scales import Scale
from db.tables.scoring import ScoreRow


class Why(StrEnum):
    """A reason for leaving a label out, worded to follow a count of scores."""

    STEP = "about one step, not a whole run"
    TRIAL = "of trial runs"
    OF_RUNS = "of single runs, where the project counts conversations"
    OF_CONVERSATIONS = "of conversations, where the project counts runs"
    PICKED = "of hand-picked runs"
    FAULT_QUEUE = "from a queue for finding faults"
    ROLLOUT = "from the audit of a rollout"
    NOT_BLIND = "not given blind"
    OFF_SCALE = "off the scale"
    REPLACED = "given again, corrected or withdrawn later"
    OLD = "from before the trust period"
    BARELY_BEGUN = "from an audit that has barely begun"
    TRAINED_ON = "used in making this judge"
    NOT_JUDGED = "of runs that this judge has not scored"
    JUDGED_OFF_SCALE = "of runs that this judge scored off the scale"
    IMPORTED = "imported without an audit"

    def worded(self, unit: str) -> str:
        return _OF_CONVERSATIONS.get(self, self.value) if unit == "conversation" else self.value


_OF_CONVERSATIONS = {
    Why.STEP: "about one step, not a whole conversation",
    Why.PICKED: "of hand-picked conversations",
    Why.NOT_JUDGED: "of conversations that this judge has not scored",
    Why.JUDGED_OFF_SCALE: "of conversations that this judge scored off the scale",
}


@dataclass(frozen=True)
class LeftOut:
    count: int
    why: Why

    def __str__(self) -> str:
        return self.worded("run")

    def worded(self, unit: str) -> str:
        return f"{counted(self.count, 'score')} {self.why.worded(unit)}"


def list_left_out(left_out: Iterable[LeftOut], unit: str) -> str:
    return "; ".join(one.worded(unit) for one in left_out)


@dataclass(frozen=True)
class RunLabels:
    """All that people said of one run, which makes one observation."""

    scores: Sequence[ScoreRow]

    @property
    def value(self) -> float:
        return consensus(self.scores)

    @property
    def at(self) -> datetime:
        return max(score.at for score in self.scores)


class LabelFilter:
    """A filter on people's labels that counts what it drops.

    It starts from the blind labels of random audits and the imported ones.
    """

    def __init__(self, ledger: Ledger, scale: Scale, labels: Iterable[ScoreRow] | None = None) -> None:
        self._ledger = ledger
        self._dropped: Counter[Why] = Counter()
        by_item = defaultdict(list)
        offered = ledger.labels if labels is None else list(labels)
        for score in offered:
            if why := _unfit(score, ledger, scale):
                self._dropped[why] += 1
            else:
                by_item[score.audit_key, score.run_id].append(score)
        # Only now, so that a second thought after a look at the judge leaves the blind label standing.
        standing = {item: latest(scores) for item, scores in by_item.items()}
        self._kept = [score for scores in standing.values() for score in scores]
        self._dropped[Why.REPLACED] += sum(map(len, by_item.values())) - len(self._kept)
        # A lead may have seen the judge's score, so a ruling counts only where reviewers ever disagreed.
        disputed = _disputed(offered)
        self.drop(Why.NOT_BLIND, lambda s: s.adjudication and (s.audit_key, s.run_id) not in disputed)

    def drop(self, why: Why, unwanted: Callable[[ScoreRow], bool]) -> None:
        kept = [score for score in self._kept if not unwanted(score)]
        self._dropped[why] += len(self._kept) - len(kept)
        self._kept = kept

    def settle(self) -> dict[str, RunLabels]:
        """Drop the labels of audits that have barely begun, and return what is left, by run id."""
        waiting = barely_begun(self._ledger.draws, self.by_audit())
        self.drop(Why.BARELY_BEGUN, lambda score: score.audit_key in waiting)
        by_run = defaultdict(list)
        for score in latest(self._kept):
            by_run[score.run_id].append(score)
        return {run_id: RunLabels(scores) for run_id, scores in by_run.items()}

    def by_audit(self) -> Mapping[int, set[str]]:
        """The runs that each audit has labelled."""
        labelled = defaultdict(set)
        for score in self._kept:
            if score.audit_key:
                labelled[score.audit_key].add(score.run_id)
        return labelled

    def left_out(self) -> list[LeftOut]:
        """How many labels were dropped for each reason, the commonest first."""
        dropped = self._dropped + Counter({Why.REPLACED: len(self._kept) - len(latest(self._kept))})
        return [LeftOut(count, why) for why, count in dropped.most_common()]


def _disputed(labels: Iterable[ScoreRow]) -> set[tuple[int | None, str]]:
    """The audits and runs on which two people gave different values, blind or not."""
    said = defaultdict(set)
    for label in labels:
        if label.step is None and not label.adjudication:
            said[label.audit_key, label.run_id].add((label.rater, label.value))
    return {
        item for item, pairs in said.items() if all(len(set(side)) > 1 for side in zip(*pairs, strict=True))
    }


def _unfit(score: ScoreRow, ledger: Ledger, scale: Scale) -> Why | None:
    run = ledger.runs.get(score.run_id)
    if score.step is not None:
        return Why.STEP
    if run and run.origin == "trial":
        return Why.TRIAL
    if ledger.unit == "run" and (is_joined_id(score.run_id) or score.audit_key in ledger.of_other_unit):
        return Why.OF_CONVERSATIONS
    if (run and run.other_unit) or score.audit_key in ledger.of_other_unit:
        return Why.OF_RUNS
    if not scale.spans(score.value):
        return Why.OFF_SCALE
    if score.audit_key is None:
        if score.channel != "sent":
            return Why.PICKED
    elif score.audit_key not in ledger.draws:
        return Why.ROLLOUT if score.audit_key in ledger.of_rollouts else Why.FAULT_QUEUE
    elif score.run_id not in ledger.draws[score.audit_key].chances:
        return Why.PICKED
    # An imported label may not say whether it was blind.
    return Why.NOT_BLIND if score.blind is False and not score.adjudication else None
