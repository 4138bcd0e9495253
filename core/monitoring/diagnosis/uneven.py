"""Similar tasks that fare very differently: within one task type, a tenant, a feature or a word fails."""

import re
from collections import Counter
from collections.abc import Iterator

from core.base.text import CJK, as_text, opening
from core.monitoring.diagnosis.differences import FEWEST_RUNS, PASSING
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.monitoring.diagnosis.window import Seen, Window, grouped

_LEAST_GAP = 0.2
_MOST_TRAITS, _MOST_TESTED, _MOST_FINDINGS = 200, 8, 2
_WORD = re.compile(rf"[^\W\d_{CJK}]{{4,}}")
# Chinese has no spaces, so every two characters in a row count as a word.
_CJK_PAIR = re.compile(f"(?=([{CJK}]{{2}}))")
_MENTION = "that mention"

Trait = tuple[str, str]


def uneven_tasks(window: Window) -> Iterator[Finding]:
    types = grouped(window.recent, lambda run: run.task_type)
    traits = {run.key: _traits(run) for run in window.recent}
    tried = {name: _telling(runs, traits) for name, runs in types.items()}
    comparisons = sum(map(len, tried.values()))
    found = [_worst(types[name], own, traits, comparisons, window.unit) for name, own in tried.items()]
    for _, finding in sorted(filter(None, found), key=lambda pair: pair[0])[:_MOST_FINDINGS]:
        yield finding


def _traits(run: Seen) -> set[Trait]:
    words = [*_WORD.findall(run.task.casefold()), *_CJK_PAIR.findall(run.task)]
    features = {("with", f"{name} = {as_text(value)}") for name, value in run.features.items()}
    tenant = {("of the tenant", run.tenant)} if run.tenant else set()
    return features | tenant | {(_MENTION, word) for word in words}


def _telling(runs: list[Seen], traits: dict[int, set[Trait]]) -> list[Trait]:
    """The commonest traits that split the runs in two fair parts, the likeliest to matter first."""
    having = Counter(trait for run in runs for trait in traits[run.key])
    passing = Counter(trait for run in runs if run.passed for trait in traits[run.key])
    splitting = [trait for trait, count in having.items() if FEWEST_RUNS <= count <= len(runs) - FEWEST_RUNS]
    rate = PASSING.mean(runs)

    def promise(trait: Trait) -> tuple[float, bool, int, Trait]:
        count = having[trait]
        surplus = (passing[trait] - rate * count) / (count * (len(runs) - count)) ** 0.5
        return surplus, trait[0] == _MENTION, -len(trait[1]), trait

    return sorted(sorted(splitting, key=lambda trait: (-having[trait], trait))[:_MOST_TRAITS], key=promise)


def _worst(
    runs: list[Seen], tried: list[Trait], traits: dict[int, set[Trait]], comparisons: int, unit: str
) -> tuple[float, Finding] | None:
    for trait in tried[:_MOST_TESTED]:
        weak = [run for run in runs if trait in traits[run.key]]
        others = [run for run in runs if trait not in traits[run.key]]
        if (p_value := PASSING.rise(weak, others, least=_LEAST_GAP, comparisons=comparisons)) is not None:
            return p_value, _finding(trait, weak, others, unit)
    return None


def _finding(trait: Trait, weak: list[Seen], others: list[Seen], unit: str) -> Finding:
    how, what, task_type = trait[0], opening(trait[1], 60), weak[0].task_type
    which = f"{how} “{what}”" if how == _MENTION else f"{how} {what}"
    similar = f"other tasks of the type {task_type}" if task_type else "other tasks that have no type"
    view = {"task_type": task_type, "q": what if how == _MENTION else None}
    return Finding(
        kind="uneven",
        headline=f"Tasks {which} fail far more often than similar ones",
        detail=f"They are compared with {similar}. The latest: “{opening(weak[-1].task, 140)}”",
        figures=[
            Figure.of("These pass", PASSING.estimate(weak), of=unit),
            Figure.of("The others pass", PASSING.estimate(others), of=unit),
        ],
        next_step="Read a few that failed beside one that passed. "
        "They may need an experience, or a task type, of their own.",
        link=Link(label=f"Read the {unit}s", page="trajectories", view={k: v for k, v in view.items() if v}),
    )
