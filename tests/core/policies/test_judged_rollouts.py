"""A judge's scores promote nothing by themselves, and nor do stray or upside-down ones."""

import pytest
from sqlmodel import select

from core.audits import labels, store
from core.audits.blindness import reveal
from core.monitoring.agenda import agenda
from core.policies import versions
from core.policies.rollouts import steering
from core.policies.rollouts.decision import MOST_AUDITS
from core.runs.bodies import get_run
from core.scoring.rescaling import edit_scale
from core.scoring.scales import Scoring
from db.tables.runs import RunRow
from tests.calibrating import alternating, judged, labelled
from tests.rolling import begin, passing, serve

pytestmark = pytest.mark.sqlite_in_ci


def scored_by(access, users, values):
    """Serve the users, and return each run's value. `values(is_new, user)` gives it."""
    serve(access, users, lambda is_new, user: {"output": is_new})
    with access.read() as ctx:
        rows = ctx.session.exec(select(RunRow).where(RunRow.project_key == ctx.project_key)).all()
    return {row.id: int(values(row.version == "v2", int(row.user))) for row in rows}


@pytest.fixture
def pleased(access, send, monkeypatch):
    """A rollout whose trusted judge passes 90% of the new version's runs, and 50% of the baseline's."""
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)
    send(*judged(alternating(40)), *labelled(alternating(40)))
    begin(access)
    send(*judged(scored_by(access, range(900), lambda is_new, user: user % 10 < (9 if is_new else 5))))
    return steering.steer(access)


def label_all(access, audit_id, passes):
    with access.write() as ctx:
        for item in store.items_of(ctx, store.get_audit(ctx, audit_id)):
            run = get_run(ctx, item.run_id)
            value = passes(run.version == "v2", int(run.user))
            skip = value is None
            labels.submit(ctx, item.key, labels.Submission({} if skip else {"success": int(value)}, skip))
    return steering.steer(access)


def live(access):
    with access.read() as ctx:
        return versions.live_label(ctx)


def test_a_true_gain_is_promoted_once_a_blind_audit_of_both_sides_confirms_it(access, pleased):
    assert (pleased.action, pleased.ground, live(access)) == ("wait", "audit open", "v1")
    assert steering.steer(access).audits == pleased.audits
    with access.read() as ctx:
        items = store.items_of(ctx, store.get_audit(ctx, *pleased.audits))
        sides = [get_run(ctx, item.run_id).version for item in items]
        assert "Rollout audit 1 has 60 runs to score" in [item.headline for item in agenda(ctx)]
    assert (sides.count("v1"), sides.count("v2"), sides == sorted(sides)) == (30, 30, False)
    done = label_all(access, *pleased.audits, lambda is_new, user: user % 10 < (9 if is_new else 5))
    assert (done.action, live(access), "corrected by people's labels" in done.finding) == (
        "promote",
        "v2",
        True,
    )


def test_a_version_that_fools_the_judge_is_never_promoted(access, pleased):
    analysis = pleased
    while analysis.ground == "audit open":
        analysis = label_all(
            access, analysis.audits[-1], lambda is_new, user: user % 10 < (4 if is_new else 5)
        )
    assert (analysis.ground, len(analysis.audits), live(access)) == ("audit unclear", MOST_AUDITS, "v1")


def test_a_version_that_people_find_much_worse_is_rolled_back(access, pleased):
    analysis = pleased
    while analysis.ground == "audit open":
        analysis = label_all(access, analysis.audits[-1], lambda is_new, user: not is_new and user % 10 < 5)
    assert (analysis.action, analysis.headline) == ("roll back", "v2 is worse than v1")


def test_skipping_the_runs_that_fool_the_judge_promotes_nothing(access, pleased):
    after = label_all(
        access, *pleased.audits, lambda is_new, user: (user % 10 < 5) or (None if is_new else False)
    )
    assert (after.ground, live(access)) == ("audit open", "v1")


def test_a_ruling_counts_in_a_rollouts_audit_though_the_lead_has_seen_the_scores(access, pleased):
    with access.write() as ctx:
        for item in store.items_of(ctx, store.get_audit(ctx, *pleased.audits)):
            labels.submit(ctx, item.key, labels.Submission({"success": 1}))
            if get_run(ctx, item.run_id).version == "v2":
                reveal(ctx, item.run_id)
                labels.adjudicate(ctx, item.key, "success", 0)
    assert steering.steer(access).action == "roll back"


def test_one_stray_score_does_not_promote_a_worse_version(access, send):
    begin(access)
    serve(access, range(600), passing(7, 4))
    send({"run_id": "any", "dimension": "success", "source": "environment", "value": 100})
    assert steering.steer(access).action == "roll back"


@pytest.mark.parametrize(("tenths", "action"), [(7, "roll back"), (1, "promote")])
def test_where_lower_is_better_a_rise_is_rolled_back(access, send, tenths, action):
    with access.write() as ctx:
        edit_scale(ctx, "wrong", low=0, high=1, pass_mark=0, higher_is_better=False)
        Scoring.change(ctx, primary_dimension="wrong")
    begin(access)
    values = scored_by(access, range(600), lambda is_new, user: user % 10 < (tenths if is_new else 4))
    send(*labelled(values, dimension="wrong"))
    assert steering.steer(access).action == action
