"""`vetloop forget`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, report

commands = typer.Typer()


@commands.command()
def forget(
    user: Annotated[str, typer.Option(help="The customer's id, as in the `user` of their runs.")],
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Permanently erase one customer's content from runs, scores, caches and indexes."""
    from core.admin import forgetting

    report(forgetting.forget(open_project(project), user), as_json)
