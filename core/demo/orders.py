"""Five weeks of a team and its agent. Every figure comes out of the engine.

v1 guesses what a valid order is. v2 is told to read the definition, and does better. v3 takes away the
tool for reading it, to save a step, and waits for someone to notice.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from core.audits.drawing import draw
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.store import close_audit, items_of
from core.base.sections import About
from core.base.workspace import Access, Context
from core.demo import experiences
from core.demo.scoring import REVIEWERS, label_for
from core.demo.starting import is_filled
from core.demo.traffic import Traffic
from core.gate.review import approve
from core.mining.sequences import tool_sequence
from core.mining.skills.writing import propose_skill
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.policies.falls.reviewing import review_falls
from core.policies.targets import set_targets
from core.proposals import facts, lifecycle
from core.proposals.model import Evidence, Target
from core.runs.features import TaskFeatures
from core.runs.marks import mark_step
from core.runs.model import Run
from core.scoring.rubrics import Reference, save_rubric
from core.scoring.starters import starter_rubrics
from db.columns import clock_set_to, now
from vetloop_sdk.examples.orders import INSTRUCTIONS, METRICS

DEFINITION = "definition of valid orders"
_TOOLS = ("read_definition", "run_sql")
_COUNTING = {
    "name": "Count valid orders",
    "trigger_condition": "The question asks for valid orders (有效订单).",
    "limits": "Not for questions about all orders created.",
    "task_type": "valid_orders",
    "mandatory": True,
    "steps": [
        {
            "instruction": "Learn which statuses count.",
            "tool": _TOOLS[0],
            "arguments": {"metric": "valid_orders"},
        },
        {
            "instruction": "Count the orders with those statuses, on that day and in that region.",
            "tool": _TOOLS[1],
        },
        {"instruction": "Answer with the number alone."},
    ],
    "checks": [{"kind": "calls_before", "tool": _TOOLS[0], "value": _TOOLS[1]}],
}

NOTICE = "Simulated: the agent's model, the judge, the customers and earlier reviewers. The SQL really ran."
_DAYS = 35
_WEEK = timedelta(days=7)
_KEYWORDS = {
    "valid_orders": ["valid", "有效"],
    "revenue": ["revenue", "营收"],
    "refunds": ["refund", "退款"],
    "orders_created": ["created", "创建"],
}


def fill_orders(access: Access, announce: Callable[[str], object] = lambda message: None) -> None:
    if is_filled(access, NOTICE):
        return
    announce("Running five weeks of the demo agent…")
    lead = replace(access, actor=REVIEWERS[0])
    today = datetime.combine(now().date(), time(), UTC)
    start = today - timedelta(_DAYS)
    traffic = Traffic(replace(access, actor="demo-agent"), start)
    decisions = {0: _set_up, 14: _learn_from_failures, 27: _cut_a_tool}
    for number in range(_DAYS):
        day = start + timedelta(number)
        with clock_set_to(day + timedelta(hours=7)), lead.write() as ctx:
            if number and number % _WEEK.days == 0:
                _audit(ctx, traffic.runs, day)
            if number in decisions:
                decisions[number](ctx, traffic.runs)
        traffic.work(day)
    with clock_set_to(today - timedelta(hours=4)):
        review_falls(access)
    with lead.write() as ctx:
        _leave_work(ctx, traffic.runs, today)


def _set_up(ctx: Context, _runs: Sequence[Run]) -> None:
    definitions = "\n".join(f"{metric.name}: {metric.definition}" for metric in METRICS)
    references = [Reference(title="Metric definitions", text=definitions)]
    save_rubric(ctx, starter_rubrics()["SQL"].model_copy(update={"references": references}))
    TaskFeatures.change(
        ctx, rules=[{"keywords": words, "task_type": name} for name, words in _KEYWORDS.items()]
    )
    set_targets(ctx, None, {"success": 0.9})
    draft.edit(ctx, PolicyEdit(prompt=INSTRUCTIONS))
    draft.release(ctx, "The first prompt")


def _audit(ctx: Context, runs: Sequence[Run], day: datetime) -> None:
    plan = Plan(seed=len(runs), since=day - _WEEK, until=day, reviewers=list(REVIEWERS), overlap=0.3)
    audit = draw(ctx, plan, weekly=True)
    by_id = {run.id: run for run in runs}
    for item in items_of(ctx, audit):
        for reviewer in item.reviewers:
            as_reviewer = replace(ctx, access=replace(ctx.access, actor=reviewer))
            submit(as_reviewer, item.key, Submission(label_for(by_id[item.run_id], reviewer)))
    close_audit(ctx, audit.key)


def _learn_from_failures(ctx: Context, runs: Sequence[Run]) -> None:
    for evidence in experiences.READ_THE_DEFINITION.evidence(runs):
        mark_step(ctx, evidence.run_id, evidence.step)
    shortcut = experiences.SUBTRACT_A_THIRD.propose(ctx, runs)
    lifecycle.reject(ctx, shortcut, "It fits last week's figures, and does not mend the cause")
    lesson = experiences.READ_THE_DEFINITION.propose(ctx, runs)
    facts.depend_on(ctx, lesson.id, [DEFINITION])
    skill = _propose_counting(ctx, runs, lesson)
    approve(ctx, [lesson, skill], "Each of these failed runs skipped the definition", release=True)


def _cut_a_tool(ctx: Context, _runs: Sequence[Run]) -> None:
    draft.edit(ctx, PolicyEdit(tools=["run_sql", "run_sql_replica"]))
    draft.release(ctx, "Allow only the SQL tools, to save a step")


def _leave_work(ctx: Context, runs: Sequence[Run], today: datetime) -> None:
    approve(ctx, [experiences.USE_THE_DAY_COLUMN.propose(ctx, runs)], "It saves a failed query")
    for lesson in (
        experiences.KEEP_THE_REGION,
        experiences.KEEP_THE_REGION_IN_CHINESE,
        experiences.ASK_THE_REPLICA,
    ):
        lesson.propose(ctx, runs)
    draw(ctx, Plan(size=12, seed=len(runs), since=today - _WEEK, until=today), weekly=True)
    About.change(ctx, notice=NOTICE)


def _propose_counting(ctx: Context, runs: Sequence[Run], built_on: Target) -> Target:
    """Propose the skill of counting valid orders.

    Its examples are the runs in which the agent, exploring, happened to read the definition.
    """
    right = (run for run in runs if run.task_type == "valid_orders" and run.outcome)
    evidence = [Evidence(run_id=run.id) for run in right if tool_sequence(run) == _TOOLS]
    return Target(propose_skill(ctx, _COUNTING, evidence, [built_on.id]).id)
