"""Whether two groups of runs differ by more than chance, strictly enough to be asked every day."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

from core.monitoring.diagnosis.window import Seen
from core.stats.arrays import PASS_FAIL, Bounds
from core.stats.comparison import Comparison, compare_unpaired
from core.stats.intervals import Estimate, mean_estimate

# For each kind of finding, shared among all the comparisons that it makes (Bonferroni).
FALSE_ALARMS = 0.002
FEWEST_RUNS = 20

_CLUSTERINGS: tuple[Callable[[Seen], Hashable], ...] = (lambda run: run.cluster, lambda run: run.user)


@dataclass(frozen=True)
class Measure:
    """Something that each run has a value of. Of the ways to cluster runs, the most cautious counts."""

    read: Callable[[Seen], float]
    bounds: Bounds | None = PASS_FAIL

    def mean(self, runs: Sequence[Seen]) -> float:
        return fmean(map(self.read, runs))

    def estimate(self, runs: Sequence[Seen]) -> Estimate:
        values = [*map(self.read, runs)]
        found = (mean_estimate(values, bounds=self.bounds, clusters=[*map(by, runs)]) for by in _CLUSTERINGS)
        return max(found, key=lambda one: (one.high or 0) - (one.low or 0))

    def compare(self, a: Sequence[Seen], b: Sequence[Seen]) -> Comparison:
        before, after = [*map(self.read, a)], [*map(self.read, b)]
        found = (
            compare_unpaired(
                before, after, bounds=self.bounds, clusters_a=[*map(by, a)], clusters_b=[*map(by, b)]
            )
            for by in _CLUSTERINGS
        )
        return max(found, key=lambda one: 1 if one.p_value is None else one.p_value)

    def rise(
        self, a: Sequence[Seen], b: Sequence[Seen], *, least: float, comparisons: float = 1
    ) -> float | None:
        """The p-value, if B is above A by `least` and beyond chance."""
        if min(len(a), len(b)) < FEWEST_RUNS or self.mean(b) - self.mean(a) < least:
            return None
        p_value = self.compare(a, b).p_value
        return p_value if p_value is not None and p_value < FALSE_ALARMS / comparisons else None

    def rose(self, a: Sequence[Seen], b: Sequence[Seen], *, least: float, comparisons: float = 1) -> bool:
        return self.rise(a, b, least=least, comparisons=comparisons) is not None


PASSING = Measure(lambda run: float(bool(run.passed)))
