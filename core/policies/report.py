"""A comparison in plain words and as JSON, the same on the page, in the terminal and over HTTP."""

from collections.abc import Callable

from typing_extensions import TypedDict

from core.base.figures import UNKNOWN, number, percent
from core.base.text import counted
from core.policies.comparison import Side, VersionComparison
from core.policies.measures import reliability
from core.policies.pairing import Basis
from core.policies.ratings import Ratings, RatingsReadout, Shares, count_of
from core.runs.exclusions import left_out_note
from core.scoring.scales import Scale
from core.stats.comparison import Comparison, Direction
from core.stats.intervals import Estimate

Show = Callable[[float | None], str]

_TESTS = {"mcnemar": "exact McNemar test", "paired_t": "paired t-test", "welch": "Welch's t-test"}
_BASES = {"task_id": "task id", "task_text": "identical task text"}


def shown_as(scale: Scale) -> Show:
    return percent if scale.binary else number


def change(value: float | None, show: Show) -> str:
    """A difference as text, with its sign. Shares differ by percentage points."""
    if value is None:
        return UNKNOWN
    size = _points(abs(value)) if show is percent else show(abs(value))
    return size if value == 0 else f"{'+' if value > 0 else '−'}{size}"


def difference(value: float | None, show: Show) -> str:
    return change(value, show) + (" points" if show is percent and value is not None else "")


def span(interval: tuple[float, float] | None, show: Show) -> str:
    if interval is None:
        return UNKNOWN
    return " to ".join(change(end, show) for end in interval) + (" points" if show is percent else "")


def likely_range(result: Comparison, show: Show) -> str:
    """The interval as text without its unit, for where the difference beside it has named that."""
    return span(result.interval, show).removesuffix(" points")


def confidence(result: Comparison, show: Show) -> str:
    return f"95% confidence interval: {likely_range(result, show)}"


def headline(found: VersionComparison) -> str:
    a, b, verdict = found.a.label, found.b.label, found.result.verdict
    if found.result.difference is None:
        return f"{a} and {b} cannot be compared yet"
    if a == b:
        return f"{a} is compared with itself"
    if verdict == "unclear":
        return f"No clear difference between {a} and {b}"
    return f"{b} is {verdict} than {a}" + f", if a higher {found.metric.dimension} is better" * bool(
        found.metric.assumption
    )


def finding(found: VersionComparison) -> str:
    """What the verdict rests on, or why there is none."""
    metric, result = found.metric, found.result
    if result.difference is None:
        return _why_unknown(found)
    if found.a.label == found.b.label:
        return "Choose two different versions."
    show = shown_as(metric.scale)
    words = f"On {metric.dimension}, scored by {metric.series}, "
    size, way = (
        difference(result.difference, show).lstrip("+−"),
        "higher" if result.difference > 0 else "lower",
    )
    words += f"{found.b.label} is {size} {way}" if result.difference else "both score the same"
    if result.interval is None:
        return f"{words}. There are too few independent {metric.unit}s to say how much of that is chance."
    words += f" ({confidence(result, show)})."
    if result.verdict == "unclear":
        words += " Either could still be the better one. More tasks would narrow the interval."
    elif not metric.scale.higher_is_better:
        words += " Lower is better."
    return f"{words} {metric.assumption}".strip()


def method(found: VersionComparison) -> str:
    pairing, result, unit = found.pairing, found.result, found.metric.unit
    if result.difference is None:
        return ""
    test = _TESTS[result.method]
    if result.p_value is not None:
        test += ", p < 0.001" if result.p_value < 0.001 else f", p = {result.p_value:.3f}"
    if found.metric.by_customers:
        return f"Ratings are not paired by task, and those of one user count as one ({test})."
    if pairing.basis == "unpaired":
        why = (
            f"too few of the {unit}s match ({counted(pairing.shared, 'task')})"
            if pairing.shared
            else f"their scored {unit}s share no task"
        )
        alike = "Runs of one conversation or one task id" if unit == "run" else "Conversations of one task id"
        return f"Not paired, since {why}. {alike} count as one ({test})."
    tasks = pairing.pairs
    words = f"Paired by {_BASES[pairing.basis]} on {counted(tasks, 'task')}"
    if result.pairs < tasks:
        words += f", which count as {result.pairs:,} since some share a conversation"
    words += f": {result.gained:,} gained and {result.lost:,} lost ({test})."
    if max(len(pairing.a), len(pairing.b)) > tasks:
        words += " Repeated attempts at one task count as one."
    return words


def left_out(found: VersionComparison) -> list[str]:
    lines, unit = [], found.metric.unit
    for side, unmatched in zip((found.a, found.b), found.unmatched, strict=True):
        if side.sample.capped:
            read = len(side.sample.runs) + side.sample.excluded
            lines.append(f"Only the latest {read:,} {unit}s of {side.label} are used.")
        if side.sample.excluded:
            lines.append(left_out_note(side.sample.excluded, of=side.label, unit=unit))
        if side.unscored and side.scored:
            runs = counted(side.unscored, unit)
            lines.append(f"Left out {runs} of {side.label} with no score from {found.metric.series}.")
        if unmatched:
            runs = counted(unmatched, unit)
            lines.append(
                f"The difference leaves out {runs} of {side.label} with no scored match in the other."
            )
    return list(dict.fromkeys(lines))


