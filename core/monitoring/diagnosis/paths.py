"""The action sequences of some of a window's runs. Bodies are slow to open, so each is opened once."""

from core.base.workspace import Context
from core.mining.sequences import Tools, tool_sequence
from core.monitoring.diagnosis.window import Seen
from core.runs.bodies import load_runs
from db.bulk import chunks

MOST_OPENED = 300
_AT_ONCE = 50


class Paths:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._known: dict[int, Tools] = {}

    def of(self, runs: list[Seen]) -> list[tuple[Seen, Tools]]:
        """The latest of these runs that still have their steps, each with its tool sequence."""
        latest = [run for run in runs if run.whole][-MOST_OPENED:]
        for keys in chunks(
            (run.key for run in latest if run.tool_use and run.key not in self._known), _AT_ONCE
        ):
            self._known |= {key: tool_sequence(run) for key, run in load_runs(self._ctx, keys).items()}
        return [(run, self._known.get(run.key, ())) for run in latest]
