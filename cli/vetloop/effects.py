"""`vetloop effects` and `vetloop misses`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table

commands = typer.Typer()


@commands.command()
def effects(project: Project = "default", as_json: AsJson = False) -> None:
    """Measure the live effect of everything that the live version serves."""
    from core.base.figures import number
    from core.monitoring.effects.measuring import assessments, measure_all
    from core.monitoring.effects.wording import assumption_behind, concern_in_words, effect_in_words, outlook

    access = open_project(project)
    measure_all(access)
    with access.read() as ctx:
        found = assessments(ctx, limit=None)
    if as_json:
        print_json([one.as_json() for one in found])
    elif found:
        unit = found[0].effect.unit
        rows = (
            [
                one.revision.id + " (untested)" * one.revision.untested,
                one.effect.verdict,
                effect_in_words(one.effect),
                f"{one.effect.given.runs:,} / {one.effect.withheld.runs:,}",
                number(one.confidence),
                f"{concern_in_words(one.concern, unit)} Consider retiring it."
                if one.concern
                else outlook(one.effect),
            ]
            for one in found
        )
        print_table(
            ["Served", "Effect", "Gain", f"{unit.title()}s with / without", "Confidence", "Note"], rows
        )
        if assumption := assumption_behind(one.effect for one in found):
            typer.echo(assumption)
    else:
        typer.echo("The agent is served no experience. Approve one and release it.")


@commands.command()
def misses(
    run: Annotated[str, typer.Argument(help="The id of a run or conversation that failed.")],
    experience: Annotated[str | None, typer.Option(help="The id of the one that you expected.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Explain why no experience prevented a run's failure."""
    from core.guidance.misses import explain_misses
    from core.runs.bodies import stored_id
    from core.runs.units import unit_of

    access = open_project(project)
    with access.read() as ctx:
        run = stored_id(ctx, run)
    found = explain_misses(access, run, experience)
    if as_json:
        print_json(found)
    elif found:
        print_table(["Experience", "What happened", "Why"], ([one.id, one.cause, one.why] for one in found))
    else:
        typer.echo(f"No approved experience is near this {unit_of(run)}'s task.")
