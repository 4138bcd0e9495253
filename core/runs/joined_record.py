"""A conversation's turns as one record, which reads as a chat with the agent's work between its messages."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from core.base.text import as_text, digest
from core.runs.blinding import blinded, is_emptied
from core.runs.conversation import new_steps
from core.runs.formats.values import as_list, as_object
from core.runs.limits import MAX_STEPS
from core.runs.model import Run, Step
from core.runs.tree import Node

_FROM_THE_FIRST = ("task_id", "task_type", "tenant", "user", "conversation_id", "version", "model", "origin")
_SMALL_TALK = re.compile(
    r"(?:\b(?:hi|hello|hey|there|good|morning|afternoon|evening|are|you|anyone|how|i|need|have|a|question"
    r"|can|help|me|please|ok|okay|thanks|start)\b|[你您]们?好|[早晚]上好|下午好|在[吗么不]|请问|有人吗|嗨|哈[喽啰]|[\W_])*",
    re.IGNORECASE,
)
_LONGEST_GREETING = 80


def joined_run(run_id: str, turns: Sequence[Run]) -> Run:
    """The turns, oldest first, as one run. Its task is the first message that is more than a greeting.

    It holds no outcome and nothing that an evaluator said: those are scores.
    """
    steps = [*_steps([blinded(turn) for turn in turns])]
    gaps = [turn.reading_gap for turn in turns]
    if len(steps) > MAX_STEPS:
        gaps.append(f"The conversation's first {len(steps) - MAX_STEPS:,} steps are left out.")
    fields: dict[str, Any] = {name: _first(getattr(turn, name) for turn in turns) for name in _FROM_THE_FIRST}
    return Run(
        **fields,
        id=run_id,
        task=_first(turn.task for turn in turns if not _is_small_talk(turn.task)) or turns[0].task,
        features={name: value for turn in turns[::-1] for name, value in (turn.features or {}).items()}
        or None,
        guidance_ids=[*dict.fromkeys(one for turn in turns for one in turn.guidance_ids or ())] or None,
        stale_guidance=_first(turn.stale_guidance for turn in turns),
        explored=_first(turn.explored for turn in turns),
        output=turns[-1].output,
        error=_first(turn.error for turn in turns[::-1]),
        steps=steps[-MAX_STEPS:],
        steps_trimmed=_first(turn.steps_trimmed for turn in turns),
        reading_gap=" ".join(dict.fromkeys(filter(None, gaps))) or None,
    )


def _first(values: Iterator[Any]) -> Any:
    return next(filter(None, values), None)


def _is_small_talk(text: str) -> bool:
    return len(text) <= _LONGEST_GREETING and bool(_SMALL_TALK.fullmatch(text))


def _steps(turns: list[Run]) -> Iterator[Step]:
    told: set[str] = set()
    for turn, tree in zip(turns, new_steps(turns), strict=True):
        told.add(turn.task.strip())
        # From the turn's id and not its place, so that marks and evidence outlast a turn that arrives late.
        prefix = digest(turn.id)[:6]
        holders: dict[int, str] = {}
        for node in filter(_says_something, tree):
            step, ref = node.step, f"{prefix}-{node.ref or node.step.role}"
            holders[node.depth] = ref
            changes = {
                "id": ref,
                "parent_id": holders.get(node.depth - 1),
                "steps": None,
                "rebuilt_from": None,
            }
            if step.kind == "llm":
                changes["input"] = _news(step.input, told)
            yield step.model_copy(update=changes)
        if turn.error and not any(node.step.error for node in tree):
            yield Step(id=f"{prefix}-error", name="turn", error=turn.error)


def _says_something(node: Node) -> bool:
    """False for an evaluator's step, and for the message that stands in for a task that is not known."""
    return not is_emptied(node.step) and bool(node.ref or node.step.output)


def _news(prompt: Any, told: set[str]) -> Any:
    """The messages of a model's prompt that no other step holds. Each call repeats the whole exchange."""
    messages = as_list(as_object(prompt).get("messages") or prompt)
    if not messages or not all("role" in as_object(message) for message in messages):
        return prompt
    news = []
    for message in messages:
        text = as_text(message.get("content")).strip()
        if message["role"] not in ("assistant", "tool") and text not in told:
            told.add(text)
            news.append(message)
    return news or None
