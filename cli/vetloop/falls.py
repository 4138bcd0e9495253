"""`vetloop falls`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, say

commands = typer.Typer()
falls = typer.Typer(help="List and dismiss the falls in scores that need a person.", no_args_is_help=True)
commands.add_typer(falls, name="falls")


@falls.command("list")
def list_falls(project: Project = "default", as_json: AsJson = False) -> None:
    """Check the latest runs, and list the falls that are still open."""
    from core.policies.falls import store
    from core.policies.falls.reviewing import review_falls

    review_falls(access := open_project(project))
    with access.read() as ctx:
        found = [*map(store.FallReadout.of, store.open_falls(ctx))]
    if as_json:
        print_json(found)
    else:
        say(*[f"Fall {one.id}: {one.headline}. {one.detail}" for one in found] or ["No fall is open."])


@falls.command()
def dismiss(
    fall_id: Annotated[int, typer.Argument(help="The fall's number, as `falls list` shows it.")],
    reason: Annotated[str, typer.Option(help="Why it needs nothing done. Kept in the history.")],
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Take a fall off the list. A further fall is still raised."""
    from core.policies.falls import store

    with open_project(project).write() as ctx:
        fall = store.dismiss(ctx, fall_id, reason)
    if as_json:
        print_json(store.FallReadout.of(fall))
    else:
        say(f"Dismissed fall {fall.id}: {fall.headline}.")
