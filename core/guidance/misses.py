"""Why an experience did not prevent a failure: from the log where it says, else by ranking the task again."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlmodel import col, select

from core.base.errors import InvalidError
from core.base.workspace import Access, Context
from core.guidance import selection
from core.guidance.deadline import Deadline
from core.guidance.matching import Entry, Task
from core.guidance.served import Served, approved_entries, served_by, texts_of
from core.guidance.situation import Situation, situation_of
from core.proposals.experiences import MOST_EXAMPLES
from core.proposals.model import Revision
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import get_proposal, load_revisions
from core.runs.bodies import get_row, get_run
from db.tables.guidance import GuidanceRow

Cause = Literal["delivered", "withheld", "out of scope", "ranked too low", "not served", "not asked"]

_RELATED = 5
# How far below the threshold an experience is still worth asking about.
_MARGIN = 0.1
_DELIVERED = "The agent was given it. Either it did not follow the advice, or the advice is not enough."
_KEPT = f"It was kept from an earlier turn. {_DELIVERED}"
_CROWDED_OUT = "An earlier turn had it, but this turn's own advice left it no room in the size budget."
_WITHHELD = "It was retrieved, and withheld at random so that its effect can be measured."
_NOT_ASKED = "The run names no guidance call. Ask for guidance, and put each reply's id in guidance_ids."
_LOST = (
    "It would be given for this task now. The call described the task differently, came too early for the "
    "embedder, or lost the place to something that has since been retired."
)


@dataclass(frozen=True)
class Miss:
    id: str
    kind: str
    revision: int
    title: str
    untested: bool
    cause: Cause
    why: str
    similarity: float | None


@dataclass(frozen=True)
class _Replay:
    """One of the run's calls, ranked again by the version that answered it."""

    situation: Situation
    ranked: dict[str, selection.Ranked]

    def has_a_place_for(self, entry: Entry) -> bool:
        """Whether only the budget could have kept out an entry that an earlier turn matched."""
        served, task = self.situation.served, self.situation.task
        return bool(served and served.holding(entry.key) and entry.lasts_for(task, task.features or {}))

    def cause(self, entry: Entry, similarity: float) -> tuple[int, Cause, str]:
        """How far the entry got in this call, and why it was not given.

        Of a run's calls, the one where it got furthest says the most.
        """
        served, task, settings = self.situation.served, self.situation.task, self.situation.policy.settings
        if served is None:
            return 0, "not served", "No version was live."
        if entry.key not in served.weights:
            return 0, "not served", f"The run's version, {served.version.label}, does not hold it."
        if why_not := served.unserved.get(entry.key):
            return 0, "not served", why_not
        if entry.skill and (tools := entry.skill.tools_beyond(served.version.policy.tools)):
            return 0, "not served", f"The run's version does not allow its tool {tools[0]}."
        if entry.out_of_scope(task) or not entry.triggered_by(task):
            return 1, "out of scope", entry.unfit_for(task, 1, 0) or ""
        if far := entry.unfit_for(task, similarity, settings.similarity_threshold):
            return 2, "ranked too low", far
        why = (
            self.ranked[entry.id].left_out
            if entry.id in self.ranked
            else selection.beyond_top(settings.top_k)
        )
        return (3, "ranked too low", why) if why else (4, "not served", _LOST)


