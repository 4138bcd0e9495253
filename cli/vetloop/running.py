"""What the commands that run the user's agent share. It runs in this process, never on the server."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import Field
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from vetloop import APP_FOLDER
from vetloop.common import open_project
from vetloop_sdk import TrialError, command
from vetloop_sdk.options import Options, UsageError
from vetloop_sdk.trial_server import LearningServer


class BesideTheEngine(command.Host):
    """Without a server's address, it works on the data folder."""

    name = "vetloop"

    @contextmanager
    def server(self, options: Options) -> Iterator[LearningServer]:
        if options.url:
            with super().server(options) as server:
                yield server
            return
        from core.base.errors import VetloopError
        from core.gate.local_trials import LocalServer

        try:
            yield LocalServer(open_project(options.project))
        except VetloopError as error:
            raise TrialError(str(error)) from error

    @contextmanager
    def own_modules(self, options: Options) -> Iterator[None]:
        """The agent's `db` or `core` must not be taken for ours."""
        folder = str(Path.cwd())
        theirs = [name for name in ("core", "db") if folder != str(APP_FOLDER) and _has_module(folder, name)]
        if theirs and not options.url:
            raise UsageError(f"Your module {theirs[0]} has the name of one of Vetloop's, so use --url.")
        ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in theirs}
        try:
            with super().own_modules(options):
                sys.path[:] = [place for place in sys.path if not (theirs and place == str(APP_FOLDER))]
                yield
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] in theirs]:
                del sys.modules[name]
            sys.modules.update(ours)


def parameter(option: Field[Any]) -> Parameter:
    flag, group, help, variable = option.metadata.values()
    how = typer.Option(flag, help=help, rich_help_panel=group, envvar=variable)
    kind = Annotated[option.type, how if flag else typer.Argument(help=help)]  # type: ignore[name-defined]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)


def _has_module(folder: str, name: str) -> bool:
    return Path(folder, f"{name}.py").is_file() or any(Path(folder, name).glob("*.py"))
