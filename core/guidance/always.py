"""What a tenant's tasks are given without being retrieved, against the version's size budget."""

from dataclasses import dataclass

from core.base.workspace import Context
from core.guidance.matching import Entry
from core.guidance.overriding import resolve
from core.guidance.selection import paragraph
from core.policies import versions
from core.proposals.experiences import Experience
from core.proposals.model import Content, Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.skills import Skill
from core.proposals.store import mandatory_among

# The rest is left for advice that is retrieved.
FULL = 0.8


@dataclass(frozen=True)
class AlwaysGiven:
    """The live version's mandatory proposals, and its prompt with their edits. Sizes are in characters.

    `unserved` says why it leaves out others that it holds, by their key.
    """

    revisions: list[Revision]
    prompt: str
    budget: int
    unserved: dict[int, str]

    @property
    def size(self) -> int:
        return sum(size_of(content_of(one)) for one in self.revisions)

    @property
    def nearly_full(self) -> bool:
        return bool(self.revisions) and self.size >= FULL * self.budget


def always_given(ctx: Context, tenant: str | None) -> AlwaysGiven:
    policy, members = versions.live_policy(ctx), versions.served(ctx, versions.live_key(ctx))
    held = mandatory_among(ctx, (one.revision_key for one in members))
    own = [one for one in held if one.content["tenant"] in (None, tenant)]
    prompt, unserved = resolve(policy.prompt, [*map(Entry.of, own)])
    served = [one for one in own if one.key not in unserved]
    return AlwaysGiven(served, prompt, policy.settings.size_budget, unserved)


def prompt_without(ctx: Context, *proposal_ids: str) -> str:
    """The live prompt with the edits that are served, but for these."""
    others = [Entry.of(one) for one in always_given(ctx, None).revisions if one.id not in proposal_ids]
    return resolve(versions.live_policy(ctx).prompt, others)[0]


def content_of(revision: Revision) -> Content:
    kinds: dict[str, type[Content]] = {kind.kind: kind for kind in (Experience, Skill, PromptEdit)}
    return kinds[revision.kind].model_validate(revision.content)


def size_of(content: Content) -> int:
    """What it adds to every call in its scope. That is nothing, if it is retrieved."""
    if isinstance(content, PromptEdit):
        return content.growth
    advice = content.as_advice() if isinstance(content, Skill) else content
    return len(paragraph(advice, "Rule")) if isinstance(advice, Experience) and advice.mandatory else 0
