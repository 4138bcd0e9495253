"""Below a comparison's chart: ratings, spending, task types, repeated trials and the tasks that flipped."""

from statistics import fmean

from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import percent
from core.base.text import counted, opening
from core.policies import report
from core.policies.comparison import VersionComparison
from core.policies.flips import Flip, flipped_tasks
from core.policies.measures import reliability
from core.policies.performance import MOST_TASK_TYPES
from core.policies.ratings import Ratings
from core.policies.report import Show
from core.scoring.scales import Scale
from core.stats.comparison import Comparison
from core.stats.intervals import Estimate
from pages.versions.parts import NO_TYPE, VERDICT_TONES, cell, spread, unknown
from pages.widgets import links, text
from pages.widgets.session import access, reading

_FLIPS_SHOWN = 15
_COLUMNS = ["A", "B", "B minus A", "B is"]
_WIDTHS = ["20%", "23%", "23%", "23%"]


def show_details(found: VersionComparison) -> None:
    if found.ratings:
        _ratings(found, found.ratings)
    _spending(found)
    if found.result.difference is not None:
        _task_types(found)
        _reliability(found)
    if found.pairing.matches:
        _flips(found)


def _ratings(found: VersionComparison, ratings: Ratings) -> None:
    text.heading("Customers' ratings")
    text.paragraph(report.ratings_finding(found, ratings))
    rows = []
    for name, shares in report.rating_rows(ratings, found.metric.unit):
        sides = (
            cell(percent(side.value), spread(side, percent, report.so_many_of(side)))
            if side.n
            else cell(unknown(), "No rating.")
            for side in (shares.a, shares.b)
        )
        change, verdict = _outcome(shares.result, percent)
        # To be rated more often is neither better nor worse.
        rows.append([name, *sides, change, "" if shares is ratings.rated else verdict])
    text.table(["", *_COLUMNS], rows, widths=_WIDTHS)


def _spending(found: VersionComparison) -> None:
    unit = found.metric.unit
    text.heading(f"What a {unit} takes, on average")
    rows = []
    for spent in found.spending():
        show = spent.effort.show
        sides = (
            cell(unknown(), side.why_unknown) if side.why_unknown else _mean(side.estimate, show, unit)
            for side in (spent.a, spent.b)
        )
        listed = spent.a.from_list_prices or spent.b.from_list_prices
        title = spent.effort.title + " (estimate from list prices)" * bool(listed)
        rows.append([title, *sides, *_outcome(spent.result, show)])
    text.table(["", *_COLUMNS], rows, widths=_WIDTHS)


def _task_types(found: VersionComparison) -> None:
    if len(found.a.scored.task_types() | found.b.scored.task_types()) < 2:
        return
    show, splits = report.shown_as(found.metric.scale), found.by_task_type(MOST_TASK_TYPES)
    text.heading("By task type")
    rows = (
        [
            each.task_type or NO_TYPE,
            *(_mean(side, show, found.metric.unit) for side in (each.a, each.b)),
            *_outcome(each.result, show),
        ]
        for each in splits
    )
    text.table(["Task type", *_COLUMNS], rows, widths=_WIDTHS)
    if len(splits) == MOST_TASK_TYPES:
        text.note(f"These are the {MOST_TASK_TYPES} most common task types.")
    if len(splits) > 4:
        text.note("Among many task types, about one in twenty looks better or worse by chance alone.")


def _reliability(found: VersionComparison) -> None:
    a, b = (reliability(runs, found.metric.scale) for runs in (found.pairing.a, found.pairing.b))
    if not a and not b:
        return
    text.heading("How often repeated attempts at a task all pass")
    rows = (
        [
            f"{counted(place + 1, 'attempt')} (pass^{place + 1})",
            *(
                _mean(side[place], percent, "task") if side[place:] else cell(unknown(), "Too few attempts.")
                for side in (a, b)
            ),
        ]
        for place in range(max(len(a), len(b)))
    )
    text.table(["", "A", "B"], rows, widths=_WIDTHS[:2])


def _flips(found: VersionComparison) -> None:
    with reading() as ctx:
        flips = flipped_tasks(ctx, found.pairing, _FLIPS_SHOWN, found.metric.scale.sign)
    note_shown(access(), [run_id for flip in flips.shown for run_id in flip.run_ids])
    text.heading("Tasks whose result changed")
    if flips.shown:
        rows = (_flip_row(flip, found.metric.scale) for flip in flips.shown)
        text.table(["", "Task", "A", "B", ""], rows, widths=["5rem", "auto", "7rem", "7rem", "7rem"])
    elif not flips.withheld:
        text.note("Every shared task has the same score in both versions.")
    if flips.more:
        text.note(f"Not listed: {counted(flips.more, 'more task')} that changed as much or less.")
    if flips.withheld:
        text.note(f"Hidden until you have scored them in your audit: {counted(flips.withheld, 'task')}.")


def _flip_row(flip: Flip, scale: Scale) -> list[object]:
    return [
        text.badge("gained", "good") if flip.gained else text.badge("lost", "bad"),
        cell(opening(flip.task, 100), opening(" · ".join(filter(None, [flip.task_type, flip.task_id])), 130)),
        _trials(flip.a, scale),
        _trials(flip.b, scale),
        links.anchor("Side by side", "trajectories", run=flip.run_a, other=flip.run_b),
    ]


def _trials(scores: list[float], scale: Scale) -> str:
    if len(scores) == 1:
        return scale.show(scores[0])
    return f"{sum(scores):g} of {len(scores)} pass" if scale.binary else f"{fmean(scores):.3g} on average"


def _mean(found: Estimate, show: Show, unit: str) -> Markup:
    if found.value is None:
        return cell(unknown(), f"No scored {unit}.")
    return cell(show(found.value), spread(found, show, counted(found.n, unit)))


def _outcome(result: Comparison, show: Show) -> list[Markup]:
    if result.difference is None:
        return [unknown(), Markup()]
    likely = report.likely_range(result, show) if result.interval else ""
    return [
        cell(report.difference(result.difference, show), likely),
        text.badge(result.verdict, VERDICT_TONES[result.verdict]),
    ]
