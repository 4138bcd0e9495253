"""Erasing one customer's content. It is an exception to "never overwritten".

- An erased run keeps its id, version, task id and type, tenant, times, cost, counts of steps and scores'
  values, and fingerprints of its task and conversation. A late score of it loses its reason.
- Runs that name no user are erased too if they were given the customer's guidance, or are in a conversation
  that only the customer asked guidance for.
- A call for guidance is the customer's if it named them, or if it named nobody and its conversation's id
  contains theirs. An id under six characters must match whole. The conversation's id becomes a fingerprint.
- The diagnosis, the judge's examples and jobs' errors are cleared of the runs, and so are post-mortems for
  which one was the similar success.
- Verdicts that were reached with erased cases stand, and an open trial goes on without them.
- Chroma keeps the vectors of erased examples, without their text, until it is rebuilt.
"""

from dataclasses import dataclass, field

from sqlmodel import col, select

from core.admin.forgetting_quotes import forget_examples, quoting, said_in
from core.admin.retention import scrub
from core.base import history
from core.base.errors import InvalidError, UnavailableError
from core.base.text import counted, digest
from core.base.workspace import Access, Context
from core.gate.trials import settle_all
from core.intake.erasing import (
    CUSTOMER,
    ERASED_LATE,
    FORGOT,
    calls_of,
    erase_remarks,
    runs_guided_by,
    unname_calls,
    unname_conversations,
)
from core.intake.folding import fold
from core.intake.imports.records import forget_imports
from core.judging.job import forget_runs
from core.mining.erasing import forget_groups
from core.monitoring.diagnosing import forget_diagnosis
from core.proposals import lifecycle
from core.proposals.model import Target
from core.proposals.store import fetch, select_revisions
from core.runs import exclusions
from core.runs.bodies import find_rows
from core.runs.earlier_readings import missed_runs_of
from core.runs.erasing import ERASED, erase_runs, runs_of_user, tenants_by_conversation
from core.runs.store import last_key
from core.trials.erasing import forget_cases
from db import fulltext
from db.bulk import chunks
from db.tables.base import HistoryRow
from db.tables.proposals import EvidenceRow, RevisionRow
from db.tables.runs import CursorRow, RunRow

_WHY = "Its customer was forgotten"
_RUNS_CHECKED = 1000
_FINISHED = "forgetting"


@dataclass(frozen=True)
class Forgotten:
    """What forgetting a customer erased, and the proposals that may still quote them.

    A proposal's text is what was approved, so it stays. A person decides whether to retire it.
    """

    runs: int
    proposals_to_check: list[str]
    # Set if no run names the customer, which more often means a wrong id or an unread one than no data.
    warning: str | None = None
    # The files that were still being imported. They may hold the customer's data, so they were dropped.
    imports_stopped: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        check = f" Check whether these proposals quote them: {', '.join(self.proposals_to_check)}."
        stopped = f" Stopped importing {', '.join(self.imports_stopped)}, which may hold their data."
        done = self.warning or f"Erased {counted(self.runs, 'run')}."
        return done + check * bool(self.proposals_to_check) + stopped * bool(self.imports_stopped)


