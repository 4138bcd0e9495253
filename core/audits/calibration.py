"""How each judge agrees with people, and how people agree with each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from core.audits.blindness import hidden_runs
from core.audits.eligibility import LabelFilter, Why
from core.audits.ledger import count_unlabelled, latest_judges, load_ledger
from core.audits.memo import remembered
from core.audits.pairs import ScorePair, agreement_of, columns_of, levels_of
from core.audits.trust import Evidence, TrustSettings, TrustStatus, evidence, judges_to_watch, standing
from core.base.workspace import Context
from core.scoring.cardinality import MOST_DIMENSIONS
from core.scoring.scales import dimension_names, primary_dimension, scale_of
from core.scoring.series import all_series
from core.stats.agreement import Agreement, alike
from core.stats.alpha import krippendorff_alpha

JUDGE_SCORES_COUNTED = 10_000
_MOST_WEEKS = 52


@dataclass(frozen=True)
class AmongPeople:
    alpha: float | None
    runs: int  # That several people scored.
    scores: int  # Of those runs.
    unit: str = "run"


@dataclass(frozen=True)
class Calibration:
    """A judge's trust and agreement on one dimension, beside the agreement among people.

    `standing` always rests on the trust period, and `shown` on that or on all time.
    """

    standing: TrustStatus
    shown: Evidence
    people: AmongPeople


@dataclass(frozen=True)
class Week:
    monday: date
    agreement: Agreement


@dataclass(frozen=True)
class Disagreements:
    pairs: Sequence[ScorePair]  # The widest gap first, then the newest.
    hidden: int  # Labelled runs, agreeing or not, that the actor has yet to score blind.


def judges_by_dimension(ctx: Context) -> dict[str, list[str]]:
    """Each dimension that a judge or people scored, the primary first, with its judges, the newest first."""
    series, primary = all_series(ctx)[::-1], primary_dimension(ctx).name
    found, of_stored_runs = {}, defaultdict(list)
    for one in (one for one in series if one.source == "judge"):
        of_stored_runs[one.dimension].append(one.judge)
    for name in sorted(dimension_names(ctx), key=lambda name: name != primary)[:MOST_DIMENSIONS]:
        ledger = load_ledger(ctx, name)
        judges = [
            *dict.fromkeys([*of_stored_runs[name], *reversed([*ledger.judged]), *latest_judges(ctx, name)])
        ]
        if judges or ledger.labels:
            found[name] = judges_to_watch(ctx, name, judges)
    return found


def calibrations(ctx: Context, *, all_time: bool = False) -> list[Calibration]:
    return [
        calibration(ctx, judge, dimension, all_time=all_time)
        for dimension, judges in judges_by_dimension(ctx).items()
        for judge in judges
    ]


def calibration(ctx: Context, judge: str, dimension: str, *, all_time: bool = False) -> Calibration:
    """One judge's calibration on one dimension.

    Where every label is too old for trust, the figures are those of all time.
    """
    verdict = standing(ctx, judge, dimension)
    shown = verdict.evidence
    if all_time or (not shown.pairs and any(left.why is Why.OLD for left in shown.left_out)):
        shown = evidence(ctx, judge, dimension, since=None)
    return Calibration(verdict, shown, _among_people(ctx, dimension, shown.since))


def among_people(ctx: Context, dimension: str, *, all_time: bool = False) -> AmongPeople:
    """Krippendorff's alpha among people, whether or not a judge scored the runs.

    All time stands in for a period in which no run was scored by several people.
    """
    recent = None if all_time else _among_people(ctx, dimension, TrustSettings.load(ctx).since())
    return recent if recent and recent.runs else _among_people(ctx, dimension, None)


def weekly(ctx: Context, found: Evidence) -> list[Week]:
    """The judge's agreement with people, by the week in which they gave their labels."""

    def measure() -> list[Week]:
        by_week = defaultdict(list)
        for pair in found.pairs:
            day = pair.people.at.date()
            by_week[day - timedelta(days=day.weekday())].append(pair)
        return [Week(day, agreement_of(by_week[day], found.scale)) for day in sorted(by_week)[-_MOST_WEEKS:]]

    return remembered(ctx, ("weekly", found.judge, found.dimension, found.since is None), found, measure)


def disagreements(ctx: Context, found: Evidence) -> Disagreements:
    """Runs that are not scored alike, or are put on different sides of the pass mark."""
    judge, people, _ = columns_of(found.pairs)
    passes = found.scale.passes
    apart = ~alike(judge, people, levels_of(found.scale), continuous=not found.scale.whole)
    hidden = hidden_runs(ctx, (pair.run_id for pair in found.pairs))
    differing = [
        (abs(judged - labelled), pair)
        for pair, judged, labelled, differs in zip(found.pairs, judge, people, apart, strict=True)
        if (differs or passes(judged) != passes(labelled)) and pair.run_id not in hidden
    ]
    differing.sort(key=lambda one: (one[0], one[1].people.at, one[1].run_id), reverse=True)
    return Disagreements([pair for _, pair in differing], len(hidden))


def unlabelled(ctx: Context, found: Evidence) -> int:
    """The number of runs with this judge's score and none from people.

    It counts among the newest `JUDGE_SCORES_COUNTED` scores.
    """
    return count_unlabelled(ctx, found.dimension, found.judge, among=JUDGE_SCORES_COUNTED)


def _among_people(ctx: Context, dimension: str, since: datetime | None) -> AmongPeople:
    ledger, scale = load_ledger(ctx, dimension), scale_of(ctx, dimension)

    def measure() -> AmongPeople:
        eligible = LabelFilter(ledger, scale)
        eligible.drop(Why.OLD, lambda score: since is not None and score.at < since)
        rated = ([s.value for s in run.scores if not s.adjudication] for run in eligible.settle().values())
        units = [values for values in rated if len(values) > 1]
        metric: Literal["ordinal", "interval"] = "ordinal" if scale.whole else "interval"
        return AmongPeople(krippendorff_alpha(units, metric), len(units), sum(map(len, units)), ledger.unit)

    return remembered(ctx, ("people", dimension, since is None), (ledger.stamp, scale, since), measure)
