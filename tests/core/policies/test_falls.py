import json
import random
from datetime import timedelta
from itertools import count

import pytest

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.gate.review import approve
from core.monitoring.agenda import agenda
from core.monitoring.diagnosing import diagnosis
from core.policies import draft, versions
from core.policies.columns import AMOUNTS, Runs
from core.policies.comparison import compare_runs
from core.policies.falls import evidence, store
from core.policies.falls.reviewing import review_falls
from core.policies.samples import Metric
from core.runs import exclusions
from core.scoring.scales import PASS_FAIL
from db.columns import clock_set_to, now
from db.tables.rollouts import FallRow
from tests.experiences import retire, write

V2_FELL = "Scores fell after v2 replaced v1"


class Agent:
    """An agent's life, a day at a time, which ends before today."""

    def __init__(self, access, send):
        self.access, self._send, self._numbers, self._releases = access, send, count(), count()
        self.day = now().replace(hour=6) - timedelta(days=200)

    def do(self, action, *arguments, **named):
        with clock_set_to(self.day), self.access.write() as ctx:
            return action(ctx, *arguments, **named)

    def release(self, **edit):
        self.do(draft.edit, draft.PolicyEdit(**edit or {"settings": {"unrelated": next(self._releases)}}))
        self.do(draft.release, "why")

    def work(self, tenths, *, days=1, runs=100, label=None, watched=True):
        label = label or self.do(versions.live_label)
        for _ in range(days):
            run = {"version": label, "started_at": self.day}
            self._send(
                *(run | {"task": f"t{next(self._numbers)}", "outcome": n % 10 < tenths} for n in range(runs))
            )
            self.day += timedelta(days=1)
            if watched:
                self.falls()

    def falls(self):
        with clock_set_to(self.day):
            review_falls(self.access)
        return self.do(store.open_falls)

    def headlines(self):
        return [fall.headline for fall in self.falls()]

    def endings(self):
        self.falls()
        return [fall.ending for fall in self.do(store.all_falls)]


@pytest.fixture
def agent(access, send):
    made = Agent(access, send)
    made.release(prompt="good")
    made.work(9, days=2)
    return made


@pytest.fixture
def fallen(agent):
    agent.release(prompt="bad")
    agent.work(6, days=2)
    return agent


def test_a_fall_leads_the_agenda_with_its_figures(fallen):
    first = fallen.do(agenda)[0]
    assert (first.urgency, first.headline, first.view) == ("bad", V2_FELL, {"version": "v2"})
    assert "went from 90% in 200 runs of v1 to 60% in 200 of v2. The difference is −30 points" in first.detail


