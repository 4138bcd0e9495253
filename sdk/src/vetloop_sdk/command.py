"""The commands that run trials in the agent's own environment. The server's own are these too."""

import argparse
import json
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from vetloop_sdk.attempts import TrialError
from vetloop_sdk.client import Vetloop
from vetloop_sdk.learning import run_set
from vetloop_sdk.options import ABOUT, ABOUT_LEARNING, LearningOptions, Options, UsageError, add_options
from vetloop_sdk.terminal import Table, printable, say, show_progress, show_set, show_status
from vetloop_sdk.trial_server import LearningServer, TrialServer
from vetloop_sdk.trials import Trial, TrialStatus

FAILED, NO_VERDICT = 1, 3
Given = TypeVar("Given", Options, LearningOptions)


class Host:
    """The program that offers the command. The server's own can also work on its data folder."""

    name = "vetloop-sdk"

    @contextmanager
    def server(self, options: Options) -> Iterator[LearningServer]:
        # A key names its own project.
        with Vetloop(options.url, None if options.project == "default" else options.project) as client:
            yield client.trial_server

    @contextmanager
    def own_modules(self, options: Options) -> Iterator[None]:
        """Let the agent import its own modules. Its folder comes first, as with `python -m`."""
        search_path = list(sys.path)
        sys.path.insert(0, str(Path.cwd()))
        try:
            yield
        finally:
            sys.path[:] = search_path


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(Host.name, description="The agent's side of Vetloop.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    add_options(trial := commands.add_parser("trial", help=ABOUT, description=ABOUT, allow_abbrev=False))
    learn = commands.add_parser("learn", help=ABOUT_LEARNING, description=ABOUT_LEARNING, allow_abbrev=False)
    add_options(learn, LearningOptions)
    given = vars(parser.parse_args(arguments))
    try:
        if given.pop("command") == "learn":
            return run_learning(LearningOptions(**given), Host())
        return run_trial(Options(**given), Host())
    except UsageError as error:
        trial.exit(2, printable(f"Error: {error}") + "\n")


def _exiting(command: Callable[[Given, Host], int]) -> Callable[[Given, Host], int]:
    """An error gets an exit code of its own."""

    @wraps(command)
    def run(options: Given, host: Host) -> int:
        try:
            return command(options, host)
        except UsageError:
            raise
        except TrialError as error:
            print(printable(f"Error: {error}"), file=sys.stderr)
        # Python would exit with 1, which here means a regression, or with whatever the agent gave sys.exit.
        except (Exception, SystemExit):
            traceback.print_exc()
        return NO_VERDICT

    return run


@_exiting
def run_trial(options: Options, host: Host) -> int:
    """Do what the options ask, print the result, and return the exit code."""
    # What the agent prints must not get into the JSON.
    with redirect_stdout(sys.stderr), host.server(options) as server:
        status, handed_over = _run(options, host, server)
        tables = [] if options.as_json else _tables(server, status)
    print(json.dumps(status.body)) if options.as_json else show_status(status, tables)
    if status.verdict is None and not handed_over:
        return NO_VERDICT
    return FAILED * (status.verdict == "failed" or (options.must_pass and status.verdict == "unclear"))


@_exiting
def run_learning(options: LearningOptions, host: Host) -> int:
    """Take a set of remedies to its end, print it, and return the exit code."""
    if not options.agent:
        raise UsageError("Name your agent with --agent module:name.")
    running, plan = options.running(), options.plan()
    with redirect_stdout(sys.stderr), host.server(running) as server, host.own_modules(running):
        agent, how = _load(options.agent), {"check": _load(options.check), "workers": options.workers}
        ended = run_set(server, agent, plan, wait=options.wait, announce=say, progress=show_progress, **how)
    print(json.dumps(ended)) if options.as_json else show_set(ended)
    if ended["stage"] == "cancelled":
        return NO_VERDICT
    return FAILED * (ended["verdict"] == "failed" or (options.must_pass and ended["verdict"] != "passed"))


def _run(options: Options, host: Host, server: TrialServer) -> tuple[TrialStatus, bool]:
    """The trial's status at the end, and whether its other arm is left to another checkout."""
    with ExitStack() as stack:
        if options.agent:
            stack.enter_context(host.own_modules(options))
        # Before the opening, so that a typing error does not cost a use of the set.
        agent, check = _load(options.agent), _load(options.check)
        trial = Trial(server, _chosen(options, host, server))
        how: dict[str, Any] = {"check": check, "arm": options.arm, "workers": options.workers}
        status = trial.run(agent, progress=show_progress, **how) if options.agent else trial.status()
    handed_over = bool(options.arm and status.state == "open" and status.body["progress"]["waiting"])
    if status.state == "open" and options.wait and not handed_over:
        say(f"{status} Waiting for up to {options.wait:g} s.")
        status = trial.wait(options.wait)
    return status, handed_over


def _chosen(options: Options, host: Host, server: TrialServer) -> int:
    if options.number is not None:
        return options.number
    if options.cases:
        scoring = {"scoring": "check"} if options.check else {}
        number = int(server.open(scoring | options.plan() | {"cases": options.cases})["id"])
        say(f"Opened trial {number}. If it is interrupted, `{host.name} trial {number}` resumes it.")
        return number
    if found := server.open_trials():
        return int(found[0]["id"])
    raise TrialError("No trial is open. Open one with --cases and what to try.")


def _load(name: str | None) -> Any:
    if not name:
        return None
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # Whatever its module raises.
        raise UsageError(f"{name} cannot be loaded: {error}. Write it as module:name.") from error
    if not (callable(found) or hasattr(found, "run")):
        raise UsageError(f"{name} is neither a function nor an Agent.")
    return found


def _tables(server: TrialServer, status: TrialStatus) -> list[Table]:
    # The verdict decides the exit, even if the server is too old to word its figures.
    with suppress(TrialError):
        return list(server.tables(status.id)) if status.verdict else []
    return []
