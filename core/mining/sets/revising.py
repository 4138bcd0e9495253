"""One revision of a set's remedies, from the cases that they broke or did not fix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from core.base.text import as_text, digest
from core.base.workspace import Access, Context
from core.guidance.always import always_given, content_of, size_of
from core.judging.transcript import account, clipped
from core.mining.questions import DATA, ask
from core.mining.remedies.drafting import FIELDS, Draft, describe_agent, longest_answer, scope_of, told
from core.mining.remedies.sources import Failure
from core.mining.screening import memorised
from core.mining.settings import Mining
from core.proposals.experiences import Experience
from core.proposals.model import Content, Evidence, Revision
from core.proposals.prompt_edits import PromptEdit
from core.runs.bodies import get_run
from core.trials.cases import expectations
from core.trials.details import CaseResult, case_results
from core.trials.store import get_trial

_BROKEN, _IN_ALL = 12, 80
_LONGEST_CASE, _SHORTEST_CASE = 3000, 300

_QUESTION = f"""An AI agent was given the remedies below, and tried on cases with and without them. You see \
the cases that the remedies broke, and cases that still fail with them. Revise the remedies, once.

First mend what they broke: narrow or correct the remedy that misled the agent. Then look at what still \
fails. Where the agent ignored or misread a remedy, say it so that this agent follows it. Where a rule or an \
example gave a wrong result, correct it. Where a kind of task has no example yet and you can work out its \
right action, add one to the remedy that it belongs with. Keep what works. An expected result may itself be \
wrong, so leave a case that you cannot explain. The set will be confirmed on cases that you do not see.

reasoning: Think first: what do these cases have in common, and which remedy is to blame or falls short?
remedies: One entry for each remedy that you change, written out whole. Leave out the others.
remedy: Its number.
{FIELDS}

{DATA} Write in the language of the remedies."""


class Revised(Draft):
    remedy: int


class Revisions(BaseModel):
    reasoning: str
    remedies: list[Revised]


@dataclass(frozen=True)
class Rewrite:
    """`evidence` is the runs that it was revised from, whose cases no later trial counts as held out."""

    of: Revision
    content: Content
    evidence: list[Evidence]


def revise(access: Access, trial: int, remedies: Sequence[Revision]) -> Iterator[Rewrite]:
    """A tenant's remedies are revised from its own cases alone."""
    remedies = [one for one in remedies if one.kind in (Experience.kind, PromptEdit.kind)]
    for tenant in dict.fromkeys(one.content["tenant"] for one in remedies):
        yield from _for_tenant(
            access, trial, tenant, [one for one in remedies if one.content["tenant"] == tenant]
        )


def _for_tenant(
    access: Access, trial: int, tenant: str | None, remedies: list[Revision]
) -> Iterator[Rewrite]:
    with access.read() as ctx:
        tokens, names = Mining.load(ctx).record_tokens, [one.id for one in remedies]
        failures = _failures(ctx, trial, tenant)[: max(tokens // 2 // _SHORTEST_CASE, 1)]
        runs = [one.run for one in failures]
        setting, prompt, offered = describe_agent(ctx, tenant, runs, names, tokens // 4, revising=True)
        given = always_given(ctx, tenant)
    if not failures:
        return
    each = min(tokens // 2 // len(failures), _LONGEST_CASE)
    contents = [*map(content_of, remedies)]
    listed = "\n".join(f"Remedy {number}. {told(one)}" for number, one in enumerate(contents, 1))
    cases = (
        f"## A case\n{account(one.run, each * 2 // 3, instructions=False)}\n{clipped(one.grounds, each // 3)}"
        for one in failures
    )
    data = "\n\n".join([setting, f"# THE REMEDIES ON TRIAL\n{listed}", "# CASES, RUN WITH THEM", *cases])
    most = longest_answer(len(remedies), offered)
    answer = ask(access, _QUESTION, data, Revisions, [str(run.id) for run in runs], most).value
    drafts = {one.remedy: one for one in reversed(answer.remedies)}
    new: dict[int, Content] = {}
    for place, old in enumerate(contents):
        scope = scope_of(remedies[place]) | {"issue": remedies[place].content["issue"]}
        content = drafts[place + 1].content(prompt, **scope) if place + 1 in drafts else None
        if content and content.kind == old.kind and not memorised(told(content), failures, [listed, setting]):
            new[place] = content
    room = given.budget - sum(size_of(content_of(one)) for one in given.revisions if one.id not in names)
    # What has grown the most goes back to its earlier text, until all of it fits.
    while new and sum(size_of(new.get(place, old)) for place, old in enumerate(contents)) > room:
        del new[max(new, key=lambda place: size_of(new[place]) - size_of(contents[place]))]
    for place, content in new.items():
        if content != contents[place]:
            yield Rewrite(remedies[place], content, [one.evidence for one in failures])


def _failures(ctx: Context, trial_id: int, tenant: str | None) -> list[Failure]:
    trial, found = get_trial(ctx, trial_id), list[Failure]()
    for fate, most in (("broke", _BROKEN), ("still failing", _IN_ALL)):
        results = case_results(ctx, trial, fate, limit=trial.cases.size)  # type: ignore[arg-type]
        # By their words, so that no one part of the cases fills the room.
        for one in sorted(results, key=lambda one: digest(one.task)):
            run = get_run(ctx, one.candidate.run_id) if one.candidate.run_id and len(found) < most else None
            if run and run.tenant == tenant:
                found.append(Failure(run, grounds=_grounds(one, broke=fate == "broke")))
    return found


def _grounds(case: CaseResult, *, broke: bool) -> str:
    answers = [] if case.expected is None else [case.expected, *case.also_accepted]
    lines = ["THE REMEDIES BROKE THIS CASE." if broke else "It still fails.", *case.candidate.failed_checks]
    lines += [f"Expected: {one}" for one in expectations(answers, case.expected_calls, case.forbidden_calls)]
    return "\n".join(lines + [f"Without them it answered: {as_text(case.baseline.output)}"] * broke)
