"""`vetloop imports`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

if TYPE_CHECKING:
    from core.base.workspace import Context
    from core.intake.imports.reports import ImportReport
    from core.intake.ingest import Report

imports = typer.Typer(help="List imports, read their reports, and take one back.", no_args_is_help=True)

Number = Annotated[int, typer.Argument(help="The import's number, as `imports list` shows it.")]

_REJECTIONS_SHOWN = 20


@imports.command("list")
def list_imports(
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most imports to list.")] = 20,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """List the imports, newest first."""
    from core.base.figures import moment
    from core.intake.imports.reports import page_of_imports

    with open_project(project).read() as ctx:
        listed = page_of_imports(ctx, None, limit).items
    if as_json:
        print_json(listed)
        return
    rows = (
        [str(one.id), one.name, one.version or "", moment(one.created_at), one.status, one.summary]
        for one in listed
    )
    print_table(["Import", "File", "Version label", "Started (UTC)", "Status", "Result"], rows)


@imports.command("show")
def show_import(number: Number, project: Project = "default", as_json: AsJson = False) -> None:
    """Print an import's report."""
    from core.intake.imports.reports import read_import

    with open_project(project).read() as ctx:
        report = read_import(ctx, number)
    if as_json:
        print_json(report)
    else:
        say(f"Import {report.id}, {report.name}: {report}", *explained(report))
        list_faults(report)


@imports.command("label")
def label_stored(number: Number, project: Project = "default", as_json: AsJson = False) -> None:
    """Give an import's version label to the stored runs that are identical to those it held back."""
    from core.intake.imports.job import settle_held

    _do(lambda ctx: settle_held(ctx, number, "label", as_job=False), number, project, as_json)


@imports.command("separate")
def store_separately(number: Number, project: Project = "default", as_json: AsJson = False) -> None:
    """Store the runs that an import held back as separate runs, because they are of another version."""
    from core.intake.imports.job import settle_held

    _do(lambda ctx: settle_held(ctx, number, "separate", as_job=False), number, project, as_json)


@imports.command("stop")
def stop(number: Number, project: Project = "default", as_json: AsJson = False) -> None:
    """Stop an import that is under way. What it has stored stays until you take it back."""
    from core.intake.imports.records import stop_import

    _do(lambda ctx: stop_import(ctx, number), number, project, as_json)


@imports.command("take-back")
def take_import_back(
    number: Number,
    reason: Annotated[str, typer.Option(help="Why. It is kept in the history.")],
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Delete the runs and scores that an import stored. It is refused if other work rests on them."""
    from core.intake.imports.job import take_back

    _do(lambda ctx: take_back(ctx, number, reason, as_job=False), number, project, as_json)


def explained(report: "ImportReport") -> list[str]:
    """What a report says beyond its counts, as indented lines."""
    lines = report.details
    if report.status != "done":
        lines.insert(0, f"Status: {report.status}. {report.reason}".strip())
    if report.unmatched_scores:
        lines.append(f"{report.about_unmatched}. {report.unmatched_advice}")
    if report.held:
        lines.append(f"{report.about_held}.")
        if report.can_label:
            lines.append(
                f"If they are the same runs, label the stored ones: vetloop imports label {report.id}"
            )
        lines.append(f"If they are of another version, store them too: vetloop imports separate {report.id}")
    return [f"  {line}" for line in lines]


def list_faults(report: "Report") -> None:
    lists = [
        [f"Warning: {warning}" for warning in report.warnings],
        [f"Incomplete: run {run_id}: {why}" for run_id, why in report.incomplete.items()],
        [f"Nothing to store: {one.where}: {one.why}" for one in report.skipped],
        [f"  {one.where}: {one.why}" for one in report.rejected],
    ]
    say(*(line for lines in lists for line in lines[:_REJECTIONS_SHOWN]), err=True)
    if max(map(len, lists)) > _REJECTIONS_SHOWN:
        typer.echo("  Use --json to list the rest.", err=True)


def _do(decide: Callable[["Context"], None], number: int, project: str, as_json: bool) -> None:
    from core.intake.imports.job import work_here
    from core.intake.imports.reports import read_import

    with (access := open_project(project)).write() as ctx:
        decide(ctx)
    work_here(access, number)
    with access.read() as ctx:
        report = read_import(ctx, number)
    if as_json:
        print_json(report)
    else:
        say(f"Import {number} is {report.status}." + f" {report}" * (report.status != "taken back"))
