"""One examination of a project.

Findings and adjustments draw on the same evidence, which is gathered once.
"""

from dataclasses import dataclass
from typing import Self

from core.base.workspace import Context
from core.monitoring.diagnosis.cost import rising_cost
from core.monitoring.diagnosis.fall import ExaminedFall, examine_falls, fall_findings
from core.monitoring.diagnosis.flip_flop import flip_flopping
from core.monitoring.diagnosis.model import Finding
from core.monitoring.diagnosis.paths import Paths
from core.monitoring.diagnosis.plateau import plateau
from core.monitoring.diagnosis.tools import FailingTool, failing_tools, find_failing_tools
from core.monitoring.diagnosis.uneven import uneven_tasks
from core.monitoring.diagnosis.unstable import unstable_scores
from core.monitoring.diagnosis.window import Window, load_window

_TONES = ("bad", "warn", "info")


@dataclass(frozen=True)
class Examination:
    ctx: Context
    window: Window
    paths: Paths
    falls: list[ExaminedFall]
    tools: list[FailingTool]

    @classmethod
    def of(cls, ctx: Context) -> Self:
        window = load_window(ctx)
        return cls(ctx, window, Paths(ctx), examine_falls(ctx), find_failing_tools(window))

    def findings(self) -> list[Finding]:
        """The findings of every kind, the most pressing first."""
        found = [
            *fall_findings(self.falls),
            *failing_tools(self.tools),
            *flip_flopping(self.ctx),
            *unstable_scores(self.window),
            *uneven_tasks(self.window),
            *rising_cost(self.window),
            *plateau(self.window, self.paths),
        ]
        return sorted(found, key=lambda finding: _TONES.index(finding.tone))
