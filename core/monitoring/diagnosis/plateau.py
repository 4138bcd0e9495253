"""A plateau: two new versions in a row brought nothing, and the agent is still short of its goal.

If the best runs share one action sequence, learning has converged. If they do not, tools or rubric cap it.
"""

from collections import Counter
from collections.abc import Iterator

from core.monitoring.diagnosis.differences import FEWEST_RUNS, PASSING, Measure
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.monitoring.diagnosis.paths import Paths
from core.monitoring.diagnosis.window import Seen, Window, grouped
from core.runs.summary import WORKED
from core.stats.intervals import Estimate, wilson

_VERSIONS, _FEWEST_EACH = 3, 100
# Flat means that any change is estimated below the first, and a gain of the second is ruled out.
_LIKELY_CHANGE, _POSSIBLE_GAIN = 0.04, 0.08
_SHARED = 0.6
_FEWEST_OF_A_TYPE = 5
_TOOL_ERRORS = Measure(lambda run: float(any(set(endings) - {WORKED} for endings in run.tool_use.values())))


def plateau(window: Window, paths: Paths) -> Iterator[Finding]:
    by_version = grouped((run for run in window.scored if run.version), lambda run: run.version)
    stretch = [runs for runs in by_version.values() if len(runs) >= _FEWEST_EACH][-_VERSIONS:]
    if len(stretch) < _VERSIONS or not all(_flat(earlier, stretch[-1]) for earlier in stretch[:-1]):
        return
    first, last, unit = stretch[0], stretch[-1], window.unit
    rate = PASSING.estimate(last)
    if (rate.high or 1) >= window.goal() or window.live not in (None, last[0].version):
        return
    flat = Finding(
        kind="plateau",
        tone="info",
        headline=f"No progress from {first[0].version} to {last[0].version}",
        detail=f"Too few of the best {unit}s record their tool calls, so the reason is unknown.",
        figures=[
            Figure.of(f"{first[0].version} passes", PASSING.estimate(first), of=unit),
            Figure.of(f"{last[0].version} passes", rate, of=unit),
        ],
        next_step=f"Record the agent's tool calls as steps, and read the {unit}s that fail.",
        link=Link(label="See the failures", page="failures"),
    )
    yield _explained(flat, _sharing(last, paths), last, unit)


def _flat(before: list[Seen], after: list[Seen]) -> bool:
    change = PASSING.compare(before, after)
    small = abs(change.difference or 0) < _LIKELY_CHANGE
    return small and change.verdict == "unclear" and (change.interval or (0, 1))[1] < _POSSIBLE_GAIN


def _sharing(runs: list[Seen], paths: Paths) -> Estimate:
    """The share of the best runs that follow their task type's commonest sequence."""
    scores = sorted(run.score or 0 for run in runs)
    best = [run for run in runs if run.passed and (run.score or 0) >= scores[len(scores) * 3 // 4]]
    types: dict[str | None, Counter[tuple[str, ...]]] = {}
    for run, tools in paths.of(best):
        if tools:
            types.setdefault(run.task_type, Counter())[tools] += 1
    counts = [own for own in types.values() if own.total() >= _FEWEST_OF_A_TYPE]
    return wilson(sum(max(own.values()) for own in counts), sum(own.total() for own in counts))


def _explained(flat: Finding, sharing: Estimate, runs: list[Seen], unit: str) -> Finding:
    if sharing.value is None or sharing.n < FEWEST_RUNS:
        return flat
    figures = [*flat.figures, Figure.of(f"Best {unit}s that share one sequence", sharing, of=unit)]
    if sharing.value >= _SHARED:
        told: dict[str, object] = {
            "cause": "converged",
            "headline": f"{flat.headline}: learning has converged",
            "detail": f"For each task type, the best {unit}s share one sequence of actions.",
            "next_step": "Save that sequence as a skill or a plan template. More advice will add little.",
            "link": Link(label="See the skills", page="skills"),
        }
    else:
        passed, failed = ([run for run in runs if run.passed is wanted] for wanted in (True, False))
        tools = _TOOL_ERRORS.rose(passed, failed, least=0.1)
        lead = (
            f"Failed {unit}s meet more tool errors." if tools else "Tool errors do not explain the failures."
        )
        told = {
            "cause": "capped",
            "headline": f"{flat.headline}: the tools or the rubric may be the limit",
            "detail": f"The best {unit}s use many different sequences of actions, and none dominates. {lead}",
            "next_step": "Fix the tools first."
            if tools
            else f"Check whether a tool is missing, and whether the rubric tells good {unit}s from bad.",
            "link": flat.link if tools else Link(label="See the rubrics", page="rubrics"),
        }
    return flat.model_copy(update=told | {"figures": figures})
