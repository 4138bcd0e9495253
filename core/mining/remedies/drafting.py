"""The model as a source of proposals. It drafts for several causes at once, to avoid overlap."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from core.base.workspace import Access, Context
from core.guidance.always import FULL, always_given, content_of, prompt_without, size_of
from core.guidance.matching import SCOPE
from core.judging.transcript import account, clipped, numbered_steps
from core.mining.findings import claims_on_room
from core.mining.library.language import words
from core.mining.post_mortems.briefing import system_messages, tool_schemas
from core.mining.questions import DATA, Sentences, ask
from core.mining.remedies.sources import Cause, Failure, Remedy
from core.mining.settings import Mining
from core.proposals.experiences import LONGEST_TEXT, MOST_EXAMPLES, Experience, as_example
from core.proposals.model import Content, Revision
from core.proposals.prompt_edits import PromptEdit
from core.runs.model import Run

_NOTES_TOKENS_EACH = 300
_LONGEST_FAILURE = 3000
# Of the room. Headings and labels take the rest, and a first draft leaves some for its revision.
_DRAFT_SHARE, _REVISION_SHARE = 0.75, 0.95

FIELDS = """form: "always" for advice that the agent gets on every task, when the mistake cuts across tasks, \
or a task's opening words do not show that it is coming. "similar tasks" for advice that is retrieved only \
for tasks worded like these. "prompt edit" when a passage of the editable prompt is itself wrong or \
misleading. "none" if no instruction could help.
when: The situation in which it applies, in a few words.
advice: What the agent reads, or for a prompt edit the new passage. The agent may be a much weaker model \
than you, and sees none of these runs. Give it direct, concrete instructions that name its own tools, fields \
and values, and state the facts that it had wrong. An example is copied more surely than a rule is followed, \
so keep the rule short and follow it with worked examples: a task, worded as users word it, and the right \
action in the agent's own format. As far as the room allows, give one for each kind of task that the runs \
show, and none twice. Show no wrong example. It must hold for new tasks, so an example shows the method, and \
never a task's result, its ids or amounts, or a customer's details.
replaces: For a prompt edit, the passage to replace, copied exactly. Otherwise empty.
limits: Where it must not be applied, in a few words, or empty. The agent reads this too.
recheck_when: What change in the world would make it wrong."""

_QUESTION = f"""An AI agent keeps failing for the causes below. Each has a few failed runs with their \
post-mortems. Write one remedy for each cause. They are served together, so each must add something that the \
others and the agent's instructions do not say, and every example must obey all of them. A single run's \
expected result may itself be wrong, so rely on what several runs agree on.

reasoning: Think first: what do the runs show about the agent's world, and what would have made them pass?
remedies: One entry for each cause.
cause: Its number.
{FIELDS}

{DATA} Write in the language of the agent's instructions, or else of the tasks."""


class Draft(BaseModel):
    form: Literal["always", "similar tasks", "prompt edit", "none"]
    when: Sentences
    advice: str
    replaces: str
    limits: Sentences
    recheck_when: Sentences

    def content(self, prompt: str, **scope: object) -> Content | None:
        """The proposal that it stands for. An edit that does not fit `prompt` is always given instead."""
        advice = self.advice.strip()
        if self.form == "none" or not words(advice) or max(len(advice), len(self.replaces)) > LONGEST_TEXT:
            return None
        notes = {"limits": self.limits, "recheck_when": self.recheck_when, "issue": scope.get("issue")}
        if self.form == "prompt edit" and advice != self.replaces.strip():
            edit = PromptEdit.parse(notes | {"old": self.replaces, "new": advice})
            if not edit.misfit(prompt):
                return edit
        always = self.form != "similar tasks" or not words(self.when)
        said = {"advice": advice, "trigger_condition": self.when if words(self.when) else "Every task."}
        return Experience.parse(
            scope | notes | said | ({"mandatory": True, "examples": (), "keywords": ()} if always else {})
        )


class Drafted(Draft):
    cause: int


class Drafts(BaseModel):
    reasoning: str
    remedies: list[Drafted]


