"""Whether two experiences repeat or contradict each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from typing import Any, Literal

from sqlalchemy import Select
from sqlmodel import col

from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining.library.language import (
    differ_in_particulars,
    opposed,
    swaps_a_value,
    swaps_an_opposite,
    words,
)
from core.mining.library.relations import relation_of
from core.proposals.experiences import Experience
from core.proposals.model import Revision
from core.proposals.store import fetch, select_revisions
from db.tables.proposals import ProposalRow, RevisionRow

Relation = Literal["duplicate", "contradiction"]

SAME_ADVICE = 0.8
_SAME_WORDS = 0.97
_SAME_SUBJECT = 0.6
_LIKE_TRIGGER, _SAME_TRIGGER = 0.55, 0.85
_MOST_REVISIONS = 10_000
# Only those that share the most words are embedded, which keeps a large library quick.
_SHORTLIST = 20
_NARROWING = ("task_type", "user", "stage")


@dataclass(frozen=True)
class Known:
    revision: Revision
    experience: Experience

    @cached_property
    def words(self) -> set[str]:
        return _words_of(self.experience)


@dataclass(frozen=True)
class Match:
    known: Known
    relation: Relation
    why: str
    certain: bool = False  # It rests on more than likeness, so it may be acted on unasked.


def known_experiences(ctx: Context) -> list[Known]:
    """Each experience's current revision, and edits of it that were turned down. The newest first."""
    current = col(RevisionRow.number) >= ProposalRow.current
    query = select_revisions(ctx).where(col(ProposalRow.kind) == Experience.kind, current)
    return newest_experiences(ctx, query)


def newest_experiences(ctx: Context, query: Select[Any]) -> list[Known]:
    revisions = fetch(ctx, query.order_by(col(RevisionRow.key).desc()).limit(_MOST_REVISIONS))
    return [Known(revision, Experience.model_validate(revision.content)) for revision in revisions]


def matches(similarity: Similarity, experience: Experience, library: Sequence[Known]) -> Iterator[Match]:
    """The known experiences that this one repeats or contradicts.

    Never across tenants. It embeds, and may ask a model, so call it outside a write.
    """
    own = _words_of(experience)
    reachable = (
        one for one in library if not own.isdisjoint(one.words) and scopes_meet(experience, one.experience)
    )
    near = nlargest(_SHORTLIST, reachable, key=lambda one: len(own & one.words) / len(own | one.words))
    advices = similarity.between(experience.advice, [one.experience.advice for one in near])
    triggers = similarity.between(
        experience.trigger_condition, [one.experience.trigger_condition for one in near]
    )
    for known, advice, trigger in zip(near, advices, triggers, strict=True):
        ours, theirs = experience.advice, known.experience.advice
        if says_the_same(ours, theirs, advice):
            if trigger >= _LIKE_TRIGGER or advice >= _SAME_WORDS:
                yield from _told_apart(similarity.access, experience, known)
        elif advice >= _SAME_SUBJECT and trigger >= _LIKE_TRIGGER and opposed(ours, theirs):
            yield Match(known, "contradiction", "For like tasks, one rules out what the other asks for.")
        elif advice >= SAME_ADVICE and trigger >= _LIKE_TRIGGER and swaps_an_opposite(ours, theirs):
            yield Match(known, "contradiction", "For like tasks, they say much the same with opposite words.")
        elif swaps_a_value(ours, theirs) and _same_tasks(similarity, experience, known.experience, trigger):
            yield Match(known, "contradiction", "For the same tasks, they name different values.")


def says_the_same(first: str, second: str, closeness: float, least: float = SAME_ADVICE) -> bool:
    """Whether two texts read alike, and their words show no conflict. They may still mean the opposite."""
    return closeness >= least and not any(
        conflict(first, second) for conflict in (opposed, differ_in_particulars, swaps_an_opposite)
    )


def _told_apart(access: Access, experience: Experience, known: Known) -> Iterator[Match]:
    relation = relation_of(access, experience, known.experience)
    if relation is None:
        yield Match(known, "duplicate", "They are worded alike. Check that they ask for the same.")
    elif relation == "duplicate":
        yield Match(known, relation, "They give the same advice.", certain=True)
    elif relation == "contradiction":
        yield Match(
            known, relation, "They are worded alike, but a model found that they conflict.", certain=True
        )


def same_scope(first: Experience, second: Experience) -> bool:
    return all(getattr(first, name) == getattr(second, name) for name in ("tenant", "features", *_NARROWING))


def _same_tasks(similarity: Similarity, first: Experience, second: Experience, triggers: float) -> bool:
    """Whether two experiences are for the same tasks.

    Examples tell neighbouring kinds of task apart, where two short triggers read the same.
    """
    if not (first.examples and second.examples):
        return triggers >= _SAME_TRIGGER
    fewer, more = sorted([list(first.examples), list(second.examples)], key=len)
    return 2 * sum(value >= _SAME_TRIGGER for value in similarity.best_of(more, fewer)) > len(fewer)


def scopes_meet(first: Experience, second: Experience) -> bool:
    """Whether they share a tenant, and some task of it is in the scope of both."""
    limits = [(getattr(first, name), getattr(second, name)) for name in _NARROWING]
    limits += [(value, second.features.get(name)) for name, value in first.features.items()]
    return first.tenant == second.tenant and all(None in pair or pair[0] == pair[1] for pair in limits)


def _words_of(experience: Experience) -> set[str]:
    return words(f"{experience.trigger_condition} {experience.advice}")
