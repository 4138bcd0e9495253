"""Corrections that name a category, such as a queue, and which of them the other runs bear out."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from core.guidance.matching import folded
from core.llm.embedding_ngrams import Vectors
from core.mining.library.language import is_cjk
from core.mining.selection import MinedRun

UNLIKE = "Its task is unlike the others that were given this answer."
CONTRADICTED = "{}s with similar tasks have another right answer."
UNCHANGED = "Its correction is the answer that the agent gave."

_MOST_WORDS, _MOST_CHARACTERS, _MOST_CJK = 4, 60, 8
_SENTENCE_OR_VALUE = re.compile(r"[,;:{}\[\]]|\.\s|(?<![a-z_\d])\d")
_COMPLAINT = re.compile(
    r"\b(?:wrong|incorrect|no|not|nope|bad|useless|again|should|is|are|was|too|use|only|please|you|it)\b"
    r"|n['’]t\b|错|不|没|应该|重新|请|只"
)
# Chosen for the default embedder, on support tickets with simulated mistakes.
_LEAST_ALIKE = 0.4
_MARGIN = 0.1
_NEIGHBOURS = 2


def label(text: str) -> str:
    """The form in which short answers are compared. Empty for a sentence, a number or a date."""
    text = folded(text).strip(" \"'`“”.。!?")
    short = (
        len(text) <= (_MOST_CJK if is_cjk(text) else _MOST_CHARACTERS) and len(text.split()) <= _MOST_WORDS
    )
    return text if short and not _SENTENCE_OR_VALUE.search(text) else ""


def corrected_label(case: MinedRun, given_before: Collection[str]) -> str:
    """The label that a run's correction names, or an empty string.

    It counts only where the agent answers in such labels. "Wrong" is short too, and names nothing.
    A conversation has many answers, and its correction may be of any.
    """
    if (case.row.turns or 1) > 1:
        return ""
    named = label(case.correction)
    if named in given_before:
        return named
    return named if label(case.output) and not _COMPLAINT.search(named) else ""


def doubts(labels: Sequence[str], vectors: Vectors, unit: str = "run") -> list[str]:
    """For each task and its supposed answer, why the other tasks speak against it. Empty if they do not.

    An answer's support is the mean closeness of its two nearest tasks, so that one mistake cannot outvote.
    """
    closeness = vectors @ vectors.T
    np.fill_diagonal(closeness, -1)
    places = defaultdict(list)
    for place, name in enumerate(labels):
        places[name].append(place)
    rival = np.zeros(len(labels))
    own, nearest = np.zeros(len(labels)), np.zeros(len(labels))
    for members in places.values():
        best_first = -np.sort(-closeness[:, members], axis=1)
        nearest[members] = best_first[members, 0]
        own[members] = best_first[members, : max(min(_NEIGHBOURS, len(members) - 1), 1)].mean(axis=1)
        if len(members) >= _NEIGHBOURS:
            support = best_first[:, :_NEIGHBOURS].mean(axis=1)
            support[members] = 0
            rival = np.maximum(rival, support)
    contradicted = (rival >= _LEAST_ALIKE) & (rival > own + _MARGIN)
    return [
        CONTRADICTED.format(unit.title()) if against else UNLIKE if near < _LEAST_ALIKE else ""
        for against, near in zip(contradicted, nearest, strict=True)
    ]
