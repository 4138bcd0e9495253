"""`vetloop trial` and `vetloop trials`. The agent runs in this process, never on the server."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from vetloop import APP_FOLDER
from vetloop.common import AsJson, Project, open_project, print_json, print_table, printable, say

if TYPE_CHECKING:
    from vetloop_sdk import Trial, TrialStatus
    from vetloop_sdk.trial_server import TrialServer

commands = typer.Typer()

FAILED, NO_VERDICT = 1, 3
_NEW, _RUN = "Opening a trial", "Running it"
Url = Annotated[
    str | None, typer.Option(envvar="VETLOOP_URL", help="A server to use in place of the data folder.")
]


def _opening(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_NEW)


def _running(*names: str, help: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_RUN, **limits)


@commands.command()
def trial(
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
    url: Url = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Open or pick a trial, run your agent on it, and wait. Exits 1 on a regression, 3 without a verdict."""
    from vetloop_sdk import Trial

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
    modules = _own_modules(engine_in_use=not url) if agent else nullcontext()
    with redirect_stdout(sys.stderr), _server(url, project) as server, modules:
        # Before the opening, so that a typing error does not cost a use of the set.
        subject, checker = agent and _load(agent), _load(check) if check else None
        if cases:
            number = server.open(({"scoring": "check"} if check else {}) | plan | {"cases": cases})["id"]
            typer.echo(f"Opened trial {number}. If it is interrupted, `vetloop trial {number}` resumes it.")
        chosen = Trial(server, _latest_open(server) if number is None else number)
        status = _run(chosen, subject, check=checker, arm=arm, workers=workers) if agent else chosen.status()
        # The other arm is for another checkout to run, so there is nothing to wait for yet.
        handed_over = bool(arm and status.state == "open" and status.body["progress"]["waiting"])
        if status.state == "open" and wait and not handed_over:
            typer.echo(f"{status} Waiting for up to {wait:g} s.")
            status = chosen.wait(wait)
    print_json(status.body) if as_json else _show(status)
    if status.verdict is None and not handed_over:
        raise typer.Exit(NO_VERDICT)
    if status.verdict == "failed" or (must_pass and status.verdict == "unclear"):
        raise typer.Exit(FAILED)


@commands.command("trials")
def list_trials(project: Project = "default", as_json: AsJson = False) -> None:
    """List the latest trials."""
    from pydantic_core import to_jsonable_python

    from core.trials import store

    with open_project(project).read() as ctx:
        found = store.list_trials(ctx)
    if as_json:
        print_json(to_jsonable_python(found))
    elif found:
        rows = ([str(one.id), one.verdict or one.state, one.cases.label, one.title] for one in found)
        print_table(["Trial", "State", "Cases", "Change"], rows)
    else:
        typer.echo("This project has no trials yet. Open one with `vetloop trial --cases SET --try ID`.")


@contextmanager
def _server(url: str | None, project: str) -> Iterator["TrialServer"]:
    from core.base.errors import VetloopError
    from vetloop_sdk import TrialError, Vetloop

    try:
        if url:
            if not url.startswith(("http://", "https://")):
                raise typer.BadParameter("--url must look like http://host:8501.")
            # A key names its own project.
            with Vetloop(url, None if project == "default" else project) as client:
                yield client.trial_server
        else:
            from core.gate.local_trials import LocalServer

            yield LocalServer(open_project(project))
    except (TrialError, VetloopError) as error:
        # Not the usual 1, which here means a regression.
        say(f"Error: {error}", err=True)
        raise typer.Exit(NO_VERDICT) from error


def _settings(lines: list[str]) -> dict[str, Any]:
    from core.base.errors import InvalidError
    from core.trials.plans import read_settings

    try:
        return read_settings(lines)
    except InvalidError as error:
        raise typer.BadParameter(str(error)) from error


def _limits(lines: list[str]) -> dict[str, Any]:
    limits = {name: None if value == "off" else value for name, value in _settings(lines).items()}
    if limits.keys() - {"cost_rise", "latency_rise"}:
        raise typer.BadParameter("--limit takes cost_rise and latency_rise.")
    return limits


def _latest_open(server: "TrialServer") -> int:
    from vetloop_sdk import TrialError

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


@contextmanager
def _own_modules(*, engine_in_use: bool) -> Iterator[None]:
    """Let the agent import its own modules for the length of the block.

    The agent's folder comes first, as with `python -m`. Its `db` or `core` must not be taken for ours.
    """
    folder = str(Path.cwd())
    theirs = [name for name in ("core", "db") if folder != str(APP_FOLDER) and _has_module(folder, name)]
    if theirs and engine_in_use:
        raise typer.BadParameter(f"Your module {theirs[0]} has the name of one of Vetloop's, so use --url.")
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in theirs}
    search_path = list(sys.path)
    sys.path[:] = [folder, *(place for place in search_path if not (theirs and place == str(APP_FOLDER)))]
    try:
        yield
    finally:
        sys.path[:] = search_path
        for name in [name for name in sys.modules if name.partition(".")[0] in theirs]:
            del sys.modules[name]
        sys.modules.update(ours)


def _has_module(folder: str, name: str) -> bool:
    return Path(folder, f"{name}.py").is_file() or any(Path(folder, name).glob("*.py"))


def _run(chosen: "Trial", subject: Any, **options: Any) -> "TrialStatus":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"Trial {chosen.id}", total=None)

        def advance(status: "TrialStatus") -> None:
            counts = status.body["progress"]
            bar.update(task, total=counts["total"], completed=counts["total"] - counts["waiting"])

        return chosen.run(subject, progress=advance, **options)


def _show(status: "TrialStatus") -> None:
    from core.trials import wording
    from core.trials.model import Result

    say(status.summary)
    if status.verdict:
        result = Result.model_validate(status.body["result"])
        if result.advice:
            say(result.advice)
        if result.reached == 0:
            return
        typer.echo()
        print_table(wording.PART_HEADER, map(wording.part_row, [result.held_out, *result.parts.values()]))
        typer.echo()
        print_table(wording.COST_HEADER, wording.cost_rows(result))
        typer.echo("".join(f"\n{printable(note)}" for note in [*result.differences, *result.notes]))
