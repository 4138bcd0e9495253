"""Routing the final tickets with no language model: by the labels of the learning tickets that are nearest.

python -m benchmarks.learning.baselines TICKETS.csv [--seed S]
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.learning.split import Split, Ticket, mislabelled, read_split
from core.llm.embedding_local import embed_by_default
from core.llm.embedding_ngrams import Vectors
from core.stats.intervals import wilson_ends


def nearest_ticket(known: Vectors, queues: Sequence[str], asked: Vectors) -> list[str]:
    """For each asked ticket, the queue of the closest known one. The vectors have unit length."""
    return [queues[place] for place in (asked @ known.T).argmax(axis=1)]


def nearest_centroid(known: Vectors, queues: Sequence[str], asked: Vectors) -> list[str]:
    """For each asked ticket, the queue whose mean direction is closest."""
    names = sorted(set(queues))
    centroids = np.array([known[np.array(queues) == name].mean(axis=0) for name in names])
    return nearest_ticket(_unit(centroids), names, asked)


def baselines(split: Split, seed: int) -> Iterator[dict[str, Any]]:
    """Each rule's share of the final set, with right feedback and with that of the noisy arms."""
    known, asked = _embedded(split.learn), _embedded(split.final)
    feedbacks = {"right": split.learn, "a fifth wrong": mislabelled(split.learn, split.queues, seed)}
    for feedback, tickets in feedbacks.items():
        for rule in (nearest_ticket, nearest_centroid):
            routed = rule(known, [one.queue for one in tickets], asked)
            right = float(
                np.mean([queue == one.queue for queue, one in zip(routed, split.final, strict=True)])
            )
            interval = [round(float(end), 3) for end in wilson_ends(right, len(routed))]
            yield {"arm": rule.__name__, "feedback": feedback, "right": round(right, 3), "interval": interval}


def _embedded(tickets: Sequence[Ticket]) -> Vectors:
    return _unit(embed_by_default([one.text for one in tickets]))


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tickets", type=Path, help="a table with the columns text and category")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for result in baselines(read_split(options.tickets, options.seed), options.seed):
        print(json.dumps(result))


if __name__ == "__main__":
    main()
