"""`vetloop worker`, `backup`, `restore`, `trim` and `doctor`."""

import signal
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, printable, report

commands = typer.Typer()

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@commands.command()
def worker() -> None:
    """Run jobs and periodic work, without serving, until stopped."""
    from core.base.workspace import open_workspace
    from core.service.worker import Worker

    stopping = threading.Event()
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: stopping.set())
    with closing(open_workspace()) as workspace, closing(Worker(workspace)):
        typer.echo(f"Taking jobs from {workspace.database.location}")
        while not stopping.wait(1):  # On Windows, a wait without end takes no signal.
            pass


@commands.command()
def backup(
    path: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. Default: backups, in the data folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Back up every project into one file. Servers can keep running."""
    from core.admin.backups import back_up
    from core.base.settings import read_settings

    report(back_up(read_settings(), path), as_json)


@commands.command()
def restore(
    path: Annotated[Path, typer.Argument(help="A file that `vetloop backup` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the data that is there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Restore a backup into SQLite or PostgreSQL. Stop servers and workers first."""
    from core.admin import backups
    from core.base.workspace import open_workspace

    report(backups.restore(open_workspace(), path, replace=replace), as_json)


@commands.command()
def trim(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the runs.")] = False,
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Then shrink the database's files. Writers wait meanwhile.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Permanently delete the step contents of runs that are past the retention period."""
    from core.admin import retention

    access = open_project(project)
    report(retention.trim_all(access, dry_run=dry_run), as_json)
    if shrink and not dry_run:
        retention.shrink(access)


@commands.command()
def doctor(
    project: Annotated[str | None, typer.Option(help="Check only this project's models.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the installation, and say how to fix each problem.

    It checks the settings, sign-in, database, disk space, jobs, index and sandbox. It also makes one small
    call to each project's embedder and models, which counts against the daily budget. It exits with 1 on a
    problem, and with 0 on warnings alone. It never upgrades the database.
    """
    from core.admin.doctor import examine

    findings = []
    for finding in examine(project):
        findings.append(finding)
        if not as_json:
            status = typer.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            typer.echo(f"{status} {printable(f'{finding.check}: {finding.detail}')}")
            if finding.mend:
                typer.echo(f"{'':8} {printable(finding.mend)}")
    if as_json:
        print_json(findings)
    raise typer.Exit(int(any(finding.status == "problem" for finding in findings)))
