"""Finding skills, and their names as folders and tools."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from sqlmodel import col

from core.base.workspace import Context
from core.proposals.model import Proposal, Revision, Status
from core.proposals.skills import Skill
from core.proposals.store import fetch, select_revisions
from db.tables.proposals import ProposalRow, RevisionRow

# With an id after it and "skill_" before, it fits the 64 characters of a folder's and a tool's name.
_LONGEST_SLUG = 44


def all_skills(ctx: Context, status: Status | None = None) -> list[Proposal]:
    """The project's skills, the most recently changed first.

    An approved one counts as approved while an edit of it waits.
    """
    query = select_revisions(ctx).where(col(ProposalRow.kind) == Skill.kind)
    by_id: dict[str, list[Revision]] = {}
    for revision in fetch(ctx, query.order_by(col(ProposalRow.change).desc(), col(RevisionRow.number))):
        by_id.setdefault(revision.id, []).append(revision)
    found = (Proposal(tuple(revisions)) for revisions in by_id.values())
    return [
        one
        for one in found
        if status in (None, one.current.status) or [status] == [last.status for last in one.standing[-1:]]
    ]


def approved_skills(ctx: Context, tenant: str | None = None) -> list[Revision]:
    """The latest approved revision of each skill. With `tenant`, only its own and the shared ones."""
    latest = [approved[-1] for proposal in all_skills(ctx) if (approved := proposal.having("approved"))]
    return [one for one in latest if not tenant or one.content["tenant"] in (None, tenant)]


def slugs(names: Mapping[str, str]) -> dict[str, str]:
    """Each skill's name in a-z, digits and hyphens, by id.

    A name that those cannot spell, or that two share, gets its id.
    """
    plain = {skill_id: _slug(name) for skill_id, name in names.items()}
    uses = Counter(plain.values())
    return {
        skill_id: slug
        if slug and uses[slug] == 1 and names[skill_id].isascii()
        else f"{slug or 'skill'}-{skill_id.rpartition('-')[2]}"
        for skill_id, slug in plain.items()
    }


def _slug(name: str) -> str:
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return "-".join(re.findall("[a-z0-9]+", unaccented.lower()))[:_LONGEST_SLUG].rstrip("-")
