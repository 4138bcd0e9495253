"""A run as the judge reads it: what was asked and done, within a length, with the failing steps kept."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from core.base.text import as_text, digest
from core.llm.models import likely_tokens
from core.runs.blinding import blinded
from core.runs.model import Run, Step
from core.runs.tree import nodes

# A step that is cut shorter than this says nothing, so other steps are left out instead.
_LEAST_TOKENS = 50
_GAP_TOKENS = 8
_FAILING_WEIGHT = 2


@dataclass(frozen=True)
class _Entry:
    text: str
    failing: bool
    ref: str

    @property
    def weight(self) -> int:
        return _FAILING_WEIGHT if self.failing else 1


def transcript(run: Run, tokens: int, earlier: Sequence[Run] = ()) -> str:
    """The run as text for the judge, within about `tokens`.

    Only the fields named here reach the judge: no outcome, score, version, model or unknown key.
    """
    turns = "\n".join(f"User: {turn.task}\nAgent: {as_text(turn.output)}" for turn in earlier)
    entries = _entries(blinded(run))
    answer = as_text(run.output)
    if entries and entries[-1].text == f"{len(entries)}. assistant: {answer}":
        answer = ""
    parts = {
        "Earlier in the conversation": turns,
        "Task": run.task,
        "Steps": "\n".join(entry.text for entry in entries),
        "Final answer": answer,
        "The run crashed": run.error or "",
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
    shown = [node for node in nodes(run) if (node.step.kind, node.step.name) != ("span", "evaluation")]
    first_call = next((node for node in shown if node.step.kind == "llm"), None)
    said = [(node, _describe(node.step, node is first_call)) for node in shown]
    return [
        _Entry(f"{number}. {text}", bool(node.step.error), node.ref)
        for number, (node, text) in enumerate((pair for pair in said if pair[1]), 1)
    ]


def _describe(step: Step, first_call: bool) -> str:
    # Later model calls repeat the whole exchange in their input.
    given = as_text(step.input) if step.kind != "llm" or first_call else ""
    chosen = [candidate.action for candidate in step.candidates or [] if candidate.chosen]
    result = as_text(step.output) or "; ".join(chosen)
    if not (given or result or step.error or step.kind == "tool"):
        return ""
    who = [step.role or "message"] if step.kind == "message" else [step.role, step.kind, step.name]
    failure = f" FAILED ({step.error})" if step.error else ""
    return f"{' '.join(filter(None, who))}{failure}: {' -> '.join(filter(None, [given, result]))}"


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
