"""How well the default embedder tells related tasks from unrelated ones, at each threshold.

The pairs in data/retrieval_pairs.jsonl were written by a language model. Each task is related to the
experience on its line, and unrelated to the other experiences of its language.
"""

import json
from pathlib import Path

import numpy as np

from core.guidance.matching import matched_text
from core.llm.embedding_local import embed_by_default
from core.llm.embedding_ngrams import Vectors
from core.proposals.experiences import Experience

PAIRS = Path(__file__).parent / "data" / "retrieval_pairs.jsonl"


def similarities(language: str) -> tuple[Vectors, Vectors]:
    """The similarities of the related pairs, and those of the unrelated ones."""
    lines = [
        line for line in map(json.loads, PAIRS.read_bytes().splitlines()) if line["language"] == language
    ]
    experiences = [
        Experience(advice=line["advice"], trigger_condition=line["trigger_condition"])
        for line in lines
        if "advice" in line
    ]
    tasks = embed_by_default([task for line in lines for task in line["tasks"]])
    values = tasks @ embed_by_default([*map(matched_text, experiences)]).T
    owners = np.array([place for place, line in enumerate(lines) for _ in line["tasks"]])
    related = owners[:, None] == np.arange(len(experiences))
    return values[related], values[~related]


def main() -> None:
    for language in ("English", "Chinese"):
        related, unrelated = similarities(language)
        for threshold in (0.25, 0.3, 0.35, 0.4):
            found, wrong = (f"{(side >= threshold).sum()} of {len(side)}" for side in (related, unrelated))
            print(f"{language} at {threshold:.2f}: {found} related pairs pass, and {wrong} unrelated")


if __name__ == "__main__":
    main()
