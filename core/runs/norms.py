"""What counts as unusually slow or long, judged by the project's latest runs."""

import math
from dataclasses import dataclass
from statistics import quantiles
from typing import Any

from sqlmodel import col, false, or_, select

from core.base.figures import seconds
from core.base.workspace import Context
from core.runs.signals import Signal
from core.runs.tree import Node
from core.runs.units import Unit, of_unit, unit_name
from db.tables.runs import RunRow

_LATEST = 1000
_FEWEST = 20
# Nobody waits for less than a second, and a handful of steps is never long.
_FLOORS = {"step_count": 5, "duration_s": 1, "slowest_step_s": 1}
_MEASURES = {"long": ("step_count", "duration_s"), "slow": ("slowest_step_s",)}
RELATIVE_SIGNALS = _MEASURES.keys()


@dataclass(frozen=True)
class Norms:
    """A project's norms, by column: the median, and the value above which a run is unusual.

    Too few runs give neither.
    """

    typical: dict[str, float]
    limits: dict[str, float]
    unit: Unit = "run"

    def condition(self, signal: str) -> Any:
        known = [name for name in _MEASURES[signal] if name in self.limits]
        return or_(false(), *(getattr(RunRow, name) > self.limits[name] for name in known))

    def names(self, row: RunRow) -> list[str]:
        return [
            signal
            for signal, measures in _MEASURES.items()
            if any(self._above(name, getattr(row, name)) for name in measures)
        ]

    def signals(self, row: RunRow, tree: list[Node]) -> list[Signal]:
        found = []
        if self._above("step_count", row.step_count):
            usual = self.typical["step_count"]
            found.append(
                Signal("long", f"It has {row.step_count:,} steps; a typical {self.unit} has {usual:,.0f}.")
            )
        elif self._above("duration_s", row.duration_s):
            took, usually = seconds(row.duration_s), seconds(self.typical["duration_s"])
            found.append(Signal("long", f"It took {took}; a typical {self.unit} takes {usually}."))
        parents = {node.parent for node in tree}
        for node in tree:
            if node.ref not in parents and self._above("slowest_step_s", node.step.duration_s):
                why = f"A typical {self.unit}'s slowest step takes {seconds(self.typical['slowest_step_s'])}."
                found.append(Signal("slow", why, node.step))
        return found

    def _above(self, measure: str, value: float | None) -> bool:
        return (value or 0) > self.limits.get(measure, math.inf)


def recent_norms(ctx: Context, unit: Unit | None = None) -> Norms:
    """The norms of the latest runs. Unusual is beyond Tukey's upper fence, and over twice the median."""
    query = select(*(getattr(RunRow, name) for name in _FLOORS))
    query = query.where(RunRow.project_key == ctx.project_key, RunRow.origin != "trial", RunRow.in_sight())
    unit = unit or unit_name(ctx)
    query = query.where(of_unit(unit))
    rows = ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(_LATEST)).all()
    typical, limits = {}, {}
    for place, (name, floor) in enumerate(_FLOORS.items()):
        values = [row[place] for row in rows if row[place]]
        if len(values) >= _FEWEST:
            low, typical[name], high = quantiles(values, method="inclusive")
            limits[name] = max(high + 1.5 * (high - low), 2 * typical[name], floor)
    return Norms(typical, limits, unit)
