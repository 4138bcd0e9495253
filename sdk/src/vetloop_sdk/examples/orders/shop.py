"""A generated shop: its orders and its metric definitions, in a read-only SQLite database."""

import random
import sqlite3
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

from vetloop_sdk.agent import ToolError

REGIONS = {"north": "华北", "south": "华南", "east": "华东", "west": "西部"}
STATUS_WEIGHTS = {"paid": 62, "pending": 14, "cancelled": 15, "refunded": 9}
MAX_ROWS = 1000
MAX_QUERY_S = 5.0
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


@dataclass(frozen=True)
class Order:
    id: int
    day: date
    region: str
    status: str
    amount_cents: int


@dataclass(frozen=True)
class Metric:
    """A metric of the shop.

    It counts the orders with one of `statuses`, or with `money`, adds up their amounts.
    """

    name: str
    statuses: tuple[str, ...]
    money: bool = False
    version: int = 1

    @property
    def definition(self) -> str:
        measure = "The sum of amount over" if self.money else "The number of"
        return f"{measure} orders whose status is {' or '.join(map(repr, self.statuses))}."


METRICS = (
    Metric("valid_orders", ("paid",), version=3),
    Metric("orders_created", tuple(STATUS_WEIGHTS)),
    Metric("revenue", ("paid",), money=True),
    Metric("refunds", ("refunded",)),
)


class Shop:
    def __init__(self, orders: Sequence[Order], metrics: Sequence[Metric] = METRICS) -> None:
        self.metrics = {metric.name: metric for metric in metrics}
        self.orders_by_day: dict[date, list[Order]] = {}
        for order in orders:
            self.orders_by_day.setdefault(order.day, []).append(order)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript(
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, day TEXT, region TEXT, status TEXT, amount REAL);"
            "CREATE INDEX orders_by_day ON orders (day);"
            "CREATE TABLE metric_definitions (name TEXT PRIMARY KEY, version INTEGER, definition TEXT);"
        )
        rows = [(o.id, o.day.isoformat(), o.region, o.status, o.amount_cents / 100) for o in orders]
        self._db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", rows)
        definitions = [(metric.name, metric.version, metric.definition) for metric in metrics]
        self._db.executemany("INSERT INTO metric_definitions VALUES (?, ?, ?)", definitions)
        self._db.commit()
        self._db.set_authorizer(
            lambda kind, *_: sqlite3.SQLITE_OK if kind in READING else sqlite3.SQLITE_DENY
        )

    @classmethod
    def generate(cls, seed: int = 0, *, first_day: date = date(2026, 9, 1), days: int = 60) -> Self:
        chance = random.Random(seed)
        orders: list[Order] = []
        for offset in range(days):
            day, count = first_day + timedelta(offset), chance.randint(25, 70)
            for status in chance.choices(list(STATUS_WEIGHTS), list(STATUS_WEIGHTS.values()), k=count):
                cents = round(chance.lognormvariate(8.3, 0.7))
                orders.append(Order(len(orders) + 1, day, chance.choice(list(REGIONS)), status, cents))
        return cls(orders)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[list[Any]]:
        with self._lock:
            deadline = time.monotonic() + MAX_QUERY_S
            self._db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            try:
                return [list(row) for row in self._db.execute(sql, parameters).fetchmany(MAX_ROWS)]
            except sqlite3.Error as error:
                if "authoriz" in str(error):
                    raise ToolError("permission", "The database is read-only") from error
                raise ToolError("arguments", str(error)) from error

    def definition(self, metric: str) -> dict[str, Any]:
        rows = self.query("SELECT version, definition FROM metric_definitions WHERE name = ?", [metric])
        if not rows:
            raise ToolError("arguments", f"No metric {metric!r}. There are: {', '.join(self.metrics)}")
        return {"metric": metric, "version": rows[0][0], "definition": rows[0][1]}
