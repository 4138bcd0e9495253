"""What was released, approved and retired."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from core.base.figures import UNKNOWN
from core.base.text import counted, opening
from core.policies import report as compared
from core.reports.decisions import ProposalDecision
from core.reports.document import Cell, Link, Range, Section, Table, Tone, sentences
from core.reports.gains import ReleaseGain
from core.reports.releases import ReleaseResult
from core.reports.report import PeriodReport

_IN_SUMMARY, _MOST_ROWS, _LONGEST_REASON = 3, 40, 300
_WEAKER = "A before-and-after comparison is weaker evidence than a randomised rollout."
_VERDICTS: dict[str, tuple[str, Tone]] = {
    "better": ("did better than", "good"),
    "worse": ("did worse than", "bad"),
    "unclear": ("did not clearly differ from", "muted"),
}
_STATES: dict[str, tuple[str, Tone]] = {
    "live": ("Live", "info"),
    "rolling out": ("Rolling out", "info"),
    "replaced": ("Replaced", "muted"),
    "rolled back": ("Rolled back", "bad"),
    "stopped": ("Stopped", "warn"),
    "imported": ("Label on runs", "muted"),
}
_METHODS: dict[str, tuple[str, Tone]] = {
    "randomised": ("Randomised rollout", "info"),
    "before and after": ("Before and after: weaker evidence", "warn"),
}
_VIEWS = {
    "experience": ("experiences", "experience"),
    "prompt edit": ("experiences", "experience"),
    "skill": ("skills", "skill"),
    "patch": ("patches", "patch"),
}


def releases_section(report: PeriodReport) -> Section:
    found, title = report.releases, "Releases"
    if not found.listed:
        return Section(title, "No version was released.", f"{found.live} was live." * bool(found.live))
    count = len(found.listed) + found.more
    headline = f"{counted(found.released, 'version was', 'versions were')} released"
    if any(one.state == "imported" for one in found.listed):
        headline += " or first seen on runs"
    if not found.released:
        headline = "No new version was released"
    if found.rolled_back:
        headline += f", and {counted(found.rolled_back, 'was', 'were')} rolled back"
    told = _worth_telling(found.listed)
    detail = "\n".join([*map(_in_short, told), *[_WEAKER] * _any_not_randomised(told)])
    reach = max((abs(end) for one in found.listed if one.gain for end in one.gain.interval or ()), default=0)
    columns = {"Version": 36, "Change, with its 95% confidence interval": 30, "Evidence": 34}
    rows = [
        [_version_cell(one), _gain_cell(one, reach), _evidence_cell(one, report.unit)] for one in found.listed
    ]
    note = sentences(
        "States and results are as they stood at the end of the period.",
        f"Only the latest {len(found.listed)} of {count:,} versions are listed." * bool(found.more),
        "A rollout splits traffic at random. In a before-and-after comparison, the tasks, the customers or "
        "the tools may have changed along with the version." * _any_not_randomised(found.listed),
    )
    return Section(title, f"{headline}.", detail, [Table(columns, rows)], [note])


def _any_not_randomised(releases: list[ReleaseResult]) -> bool:
    return any(one.gain and one.gain.interval and one.gain.method != "randomised" for one in releases)


def _worth_telling(releases: list[ReleaseResult]) -> list[ReleaseResult]:
    """A few for the summary: those rolled back, then those with a clear result, then the newest."""

    def weight(release: ReleaseResult) -> tuple[bool, bool, datetime]:
        is_clear = release.gain is not None and release.gain.verdict != "unclear"
        return release.state == "rolled back", is_clear, release.at

    compared_ones = [one for one in releases if one.gain or one.state == "rolled back"]
    chosen = sorted(compared_ones or releases, key=weight)[-_IN_SUMMARY:]
    return [one for one in releases if one in chosen]


def _in_short(release: ReleaseResult) -> str:
    gain, label = release.gain, release.label
    taken_back = " It was rolled back." * (release.state == "rolled back")
    if gain is None:
        return f"{label} was the first version.{taken_back}"
    if gain.why_unknown:
        return f"The effect of {label} is unknown.{taken_back}"
    how = "in a randomised rollout" if gain.method == "randomised" else "in a before-and-after comparison"
    change, interval = _change(gain)
    verdict = _VERDICTS[gain.verdict][0]
    result = f"{change} (95% confidence interval: {interval})"
    still_live = " It had not been rolled back." * ((release.state, gain.verdict) == ("live", "worse"))
    return f"{label} {verdict} {_baseline(release)} {how}: {result}.{taken_back}{still_live}"


def _baseline(release: ReleaseResult) -> str:
    return release.baseline or "the agent without guidance"


def _change(gain: ReleaseGain) -> tuple[str, str]:
    show = compared.shown_as(gain.scale)
    return compared.difference(gain.difference, show), compared.span(gain.interval, show).removesuffix(
        " points"
    )


def _version_cell(release: ReleaseResult) -> Cell:
    day = f"{release.at:%Y-%m-%d}"
    notes = [f"First seen on {day}."]
    if release.by:
        notes = [_decision(f"Released on {day} by {release.by}", release.reason)]
    notes += [f"Changed: {release.changes}."] * bool(release.changes)
    notes += [
        _decision(f"{one.action.capitalize()} on {one.at:%Y-%m-%d} by {one.by}", one.reason)
        for one in release.events
    ]
    if later := release.rolled_back_later_at:
        notes.append(f"It was rolled back after this period, on {later:%Y-%m-%d}.")
    return Cell(release.label, notes, [_STATES[release.state]])


def _decision(what: str, reason: str) -> str:
    return f"{what}: “{opening(reason, _LONGEST_REASON)}”" if reason else f"{what}."


def _gain_cell(release: ReleaseResult, reach: float) -> Cell:
    if (gain := release.gain) is None:
        return Cell(UNKNOWN.capitalize(), ["There was no earlier version to compare it with."])
    if gain.difference is None or gain.interval is None:
        return Cell(UNKNOWN.capitalize(), [gain.why_unknown or ""])
    verdict, tone = _VERDICTS[gain.verdict]
    places = (0.5 + value / (2 * reach or 1) for value in (gain.difference, *gain.interval))
    note = sentences(
        f"It {verdict} {_baseline(release)}.", "A lower score is better." * (gain.scale.sign < 0)
    )
    change, interval = _change(gain)
    value, low, high = places
    return Cell(f"{change} ({interval})", [note], range=Range(value, low, high, zero=0.5, tone=tone))


def _evidence_cell(release: ReleaseResult, unit: str) -> Cell:
    if (gain := release.gain) is None or gain.why_unknown:
        return Cell("")
    show = compared.shown_as(gain.scale)
    sides = f"Based on {counted(gain.runs, unit)} of both versions."
    if gain.means and gain.counts:
        (before, after), (runs_before, runs_after) = gain.means, gain.counts
        sides = (
            f"{release.label} scored {show(after)} in {counted(runs_after, unit)}, and "
            f"{_baseline(release)} scored {show(before)} in {runs_before:,}."
        )
    source = f"Scored on “{gain.dimension}” by {gain.scored_by}."
    return Cell("", [sentences(sides, source, *gain.notes)], [_METHODS[gain.method]])


def decisions_section(report: PeriodReport) -> Section:
    found, title = report.decisions, "Approved and retired"
    approved, retired = len(found.approved), len(found.retired)
    headline = "No change was approved or retired."
    if approved or retired:
        first = counted(approved, "change was", "changes were") if approved else "No change was"
        headline = (
            f"{first} approved, and {counted(retired, 'was', 'were') if retired else 'none was'} retired."
        )
    untested = sum(not one.tested for one in found.approved)
    tested = f"Of the approved changes, {untested:,} had not passed a trial."
    if approved == 1:
        tested = f"The approved change had {'not ' * untested}passed a trial."
    elif untested in (0, approved):
        tested = f"{'None' if untested else 'All'} of the approved changes had passed a trial."
    detail = sentences(
        tested * bool(approved),
        f"{counted(found.rejected, 'proposal was', 'proposals were')} rejected." * bool(found.rejected),
        f"{counted(found.suspended, 'change was', 'changes were')} suspended for a recheck."
        * bool(found.suspended),
    )
    lists = {"Approved": found.approved, "Retired": found.retired}
    tables = [_decisions_table(name, some) for name, some in lists.items() if some]
    notes = [
        f"Only the latest {_MOST_ROWS} of {len(some):,} {name.lower()} changes are listed."
        for name, some in lists.items()
        if len(some) > _MOST_ROWS
    ]
    return Section(title, headline, detail, tables, notes)


def _decisions_table(name: str, decisions: Sequence[ProposalDecision]) -> Table:
    rows = []
    for one in decisions[-_MOST_ROWS:]:
        kind = one.kind.capitalize() + f", revision {one.revision}" * (one.revision > 1)
        badges: list[tuple[str, Tone]] = [(kind, "muted")]
        if name == "Approved":
            badges.append(("Passed a trial", "good") if one.tested else ("No passed trial", "warn"))
        page, parameter = _VIEWS[one.kind]
        change = Cell(one.title, badges=badges, link=Link(page, {parameter: one.id}))
        reason = Cell("", [opening(one.reason, _LONGEST_REASON)])
        rows.append([change, reason, Cell("", [f"{one.at:%Y-%m-%d}, by {one.by}"])])
    kinds = Counter(one.kind for one in decisions).most_common()
    counts = ", ".join(counted(count, kind, "patches" if kind == "patch" else None) for kind, count in kinds)
    return Table({"Change": 46, "Reason": 34, "Decided": 20}, rows, f"{name}: {counts}")
