"""Whether a judge version has earned the right to drive anything automatic, on one dimension."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from core.audits.eligibility import LeftOut, Why, list_left_out
from core.audits.ledger import load_ledger
from core.audits.memo import remembered
from core.audits.pairs import ScorePair, agreement_of, clusters_of, pair_up
from core.audits.training_runs import training_of
from core.base.figures import interval, number
from core.base.sections import Section
from core.base.text import counted
from core.base.workspace import Context
from core.scoring.cardinality import NEWEST_JUDGES
from core.scoring.scales import Scale, scale_of
from core.scoring.series import Series, all_series
from core.stats.agreement import Agreement
from core.stats.trust import DEFAULT_RULE, Trust, TrustRule, pairs_to_settle, trust_verdict
from db.columns import now

Kappa = Annotated[float, Field(ge=0, le=1)]


class TrustSettings(Section):
    section = "trust"

    days: Annotated[int, Field(ge=7, le=3650)] = 90
    min_pairs: Annotated[int, Field(ge=5, le=100_000)] = DEFAULT_RULE.min_pairs
    min_outside_commonest: Annotated[int, Field(ge=1, le=100_000)] = DEFAULT_RULE.min_outside_commonest
    min_kappa: Kappa = DEFAULT_RULE.min_kappa
    min_lower_bound: Kappa = DEFAULT_RULE.min_lower_bound

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_lower_bound > self.min_kappa:
            raise ValueError("the minimum lower bound cannot be above the minimum kappa")
        return self

    @property
    def rule(self) -> TrustRule:
        return TrustRule(**self.model_dump(exclude={"days"}))

    def since(self) -> datetime:
        """When the trust period begins.

        It is the start of a day, so that a verdict does not change by the minute.
        """
        return datetime.combine(now().date() - timedelta(days=self.days), time(), UTC)


@dataclass(frozen=True)
class Evidence:
    """How one judge agrees with people on one dimension, over the labels of a period."""

    judge: str
    dimension: str
    scale: Scale
    since: datetime | None
    pairs: Sequence[ScorePair]
    left_out: Sequence[LeftOut]
    agreement: Agreement
    unit: str = "run"

    @property
    def audited(self) -> int:
        return sum(pair.audited for pair in self.pairs)

    @property
    def imported(self) -> int:
        return len(self.pairs) - self.audited

    @property
    def audits(self) -> int:
        return len({score.audit_key for pair in self.pairs for score in pair.people.scores} - {None})

    @cached_property
    def tasks(self) -> int:
        """How many independent tasks or conversations the pairs are."""
        return len(set(clusters_of([pair.run for pair in self.pairs])))


@dataclass(frozen=True)
class TrustStatus:
    trust: Trust
    reason: str
    # Zero once settled. None when kappa is so near the bar that it would take thousands.
    labels_needed: int | None
    next_step: str
    evidence: Evidence


def is_trusted(ctx: Context, judge: str, dimension: str) -> bool:
    return standing(ctx, judge, dimension).trust == "trusted"


def checked_judges(ctx: Context, dimension: str) -> set[str]:
    """The judges that scored enough labelled runs to be trusted. There may be thousands of others."""
    judged = load_ledger(ctx, dimension).judged
    least = TrustSettings.load(ctx).min_pairs if judged else 0
    return {judge for judge, runs in judged.items() if len(runs) >= least}


def judges_to_watch(ctx: Context, dimension: str, newest_first: Sequence[str]) -> list[str]:
    """The newest of these judges, and any older one that could be trusted."""
    checked = checked_judges(ctx, dimension) if len(newest_first) > NEWEST_JUDGES else ()
    return [judge for place, judge in enumerate(newest_first) if place < NEWEST_JUDGES or judge in checked]


def watched_series(ctx: Context, dimension: str) -> list[Series]:
    """The dimension's series, oldest first, with only the judges that are watched."""
    every = all_series(ctx, dimension)
    watched = set(
        judges_to_watch(ctx, dimension, [one.judge for one in every[::-1] if one.source == "judge"])
    )
    return [one for one in every if one.source != "judge" or one.judge in watched]


