"""From the experiences that pass the filters to those that are handed over."""

from collections.abc import Collection
from dataclasses import dataclass, field

from core.base.errors import UnavailableError
from core.guidance.deadline import Deadline
from core.guidance.matching import Entry, too_distant
from core.guidance.ranking import fit
from core.guidance.served import Served
from core.guidance.situation import Situation
from core.proposals.experiences import Experience

_HEADING = "Approved advice from earlier runs. Follow each where its condition holds."
# Weights and the size budget can lift an experience from beyond the first k.
_SPARE, _LEAST_SPARE = 20, 5


@dataclass(frozen=True)
class Ranked:
    """An entry in the ranking for one task.

    `similarity` is None for a mandatory experience, and for one that is `kept`: there only because an earlier
    turn matched it. `left_out` says why it is not served.
    """

    entry: Entry
    similarity: float | None = None
    left_out: str | None = None
    withheld: bool = False
    kept: bool = False


@dataclass(frozen=True)
class Selection:
    ranked: list[Ranked] = field(default_factory=list)
    warning: str | None = None

    @property
    def given(self) -> list[Entry]:
        return [one.entry for one in self.ranked if not one.left_out]

    @property
    def withheld(self) -> list[Entry]:
        return [one.entry for one in self.ranked if one.withheld]

    @property
    def matched(self) -> list[Entry]:
        """What this task retrieved by itself, whether it is given or withheld."""
        return [one.entry for one in self.ranked if not one.kept and (one.withheld or not one.left_out)]

    @property
    def kept(self) -> list[Entry]:
        return [one.entry for one in self.ranked if one.kept and not one.left_out]

    @property
    def text(self) -> str:
        given = [entry for entry in self.given if not entry.edit]
        return _HEADING + "".join(map(_paragraph, given)) if given else ""


def select(situation: Situation, deadline: Deadline) -> Selection:
    """Rank the version's experiences for the task, and apply its limits.

    Mandatory experiences come first, and no limit removes them. What the task matches comes next, so that a
    long conversation has room for a new subject. What lasts from earlier turns gets the rest of the budget.
    """
    served, task, settings = situation.served, situation.task, situation.policy.settings
    if served is None:
        return Selection()
    rules = {entry.key: Ranked(entry) for entry in served.mandatory(task)}
    for entry in situation.lasting:
        if entry.experience.mandatory:
            rules.setdefault(entry.key, Ranked(entry, kept=True))
    ranked, warning = dict(rules), None
    try:
        scored = deadline.wait_for("Ranking the others", lambda: _closest(situation, served))
    except UnavailableError as error:
        also = " and those of earlier turns" if situation.lasting else ""
        scored, warning = [], f"Only mandatory experiences{also} are served. {error}"
    scored.sort(key=lambda pair: (-pair[1] * served.weights[pair[0].key] * fit(pair[0], task), pair[0].key))
    room = settings.size_budget - len(_HEADING) - sum(size_of(one.entry) for one in rules.values())
    places = settings.top_k
    for entry, value in scored:
        size, left_out = len(_paragraph(entry)), None
        if value < settings.similarity_threshold:
            left_out = too_distant(settings.similarity_threshold)
        elif not places:
            left_out = beyond_top(settings.top_k)
        elif size > room:
            left_out = over_budget(settings.size_budget)
        else:
            room, places = room - size, places - 1
        ranked[entry.key] = Ranked(entry, value, left_out)
    for entry in situation.lasting:
        if entry.key in ranked and not ranked[entry.key].left_out:
            continue
        size, left_out = len(_paragraph(entry)), None
        if size > room:
            left_out = over_budget(settings.size_budget)
        else:
            room -= size
        ranked.pop(entry.key, None)
        ranked[entry.key] = Ranked(entry, left_out=left_out, kept=True)
    return Selection([*ranked.values()], warning)


def _closest(situation: Situation, served: Served) -> list[tuple[Entry, float]]:
    """The entries nearest the task, each scored by the closest of its texts.

    One entry's examples can fill a search, which is then made wider.
    """
    task, settings = situation.task, situation.policy.settings
    if not task.task.strip():
        return []
    texts = served.texts(task)
    wanted, count = settings.top_k + _LEAST_SPARE, settings.top_k + _SPARE
    while True:
        nearest = situation.similarity.nearest(task.task, texts, count)
        found: dict[int, tuple[Entry, float]] = {}
        for key, value in nearest.items():
            for entry in served.having(key, task):
                found.setdefault(entry.key, (entry, value))
        if (
            len(found) >= wanted
            or len(nearest) < count
            or min(nearest.values()) < settings.similarity_threshold
        ):
            return list(found.values())
        count = count * wanted // max(len(found), 1) + wanted


def why_left_out(situation: Situation, selection: Selection, keys: Collection[int]) -> dict[int, str]:
    """Why each of these revisions of the version was not given, if it was not."""
    settings, ranked = situation.policy.settings, {one.entry.key: one.left_out for one in selection.ranked}
    # What was not ranked is no closer than the last that was.
    last = min((one.similarity for one in selection.ranked if one.similarity is not None), default=0)
    reasons = {
        entry.key: ranked[entry.key]
        if entry.key in ranked
        else entry.unfit_for(situation.task, last, settings.similarity_threshold)
        or beyond_top(settings.top_k)
        for entry in (situation.served.entries if situation.served and keys else ())
        if entry.key in keys
    }
    unserved = situation.served.unserved if situation.served else {}
    return {key: why for key, why in (reasons | unserved).items() if why and key in keys}


def beyond_top(top_k: int) -> str:
    return f"Only the closest {top_k} are served."


def over_budget(size_budget: int) -> str:
    return f"It does not fit in what is left of the size budget of {size_budget:,} characters."


def size_of(entry: Entry) -> int:
    """The characters that it takes of the size budget."""
    return entry.edit.growth if entry.edit else len(_paragraph(entry))


def _paragraph(entry: Entry) -> str:
    experience = entry.experience
    label = "Skill" if entry.skill else "Rule" if experience.mandatory else "Advice"
    return paragraph(experience, label)


def paragraph(experience: Experience, label: str) -> str:
    limits = f"\nLimits: {experience.limits}" if experience.limits else ""
    return f"\n\nCondition: {experience.trigger_condition}\n{label}: {experience.advice}{limits}"
