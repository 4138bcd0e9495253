"""A run's decisions as one graph: each candidate hangs from the candidate that led to its state."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from core.runs.model import Candidate
from core.runs.tree import Node

# A pruned candidate this near to the weakest chosen one, as a share of that one's score, is a close call.
_CLOSE = 0.1


@dataclass(eq=False)
class Branch:
    candidate: Candidate
    # The decision that weighed it. An action that only appears in a state has none.
    ref: str | None
    parent: "Branch | None" = field(repr=False)
    depth: int
    close_call: bool = False
    on_best_path: bool = False


def decision_graph(tree: Sequence[Node]) -> list[Branch]:
    """The branches of a run's decisions.

    Parents come before their children. Without any states, each decision follows the one before.
    """
    decisions = [(node.ref, node.step.candidates) for node in tree if node.step.candidates]
    has_states = any(one.state.strip() for _, candidates in decisions for one in candidates)
    graph = _Graph()
    best = None
    for ref, candidates in decisions:
        close = _close_calls(candidates)
        weighed = {}
        # A plan may list its later moves before its first.
        for place, one in sorted(enumerate(candidates), key=lambda found: len(_lines(found[1].state))):
            weighed[place] = graph.add(one, ref, graph.reach(one.state) if has_states else best)
            weighed[place].close_call = place in close
        if chosen := [branch for _, branch in sorted(weighed.items()) if branch.candidate.chosen]:
            continued = {branch.parent for branch in chosen}
            ends = (branch for branch in chosen if branch not in continued)
            best = max(ends, key=lambda branch: branch.candidate.score or 0)
    while best:
        best.on_best_path, best = True, best.parent
    return graph.branches


class _Graph:
    def __init__(self) -> None:
        self.branches: list[Branch] = []
        self._by_path: dict[tuple[str, ...], Branch] = {}

    def add(self, candidate: Candidate, ref: str | None, parent: Branch | None) -> Branch:
        branch = Branch(candidate, ref, parent, parent.depth + 1 if parent else 0)
        self.branches.append(branch)
        path = _lines(candidate.state) + _lines(candidate.action)
        # An action may be proposed twice, and what follows belongs to the one that was kept.
        if path not in self._by_path or candidate.chosen > self._by_path[path].candidate.chosen:
            self._by_path[path] = branch
        return branch

    def reach(self, state: str) -> Branch | None:
        """The branch that ends in this state. Actions that no decision weighed are filled in."""
        path = _lines(state)
        known = next((size for size in range(len(path), 0, -1) if path[:size] in self._by_path), 0)
        branch = self._by_path[path[:known]] if known else None
        if known < len(path):
            gap = Candidate(state="\n".join(path[:known]), action="\n".join(path[known:]), chosen=True)
            branch = self.add(gap, None, branch)
        return branch


def _lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split("\n"))))


def _close_calls(candidates: list[Candidate]) -> set[int]:
    scores = {place: one.score for place, one in enumerate(candidates) if one.score is not None}
    kept = [score for place, score in scores.items() if candidates[place].chosen]
    if not kept:
        return set()
    weakest, lowest = min(kept), min(scores.values())
    # A beam with places to spare fills them from the hopeless, and which of those it takes is no close call.
    if weakest == lowest < max(kept):
        weakest = min(score for score in kept if score > lowest)
    bar = weakest - _CLOSE * abs(weakest)
    return {place for place, score in scores.items() if not candidates[place].chosen and score >= bar}
