"""`vetloop forget`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json

commands = typer.Typer()


@commands.command()
def forget(
    user: Annotated[str, typer.Option(help="The customer, as runs name their user.")],
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Erase one customer's content from runs, scores, caches and indexes, for good."""
    from core.workflows import forgetting

    done = forgetting.forget(open_project(project), user)
    if as_json:
        print_json(done)
    else:
        typer.echo(done)
