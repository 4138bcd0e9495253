"""The verdict on a judge. The default thresholds are bands of kappa from Landis and Koch (1977)."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

from core.stats.agreement import Agreement
from core.stats.intervals import Z
from core.stats.spending import alpha_for

Trust: TypeAlias = Literal["trusted", "distrusted", "unknown"]

_MOST_PAIRS_WORTH_ASKING = 2000


@dataclass(frozen=True)
class TrustRule:
    min_pairs: int = 30
    min_outside_commonest: int = 5
    min_kappa: float = 0.6
    min_lower_bound: float = 0.4


DEFAULT_RULE = TrustRule()


def trust_verdict(agreement: Agreement, rule: TrustRule = DEFAULT_RULE, audits: int = 1) -> Trust:
    """The verdict, once this many audits have each given the judge a chance to be trusted by luck."""
    kappa = agreement.kappa
    if kappa.value is None or kappa.low is None or kappa.high is None:
        return "unknown"
    if kappa.high < rule.min_kappa:
        return "distrusted"
    enough = agreement.n >= rule.min_pairs and agreement.outside_commonest >= rule.min_outside_commonest
    least = kappa.value - (kappa.value - kappa.low) * _caution(agreement, rule, audits)
    if enough and _reaches(kappa.value, rule.min_kappa) and least >= rule.min_lower_bound:
        return "trusted"
    return "unknown"


def _caution(agreement: Agreement, rule: TrustRule, audits: int) -> float:
    """How many times its 95% margin the lower bound lies under kappa. Too few pairs were no chance yet."""
    chances = min(audits, agreement.n // rule.min_pairs)
    return NormalDist().inv_cdf(1 - alpha_for(chances) / 2) / Z


def pairs_to_settle(agreement: Agreement, rule: TrustRule = DEFAULT_RULE, audits: int = 1) -> int | None:
    """About how many more pairs would end an `unknown`, if they look like those so far.

    Zero once settled. None when kappa lies so near the threshold that it would take thousands.
    """
    if trust_verdict(agreement, rule, audits) != "unknown":
        return 0
    n, kappa = agreement.n, agreement.kappa
    # If no label has left the commonest level yet, suppose that the next one does.
    for_variety = rule.min_outside_commonest * n / max(agreement.outside_commonest, 1)
    total = max(rule.min_pairs, for_variety)
    if kappa.value is not None and kappa.low is not None and kappa.high is not None:
        if _reaches(kappa.value, rule.min_kappa):
            # More labels take one more audit.
            margin = (kappa.value - kappa.low) * _caution(agreement, rule, audits + 1)
            total = max(total, _pairs_for(n, margin, kappa.value - rule.min_lower_bound))
        else:
            total = _pairs_for(n, kappa.high - kappa.value, rule.min_kappa - kappa.value)
            total = max(total, rule.min_pairs)
    return max(math.ceil(total - n), 1) if total - n <= _MOST_PAIRS_WORTH_ASKING else None


def _pairs_for(n: int, margin: float, room: float) -> float:
    """How many pairs in all would shrink `margin` to `room`.

    Margins shrink with the square root of the count.
    """
    return n * (margin / room) ** 2 if room > 0 else math.inf


def _reaches(value: float, threshold: float) -> bool:
    # Small tables often have a kappa of exactly 0.6, which rounding must not push under the mark.
    return value >= threshold or math.isclose(value, threshold)
