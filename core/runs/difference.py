"""Two runs lined up by what they did, to find where they part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest

from core.base.text import digest, opening
from core.runs.model import Run, Step
from core.runs.tree import Node, is_agent_call, nodes

# A step that is compared, last, after the steps that led up to it.
Move = Sequence[Node]


@dataclass(frozen=True)
class MovePair:
    left: Move
    right: Move
    same: bool


@dataclass(frozen=True)
class Alignment:
    pairs: list[MovePair]
    # What follows each run's last compared step.
    endings: MovePair
    # Whether tool calls and decisions were compared, or, where those all agree, every step.
    by_actions: bool

    @property
    def first_difference(self) -> int | None:
        return next((place for place, pair in enumerate(self.pairs) if not pair.same), None)


def align(left: Run, right: Run) -> Alignment:
    """Line up two runs. Wording differs from the first reply on, so actions are compared first."""
    trees = nodes(left), nodes(right)
    by_actions = _align(*trees, _action)
    return by_actions if by_actions.first_difference is not None else _align(*trees, _content)


def describe(pair: MovePair) -> str:
    """How a pair differs, calling the left run A and the right run B."""
    if pair.left and pair.right:
        a, b = pair.left[-1].step, pair.right[-1].step
        if a.kind == b.kind == "tool" and a.name == b.name:
            return f"Both called {opening(a.name, 80)}, {_call_difference(a, b)}."
        if _deed(a) == _deed(b):
            return f"Both {_deed(a)}, with different content."
    deeds = [_deed(move[-1].step) if move else "did not" for move in (pair.left, pair.right)]
    return f"A {deeds[0]}; B {deeds[1]}." if pair.left else f"B {deeds[1]}; A {deeds[0]}."


def _align(left: list[Node], right: list[Node], identify: Callable[[Step], str | None]) -> Alignment:
    (a_keys, a_moves, a_rest), (b_keys, b_moves, b_rest) = _moves(left, identify), _moves(right, identify)
    # The matcher prefers long matches to early ones, and could pass over a common start.
    shared = sum(takewhile(bool, map(str.__eq__, a_keys, b_keys)))
    pairs = [MovePair(a, b, same=True) for a, b in zip(a_moves[:shared], b_moves[:shared], strict=True)]
    a_moves, b_moves = a_moves[shared:], b_moves[shared:]
    for tag, a_from, a_to, b_from, b_to in SequenceMatcher(
        None, a_keys[shared:], b_keys[shared:]
    ).get_opcodes():
        stretch = zip_longest(a_moves[a_from:a_to], b_moves[b_from:b_to], fillvalue=())
        pairs += [MovePair(a, b, same=tag == "equal") for a, b in stretch]
    return Alignment(pairs, MovePair(a_rest, b_rest, same=True), by_actions=identify is _action)


def _moves(tree: list[Node], identify: Callable[[Step], str | None]) -> tuple[list[str], list[Move], Move]:
    keys: list[str] = []
    moves: list[Move] = []
    start = 0
    for end, node in enumerate(tree, 1):
        if key := identify(node.step):
            keys.append(key)
            moves.append(tree[start:end])
            start = end
    return keys, moves, tree[start:]


def _chosen(step: Step) -> list[str]:
    return [candidate.action for candidate in step.candidates or () if candidate.chosen]


def _action(step: Step) -> str | None:
    if step.candidates:
        return digest(sorted(_chosen(step)))
    return digest([step.name, step.input]) if is_agent_call(step) else None


def _content(step: Step) -> str:
    # A span returns what its children did, so its own content would always be the first to differ.
    logged = [] if step.kind == "span" else [step.input, step.output, step.error, _chosen(step)]
    return digest([step.kind, step.role, step.name, logged])


def _deed(step: Step) -> str:
    if step.candidates:
        return f"chose {opening(', '.join(_chosen(step)), 120) or 'nothing'}"
    if step.kind == "message":
        return f"had a message from the {opening(step.role or 'agent', 40)}"
    return f"{'called' if step.kind in ('tool', 'llm') else 'ran'} {opening(step.name or step.kind, 80)}"


def _call_difference(a: Step, b: Step) -> str:
    if a.input == b.input:
        return "and got different results"
    if isinstance(a.input, dict) and isinstance(b.input, dict):
        names = [name for name in a.input | b.input if a.input.get(name, ...) != b.input.get(name, ...)]
        return f"with different values for {opening(', '.join(names), 120)}"
    return "with different arguments"
