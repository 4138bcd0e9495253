"""`vetloop report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, say

if TYPE_CHECKING:
    from core.reports.document import Cell, Document

commands = typer.Typer()

_PERIODS = "last-7-days, last-30-days, last-week, this-month, last-month, last-quarter or all-time"


@commands.command()
def report(
    period: Annotated[str | None, typer.Option(help=f"One of {_PERIODS}. Default: last-30-days.")] = None,
    first_day: Annotated[
        str | None, typer.Option("--from", help="The first day, such as 2026-03-01.")
    ] = None,
    last_day: Annotated[
        str | None, typer.Option("--to", help="The last day, included. Default: today.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the report to this HTML file, to print or mail.")
    ] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Report on a period: the true rate, the causes of failure, decisions, releases and costs."""
    from core.base.errors import InvalidError
    from core.reports.html import as_file
    from core.reports.period import choose_period
    from core.reports.report import period_report
    from core.reports.wording.whole import in_words

    with open_project(project).read() as ctx:
        found = period_report(ctx, choose_period(ctx, period, first_day, last_day))
    if out:
        try:
            out.write_bytes(as_file(in_words(found)))
        except OSError as error:
            raise InvalidError(f"Cannot write {out}: {error.strerror}.") from error
    if as_json:
        print_json(found)
    elif out:
        say(f"Wrote the report on {found.period} to {out}.")
    else:
        _print(in_words(found))


def _print(document: "Document") -> None:
    say(*filter(None, [document.title, document.scope, document.notice]))
    for section in document.sections:
        say("", section.headline, *section.detail.splitlines())
    for section in (one for one in document.sections if one.tables):
        say("", section.title.upper())
        for table in section.tables:
            say(*filter(None, [table.caption]))
            for row in table.rows:
                say(f"- {' | '.join(filter(None, map(_line, row)))}")
                say(*(f"    {note}" for cell in row for note in cell.notes))
        say(*section.notes)
    say("", document.footnote)


def _line(cell: "Cell") -> str:
    return " ".join([cell.text, *(f"[{badge}]" for badge, _ in cell.badges)]).strip()
