"""What the simulated reviewers wrote down, each with the test for a run that is evidence of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from core.base.workspace import Context
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence, Target
from core.runs.model import Run, Step
from core.runs.tree import nodes

_MOST_EVIDENCE = 4


@dataclass(frozen=True)
class Lesson:
    experience: Experience
    shown_by: Callable[[Run, Step], bool]

    def evidence(self, runs: Sequence[Run]) -> list[Evidence]:
        """The latest runs that show it, each at the first step that does."""
        found = {
            run.id: Evidence(run_id=run.id, step=node.ref)
            for run in runs
            for node in reversed(nodes(run))
            if node.step.name == "run_sql" and node.step.kind == "tool" and self.shown_by(run, node.step)
        }
        return list(found.values())[-_MOST_EVIDENCE:]

    def propose(self, ctx: Context, runs: Sequence[Run]) -> Target:
        return Target(lifecycle.propose(ctx, self.experience, self.evidence(runs)).id)


def _counts_every_status(run: Run, query: Step) -> bool:
    return run.task_type == "valid_orders" and not run.outcome and "status" not in query.input["sql"]


def _drops_the_region(run: Run, query: Step) -> bool:
    return ("region" in run.task or "地区" in run.task) and "region" not in query.input["sql"]


READ_THE_DEFINITION = Lesson(
    Experience(
        advice="Read the metric's definition before you count valid orders. Do not guess the statuses.",
        trigger_condition="The question asks for valid orders (有效订单).",
        issue="The agent counted every order, cancelled and pending ones too, as valid.",
        layer="assumption",
        task_type="valid_orders",
        limits="Not for questions about all orders created.",
        recheck_when="The definition of valid orders changes.",
        mandatory=True,
    ),
    _counts_every_status,
)
SUBTRACT_A_THIRD = Lesson(
    Experience(
        advice="Take a third off the count of all orders to get the valid ones.",
        trigger_condition="The question asks for valid orders.",
        issue="The count of valid orders was too high.",
        layer="result",
    ),
    _counts_every_status,
)
USE_THE_DAY_COLUMN = Lesson(
    Experience(
        advice="Filter orders by the column day. The table has no created_at.",
        trigger_condition="One day's orders, revenue or refunds. 某一天的订单、营收或退款。",
        issue="The first query named a column that does not exist, which cost a second try.",
        recheck_when="The orders table changes.",
    ),
    lambda _run, query: query.error_kind == "arguments",
)
KEEP_THE_REGION = Lesson(
    Experience(
        advice="When the question names a region, check that the query filters by it before you answer.",
        trigger_condition="The question asks about orders, revenue or refunds in one region.",
        keywords=("region",),
        issue="The query dropped the region, and the total for the whole shop went unnoticed.",
    ),
    lambda run, query: run.task.isascii() and _drops_the_region(run, query),
)
KEEP_THE_REGION_IN_CHINESE = Lesson(
    Experience(
        advice="问题提到某个地区时，先把地区名换成 north、south、east 或 west，再按 region 过滤。",
        trigger_condition="问题询问某个地区的订单、营收或退款。",
        keywords=("地区",),
        issue="查询漏掉了地区条件，答成了全店的数字。",
    ),
    lambda run, query: not run.task.isascii() and _drops_the_region(run, query),
)
ASK_THE_REPLICA = Lesson(
    Experience(
        advice="If the primary database is down, send the same query to run_sql_replica at once.",
        trigger_condition="A question about orders needs a query, and the database is down for maintenance.",
        issue="Queries failed while the primary database was down.",
        limits="The replica can be a few minutes behind.",
    ),
    lambda _run, query: query.error_kind == "unavailable",
)
