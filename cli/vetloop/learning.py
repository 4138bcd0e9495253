"""`vetloop learn`."""

import os
from dataclasses import fields
from inspect import Signature, signature
from typing import Annotated, Any

import typer

from vetloop.common import open_project, print_json, print_table, say
from vetloop.running import BesideTheEngine, parameter
from vetloop_sdk import command
from vetloop_sdk.options import LearningOptions, UsageError

commands = typer.Typer()

_GROUPS_SHOWN, _ERRORS_SHOWN = 20, 5


@commands.command()
def learn(
    *,
    dimension: Annotated[str | None, typer.Option(help="Mine the failures on this dimension.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say what the pass would cost.")] = False,
    **given: Any,
) -> None:
    """Find why runs fail, and draft a remedy for each cause. With --agent, also test the remedies.

    Exits with 1 if a model call failed or a group of failures needs a model. With --agent, the exit status is
    that of a trial.
    """
    options = LearningOptions(**given)
    # An address may come from the environment, and a pass by itself works on the data folder.
    plain = options == LearningOptions(
        url=os.environ.get("VETLOOP_URL") or None, project=options.project, as_json=options.as_json
    )
    try:
        if not plain and (dimension or estimate):
            raise UsageError("--dimension and --estimate go with a pass alone, without --agent.")
        if not plain:
            raise typer.Exit(command.run_learning(options, BesideTheEngine()))
    except UsageError as error:
        raise typer.BadParameter(str(error)) from error
    _estimate(options, dimension, alone=estimate)
    if not estimate:
        _mine(options.project, dimension, as_json=options.as_json)


# Typer reads a command's options from its signature, and most of these are the SDK's.
learn.__signature__ = Signature(  # type: ignore[attr-defined]
    [*[*signature(learn).parameters.values()][:-1], *map(parameter, fields(LearningOptions))]
)


def _estimate(options: LearningOptions, dimension: str | None, *, alone: bool) -> None:
    from core.mining.learning import settings_for
    from core.mining.post_mortems.estimating import estimate_pass

    with open_project(options.project).read() as ctx:
        found = estimate_pass(ctx, settings_for(ctx, dimension))
    if alone and options.as_json:
        print_json(found)
    elif alone or (found and found.unread):
        say(str(found or "No model is set, so a pass costs nothing."), err=not alone)


def _mine(project: str, dimension: str | None, *, as_json: bool) -> None:
    from core.base.figures import percent
    from core.base.text import counted, opening
    from core.mining import learning, words
    from core.mining.readouts import AdviceReadout, group_readouts
    from core.mining.screening import REASONS
    from core.runs.units import unit_name

    access = open_project(project)
    report = learning.learn(access, dimension=dimension)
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
                    percent(one.share.value),
                    words.FAULTS[one.fault],
                    opening(one.title, 60),
                    opening(one.cause, 80),
                ]
                for one in groups[:_GROUPS_SHOWN]
            ]
            print_table(["Cause", f"{unit.title()}s", "Share", "Fault", "Title", "Description"], rows)
        if len(groups) > _GROUPS_SHOWN:
            typer.echo(f"The Failures page lists all {len(groups):,}.")
        for one in report.dropped:
            say(f"Dropped ({REASONS[one.reason].lower()}): {AdviceReadout.of(one).advice}")
        typer.echo(
            f"Proposed {counted(len(report.proposed), 'remedy', 'remedies')} "
            f"and {counted(len(report.skills), 'skill')}, "
            f"merged {len(report.merged):,}, dropped {len(report.dropped):,}."
        )
        for error in errors[:_ERRORS_SHOWN]:
            say(f"Some of the work still waits. {error}", err=True)
    raise typer.Exit(1 if errors else 0)
