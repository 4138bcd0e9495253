"""`vetloop import` and `vetloop export`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal

import typer

from vetloop.common import AsJson, Project, collect_garbage_seldom, open_project, print_json, printable, say
from vetloop.imports import explained, imports, list_faults

if TYPE_CHECKING:
    from core.base.workspace import Access

commands = typer.Typer()
export = typer.Typer(help="Write out runs, scores, skills or training data.", no_args_is_help=True)
commands.add_typer(imports, name="imports")
commands.add_typer(export, name="export")


@commands.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(help="Runs, traces or score tables, in any known format.")],
    version: Annotated[str | None, typer.Option(help="Label every run with this version.")] = None,
    audit: Annotated[int | None, typer.Option(help="File the scores as this audit's blind labels.")] = None,
    identical: Annotated[
        Literal["ask", "label", "separate"] | None,
        typer.Option(
            help="For runs without an id that are already stored under another label: hold them back, "
            "label the stored ones, or store them as separate runs. By default they are held back if one "
            "side has no label, and else stored."
        ),
    ] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Import runs, traces and scores from files. Each file is one import, which can be taken back.

    Exits with 1 if any record was rejected or held back, or the import was stopped. The others are kept.
    """
    from core.intake.corrections import Corrections
    from core.intake.imports.reading import store_shared
    from core.intake.imports.reports import read_import
    from core.intake.ingest import Report
    from core.runs.records import Rejected

    access = open_project(project)
    collect_garbage_seldom()
    keys, unread, corrections = [], [], Corrections()
    options = {"version": version, "audit": audit, "identical": identical}
    for path in files:
        try:
            stream = open_seekable(path)
        except OSError as error:
            unread.append(Rejected(printable(str(path)), error.strerror or "cannot be read"))
        else:
            keys.append(_import(access, stream, path.name, corrections=corrections, **options))
    store_shared(access, corrections)
    with access.read() as ctx:  # A later file may hold the runs of an earlier one's scores.
        reports = [read_import(ctx, key) for key in keys]
    total = Report()
    for report in [*reports, Report(rejected=unread)]:
        total.add(report)
    if as_json:
        print_json(vars(total) | {"imports": reports})
    else:
        say(str(reports[0] if len(reports) == len(files) == 1 else total))
        for one in reports:
            say(f"Import {one.id}, {one.name}:" + f" {one}" * (len(files) > 1), *explained(one), err=True)
        list_faults(total)
    raise typer.Exit(1 if total.rejected or any(one.held or one.status != "done" for one in reports) else 0)


def _import(access: "Access", stream: BinaryIO, name: str, **options: Any) -> int:
    from rich.console import Console
    from rich.progress import Progress

    from core.intake.ingest import import_file

    console = Console(stderr=True)
    with stream, Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Importing", total=os.fstat(stream.fileno()).st_size)
        return import_file(
            access, stream, name, progress=lambda read: bar.update(task, completed=read), **options
        ).id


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