def draft_remedies(access: Access, causes: Sequence[Cause], /) -> Iterator[Remedy]:
    failures = [one for cause in causes for one in cause.failures]
    with access.read() as ctx:
        tokens, own = Mining.load(ctx).record_tokens, [one.remedy.id for one in causes if one.remedy]
        setting, prompt, room = describe_agent(
            ctx, causes[0].tenant, [one.run for one in failures], own, tokens // 4
        )
    each = min(tokens * 3 // 4 // len(failures), _LONGEST_FAILURE)
    data = "\n\n".join([setting, *(_cause(number, one, each) for number, one in enumerate(causes, 1))])
    most = longest_answer(len(causes), room)
    answer = ask(access, _QUESTION, data, Drafts, [str(one.run.id) for one in failures], most).value
    drafts = {one.cause: one for one in reversed(answer.remedies)}
    for number, cause in enumerate(causes, 1):
        if number in drafts and (content := drafts[number].content(prompt, **_scope(cause))):
            yield Remedy(cause, content)


def describe_agent(
    ctx: Context,
    tenant: str | None,
    runs: Sequence[Run],
    rewritten: Sequence[str],
    tokens: int,
    *,
    revising: bool = False,
) -> tuple[str, str, int]:
    """What the agent is told today, the prompt that a remedy may edit, and the characters that are left.

    The proposals that are being `rewritten` take no room.
    """
    given = always_given(ctx, tenant)
    contents = claims_on_room(ctx, given, tenant, rewritten)
    share = _REVISION_SHARE if revising else _DRAFT_SHARE
    room = max(int(share * (FULL * given.budget - sum(map(size_of, contents)))), 0)
    retrieved = min(round(share * (1 - FULL) * given.budget), LONGEST_TEXT)
    # The prompt is everyone's, and a system message in one run may be filled in for its customer.
    editable = "" if tenant else prompt_without(ctx, *rewritten)
    recorded = next((said for run in runs if (said := system_messages(run))), [])
    parts = {
        "THE AGENT'S PROMPT (editable)" if editable else "THE AGENT'S INSTRUCTIONS (not editable)": clipped(
            editable or given.prompt or "\n\n".join(recorded), tokens // 2
        ),
        "ITS TOOLS": clipped(next(filter(None, (tool_schemas(ctx, run) for run in runs)), ""), tokens // 4),
        "REMEDIES THAT IT HAS ALREADY": clipped("\n".join(f"- {told(one)}" for one in contents), tokens // 4),
        "ROOM": f'All your "always" remedies and prompt edits together must fit in {room:,} characters, with '
        f'their "when" and "limits". Give the commonest causes the most, but none over {LONGEST_TEXT:,}. '
        f'Each "similar tasks" remedy must fit in {retrieved:,} by itself, or it is never served.',
    }
    return "\n\n".join(f"# {title}\n{text}" for title, text in parts.items() if text), editable, room


def longest_answer(remedies: int, room: int) -> int:
    """In tokens. A character of Chinese takes about one."""
    return 2000 + _NOTES_TOKENS_EACH * remedies + min(room, LONGEST_TEXT * remedies)


def told(content: Content) -> str:
    """What a proposal tells the agent, for a model."""
    if isinstance(content, PromptEdit):
        return f"(prompt edit) Replaces: {content.old or '(nothing)'}\nWith: {content.new}"
    if not isinstance(content, Experience):
        return content.title
    form, limits = "always" if content.mandatory else "similar tasks", f" Limits: {content.limits}"
    return (
        f"({form}) When: {content.trigger_condition} Advice: {content.advice}{limits * bool(content.limits)}"
    )


def _cause(number: int, cause: Cause, tokens: int) -> str:
    lines = [f"# CAUSE {number}: {cause.title} ({cause.runs:,} failures)"]
    lines += [f"A reviewer established the cause. Build on it: {cause.reviewed}"] if cause.reviewed else []
    if cause.remedy:
        lines.append(f"Your remedy replaces this earlier one: {told(content_of(cause.remedy))}")
    return "\n".join([*lines, *(f"## A failed run\n{_failure(one, tokens)}" for one in cause.failures)])


def _failure(failure: Failure, tokens: int) -> str:
    said = failure.post_mortem
    lines = [account(failure.run, tokens // 2, keep=said.step if said else None, instructions=False)]
    lines.append(clipped(failure.grounds, tokens // 6))
    if said:
        number = next((n for n, ref in numbered_steps(failure.run).items() if ref == said.step), "unknown")
        right = f"\nWhat should have happened: {said.should_have}" * bool(said.should_have)
        lines.append(clipped(f"Post-mortem, at step {number}: {said.cause}{right}", tokens // 3))
    return "\n".join(filter(None, lines))


def _scope(cause: Cause) -> dict[str, object]:
    runs = [one.run for one in cause.failures]
    examples = dict.fromkeys(as_example(run.task) for run in runs if words(run.task))
    scope = {"task_type": cause.task_type} | (scope_of(cause.remedy) if cause.remedy else {})
    said = {"issue": cause.reviewed or cause.title, "examples": [*examples][:MOST_EXAMPLES]}
    return scope | said | {"tenant": cause.tenant}


def scope_of(revision: Revision) -> dict[str, object]:
    """What a new text for it keeps, since only a person widens a scope."""
    return {name: revision.content[name] for name in (*SCOPE, "features", "keywords", "expires", "examples")}
