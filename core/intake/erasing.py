"""Erasing a customer from what came in: their calls for guidance, their scores, and their late runs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select, update

from core.base import history
from core.base.text import counted, digest
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.runs.erasing import (
    ERASED,
    erase_runs,
    known_conversations,
    tenants_by_conversation,
    with_their_conversations,
)
from core.runs.store import Stored
from core.runs.turns import tenant_of
from core.runs.units import joined_id
from core.scoring import lookup
from db.bulk import chunks
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow
from db.tables.base import HistoryRow
from db.tables.guidance import GuidanceRow
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

# What the history says of a customer.
CUSTOMER, FORGOT, ERASED_LATE = "customer", "forgot", "erased"
# A shorter id, such as "7", may well be part of somebody else's conversation's.
_TELLING_ID = 6
_FORGOTTEN = HistoryRow.subject == CUSTOMER, HistoryRow.action == FORGOT
_ANY_FORGOTTEN = (
    select(HistoryRow.key).where(HistoryRow.project_key == bindparam("project"), *_FORGOTTEN).limit(1)
)


def erase_stragglers(ctx: Context, changed: Sequence[Stored]) -> list[str]:
    """Erase the runs that turn out to be a forgotten customer's, and began before they were forgotten.

    A trace names its user in the root span, which comes last. Returns a warning for the sender, if any.
    """
    telling = [one for one in changed if one.run.user or one.run.guidance_ids]
    if not (telling and ctx.session.connection().scalar(_ANY_FORGOTTEN, {"project": ctx.project_key})):
        return []
    count, by_customer = 0, _by_customer(ctx, telling)
    for name, last in _last_forgotten(ctx, by_customer).items():
        stored_before = last.detail.get("last_run_key", 0)
        if late := [
            one.run for one in by_customer[name] if one.started_at < last.at or one.key <= stored_before
        ]:
            rows = with_their_conversations(ctx, [*find_rows(ctx, (str(run.id) for run in late)).values()])
            unname_conversations(ctx, tenants_by_conversation(rows), rows)
            erase_runs(ctx, rows)
            erase_remarks(
                ctx, next((run.user for run in late if run.user), ERASED), run_ids := [row.id for row in rows]
            )
            summary = f"Erased {counted(len(late), 'run')} of a forgotten customer on arrival"
            history.record(ctx, CUSTOMER, name, ERASED_LATE, summary, detail={"runs": run_ids})
            count += len(late)
    return [f"Erased {counted(count, 'run')} from before their customer was forgotten."] * bool(count)


def _by_customer(ctx: Context, runs: Sequence[Stored]) -> dict[str, list[Stored]]:
    """The runs by the fingerprint of their user, or else of the one that their guidance was for."""
    query = select(GuidanceRow.id, GuidanceRow.user_digest).where(GuidanceRow.project_key == ctx.project_key)
    asked = chunks({name for one in runs if not one.run.user for name in one.run.guidance_ids or ()})
    callers = {
        name: user
        for some in asked
        for name, user in ctx.session.exec(query.where(col(GuidanceRow.id).in_(some)))
    }
    found = defaultdict(list)
    for one in runs:
        guided = filter(None, map(callers.get, one.run.guidance_ids or ()))
        if name := digest(one.run.user) if one.run.user else next(guided, None):
            found[name].append(one)
    return found


def _last_forgotten(ctx: Context, names: Iterable[str]) -> dict[str, HistoryRow]:
    query = (
        select(HistoryRow)
        .where(HistoryRow.project_key == ctx.project_key, *_FORGOTTEN)
        .order_by(col(HistoryRow.key))
    )
    rows = (
        row
        for some in chunks(names)
        for row in ctx.session.exec(query.where(col(HistoryRow.subject_id).in_(some)))
    )
    return {row.subject_id: row for row in rows}


def calls_of(ctx: Context, user: str) -> list[GuidanceRow]:
    """The calls for guidance that named the user, or that named nobody in a conversation whose id does."""
    name, nameless = col(GuidanceRow.conversation_id), col(GuidanceRow.user_digest).is_(None)
    naming = name.contains(user, autoescape=True) if len(user) >= _TELLING_ID else name == user
    query = select(GuidanceRow).where(GuidanceRow.project_key == ctx.project_key)
    calls = ctx.session.exec(query.where(or_(GuidanceRow.user_digest == digest(user), nameless & naming)))
    whole = re.compile(rf"(?<![A-Za-z0-9])(?<![A-Za-z0-9]\.){re.escape(user)}(?![A-Za-z0-9])")
    return [call for call in calls if call.user_digest or whole.search(str(call.conversation_id))]


def runs_guided_by(ctx: Context, calls: Sequence[GuidanceRow]) -> list[int]:
    """The keys of the runs that name no user, though their guidance or their whole conversation was one's."""
    named = [call for call in calls if call.user_digest]
    in_project = select(RunRow).where(RunRow.project_key == ctx.project_key, ~col(RunRow.erased))
    unnamed = in_project.where(col(RunRow.user).is_(None))
    found = [
        row
        for some in chunks(named)
        for row in ctx.session.exec(unnamed.where(col(RunRow.guidance_id).in_(call.id for call in some)))
    ]
    for name, tenant, user in {(one.conversation_id, one.tenant or None, one.user_digest) for one in named}:
        if name and not _has_other_caller(ctx, name, user):
            turns = ctx.session.exec(
                in_project.where(RunRow.conversation_id == name).order_by(col(RunRow.started_at))
            ).all()
            # Tenants may use the same ids.
            own = [row for row in turns if (row.tenant or tenant_of(turns)) == tenant]
            found += [] if any(row.user for row in own) else own
    return [row.key for row in found]


