"""The command that runs a trial in the agent's own environment. The server's `vetloop trial` is this too."""

import json
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from vetloop_sdk.attempts import TrialError
from vetloop_sdk.client import Vetloop
from vetloop_sdk.terminal import print_table, say
from vetloop_sdk.trial_server import TrialServer
from vetloop_sdk.trials import Trial, TrialStatus
from vetloop_sdk.values import encode

FAILED, NO_VERDICT = 1, 3
_NEW, _RUN = "Opening a trial", "Running it"

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class Host:
    """The program that offers the command. The server's own can also work on its data folder."""

    name = "vetloop-sdk"

    @contextmanager
    def server(self, url: str | None, project: str) -> Iterator[TrialServer]:
        if url and not url.startswith(("http://", "https://")):
            raise typer.BadParameter("--url must look like http://host:8501.")
        # A key names its own project.
        with Vetloop(url, None if project == "default" else project) as client:
            yield client.trial_server

    @contextmanager
    def own_modules(self, url: str | None) -> Iterator[None]:
        """Let the agent import its own modules. Its folder comes first, as with `python -m`."""
        search_path = list(sys.path)
        sys.path.insert(0, str(Path.cwd()))
        try:
            yield
        finally:
            sys.path[:] = search_path


@cli.callback()
def _commands() -> None:
    """The agent's side of Vetloop. It needs the SDK alone, and a server's address and key."""


def _opening(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_NEW)


def _running(*names: str, help: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_RUN, **limits)


@cli.command()
def trial(
    context: typer.Context,
    number: Annotated[
        int | None, typer.Argument(help="Default: a new one, or else the latest open one.")
    ] = None,
    cases: Annotated[str | None, _opening(help="The case set to open a new trial on.")] = None,
    revisions: Annotated[
        list[str] | None, _opening("--try", help="A proposal's id. Repeat for a batch.")
    ] = None,
    leave_out: Annotated[str | None, _opening(help="Measure what this member adds to the batch.")] = None,
    without: Annotated[list[str] | None, _opening(help="Take this proposal out of the candidate.")] = None,
    draft: Annotated[bool, _opening("--draft", help="Try all the changes in the draft.")] = False,
    settings: Annotated[
        list[str] | None,
        _opening("--set", help="NAME=VALUE for the candidate, as JSON or text."),
    ] = None,
    code: Annotated[bool, _opening("--code", help="The arms are two checkouts of your code.")] = False,
    baseline: Annotated[str | None, _opening(help="A version's label. Default: the live one.")] = None,
    scoring: Annotated[
        Literal["expected", "check", "judge", "people"] | None,
        _opening(help="Default: expected, else check."),
    ] = None,
    contains: Annotated[
        bool, _opening("--contains", help="The output need only hold what is expected.")
    ] = False,
    repeats: Annotated[
        int | None, _opening(help="Runs of each case in each arm, for an agent whose results vary.")
    ] = None,
    limits: Annotated[
        list[str] | None, _opening("--limit", help="cost_rise=0.5, or latency_rise=off. Default: 0.25.")
    ] = None,
    agent: Annotated[
        str | None, _running(help="module:name of an Agent, or of a function of a case.")
    ] = None,
    check: Annotated[str | None, _running(help="module:name of a function of a case and its output.")] = None,
    arm: Annotated[Literal["baseline", "candidate"] | None, _running(help="Run only this arm.")] = None,
    workers: Annotated[int, _running(help="How many cases to run at once.", min=1)] = 1,
    wait: Annotated[
        float, _running(help="Seconds to wait for other runners, a judge or people.", min=0)
    ] = 3600,
    must_pass: Annotated[bool, _running("--must-pass", help="Exit 1 when it is unclear, too.")] = False,
    url: Annotated[str | None, typer.Option(envvar="VETLOOP_URL", help="The server's address.")] = None,
    project: Annotated[
        str, typer.Option(envvar="VETLOOP_PROJECT", help="The project to work in.")
    ] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False,
) -> None:
    """Open or pick a trial, run your agent on it, and wait. Exits 1 on a regression, 3 without a verdict."""
    host: Host = context.obj or Host()
    given = {
        "revisions": revisions,
        "leave_out": leave_out,
        "without": without,
        "draft": draft,
        "changes": settings and {"settings": _settings(settings)},
        "code": code,
        "baseline": baseline,
        "scoring": scoring,
        "match": contains and "contains",
    }
    plan = {name: value for name, value in given.items() if value} | (_limits(limits) if limits else {})
    plan |= {} if repeats is None else {"repeats": repeats}
    if (cases and number is not None) or (plan and not cases):
        raise typer.BadParameter("Either name a trial, or open one with --cases and what to try.")
    if (check or arm) and not agent:
        raise typer.BadParameter("--check and --arm go with --agent.")
    # What the agent prints must not get into the JSON.
    modules: AbstractContextManager[None] = host.own_modules(url) if agent else nullcontext()
    with redirect_stdout(sys.stderr), _without_verdict(), host.server(url, project) as server, modules:
        # Before the opening, so that a typing error does not cost a use of the set.
        subject, checker = agent and _load(agent), _load(check) if check else None
        if cases:
            number = server.open(({"scoring": "check"} if check else {}) | plan | {"cases": cases})["id"]
            say(f"Opened trial {number}. If it is interrupted, `{host.name} trial {number}` resumes it.")
        chosen = Trial(server, _latest_open(server) if number is None else number)
        status = _run(chosen, subject, check=checker, arm=arm, workers=workers) if agent else chosen.status()
        # The other arm is for another checkout to run, so there is nothing to wait for yet.
        handed_over = bool(arm and status.state == "open" and status.body["progress"]["waiting"])
        if status.state == "open" and wait and not handed_over:
            typer.echo(f"{status} Waiting for up to {wait:g} s.")
            status = chosen.wait(wait)
        tables = [] if as_json else _tables(server, status)
    typer.echo(encode(status.body)) if as_json else _show(status, tables)
    if status.verdict is None and not handed_over:
        raise typer.Exit(NO_VERDICT)
    if status.verdict == "failed" or (must_pass and status.verdict == "unclear"):
        raise typer.Exit(FAILED)


