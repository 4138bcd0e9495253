"""`vetloop forget`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, report

commands = typer.Typer()


@commands.command()
def forget(
    user: Annotated[str, typer.Option(help="The customer, as runs name their user.")],
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Erase one customer's content from runs, scores, caches and indexes, for good."""
    from core.admin import forgetting

    report(forgetting.forget(open_project(project), user), as_json)
