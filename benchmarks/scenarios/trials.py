"""Trials of a noisy agent, whose chance of passing differs from task to task."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.scenarios import Verdicts
from core.stats.arrays import Floats
from core.stats.intervals import ALPHA
from core.stats.mcnemar import mcnemar_p_value
from core.trials.model import Design, Facts, Tried
from core.trials.pairs import Attempt, AttemptPair
from core.trials.verdicts import Record, weigh

CASES, TRIES, REPEATS = 50, 20, 5
_FACTS = Facts(guided=True, calls=1), Facts(guided=True, calls=1, reached=True)


def design_of(**fields: Any) -> Design:
    tried = [Tried(key=1, id="exp-1", kind="experience", number=1, title="Advice")]
    empty: dict[str, Any] = {name: [] for name in ("beside", "removed", "changes", "judges", "warnings")}
    plain: dict[str, Any] = {
        "baseline": None,
        "shared": {},
        "code": False,
        "scoring": "check",
        "match": "exact",
        "use": 1,
    }
    return Design.model_validate({"tried": tried} | empty | plain | fields)


def pairs_from(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> list[AttemptPair]:
    """The pairs of two arms' passes, each given as a row for each case and a column for each run."""
    attempts = [[Attempt(float(passed), facts) for passed in (False, True)] for facts in _FACTS]
    return [
        AttemptPair(case, "new", attempts[0][one], attempts[1][other])
        for case, runs in enumerate(zip(before.tolist(), after.tolist(), strict=True))
        for one, other in zip(*runs, strict=True)
    ]


def _passes(before: NDArray[np.bool_], after: NDArray[np.bool_], **design: Any) -> bool:
    return weigh(design_of(**design), Record(pairs_from(before, after))).verdict == "passed"


def _pooled_passes(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> bool:
    """The simplest rival: McNemar's test on every pair of runs, as if each were a task of its own."""
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    return gained > lost and mcnemar_p_value(gained, lost) < ALPHA


def _runs(rng: Generator, chances: Floats, gain: float, repeats: int = 1) -> list[NDArray[np.bool_]]:
    return [rng.random((len(chances), repeats)) < (chances + extra)[:, None] for extra in (0, gain)]


def _chances(rng: Generator) -> Floats:
    return rng.uniform(0.2, 0.8, CASES)


def clustered_cases(rng: Generator, gain: float) -> Verdicts:
    """Twelve tasks in five wordings each. A change helps some tasks and hurts others, in every wording."""
    tasks, wordings = 12, 5
    chances = rng.beta(0.5, 0.5, (2, tasks))
    # A true gain mends this share of the tasks outright.
    chances[1] = np.where(rng.random(tasks) < 2 * gain, 1, chances[1])
    before, after = rng.random((2, tasks * wordings, 1)) < np.repeat(chances, wordings, axis=1)[..., None]
    record = Record(pairs_from(before, after), {case: case // wordings for case in range(len(before))})
    return Verdicts(weigh(design_of(), record).verdict == "passed", _pooled_passes(before, after))


def retries(rng: Generator, gain: float) -> Verdicts:
    """One candidate is tried on a set again and again, until it passes."""
    before, after = _runs(rng, _chances(rng), gain, TRIES)
    tries = range(1, TRIES + 1)
    return Verdicts(
        any(_passes(before[:, :done], after[:, :done], tries=done) for done in tries),
        any(_pooled_passes(before[:, done - 1], after[:, done - 1]) for done in tries),
    )


def many_candidates(rng: Generator, gain: float) -> Verdicts:
    """Twenty candidates on one set, with five runs of each case. One with a gain comes tenth."""
    chances = _chances(rng)
    tries = [TRIES // 2] if gain else range(1, TRIES + 1)
    tried = {done: _runs(rng, chances, gain, REPEATS) for done in tries}
    return Verdicts(
        any(_passes(*runs, tries=done) for done, runs in tried.items()),
        any(_pooled_passes(*runs) for runs in tried.values()),
    )


def one_trial(rng: Generator, gain: float, repeats: int) -> Verdicts:
    before, after = _runs(rng, _chances(rng), gain, repeats)
    return Verdicts(_passes(before, after), _pooled_passes(before, after))


def sound_trial_passes(tries: int) -> bool:
    """Whether a candidate that fixes 15 of 60 cases and breaks 1 passes, as this try on its set."""
    before = np.array([False] * 15 + [True] * 45)
    after = np.array([True] * 15 + [False] + [True] * 44)
    return _passes(before[:, None], after[:, None], tries=tries)
