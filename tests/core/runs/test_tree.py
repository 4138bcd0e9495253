from hypothesis import given
from hypothesis import strategies as st

from core.runs.model import Run
from core.runs.tree import nodes


def shape(*steps):
    return [(node.ref, node.depth) for node in nodes(Run(task="t", steps=list(steps)))]


def test_both_ways_of_nesting_give_a_tree():
    assert shape({"steps": [{}, {"steps": [{}]}]}, {}) == [("1", 0), ("2", 1), ("3", 1), ("4", 2), ("5", 0)]
    assert shape({"id": "b", "parent_id": "a"}, {"id": "a"}) == [("a", 0), ("b", 1)]


def test_siblings_with_times_stand_in_the_order_they_began():
    late, early = ({"id": day, "started_at": f"2026-01-0{day}T00:00:00Z"} for day in "21")
    assert shape(late, early) == [("1", 0), ("2", 0)]


ids = st.sampled_from([None, "1", "2", "a", "b"])


@given(st.lists(st.fixed_dictionaries({"id": ids, "parent_id": ids}), max_size=8))
def test_every_step_appears_once_after_its_parent_whatever_the_ids(steps):
    tree = nodes(Run(task="t", steps=steps))
    refs = [node.ref for node in tree]
    assert len(set(refs)) == len(steps)
    assert all(node.parent is None or node.parent in refs[:place] for place, node in enumerate(tree))
