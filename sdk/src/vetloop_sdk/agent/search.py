"""Greedy, beam and Monte Carlo tree search. They see a tree of simulated actions, and never a tool."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from vetloop_sdk.agent.memory import Action, Path

Labels = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    path: Path
    labels: Labels
    value: float


@dataclass
class Tree:
    """A tree of simulated actions, which values each path once.

    The budget caps those evaluations, so planners compare at equal cost.
    """

    propose: Callable[[Path], Sequence[Action]]
    value: Callable[[Path], float]
    depth: int
    budget: int
    nodes: dict[Labels, Node] = field(default_factory=dict)
    _actions: dict[Labels, list[Action]] = field(default_factory=dict)

    @property
    def root(self) -> Node:
        return Node((), (), 0.0)

    @property
    def spent(self) -> bool:
        return len(self.nodes) >= self.budget

    def is_leaf(self, node: Node) -> bool:
        return len(node.path) >= self.depth or (bool(node.path) and node.path[-1].is_final)

    def children(self, node: Node) -> list[Node]:
        """The valued children, best first. Fewer, or none, once the budget is spent."""
        if node.labels not in self._actions:
            if self.is_leaf(node) or self.spent:
                return []
            self._actions[node.labels] = list({a.label: a for a in self.propose(node.path)}.values())
        children = []
        for action in self._actions[node.labels]:
            path, labels = (*node.path, action), (*node.labels, action.label)
            if labels not in self.nodes and not self.spent:
                self.nodes[labels] = Node(path, labels, self.value(path))
            if labels in self.nodes:
                children.append(self.nodes[labels])
        return _ranked(children)

    def best(self) -> Node:
        """The best finished path or, if the budget allowed none, the best of the longest."""
        return max(
            self.nodes.values(),
            key=lambda node: (self.depth if self.is_leaf(node) else len(node.path), node.value),
            default=self.root,
        )


class Planner(Protocol):
    def search(self, tree: Tree, /) -> Node:
        """The path to take."""


@dataclass(frozen=True)
class Greedy:
    """Greedy search, which takes the best child and never backtracks."""

    def search(self, tree: Tree, /) -> Node:
        node = tree.root
        while children := tree.children(node):
            node = children[0]
        return node


@dataclass(frozen=True)
class Beam:
    """Beam search, which keeps the best `width` paths at each depth.

    The default is min(5, ceil(sqrt(N))) for N first actions.
    """

    width: int | None = None

    def search(self, tree: Tree, /) -> Node:
        level = tree.children(tree.root)
        width = self.width or min(5, math.ceil(math.sqrt(len(level))))
        for levels_below in range(tree.depth - 2, -1, -1):
            # Each level gets its share of the budget, or a wide beam would never reach a leaf.
            allowance = (tree.budget - len(tree.nodes)) / (levels_below + 1)
            children: list[Node] = []
            for node in level[:width]:
                if len(children) < allowance:
                    children += tree.children(node)
            level = _ranked(children)
        return tree.best()


@dataclass(frozen=True)
class TreeSearch:
    """UCT (Kocsis and Szepesvári, 2006). A node's own value is its first sample, and guides the roll-out."""

    exploration: float = 0.3

    def search(self, tree: Tree, /) -> Node:
        visits: Counter[Labels] = Counter()
        rewards: defaultdict[Labels, float] = defaultdict(float)
        exhausted: set[Labels] = set()

        def bound(node: Node) -> float:
            samples = visits[node.labels] + 1
            bonus = math.sqrt(math.log(visits[node.labels[:-1]] + 1) / samples)
            return (rewards[node.labels] + node.value) / samples + self.exploration * bonus

        while not tree.spent and () not in exhausted:
            node = tree.root
            while options := [child for child in tree.children(node) if child.labels not in exhausted]:
                node = max(options, key=bound)
            exhausted.add(node.labels)
            if tree.is_leaf(node) or not tree.children(node):
                for length in range(len(node.labels) + 1):
                    visits[node.labels[:length]] += 1
                    rewards[node.labels[:length]] += node.value
        return tree.best()


def _ranked(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: -node.value)
