"""`vetloop import` and `vetloop export`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from vetloop.common import AsJson, Project, collect_garbage_seldom, open_project, print_json, printable, say

if TYPE_CHECKING:
    from core.base.workspace import Access
    from core.intake.ingest import Report

commands = typer.Typer()
export = typer.Typer(help="Write out runs, scores, skills or training data.", no_args_is_help=True)
commands.add_typer(export, name="export")

_REJECTIONS_SHOWN = 20


@commands.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(help="Runs, traces or score tables, in any known format.")],
    version: Annotated[str | None, typer.Option(help="Label every run with this version.")] = None,
    audit: Annotated[int | None, typer.Option(help="File the scores as this audit's blind labels.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Import runs, traces and scores from files.

    Exits with 1 if any record was rejected. The others are kept.
    """
    from core.intake.ingest import Report, recheck

    access = open_project(project)
    collect_garbage_seldom()
    report = Report()
    for path in files:
        report.add(_import(access, path, version, audit))
    with access.read() as ctx:
        recheck(ctx, report)
    if as_json:
        print_json(report)
    else:
        typer.echo(report)
        _list_faults(report)
    raise typer.Exit(1 if report.rejected else 0)


def _list_faults(report: "Report") -> None:
    lists = [
        [f"Warning: {warning}" for warning in report.warnings],
        [f"Incomplete: run {run_id}: {why}" for run_id, why in report.incomplete.items()],
        [f"Nothing to store: {one.where}: {one.why}" for one in report.skipped],
        [f"  {one.where}: {one.why}" for one in report.rejected],
    ]
    say(*(line for lines in lists for line in lines[:_REJECTIONS_SHOWN]), err=True)
    if max(map(len, lists)) > _REJECTIONS_SHOWN:
        typer.echo("  Use --json to list the rest.", err=True)


def _import(access: "Access", path: Path, version: str | None, audit: int | None) -> "Report":
    from rich.console import Console
    from rich.progress import Progress

    from core.intake.ingest import Report, import_file
    from core.runs.records import Rejected

    try:
        stream = open_seekable(path)
    except OSError as error:
        return Report(rejected=[Rejected(printable(str(path)), error.strerror or "cannot be read")])
    console = Console(stderr=True)
    with stream, Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Importing", total=os.fstat(stream.fileno()).st_size)
        return import_file(
            access,
            stream,
            path.name,
            version=version,
            audit=audit,
            progress=lambda read: bar.update(task, completed=read),
        )


def open_seekable(path: Path) -> BinaryIO:
    """Open a file as a seekable stream. The start of a file is read twice, so a pipe is copied first."""
    stream = path.open("rb")
    if stream.seekable():
        return stream
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with stream:
        shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


@export.command("scores")
def export_scores(project: Project = "default", as_json: AsJson = False) -> None:
    """Write every score as JSON Lines that `import` reads back.

    With --json, write one array. Scores that are imported again count as of unknown sampling.
    """
    from core.scoring import scores

    with open_project(project).read() as ctx:
        write_lines(scores.export_scores(ctx), as_json)


def write_lines(lines: Iterable[bytes], as_array: bool) -> None:
    out = sys.stdout.buffer
    if as_array:
        out.write(b"[")
        out.writelines(b"," * (number > 0) + line for number, line in enumerate(lines))
        out.write(b"]\n")
    else:
        out.writelines(lines)
    out.flush()  # Here a closed pipe ends the command quietly; at exit it would print an error.
