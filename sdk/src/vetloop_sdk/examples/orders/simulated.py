"""A scripted model, a clock and tool faults, to run the order agent with no endpoint and no waiting.

The script reads only the prompt, as a real model would. Its tokens, prices and durations are made up.
"""

import json
import random
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from vetloop_sdk import Backend, Clock
from vetloop_sdk.agent import Agent, FunctionTool, Prompt, Reply, Tool, ToolError
from vetloop_sdk.examples.orders.agent import order_agent, order_tools
from vetloop_sdk.examples.orders.shop import REGIONS, Shop

READ, QUERY = "read the definition", "query the orders"
KEYWORDS = {"valid_orders": "valid|有效", "revenue": "revenue|营收", "refunds": "refund|退款"}
ASSUMED_STATUSES = {"revenue": ["'paid'"], "refunds": ["'refunded'"]}
TOLD_TO_READ = re.compile(
    r"\b(read|check|consult|look up|call|use)\b[^.\n]*definition|(读|查)[^。\n]*(定义|口径)", re.IGNORECASE
)
NEGATION = re.compile(r"\b(not|never|don't|skip|avoid)\W+(\w+\W+)?$|(不要|无需|不必|别).?$", re.IGNORECASE)
USD_PER_TOKEN = (0.4e-6, 1.6e-6)


class SimulatedClock:
    """A clock on which time passes only when something sleeps."""

    def __init__(self, start: datetime) -> None:
        self.set(start)

    def set(self, moment: datetime) -> None:
        self._now = moment.timestamp()

    def time(self) -> float:
        return self._now

    def sleep(self, seconds: float, /) -> None:
        self._now += seconds


@dataclass(frozen=True)
class Faults:
    """The chance of each fault on a call of run_sql. `empty` is a reply with no rows and no error."""

    transient: float = 0.06
    unavailable: float = 0.02
    empty: float = 0.01


@dataclass
class SimulatedModel:
    """A scripted model for the order agent.

    It counts every order as valid, unless its prompt or its plan says to read the definition. `bad_sql` is
    its chance of naming a wrong column, which fails and gets mended; `wrong_scope`, of dropping the region,
    which passes unseen; `stubborn`, of repeating a failed call when no note helps it.
    """

    clock: Clock
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    bad_sql: float = 0.08
    wrong_scope: float = 0.05
    stubborn: float = 0.5
    name: str = "simulated-analyst"

    def complete(self, prompt: Prompt, /) -> Reply:
        facts = json.loads(prompt.user)
        metric = next(
            (m for m, words in KEYWORDS.items() if re.search(words, facts["task"])), "orders_created"
        )
        if prompt.purpose == "plan":
            reply = self._plan(facts, careful=metric == "valid_orders" and _told_to_read(prompt.system))
        elif prompt.purpose == "reflect":
            reply = {
                "cause": "An aggregate always has a row. Ask the replica.",
                "stages": facts.get("plan", []),
            }
        else:
            reply = {"options": self._decide(facts, metric, prompt.system)}
        text = json.dumps(reply, ensure_ascii=False)
        read, written = (len(prompt.system) + len(prompt.user)) // 4, len(text) // 4
        self.clock.sleep((0.3 + written / 110) * self.chance.lognormvariate(0, 0.25))
        return Reply(text, read, written, read * USD_PER_TOKEN[0] + written * USD_PER_TOKEN[1], "stop")

    def _score(self, around: float) -> float:
        return round(around + self.chance.uniform(-0.05, 0.05), 2)

    def _plan(self, facts: dict[str, Any], *, careful: bool) -> dict[str, Any]:
        if "history" in facts:
            return {"plans": [{"stages": [QUERY], "score": self._score(0.7)}]}
        direct = {"stages": [QUERY], "score": self._score(0.4 if careful else 0.78)}
        return {"plans": [direct, {"stages": [READ, QUERY], "score": self._score(0.9 if careful else 0.6)}]}

    def _option(self, tool: str, score: float, reason: str, ends_stage: bool = True, **arguments: str) -> Any:
        calls = [{"tool": tool, "arguments": arguments}]
        return {"reason": reason, "calls": calls, "ends_stage": ends_stage, "score": self._score(score)}

    def _decide(self, facts: dict[str, Any], metric: str, system: str) -> list[Any]:
        history = facts.get("history", [])
        queries = [seen for seen in history if seen["tool"].startswith("run_sql")]
        if queries and (queries[-1].get("result") or facts["stage"] == "answer"):
            figure = (queries[-1].get("result") or [[0]])[0][0] or 0
            return [self._option("answer", 0.92, "The query gave the figure.", text=str(figure))]
        read = [seen for seen in history if seen["tool"] == "read_definition"]
        definition = read[-1].get("result", {}).get("definition") if read else None
        statuses = re.findall(r"'\w+'", definition) if definition else ASSUMED_STATUSES.get(metric, [])
        if queries:
            return [self._after_failure(facts, queries[-1], _sql(facts["task"], metric, statuses))]
        task = facts["task"]
        if self.chance.random() < self.wrong_scope:
            task = re.sub("|".join([*REGIONS, *REGIONS.values()]), "", task)
        sql = _sql(task, metric, statuses)
        if self.chance.random() < self.bad_sql:
            sql = sql.replace("day =", "created_at =")
        if read or "read_definition(" not in system:
            return [self._option("run_sql", 0.88, "Filter as the metric is defined.", sql=sql)]
        planned = "definition" in facts["stage"]
        if planned or (metric == "valid_orders" and _told_to_read(system)):
            return [
                self._option("read_definition", 0.9, "Learn which orders count.", planned, metric=metric),
                self._option("run_sql", 0.35, "Quicker, but guesses at the meaning.", sql=sql),
            ]
        return [
            self._option("run_sql", 0.76, "One query answers this.", sql=sql),
            self._option("read_definition", 0.58, "The term may have a set meaning.", False, metric=metric),
        ]

    def _after_failure(self, facts: dict[str, Any], last: dict[str, Any], sql: str) -> Any:
        if "no such column" in last.get("error", ""):
            return self._option("run_sql", 0.85, "The column is called day.", sql=sql)
        if "notes" not in facts and self.chance.random() < self.stubborn:
            return self._option(last["tool"], 0.6, "Try again.", **last["arguments"])
        return self._option("run_sql_replica", 0.8, "The replica has the same data.", **last["arguments"])


