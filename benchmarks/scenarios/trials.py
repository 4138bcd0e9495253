"""Trials of a noisy agent, whose chance of passing differs from task to task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.trials.model import Design, Facts, Tried
from core.trials.pairs import Attempt, AttemptPair

_FACTS = Facts(guided=True, calls=1), Facts(guided=True, calls=1, reached=True)


def design_of(**fields: Any) -> Design:
    tried = [Tried(key=1, id="exp-1", kind="experience", number=1, title="Advice")]
    empty: dict[str, Any] = {name: [] for name in ("beside", "removed", "changes", "judges", "warnings")}
    plain = {"baseline": None, "shared": {}, "code": False, "scoring": "check", "match": "exact", "use": 1}
    return Design.model_validate({"tried": tried} | empty | plain | fields)


def pairs_from(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> list[AttemptPair]:
    """The pairs of two arms' passes, each given as a row for each case and a column for each run."""
    attempts = [[Attempt(float(passed), facts) for passed in (False, True)] for facts in _FACTS]
    return [
        AttemptPair(case, "new", attempts[0][one], attempts[1][other])
        for case, runs in enumerate(zip(before.tolist(), after.tolist(), strict=True))
        for one, other in zip(*runs, strict=True)
    ]
