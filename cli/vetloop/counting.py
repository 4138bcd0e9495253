"""`vetloop unit`."""

from enum import StrEnum
from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, report

commands = typer.Typer()


class Unit(StrEnum):
    RUN = "run"
    CONVERSATION = "conversation"


@commands.command()
def unit(
    name: Annotated[Unit | None, typer.Argument(help="What the project is to count.")] = None,
    quiet_minutes: Annotated[
        int | None, typer.Option(help="A conversation has ended after this long without a turn.")
    ] = None,
    end_now: Annotated[
        bool, typer.Option("--end-now", help="End the conversations that are going on.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Show or choose whether the project counts runs or whole conversations."""
    from core.intake import conversations

    access = open_project(project)
    if name or quiet_minutes is not None:
        with access.write("admin") as ctx:
            conversations.set_unit(ctx, name and name.value, quiet_minutes)
    conversations.join_ended(access, at_once=end_now)
    with access.read() as ctx:
        report(conversations.standing(ctx), as_json)
