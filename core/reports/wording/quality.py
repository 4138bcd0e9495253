"""How often the agent succeeded, and why it failed."""

from core.base.figures import UNKNOWN, interval, percent
from core.base.text import counted, opening
from core.mining.words import FAULTS
from core.reports.causes import CauseShare
from core.reports.document import Cell, Link, Range, Section, Table, Tone, sentences
from core.reports.report import PeriodReport
from core.stats.intervals import Estimate

_LONGEST_DESCRIPTION = 300
_MOST_FAILURES = 0.9
_CLOSED = {"fixed": "Marked as fixed", "ignored": "Ignored"}


def rates_section(report: PeriodReport) -> Section:
    audited, scored, unit = report.true_rate, report.pass_rate, report.unit
    by_scores = ""
    if scored.rate.n:
        by_scores = (
            f"As scored by {scored.scored_by}, {percent(scored.rate.value)} of "
            f"{counted(scored.rate.n, unit)} passed ({_interval(scored.rate)})."
        )
    if audited.why_unknown and scored.why_unknown:
        headline, detail = "The pass rate is unknown.", scored.why_unknown
    elif audited.why_unknown:
        unknown = "The true pass rate, which is the share that people would pass, is unknown."
        headline, detail = by_scores, sentences(unknown, audited.why_unknown)
    else:
        headline = f"The true pass rate was {percent(audited.rate.value)} ({_interval(audited.rate)})."
        labels = counted(audited.rate.n, "audit label")
        basis = f"That is the share that people would pass, estimated from {labels}."
        detail = sentences(basis, f"It covers {_covered(report)}.", by_scores)
    rows = _rate_rows(report)
    columns = {"Measure": 46, "Rate, with its 95% confidence interval": 34, "Based on": 20}
    return Section(
        "Pass rate",
        headline,
        detail,
        [Table(columns, rows)] if rows else [],
        _rate_notes(report) if rows else [],
    )


def _covered(report: PeriodReport) -> str:
    audited, unit = report.true_rate, report.unit
    if audited.covered >= report.runs:
        return f"all of the period's {unit}s"
    count = (
        f"about {round(audited.covered, -3):,}" if audited.covered_is_estimate else f"the {audited.covered:,}"
    )
    return f"{count} {unit}s that audits drew from ({audited.days})"


def _rate_rows(report: PeriodReport) -> list[list[Cell]]:
    audited, scored, unit, before = report.true_rate, report.pass_rate, report.unit, report.period.before
    if audited.why_unknown and scored.why_unknown:
        return []
    judge, by = f"the judge {audited.judge or ''}".strip(), f"Scored by {scored.scored_by}."
    source = audited.why_judge_unused or f"Scored by {judge}, and corrected by people's blind audit labels."
    measures = [
        ("True pass rate", audited.why_unknown or source, audited.rate, "audit label"),
        (
            "The judge alone",
            f"Scored by {judge}, before the correction.",
            audited.judge_alone,
            unit,
        ),
        ("Pass rate in this period", scored.why_unknown or by, scored.rate, unit),
        (f"Pass rate in the {counted(before.days, 'day')} before", f"{by} {before}.", scored.before, unit),
    ]
    return [
        [Cell(name, [note]), _rate_cell(rate), Cell(counted(rate.n, noun) if rate.n else "")]
        for name, note, rate, noun in measures
        if rate.n or note in (audited.why_unknown, scored.why_unknown)
    ]


def _rate_notes(report: PeriodReport) -> list[str]:
    audited, scored, unit, scale = report.true_rate, report.pass_rate, report.unit, report.scale
    rule = "" if scale.binary else f", where a score of {scale.pass_rule} passes"
    skipped = (
        f"Reviewers skipped {counted(audited.skipped, unit)}, which the true rate takes to be like the rest."
    )
    return [
        sentences(
            f"The rates are on the dimension “{report.dimension}”{rule}.",
            report.assumption,
            scored.caveat,
            skipped * bool(audited.skipped),
            "They leave out trial runs"
            + ", and include incidents and test traffic" * bool(scored.exclusions)
            + ".",
        )
    ]


def causes_section(report: PeriodReport) -> Section:
    found, unit, title = report.failures, report.unit, "Main causes of failure"
    if found.why_unknown:
        return Section(title, "The causes of failure are unknown.", found.why_unknown)
    examined = counted(found.examined, f"failed {unit}")
    if not found.causes:
        return Section(title, "No common cause of failure was found.", f"The analysis covered {examined}.")
    main = found.causes[0]
    noun = "main cause of failure" if main.named_by else "largest group of similar failures"
    headline = f"The {noun} was “{main.title}”."
    detail = (
        f"It accounts for {main.runs:,} of the {examined} that {'was' if found.examined == 1 else 'were'} "
        f"analysed: {percent(main.share.value)} ({_interval(main.share)})."
    )
    if _is_partial(report):
        detail += f" Those are only some of the period's failures, and date from {found.days}."
    columns = {"Cause": 46, "Share, with its 95% confidence interval": 34, "Failures": 20}
    rows = [
        [_cause_cell(one), _rate_cell(one.share), Cell(f"{one.runs:,} of {found.examined:,}")]
        for one in found.causes
    ]
    scorers = " or ".join(found.scored_by)
    by_scores = f"it failed on “{found.dimension}” as scored by {scorers}, or " * bool(scorers)
    note = sentences(
        f"The analysed failures are from {found.days}, and may not be all of the period's failures.",
        f"Smaller causes account for {found.in_other_causes:,} more." * bool(found.in_other_causes),
        f"No cause was found for {found.without_cause:,}." * bool(found.without_cause),
        f"A {unit} counts if {by_scores}a customer complained about it.",
        "Incidents and test traffic are left out." * bool(report.pass_rate.exclusions),
    )
    return Section(title, headline, detail, [Table(columns, rows)], [note])


def _is_partial(report: PeriodReport) -> bool:
    """Whether many more runs failed than were analysed, as in a busy project."""
    passed = report.pass_rate.rate
    return report.failures.examined < _MOST_FAILURES * passed.n * (1 - (passed.value or 0))


def _cause_cell(cause: CauseShare) -> Cell:
    origins = {"a person": "Reviewed by a person", "a model": "Found by a model", None: "Grouped by likeness"}
    facts = [origins[cause.named_by], _CLOSED.get(cause.state), cause.tenant and f"Tenant: {cause.tenant}"]
    facts.append(cause.task_type and f"Task type: {cause.task_type}")
    if cause.fault != "agent":
        facts.append(f"At fault: {FAULTS[cause.fault].lower()}")
    badges: list[tuple[str, Tone]] = [(fact, "muted") for fact in facts if fact]
    description = [opening(cause.description, _LONGEST_DESCRIPTION)] * (
        cause.description not in ("", cause.title)
    )
    return Cell(cause.title, description, badges, Link("failures", {"group": cause.id}))


def _rate_cell(rate: Estimate) -> Cell:
    if rate.value is None or rate.interval is None:
        return Cell(UNKNOWN.capitalize())
    return Cell(f"{percent(rate.value)} ({_ends(rate)})", range=Range(rate.value, *rate.interval))


def _interval(rate: Estimate) -> str:
    return f"95% confidence interval: {_ends(rate)}"


def _ends(rate: Estimate) -> str:
    """The interval, with a decimal where both ends would otherwise read the same."""
    if rate.low != rate.high and percent(rate.low) == percent(rate.high):
        return f"{rate.low:.1%} to {rate.high:.1%}"
    return interval(rate)
