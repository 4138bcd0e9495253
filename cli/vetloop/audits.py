"""`vetloop audit`."""

import sys
from datetime import datetime, timedelta
from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, printable

commands = typer.Typer()
audit = typer.Typer(help="Draw samples of runs for people to score blind.", no_args_is_help=True)
commands.add_typer(audit, name="audit")

_DAY = ["%Y-%m-%d"]
Id = Annotated[int, typer.Argument(help="The audit's id.")]


@audit.command()
def draw(
    size: Annotated[int, typer.Option(help="How many runs to draw.")] = 30,
    seed: Annotated[int | None, typer.Option(help="The same seed on the same runs draws the same.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    stratify: Annotated[
        list[str] | None, typer.Option(help="version, task_type or judge_score. Repeatable.")
    ] = None,
    oversample: Annotated[float, typer.Option(help="Draw likely failures this many times as often.")] = 1,
    reviewer: Annotated[
        list[str] | None, typer.Option(help="Reviewers' names, separated by commas. Repeatable.")
    ] = None,
    overlap: Annotated[float, typer.Option(help="The share of runs, 0 to 1, that two reviewers score.")] = 0,
    dimension: Annotated[
        list[str] | None, typer.Option(help="What to score without a rubric. Repeatable.")
    ] = None,
    faults: Annotated[
        bool, typer.Option("--faults", help="Queue suspect runs, not a random sample.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Draw an audit. Without a period, it draws from all runs."""
    from core.audits import drawing, store
    from core.audits.plans import make_plan
    from core.audits.readouts import DrawnAudit
    from core.base.text import counted, listed

    plan = make_plan(
        size=size,
        seed=seed,
        since=since,
        until=until and _end_of(until),
        strata=listed(",".join(stratify or [])),
        oversample=oversample,
        reviewers=listed(",".join(reviewer or [])),
        overlap=overlap,
        dimensions=[name.strip() for name in dimension or []],
        faults=faults,
    )
    with open_project(project).write() as ctx:
        drawn = drawing.draw(ctx, plan)
        found = DrawnAudit.read(ctx, drawn.key)
    if as_json:
        print_json(found)
        return
    pool = f"{drawn.population:,}" if drawn.unit == "run" else counted(drawn.population, drawn.unit)
    typer.echo(f"{store.title_of(drawn)}: drew {found.items:,} of {pool} with seed {drawn.seed}.")
    for run_id, own, reviewers in zip(found.run_ids, found.conversation_ids, found.reviewers, strict=True):
        typer.echo("\t".join(map(printable, [own or run_id, *reviewers])))


@audit.command("list")
def list_audits(project: Project = "default", as_json: AsJson = False) -> None:
    """List the latest audits, with their progress."""
    from core.audits import store
    from core.audits.readouts import AuditReadout

    with open_project(project).read() as ctx:
        audits = store.list_audits(ctx)
    if as_json:
        print_json([*map(AuditReadout.of, audits)])
    else:
        rows = ([one.title, store.period_of(one.audit), one.in_words, one.status] for one in audits)
        print_table(["Audit", "Period", "Progress", "Status"], rows)


@audit.command()
def report(
    audit_id: Id,
    csv: Annotated[bool, typer.Option("--csv", help="One row for each label, in place of HTML.")] = False,
    reveal: Annotated[
        bool,
        typer.Option(
            "--reveal",
            help="Include the scores of runs that a newer audit drew again. "
            "Your own labels of them in that audit will then not count as blind.",
        ),
    ] = False,
    project: Project = "default",
) -> None:
    """Write an audit's report to standard output, as one HTML file."""
    from core.audits.downloads import as_csv, as_html
    from core.audits.report import open_report, reveal_drawn_again

    access = open_project(project)
    opened = open_report(access, audit_id)
    if reveal and opened.summary.drawn_again:
        reveal_drawn_again(access, audit_id, opened.summary.drawn_again)
        opened = open_report(access, audit_id)
    if opened.about_drawn_again:
        typer.echo(f"{opened.about_drawn_again} To include them now, add --reveal.", err=True)
    sys.stdout.buffer.write(as_csv(opened) if csv else as_html(access, opened))


@audit.command()
def close(audit_id: Id, project: Project = "default", as_json: AsJson = False) -> None:
    """Take no more labels, and stop hiding the scores of the audit's runs."""
    from core.audits.readouts import DrawnAudit
    from core.audits.store import close_audit

    with open_project(project).write() as ctx:
        close_audit(ctx, audit_id)
        closed = DrawnAudit.read(ctx, audit_id)
    if as_json:
        print_json(closed)
    else:
        typer.echo(f"Closed audit {audit_id}.")


def _end_of(day: datetime) -> datetime:
    try:
        return day + timedelta(days=1)
    except OverflowError as error:
        raise typer.BadParameter("the year is out of range", param_hint="--until") from error
