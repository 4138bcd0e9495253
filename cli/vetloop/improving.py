"""`vetloop improve` and `vetloop patches`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

if TYPE_CHECKING:
    from core.patches.landing import Landing
    from core.patches.proposing import Round

commands = typer.Typer()

_OUTPUT_LINES = 15


@commands.command()
def improve(
    repo: Annotated[Path, typer.Argument(help="The agent's git repository.")],
    allow: Annotated[
        list[str] | None, typer.Option(help="A glob of files that may change. Repeatable.")
    ] = None,
    test: Annotated[str | None, typer.Option(help="The test command. Default: python -m pytest -q")] = None,
    sandbox: Annotated[
        str | None,
        typer.Option(help="Your own sandbox command, with {dir} for the folder. Default: bubblewrap."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="The version to mend. Default: the newest run's.")
    ] = None,
    propose: Annotated[bool, typer.Option(help="Ask for new patches, after the commits and reverts.")] = True,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Commit approved patches, prepare reverts of harmful ones, and ask a model for new ones.

    Settings come from vetloop.toml in the repository. Your working tree is never touched. Exits with 1 if a
    step could not be done, but not because a patch was refused.
    """
    from core.base.errors import VetloopError
    from core.patches.landing import land_patches
    from core.patches.proposing import Round, propose_patches
    from core.patches.repository import Repository
    from core.patches.settings import ImproveSettings
    from core.runs.units import unit_name

    repository = Repository(repo)
    settings = ImproveSettings.read(repository.folder, allow=allow, test=test, sandbox=sandbox)
    access = open_project(project)
    landing, asked, failure = land_patches(access, repository), Round(version, 0, [], []), None
    if not as_json:
        _tell_landing(landing, quiet=propose)
    try:
        if propose:
            asked = propose_patches(access, repository, settings, version)
    except VetloopError as error:
        failure = str(error)
        typer.echo(f"Error: {failure}", err=True)
    if as_json:
        print_json(vars(landing) | vars(asked) | {"error": failure})
    elif propose and not failure:
        with access.read() as ctx:
            _tell_round(asked, unit_name(ctx))
    raise typer.Exit(1 if failure or landing.stuck else 0)


@commands.command()
def patches(project: Project = "default", as_json: AsJson = False) -> None:
    """List the latest code patches and their stages."""
    from core.patches.readouts import patch_readouts

    with open_project(project).read() as ctx:
        listed = patch_readouts(ctx)
    if as_json:
        print_json(listed)
    elif listed:
        rows = ([one.id, one.stage, one.summary, one.revert_branch or one.branch or ""] for one in listed)
        print_table(["Patch", "Stage", "Summary", "Branch"], rows)
    else:
        typer.echo("This project has no patches yet. Run `vetloop improve REPO` to ask for some.")


def _tell_landing(landing: "Landing", *, quiet: bool) -> None:
    lines = [
        *(f"{one.id} “{one.summary}”: {one.why}" for one in landing.watched),
        *(f"Prepared the revert of “{one.summary}”: git merge {one.branch}" for one in landing.reverted),
        *(
            f"Committed “{one.summary}” to {one.branch}. Label its runs with the version {one.label}."
            for one in landing.committed
        ),
        *(f"Left {one.id} “{one.summary}” as it is. {one.why}" for one in landing.stuck),
    ]
    say(*lines or ([] if quiet else ["No patch waits for a commit or a revert."]))


def _tell_round(asked: "Round", unit: str) -> None:
    if not asked.errors:
        say(f"No recent {unit} of {asked.version or 'this project'} failed, so no patch was asked for.")
    elif not asked.proposed and not asked.refused:
        say(f"The model read the failed {unit}s and offered no patch.")
    for refused in asked.refused:
        say(f"Refused “{refused.summary}” ({refused.reason}). {refused.why}")
        say(*(f"    {line}" for line in refused.test_output.splitlines()[-_OUTPUT_LINES:]))
    for one in asked.proposed:
        say(f"{one.id} “{one.summary}” passed the tests. Review it on the Patches page.")
