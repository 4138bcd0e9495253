"""People who label one audit at the same time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from core.audits import holds
from core.audits.queue import Seat, open_place, take_over, take_place
from core.base.workspace import Workspace
from db.columns import now
from tests.auditing import as_reviewer, draw, human_scores, label, runs

SEAT = Seat(1)


def position(access, seat=SEAT, **asked):
    current = open_place(access, seat, **asked).current
    return current and current.item.position


@pytest.fixture
def second(access):
    return as_reviewer(access, "reviewer-2")


@pytest.fixture
def items(access, send):
    send(*runs(3))
    return draw(access)[1]


def test_each_person_gets_another_item_and_resumes_at_it(access, second, items):
    same_name = Seat(1, browser="other")
    for _ in range(2):
        assert [position(access), position(second), position(access, same_name)] == [0, 1, 2]
    assert position(second, position=0) == 1


def test_an_item_that_was_passed_over_is_free_at_once(access, second, items):
    position(access)
    with access.write() as ctx:
        assert take_place(ctx, SEAT, after=0).current.item.position == 1
    assert (position(second), position(access)) == (0, 1)


def test_an_item_that_was_left_comes_back_and_a_late_label_is_kept(access, second, items, monkeypatch):
    position(access)
    for item in items[1:]:
        label(second, item, 1)
    place = open_place(second, SEAT)
    assert (place.current, [one.open_with for one in place.open_elsewhere]) == (None, [["reviewer-1"]])
    monkeypatch.setattr(holds, "now", lambda: now() + timedelta(minutes=holds.HELD_MINUTES))
    assert (position(second), position(access)) == (0, None)
    label(second, items[0], 1)
    label(access, items[0], 0)
    assert [(one.rater, one.blind) for one in human_scores(access, items[0].run_id)] == [
        ("reviewer-2", True),
        ("reviewer-1", True),
    ]


def test_the_last_item_can_be_taken_over(access, second, items):
    position(access)
    for item in items[1:]:
        label(second, item, 1)
    with second.write() as ctx:
        take_over(ctx, SEAT)
    assert (position(second), position(access)) == (0, None)


@pytest.mark.parametrize(("overlap", "seat", "given"), [(1, SEAT, 0), (0, Seat(1, "", "reviewer-1"), 1)])
def test_named_reviewers_meet_only_on_items_that_they_share(access, second, send, overlap, seat, given):
    send(*runs(4))
    draw(access, reviewers=["reviewer-1", "reviewer-2"], overlap=overlap)
    assert (position(access), position(second, seat)) == (0, given)


def test_people_on_two_servers_label_every_item_once(access, send, workspace):
    send(*runs(24))
    _, items = draw(access)

    def work(reviewer):
        while entry := open_place(reviewer, SEAT).current:
            label(reviewer, entry.item, 1)

    with closing(Workspace(workspace.settings)) as other, ThreadPoolExecutor(4) as pool:
        servers = enumerate([workspace, other] * 2)
        list(pool.map(work, [server.access(access.project, f"reviewer-{n}") for n, server in servers]))
    assert [len(human_scores(access, item.run_id)) for item in items] == [1] * 24
