"""An audit's report as files: one HTML page that needs nothing else, and a table of the labels."""

from collections.abc import Callable, Iterator

from markupsafe import Markup

from core.audits.estimate import Measure, TrueRate
from core.audits.findings import ItemScores
from core.audits.report import HELD_BACK, Report, Table, rate_in
from core.audits.summary import Result
from core.base.figures import UNKNOWN, number, percent, with_interval
from core.base.sheets import to_csv
from core.base.text import counted
from core.base.workspace import Access
from core.stats.intervals import Estimate

_COLUMNS = ["run_id", "dimension", "rater", "status", "value", "blind", "note", "at", "rubric"]
_COLUMNS += ["judge", "judge_value", "environment_value", "stratum", "chance"]

_STYLE = Markup("""
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 64rem; margin: 2.5rem auto; padding: 0 1.5rem; overflow-wrap: break-word; }
h1 { margin-bottom: 0; font-size: 1.7rem; }
h2 { margin: 2rem 0 0.4rem; font-size: 1.15rem; }
header p, th, .note { color: light-dark(#5d6b73, #9aa9b0); font-size: 0.9rem; }
.answer { padding: 0.75rem 1rem; border-left: 4px solid #14968b; background: #14968b16; }
.answer b { display: block; font-size: 1.1rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.4rem 1rem 0.4rem 0; border-bottom: 1px solid #8884; vertical-align: top; }
th { text-align: left; }
td { max-width: 22rem; white-space: pre-wrap; }
""")
_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head><body>
<header><h1>{title}</h1><p>{report.method}</p></header>
<p class="answer"><b>{report.headline}</b>{report.detail} {report.about_drawn_again}</p>
{rates}<p class="note">{notes}</p>
{tables}</body></html>
""")


def as_html(access: Access, report: Report) -> bytes:
    rates = [rate for name in report.dimensions if (rate := rate_in(access, report, name))]
    header = ["Measure", "Corrected", "People alone", "Judge alone"]
    page = _PAGE.format(
        title=f"{report.summary.progress.title} of {report.project}",
        style=_STYLE,
        report=report,
        rates=_table(Table("The true rate", header, [row for rate in rates for row in _rate_rows(rate)])),
        notes=report.why_no_rate or " ".join(_rate_notes(rates, report.unit)),
        tables=Markup().join(map(_table, report.tables)),
    )
    return page.encode()


def as_csv(report: Report) -> bytes:
    """The labels as CSV: a row for each reviewer's answer and each adjudication, on each dimension.

    If scores are held back from the reader, their rows stay, and a last column `held_back` says why.
    """
    columns = _COLUMNS + ["conversation_id"] * (report.unit == "conversation")
    columns += ["held_back"] * bool(report.summary.held_back)
    rows = (
        [*row, _why_held_back(report, result)][: len(columns)]
        for result, finding in report.summary.findings
        for row in _label_rows(report, result, finding)
    )
    return to_csv(columns, rows)


def _why_held_back(report: Report, result: Result) -> str:
    if not result.held_back:
        return ""
    audits = "this audit" if result.item.run_id in report.summary.waiting else "another open audit"
    return (
        f"Scores other than your own are held back, since you may still label this {report.unit} in {audits}."
    )


def _table(table: Table) -> Markup:
    def row(cell: str, texts: list[str]) -> Markup:
        return Markup("<tr>{}</tr>\n").format(Markup().join(Markup(cell).format(text) for text in texts))

    body = Markup().join(row("<td>{}</td>", texts) for texts in table.rows)
    return body and Markup("<h2>{}</h2>\n<table>{}{}</table>\n").format(
        table.title, row("<th>{}</th>", table.header), body
    )


def _rate_rows(rate: TrueRate) -> Iterator[list[str]]:
    def row(name: str, measure: Measure, show: Callable[[float | None], str]) -> list[str]:
        units = [(measure.corrected, "label"), (measure.humans_alone, "label"), (measure.judge_only, "score")]
        return [f"{rate.dimension}: {name}", *(_figure(found, unit, show) for found, unit in units)]

    yield row(f"{rate.unit}s that pass", rate.passing, percent)
    if not rate.scale.binary:
        yield row(f"mean, {rate.scale}", rate.mean, number)


def _figure(found: Estimate, unit: str, show: Callable[[float | None], str]) -> str:
    if found.value is None:
        return f"{UNKNOWN}: no {unit}s that count"
    return f"{with_interval(found, show)}\n{counted(found.n, unit)}"


def _rate_notes(rates: list[TrueRate], unit: str) -> list[str]:
    notes = [
        "The ranges are 95% confidence intervals. "
        f"Only blind labels count, each weighted by its {unit}'s chance of being drawn."
    ]
    for rate in rates:
        notes += [
            rate.why_unknown
            or rate.why_judge_unused
            or f"The judge on {rate.dimension} is {rate.judge or 'unnamed'}."
        ]
        notes += [f"On {rate.dimension}: {rate.about_skips}"] * bool(rate.about_skips)
        notes += [f"Left out on {rate.dimension}: {one.worded(unit)}." for one in rate.left_out]
    return list(dict.fromkeys(notes))


def _label_rows(report: Report, result: Result, finding: ItemScores) -> Iterator[list[object]]:
    dimension, judge, item = finding.question.dimension, finding.judge, result.item
    chance = item.chance if report.summary.progress.audit.random else None
    context = [
        result.rubric,
        judge and judge.rater,
        judge and judge.value,
        finding.environment and finding.environment.value,
    ]
    context += [None, None] if result.sealed else [item.stratum, chance]
    if report.unit == "conversation":
        context.append(result.shown_id if result.shown_id != item.run_id else None)
    labels = {label.rater: label for label in finding.labels}
    for answer in result.answers:
        if label := labels.get(answer.reviewer):
            said = ["scored", label.value, label.blind, answer.note, label.at.isoformat()]
        else:
            lacking = HELD_BACK if result.held_back else "not scored"
            lacking = "not applicable" if dimension in answer.not_applicable else lacking
            said = ["skipped" if answer.skipped else lacking, None, None, answer.note, answer.at.isoformat()]
        yield [item.run_id, dimension, answer.reviewer, *said, *context]
    if ruling := finding.ruling:
        said = ["adjudicated", ruling.value, ruling.blind, ruling.reason, ruling.at.isoformat()]
        yield [item.run_id, dimension, ruling.rater, *said, *context]
    for rater in (rater for name, rater in result.rulings_held_back if name == dimension):
        yield [item.run_id, dimension, rater, HELD_BACK, None, None, None, None, *context]
