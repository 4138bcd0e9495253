"""Whether a sequence of calls needs a model between its steps, judged by where its arguments came from."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from core.base.text import as_text
from core.mining.sequences import Tools, working_calls
from core.proposals.skills import INPUT_NAME
from core.runs.formats.values import unpacked
from core.runs.model import Run, Step
from core.runs.tree import nodes
from core.runs.units import is_joined_id

_FIELD = re.compile(r"[\w-]{1,64}")
_DEEPEST = 4
_ITEMS_LOOKED_AT = 5


def fixed_arguments(runs: Sequence[Run], tools: Tools) -> list[dict[str, str]] | None:
    """Slots for each step. None unless, in every run, each argument could be had with no further thought.

    That is: it is in the first call, in the task, always the same, or a field of an earlier result.
    """
    calls = [working_calls(run) for run in runs]
    if any(len(made) != len(tools) for made in calls):
        return None
    if any(map(_waits_for_the_user, runs, calls)):
        return None
    by_step = list(zip(*calls, strict=True))
    inputs: dict[str, list[Any]] = {}
    slots: list[dict[str, str]] = []
    for place, made in enumerate(by_step):
        columns = _columns(made)
        if columns is None:
            return None
        slots.append({})
        for name, values in columns.items():
            # An input comes first: a result that only echoes it is no better a source.
            slot = next((known for known, given in inputs.items() if given == values and known == name), None)
            slot = slot or _from_result(by_step[:place], values)
            if slot is None:
                if place and not _known_at_start(runs, values):
                    return None
                slot = f"{name}_{place + 1}" if name in inputs else name
                inputs[slot] = values
            slots[-1][name] = "{{" + slot + "}}"
    return slots


def _waits_for_the_user(run: Run, calls: Sequence[Step]) -> bool:
    """Whether a conversation's calls lie in different turns. As one tool, they would skip a reply."""
    if not (calls and is_joined_id(run.id)):
        return False
    steps = [node.step for node in nodes(run)]
    ids = [step.id for step in steps]
    return any(step.role == "user" for step in steps[ids.index(calls[0].id) : ids.index(calls[-1].id)])


def _columns(calls: Sequence[Step]) -> dict[str, list[Any]] | None:
    """Each argument's values across the runs, if all of them gave the same arguments."""
    given = [unpacked(call.input) or {} for call in calls]
    if not all(isinstance(one, dict) and one.keys() == given[0].keys() for one in given):
        return None
    return (
        {name: [one[name] for one in given] for name in given[0]}
        if all(map(INPUT_NAME.fullmatch, given[0]))
        else None
    )


def _known_at_start(runs: Sequence[Run], values: list[Any]) -> bool:
    in_task = all(as_text(value) in run.task for run, value in zip(runs, values, strict=True))
    return in_task or not _varies(values)


def _varies(values: list[Any]) -> bool:
    return any(value != values[0] for value in values)


def _from_result(earlier: Sequence[Sequence[Step]], values: list[Any]) -> str | None:
    """The path to a field of an earlier result that held the value in every run.

    A value that never varies could match a field by chance.
    """
    for number, calls in enumerate(earlier if _varies(values) else (), 1):
        found = [set(_paths(unpacked(call.output), value)) for call, value in zip(calls, values, strict=True)]
        if everywhere := set.intersection(*found):
            return ".".join(["steps", str(number), *min(everywhere, key=lambda path: (len(path), path))])
    return None


def _paths(result: Any, value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if type(result) is type(value) and result == value:
        yield path
    elif isinstance(result, dict | list) and len(path) < _DEEPEST:
        for key, item in result.items() if isinstance(result, dict) else enumerate(result[:_ITEMS_LOOKED_AT]):
            if _FIELD.fullmatch(str(key)):
                yield from _paths(item, value, (*path, str(key)))
