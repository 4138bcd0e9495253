"""`vetloop trial` and `vetloop trials`. The agent runs in this process, never on the server."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from vetloop import APP_FOLDER
from vetloop.common import AsJson, Project, open_project, print_json, print_table
from vetloop_sdk import TrialError, command
from vetloop_sdk.options import ABOUT, Options, UsageError
from vetloop_sdk.trial_server import TrialServer

commands = typer.Typer()


class _BesideTheEngine(command.Host):
    """Without a server's address, it works on the data folder."""

    name = "vetloop"

    @contextmanager
    def server(self, options: Options) -> Iterator[TrialServer]:
        if options.url:
            with super().server(options) as server:
                yield server
            return
        from core.base.errors import VetloopError
        from core.gate.local_trials import LocalServer

        try:
            yield LocalServer(open_project(options.project))
        except VetloopError as error:
            raise TrialError(str(error)) from error

    @contextmanager
    def own_modules(self, options: Options) -> Iterator[None]:
        """The agent's `db` or `core` must not be taken for ours."""
        folder = str(Path.cwd())
        theirs = [name for name in ("core", "db") if folder != str(APP_FOLDER) and _has_module(folder, name)]
        if theirs and not options.url:
            raise UsageError(f"Your module {theirs[0]} has the name of one of Vetloop's, so use --url.")
        ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in theirs}
        try:
            with super().own_modules(options):
                sys.path[:] = [place for place in sys.path if not (theirs and place == str(APP_FOLDER))]
                yield
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] in theirs]:
                del sys.modules[name]
            sys.modules.update(ours)


def _parameter(option: Field[Any]) -> Parameter:
    flag, group, help, variable = option.metadata.values()
    how = typer.Option(flag, help=help, rich_help_panel=group, envvar=variable)
    kind = Annotated[option.type, how if flag else typer.Argument(help=help)]  # type: ignore[name-defined]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)


@commands.command(help=ABOUT)
def trial(**given: Any) -> None:
    try:
        raise typer.Exit(command.run_trial(Options(**given), _BesideTheEngine()))
    except UsageError as error:
        raise typer.BadParameter(str(error)) from error


# Typer reads a command's options from its signature, and these are the SDK's.
trial.__signature__ = Signature([*map(_parameter, fields(Options))])  # type: ignore[attr-defined]


@commands.command("trials")
def list_trials(project: Project = "default", as_json: AsJson = False) -> None:
    """List the latest trials."""
    from pydantic_core import to_jsonable_python

    from core.trials import store

    with open_project(project).read() as ctx:
        found = store.list_trials(ctx)
    if as_json:
        print_json(to_jsonable_python(found))
    elif found:
        rows = ([str(one.id), one.verdict or one.state, one.cases.label, one.title] for one in found)
        print_table(["Trial", "State", "Cases", "Change"], rows)
    else:
        typer.echo("This project has no trials yet. Open one with `vetloop trial --cases SET --try ID`.")


def _has_module(folder: str, name: str) -> bool:
    return Path(folder, f"{name}.py").is_file() or any(Path(folder, name).glob("*.py"))