def _has_other_caller(ctx: Context, conversation_id: str, user_digest: str | None) -> bool:
    its = GuidanceRow.project_key == ctx.project_key, GuidanceRow.conversation_id == conversation_id
    return bool(
        ctx.session.exec(
            select(GuidanceRow.key).where(*its, GuidanceRow.user_digest != user_digest).limit(1)
        ).first()
    )


def unname_calls(ctx: Context, calls: Sequence[GuidanceRow]) -> None:
    """Unname these calls' conversations. Where no run of one has arrived, its scores are the caller's too."""
    tenants = tenants_by_conversation(calls)
    _unname_in_log(ctx, tenants)
    stored = known_conversations(ctx, tenants)
    _unname_scores(ctx, [name for name in tenants if name not in stored], [])


def unname_conversations(ctx: Context, tenants: Mapping[str, set[str]], rows: list[RunRow]) -> None:
    """Replace these conversations' ids with the fingerprint that their runs, the `rows`, get.

    An id may be the customer's own. The scores that name one lose it, and their reasons.
    """
    _unname_in_log(ctx, tenants)
    _unname_scores(ctx, tenants, rows)


def _unname_scores(ctx: Context, conversation_ids: Collection[str], rows: list[RunRow]) -> None:
    keys = {row.key for row in rows}
    others = find_rows(ctx, [*conversation_ids, *map(joined_id, conversation_ids)])
    for name in conversation_ids:
        if (whole := others.get(joined_id(name))) and whole.key not in keys:
            continue  # It is another tenant's.
        # A score may have given the conversation's id as a run's.
        ids = [joined_id(name)] + [name] * (name not in others)
        place = whole.key if whole else AHEAD_OF_RUN
        scores = update(ScoreRow).where(lookup.of_runs(ctx, ids))
        ctx.session.exec(scores.values(run_id=ids[0], filed_under=place, conversation_id=None, reason=None))


def erase_remarks(ctx: Context, user: str, run_ids: list[str]) -> None:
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


def _unname_in_log(ctx: Context, tenants: Mapping[str, set[str]]) -> None:
    calls = update(GuidanceRow).where(col(GuidanceRow.project_key) == ctx.project_key)
    for name, own in tenants.items():
        its = col(GuidanceRow.conversation_id) == name, func.coalesce(GuidanceRow.tenant, "").in_(own)
        ctx.session.exec(calls.where(*its).values(conversation_id=digest(name)))
