"""Writing a prompt edit, which must fit the prompt that the agent gets today."""

from collections.abc import Sequence

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.guidance.always import prompt_without
from core.proposals import lifecycle
from core.proposals.model import Evidence, Revision, Target
from core.proposals.prompt_edits import PromptEdit


def propose_edit(ctx: Context, edit: PromptEdit, evidence: Sequence[Evidence] = ()) -> Revision:
    _require_fit(edit, prompt_without(ctx))
    return lifecycle.propose(ctx, edit, evidence)


def revise_edit(
    ctx: Context, target: Target, edit: PromptEdit, evidence: Sequence[Evidence] | None, reason: str = ""
) -> Revision:
    _require_fit(edit, prompt_without(ctx, target.id))
    return lifecycle.edit(ctx, target, edit, evidence, reason)


def _require_fit(edit: PromptEdit, prompt: str) -> None:
    if why := edit.misfit(prompt):
        raise InvalidError(why)