def explain_misses(access: Access, run_id: str, proposal_id: str | None = None) -> list[Miss]:
    """Why each experience did not prevent this run's failure.

    It covers the one named, or else those that the run retrieved and the approved ones nearest its task.
    """
    with access.read() as ctx:
        base, calls = _asked(ctx, run_id)
        situations = [
            _as_it_was(ctx, base, *call) for call in {(one.version_key, one.stage) for one in calls}
        ]
        given = {key for call in calls for key in call.given}
        retrieved = given.union(*(call.withheld for call in calls))
        kept = {key for key in given if all(key in call.kept for call in calls if key in call.given)}
        lasting = {key for call in calls for key in call.lasting}
        if proposal_id:
            keys = [_meant(ctx, proposal_id, retrieved, [one.served for one in situations]).key]
        approved = approved_entries(ctx)
    if not proposal_id:
        met = retrieved | lasting
        keys = [
            *sorted(retrieved),
            *sorted(met - retrieved),
            *_related(base, [*approved.values()], met, situations),
        ]
    with access.read() as ctx:
        revisions = load_revisions(ctx, keys)
    replays = [
        _Replay(one, {ranked.entry.id: ranked for ranked in selection.select(one, Deadline(access)).ranked})
        for one in situations
    ]
    misses: dict[str, Miss] = {}
    for revision in (revisions[key] for key in keys):
        entry = Entry.of(revision)
        [similarity] = base.similarity.best_of([*entry.texts.values()], [base.task.task])
        cause: Cause
        if revision.key in kept:
            cause, why = "delivered", _KEPT
        elif revision.key in retrieved:
            cause, why = ("delivered", _DELIVERED) if revision.key in given else ("withheld", _WITHHELD)
        elif revision.status != "approved":
            cause, why = "not served", f"It is {revision.status.replace('candidate', 'a candidate')}."
        elif not replays:
            cause, why = "not asked", _NOT_ASKED
        elif revision.key in lasting and any(replay.has_a_place_for(entry) for replay in replays):
            cause, why = "ranked too low", _CROWDED_OUT
        else:
            _, cause, why = max(replay.cause(entry, similarity) for replay in replays)
        miss = Miss(
            revision.id,
            revision.kind,
            revision.number,
            revision.title,
            revision.untested,
            cause,
            why,
            similarity,
        )
        misses.setdefault(revision.id, miss)
    return list(misses.values())


def _asked(ctx: Context, run_id: str) -> tuple[Situation, list[GuidanceRow]]:
    row, run = get_row(ctx, run_id), get_run(ctx, run_id)
    if run.origin == "trial":
        raise InvalidError(f"Run {run_id} is part of a trial, whose page shows what each side was given.")
    task = Task(
        task=run.task, task_type=row.task_type, tenant=row.tenant, user=row.user, features=row.features
    )
    query = select(GuidanceRow).where(
        GuidanceRow.project_key == ctx.project_key, col(GuidanceRow.id).in_(run.guidance_ids or ())
    )
    return situation_of(ctx, task), list(ctx.session.exec(query))


def _as_it_was(ctx: Context, base: Situation, version_key: int | None, stage: str | None) -> Situation:
    task = base.task.model_copy(update={"stage": stage})
    return replace(base, task=task, served=served_by(ctx, version_key) if version_key else None)


def _meant(ctx: Context, proposal_id: str, retrieved: set[int], served: list[Served | None]) -> Revision:
    """The revision that the run retrieved, else the one that its version held, else today's."""
    proposal = get_proposal(ctx, proposal_id)
    if proposal.current.kind not in SERVED_KINDS:
        raise InvalidError(f"A {proposal.current.kind} is never part of guidance.")
    held = {key for version in served if version for key in version.weights}
    found = (one for keys in (retrieved, held) for one in proposal.revisions if one.key in keys)
    return next(found, (proposal.standing or [proposal.current])[-1])


def _related(
    base: Situation, approved: list[Entry], retrieved: set[int], situations: list[Situation]
) -> list[int]:
    others = [entry for entry in approved if entry.key not in retrieved]
    nearest = base.similarity.nearest(base.task.task, texts_of(others), _RELATED * (MOST_EXAMPLES + 1))
    floor = base.policy.settings.similarity_threshold - _MARGIN
    held = {key for one in situations if one.served for key in one.served.weights}
    near = [(value, entry.key) for entry in others if (value := entry.similarity(nearest) or 0) >= floor]
    # Of two revisions of one experience, the first listed is explained, so that must be the run's own.
    return sorted((key for _, key in sorted(near, reverse=True)[:_RELATED]), key=lambda key: key not in held)
