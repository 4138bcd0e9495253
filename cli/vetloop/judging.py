"""`vetloop judge`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, say

if TYPE_CHECKING:
    from core.base.workspace import Access
    from core.jobs import JobReadout
    from core.judging.batches import Batch

commands = typer.Typer()


@commands.command()
def judge(
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Score the runs that people have labelled, to earn trust.")
    ] = False,
    last: Annotated[int, typer.Option(help="Look at this many runs, newest first.")] = 1000,
    version: Annotated[str | None, typer.Option(help="Only the runs of this version.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Show the estimate, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before starting.")] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Score the runs that the judge has not scored yet.

    Exits with 1 if any is left unscored.
    """
    from core.judging.batches import Selection, plan_batch
    from core.judging.job import ScoringReadout, start_scoring

    access = open_project(project)
    with access.read() as ctx:
        batch = plan_batch(ctx, Selection(labelled, last, version))
    _show_estimate(batch, err=as_json)
    result = ScoringReadout.of(batch)
    if batch.run_keys and not estimate:
        if not yes and sys.stdin.isatty():
            typer.confirm("Start?", abort=True, err=True)
        with access.write() as ctx:
            key = start_scoring(ctx, batch).key
        result = result.after(_see_through(access, key, err=as_json))
    if as_json:
        print_json(result)
    raise typer.Exit(1 if result.job and result.scored < result.runs else 0)


def _show_estimate(batch: "Batch", *, err: bool) -> None:
    from core.base.text import counted

    waiting, cost = counted(len(batch.run_keys), batch.unit), batch.cost.worded(batch.unit)
    work = f"{waiting} to score with {', '.join(batch.judges)}. {cost}"
    lines = [work if batch.run_keys else "Nothing to score.", batch.skipped]
    say(*filter(None, lines), *(f"Warning: {warning}" for warning in batch.warnings), err=err)


def _see_through(access: "Access", key: int, *, err: bool) -> "JobReadout":
    from contextlib import closing, suppress

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from core import jobs
    from core.base.errors import ConflictError
    from core.runs.bodies import shown_ids
    from core.service.worker import follow

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, closing(follow(access, key)) as states:
        task = bar.add_task("Scoring")
        told = {""}
        try:
            for state in states:
                bar.update(task, total=state.total, completed=state.done + state.failed)
                if (wait := jobs.waiting_for(state)) not in told:
                    told.add(wait)
                    console.print(wait, markup=False, highlight=False, soft_wrap=True)
        except KeyboardInterrupt:
            with suppress(ConflictError), access.write() as ctx:
                jobs.cancel(ctx, key)
    with access.read() as ctx:
        job = jobs.read_job(ctx, key)
        shown = shown_ids(ctx, (failure.run_id for failure in job.failures))
    lines = [
        f"Job {key} {job.status}: {job.done:,} of {job.total:,} scored, {job.failed:,} failed.",
        job.error or "",
    ]
    lines += [f"  {shown[failure.run_id]}: {failure.message}" for failure in job.failures]
    lines += ["Run the command again to retry the rest."] if job.done < job.total else []
    say(*filter(None, lines), err=err)
    return job