def main() -> None:
    cli(prog_name=Host.name)


@contextmanager
def _without_verdict() -> Iterator[None]:
    """End with 3 on any error, and not with the usual 1, which here means a regression."""
    try:
        yield
    except typer.BadParameter:
        raise
    except Exception as error:
        say(f"Error: {error}", err=True) if isinstance(error, TrialError) else traceback.print_exc()
        raise typer.Exit(NO_VERDICT) from error


def _settings(lines: list[str]) -> dict[str, Any]:
    settings = {}
    for line in filter(str.strip, lines):
        name, value, *_ = (part.strip() for part in [*re.split("[=＝]", line, maxsplit=1), ""])
        if not (name and value):
            raise typer.BadParameter(f'Write each setting as name = value, not as "{line}".')
        try:
            settings[name] = json.loads(value, parse_constant=str)
        except ValueError:
            settings[name] = value
    return settings


def _limits(lines: list[str]) -> dict[str, Any]:
    limits = {name: None if value == "off" else value for name, value in _settings(lines).items()}
    if limits.keys() - {"cost_rise", "latency_rise"}:
        raise typer.BadParameter("--limit takes cost_rise and latency_rise.")
    return limits


def _latest_open(server: TrialServer) -> int:
    if found := server.open_trials():
        return int(found[0]["id"])
    raise TrialError("No trial is open. Open one with --cases and what to try.")


def _load(name: str) -> Any:
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # Whatever its module raises. An exit of 1 would read as a regression.
        raise typer.BadParameter(f"{name} cannot be loaded: {error}. Write it as module:name.") from error
    if not (callable(found) or hasattr(found, "run")):
        raise typer.BadParameter(f"{name} is neither a function nor an Agent.")
    return found


def _run(chosen: Trial, subject: Any, **options: Any) -> TrialStatus:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"Trial {chosen.id}", total=None)

        def advance(status: TrialStatus) -> None:
            counts = status.body["progress"]
            bar.update(task, total=counts["total"], completed=counts["total"] - counts["waiting"])

        return chosen.run(subject, progress=advance, **options)


def _tables(server: TrialServer, status: TrialStatus) -> list[list[list[str]]]:
    # The verdict decides the exit, even if the server is too old to word its figures.
    with suppress(TrialError):
        return list(server.tables(status.id)) if status.verdict else []
    return []


def _show(status: TrialStatus, tables: Sequence[Sequence[Sequence[str]]]) -> None:
    result = status.body["result"] or {}
    say(*filter(None, [status.summary, result.get("advice")]))
    for header, *rows in tables:
        say("")
        print_table(header, rows)
    if tables:
        say("", *result["differences"], *result["notes"])
