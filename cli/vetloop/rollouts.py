"""`vetloop rollout`, `vetloop rollback` and `vetloop exclusions`."""

from typing import TYPE_CHECKING, Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, printable, say

if TYPE_CHECKING:
    from core.base.workspace import Access

commands = typer.Typer()
rollout = typer.Typer(help="Release a version to a share of traffic, and steer it.", no_args_is_help=True)
exclusion = typer.Typer(help="Leave incidents and test traffic out of verdicts.", no_args_is_help=True)
commands.add_typer(rollout, name="rollout")
commands.add_typer(exclusion, name="exclusions")

Label = Annotated[str, typer.Argument(help="The version's label.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept in the history.")]
ExclusionId = Annotated[int, typer.Argument(help="As `exclusions list` shows it.")]
Only = Annotated[str | None, typer.Option(help="Only the runs with this value.")]
Time = Annotated[str | None, typer.Option(help="Such as 2026-12-01T09:30. UTC, unless it names a zone.")]


@rollout.command()
def start(
    reason: Reason,
    stages: Annotated[str | None, typer.Option(help="Percentages of traffic. Default: 10,25,50.")] = None,
    limit: Annotated[
        list[str] | None, typer.Option("--set", help="Another field of the plan, such as wait_hours=24.")
    ] = None,
    ratings: Annotated[bool, typer.Option("--ratings", help="Make customers' ratings a guardrail.")] = False,
    label: Annotated[str | None, typer.Option(help="Default: the next of v1, v2 and so on.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Release the draft to a share of traffic."""
    from core.base.validation import named_values, validated
    from core.policies import draft
    from core.policies.rollouts import steering
    from core.policies.rollouts.plan import Plan, read_shares

    pairs = named_values(limit or [], "field")
    fields: dict[str, object] = {name: None if value == "off" else value for name, value in pairs}
    fields |= {"ratings": True} if ratings else {}
    plan = validated(Plan, fields | ({} if stages is None else {"shares": read_shares(stages)}))
    access = open_project(project)
    with access.read() as ctx:
        pending = draft.read(ctx)
    if pending.changes and not yes:
        typer.confirm(printable(f"Roll out these changes: {pending.changes}?"), abort=True, err=True)
    with access.write() as ctx:
        started = steering.start(ctx, reason, plan, label=label, seen=pending.stamp)
    _report(access, started.label, as_json)


@rollout.command()
def status(
    label: Annotated[str | None, typer.Argument(help="Default: the latest rollout.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Show a rollout's verdict and guardrails."""
    _report(open_project(project), label, as_json)


@rollout.command()
def widen(
    label: Label,
    reason: Reason,
    percent: Annotated[
        float | None, typer.Option(help="The new share. Default: the plan's next stage.")
    ] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Give the new version more traffic."""
    from core.policies.rollouts import steering

    with (access := open_project(project)).write() as ctx:
        steering.widen(ctx, label, reason, None if percent is None else percent / 100)
    _report(access, label, as_json)


@rollout.command()
def promote(label: Label, reason: Reason, project: Project = "default", as_json: AsJson = False) -> None:
    """Give the new version all traffic."""
    from core.policies.rollouts import steering

    with (access := open_project(project)).write() as ctx:
        steering.promote(ctx, label, reason)
    _report(access, label, as_json)


@rollout.command()
def stop(label: Label, reason: Reason, project: Project = "default", as_json: AsJson = False) -> None:
    """End a rollout without a verdict. Its changes return to the draft, unless that has newer ones."""
    from core.policies.rollouts import steering

    with (access := open_project(project)).write() as ctx:
        stopped = steering.stop(ctx, label, reason)
    say(str(stopped), err=as_json)
    _report(access, label, as_json)


@commands.command()
def rollback(
    label: Label,
    reason: Reason,
    to: Annotated[str | None, typer.Option(help="Default: the version that was live before it.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Roll back a version that is live or rolling out."""
    from core.policies import versions
    from core.policies.readouts import Live

    with open_project(project).write() as ctx:
        live = versions.roll_back(ctx, label, reason, to=to)
    if as_json:
        print_json(Live.of(live))
    else:
        say(f"Rolled back {label}. The agent gets {live.label if live else 'no version'}.")


@exclusion.command()
def add(
    reason: Reason,
    since: Time = None,
    until: Time = None,
    task_type: Only = None,
    tenant: Only = None,
    user: Only = None,
    model: Only = None,
    version: Only = None,
    test_traffic: Annotated[
        bool, typer.Option("--test-traffic", help="Mark them as test traffic, not as an incident.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Exclude the runs that match all of the given options."""
    from core.base.validation import validated
    from core.runs import exclusions

    filters = {"task_type": task_type, "tenant": tenant, "user": user, "model": model, "version": version}
    kind = "test traffic" if test_traffic else "incident"
    marking = validated(exclusions.Marking, {"kind": kind, "since": since, "until": until} | filters)
    with (access := open_project(project)).write() as ctx:
        made = exclusions.mark(ctx, marking, reason)
    with access.read() as ctx:
        if as_json:
            print_json(exclusions.as_json(ctx, made))
        else:
            found = exclusions.count_runs(ctx, marking)
            say(f"Exclusion {made.id} leaves out {marking.describe(unit=found.unit)}: {found} so far.")


@exclusion.command("list")
def list_exclusions(project: Project = "default", as_json: AsJson = False) -> None:
    """List the exclusions."""
    from core.runs import exclusions

    with open_project(project).read() as ctx:
        active = exclusions.active(ctx)
        if as_json:
            print_json([exclusions.as_json(ctx, one) for one in active])
        elif active:
            counts = (exclusions.count_runs(ctx, one.marking) for one in active)
            rows = (
                [str(one.id), one.marking.kind, one.marking.describe(unit=found.unit), str(found), one.reason]
                for one, found in zip(active, counts, strict=True)
            )
            print_table(["Id", "Kind", "Leaves out", "So far", "Reason"], rows)
        else:
            typer.echo("Nothing is left out.")


@exclusion.command()
def lift(
    exclusion_id: ExclusionId, reason: Reason, project: Project = "default", as_json: AsJson = False
) -> None:
    """Lift an exclusion, so that its runs count again."""
    from core.runs import exclusions

    with open_project(project).write() as ctx:
        exclusions.lift(ctx, exclusion_id, reason)
    if as_json:
        print_json(exclusions.Lifted(id=exclusion_id))
    else:
        typer.echo(f"Lifted exclusion {exclusion_id}. Its runs count again.")


def _report(access: "Access", label: str | None, as_json: bool) -> None:
    from core.policies.rollouts import analysis, store, words
    from core.policies.rollouts.analysing import analyse

    with access.read() as ctx:
        found = store.latest(ctx) if label is None else store.get(ctx, label)
        # With no server up, nothing keeps the stored analysis fresh.
        seen = (analyse if found.state == "running" else analysis.last_analysis)(ctx, found)
    if as_json:
        print_json(analysis.as_json(found, seen))
        return
    say(f"{words.standing(found)}.", f"{seen.headline}. {seen.finding} {words.outlook(found, seen)}")
    say(*(f"Warning: {one}" for one in seen.warnings), "")
    print_table(words.columns(found), (words.row(reading, seen) for reading in seen.readings))
    say("", words.counts(found, seen))
