"""Taking a set of remedies from stage to stage. Between two stages, the user's own agent runs a trial.

mining -> together -> revising -> revised -> each (once for every remedy) -> pruned -> confirming -> done
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from core.base import history
from core.base.errors import ConflictError, InvalidError, VetloopError
from core.base.workspace import Access, Context
from core.guidance.always import content_of
from core.guidance.arms import require_runner
from core.llm.failures import ModelError
from core.mining import findings
from core.mining.groups import NEEDING_WORK, list_groups
from core.mining.learning import learn
from core.mining.library.merging import joined_evidence
from core.mining.questions import can_ask
from core.mining.sets import pruning
from core.mining.sets.cases import build_cases
from core.mining.sets.model import (
    CHOOSING,
    CONFIRMING,
    ENDED,
    Member,
    Progress,
    SetPlan,
    Stage,
    set_row,
    under_way,
)
from core.mining.sets.revising import revise
from core.proposals import lifecycle
from core.proposals.store import get_proposal
from core.trials import casesets, opening
from core.trials.plans import Plan
from core.trials.store import get_trial
from db.tables.mining import RemedySetRow

_MOST_MEMBERS = 30
# Asking again would get the same answer, and a set can do without its revision.
_UNUSABLE = ("refusal", "cut off", "prompt cut", "two answers", "bad JSON", "wrong shape")
_FIXED_ONCE_TRIED = ("cases", "scoring", "match", "repeats")
_NONE_MATCHED = (
    "No failure gave its expected result with the remedies, so they stay candidates. If those results are "
    "not exact answers, try again with --contains, --check or --scoring judge."
)
_NO_SCORE = "No run was scored. Give --check, have the agent set each run's outcome, or use --scoring people."


def start(ctx: Context, plan: SetPlan) -> int:
    """Start a set, or take up the one that is under way, and return its number."""
    require_runner(ctx)
    if row := under_way(ctx):
        asked = plan.model_dump(mode="json")
        if row.stage != "mining" and any(asked[name] != row.plan[name] for name in _FIXED_ONCE_TRIED):
            raise ConflictError(
                f"Remedy set {row.key} is under way with other cases, scoring or repeats. Run it as before, "
                "or stop it under Failures, Remedies."
            )
        row.plan, row.progress = asked, row.progress | {"error": ""}
        return row.key
    if plan.cases:
        casesets.get_set(ctx, plan.cases)
    row = RemedySetRow(project_key=ctx.project_key, started_by=ctx.actor, stage="mining")
    row.plan = plan.model_dump(mode="json")
    ctx.session.add(row)
    ctx.session.flush()
    history.record(ctx, "remedies", str(row.key), "started", f"Started remedy set {row.key}")
    return row.key


def cancel(ctx: Context, key: int) -> None:
    """Stop a set. Its remedies stay candidates."""
    require_runner(ctx)
    if (state := _State.of(ctx, key)).stage in ENDED:
        raise ConflictError(f"Remedy set {key} has ended already.")
    if waits_for_trial(ctx, set_row(ctx, key)):
        opening.cancel(ctx, state.progress.trials[-1])
    state.end(ctx, f"{ctx.actor} stopped it.", "cancelled")


def waits_for_trial(ctx: Context, row: RemedySetRow) -> bool:
    trials = row.progress.get("trials")
    return bool(trials) and get_trial(ctx, row.progress["trials"][-1]).state == "open"


def advance(access: Access, key: int) -> None:
    """Go on until the set has ended or waits for a trial. An error is kept with the set, and raised."""
    try:
        while True:
            with access.read() as ctx:
                state = _State.of(ctx, key)
                if state.stage in ENDED or waits_for_trial(ctx, set_row(ctx, key)):
                    return
            {"mining": _begin, "revising": _revise}.get(state.stage, _after_trial)(access, state)
    except VetloopError as error:
        with access.write() as ctx:
            row = set_row(ctx, key)
            row.progress = row.progress | {"error": str(error)}
        raise


@dataclass
class _State:
    key: int
    stage: Stage
    plan: SetPlan
    progress: Progress

    @classmethod
    def of(cls, ctx: Context, key: int) -> Self:
        row: Any = set_row(ctx, key)
        return cls(key, row.stage, SetPlan.model_validate(row.plan), Progress.model_validate(row.progress))

    def is_stale(self, ctx: Context) -> bool:
        """Whether another process has moved it on, or a person has stopped it."""
        stored = self.of(ctx, self.key)
        return (stored.stage, stored.progress.trials) != (self.stage, self.progress.trials)

    def save(self, ctx: Context, stage: Stage) -> None:
        row = set_row(ctx, self.key)
        row.stage, row.progress = stage, self.progress.model_dump(mode="json") | {"error": ""}

    def end(self, ctx: Context, why: str, stage: Stage = "done") -> None:
        self.progress.ending = why
        self.save(ctx, stage)
        history.record(ctx, "remedies", str(self.key), "ended", f"Remedy set {self.key} ended. {why}".strip())

    def open(self, ctx: Context, stage: Stage, title: str, only: Collection[int] = (), **more: Any) -> None:
        """Open the stage's trial, of the remedies that are still kept."""
        own, confirms = self.progress, stage == "confirming"
        cases, version = (CONFIRMING, own.confirming) if confirms else (CHOOSING, own.choosing)
        asked = self.plan.model_dump() | more | {"cases": cases, "cases_version": version}
        asked |= {"revisions": [one.name for one in own.kept], "scoring": own.scoring}
        every = casesets.load_cases(ctx, casesets.get_set(ctx, cases, version).key)
        plan = Plan(**asked, title=f"Remedy set {self.key}: {title}")
        own.trials.append(opening.open_trial(ctx, plan, screening=None if confirms else only or every).id)
        self.save(ctx, stage)

    def drop_the_changed(self, ctx: Context) -> None:
        for one in self.progress.kept:
            if get_proposal(ctx, one.id).current.target != one.target:
                one.fate, one.why = "withdrawn", "Someone edited it or decided on it meanwhile."


