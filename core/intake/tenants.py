"""Keeping what a tenant's key sends inside that tenant."""

from collections.abc import Iterable, Iterator

from sqlmodel import col, select

from core.base.errors import ForbiddenError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.attribution import given_in_trials
from core.runs.bodies import find_rows
from core.runs.formats.run_fields import settled
from core.runs.model import Run, Score, Step
from core.runs.records import Record, Rejected, Trace
from core.runs.store import Arrival
from core.runs.trial_traces import attempt_of
from db.bulk import chunks
from db.tables.runs import RunRow

_NO_TRIALS = "a key that is only for one tenant cannot store a run of a trial"


def restrict_to_tenant(ctx: Context, records: Iterable[Record | Rejected]) -> Iterator[Record | Rejected]:
    """Give each record the key's tenant, and refuse those that name or would change another's data."""
    sent: list[tuple[str, Run | Trace | Score]] = []
    for record in records:
        if isinstance(record, Rejected):
            yield record
            continue
        try:
            sent.append((record.where, _stamped(ctx, record)))
        except ForbiddenError as error:
            yield Rejected(record.where, str(error))

    in_trials = given_in_trials(ctx, {name for _, item in sent for name in _guidance_ids(item)})
    stored = find_rows(ctx, (_run_id(item) for _, item in sent))
    own = {row.id for row in stored.values() if row.tenant == ctx.rights.tenant}
    tenants = _tenants_of(ctx, {name for _, item in sent for name in _conversations(item)})
    taken = {name for name, tenant in tenants if tenant != ctx.rights.tenant}
    begun = {name for name, _ in tenants}
    # Runs first, so that a score finds a run that came with it.
    for where, item in sorted(sent, key=lambda pair: isinstance(pair[1], Score)):
        run_id = _run_id(item)
        if attempt_of(run_id) is not None or not in_trials.isdisjoint(_guidance_ids(item)):
            yield Rejected(where, _NO_TRIALS)
        elif isinstance(item, Score) and item.conversation_id:
            if item.conversation_id in taken or item.conversation_id not in begun:
                why = f"this key's tenant has no conversation {item.conversation_id}"
                yield Rejected(where, f"{why}; send a turn before its score")
            else:
                yield Record(where, item)
        elif isinstance(item, Score) and run_id not in own:
            yield Rejected(where, f"this key's tenant has no run {run_id}; send the run before its score")
        elif run_id in stored and run_id not in own:
            yield Rejected(where, f"the id {run_id} is not free for this key's tenant")
        elif not taken.isdisjoint(_conversations(item)):
            yield Rejected(where, "its conversation's id is not free for this key's tenant")
        else:
            own.add(run_id)
            begun |= _conversations(item)
            yield Record(where, item)


def _stamped(ctx: Context, record: Record) -> Run | Trace | Score:
    item = record.item
    if isinstance(item, Trace):
        return Trace(item.id, [_stamped_span(ctx, step) for step in item.steps])
    if isinstance(item, Score):
        # A chosen id could be the one that the judge's score of that run is going to need.
        return item.model_copy(update={"id": item.id and digest([ctx.rights.tenant, item.id])})
    _refuse_trial(item.origin)
    run = item.model_copy(update={"tenant": ctx.rights.own_tenant(item.tenant)})
    return run if run.id else run.model_copy(update={"id": Arrival.of(record.where, run, None).id})


def _stamped_span(ctx: Context, step: Step) -> Step:
    said = step.run_fields or {}
    _refuse_trial(said.get("origin"))
    tenant = ctx.rights.own_tenant(said.get("tenant"))
    return step.model_copy(update={"run_fields": said | {"tenant": tenant}})


def _refuse_trial(origin: object) -> None:
    """A trial's runs are in no audit or figure, so the origin would hide a tenant's run from review."""
    if origin == "trial":
        raise ForbiddenError(_NO_TRIALS)


def _run_id(item: Run | Trace | Score) -> str:
    return item.run_id if isinstance(item, Score) else str(item.id)


def _guidance_ids(item: Run | Trace | Score) -> list[str]:
    if isinstance(item, Trace):
        return [name for step in item.steps for name in (step.run_fields or {}).get("guidance_ids", ())]
    return (item.guidance_ids or []) if isinstance(item, Run) else []


def _conversations(item: Run | Trace | Score) -> set[str]:
    if isinstance(item, Trace):
        return {
            name for step in item.steps if (name := settled(step.run_fields or {}).get("conversation_id"))
        }
    return {item.conversation_id} if item.conversation_id else set()


def _tenants_of(ctx: Context, names: set[str]) -> list[tuple[str | None, str | None]]:
    """Each of these conversations with every tenant that has a run in it."""
    query = select(RunRow.conversation_id, RunRow.tenant).where(RunRow.project_key == ctx.project_key)
    return [
        pair
        for some in chunks(names)
        for pair in ctx.session.exec(query.where(col(RunRow.conversation_id).in_(some)).distinct())
    ]
