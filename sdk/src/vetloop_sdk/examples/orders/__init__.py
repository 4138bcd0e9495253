"""The order-statistics agent: answers questions about a generated shop with read-only SQL.

Start at `agent`.
"""

from vetloop_sdk.examples.orders.agent import INSTRUCTIONS, order_agent, order_tools
from vetloop_sdk.examples.orders.shop import METRICS, Metric, Order, Shop
from vetloop_sdk.examples.orders.simulated import Faults, SimulatedClock, SimulatedModel, simulated_agent
from vetloop_sdk.examples.orders.tasks import Question, generate_questions, question

__all__ = [
    "INSTRUCTIONS",
    "METRICS",
    "Faults",
    "Metric",
    "Order",
    "Question",
    "Shop",
    "SimulatedClock",
    "SimulatedModel",
    "generate_questions",
    "order_agent",
    "order_tools",
    "question",
    "simulated_agent",
]