def forget(access: Access, user: str) -> Forgotten:
    if not user.strip():
        raise InvalidError("Name the user to forget.")
    with access.read() as ctx:  # These may read many runs, so they come before the write lock.
        ctx.require("admin")
        missed = [*missed_runs_of(ctx, user)]
        warning = f"Warning: no run names this user, so none was erased. {why_none_found(ctx)}"
    with access.write() as ctx:
        ctx.require("admin")
        fold(ctx)
        stopped = forget_imports(ctx)
        calls = calls_of(ctx, user)
        rows = runs_of_user(ctx, user, [*missed, *runs_guided_by(ctx, calls)])
        rows += forget_cases(ctx, user, rows)
        run_ids = [row.id for row in rows]
        said, citing = said_in(ctx, rows), _citing(ctx, run_ids)
        forget_examples(ctx, said, citing)
        forget_groups(ctx, run_ids)
        forget_diagnosis(ctx)
        unname_calls(ctx, calls)
        unname_conversations(ctx, tenants_by_conversation(rows), rows)
        sent = sum(row.turns is None for row in rows)
        erase_runs(ctx, rows)
        fulltext.compact(ctx.session)  # Even with no run: the words of one that was taken back linger there.
        exclusions.forget_user(ctx, user, ERASED)
        forget_runs(ctx, run_ids)
        erase_remarks(ctx, user, run_ids)
        to_check = sorted(_withdraw_advice_for(ctx, user) | citing | quoting(ctx, said))
        cleared = f" Cleared their {counted(len(calls), 'call')} for guidance." * bool(calls)
        done = Forgotten(sent, to_check, None if rows else warning + cleared, stopped)
        settle_all(ctx)
        # A fingerprint, so that the row can be found from the user's id without holding it.
        detail = {"last_run_key": last_key(ctx)}
        history.record(ctx, CUSTOMER, digest(user), FORGOT, f"Forgot a customer. {done}", detail=detail)
    try:
        scrub(access.workspace)
    except UnavailableError as error:
        raise UnavailableError(f"{done} {error}") from error
    return done


def finish_forgetting(access: Access) -> None:
    """Do the rest for runs that were erased on arrival: clear what was derived from them, and the disk."""
    with access.read() as ctx:
        cursor = ctx.session.get(CursorRow, (ctx.project_key, _FINISHED))
        late = HistoryRow.subject == CUSTOMER, HistoryRow.action == ERASED_LATE
        query = select(HistoryRow).where(HistoryRow.project_key == ctx.project_key, *late)
        entries = ctx.session.exec(query.where(HistoryRow.key > (cursor.run_key if cursor else 0))).all()
    if not entries:
        return
    with access.write() as ctx:
        rows = [*find_rows(ctx, (name for entry in entries for name in entry.detail["runs"])).values()]
        erase_runs(ctx, repeats := forget_cases(ctx, ERASED, rows))
        fulltext.compact(ctx.session)
        forget_groups(ctx, run_ids := [row.id for row in (*rows, *repeats)])
        forget_diagnosis(ctx)
        forget_runs(ctx, run_ids)
        settle_all(ctx)
    scrub(access.workspace)
    with access.write() as ctx:
        last = max(entry.key for entry in entries)
        ctx.session.merge(CursorRow(project_key=ctx.project_key, purpose=_FINISHED, run_key=last))


def why_none_found(ctx: Context) -> str:
    """The likely cause that no run names a customer."""
    latest = select(RunRow.user).where(
        RunRow.project_key == ctx.project_key, RunRow.in_sight(), RunRow.sent(), ~col(RunRow.erased)
    )
    users = ctx.session.exec(latest.order_by(col(RunRow.started_at).desc()).limit(_RUNS_CHECKED)).all()
    unnamed = sum(user is None for user in users)
    return (
        f"{unnamed:,} of the latest {counted(len(users), 'run')} name no user at all, so this customer's"
        " data may still be stored. Have the agent set each run's user, or the span attribute user.id."
        if unnamed
        else "Check the id, which must match exactly, and the project."
    )


def _withdraw_advice_for(ctx: Context, user: str) -> set[str]:
    scoped = fetch(ctx, select_revisions(ctx).where(col(RevisionRow.content)["user"].as_string() == user))
    for revision in scoped:
        if revision.status == "candidate":
            lifecycle.reject(ctx, revision.target, _WHY)
    standing = {revision.id for revision in scoped if revision.status in ("approved", "suspended")}
    for proposal_id in sorted(standing):
        lifecycle.retire(ctx, Target(proposal_id), _WHY)
    return {revision.id for revision in scoped}


def _citing(ctx: Context, run_ids: list[str]) -> set[str]:
    return {
        revision.id
        for ids in chunks(run_ids)
        for cited in [select(EvidenceRow.revision_key).where(col(EvidenceRow.run_id).in_(ids))]
        for revision in fetch(ctx, select_revisions(ctx).where(col(RevisionRow.key).in_(cited)))
    }
