"""Named facts outside Vetloop, such as a metric's definition, and what happens when one changes."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import col, delete, select
from typing_extensions import TypedDict

from core.base import history
from core.base.errors import InvalidError
from core.base.text import counted
from core.base.workspace import Context
from core.proposals import lifecycle, lineage
from core.proposals.model import Revision
from core.proposals.store import current_revisions, get_proposal
from core.runs.reasons import checked_reason
from db.columns import now
from db.tables.lineage import FactRow, FactUseRow

MOST_FACTS = 20
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Fact:
    """A named fact outside Vetloop. `changed_at` is None until someone reports a change."""

    name: str
    version: str | None
    changed_at: datetime | None


@dataclass(frozen=True)
class FactReadout(Fact):
    """An outside fact, with the ids of the proposals that depend on it."""

    used_by: list[str]


class FactChangeReadout(TypedDict):
    """What word of a change did: `recheck` has the ids of the proposals that were stopped."""

    name: str
    version: str | None
    changed: bool
    recheck: list[str]


@dataclass(frozen=True)
class Change:
    """The result of reporting a change to a fact.

    `changed` is False if the fact was at that version already.
    """

    name: str
    version: str | None
    changed: bool
    recheck: list[Revision] = field(default_factory=list)

    def to_json(self) -> FactChangeReadout:
        recheck = [one.id for one in self.recheck]
        return {"name": self.name, "version": self.version, "changed": self.changed, "recheck": recheck}

    def __str__(self) -> str:
        if not self.changed:
            return f"{self.name} is at {self.version} already."
        if not self.recheck:
            return f"Noted. No experience or skill depends on {self.name}."
        return f"{self.name} changed: {counted(len(self.recheck), 'proposal')} sent for recheck."


def depend_on(ctx: Context, proposal_id: str, names: Collection[str]) -> None:
    """Set the facts that it depends on. The agent sees none of this, so it takes no new revision."""
    if len(names) > MOST_FACTS:
        raise InvalidError(f"A proposal can depend on at most {MOST_FACTS} facts.")
    revision = get_proposal(ctx, proposal_id).current
    wanted = {row.name: row for row in (_row(ctx, name) for name in names)}
    if wanted.keys() == {fact.name for fact in facts_of(ctx, [revision])}:
        return
    ctx.session.exec(delete(FactUseRow).where(col(FactUseRow.proposal_key) == revision.proposal_key))
    ctx.session.add_all(
        FactUseRow(proposal_key=revision.proposal_key, fact_key=row.key) for row in wanted.values()
    )
    summary = f"“{revision.title}” depends on {', '.join(sorted(wanted)) or 'no outside fact'}"
    history.record(ctx, revision.kind, revision.id, "linked", summary, detail={"revision": revision.number})


def also_depend_on(ctx: Context, revision: Revision, names: Collection[str]) -> None:
    depend_on(ctx, revision.id, {*names, *(fact.name for fact in facts_of(ctx, [revision]))})


def fact_readouts(ctx: Context) -> list[FactReadout]:
    return [
        FactReadout(**vars(fact), used_by=[one.id for one in users])
        for fact, users in list_facts(ctx).items()
    ]


def report_change(ctx: Context, name: str, version: str | None = None, reason: str = "") -> Change:
    """Stop serving all that rests on the fact. Reporting the same version again does nothing."""
    reason, row = checked_reason(ctx, reason, required=False), _row(ctx, name)
    version = _checked(version, "version") if version and version.strip() else None
    if version and version == row.version:
        return Change(row.name, version, changed=False)
    summary = f"The fact “{row.name}” changed"
    if version:
        summary += f" from {row.version} to {version}" if row.version else f" to {version}"
    row.version, row.changed_at = version, now()
    history.record(ctx, "fact", row.name, "changed", summary, reason=reason)
    direct = current_revisions(
        ctx, ctx.session.exec(select(FactUseRow.proposal_key).filter_by(fact_key=row.key))
    )
    affected = {one.id: one for user in direct for one in [user, *lineage.descendants(ctx, user)]}
    sent = lifecycle.send_for_recheck(ctx, lineage.in_play(affected.values()), f"{summary}. {reason}")
    return Change(row.name, version, changed=True, recheck=sent)


def facts_of(ctx: Context, revisions: Iterable[Revision]) -> list[Fact]:
    """The facts that any of these revisions depends on."""
    keys = [revision.proposal_key for revision in revisions]
    used = select(FactUseRow.fact_key).where(col(FactUseRow.proposal_key).in_(keys))
    rows = ctx.session.exec(select(FactRow).where(col(FactRow.key).in_(used)).order_by(FactRow.name))
    return [_fact(row) for row in rows]


def list_facts(ctx: Context) -> dict[Fact, list[Revision]]:
    """Every fact, with the proposals that depend on it directly, less the retired and the rejected."""
    mine = col(FactRow.project_key) == ctx.project_key
    uses = ctx.session.exec(select(FactUseRow).join(FactRow).where(mine)).all()
    current = lineage.in_play(current_revisions(ctx, {use.proposal_key for use in uses}))
    by_proposal = {revision.proposal_key: revision for revision in current}
    users: defaultdict[int, list[Revision]] = defaultdict(list)
    for use in uses:
        if use.proposal_key in by_proposal:
            users[use.fact_key].append(by_proposal[use.proposal_key])
    rows = ctx.session.exec(select(FactRow).where(mine).order_by(FactRow.name))
    return {_fact(row): users[row.key] for row in rows}


def _fact(row: FactRow) -> Fact:
    return Fact(row.name, row.version, row.changed_at)


def _row(ctx: Context, name: str) -> FactRow:
    """The row of the fact with this name, created if there is none.

    One person types the name and another's program reports it, so case and spacing do not count.
    """
    name = _checked(unicodedata.normalize("NFKC", name).lower(), "name")
    row = ctx.session.exec(select(FactRow).filter_by(project_key=ctx.project_key, name=name)).first()
    if row is None:
        ctx.session.add(row := FactRow(project_key=ctx.project_key, name=name))
        ctx.session.flush()
    return row


def _checked(text: str, what: str) -> str:
    text = " ".join(text.split())
    if not text or len(text) > _LONGEST_NAME or not text.isprintable():
        raise InvalidError(f"A fact's {what} takes 1 to {_LONGEST_NAME} printable characters.")
    return text
