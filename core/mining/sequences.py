"""The sequences of tool calls that successful runs share."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

from core.audits.verified import outcomes
from core.base.workspace import Context
from core.runs.bodies import load_runs
from core.runs.model import Run, Step
from core.runs.tree import TOOL_NAME, is_agent_call, nodes
from db.bulk import chunks

Tools = tuple[str, ...]

FEWEST_RUNS = 2
_RUNS_KEPT = 20
_LOADED_AT_ONCE = 100


@dataclass(frozen=True)
class Shared:
    """A sequence of tool calls that successful runs of one scope share.

    `passed` and `failed` count the runs that made these calls, and `of` all that passed in the scope. `runs`
    holds the latest that passed.
    """

    tenant: str | None
    task_type: str | None
    tools: Tools
    runs: list[Run]
    passed: int
    failed: int
    of: int


def working_calls(run: Run) -> list[Step]:
    steps = (node.step for node in nodes(run))
    return [
        step for step in steps if is_agent_call(step) and not step.error and TOOL_NAME.fullmatch(step.name)
    ]


def tool_sequence(run: Run) -> Tools:
    """The calls that worked. Several in a row to one tool count as one."""
    return tuple(name for name, _ in groupby(call.name for call in working_calls(run)))


def shared_sequences(ctx: Context) -> list[Shared]:
    """The sequences that the latest successful runs share, the most frequent first.

    Nothing is shared across tenants or task types.
    """
    ended = outcomes(ctx)
    in_scope = Counter((one.row.tenant, one.row.task_type) for one in ended if one.passed)
    counts: defaultdict[tuple[str | None, str | None, Tools], Counter[bool]] = defaultdict(Counter)
    kept: defaultdict[tuple[str | None, str | None, Tools], list[Run]] = defaultdict(list)
    for some in chunks((one for one in ended if one.row.tool_calls), _LOADED_AT_ONCE):
        runs = load_runs(ctx, (one.row.key for one in some))
        for one in some:
            key = one.row.tenant, one.row.task_type, tool_sequence(runs[one.row.key])
            counts[key][one.passed] += 1
            if one.passed and len(kept[key]) < _RUNS_KEPT:
                kept[key].append(runs[one.row.key])
    found = [
        Shared(*key, kept[key], count[True], count[False], in_scope[key[:2]])
        for key, count in counts.items()
        if key[2] and count[True] >= FEWEST_RUNS
    ]
    return sorted(found, key=lambda shared: -shared.passed)
