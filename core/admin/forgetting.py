"""Erasing one customer's content. It is the one exception to "never overwritten"."""

from dataclasses import dataclass

from sqlmodel import col, func, select, update

from core.admin.forgetting_quotes import forget_examples, quoting, said_in
from core.admin.retention import scrub
from core.base import history
from core.base.errors import InvalidError, UnavailableError
from core.base.text import counted, digest
from core.base.workspace import Access, Context
from core.gate.trials import settle_all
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
from core.runs.units import joined_id
from core.scoring import lookup
from core.trials.erasing import forget_cases
from db.bulk import chunks
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow
from db.tables.guidance import GuidanceRow
from db.tables.proposals import EvidenceRow, RevisionRow
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

_WHY = "Its customer was forgotten"
_RUNS_CHECKED = 1000


@dataclass(frozen=True)
class Forgotten:
    """What forgetting a customer erased, and the proposals that may still quote them.

    A proposal's text is what was approved, so it stays. A person decides whether to retire it.
    """

    runs: int
    proposals_to_check: list[str]
    # Set if no run names the customer, which more often means a wrong id or an unread one than no data.
    warning: str | None = None

    def __str__(self) -> str:
        check = f" Check whether these proposals quote them: {', '.join(self.proposals_to_check)}."
        return (self.warning or f"Erased {counted(self.runs, 'run')}.") + check * bool(
            self.proposals_to_check
        )


def forget(access: Access, user: str) -> Forgotten:
    if not user.strip():
        raise InvalidError("Name the user to forget.")
    with access.read() as ctx:  # These may read many runs, so they come before the write lock.
        ctx.require("admin")
        missed = [*missed_runs_of(ctx, user)]
        warning = f"Warning: no run names this user, so none was erased. {why_none_found(ctx)}"
    with access.write() as ctx:
        ctx.require("admin")
        rows = runs_of_user(ctx, user, missed)
        rows += forget_cases(ctx, user, rows)
        run_ids = [row.id for row in rows]
        said, citing = said_in(ctx, rows), _citing(ctx, run_ids)
        forget_examples(ctx, said, citing)
        forget_groups(ctx, run_ids)
        forget_diagnosis(ctx)
        _unname_conversations(ctx, rows)
        sent = sum(row.turns is None for row in rows)
        erase_runs(ctx, rows)
        exclusions.forget_user(ctx, user, ERASED)
        forget_runs(ctx, run_ids)
        _erase_remarks(ctx, user, run_ids)
        to_check = sorted(_withdraw_advice_for(ctx, user) | citing | quoting(ctx, said))
        done = Forgotten(sent, to_check, None if rows else warning)
        settle_all(ctx)
        # A fingerprint, so that the row can be found from the user's id without holding it.
        history.record(ctx, "customer", digest(user), "forgot", f"Forgot a customer. {done}")
    try:
        scrub(access.workspace)
    except UnavailableError as error:
        raise UnavailableError(f"{done} {error}") from error
    return done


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


def _unname_conversations(ctx: Context, rows: list[RunRow]) -> None:
    """Replace these conversations' ids in the log of guidance with the fingerprint that the runs get.

    An id may be the customer's own. The scores that name one lose it, and their reasons.
    """
    tenants = tenants_by_conversation(rows)
    keys = {row.key for row in rows}
    others = find_rows(ctx, [*tenants, *map(joined_id, tenants)])
    calls = update(GuidanceRow).where(col(GuidanceRow.project_key) == ctx.project_key)
    for name, own in tenants.items():
        its = col(GuidanceRow.conversation_id) == name, func.coalesce(GuidanceRow.tenant, "").in_(own)
        ctx.session.exec(calls.where(*its).values(conversation_id=digest(name)))
        if (whole := others.get(joined_id(name))) and whole.key not in keys:
            continue  # It is another tenant's.
        # A score may have given the conversation's id as a run's.
        ids = [joined_id(name)] + [name] * (name not in others)
        place = whole.key if whole else AHEAD_OF_RUN
        scores = update(ScoreRow).where(lookup.of_runs(ctx, ids))
        ctx.session.exec(scores.values(run_id=ids[0], filed_under=place, conversation_id=None, reason=None))


def _erase_remarks(ctx: Context, user: str, run_ids: list[str]) -> None:
    """Erase the reasons and notes on these runs, and the user's name and words on their own scores.

    Reasons and notes quote the run, and a correction is the customer's own words.
    """
    scores = update(ScoreRow).where(col(ScoreRow.project_key) == ctx.project_key)
    items = select(AuditItemRow.key).join(AuditRow).where(AuditRow.project_key == ctx.project_key)
    for ids in chunks(run_ids):
        ctx.session.exec(update(ScoreRow).where(lookup.of_runs(ctx, ids)).values(reason=None))
        of_runs = col(AuditAnswerRow.item_key).in_(items.where(col(AuditItemRow.run_id).in_(ids)))
        ctx.session.exec(update(AuditAnswerRow).where(of_runs).values(note=""))
    by_user = scores.where(col(ScoreRow.source) == "customer", col(ScoreRow.rater) == user)
    ctx.session.exec(by_user.values(reason=None, rater=ERASED))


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
