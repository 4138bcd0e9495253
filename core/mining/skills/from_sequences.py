"""Skills from the tool sequences that successful runs keep making."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from core.base.text import opening
from core.base.workspace import Context
from core.guidance.given import given_to
from core.mining.sequences import Shared, shared_sequences, working_calls
from core.mining.skills.arguments import fixed_arguments
from core.mining.skills.drafts import Draft, in_words
from core.proposals.experiences import Experience, as_example
from core.proposals.lineage import MOST_SOURCES
from core.proposals.model import Evidence, Proposal

FEWEST_TASKS = 5
LOWEST_PASS_RATE = 0.8
_LENGTHS = range(2, 11)
_EXAMPLES = 5
_NAME_LENGTH = 200
_HAND_OVER = re.compile(
    r"(?:transfer|route|forward|connect)\w*(?:human|agent|operator|staff)|escalate|hand_?(?:off|over)|人工",
    re.IGNORECASE,
)


def from_sequences(ctx: Context, known: list[Proposal]) -> Iterator[Draft]:
    """Drafts of skills from reliable tool sequences, the most frequent first.

    One that any skill has had, even a rejected one, is not offered again.
    """
    had = {_identity(revision.content) for proposal in known for revision in proposal.revisions}
    reliable = [
        one for one in shared_sequences(ctx) if one.passed >= LOWEST_PASS_RATE * (one.passed + one.failed)
    ]
    for shared in filter(_is_habit, reliable):
        known_already = (shared.tenant, shared.task_type, shared.tools) in had
        if not (known_already or any(_is_detour(shared, other) for other in reliable)):
            evidence = [Evidence(run_id=run.id) for run in shared.runs]
            yield Draft(_fields(shared), evidence, _followed_advice(ctx, shared))


def _identity(content: dict[str, Any]) -> tuple[object, ...]:
    tools = tuple(step["tool"] for step in content["steps"] if step["tool"])
    return content["tenant"], content["task_type"], tools


def _is_habit(shared: Shared) -> bool:
    """Whether a sequence is of a useful length, recurs across tasks, and does not end in a handover.

    Handing over passes where a task cannot be done. As a procedure, it would teach giving up.
    """
    tasks = {run.task_id or run.task for run in shared.runs}
    gives_up = _HAND_OVER.search(shared.tools[-1])
    return len(shared.tools) in _LENGTHS and len(tasks) >= FEWEST_TASKS and not gives_up


def _is_usual(shared: Shared) -> bool:
    return shared.passed * 2 > shared.of


def _is_detour(shared: Shared, other: Shared) -> bool:
    """Whether most such tasks do well with only some of these calls, as when the agent was exploring."""
    same_scope = (shared.tenant, shared.task_type) == (other.tenant, other.task_type)
    return same_scope and _is_usual(other) and set(other.tools) < set(shared.tools)


def _fields(shared: Shared) -> dict[str, Any]:
    """The fields of a skill that follows this sequence.

    No value from a run gets into what the agent reads: only the names of tools, arguments and fields.
    """
    kind, doing = in_words(shared.task_type), ", then ".join(map(in_words, shared.tools))
    first, *between, last = map(in_words, shared.tools)
    brief = f"from {first} to {last}" if between else doing
    name = f"{kind}: {brief}" if kind else brief
    arguments = fixed_arguments(shared.runs, shared.tools)
    tasks = dict.fromkeys(as_example(run.task) for run in shared.runs)
    # What only some tasks of a type need must not be claimed for them all.
    when = f"The task is about {kind}." if kind and _is_usual(shared) else f"The task needs you to {doing}."
    return {
        "name": opening(name[0].upper() + name[1:], _NAME_LENGTH),
        "trigger_condition": when,
        "examples": [task for task in tasks if any(map(str.isalnum, task))][:_EXAMPLES],
        "steps": [
            {"tool": tool, "arguments": arguments[place] if arguments else None}
            for place, tool in enumerate(shared.tools)
        ],
        "checks": _checks(shared),
        "tenant": shared.tenant,
        "task_type": shared.task_type,
    }


def _checks(shared: Shared) -> list[dict[str, str]]:
    """The skill's checks, of only what held in every run.

    None demands a call, since the call might issue a refund.
    """
    tools = list(dict.fromkeys(shared.tools))
    calls = [call for run in shared.runs for call in working_calls(run)]
    ever_empty = {call.name for call in calls if call.output in (None, "", [], {})}
    order = [{"kind": "calls_before", "tool": first, "value": then} for first, then in pairwise(tools)]
    return order + [{"kind": "not_empty", "tool": tool} for tool in tools if tool not in ever_empty]


def _followed_advice(ctx: Context, shared: Shared) -> list[str]:
    """The ids of the experiences that at least half of these runs were given. The habit may rest on any."""
    given = Counter(
        proposal_id
        for revisions in given_to(ctx, shared.runs)
        for proposal_id in {one.id for one in revisions if one.kind == Experience.kind}
    )
    return [name for name, runs in given.most_common(MOST_SOURCES) if runs * 2 >= len(shared.runs)]
