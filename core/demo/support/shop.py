"""A made-up shop: its orders, its tools, its customers, and what each of them should get."""

import random
import re
from dataclasses import dataclass
from typing import Any, Literal

Wish = Literal["return", "address", "tracking"]
Call = tuple[str, dict[str, Any]]

RETURN_DAYS = 30
TOOLS = {
    "get_order(order)": "An order's status, amounts and carrier.",
    "refund(order, amount)": "Pay back a returned order.",
    "update_address(order, address)": "Set the address on an order's record.",
    "redirect_parcel(order, address)": "Ask the carrier to deliver somewhere else.",
    "track_parcel(order)": "The carrier's latest scan.",
}
_ITEMS = {
    "kettle": "水壶",
    "desk lamp": "台灯",
    "rain jacket": "雨衣",
    "backpack": "背包",
    "yoga mat": "瑜伽垫",
}
_STREETS = {"4 Mill Lane": "青松路4号", "18 Quay Street": "滨江路18号", "7 Orchard Row": "果园巷7号"}
_OPENINGS: dict[Wish, list[tuple[str, str]]] = {
    "return": [
        ("I'd like to return the {item} from order {order}.", "订单{order}里的{item}我想退货。"),
        (
            "The {item} in order {order} isn't for me. Can I get my money back?",
            "订单{order}的{item}不合适，能退款吗？",
        ),
    ],
    "address": [
        (
            "I've moved. Can order {order}, the {item}, go to another address?",
            "我搬家了，订单{order}的{item}能改地址吗？",
        ),
        ("I typed the wrong address for the {item}, order {order}.", "订单{order}的{item}，收货地址填错了。"),
    ],
    "tracking": [("Where is my {item}? The order is {order}.", "订单{order}的{item}到哪儿了？")],
}


@dataclass(frozen=True)
class Order:
    """An order and its customer's wish, which all follow from its number."""

    number: int
    wish: Wish
    chinese: bool
    turns: list[str]
    address: str
    record: dict[str, Any]

    @classmethod
    def numbered(cls, number: int) -> "Order":
        chance = random.Random(number)
        wish: Wish = chance.choices(list(_OPENINGS), [5, 3, 2])[0]
        chinese = chance.random() < 0.2
        item, street = (chance.choice(list(names.items()))[chinese] for names in (_ITEMS, _STREETS))
        price, fee = chance.randrange(15, 90), chance.choice([0, 0, 0, 6])
        record = {"item": item, "items_total": price, "shipping_fee": fee, "total": price + fee}
        if wish == "return":
            days = chance.choice([chance.randint(2, 14), chance.randint(2, 14), chance.randint(10, 40)])
            record |= {"status": "delivered", "delivered_days_ago": days}
        else:
            shipped = wish == "tracking" or chance.random() < 0.35
            record |= {"status": "shipped" if shipped else "packing"}
            record |= {"carrier": chance.choice(["Postal", "Postal", "Swift"])} if shipped else {}
        second = {
            "return": ("Yes, that one.", "对，就是这个。"),
            "address": (f"Please send it to {street}.", f"请寄到{street}。"),
            "tracking": ("Yes, please check.", "好的，请查一下。"),
        }[wish][chinese]
        first = chance.choice(_OPENINGS[wish])[chinese].format(item=item, order=number)
        return cls(number, wish, chinese, [first, second], street, record)

    @classmethod
    def named_in(cls, text: str) -> "Order":
        return cls.numbered(int(re.findall(r"\d+", text)[0]))

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """A tool's result. It raises `ConnectionError` if the tool is broken."""
        if tool == "track_parcel" and self.record["carrier"] == "Swift":
            raise ConnectionError("410 Gone: Swift has retired version 1 of its tracking API")
        label = {"parcel_label": "already printed"} if self.record["status"] == "shipped" else {}
        return {
            "get_order": self.record,
            "refund": {"refunded": arguments.get("amount")},
            "update_address": {"record_updated": True} | label,
            "redirect_parcel": {"redirected": bool(label)},
            "track_parcel": {"last_scan": "local depot"},
        }[tool]

    def grievance(self, worked: list[Call]) -> str | None:
        """Why these calls, which all worked, leave the customer badly served, as the shop's records say."""
        calls, record = dict(worked), self.record
        if self.wish == "tracking":
            return None if "track_parcel" in calls else "The customer was not told where the parcel is."
        if self.wish == "address":
            needed = "redirect_parcel" if record["status"] == "shipped" else "update_address"
            return None if needed in calls else "The parcel was delivered to the old address."
        due = record["items_total"] if record["delivered_days_ago"] <= RETURN_DAYS else 0
        paid = calls.get("refund", {}).get("amount", 0)
        if paid == due:
            return None
        return (
            f"Finance: ${due} was due and ${paid} was paid."
            if paid
            else f"Returns are open for {RETURN_DAYS} days."
        )
