from contextlib import closing

import pytest

from core.audits.trust import standing
from core.base.errors import ConflictError
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.demo import fill_orders
from core.demo.scoring import JUDGE
from core.exports.folders import skill_files
from core.monitoring.agenda import agenda
from core.policies import versions
from core.policies.comparison import compare
from core.proposals.library import review_queue
from core.proposals.store import evidence_of
from core.runs.bodies import export_runs


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with closing(Workspace(Settings(home=tmp_path_factory.mktemp("demo")))) as workspace:
        access = workspace.access("demo", "reviewer-1")
        fill_orders(access)
        yield access


def test_reading_the_definition_helps_and_losing_the_tool_hurts(demo):
    with demo.read() as ctx:
        verdicts = [compare(ctx, *pair).result.verdict for pair in (("v1", "v2"), ("v2", "v3"))]
    assert verdicts == ["better", "worse"]


def test_there_is_something_to_do(demo):
    with demo.read() as ctx:
        assert agenda(ctx)[0].headline == "Scores fell after v3 replaced v2"
        assert {item.page for item in agenda(ctx)} >= {"versions", "audit", "experiences"}
        assert [standing(ctx, JUDGE, name).trust for name in ("success", "grounding")] == [
            "trusted",
            "distrusted",
        ]
        candidates = [revision.key for revision in review_queue(ctx)]
        assert [bool(evidence_of(ctx, candidates)[key]) for key in candidates] == [True] * 3


def test_it_has_a_released_skill_to_export(demo):
    with demo.read() as ctx:
        assert "read_definition → run_sql" in skill_files(ctx)["count-valid-orders"]
        assert "skill" in {member.kind for member in versions.served(ctx, versions.released(ctx, "v2").key)}


def test_a_second_start_adds_nothing(demo):
    with demo.read() as ctx:
        before = list(export_runs(ctx))
    fill_orders(demo)
    with demo.read() as ctx:
        assert list(export_runs(ctx)) == before


def test_it_never_mixes_with_real_runs(access, send):
    send({"task": "A real one"})
    with pytest.raises(ConflictError, match="has runs already"):
        fill_orders(access)
