from datetime import timedelta

import pytest

from core.audits.trust import TrustSettings
from core.base import webhook
from core.llm import budget
from core.mining.job import last_mining_job
from core.monitoring.agenda import agenda
from core.monitoring.diagnosing import diagnosis
from core.monitoring.notices import announce_notices
from core.policies import draft, versions
from core.policies.falls.store import open_falls
from core.runs import exclusions
from core.service.watching import check_for_fall
from db.columns import clock_set_to, now
from tests.budgeting import reserve
from tests.calibrating import alternating, days_ago, judged, labelled, runs
from tests.rolling import Receiver


@pytest.fixture
def events(access):
    def queued():
        with access.read() as ctx:
            return [message.event for message in webhook.recent(ctx)][::-1]

    with Receiver(access):
        yield queued


@pytest.fixture
def fallen(access, send):
    with access.write() as ctx:
        for prompt in ("one", "two"):
            draft.edit(ctx, draft.PolicyEdit(prompt=prompt))
            draft.release(ctx, "why")
    send_a_fall(send)


def send_a_fall(send):
    days = [("v1", 9)] * 3 + [("v2", 5)] * 3
    send(
        *(
            {
                "task": f"{day} {n}",
                "version": label,
                "outcome": n % 10 < tenths,
                "started_at": days_ago(7 - day),
            }
            for day, (label, tenths) in enumerate(days)
            for n in range(70)
        )
    )


def test_a_fall_alerts_once_and_starts_mining_even_if_a_page_found_it(access, fallen, events):
    diagnosis(access)
    for _ in range(2):
        check_for_fall(access)
    with access.write() as ctx:
        assert agenda(ctx)[0].headline == "Scores fell after v2 replaced v1"
        assert last_mining_job(ctx).automatic
        versions.roll_back(ctx, "v2", "It fell")
        assert open_falls(ctx) == []
    check_for_fall(access)
    assert events() == ["version.fell", "version.rolled_back"]


def test_a_fall_between_labels_on_runs_is_shown_but_starts_no_mining(access, send):
    send_a_fall(send)
    check_for_fall(access)
    with access.read() as ctx:
        assert (open_falls(ctx)[0].version, last_mining_job(ctx)) == ("v2", None)


def test_an_incident_clears_the_alert_and_lifting_it_is_no_news(access, fallen, events):
    check_for_fall(access)
    with access.write() as ctx:
        (mined := last_mining_job(ctx)).status = "done"
        marked = exclusions.mark(ctx, exclusions.Marking(since=days_ago(4.5)), "The database was down")
    check_for_fall(access)
    with access.write() as ctx:
        assert open_falls(ctx) == []
        exclusions.lift(ctx, marked.id, "It was not")
    check_for_fall(access)
    with access.read() as ctx:
        assert (open_falls(ctx)[0].version, events()) == ("v2", ["version.fell"])
        assert last_mining_job(ctx).key == mined.key


def test_audits_trust_and_the_budget_are_each_announced_once(access, send, events):
    truth = alternating(80)
    send(*runs(truth), *judged(truth), *labelled(truth))
    announce_notices(access)
    with access.write() as ctx:
        TrustSettings.change(ctx, min_pairs=500)
        budget.Budget.change(ctx, daily_calls=1)
        reserve(ctx, "judge", "simulated", 0)
    for _ in range(2):
        announce_notices(access)
    assert events() == ["audit.due", "trust.earned", "trust.lost", "budget.spent"]
    with clock_set_to(now() + timedelta(days=7)):
        announce_notices(access)
    assert events()[4:] == ["audit.due"]
