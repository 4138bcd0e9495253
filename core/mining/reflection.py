"""Reflecting on a group of failures with one model call. What the data already says is not asked."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from core.base.text import opening
from core.base.workspace import Access
from core.judging.transcript import clipped, numbered_steps
from core.llm.models import Models
from core.mining import questions
from core.mining.grouping import Cluster
from core.mining.groups import Group
from core.mining.library.language import is_cjk, words
from core.mining.records import Records
from core.mining.selection import MinedRun
from core.mining.settings import Mining
from core.mining.triage import Fault
from core.proposals.experiences import MOST_EXAMPLES, Experience, Layer
from core.proposals.model import Evidence
from core.runs.model import Run
from core.runs.tree import nodes

# An experience must have a trigger, and advice that came without one is kept only to show why it was dropped.
NO_TRIGGER = "(none given)"

_MOST_CITED = 100
_EXAMPLE_LENGTH = 300
_FAILURES_FIRST = 12
_TASKS_SHOWN, _TASK_TOKENS = 6, 60
_TOPIC_WORDS = 3
_PLAIN_WORD = re.compile(r"\b[^\W\d_]{3,}\b(?!['’]t)")
_CHATTER = words(
    "help know want tell like still getting got out much many going think hello thanks trying tried"
)
# A small model often answers with a question, or with one of the requests in the user's own voice.
_NOT_A_TOPIC = re.compile(r"[?？]|^(?:how|why|what|when|where)\b|\b(?:i|my|me)\b|我|吗", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    """Mined advice with its evidence, before screening.

    A `rule` comes from corrections that agree, and not from the model.
    """

    experience: Experience
    evidence: list[Evidence]
    rule: bool = False


@dataclass(frozen=True)
class Reflection:
    cause: str
    fault: Fault
    candidates: list[Candidate]


def reflect(access: Access, group: Group, records: Records) -> Reflection:
    """Work out a group's cause, and draft advice for it.

    Where the agent only picks a category, there is no process to advise on, and the rule stands alone.
    """
    cluster = records.cluster
    if cluster.answer and not (records.has_actions or group.cause_status == "corrected"):
        return Reflection(group.cause, "agent", [_rule(records, _trigger(access, cluster), group.cause)])

    reviewed = group.cause_status != "suggested"
    known = f"\n\nA reviewer established the cause. Build on it: {group.cause}" if reviewed else ""
    record = records.text(_settings(access).record_tokens)
    answer = questions.ask(
        access, questions.GROUP + known, record, questions.Diagnosis, _ids(records.shown), 600
    )
    cause = group.cause if reviewed or cluster.cause else answer.cause
    if answer.fault != "agent" and records.has_actions and not reviewed:
        return Reflection(answer.cause, answer.fault, [])
    candidates = [_rule(records, answer.when, cause)] if cluster.answer else []
    # The model read it too, so it is not held out, and instructions in its tools' output are flagged.
    contrast = [Evidence(run_id=one.row.id) for one in cluster.successes[:1]]
    for layer in get_args(Layer):
        lesson: questions.Lesson = getattr(answer, layer)
        if words(lesson.advice) and not (cluster.answer and layer == "result"):
            experience = _experience(cluster, layer, lesson.advice, answer.when, cause, cluster.cases)
            candidates.append(Candidate(experience, _citations(records, lesson.step) + contrast))
    return Reflection(cause, "agent", candidates)


def rule_advice(answer: str, task: str) -> str:
    """Advice that states the right answer, in the task's language."""
    return f"正确答案是“{answer}”。" if is_cjk(task) else f'The right answer is "{answer}".'


def _rule(records: Records, trigger: str, cause: str) -> Candidate:
    cluster = records.cluster
    taught = [*cluster.cases[:_FAILURES_FIRST], *cluster.successes, *cluster.cases[_FAILURES_FIRST:]]
    advice = rule_advice(cluster.answer, cluster.cases[0].task)
    experience = _experience(cluster, "result", advice, trigger, cause, taught)
    # A run whose task is an example went into the experience, so no trial may count it as held out.
    supporting = [
        Evidence(run_id=one.row.id) for one in cluster.successes if _example(one) in experience.examples
    ]
    return Candidate(experience, _citations(records, None) + supporting[:MOST_EXAMPLES], rule=True)


