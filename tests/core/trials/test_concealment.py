import pytest

from core.base.errors import ConflictError
from core.proposals.model import Evidence
from core.runs.bodies import export_runs
from core.runs.search import RunFilter
from core.trajectories.run_list import list_runs
from core.trajectories.run_review import open_run
from core.trials import store
from core.trials.cases import Case
from core.trials.from_runs import RunChoice, cases_from_runs
from tests.tried import advise, route, save, start


def run_trial(access, sealed, **plan):
    save(access, [Case(task="Refund 1", task_id="t-1", expected="billing")], sealed=sealed)
    trial = start(access, advise(access), **plan)
    trial.run(route)
    with access.read() as ctx:
        return [attempt.run_id for attempt in store.attempts_of(ctx, trial.id)]


def in_sight(access):
    """In the list, in a search, beside a run of the same task, and in an export."""
    with access.read() as ctx:
        listed = (list_runs(ctx, RunFilter(text)).count for text in ("", "refund"))
        return [*listed, 1 + len(open_run(ctx, "live").same_task), len([*export_runs(ctx)])]


@pytest.fixture(autouse=True)
def live_run(send):
    send({"id": "live", "task": "Refund me", "task_id": "t-1"})


@pytest.mark.parametrize(("sealed", "scoring"), [(True, "expected"), (False, "people")])
def test_runs_of_a_sealed_or_an_open_trial_cannot_be_looked_at(access, sealed, scoring):
    run_id, _ = run_trial(access, sealed, scoring=scoring)
    assert in_sight(access) == [1] * 4
    for look in (open_run, lambda ctx, one: cases_from_runs(ctx, RunChoice(run_ids=[one]))):
        with pytest.raises(ConflictError, match="cannot be looked at"), access.read() as ctx:
            look(ctx, run_id)
    with pytest.raises(ConflictError, match="cannot be looked at"):
        advise(access, "Another", [Evidence(run_id=run_id)])


def test_runs_of_any_other_trial_can(access):
    run_id, _ = run_trial(access, False)
    assert in_sight(access) == [3] * 4
    with access.read() as ctx:
        assert open_run(ctx, run_id).run.task == "Refund 1"
