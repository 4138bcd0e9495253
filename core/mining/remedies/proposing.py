"""Handing the causes that are due to each source of proposals, and storing what comes back."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from sqlmodel import col, select

from core.base.errors import InvalidError
from core.base.workspace import Access, Context
from core.llm.failures import ModelError
from core.mining import findings
from core.mining.findings import MinedAdvice
from core.mining.grouping import FEWEST_RUNS
from core.mining.groups import CAUSE, COUNTS, Group, awaits_reflection, get_group, list_groups
from core.mining.holding_out import is_for_confirming, is_for_drafting, place_of
from core.mining.post_mortems.briefing import grounds
from core.mining.remedies.sources import Cause, Failure, ProposalSource, Remedy
from core.mining.screening import screen
from core.mining.settings import Mining
from core.proposals.model import IN_PLAY
from core.runs.bodies import load_runs
from core.runs.erasing import erased_among
from core.runs.post_mortems import post_mortems_of
from db.bulk import chunks
from db.tables.mining import GroupRunRow
from db.tables.runs import RunRow

_MOST_CAUSES = 12
_TOKENS_FOR_A_CAUSE, _TOKENS_FOR_A_FAILURE = 4000, 400


def propose_remedies(
    access: Access, sources: Sequence[ProposalSource], go_on: Callable[[], bool], *, read: bool
) -> tuple[list[MinedAdvice], list[ModelError]]:
    """Draft for the causes that are due, the largest first. `read` says that a model reads the failures."""
    with access.read() as ctx:
        tokens, by_tenant = Mining.load(ctx).record_tokens, defaultdict(list)
        for group in list_groups(ctx):
            if awaits_reflection(group) and (group.signature == CAUSE or not read):
                by_tenant[group.tenant].append(group.key)
    at_once = min(max(tokens // _TOKENS_FOR_A_CAUSE, 1), _MOST_CAUSES)
    found, errors = list[MinedAdvice](), list[ModelError]()
    waiting = set[str | None]()
    for tenant, keys in ((name, keys) for name, own in by_tenant.items() for keys in chunks(own, at_once)):
        if not go_on() or (read and any(error.stops_batch for error in errors)):
            break
        if tenant in waiting:  # Rarer causes would take the room of the commoner ones.
            continue
        with access.read() as ctx:
            groups = [get_group(ctx, key) for key in keys]
            # Each cause shows failures in proportion to its size, as many in all as the question holds.
            share = tokens / _TOKENS_FOR_A_FAILURE / max(sum(one.runs for one in groups), 1)
            drafted = (_cause(ctx, one, max(int(share * one.runs), FEWEST_RUNS)) for one in groups)
            causes = [cause for cause in drafted if cause]
        remedies, failure = list[Remedy](), None
        for source in sources if causes else ():
            try:
                remedies += source(access, causes)
            except ModelError as error:
                errors.append(failure := error)
                waiting |= {tenant} if read else set()
        found += _store(access, keys, causes, remedies, failure)
    return found, errors


def _cause(ctx: Context, group: Group, most: int) -> Cause | None:
    """None if it has only grown while its remedy waits for a decision, which a new text would set back."""
    own = (one.current for one in findings.remedies_of(ctx, group.key))
    remedy = next((one for one in own if one.status in IN_PLAY), None)
    if remedy and remedy.status == "candidate" and group.reflected_runs:
        return None
    query = select(RunRow).join(GroupRunRow, col(GroupRunRow.run_key) == RunRow.key)
    query = query.where(GroupRunRow.group_key == group.key, COUNTS)
    rows = sorted(ctx.session.exec(query.where(RunRow.whole())), key=lambda row: (place_of(row), row.id))
    read = post_mortems_of(ctx, (row.key for row in rows))
    rows = [row for row in rows if row.key not in read or read[row.key].fault != "check"]
    # Several runs of one task teach no more than one does.
    tasks = list({place_of(row): row for row in rows}.values())
    chosen = [row for row in tasks if is_for_drafting(row)][:most]
    if len(chosen) < FEWEST_RUNS:
        spare = [row for row in tasks if not is_for_confirming(row)]
        chosen = (spare if len(spare) >= FEWEST_RUNS else tasks if len(tasks) > 1 else rows)[:FEWEST_RUNS]
    runs = load_runs(ctx, [row.key for row in chosen])
    failures = [
        Failure(runs[row.key], read.get(row.key), "\n".join(grounds(ctx, runs[row.key]))) for row in chosen
    ]
    task_type = rows[0].task_type if len({row.task_type for row in rows}) == 1 else None
    cause = Cause(
        group.key, group.title, group.tenant, group.runs, failures, _reviewed(group), remedy, task_type
    )
    return cause if failures else None


def _reviewed(group: Group) -> str:
    return "" if group.cause_status == "suggested" else group.cause


def _store(
    access: Access, keys: list[int], causes: list[Cause], remedies: list[Remedy], failure: ModelError | None
) -> list[MinedAdvice]:
    if any(getattr(one.content, "tenant", None) != one.cause.tenant for one in remedies):
        raise InvalidError("A source of proposals returned a remedy for another tenant than its cause's.")
    reviewed = {cause.id: cause.reviewed for cause in causes}
    with findings.weighing(access, remedies, screen) as (ctx, weighed):
        # Meanwhile a customer was forgotten, another pass drafted these, or a reviewer corrected one.
        if erased_among(ctx, (str(one.run.id) for cause in causes for one in cause.failures)):
            return []
        found = []
        for group in (get_group(ctx, key) for key in keys):
            if awaits_reflection(group) and reviewed.get(group.key, _reviewed(group)) == _reviewed(group):
                own = [one for one in weighed if one.remedy.cause.id == group.key]
                found += findings.carry_out(ctx, group, own)
                group.error = str(failure or "")
                group.reflected_runs = group.reflected_runs if failure else group.runs
        return found
