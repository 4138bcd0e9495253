"""One project's way through the loop: work, learn, try, approve, measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import eq
from typing import Any

from benchmarks.learning.split import Ticket
from core.base.workspace import Access
from core.gate.review import approve
from core.mining.learning import learn
from core.mining.reflection import rule_advice
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence, Target
from core.trials import casesets
from core.trials.cases import Case
from vetloop_sdk import Vetloop
from vetloop_sdk.agent import Agent, Result
from vetloop_sdk.trials import TrialStatus

FIRST_VERSION = "v1"


@dataclass(frozen=True)
class Loop:
    access: Access
    client: Vetloop
    router: Agent

    def begin(self, settings: dict[str, Any]) -> None:
        with self.access.write() as ctx:
            draft.edit(ctx, PolicyEdit(prompt=self.router.instructions, settings=settings))
            draft.release(ctx, "The first prompt", label=FIRST_VERSION)

    def save_cases(self, name: str, tickets: Sequence[Ticket], *, sealed: bool = False) -> None:
        cases = [Case(id=one.id, task=one.text, expected=one.queue, task_type="routing") for one in tickets]
        with self.access.write() as ctx:
            casesets.save(ctx, name, cases, sealed=sealed)

    def work(self, tickets: Sequence[Ticket]) -> dict[Ticket, Result]:
        """Route the tickets, and correct each wrong answer with its queue. Returns the failed runs."""
        failed = {}
        for ticket in tickets:
            result = self.router.run(ticket.task, grade=partial(eq, ticket.queue), id=ticket.id)
            if not result.outcome:
                self.client.correct(result.run_id, ticket.queue)
                failed[ticket] = result
        if not self.client.flush(600):
            raise RuntimeError("The runs did not reach the server")
        return failed

    def mine(self) -> list[str]:
        report = learn(self.access)
        if report.errors:
            raise report.errors[0]
        return report.proposed

    def reflect_on_each(self, failed: dict[Ticket, Result]) -> list[str]:
        """Propose an experience for each failure, and return their ids.

        It is what mining concludes from a group, but from each failure alone, with no screening.
        """
        proposed = []
        for ticket, result in failed.items():
            advice = rule_advice(ticket.queue, ticket.text)
            experience = Experience(advice=advice, trigger_condition=ticket.text, examples=(ticket.text,))
            with self.access.write() as ctx:
                proposed.append(lifecycle.propose(ctx, experience, [Evidence(run_id=result.run_id)]).id)
        return proposed

    def try_out(self, cases: str, proposals: Sequence[str], settings: dict[str, Any]) -> TrialStatus:
        """Run a trial of the proposals against the first version, which has no experiences."""
        plan = {"revisions": list(proposals), "baseline": FIRST_VERSION, "shared": {"settings": settings}}
        # Any advice doubles so short a prompt, and this measures accuracy alone.
        return self.client.trial(cases=cases, latency_rise=None, cost_rise=None, **plan).run(self.router)

    def release(self, proposals: Sequence[str], settings: dict[str, Any], reason: str = "") -> None:
        with self.access.write() as ctx:
            approve(ctx, [Target(one) for one in proposals], reason)
            draft.edit(ctx, PolicyEdit(settings=settings))
            draft.release(ctx, reason or "Passed its trial")
