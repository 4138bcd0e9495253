"""`vetloop export skills`, the exports of training data, and `vetloop facts`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say
from vetloop.transfer import export, write_lines

commands = typer.Typer()
facts = typer.Typer(help="Outside facts that experiences and skills depend on.", no_args_is_help=True)
commands.add_typer(facts, name="facts")

Tenant = Annotated[str | None, typer.Option(help="Only this tenant's runs.")]
TaskType = Annotated[str | None, typer.Option(help="Only the runs of this task type.")]
Latest = Annotated[int, typer.Option(help="How many of the latest runs to look at.")]
_LATEST = 10_000


@export.command("skills")
def export_skills(
    folder: Annotated[Path, typer.Argument(help="Each skill gets a folder inside it.")],
    tenant: Annotated[
        str | None, typer.Option(help="Only this tenant's skills, and the shared ones.")
    ] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Write the approved skills as Agent Skills folders.

    Skills from an earlier export that are no longer approved are removed. Other skills in the folder are
    never overwritten. A skill with a Chinese or duplicate name is written under its id.
    """
    from core.base.text import counted
    from core.exports import folders

    with open_project(project).read() as ctx:
        done = folders.export_skills(ctx, folder, tenant)
    if as_json:
        print_json(done)
    elif done.written or done.removed:
        say(f"Wrote {counted(len(done.written), 'skill')} to {folder}.")
        for line in [*done.written, *(f"{name} (removed)" for name in done.removed)]:
            say(f"  {line}")
    else:
        say(f"The project {project} has no approved skill. Name another with --project.")


@export.command("fine-tuning")
def export_fine_tuning(
    tenant: Tenant = None,
    task_type: TaskType = None,
    latest: Latest = _LATEST,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Write the runs that passed in OpenAI's chat format, for supervised fine-tuning."""
    from core.exports.training import Wanted, fine_tuning_lines
    from core.runs.units import unit_name

    with open_project(project).read() as ctx:
        lines = fine_tuning_lines(ctx, Wanted(tenant, task_type, latest))
        why_none = f"No {unit_name(ctx)} has passed by the environment, a trusted judge or a person."
        _write(lines, as_json, why_none)


@export.command("preferences")
def export_preferences(
    tenant: Tenant = None,
    task_type: TaskType = None,
    latest: Latest = _LATEST,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Write pairs of a passed and a failed run of one task, in OpenAI's preference format."""
    from core.exports.training import Wanted, preference_lines
    from core.runs.units import unit_name

    with open_project(project).read() as ctx:
        lines = preference_lines(ctx, Wanted(tenant, task_type, latest))
        why_none = f"No task has a {unit_name(ctx)} that passed and one that failed after another choice."
        _write(lines, as_json, why_none)


def _write(lines: Iterator[bytes], as_json: bool, why_none: str) -> None:
    first = next(lines, None)
    if first is None:
        typer.echo(why_none, err=True)
    write_lines(chain([first], lines) if first else (), as_json)


@facts.command("list")
def list_facts(project: Project = "default", as_json: AsJson = False) -> None:
    """List the outside facts, and what depends on each."""
    from core.base.figures import moment
    from core.proposals.facts import fact_readouts

    with open_project(project).read() as ctx:
        found = fact_readouts(ctx)
    if as_json:
        print_json(found)
        return
    rows = (
        [
            fact.name,
            fact.version or "",
            moment(fact.changed_at) if fact.changed_at else "",
            " ".join(fact.used_by),
        ]
        for fact in found
    )
    print_table(["Fact", "Version", "Changed (UTC)", "Used by"], rows)


@facts.command("changed")
def report_change(
    name: Annotated[str, typer.Argument(help="The fact's name.")],
    version: Annotated[
        str | None, typer.Argument(help="Its new version. The same one again does nothing.")
    ] = None,
    reason: Annotated[str, typer.Option(help="What changed, for whoever rechecks.")] = "",
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Report that an outside fact has changed, and suspend whatever depends on it.

    If nothing is sent for a recheck, check the fact's spelling. Case and spacing do not matter. A report
    without a version always counts as a change.
    """
    from core.proposals.facts import report_change

    with open_project(project).write() as ctx:
        change = report_change(ctx, name, version, reason)
    if as_json:
        print_json(change.to_json())
        return
    typer.echo(change)
    for one in change.recheck:
        say(f"  {one.id}  {one.title}")
