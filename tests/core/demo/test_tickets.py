from contextlib import closing

from core.base.settings import Settings
from core.base.workspace import Workspace
from core.demo import fill_tickets
from core.proposals.library import review_queue
from core.proposals.store import evidence_of
from core.trials.store import list_trials


def test_the_recording_yields_mined_candidates_and_finished_trials(tmp_path):
    with closing(Workspace(Settings(home=tmp_path))) as workspace:
        access = workspace.access("tickets", "reviewer-1")
        fill_tickets(access)
        with access.read() as ctx:
            candidates = [revision.key for revision in review_queue(ctx)]
            cited = evidence_of(ctx, candidates)
            trials = list_trials(ctx)
    assert len(candidates) >= 5
    assert all(len({link.run_id for link in cited[key]}) >= 2 for key in candidates)
    assert [trial.state for trial in trials] == ["concluded"] * 2
    assert trials[0].verdict == "passed"
