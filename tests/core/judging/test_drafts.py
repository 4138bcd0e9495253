import re

import pytest

from core.audits.trust import standing
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.judging import drafts
from core.judging.job import adopt_draft, draft_job, forget_runs, reject_draft, start_draft
from core.judging.judges import JudgeSettings, current_panel
from core.judging.split import is_held_out
from core.scoring.series import all_series
from tests.judged import finish, judge, labelled_runs, set_up, teachable

RUNS = 40
HELD_OUT = {f"r{n}" for n in range(RUNS) if is_held_out(f"r{n}")}


@pytest.fixture
def draft(access, endpoint, send):
    set_up(access, endpoint)
    endpoint.default = teachable
    send(*labelled_runs(RUNS))
    judge(access, labelled=True)
    endpoint.requests.clear()

    def make(kind, check=True):
        with access.write() as ctx:
            key = start_draft(ctx, "support", "solved", kind)
            job = draft_job(ctx, key)
        assert not check or finish(access, job.key).done == len(HELD_OUT)
        return key

    return make


def current(ctx):
    return current_panel(ctx).judges["support"]


@pytest.mark.parametrize("kind", ["wording", "examples"])
@pytest.mark.sqlite_in_ci
def test_a_draft_is_checked_on_unseen_labels_and_drives_nothing_until_adopted(access, endpoint, draft, kind):
    key = draft(kind)
    seen = {f"r{n}" for n in re.findall(r"Task number (\d+)", endpoint.requests[0].text)}
    assert seen
    assert not seen & HELD_OUT
    with access.write() as ctx:
        found, old = drafts.get_draft(ctx, key), current(ctx).name
        compared = found.comparison
        assert (compared.old.value, compared.new.value) == pytest.approx((0, 1))
        assert (compared.difference.n, compared.verdict, compared.further) == (len(HELD_OUT), "better", 0)
        assert {series.judge for series in all_series(ctx)} == {"", old} == {"", found.row.base}
        new = adopt_draft(ctx, key).name
        assert old != new == current(ctx).name
        assert standing(ctx, new, "solved").trust == "unknown"
    paid = len(endpoint.requests)
    judge(access, labelled=True)
    assert len(endpoint.requests) - paid == RUNS - len(HELD_OUT)
    with access.write() as ctx:
        assert {pair.run_id for pair in standing(ctx, new, "solved").evidence.pairs} == HELD_OUT
        assert len(standing(ctx, old, "solved").evidence.pairs) == RUNS
        JudgeSettings.change(ctx, advice="A descendant has still seen those labels.")
    judge(access, labelled=True)
    with access.read() as ctx:
        assert {pair.run_id for pair in standing(ctx, current(ctx).name, "solved").evidence.pairs} == HELD_OUT


@pytest.mark.sqlite_in_ci
def test_an_unchecked_stale_or_rejected_draft_cannot_be_adopted(workspace, access, draft):
    unchecked, stale = draft("examples", check=False), draft("wording")
    with pytest.raises(ConflictError, match="first be checked"), access.write() as ctx:
        adopt_draft(ctx, unchecked)
    with access.write() as ctx:
        reject_draft(ctx, unchecked)
        assert draft_job(ctx, unchecked).status == "cancelled"
        JudgeSettings.change(ctx, reason_words=20)
    for key, why in ((unchecked, "already rejected"), (stale, "has changed")):
        with pytest.raises(ConflictError, match=why), access.write() as ctx:
            adopt_draft(ctx, key)
    with pytest.raises(NotFoundError), workspace.access("other", "reviewer-1").read() as ctx:
        drafts.get_draft(ctx, stale)


def test_examples_go_when_forgotten_or_withdrawn(access, draft):
    adopted, waiting = draft("examples"), draft("wording")
    with access.write() as ctx:
        original = current(ctx).name
        first, second = adopt_draft(ctx, adopted).examples
        forget_runs(ctx, [first.run_id])
        assert current(ctx).examples == (second,)
        assert drafts.get_draft(ctx, adopted).revision.diagnosis == ""
        erased = drafts.get_draft(ctx, waiting)
        assert (erased.row.status, erased.revision) == ("erased", None)
        drafts.withdraw(ctx, adopted)
        assert current(ctx).name == original


def test_too_few_labels_are_refused_before_any_call(access, endpoint, send):
    set_up(access, endpoint)
    send(*labelled_runs(6))
    judge(access, labelled=True)
    with pytest.raises(InvalidError, match="at least 10 held-out"), access.write() as ctx:
        start_draft(ctx, "support", "solved", "wording")
