"""Which tickets are learned from, which are tried on, and which are kept for the final measurement."""

import csv
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from vetloop_sdk import Task

QUEUES = 15
# For each queue.
TO_LEARN, TO_TRY, FINAL = 10, 6, 10
WRONG_FEEDBACK = 0.2


@dataclass(frozen=True)
class Ticket:
    id: str
    text: str
    queue: str

    @property
    def task(self) -> Task:
        return Task(self.text, self.id, "routing")


@dataclass(frozen=True)
class Split:
    queues: list[str]
    learn: list[Ticket]
    trial: list[Ticket]
    final: list[Ticket]


def read_split(table: Path, seed: int) -> Split:
    """Random queues of a table with the columns `text` and `category`. No text is used twice."""
    with table.open(encoding="utf-8", newline="") as lines:
        rows = enumerate(csv.DictReader(lines))
        tickets = [Ticket(f"ticket-{n}", row["text"].strip(), row["category"]) for n, row in rows]
    by_queue = defaultdict(list)
    for ticket in {ticket.text.casefold(): ticket for ticket in tickets}.values():
        by_queue[ticket.queue].append(ticket)
    chance = random.Random(seed)
    split = Split(sorted(chance.sample(sorted(by_queue), QUEUES)), [], [], [])
    for queue in split.queues:
        drawn = chance.sample(by_queue[queue], TO_LEARN + TO_TRY + FINAL)
        split.learn.extend(drawn[:TO_LEARN])
        split.trial.extend(drawn[TO_LEARN:-FINAL])
        split.final.extend(drawn[-FINAL:])
    for part in (split.learn, split.trial, split.final):
        chance.shuffle(part)
    return split


def mislabelled(tickets: list[Ticket], queues: list[str], seed: int) -> list[Ticket]:
    """The tickets, a fifth of them with another queue, drawn at random."""
    chance = random.Random(seed)
    wrong = set(chance.sample(tickets, round(len(tickets) * WRONG_FEEDBACK)))
    return [
        Ticket(one.id, one.text, chance.choice([q for q in queues if q != one.queue]))
        if one in wrong
        else one
        for one in tickets
    ]
