"""How each version does on each task type, and how its tools fail."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from core.audits.estimate import TrueRate, true_rate
from core.base.workspace import Context
from core.policies import measures, versions
from core.policies.columns import Runs
from core.policies.measures import Measured
from core.policies.samples import RECENT_RUNS, Metric, choose_metric, latest_runs, load_sample
from core.runs.exclusions import excluded
from core.runs.summary import WORKED
from core.stats.intervals import Estimate, wilson

MOST_TASK_TYPES = 20
_RUNS_IN_REPORTS = 100_000


@dataclass(frozen=True)
class Scorecard:
    """The figures for one set of runs. `figures` has the same names as the targets."""

    runs: int
    figures: dict[str, Measured]


@dataclass(frozen=True)
class VersionPerformance:
    """How one version does, overall and by task type. `task_types` holds the commonest ones, by name."""

    label: str | None
    capped: bool
    excluded: int
    overall: Scorecard
    task_types: dict[str | None, Scorecard]
    more_task_types: int
    reliability: list[Estimate]


@dataclass(frozen=True)
class Performance:
    metric: Metric
    versions: list[VersionPerformance]


@dataclass(frozen=True)
class ToolUse:
    name: str
    failures: Counter[str]
    failure_rate: Estimate


def performance(ctx: Context, labels: Sequence[str | None]) -> Performance:
    """How each of these versions does.

    None stands for the runs without a label. One source scores them all.
    """
    named = [label for label in labels if label is not None]
    for label in named:
        versions.require_known(ctx, label)
    metric = choose_metric(ctx, named)
    return Performance(metric, [_of_version(ctx, label, metric) for label in labels])


def reported_rate(
    ctx: Context, *, dimension: str | None, version: str | None, audit: int | None, judge: str | None
) -> TrueRate:
    """The true rate for the command and the API, which can wait for more runs than a page."""
    if version is not None:
        versions.require_known(ctx, version)
    return true_rate(
        ctx, dimension=dimension, version=version, audit_key=audit, judge=judge, most_runs=_RUNS_IN_REPORTS
    )


def tool_use(ctx: Context, label: str | None) -> list[ToolUse]:
    """How each tool fares in a version's latest runs. Those that failed most often come first."""
    tools: defaultdict[str, Counter[str]] = defaultdict(Counter)
    rows = ctx.session.connection().execute(
        latest_runs(ctx, label, RECENT_RUNS, "tool_use").add_columns(excluded(ctx))
    )
    for use in (use for use, left_out in rows if not left_out):
        for name, endings in use.items():
            for ending, calls in endings.items():
                tools[name][ending] += calls
    found = []
    for name, failures in tools.items():
        worked = failures.pop(WORKED, 0)
        found.append(ToolUse(name, failures, wilson(failures.total(), worked + failures.total())))
    return sorted(found, key=lambda tool: (-tool.failures.total(), -tool.failure_rate.n, tool.name))


def _of_version(ctx: Context, label: str | None, metric: Metric) -> VersionPerformance:
    sample = load_sample(ctx, label, metric.series, RECENT_RUNS)
    types, overall = sample.runs.task_types(), _scorecard(sample.runs, metric)
    names = sorted((name for name, _ in types.most_common(MOST_TASK_TYPES)), key=lambda name: name or "")
    cards = {
        name: overall if len(types) == 1 else _scorecard(sample.runs.of_type(name), metric) for name in names
    }
    chances = measures.reliability(sample.runs, metric.scale)
    more = len(types) - len(cards)
    return VersionPerformance(label, sample.capped, sample.excluded, overall, cards, more, chances)


def _scorecard(runs: Runs, metric: Metric) -> Scorecard:
    rates = {
        "success": measures.success_rate(runs, metric),
        "tool_accuracy": measures.tool_accuracy(runs),
        "recovery": measures.recovery_rate(runs),
    }
    return Scorecard(len(runs), rates | {effort.name: effort.of(runs) for effort in measures.EFFORTS})