@pytest.mark.only_on("sqlite")
def test_it_outlasts_releases_time_and_every_window(fallen, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_COMPARED", 300)
    [fall] = fallen.falls()
    for _ in range(10):
        fallen.release()
        fallen.work(6, days=3, runs=30, watched=False)
        assert [one.id for one in fallen.falls()] == [fall.id]
    fallen.day += timedelta(days=100)
    assert "v12 came later, and no recovery" in fallen.falls()[0].detail
    assert [finding.headline for finding in diagnosis(fallen.access).findings] == [V2_FELL]
    assert fallen.do(agenda)[0].view == {"version": "v12"}


@pytest.mark.parametrize("runs_of_v2", [0, 10, 200])
def test_it_is_found_when_another_release_came_before_anyone_looked(agent, runs_of_v2):
    agent.release(prompt="bad")
    agent.work(5, runs=runs_of_v2, watched=False)
    agent.release()
    agent.work(6, runs=200, watched=False)
    assert agent.headlines() == [V2_FELL if runs_of_v2 else "Scores fell after v3 replaced v1"]


def test_only_a_rollback_past_it_undoes_it(fallen):
    fallen.release()
    fallen.release()
    fallen.do(versions.roll_back, "v4", "Not enough")
    assert fallen.headlines() == [V2_FELL]
    fallen.do(versions.roll_back, "v3", "That does it", to="v1")
    assert (fallen.do(store.open_falls), fallen.endings()) == ([], ["undone"])
    fallen.do(versions.roll_back, "v1", "Back again", to="v2")
    assert (fallen.headlines(), fallen.endings()) == ([V2_FELL], [None])


def test_reverting_the_change_undoes_it_unless_scores_stay_low(fallen):
    fallen.release(prompt="bad, and longer")
    assert fallen.headlines() == [V2_FELL]
    fallen.release(prompt="good")
    assert fallen.endings() == fallen.endings() == ["undone"]
    fallen.work(6, days=2)
    assert "reverted, but scores stayed low" in fallen.falls()[0].detail
    assert fallen.endings() == [None]


def test_retiring_the_experience_undoes_it(agent):
    revision = write(agent.access)
    agent.do(approve, [revision.target], "Good", release=True)
    agent.work(6, days=4)
    assert agent.headlines() == [V2_FELL]
    retire(agent.access, revision.id)
    agent.work(9)
    assert agent.endings() == ["undone"]


@pytest.mark.parametrize("released", [True, False])
def test_it_closes_on_a_recovery_but_not_on_half_of_one(fallen, released):
    for tenths, endings in ((8, [None]), (9, ["recovered"])):
        if released:
            fallen.release()
        fallen.work(tenths, days=3)
        assert fallen.endings() == endings
    assert ", against 90% before the fall" in fallen.do(store.all_falls)[0].reason
    fallen.work(9, days=2)
    fallen.work(5, days=3)
    assert fallen.endings() == [None, "recovered"]


def test_a_dismissal_needs_a_reason_is_history_and_happens_once(fallen, client):
    [fall] = client.get("/falls").json()
    assert (fall["version"], fall["baseline"]) == ("v2", "v1")
    with pytest.raises(InvalidError, match="Give a reason"):
        fallen.do(store.dismiss, fall["id"], " ")
    client.post(f"/falls/{fall['id']}/dismiss", json={"reason": " The tasks got harder "}).raise_for_status()
    with pytest.raises(ConflictError, match="already dismissed this fall: The tasks got harder"):
        fallen.do(store.dismiss, fall["id"], "Again")
    [row] = fallen.do(history.entries, history.HistoryFilter(action="dismissed"))
    assert (row.subject_id, row.reason, row.detail["shown"]) == ("v2", "The tasks got harder", fall["detail"])
    fallen.work(6, days=5)
    assert (fallen.falls(), diagnosis(fallen.access).findings) == ([], [])
    assert client.post("/falls/99/dismiss", json={"reason": "x"}).status_code == 404


@pytest.mark.parametrize("released", [True, False])
def test_a_dismissal_hides_no_further_fall(fallen, released, command):
    [first] = json.loads(command("falls", "list", "--json").stdout)
    assert V2_FELL in command("falls", "dismiss", str(first["id"]), "--reason", "Accepted").stdout
    if released:
        fallen.release()
    fallen.work(3, days=4)
    [second] = fallen.falls()
    assert second.headline.startswith("Scores fell after v3" if released else "v2 has done worse since")
    with pytest.raises(ConflictError):
        fallen.do(store.dismiss, first["id"], "A click on the old page")
    assert fallen.falls() == [second]


@pytest.mark.only_on("sqlite")
def test_a_fall_without_a_release_stays_when_it_has_become_the_usual_level(agent):
    agent.work(9, days=2)
    agent.work(6, days=3)
    [fall] = agent.falls()
    agent.release()
    agent.work(6, days=30, runs=30, watched=False)
    assert [(one.id, one.since) for one in agent.falls()] == [(fall.id, fall.since)]
    agent.work(9, days=3)
    assert agent.endings() == ["recovered"]


def test_an_incident_withdraws_it(fallen):
    fallen.do(exclusions.mark, exclusions.Marking(version="v2"), "The database was down")
    assert fallen.endings() == ["withdrawn"]


def test_labels_on_runs_carry_a_fall_until_the_earlier_one_runs_again(access, send):
    agent = Agent(access, send)
    for label, tenths in (("a", 9), ("b", 6), ("c", 6)):
        agent.work(tenths, days=2, label=label)
    assert agent.headlines() == ["Scores fell after b replaced a"]
    agent.work(9, days=2, label="a")
    assert agent.endings() == ["recovered"]


def store_as_before(agent, version, since):
    row = {"version": version, "since": since, "headline": f"{version} has done worse", "detail": ""}
    agent.do(lambda ctx: ctx.session.add(FallRow(project_key=ctx.project_key, **row)))


def test_an_alert_that_an_earlier_vetloop_stored_stays_open(agent):
    agent.work(9, days=2)
    since = agent.day.replace(hour=0)
    agent.work(6, days=3, watched=False)
    store_as_before(agent, "v1", since)
    assert agent.endings() == [None]
    agent.release()
    agent.work(6, days=3, watched=False)
    store_as_before(agent, "v2", since)
    assert agent.endings() == [None, "withdrawn"]


def test_such_an_alert_is_not_raised_again_as_a_fall_after_its_release(agent):
    since = agent.day.replace(hour=0)
    agent.work(9, watched=False)
    agent.release(prompt="bad")
    agent.work(6, days=3, watched=False)
    store_as_before(agent, "v2", since)
    assert agent.endings() == [None]


@pytest.mark.parametrize(("rate", "least", "most"), [(0.8, 0, 2), (0.6, 97, 100)])
def test_an_equal_version_rarely_raises_one_however_often_it_is_checked(rate, least, most):
    chance, metric = random.Random(0), Metric("success", PASS_FAIL, None)

    def runs(first, passing, tasks):
        ids = (n + first if tasks is None else chance.randrange(tasks) + 1 for n in range(400))
        rest = (None,) * (5 + len(AMOUNTS))
        return Runs.of(
            [(first + n, str(task), *rest, chance.random() < passing) for n, task in enumerate(ids)]
        )

    def raised(tasks):
        a, b = runs(1, 0.8, tasks), runs(1000, rate, tasks)
        looks = (compare_runs(metric, ("a", "b"), a, b[b.key < 1000 + n]) for n in (400, 200, 100, 50, 25))
        return any(map(evidence.is_fall, looks))

    assert least <= sum(raised(tasks) for tasks in (None, 80) * 50) <= most
