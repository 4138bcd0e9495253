"""`vetloop trial` and `vetloop trials`."""

from dataclasses import fields
from inspect import Signature
from typing import Any

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table
from vetloop.running import BesideTheEngine, parameter
from vetloop_sdk import command
from vetloop_sdk.options import ABOUT, Options, UsageError

commands = typer.Typer()


@commands.command(help=ABOUT)
def trial(**given: Any) -> None:
    try:
        raise typer.Exit(command.run_trial(Options(**given), BesideTheEngine()))
    except UsageError as error:
        raise typer.BadParameter(str(error)) from error


# Typer reads a command's options from its signature, and these are the SDK's.
trial.__signature__ = Signature([*map(parameter, fields(Options))])  # type: ignore[attr-defined]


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
