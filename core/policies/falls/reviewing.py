"""Opening the falls that the runs show, and closing those that were undone or have recovered."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from core.base.history import last_decision
from core.base.rights import OWN_NAME
from core.base.workspace import Access, Context
from core.policies import versions
from core.policies.falls import store
from core.policies.falls.after_release import changes_reverted, falls_between, with_runs
from core.policies.falls.course import Course
from core.policies.falls.evidence import Scores, metric_of
from core.policies.falls.store import Ending, Fall, Found
from core.policies.falls.sustained import find_sustained
from core.policies.samples import choose_metric
from db.columns import now

Change = Callable[[Context], None]


def review_falls(access: Access) -> None:
    """Bring the project's falls up to date, in Vetloop's own name. The runs are read outside the write.

    The scores of a judge that is not trusted never raise one.
    """
    own = access.workspace.access(access.project, OWN_NAME)
    with own.read() as ctx:
        decided, changes = last_decision(ctx), [*_Review(ctx).changes()]
    if changes:
        with own.write() as ctx:
            # Otherwise a person or another process acted first, and the next review starts from that.
            if last_decision(ctx) == decided:
                for change in changes:
                    change(ctx)


class _Review:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._listed = ctx, versions.listing(ctx)
        self._lineage, self._scores = store.lineage(self._listed), cache(partial(Scores, ctx))

    def changes(self) -> Iterator[Change]:
        falls = []
        for fall in store.all_falls(self._ctx):
            if fall.ending is None:
                course = self._course(fall)
                if ended := self._ending(course):
                    fall = _ended(fall, ended[0], course)
                    yield partial(store.close, fall=fall, ending=ended[0], reason=ended[1])
                elif (words := (course.headline, course.detail)) != (fall.headline, fall.detail):
                    yield partial(store.reword, fall=fall, headline=words[0], detail=words[1])
            if not store.is_rolled_back(fall, self._listed):
                falls.append(fall)
        for course in map(self._course, self._new_falls(falls)):
            yield partial(store.raise_fall, found=course.fall, headline=course.headline, detail=course.detail)

    def _course(self, fall: Found) -> Course:
        return Course(fall, self._scores(metric_of(self._ctx, fall)), self._lineage)

    def _ending(self, course: Course) -> tuple[Ending, str] | None:
        fall = course.fall
        if store.is_rolled_back(fall, self._listed):
            return "undone", f"The agent no longer gets {fall.version}, or any version that is built on it."
        if course.is_withdrawn:
            return "withdrawn", "With today's scores and exclusions, the difference has gone."
        if course.has_recovered:
            return "recovered", course.latest_in_words
        if not fall.basis.outlasted_changes and changes_reverted(self._ctx, fall):
            return "undone", f"All that {fall.version} changed has been reverted or retired."
        return None

    def _new_falls(self, falls: Sequence[Fall]) -> list[Found]:
        """The falls beyond the known ones. Each is measured against the level that the one before left."""
        known = [fall for fall in falls if fall.ending != "withdrawn"]
        found = [*self._after_releases(known)]
        # A sustained fall is undone only by a rollback, so its version has been made live again.
        levels = [one.basis.level_from for one in known if one.basis.after or one.ending != "undone"]
        level_from = max([*levels, *(one.basis.level_from for one in found)], default=None)
        sustained = find_sustained(self._scores(choose_metric(self._ctx, [])), level_from)
        spans = [one.basis for one in known if not one.basis.after and one.ending in (None, "dismissed")]
        if sustained is None or any(sustained.since < one.until for one in spans):
            return found
        return found if self._ending(self._course(sustained)) else [*found, sustained]

    def _after_releases(self, known: Sequence[Fall]) -> Iterator[Found]:
        ctx, lineage = self._ctx, self._lineage
        settled = [fall for fall in known if fall.ending != "undone"]
        places = (lineage.index(one.version) for one in settled if one.basis.after and one.version in lineage)
        labels = with_runs(ctx, lineage[max(places, default=0) :])
        if len(labels) < 2:
            return
        sustained = [fall for fall in settled if not fall.basis.after]
        level_from = max((fall.basis.level_from for fall in sustained), default=None)
        metric = choose_metric(ctx, [*labels[-2:]])
        scores = self._scores(metric if metric.series else choose_metric(ctx, [*labels]))
        for found in falls_between(scores, labels, level_from):
            # A sustained fall that began with this version already stands for the same runs.
            if any(one.version == found.version and one.since <= found.since for one in sustained):
                continue
            course = self._course(found)
            if (ended := self._ending(course)) is None:
                yield found
            elif ended[0] == "undone" and course.is_low_since(self._reverted_at(found, known)):
                yield replace(found, basis=found.basis.model_copy(update={"outlasted_changes": True}))

    def _reverted_at(self, found: Found, known: Sequence[Fall]) -> datetime:
        """When the fall was closed as undone, or else the latest time at which that can have been."""
        closed = (one.changed_at for one in known if one.version == found.version and one.ending == "undone")
        return next(closed, next(one.since for one in self._listed if one.label == self._lineage[-1]))


def _ended(fall: Fall, ending: Ending, course: Course) -> Fall:
    level_from = course.latest[0].started_at if ending == "recovered" else fall.basis.level_from
    basis = fall.basis.model_copy(update={"level_from": level_from})
    return replace(fall, ending=ending, basis=basis, changed_at=now())
