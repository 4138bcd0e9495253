"""`vetloop agreement` and `vetloop estimate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

if TYPE_CHECKING:
    from core.audits.calibration import Calibration
    from core.audits.estimate import TrueRate

commands = typer.Typer()


@commands.command()
def agreement(
    all_time: Annotated[
        bool, typer.Option("--all-time", help="Also count labels from before the trust period.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Show how each judge agrees with people, and whether it is trusted."""
    from core.audits.calibration import among_people, calibrations, judges_by_dimension
    from core.audits.readouts import AgreementReadout
    from core.base.figures import number
    from core.runs.units import unit_name

    with open_project(project).read() as ctx:
        unit = unit_name(ctx)
        found = calibrations(ctx, all_time=all_time)
        people = {name: among_people(ctx, name, all_time=all_time) for name in judges_by_dimension(ctx)}
    if as_json:
        print_json([*map(AgreementReadout.of, found)])
        return
    if found:
        _print_agreement(found, unit)
    else:
        typer.echo(f"No judge has scored a {unit} of this project.")
    for name, among in people.items():
        if among.runs:
            say(f"Among people on {name}: alpha {number(among.alpha)}, from {among.scores:,} scores.")


def _print_agreement(found: list["Calibration"], unit: str) -> None:
    from core.audits.eligibility import list_left_out
    from core.base.figures import number, with_interval

    rows = []
    for one in found:
        shown, measured = one.shown, one.shown.agreement
        exact, kappa = with_interval(measured.exact), with_interval(measured.kappa, number)
        others = map(number, [measured.pearson, measured.spearman, measured.kendall, measured.bias.value])
        rows.append(
            [shown.judge, shown.dimension, f"{measured.n:,}", exact, kappa, *others, one.standing.trust]
        )
    measures = ["Agreement", "Kappa", "Pearson", "Spearman", "Kendall", "Bias"]
    print_table(["Judge", "Dimension", f"{unit.title()}s", *measures, "Trust"], rows)
    for one in found:
        name = f"{one.shown.judge} on {one.shown.dimension}"
        if one.standing.trust == "unknown":
            say(f"{name}: {one.standing.reason} {one.standing.next_step}")
        if one.shown.left_out:
            say(f"{name}, left out: {list_left_out(one.shown.left_out, unit)}.")
    if any(one.shown.imported for one in found):
        typer.echo(f"Imported labels count here, although it is not known how their {unit}s were chosen.")


@commands.command()
def estimate(
    dimension: Annotated[str | None, typer.Option(help="Default: the project's primary dimension.")] = None,
    version: Annotated[str | None, typer.Option(help="Only the runs of this version.")] = None,
    audit: Annotated[
        int | None, typer.Option(help="Only this audit, and the runs that it drew from.")
    ] = None,
    judge: Annotated[str | None, typer.Option(help="Default: the one that scored the most runs.")] = None,
    margin: Annotated[
        str,
        typer.Option(
            help="The margin of error to count labels for: percentage points of the scale, "
            "such as 2.5 or 0.5%, or a share below 1, such as 0.025."
        ),
    ] = "0.05",
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Estimate the true rate from the audits' blind labels, helped by a judge's scores if there are any."""
    from core.audits.margins import read_margin
    from core.audits.readouts import estimate_readout
    from core.policies.performance import reported_rate

    wanted = read_margin(margin)
    with open_project(project).read() as ctx:
        rate = reported_rate(ctx, dimension=dimension, version=version, audit=audit, judge=judge)
    if as_json:
        print_json(estimate_readout(rate, wanted))
    else:
        _print_estimate(rate, wanted)


def _print_estimate(rate: "TrueRate", margin: float) -> None:
    from core.audits.eligibility import list_left_out
    from core.audits.margins import in_points
    from core.base.figures import UNKNOWN, number, percent, with_interval
    from core.base.text import counted

    measures = [("Pass rate", rate.passing, percent)]
    if not rate.scale.binary:
        measures.insert(0, (f"Mean score, {rate.scale}", rate.mean, number))
    rows = []
    for title, measure, show in measures:
        three = [measure.corrected, measure.humans_alone, measure.judge_only]
        cells = [with_interval(one, show) for one in three]
        needed = measure.labels_for(margin)
        rows.append([title, *cells, f"{needed:,}" if needed else UNKNOWN])
    say(f"{rate.dimension}: {counted(rate.labels, 'blind label')} among {rate.about}.")
    print_table(
        ["", "Corrected", "People alone", "Judge alone", f"Labels in all for {in_points(margin)}"], rows
    )
    if note := rate.why_unknown or rate.why_judge_unused:
        say(note)
    if rate.about_skips:
        say(rate.about_skips)
    if rate.left_out:
        say(f"Left out: {list_left_out(rate.left_out, rate.unit)}.")
