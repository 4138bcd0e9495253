"""The order agent's prompt and tools."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from vetloop_sdk import Backend
from vetloop_sdk.agent import Agent, Contract, FunctionTool, Limits, Model, Tool, empty_result
from vetloop_sdk.examples.orders.shop import Shop

INSTRUCTIONS = (
    "You answer questions about a shop's orders with SQLite. The table is "
    "orders(id, day 'YYYY-MM-DD', region north|south|east|west, status paid|pending|cancelled|refunded, "
    "amount). Revenue is the amount of paid orders. Answer with the number alone."
)


class Query(BaseModel):
    sql: str = Field(description="one SELECT statement")


class MetricName(BaseModel):
    metric: str = Field(description="valid_orders, orders_created, revenue or refunds")


RUN_SQL = Contract(
    "run_sql",
    Query,
    returns="rows, as lists",
    use_when="you need a figure from the orders",
    avoid_when="you want to change data",
    example={"sql": "SELECT count(*) FROM orders WHERE day = '2026-01-31'"},
    fallback="run_sql_replica",
)
RUN_SQL_REPLICA = replace(
    RUN_SQL, name="run_sql_replica", use_when="run_sql is down", avoid_when="run_sql works", fallback=None
)
READ_DEFINITION = Contract(
    "read_definition",
    MetricName,
    returns="how the business defines a metric",
    use_when="a term is unclear",
    avoid_when="you need the figure itself",
    example={"metric": "revenue"},
)


def order_tools(shop: Shop) -> list[Tool]:
    """The order agent's tools. The example has one database, which also stands in for the replica."""
    return [
        FunctionTool(RUN_SQL, lambda query: shop.query(query.sql)),
        FunctionTool(RUN_SQL_REPLICA, lambda query: shop.query(query.sql)),
        FunctionTool(READ_DEFINITION, lambda name: shop.definition(name.metric)),
    ]


def order_agent(model: Model, backend: Backend, tools: Sequence[Tool]) -> Agent:
    return Agent(model, backend, tools, INSTRUCTIONS, limits=Limits(max_steps=8), checks=[empty_result])
