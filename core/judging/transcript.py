"""A run as a model reads it: what was asked and done, within a length, with the failing steps kept."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from core.base.text import as_text, digest
from core.llm.models import likely_tokens
from core.runs.blinding import blinded, is_emptied
from core.runs.folding import told_and_folded
from core.runs.formats.payloads import is_state
from core.runs.formats.spans import GUARDRAIL
from core.runs.formats.values import as_list, as_object
from core.runs.model import Run, Step
from core.runs.signals import reading_gaps
from core.runs.tree import Node, all_steps
from core.runs.units import is_joined_id

INSTRUCTING = ("system", "developer")
# A step that is cut shorter than this says nothing, so other steps are left out instead.
_LEAST_TOKENS = 50
_GAP_TOKENS = 8
_FAILING_WEIGHT = 2


@dataclass(frozen=True)
class _Entry:
    text: str
    failing: bool
    ref: str
    instructs: bool = False
    speaker: str = ""

    @property
    def weight(self) -> int:
        return _FAILING_WEIGHT if self.failing else 1


def transcript(run: Run, tokens: int, earlier: Sequence[Run] = ()) -> str:
    """The run as text for the judge, within about `tokens`.

    Only the fields named here reach the judge: no outcome, score, version, model or unknown key.
    """
    turns = "\n".join(f"User: {turn.task}\nAgent: {as_text(turn.output)}" for turn in earlier)
    entries = _entries(blinded(run))
    numbered = [replace(one, text=f"{number}. {one.text}") for number, one in enumerate(entries, 1)]
    return _within(run, numbered, _answer(run, entries), tokens, turns)


def account(run: Run, tokens: int, *, keep: str | None = None, instructions: bool = True) -> str:
    """The run as text for a model that is to name one of its steps, within about `tokens`.

    No list inside a step looks like a step's number, and each speaker of a team is named. The step `keep`
    outlasts a cut as a failing one does. Without `instructions`, system messages are left out.
    """
    entries = _entries(blinded(run if instructions else _uninstructed(run)))
    numbered = [
        replace(one, text=f"[Step {number}] {one.speaker}{one.text}", failing=one.failing or one.ref == keep)
        for number, one in enumerate(entries, 1)
        if instructions or not one.instructs
    ]
    return _within(run, numbered, _answer(run, entries), tokens)


def messages_sent(call: Step) -> list[Any]:
    return as_list(as_object(call.input).get("messages", call.input))


def _uninstructed(run: Run) -> Run:
    run = run.model_copy(deep=True)
    for step in (step for step in all_steps(run.steps) if step.kind == "llm"):
        messages = messages_sent(step)
        if any(as_object(one).get("role") in INSTRUCTING for one in messages):
            step.input = [one for one in messages if as_object(one).get("role") not in INSTRUCTING] or None
    return run


def _answer(run: Run, entries: list[_Entry]) -> str:
    answer = as_text(run.output)
    return "" if entries and entries[-1].text == f"assistant: {answer}" else answer


def _within(run: Run, entries: list[_Entry], answer: str, tokens: int, turns: str = "") -> str:
    parts = {
        "Earlier in the conversation": turns,
        "Task": run.task,
        "Steps": "\n".join(entry.text for entry in entries),
        "Final answer": answer,
        "The run crashed": run.error or "",
        "The record is incomplete": " ".join(reading_gaps(run)),
    }
    if likely_tokens(whole := _joined(parts)) <= tokens:
        return whole
    frame = {title: clipped(text, tokens // 6) for title, text in parts.items() if title != "Steps"}
    steps = _shortened(entries, tokens - likely_tokens(_joined(frame)) - _GAP_TOKENS)
    # What the steps do not need goes to the rest, so that a long answer after few steps stays long.
    sizes = [(likely_tokens(parts[title]), 1) for title in frame]
    room = _fair_share(sizes, tokens - likely_tokens(steps) - _GAP_TOKENS * len(parts))
    return _joined({title: clipped(parts[title], room) if title in frame else steps for title in parts})


def numbered_steps(run: Run) -> dict[int, str]:
    """The ref of the step that each number in its transcript stands for."""
    return {number: entry.ref for number, entry in enumerate(_entries(blinded(run)), 1)}


def fenced(text: str) -> str:
    """The text between data tags. The tag holds the text's own digest, so the text cannot close it."""
    tag = f"data-{digest(text)[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def clipped(text: str, tokens: int) -> str:
    """The text, or only its start and its end if it is longer than `tokens`."""

    def cut(keep: int) -> str:
        return f"{text[: keep - keep // 3]} […] {text[len(text) - keep // 3 :]}"

    if likely_tokens(text) <= tokens:
        return text
    lengths = range(min(len(text), tokens * 4))
    return cut(max(bisect_right(lengths, tokens, key=lambda keep: likely_tokens(cut(keep))) - 1, 0))


