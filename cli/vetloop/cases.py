"""`vetloop cases`: the sets that trials run on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, printable, say
from vetloop.transfer import open_seekable, write_lines

if TYPE_CHECKING:
    from core.trials.casesets import CaseSet

commands = typer.Typer()
cases = typer.Typer(help="Keep the case sets that trials run on.", no_args_is_help=True)
commands.add_typer(cases, name="cases")

Name = Annotated[str, typer.Argument(help="The set's name.")]
Sealed = Annotated[bool, typer.Option("--sealed", help="A final set: nobody can look at its cases.")]
Add = Annotated[bool, typer.Option("--add", help="Keep the cases that the set has.")]


@cases.command("import")
def import_cases(
    name: Name,
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, JSON or JSON Lines.")],
    task: Annotated[str | None, typer.Option(help="The column that holds the task.")] = None,
    expected: Annotated[str | None, typer.Option(help="The column that holds the right result.")] = None,
    any_of: Annotated[
        bool, typer.Option("--any-of", help="That column lists several right results, as a list or with |.")
    ] = False,
    sealed: Sealed = False,
    add: Add = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Save a file's cases as the next version of a set."""
    from core.base.errors import InvalidError
    from core.trials import casesets, files

    try:
        with open_seekable(file) as stream:
            found = files.read_case_file(stream, file.name, task=task, expected=expected, any_of=any_of)
    except OSError as error:
        raise InvalidError(printable(f"{file} cannot be read: {error.strerror}.")) from error
    with open_project(project).write() as ctx:
        saved = casesets.save(ctx, name, found, sealed=sealed, add=add)
    _report(saved, as_json)
    say(*files.notes_on(found), err=as_json)


@cases.command("from-runs")
def from_runs(
    name: Name,
    run: Annotated[list[str] | None, typer.Option(help="A run's id. Repeat it for more.")] = None,
    latest: Annotated[
        int, typer.Option(min=1, max=2000, help="How many recent scored runs to use, without --run.")
    ] = 200,
    only: Annotated[
        Literal["passed", "failed"] | None,
        typer.Option(help="Only passed or only failed runs. Default: both."),
    ] = None,
    task_type: Annotated[str | None, typer.Option(help="Only runs of this type.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's runs.")] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(help="A call that the failed or named runs must not make: refund.")
    ] = None,
    expect_call: Annotated[
        list[str] | None, typer.Option(help="A call that they must make: 'escalate(order=7)'.")
    ] = None,
    sealed: Sealed = False,
    add: Add = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Create the next version of a case set from stored runs or conversations."""
    from core.base.validation import validated
    from core.trials import casesets
    from core.trials.from_runs import RunChoice, cases_from_runs

    fields = {"run_ids": run or (), "latest": latest, "only": only, "task_type": task_type, "tenant": tenant}
    calls = {"forbidden_calls": forbid or [], "expected_calls": expect_call or []}
    choice = validated(RunChoice, fields | calls)
    with open_project(project).write() as ctx:
        saved = casesets.save(ctx, name, cases_from_runs(ctx, choice), sealed=sealed, add=add)
    _report(saved, as_json)


@cases.command("list")
def list_sets(project: Project = "default", as_json: AsJson = False) -> None:
    """List the latest version of each case set."""
    from core.trials import casesets

    with open_project(project).read() as ctx:
        sets = casesets.list_sets(ctx)
    if as_json:
        print_json(sets)
    elif sets:
        rows = (
            [one.label + ", sealed" * one.sealed, f"{one.size:,}", str(one.uses), " ".join(one.warnings)]
            for one in sets
        )
        print_table(["Set", "Cases", "Trials", "Warnings"], rows)
    else:
        typer.echo("This project has no case set yet. Make one with `vetloop cases import` or `from-runs`.")


@cases.command("export")
def export_cases(
    name: Name,
    version: Annotated[int | None, typer.Option(help="Default: the latest.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Write a set's cases as JSON Lines that `cases import` reads back.

    With --json, write one array.
    """
    from core.trials import casesets, files

    with open_project(project).read() as ctx:
        write_lines(files.as_lines(casesets.read_cases(ctx, casesets.get_set(ctx, name, version))), as_json)


@cases.command()
def review(name: Name, project: Project = "default", as_json: AsJson = False) -> None:
    """Record that you have checked a set's expected results."""
    from core.trials import casesets

    with open_project(project).write() as ctx:
        reviewed = casesets.mark_reviewed(ctx, name)
    _report(reviewed, as_json)


def _report(case_set: "CaseSet", as_json: bool) -> None:
    if as_json:
        print_json(case_set)
    else:
        say(str(case_set), *case_set.warnings)
