"""What a reader looks for in a step tree: the failures, the timing and the words searched for."""

from collections.abc import Sequence

from core.base.text import as_text
from core.runs.formats.values import unpacked
from core.runs.system_prompts import LEFT_OUT, prompt_steps, without_prompts
from core.runs.tree import Node


def failing_path(tree: Sequence[Node]) -> set[str]:
    """The failed steps, and every step that holds one."""
    path: set[str] = set()
    for node in reversed(tree):
        if node.step.error or node.ref in path:
            path.update(filter(None, (node.ref, node.parent)))
    return path


def first_failure(tree: Sequence[Node]) -> Node | None:
    """The first step where an error began, and not one that only passed it on."""
    path = failing_path(tree)
    holders = {node.parent for node in tree if node.ref in path}
    return next((node for node in tree if node.step.error and node.ref not in holders), None)


def timeline(tree: Sequence[Node]) -> dict[str, tuple[float, float]]:
    """The start and length of each step that has a time, as shares of the whole run."""
    spans = {
        node.ref: (node.step.started_at.timestamp(), node.step.duration_s or 0)
        for node in tree
        if node.step.started_at
    }
    first = min((start for start, _ in spans.values()), default=0)
    whole = max((start - first + length for start, length in spans.values()), default=0)
    return {ref: ((start - first) / whole, length / whole) for ref, (start, length) in spans.items() if whole}


def steps_holding(tree: Sequence[Node], phrases: Sequence[str]) -> list[str]:
    """The refs of the steps that hold the most of these phrases, and at least one."""
    held = {}
    prompts = prompt_steps([node.step for node in tree])
    for place, node in enumerate(tree if phrases else ()):
        step = node.step
        said = (
            [] if place in prompts else without_prompts(step, [unpacked(step.input), unpacked(step.output)])
        )
        parts = [step.name, *said, step.reasoning, step.error]
        text = "\n".join(map(as_text, parts + [one.action for one in step.candidates or ()]))
        text = text.replace(LEFT_OUT, "").casefold()
        held[node.ref] = sum(phrase.casefold() in text for phrase in phrases)
    most = max(held.values(), default=0)
    return [ref for ref, count in held.items() if count == most > 0]
