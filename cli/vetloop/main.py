"""The `vetloop` command. Imports of the engine cost seconds, so each command makes its own."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from vetloop import (
    APP_FOLDER,
    audits,
    calibration,
    cases,
    counting,
    diagnosis,
    effects,
    falls,
    improving,
    judging,
    keeping,
    learning,
    models,
    privacy,
    reports,
    rollouts,
    run_export,
    serving,
    skills,
    team,
    transfer,
    trials,
    versions,
    webhook,
)
from vetloop.common import say

PANELS = {
    "Start": ["demo", "serve", "import", "imports", "export", "unit"],
    "Score runs, and check the judge": ["audit", "models", "judge", "agreement", "estimate"],
    "Learn from failures": ["learn", "diagnose", "improve", "patches"],
    "Try a change": ["cases", "trial", "trials"],
    "Release and watch": [
        *("versions", "compare", "falls", "rollout", "rollback"),
        *("exclusions", "effects", "misses", "facts", "report"),
    ],
    "Administer": ["people", "keys", "webhook", "worker", "doctor", "backup", "restore", "trim", "forget"],
}


class _InPanels(TyperGroup):
    """Lists the commands in the order of the work, whichever file they come from."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for panel, names in PANELS.items():
            for name in filter(self.commands.__contains__, names):
                command: Any = self.commands.pop(name)
                command.rich_help_panel, self.commands[name] = panel, command


cli = typer.Typer(
    cls=_InPanels,
    help="Control how your LLM agent learns. Data lives in $VETLOOP_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(serving.commands)
cli.add_typer(transfer.commands)
transfer.export.command("runs")(run_export.export_runs)
cli.add_typer(counting.commands)
cli.add_typer(calibration.commands)
cli.add_typer(audits.commands)
cli.add_typer(judging.commands)
cli.add_typer(models.commands)
cli.add_typer(cases.commands)
cli.add_typer(trials.commands)
cli.add_typer(learning.commands)
cli.add_typer(versions.commands)
cli.add_typer(rollouts.commands)
cli.add_typer(effects.commands)
cli.add_typer(skills.commands)
cli.add_typer(diagnosis.commands)
cli.add_typer(reports.commands)
cli.add_typer(falls.commands)
cli.add_typer(improving.commands)
cli.add_typer(privacy.commands)
cli.add_typer(keeping.commands)
cli.add_typer(team.commands)
cli.add_typer(webhook.commands)


def main() -> None:
    sys.path.insert(0, str(APP_FOLDER))
    from core.base.errors import VetloopError

    try:
        cli()
    except VetloopError as error:
        say(*f"Error: {error}".splitlines(), err=True)
        sys.exit(1)