def notes(found: VersionComparison) -> list[str]:
    return [note for note in (finding(found), method(found), *left_out(found)) if note]


def warning(found: VersionComparison) -> str:
    return " ".join([found.metric.caveat, *found.confounders]).strip() if found.metric.series else ""


def ratings_finding(found: VersionComparison, ratings: Ratings) -> str:
    """What customers' ratings say, and how far that can be taken."""
    a, b, good = found.a.label, found.b.label, ratings.good
    if good.result.difference is None:
        return f"Customers have rated only {a if good.a.n else b} so far."
    if not (good.a.value or good.b.value):
        often = {"better": "less often for", "worse": "more often for"}.get(ratings.bad.result.verdict)
        return "Customers send only bad ratings, " + (
            f"and do so {often} {b}." if often else "with no clear difference in how often."
        )
    verdict = good.result.verdict
    words = f"Customers rate {b} {verdict} than {a}."
    if verdict == "unclear":
        words = f"Customers' ratings show no clear difference between {a} and {b}."
    if ratings.rated.result.verdict == "unclear":
        return f"{words} Those who rate may not speak for the rest."
    more = b if ratings.rated.result.verdict == "better" else a
    return f"{words} They rate {more} more often, so it may not be the same kind of customer who rates."


def rating_rows(ratings: Ratings, unit: str) -> list[tuple[str, Shares]]:
    return [
        ("Good, of those rated", ratings.good),
        (f"Rated, of all {unit}s", ratings.rated),
        (f"Bad, of all {unit}s", ratings.bad),
    ]


def so_many_of(share: Estimate) -> str:
    return f"{count_of(share):,} of {share.n:,}"


class SideReadout(TypedDict):
    """One version's side of a comparison. `runs` counts the scored ones."""

    label: str
    runs: int
    mean: float | None
    interval: tuple[float, float] | None
    unscored: int
    excluded: int
    unmatched: int
    pass_k: list[float | None]


class ComparisonReadout(TypedDict):
    """Version B against version A. `difference` and `interval` are of B minus A.

    Every count of runs is of the project's `unit`: runs or conversations.
    """

    a: SideReadout
    b: SideReadout
    pairs: int
    difference: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    verdict: Direction
    gained: int
    lost: int
    pairing: Basis
    test: str | None
    dimension: str
    source: str | None
    judge: str | None
    warning: str | None
    higher_is_better: bool
    direction_assumed: bool
    notes: list[str]
    unit: str
    ratings: RatingsReadout | None


def as_json(found: VersionComparison) -> ComparisonReadout:
    result, series, scale = found.result, found.metric.series, found.metric.scale
    return {
        "a": _side_json(found.a, found.unmatched[0], scale),
        "b": _side_json(found.b, found.unmatched[1], scale),
        "pairs": found.pairing.pairs,
        "difference": result.difference,
        "interval": result.interval,
        "p_value": result.p_value,
        "verdict": result.verdict,
        "gained": result.gained,
        "lost": result.lost,
        "pairing": found.pairing.basis,
        "test": None if result.p_value is None else result.method,
        "dimension": found.metric.dimension,
        "source": series.source if series else None,
        "judge": (series.judge or None) if series else None,
        "warning": warning(found) or None,
        "higher_is_better": scale.higher_is_better,
        "direction_assumed": bool(found.metric.assumption),
        "notes": notes(found),
        "unit": found.metric.unit,
        "ratings": found.ratings.as_json() if found.ratings else None,
    }


def _side_json(side: Side, unmatched: int, scale: Scale) -> SideReadout:
    return {
        "label": side.label,
        "runs": len(side.scored),
        "mean": side.mean.value,
        "interval": side.mean.interval,
        "unscored": side.unscored,
        "excluded": side.sample.excluded,
        "unmatched": unmatched,
        "pass_k": [chance.value for chance in reliability(side.scored, scale)],
    }


def _why_unknown(found: VersionComparison) -> str:
    metric = found.metric
    if names := " or ".join(side.label for side in (found.a, found.b) if not side.sample.runs):
        if found.a.sample.excluded or found.b.sample.excluded:
            return f"No {metric.unit} of {names} is left once incidents and test traffic are taken out."
        return f"No {'run' if metric.unit == 'run' else 'ended conversation'} carries the label {names} yet."
    if metric.series is None:
        return metric.caveat
    unscored = " or ".join(side.label for side in (found.a, found.b) if not side.scored)
    return f"No {metric.unit} of {unscored} was scored on {metric.dimension} by {metric.series}."


def _points(share: float) -> str:
    """A share in percentage points.

    A decimal is kept where rounding would hide which side of zero it is on.
    """
    return f"{share * 100:.{1 if 0 < share < 0.0095 else 0}f}"
