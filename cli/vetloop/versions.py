"""`vetloop compare` and `vetloop versions`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

commands = typer.Typer()


@commands.command()
def compare(
    a: Annotated[str, typer.Argument(help="The label of the baseline version.")],
    b: Annotated[str, typer.Argument(help="The label of the version that the verdict is about.")],
    dimension: Annotated[str | None, typer.Option(help="Default: the project's primary dimension.")] = None,
    source: Annotated[
        str | None,
        typer.Option(
            help="environment, judge or human. Default: in that order, and only a trusted judge. "
            "Or customer, for a verdict on ratings."
        ),
    ] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Say whether version B is better or worse than version A, on all their runs."""
    from core.base.figures import interval, percent
    from core.policies import comparison, report

    with open_project(project).read() as ctx:
        found = comparison.compare(ctx, a, b, dimension=dimension, source=source)
    if warning := report.warning(found):
        say(f"Warning: {warning}", err=True)
    if as_json:
        print_json(report.as_json(found))
        return
    show = report.shown_as(found.metric.scale)
    say(f"{report.headline(found)}.", "")
    print_table(
        ["Version", f"Scored {found.metric.unit}s", "Mean", "95% interval"],
        (
            [side.label, f"{side.mean.n:,}", show(side.mean.value), interval(side.mean, show)]
            for side in (found.a, found.b)
        ),
    )
    say("", *report.notes(found))
    if ratings := found.ratings:
        say("", report.ratings_finding(found, ratings), "")
        rows = (
            [
                name,
                *(
                    f"{report.so_many_of(side)}: {percent(side.value)} ({interval(side)})"
                    for side in (one.a, one.b)
                ),
                report.span(one.result.interval, percent),
            ]
            for name, one in report.rating_rows(ratings, found.metric.unit)
        )
        print_table(["Ratings", a, b, "Difference (95% interval)"], rows)


@commands.command("versions")
def list_versions(project: Project = "default", as_json: AsJson = False) -> None:
    """List the released versions and the labels on runs, newest first."""
    from core.base.figures import moment
    from core.policies import versions

    with open_project(project).read() as ctx:
        listed = versions.listing(ctx)
    if as_json:
        print_json(listed)
    elif listed:
        rows = (
            [each.label, each.state, moment(each.ended_at or each.since), each.end_reason or each.reason]
            for each in listed
        )
        print_table(["Version", "State", "Since (UTC)", "Reason"], rows)
    else:
        typer.echo("This project has no versions yet. Import runs with --version, or release the draft.")
