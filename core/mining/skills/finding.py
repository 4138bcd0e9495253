"""Proposing what has been found. It takes no model."""

import logging
from itertools import chain

from core.base.errors import InvalidError
from core.base.workspace import Access, Context
from core.mining.skills.drafts import Draft
from core.mining.skills.from_causes import from_causes
from core.mining.skills.from_sequences import from_sequences
from core.mining.skills.writing import propose_skill
from core.proposals.model import Revision
from core.proposals.skill_library import all_skills
from core.proposals.skills import Skill
from core.proposals.store import get_proposal
from core.runs.erasing import erased_among

_log = logging.getLogger(__name__)

# So that the queue stays within a reviewer's hour.
MOST_AT_ONCE = 5


def propose_skills(access: Access) -> list[Revision]:
    """Propose the skills that can be found, and return the new candidates.

    Call it outside a transaction, since it reads for longer than a writer may.
    """
    with access.read() as ctx:
        known = all_skills(ctx)
        drafts = list(filter(_is_valid, chain(from_causes(ctx, known), from_sequences(ctx, known))))
        cited = {link.run_id for draft in drafts for link in draft.evidence}
        erased = erased_among(ctx, cited)
    with access.write() as ctx:
        if erased_among(ctx, cited) != erased:  # The drafts may quote a customer who was just forgotten.
            return []
        standing = [draft for draft in drafts if _rests_on_approved(ctx, draft)][:MOST_AT_ONCE]
        return [propose_skill(ctx, one.fields, one.evidence, one.built_on) for one in standing]


def _is_valid(draft: Draft) -> bool:
    try:
        Skill.parse(draft.fields)
    except InvalidError as error:
        _log.info("No skill is made of %s: %s", draft.fields["name"], error)
        return False
    return True


def _rests_on_approved(ctx: Context, draft: Draft) -> bool:
    """Whether all that the draft is built on is approved.

    A habit that came from advice now retired or in doubt must not bring that advice back.
    """
    return all(get_proposal(ctx, source).having("approved") for source in draft.built_on)
