"""Four weeks of the support agent, then one set of remedies. Mining and the trials run here and now."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from core.base.rights import OWN_NAME
from core.base.sections import About
from core.base.workspace import Access
from core.demo.starting import is_filled, require_embedder
from core.demo.support.agent import PROMPT, take_turn
from core.demo.support.answers import ANSWERS, RecordedAnswers
from core.demo.support.shop import Order
from core.demo.traffic import LocalBackend
from core.gate.local_trials import LocalServer
from core.intake.conversations import join_ended, set_unit
from core.intake.ingest import ingest
from core.mining.questions import StandIn, answered_by
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.runs.model import Run, Score
from core.runs.records import Record
from core.trials.cases import said_in
from db.columns import clock_set_to, now
from vetloop_sdk import Task, TrialCase
from vetloop_sdk.examples.orders import SimulatedClock
from vetloop_sdk.learning import run_set

NOTICE = (
    "Simulated: the shop, its customers and the agent. The post-mortems, causes and remedies are recorded "
    "answers of a large model."
)
_SPAN = timedelta(weeks=4)
_ORDERS = range(4100, 4230)


def fill_support(
    access: Access, announce: Callable[[str], object] = lambda message: None, answers: StandIn | None = None
) -> None:
    """Fill a project with the support agent's demo.

    Raises `UnavailableError`, with nothing stored, if the embedding model cannot be had.
    """
    if is_filled(access, NOTICE):
        return
    announce("Running four weeks of the support agent, and trying remedies for its failures…")
    require_embedder(access)
    start = datetime.combine(now().date(), time(), UTC) - _SPAN
    with clock_set_to(start), access.write() as ctx:
        About.change(ctx, notice=NOTICE)
        set_unit(ctx, "conversation")
        draft.edit(ctx, PolicyEdit(prompt=PROMPT))
        draft.release(ctx, "The first prompt")
    clock, backend = SimulatedClock(start), LocalBackend(access)
    verdicts = [
        _serve(backend, clock, Order.numbered(number), start + _SPAN * (place + 0.5) / len(_ORDERS))
        for place, number in enumerate(_ORDERS)
    ]
    stored: list[Run | Score] = [*backend.runs, *verdicts]
    with access.write() as ctx:
        ingest(ctx, [Record("demo", item) for item in stored], "live")
    join_ended(access, at_once=True)

    def try_case(case: TrialCase) -> None:
        take_turn(backend, clock, case.task, said_in(case.history))

    clock.set(now())
    with answered_by(answers or RecordedAnswers.model_validate_json(ANSWERS.read_bytes())):
        run_set(LocalServer(replace(access, actor=OWN_NAME)), try_case, {})


def _serve(backend: LocalBackend, clock: SimulatedClock, order: Order, begins: datetime) -> Score:
    """Have the order's conversation, and return what the shop's records say of it."""
    name = f"chat-{order.number}"
    for turn, text in enumerate(order.turns):
        clock.set(at := begins + timedelta(minutes=turn))
        with clock_set_to(at):
            task = Task(text, task_type=order.wish, conversation_id=name)
            grievance = take_turn(backend, clock, task, order.turns[:turn], f"{name}-{turn + 1}")
    verdict = {"dimension": "success", "source": "environment", "value": not grievance, "reason": grievance}
    return Score(conversation_id=name, at=begins + timedelta(hours=1), **verdict)