def standing(ctx: Context, judge: str, dimension: str) -> TrustStatus:
    """The verdict, with its reason and what would change it, in plain words."""
    settings = TrustSettings.load(ctx)
    found = evidence(ctx, judge, dimension, since=settings.since())
    trust = trust_verdict(found.agreement, settings.rule, found.audits)
    needed = pairs_to_settle(found.agreement, settings.rule, found.audits)
    return TrustStatus(
        trust, _reason(trust, found, settings), needed, _next_step(trust, found, needed), found
    )


def evidence(ctx: Context, judge: str, dimension: str, *, since: datetime | None) -> Evidence:
    ledger, scale, trained_on = (
        load_ledger(ctx, dimension),
        scale_of(ctx, dimension),
        training_of(ctx, judge),
    )

    def measure() -> Evidence:
        paired = pair_up(ledger, judge, scale, since=since, trained_on=trained_on)
        agreement = agreement_of(paired.pairs, scale)
        return Evidence(judge, dimension, scale, since, paired.pairs, paired.left_out, agreement, ledger.unit)

    name = "evidence", judge, dimension, since is None
    return remembered(ctx, name, (ledger.stamp, scale, trained_on, since), measure)


def _reason(trust: Trust, found: Evidence, settings: TrustSettings) -> str:
    agreement, kappa = found.agreement, found.agreement.kappa
    runs = counted(agreement.n, f"labelled {found.unit}")
    if not agreement.n:
        return _why_no_pairs(found, settings.days)
    if found.tasks < agreement.n:
        nouns = (
            ("task or conversation", "tasks or conversations") if found.unit == "run" else ("task", "tasks")
        )
        runs += f" of {counted(found.tasks, *nouns)}"
    if found.imported:
        runs += f" ({f'{found.imported:,}' if found.audited else 'all'} imported, of unknown sampling)"
    if kappa.value is None:
        return (
            f"On {runs}, the judge and people gave every {found.unit} the same score, "
            f"so agreement beyond chance cannot be measured."
        )
    measured = f"On {runs}, its agreement with people beyond chance (kappa) is {number(kappa.value)}"
    measured += f" (95% confidence interval {interval(kappa, number)})"
    if trust == "trusted":
        return f"{measured}, which meets the threshold of {settings.min_kappa:g}."
    if trust == "distrusted":
        return f"{measured}, which is clearly below the threshold of {settings.min_kappa:g}."
    if agreement.n < settings.min_pairs:
        return f"{measured}. Trust needs at least {settings.min_pairs:,} labelled {found.unit}s."
    if agreement.outside_commonest < settings.min_outside_commonest:
        return (
            f"{measured}, but people gave nearly all of them the same score. "
            f"Trust needs {settings.min_outside_commonest:,} with a different score, and there are "
            f"{agreement.outside_commonest:,}."
        )
    if trust_verdict(agreement, settings.rule) == "trusted":
        return f"{measured}. After {found.audits} audits, a result this close could still be chance."
    return f"{measured}, so it could be above or below the threshold of {settings.min_kappa:g}."


def _why_no_pairs(found: Evidence, days: int) -> str:
    if any(left.why is Why.OLD for left in found.left_out):
        return f"Its labels are all older than {days} days, and only newer ones count towards trust."
    if found.left_out:
        return (
            f"None of people's scores can be used to check it: {list_left_out(found.left_out, found.unit)}."
        )
    return f"People have not labelled any {found.unit} on this dimension."


def _next_step(trust: Trust, found: Evidence, needed: int | None) -> str:
    if trust == "trusted":
        return ""
    if trust == "distrusted":
        return (
            "More labels are unlikely to change that. "
            "Read the disagreements, then revise the judge's rubric or model."
        )
    if needed is None:
        return (
            "Its kappa is so close to the threshold that thousands of labels might not settle it. "
            "Revise the judge's rubric or model."
        )
    step = f"About {counted(needed, 'more label')} would settle it."
    if 2 * found.tasks <= found.agreement.n:
        step += " They must be of other tasks, since repeats of these add little."
    if any(left.why is Why.NOT_JUDGED and left.count >= needed for left in found.left_out):
        step += f" Having it score the {found.unit}s that people have already labelled may be enough."
    return step
