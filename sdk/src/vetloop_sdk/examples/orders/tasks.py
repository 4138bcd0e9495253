"""Questions about the shop. Their answers are computed in plain Python, apart from the SQL."""

import random
import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from vetloop_sdk import Task
from vetloop_sdk.examples.orders.shop import REGIONS, Shop

Language = Literal["en", "zh"]

SHARES = {"valid_orders": 0.35, "orders_created": 0.25, "revenue": 0.25, "refunds": 0.15}
CHINESE_SHARE = 0.25
WORDINGS: dict[str, dict[Language, tuple[str, ...]]] = {
    "valid_orders": {
        "en": (
            "How many valid orders did we have {scope}?",
            "Count the valid orders {scope}.",
            "I need the number of valid orders {scope} for the report.",
        ),
        "zh": ("{scope}有多少有效订单？", "请统计{scope}的有效订单数。"),
    },
    "orders_created": {
        "en": ("How many orders were created {scope}?", "Count all orders created {scope}, in any status."),
        "zh": ("{scope}一共创建了多少订单？", "请统计{scope}创建的全部订单。"),
    },
    "revenue": {
        "en": ("What was our revenue {scope}?", "Give me the total revenue {scope}."),
        "zh": ("{scope}的营收是多少？", "请算一下{scope}的总营收。"),
    },
    "refunds": {
        "en": ("How many orders placed {scope} were refunded?", "Count the refunded orders {scope}."),
        "zh": ("{scope}的订单有多少笔退款？", "请统计{scope}的退款订单数。"),
    },
}


@dataclass(frozen=True)
class Question:
    task: Task
    answer: float

    def grade(self, output: str) -> bool:
        """Whether the last number in the output, dates aside, is the answer."""
        numbers = re.findall(r"\d[\d,]*(?:\.\d+)?", re.sub(r"\d{4}-\d\d-\d\d", "", output))
        return bool(numbers) and abs(float(numbers[-1].replace(",", "")) - self.answer) < 0.005


def question(
    shop: Shop,
    task_type: str,
    day: date,
    region: str | None = None,
    language: Language = "en",
    wording: int = 0,
) -> Question:
    """A question about one day, with its answer. The same arguments always give the same task_id and text."""
    metric, wordings = shop.metrics[task_type], WORDINGS[task_type][language]
    wording %= len(wordings)
    if language == "zh":
        scope = f" {day} {REGIONS[region] + '地区' if region else ''}"
    else:
        scope = f"in the {region} region on {day}" if region else f"on {day}"
    amounts = [
        order.amount_cents
        for order in shop.orders_by_day.get(day, [])
        if order.status in metric.statuses and region in (None, order.region)
    ]
    task = Task(
        wordings[wording].format(scope=scope).strip(),
        task_id=f"{task_type}-{day}-{region or 'all'}-{language}{wording}",
        task_type=task_type,
        features={"language": language, "needs_tools": True},
    )
    return Question(task, sum(amounts) / 100 if metric.money else len(amounts))


def generate_questions(shop: Shop, count: int, seed: int = 0) -> list[Question]:
    """Random questions about the shop. They are drawn independently, so a task may come up twice."""
    chance, days = random.Random(seed), list(shop.orders_by_day)
    return [
        question(
            shop,
            chance.choices(list(SHARES), list(SHARES.values()))[0],
            chance.choice(days),
            chance.choice([None, None, *REGIONS]),
            "zh" if chance.random() < CHINESE_SHARE else "en",
            chance.randrange(6),
        )
        for _ in range(count)
    ]