def _begin(access: Access, state: _State) -> None:
    errors = learn(access).errors
    with access.read() as ctx:
        members = state.progress.members = _candidates(ctx)
    if errors and not members:
        raise errors[-1]
    cases = build_cases(access, members, state.plan) if members else None
    with access.write() as ctx:
        if state.is_stale(ctx):
            return None
        state.drop_the_changed(ctx)
        if not (cases and state.progress.kept):
            return state.end(ctx, "No cause has a remedy that waits to be tried.")
        if not cases.choosing:
            return state.end(ctx, "No run of these causes makes a case that can be scored.")
        state.progress.scoring = cases.scoring
        state.progress.choosing = casesets.save(ctx, CHOOSING, cases.choosing).version
        if cases.confirming:
            state.progress.confirming = casesets.save(ctx, CONFIRMING, cases.confirming).version
        return state.open(ctx, "together", "all together")


def _candidates(ctx: Context) -> list[Member]:
    """The remedies that wait for a decision, the commonest cause's first."""
    found: dict[str, Member] = {}
    for group in (one for one in list_groups(ctx) if one.state in NEEDING_WORK):
        for one in (proposal.current for proposal in findings.remedies_of(ctx, group.key)):
            if one.status == "candidate" and one.id not in found:
                found[one.id] = Member(
                    id=one.id, revision=one.number, first_revision=one.number, cause=group.key
                )
    return list(found.values())[:_MOST_MEMBERS]


def _revise(access: Access, state: _State) -> None:
    with access.read() as ctx:
        state.drop_the_changed(ctx)
        remedies = [get_proposal(ctx, one.id).current for one in state.progress.kept]
        has_model = can_ask(ctx)
    try:
        rewrites = {one.of.id: one for one in revise(access, state.progress.trials[-1], remedies * has_model)}
    except ModelError as error:
        if error.kind not in _UNUSABLE:
            raise
        rewrites = {}
    with access.write() as ctx:
        if state.is_stale(ctx):
            return
        state.drop_the_changed(ctx)
        for member in state.progress.kept:
            if new := rewrites.get(member.id):
                why = f"Revised from the cases of trial {state.progress.trials[-1]}"
                evidence = joined_evidence(ctx, new.of, new.evidence)
                member.revision = lifecycle.edit(ctx, member.target, new.content, evidence, why).number
                member.revised = True
        if any(one.revised for one in state.progress.kept):
            state.open(ctx, "revised", "all together, revised")
        else:
            _prune_next(ctx, state)


