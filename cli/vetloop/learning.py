"""`vetloop learn`."""

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

commands = typer.Typer()

_GROUPS_SHOWN = 20


@commands.command()
def learn(project: Project = "default", as_json: AsJson = False) -> None:
    """Group the latest failures and mine them into candidates. Exits with 1 if a model call failed."""
    from core.base.text import counted, opening
    from core.mining import learning, words
    from core.mining.readouts import AdviceReadout, group_readouts
    from core.mining.screening import REASONS
    from core.runs.units import unit_name

    access = open_project(project)
    report = learning.learn(access)
    with access.read() as ctx:
        groups, unit = group_readouts(ctx), unit_name(ctx)
    errors = list(dict.fromkeys(map(str, report.errors)))
    if as_json:
        dropped = [*map(AdviceReadout.of, report.dropped)]
        made = {"proposed": report.proposed, "merged": report.merged, "skills": report.skills}
        print_json({"counts": report.counts, "groups": groups, **made, "dropped": dropped, "errors": errors})
    else:
        typer.echo(words.coverage(report.counts, unit))
        if groups:
            rows = [
                [
                    str(one.id),
                    f"{one.runs:,}",
                    words.FAULTS[one.fault],
                    opening(one.title, 60),
                    opening(one.cause, 80),
                ]
                for one in groups[:_GROUPS_SHOWN]
            ]
            print_table(["Group", f"{unit.title()}s", "Fault", "Failure", "Cause"], rows)
        if len(groups) > _GROUPS_SHOWN:
            typer.echo(f"The Failures page lists all {len(groups):,}.")
        for one in report.dropped:
            say(f"Dropped ({REASONS[one.reason].lower()}): {one.content['advice']}")
        typer.echo(
            f"Proposed {counted(len(report.proposed), 'experience')} "
            f"and {counted(len(report.skills), 'skill')}, "
            f"merged {len(report.merged):,}, dropped {len(report.dropped):,}."
        )
        for error in errors:
            say(f"Some groups still wait. {error}", err=True)
    raise typer.Exit(1 if errors else 0)