def _experience(
    cluster: Cluster, layer: Layer, advice: str, trigger: str, cause: str, cases: Sequence[MinedRun]
) -> Experience:
    tenant, task_type = cluster.cases[0].scope
    return Experience(
        advice=advice,
        trigger_condition=trigger if any(map(str.isalnum, trigger)) else NO_TRIGGER,
        layer=layer,
        issue=cause,
        tenant=tenant,
        task_type=task_type,
        examples=tuple(dict.fromkeys(_example(case) for case in cases if words(case.task)))[:MOST_EXAMPLES],
    )


def _example(case: MinedRun) -> str:
    return opening(case.task, _EXAMPLE_LENGTH)


def _citations(records: Records, number: int | None) -> list[Evidence]:
    """A link to one step of each failed run.

    That is the step that the model named, and its like in other runs. Else where it failed, or its last.
    """
    named = numbered_steps(records.failed[0]).get(number or 0)
    step = next((node.step for node in nodes(records.failed[0]) if node.ref == named), None)
    cited = []
    for place, case in enumerate(records.cluster.cases[:_MOST_CITED]):
        ref = case.symptom.step
        if place < len(records.failed):
            run = records.failed[place]
            like = [one.ref for one in nodes(run) if step and step.name and one.step.name == step.name]
            ref = (named if place == 0 else next(reversed(like), None)) or ref or _last_step(run)
        cited.append(Evidence(run_id=case.row.id, step=ref))
    return cited


def _last_step(run: Run) -> str | None:
    return next(reversed(numbered_steps(run).values()), None)


def _trigger(access: Access, cluster: Cluster) -> str:
    """The model's topic if it names one in the tasks' words, and else the words that the tasks share."""
    cases = [*cluster.cases, *cluster.successes]
    tasks = list(dict.fromkeys(case.task for case in cases))
    with access.read() as ctx:
        ready = Models.load(ctx).ready
    if ready:
        listed = "\n".join(f"- {clipped(task, _TASK_TOKENS)}" for task in tasks[:_TASKS_SHOWN])
        topic = questions.ask(access, questions.TOPIC, listed, questions.Topic, _ids(cases), 100).topic
        topic = topic.replace("_", " ").strip(" .。")
        # Guidance never quotes a past run.
        quoted = any(task.rstrip(".?!。？").casefold() in topic.casefold() for task in tasks)
        if words(topic) & words(" ".join(tasks)) and not (quoted or _NOT_A_TOPIC.search(topic)):
            return f"任务涉及{topic}。" if is_cjk(topic) else f"The task is about {topic}."
    *others, last = [f"“{word}”" for word in _shared_words(tasks)] or [""]
    if is_cjk(tasks[0]):
        return last and f"任务提到{'或'.join([*others, last])}等内容。"
    return last and f"The task mentions words such as {', '.join(others)}{' or ' * bool(others)}{last}."


def _shared_words(tasks: list[str]) -> list[str]:
    """The words that the tasks share, the commonest first and in one form each."""
    counts, spelling = Counter[str](), dict[str, str]()
    for task in tasks:
        found = sorted(words(task)) if is_cjk(task) else _PLAIN_WORD.findall(task.casefold())
        stems = {stem: word for word in found for stem in words(word) - _CHATTER}
        counts.update(list(stems))
        spelling = stems | spelling
    commonest = counts.most_common(_TOPIC_WORDS)
    return [spelling[stem] for stem, count in commonest if count > 1 or commonest[0][1] == 1]


def _ids(cases: Sequence[MinedRun]) -> list[str]:
    return [case.row.id for case in cases]


def _settings(access: Access) -> Mining:
    with access.read() as ctx:
        return Mining.load(ctx)