def _after_trial(access: Access, state: _State) -> None:
    with access.write() as ctx:
        if state.is_stale(ctx):
            return None
        own, trial = state.progress, get_trial(ctx, state.progress.trials[-1])
        if trial.state == "cancelled":
            return state.end(ctx, f"Its trial {trial.id} was cancelled.", "cancelled")
        if state.stage == "confirming":
            own.confirmation = trial.id
            return state.end(ctx, "")
        state.drop_the_changed(ctx)
        if state.stage == "together":
            if not pruning.values_in(ctx, trial.id):
                return state.end(ctx, _NO_SCORE)
            if not (trial.result and trial.result.reached):
                return state.end(ctx, trial.result.reason if trial.result else "")
            own.best = trial.id
            return state.save(ctx, "revising")
        if state.stage == "pruned":
            return _end_pruning(ctx, state, pruning.lead_over(ctx, trial.id, own.best) < 0)
        if state.stage == "revised":
            _keep_the_better(ctx, state)
        for member in (one for one in own.kept if one.trial == trial.id):
            member.fate, member.why = pruning.fate_in(ctx, trial.id, own.weights)
        return _prune_next(ctx, state)


def _keep_the_better(ctx: Context, state: _State) -> None:
    own = state.progress
    if pruning.lead_over(ctx, own.trials[-1], own.trials[-2]) > 0:
        own.best = own.trials[-1]
        return
    for member in (one for one in own.kept if one.revised):
        earlier = content_of(get_proposal(ctx, member.id).revisions[member.first_revision - 1])
        why = f"The revision did no better in trial {own.trials[-1]}"
        member.revision, member.revised = (
            lifecycle.edit(ctx, member.target, earlier, reason=why).number,
            False,
        )


def _prune_next(ctx: Context, state: _State) -> None:
    """Leave out one remedy at a time, the rarest cause's first, so that of two that overlap one stays."""
    own, best = state.progress, state.progress.best
    if own.scoring == "expected" and all(new <= old for old, new in pruning.values_in(ctx, best).values()):
        return state.end(ctx, _NONE_MATCHED)
    for member in [one for one in reversed(own.kept) if not one.trial]:
        if len(own.members) == 1:
            member.trial = best
            member.fate, member.why = pruning.fate_in(ctx, best, {})
        elif weights := pruning.cases_for(ctx, best, member.cause):
            alone = {"leave_out": member.id} if len(own.kept) > 1 else {}
            own.weights = weights
            state.open(ctx, "each", f"what {member.id} adds", weights, **alone)
            member.trial = own.trials[-1]
            return state.save(ctx, "each")
        else:
            member.fate, member.why = "idle", f"The set changed no case in trial {best}."
    if own.kept:
        return _try_pruned(ctx, state)
    return _end_pruning(ctx, state, pruning.fate_in(ctx, best, {})[0] == "kept")


def _try_pruned(ctx: Context, state: _State) -> None:
    """Each remedy was left out on a few cases only, so what remains is tried on them all."""
    if state.progress.left_out and state.progress.kept:
        return state.open(ctx, "pruned", "without those that were left out")
    return _end_pruning(ctx, state, did_worse=False)


def _end_pruning(ctx: Context, state: _State, did_worse: bool) -> None:
    own = state.progress
    if did_worse and own.left_out:
        for member in [one for one in own.left_out if one.fate == "idle"] or own.left_out:
            member.fate = "kept"
            member.why = "A few cases showed no gain from it, but on all of them the smaller set did worse."
        state.drop_the_changed(ctx)
        return _try_pruned(ctx, state)
    for member in own.left_out:
        if get_proposal(ctx, member.id).current.target == member.target:
            did = "harm" if member.fate == "harmful" else "no good"
            lifecycle.reject(ctx, member.target, f"It did {did}. {member.why}")
    if not own.kept:
        return state.end(ctx, "No remedy helped.")
    if own.confirming:
        with suppress(InvalidError):  # Every one of its cases has since become evidence.
            return state.open(ctx, "confirming", "confirmation on unseen cases")
    return state.end(ctx, "There are too few failures to keep some for confirming it.")
