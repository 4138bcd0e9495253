"""GeoQuery's questions, and the corrections that users would give."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Rows = list[list[Any]]

LEARNT_FROM = 200
WRONG_SHARE = 0.2
# A few families hold most of the questions, and choosing on all of those would cost much and tell little.
CHOSEN_ON_PER_FAMILY = 2


@dataclass(frozen=True)
class Question:
    """A question and its right rows. The data's own SQL is never read."""

    id: str
    family: str
    text: str
    rows: Rows


@dataclass(frozen=True)
class Split:
    learn: list[Question]
    trial: list[Question]
    final: list[Question]


def read_split(folder: Path, seed: int = 0) -> Split:
    parts: dict[str, list[Question]] = {"learn": [], "trial": [], "final": []}
    for line in (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines():
        one = json.loads(line)
        parts[one["part"]].append(Question(one["id"], one["family"], one["question"], as_set(one["rows"])))
    trial = first_of_each_family(parts["trial"], CHOSEN_ON_PER_FAMILY)
    learn = random.Random(seed).sample(parts["learn"], min(LEARNT_FROM, len(parts["learn"])))
    return Split(learn, trial, parts["final"])


def first_of_each_family(questions: list[Question], most: int) -> list[Question]:
    families = defaultdict(list)
    for question in questions:
        families[question.family].append(question)
    return [question for own in families.values() for question in own[:most]]


def as_set(rows: Any) -> Rows:
    """The rows once each and in order, so that equal answers compare equal."""
    distinct = {json.dumps(row): row for row in ([*map(_plain, row)] for row in rows)}
    return [distinct[key] for key in sorted(distinct)]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 4)
    return value.hex() if isinstance(value, bytes) else value


def corrections(failed: list[Question], *, noisy: bool, seed: int = 0) -> dict[str, Rows]:
    """The rows that each failed question is corrected with. If `noisy`, a fifth get another question's."""
    given = {one.id: one.rows for one in failed}
    chance = random.Random(seed)
    for one in chance.sample(failed, round(WRONG_SHARE * len(failed))) if noisy else ():
        given[one.id] = chance.choice([other.rows for other in failed if other.rows != one.rows])
    return given
