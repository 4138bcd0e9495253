"""A ticket router's first week, replayed from a real model. Mining and the trials run here and now."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from operator import eq

from core.base.rights import OWN_NAME
from core.base.sections import About
from core.base.workspace import Access
from core.demo.recording import FOLDER, REPLIES, RecordedModel, Recording
from core.demo.starting import is_filled, require_embedder
from core.demo.traffic import LocalBackend
from core.gate.local_trials import LocalServer
from core.intake.ingest import ingest
from core.mining.learning import learn
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.runs.model import Run, Score
from core.runs.records import Record
from core.trials import casesets
from core.trials.cases import Case
from db.columns import clock_set_to, now
from vetloop_sdk import Task, Trial
from vetloop_sdk.agent import Agent
from vetloop_sdk.examples.orders import SimulatedClock
from vetloop_sdk.examples.tickets import ticket_router

NOTICE = "Recorded: a real, small model (SmolLM2 1.7B) routed made-up tickets. The corrections are simulated."
_WEEK = timedelta(days=7)
_CASES, _TASK_TYPE = "routing", "routing"
# Advice doubles the time that so small a model takes on so short a prompt, which a ticket can spare.
_LATENCY_RISE = 1.5


@dataclass(frozen=True)
class _Ticket:
    text: str
    category: str
    use: str


def fill_tickets(
    access: Access,
    announce: Callable[[str], object] = lambda message: None,
    recording: Recording | None = None,
) -> None:
    """Fill a project with the ticket router's demo.

    Raises `UnavailableError`, with nothing stored, if the embedding model cannot be had.
    """
    if is_filled(access, NOTICE):
        return
    announce("Replaying a week of the ticket router, and mining its failures…")
    require_embedder(access)
    with (FOLDER / "tickets.csv").open(encoding="utf-8", newline="") as lines:
        tickets = [_Ticket(**row) for row in csv.DictReader(lines)]
    start = datetime.combine(now().date(), time(), UTC) - _WEEK
    clock, backend = SimulatedClock(start), LocalBackend(access)
    model = RecordedModel(recording or Recording.model_validate_json(REPLIES.read_bytes()), clock)
    router = ticket_router(model, backend, sorted({ticket.category for ticket in tickets}))
    router = replace(router, clock=clock, bare_advice=True)
    cases = [Case(task=t.text, expected=t.category, task_type=_TASK_TYPE) for t in tickets if t.use == "case"]
    with clock_set_to(start), access.write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt=router.instructions, settings={"top_k": 1}))
        draft.release(ctx, "The first prompt")
    corrections = _route(router, clock, [ticket for ticket in tickets if ticket.use == "live"], start)
    stored: list[Run | Score] = [*backend.runs, *corrections]
    with access.write() as ctx:
        ingest(ctx, [Record("demo", item) for item in stored], "live")
        casesets.save(ctx, _CASES, cases)
    candidates = learn(replace(access, actor=OWN_NAME)).proposed
    clock.set(now() - timedelta(hours=1))
    server = LocalServer(access)
    # The batch as a whole, and what its last member adds to the rest.
    for which in ({"leave_out": candidates[-1]}, {}):
        plan = {"cases": _CASES, "revisions": candidates, "latency_rise": _LATENCY_RISE} | which
        Trial(server, server.open(plan)["id"]).run(router)
    with access.write() as ctx:
        About.change(ctx, notice=NOTICE)


def _route(router: Agent, clock: SimulatedClock, tickets: list[_Ticket], start: datetime) -> list[Score]:
    """Route the tickets over a week, and return a correction for each that went to the wrong queue."""
    corrections = []
    for number, ticket in enumerate(tickets, 1):
        arrives = start + _WEEK * number / (len(tickets) + 1)
        clock.set(arrives)
        with clock_set_to(arrives):
            task, grade = Task(ticket.text, task_type=_TASK_TYPE), partial(eq, ticket.category)
            result = router.run(task, grade=grade, id=f"ticket-{number:03}")
        if not result.outcome:
            said = {"dimension": "correction", "source": "customer", "value": 0, "reason": ticket.category}
            corrections.append(Score(run_id=result.run_id, at=arrives + timedelta(minutes=20), **said))
    return corrections