def _told_to_read(system: str) -> bool:
    return any(
        not NEGATION.search(line[: found.start()])
        for line in system.splitlines()
        if not line.startswith("read_definition(")
        and any(word in line for word in ("efinition", "定义", "口径"))
        and (found := TOLD_TO_READ.search(line))
    )


def _sql(task: str, metric: str, statuses: list[str]) -> str:
    conditions = [f"day = '{day}'" for day in re.findall(r"\d{4}-\d\d-\d\d", task)]
    conditions += [
        f"region = '{name}'" for name, chinese in REGIONS.items() if name in task or chinese in task
    ]
    conditions += [f"status IN ({', '.join(statuses)})"] if statuses else []
    measure = "round(sum(amount), 2)" if metric == "revenue" else "count(*)"
    return f"SELECT {measure} FROM orders" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")


def with_faults(tool: Tool, faults: Faults, clock: Clock, chance: random.Random) -> Tool:
    """The tool, with simulated delays and faults. Every tool takes a little time. Only run_sql fails."""

    def call(arguments: Any) -> Any:
        clock.sleep(0.08 * chance.lognormvariate(0, 0.5))
        draw = chance.random() if tool.contract.name == "run_sql" else 1.0
        if draw < faults.transient:
            raise ToolError("transient", "database is locked")
        if draw < faults.transient + faults.unavailable:
            raise ToolError("unavailable", "the primary database is down for maintenance")
        return [] if draw < faults.transient + faults.unavailable + faults.empty else tool(arguments)

    return FunctionTool(tool.contract, call)


def simulated_agent(
    shop: Shop, backend: Backend, clock: Clock, seed: int = 0, faults: Faults | None = None
) -> Agent:
    """The order agent with a scripted model and simulated tools.

    The same seed, run ids and order of tasks give the same runs.
    """
    tool_chance = random.Random(f"tools-{seed}")
    tools = [with_faults(tool, faults or Faults(), clock, tool_chance) for tool in order_tools(shop)]
    return replace(order_agent(SimulatedModel(clock, random.Random(seed)), backend, tools), clock=clock)
