"""`vetloop export runs`, with the filters of Trajectories."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vetloop.common import AsJson, Project, open_project, say
from vetloop.transfer import write_lines

if TYPE_CHECKING:
    from core.base.workspace import Access
    from core.runs.search import RunFilter

_DAY = ["%Y-%m-%d"]
_LAST_DAY = datetime(9999, 12, 30, tzinfo=UTC)


def export_runs(
    search: Annotated[str, typer.Option(help='Words or a "phrase" in the run, or its id.')] = "",
    outcome: Annotated[
        Literal["passed", "failed", "unscored"] | None, typer.Option(help="Only runs with this outcome.")
    ] = None,
    feedback: Annotated[
        Literal["good", "bad", "corrected"] | None, typer.Option(help="What a customer gave the run.")
    ] = None,
    cause: Annotated[int | None, typer.Option(help="The number of a group of failures.")] = None,
    signal: Annotated[str | None, typer.Option(help="A signal, such as crash or error:permission.")] = None,
    version: Annotated[str | None, typer.Option(help="Only the runs of this version.")] = None,
    task_type: Annotated[str | None, typer.Option(help="The type of the run's task.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool that the run called.")] = None,
    user: Annotated[str | None, typer.Option(help="The id of the customer that it served.")] = None,
    tenant: Annotated[str | None, typer.Option(help="The tenant that it belongs to.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that the run names.")] = None,
    feature: Annotated[str | None, typer.Option(help="A feature of its task: NAME or NAME=VALUE.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    trials: Annotated[
        Literal["exclude", "include", "only"] | None,
        typer.Option(help="Whether to write the runs of trials. They are included by default."),
    ] = None,
    conversations: Annotated[
        bool, typer.Option("--conversations", help="Filter whole conversations, and write their turns.")
    ] = False,
    background: Annotated[bool, typer.Option("--background", help="Only the background traces.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write a table for a spreadsheet.")] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Write runs as JSON Lines that `import` reads back. With --json, as one array.

    Alone or with --version, it writes every run as it is stored, oldest first. With any other filter or
    with --csv, it writes what Trajectories would list, newest first, and keeps a blind audit blind.
    """
    from core.runs import bodies
    from core.runs.search import RunFilter

    if as_csv and as_json:
        raise typer.BadParameter("Choose either --csv or --json.")
    wanted = RunFilter(
        search,
        version=version,
        task_type=task_type,
        tool=tool,
        signal=signal,
        since=since and since.replace(tzinfo=UTC),
        until=until and min(until.replace(tzinfo=UTC), _LAST_DAY) + timedelta(days=1),
        background=background,
        unit="conversation" if conversations else "run",
        feedback=feedback,
        user=user,
        tenant=tenant,
        model=model,
        feature=feature,
        cause=cause,
        trials=trials or "include",
    )
    access = open_project(project)
    if outcome or trials or as_csv or wanted != RunFilter(version=version):
        _write_listed(access, wanted, outcome, as_csv=as_csv, as_json=as_json)
    else:
        with access.read() as ctx:
            write_lines(bodies.export_runs(ctx, version), as_json)


def _write_listed(
    access: "Access", wanted: "RunFilter", outcome: str | None, *, as_csv: bool, as_json: bool
) -> None:
    from core.intake.folding import catch_up
    from core.trajectories import exporting
    from core.trajectories.run_list import withheld_note

    catch_up(access)
    with access.read() as ctx:
        selection = exporting.select_runs(ctx, wanted, outcome)
    lines = [exporting.as_csv(access, selection)] if as_csv else exporting.as_lines(access, selection)
    write_lines(lines, as_json)
    if selection.withheld:
        say(withheld_note(selection.withheld, selection.unit), err=True)
