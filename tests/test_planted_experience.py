"""A wrong experience meets each safeguard in turn. One toy agent makes the trial's runs and the live ones."""

from dataclasses import asdict
from itertools import count

import pytest

from core.base.errors import InvalidError
from core.gate import review
from core.gate.auto_approval import Gate
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.monitoring.agenda import agenda
from core.monitoring.effects.measuring import assessments, measure_all
from tests.experiences import release_settings, retire, write
from tests.skills import statuses
from tests.tried import RIGHT, WRONG, choose_queue, save, try_out
from vetloop_sdk import Guidance, Run
from vetloop_sdk import Task as AgentTask


class Live:
    """The agent's backend in production, with no server between."""

    def __init__(self, access, send):
        self.access, self.send, self.numbers = access, send, count()

    def guidance(self, task, stage=None):
        return Guidance.from_json(asdict(guide(self.access, Task(**task.to_json()))))

    def record(self, run):
        self.send(run)

    def route(self, text, queue):
        with Run(self, AgentTask(text), id=f"r-{next(self.numbers)}") as run:
            choose_queue(run)
            run.outcome = run.output == queue
        return run.outcome


def test_a_wrong_experience_is_stopped_by_its_trial_and_if_forced_past_it_exposed_live(access, send):
    save(access)
    with access.write() as ctx:
        Gate.change(ctx, auto_approve=True)
    live = Live(access, send)
    wrong = write(access, advice=WRONG, trigger_condition="A parcel", keywords=["parcel"])
    right = write(access, advice=RIGHT, trigger_condition="A refund", keywords=["refund"])

    # The same trial lets a right one through, so it is the advice that is stopped.
    failed, passed = try_out(access, wrong).result, try_out(access, right).result
    assert (failed.verdict, failed.parts["success"].broke, passed.verdict) == ("failed", 7, "passed")
    assert statuses(access, wrong, right) == ["candidate", "approved"]
    with pytest.raises(InvalidError, match="has not passed a trial"), access.write() as ctx:
        review.approve(ctx, [wrong.target])
    assert live.route("Parcel 1", "delivery")

    # Someone overrules the trial. Nothing but the live runs' outcomes tells on it.
    with access.write() as ctx:
        review.approve(ctx, [wrong.target], "The cases must be wrong")
    release_settings(access, withheld_share=0.5)
    for number in range(35):
        live.route(f"Parcel {number}", "delivery")
        live.route(f"Refund {number}", "billing")
    measure_all(access)
    with access.read() as ctx:
        found = [(one.revision.id, one.revision.untested, one.effect.verdict) for one in assessments(ctx)]
        assert found == [(wrong.id, True, "harms"), (right.id, False, "helps")]
        assert agenda(ctx)[0].headline == "The agent does worse with 1 experience"

    retire(access, wrong.id)
    assert all(live.route(f"Parcel {number}", "delivery") for number in range(8))