def _joined(parts: dict[str, str]) -> str:
    return "\n\n".join(f"{title}:\n{text}" for title, text in parts.items() if text)


def _entries(run: Run) -> list[_Entry]:
    told = told_and_folded(run)[0]
    shown = [node for node in told if not is_emptied(node.step)]
    if is_joined_id(run.id):
        shown = [node for node, after in zip_longest(shown, shown[1:]) if not _is_repeated(node, after)]
    said = zip(shown, map(_describe, (node.step for node in shown), _inputs(run, shown)), strict=True)
    return [
        _Entry(text, bool(node.step.error), node.ref, node.step.role in INSTRUCTING, _speaker(node.step))
        for node, text in said
        if text
    ]


def _speaker(step: Step) -> str:
    return f"{step.name}, " if step.kind == "message" and step.name not in ("", step.role) else ""


def _is_repeated(node: Node, after: Node | None) -> bool:
    """Whether a model call holds nothing but the reply that the next step, the turn's answer, says again."""
    step = node.step
    plain = step.kind == "llm" and step.input is None and not step.error
    return plain and after is not None and (after.step.role, after.step.output) == ("assistant", step.output)


def _inputs(run: Run, shown: list[Node]) -> Iterator[Any]:
    """What to show of each step's input. Later model calls repeat the whole exchange in theirs."""
    told: set[str] | None = None
    for step in (node.step for node in shown):
        if step.kind != "llm":
            yield None if run.made_from_spans and step.kind == "span" and is_state(step.input) else step.input
            continue
        # In a trace, a later prompt may hold what no step does: documents, or another agent's orders.
        listed = as_list(step.input) if run.made_from_spans or is_joined_id(run.id) else []
        own = [one for one in listed if as_object(one).get("role") not in ("assistant", "tool")]
        yield step.input if told is None else [one for one in own if as_text(one) not in told] or None
        told = (told or set()) | set(map(as_text, own))


def _describe(step: Step, shown_input: Any) -> str:
    given = as_text(shown_input)
    chosen = [candidate.action for candidate in step.candidates or [] if candidate.chosen]
    result = as_text(step.output) or "; ".join(chosen)
    if not (
        given or result or step.error or step.kind == "tool" or step.awaits_approval or step.role == GUARDRAIL
    ):
        return ""
    who = [step.role or "message"] if step.kind == "message" else [step.role, step.kind, step.name]
    ending = (
        f" FAILED ({step.error})" if step.error else " (paused for approval)" * bool(step.awaits_approval)
    )
    return f"{' '.join(filter(None, who))}{ending}: {' -> '.join(filter(None, [given, result]))}"


def _shortened(entries: list[_Entry], tokens: int) -> str:
    sizes = [likely_tokens(entry.text) + 1 for entry in entries]

    def need(place: int) -> tuple[bool, bool, int]:
        """A step's priority: failures, then the steps next to them, then the rest from both ends inwards."""
        near = any(entry.failing for entry in entries[max(place - 1, 0) : place + 2])
        return not entries[place].failing, not near, min(place, len(entries) - 1 - place)

    kept, left = set(), tokens - _GAP_TOKENS
    for place in sorted(range(len(entries)), key=need):
        left -= min(sizes[place], _LEAST_TOKENS) + _GAP_TOKENS
        if left < 0:
            break
        kept.add(place)
    gaps = 1 + sum(place + 1 not in kept for place in kept)
    share = _fair_share(
        [(sizes[place], entries[place].weight) for place in kept], tokens - gaps * _GAP_TOKENS
    )
    lines, last = [], -1
    for place in [*sorted(kept), len(entries)]:
        if place > last + 1:
            lines.append(f"[{place - last - 1} left out]")
        if place < len(entries):
            lines.append(clipped(entries[place].text, share * entries[place].weight - 1))
        last = place
    return "\n".join(lines)


def _fair_share(sizes_and_weights: list[tuple[int, int]], tokens: int) -> int:
    """The most that a text of weight 1 may keep, once the short ones have been kept whole."""
    weights = sum(weight for _, weight in sizes_and_weights)
    for size, weight in sorted(sizes_and_weights, key=lambda pair: pair[0] / pair[1]):
        if size > tokens // weights * weight:
            return tokens // weights
        tokens, weights = tokens - size, weights - weight
    return tokens + max((size for size, _ in sizes_and_weights), default=0)
