"""A model counts only the steps that say something, and the page counts all of them."""

import re

from core.judging.transcript import numbered_steps
from core.runs.model import Run
from core.runs.tree import nodes

_MENTION = re.compile(
    r"\bsteps? \d{1,6}(?:(?:, | and | to |[-–])\d{1,6})*\b|第\d{1,6}步|步骤 ?\d{1,6}", re.IGNORECASE
)


def as_the_page_counts(run: Run, said: str) -> str:
    """A model's words about this run, with the numbers of the steps that it mentions."""
    places = {node.ref: place for place, node in enumerate(nodes(run), 1)}
    ours = {str(number): str(places[ref]) for number, ref in numbered_steps(run).items()}
    return _MENTION.sub(lambda found: re.sub(r"\d+", lambda one: ours.get(one[0], one[0]), found[0]), said)
