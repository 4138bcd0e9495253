"""What a task would be given, and why each near miss was left out. Nothing here is logged as a call."""

from dataclasses import dataclass

from core.base.errors import UnavailableError
from core.base.workspace import Access
from core.guidance.deadline import Deadline
from core.guidance.matching import Entry, Task
from core.guidance.selection import Ranked, Selection, beyond_top, select
from core.guidance.served import texts_of
from core.guidance.situation import Situation
from core.guidance.traits import typed_situation
from core.proposals.experiences import MOST_EXAMPLES
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Revision, Status

_UNSERVED_LOOKED_AT = 200
_NEAR_MISSES = 10
# How far below the threshold a miss is still near.
_MARGIN = 0.07
_NOT_SERVED: dict[Status, str] = {
    "candidate": "It waits for approval.",
    "approved": "It is approved, but this version does not hold it. Release it on the Versions page.",
    "suspended": "It is suspended until a recheck.",
    "retired": "It was retired.",
    "rejected": "It was rejected.",
}


@dataclass(frozen=True)
class Match:
    id: str
    revision: int
    title: str
    untested: bool
    similarity: float | None
    why_not: str | None
    kept: bool = False  # From an earlier turn of the conversation. It then has no similarity.


@dataclass(frozen=True)
class Explanation:
    version: str | None
    threshold: float
    served: list[Match]
    near_misses: list[Match]
    text: str
    warning: str | None


def explain(access: Access, task: Task) -> Explanation:
    unhurried = Deadline(access)
    situation, untyped = typed_situation(access, task, unhurried)
    with access.read() as ctx:
        recent = find_experiences(ctx, LibraryFilter(), limit=_UNSERVED_LOOKED_AT)
    selection = select(situation, unhurried)
    given = [one for one in selection.ranked if not one.left_out]
    crowded_out = [one for one in selection.ranked if one.kept and one.left_out]
    warning, misses = selection.warning or untyped, []
    try:
        misses = _near_misses(situation, selection, recent)
    except UnavailableError as error:
        warning = warning or str(error)
    return Explanation(
        situation.version,
        situation.policy.settings.similarity_threshold,
        [*map(_match, given)],
        [*map(_match, crowded_out + misses)],
        selection.text,
        warning,
    )


def _near_misses(situation: Situation, selection: Selection, recent: list[Revision]) -> list[Ranked]:
    task, settings, similarity = situation.task, situation.policy.settings, situation.similarity
    members = situation.served.entries if situation.served else []
    in_version = {entry.key for entry in members}
    unserved = {one.key: one for one in recent if one.key not in in_version}
    ranked = {one.entry.key for one in selection.ranked}
    others = [entry for entry in [*members, *map(Entry.of, unserved.values())] if entry.key not in ranked]
    nearest = similarity.nearest(task.task, texts_of(others), _NEAR_MISSES * (MOST_EXAMPLES + 1))
    misses = [one for one in selection.ranked if one.left_out and not one.kept]
    for entry in others:
        if (value := entry.similarity(nearest)) is not None:
            status = _NOT_SERVED[unserved[entry.key].status] if entry.key in unserved else None
            status = status or (situation.served.unserved.get(entry.key) if situation.served else None)
            why = " ".join(
                filter(None, [status, entry.unfit_for(task, value, settings.similarity_threshold)])
            )
            misses.append(Ranked(entry, value, why or beyond_top(settings.top_k)))
    misses.sort(key=lambda one: -(one.similarity or 0))
    floor = settings.similarity_threshold - _MARGIN
    return [one for one in misses[:_NEAR_MISSES] if (one.similarity or 0) >= floor]


def _match(one: Ranked) -> Match:
    return Match(
        one.entry.id,
        one.entry.number,
        (one.entry.skill or one.entry.experience).title,
        one.entry.untested,
        one.similarity,
        one.left_out,
        one.kept,
    )
