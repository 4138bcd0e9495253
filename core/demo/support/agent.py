"""A scripted support agent. It has three bad habits, and drops each once its instructions address it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from core.demo.support.shop import TOOLS, Call, Order
from vetloop_sdk import Task
from vetloop_sdk.examples.orders import SimulatedClock
from vetloop_sdk.recording import Backend, Run

PROMPT = """You help the customers of a small online shop.
Look the order up, and confirm what the customer wants before you act.
Returns are accepted within 14 days of delivery.
Answer briefly, in the customer's language."""

_WINDOW = re.compile(r"(\d+)[ -]days?")
_REPLIES = {
    "return": (
        "I see the {item} in order {order}. Is that the one to return?",
        "查到订单{order}里的{item}了，是要退这个吗？",
    ),
    "address": ("I found order {order}. What is the new address?", "查到订单{order}了，新地址是什么？"),
    "tracking": (
        "Order {order} has shipped. Shall I ask the carrier?",
        "订单{order}已发货，需要我向快递查询吗？",
    ),
    "refunded": ("Done. I have refunded ${amount}.", "已为您退款{amount}美元。"),
    "declined": ("Sorry, returns close {days} days after delivery.", "抱歉，签收{days}天后不能退货。"),
    "moved": ("Done. It will go to {address}.", "已改好，会寄到{address}。"),
    "found": ("It is at your local depot.", "包裹已到当地网点。"),
    "lost": ("Sorry, I cannot reach the carrier just now.", "抱歉，暂时查不到物流信息。"),
}


def take_turn(
    backend: Backend, clock: SimulatedClock, task: Task, earlier: Sequence[str], run_id: str | None = None
) -> str | None:
    """Answer the customer's latest message, and return the grievance if that leaves one."""
    order, worked = Order.named_in([*earlier, task.text][0]), list[Call]()
    with Run(backend, task, id=run_id, clock=clock) as run:
        told = run.guidance().system_prompt()
        messages = [{"role": "system", "content": told}, {"role": "user", "content": task.text}]
        with run.llm("scripted", messages) as thinking:
            thinking.attributes["gen_ai.tool.definitions"] = TOOLS
            clock.sleep(1.2)

        def call(tool: str, **arguments: Any) -> bool:
            with suppress(ConnectionError), run.tool(tool, {"order": order.number} | arguments) as step:
                clock.sleep(0.3)
                step.output = order.call(tool, arguments)
                worked.append((tool, arguments))
            return not step.error

        facts: dict[str, Any] = {
            "item": order.record["item"],
            "order": order.number,
            "address": order.address,
        }
        if not earlier:
            reply: str = order.wish
            call("get_order")
        elif order.wish == "tracking":
            reply = "found" if call("track_parcel") else "lost"
        elif order.wish == "address":
            redirects = order.record["status"] == "shipped" and "redirect_parcel" in told
            call("redirect_parcel" if redirects else "update_address", address=order.address)
            reply = "moved"
        else:
            facts["days"] = int(_WINDOW.findall(told)[0])
            facts["amount"] = order.record["items_total" if "items_total" in told else "total"]
            allowed = order.record["delivered_days_ago"] <= facts["days"]
            reply = "refunded" if allowed and call("refund", amount=facts["amount"]) else "declined"
        run.output = _REPLIES[reply][order.chinese].format(**facts)
        grievance = order.grievance(worked) if earlier else None
        run.outcome = not grievance if earlier else None
    return grievance
