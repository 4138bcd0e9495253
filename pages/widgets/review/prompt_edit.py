"""What a prompt edit does to today's prompt."""

from core.guidance.always import prompt_without
from core.proposals.model import Revision
from core.proposals.prompt_edits import PromptEdit
from pages.widgets import diffs, text
from pages.widgets.session import reading


def show_diff(revision: Revision) -> None:
    edit = PromptEdit.model_validate(revision.content)
    with reading() as ctx:
        prompt = prompt_without(ctx, revision.id)
    if why := edit.misfit(prompt):
        text.answer("It does not fit the live prompt, so it would not be served", why, "warn")
    text.html("{}", diffs.diff("The prompt", edit.diff(prompt)))
