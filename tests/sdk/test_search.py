import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetloop_sdk.agent import Action, Beam, Greedy, Tree, TreeSearch


def tree(value, actions="ab", depth=2, budget=1000):
    moves = [Action((), name=name) for name in actions]
    return Tree(lambda path: moves, lambda path: value("".join(a.label for a in path)), depth, budget)


@pytest.mark.parametrize(("planner", "found"), [(Greedy(), "aa"), (Beam(), "bb"), (TreeSearch(), "bb")])
def test_only_greedy_falls_for_a_good_first_move(planner, found):
    values = {"a": 0.9, "b": 0.5, "aa": 0.2, "ab": 0.1, "ba": 0.0, "bb": 1.0}
    assert "".join(planner.search(tree(values.get)).labels) == found


@pytest.mark.parametrize(("actions", "width"), [(4, 2), (5, 3), (16, 4), (40, 5)])
def test_the_default_beam_width(actions, width):
    searched = tree(lambda path: 0.5, [f"{number}," for number in range(actions)])
    Beam().search(searched)
    assert len({labels[0] for labels in searched.nodes if len(labels) == 2}) == width


@given(st.sampled_from([Greedy(), Beam(), TreeSearch()]), st.integers(1, 100), st.integers(1, 4))
def test_no_planner_passes_the_budget_or_values_a_path_twice(planner, budget, depth):
    valued = []
    searched = tree(lambda path: valued.append(path) or random.Random(path).random(), "abcd", depth, budget)
    assert planner.search(searched).path
    assert len(set(valued)) == len(valued) <= budget


@given(st.integers())
def test_tree_search_finds_the_best_leaf_when_the_budget_allows(seed):
    def value(path):
        return random.Random(f"{seed}{path}").random()

    leaves = [a + b + c for a in "abc" for b in "abc" for c in "abc"]
    assert TreeSearch().search(tree(value, "abc", depth=3)).value == max(map(value, leaves))
