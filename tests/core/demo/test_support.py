from contextlib import closing

from core.base.settings import Settings
from core.base.workspace import Workspace
from core.demo import fill_support
from core.llm.models import Models
from core.mining.learning import last_pass
from core.mining.members import members_of
from core.mining.readouts import Failures
from core.mining.sets.readouts import latest_set


def test_the_recorded_answers_yield_causes_and_a_confirmed_set_without_a_model(tmp_path):
    with closing(Workspace(Settings(home=tmp_path))) as workspace:
        access = workspace.access("support", "reviewer-1")
        fill_support(access)
        with access.read() as ctx:
            counts, causes, tried = last_pass(ctx).counts, Failures.read(ctx).groups, latest_set(ctx)
            assert all(one.step and one.cause for cause in causes for one in members_of(ctx, cause.id))
            assert not Models.load(ctx).ready
    assert counts["grouped"] == counts["failed"] > 30
    assert {cause.fault for cause in causes} == {"agent", "source", "tool"}
    assert (tried.verdict, tried.awaits_decision, len(tried.kept) > 1) == ("passed", True, True)
