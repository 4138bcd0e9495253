"""Advice that is not worth a reviewer's time, and why."""

import re
from dataclasses import dataclass
from heapq import nlargest

from core.base.text import as_text, opening
from core.guidance.matching import folded
from core.guidance.similarity import Similarity
from core.mining import answers
from core.mining.library.language import is_cjk, opposed, particulars, share_within, words
from core.mining.library.likeness import says_the_same
from core.mining.records import Records
from core.mining.reflection import NO_TRIGGER, Candidate
from core.mining.triage import without_values
from core.runs.tree import all_steps

REASONS = {
    "no_trigger": "No usable trigger",
    "off_topic": "Off topic",
    "memorised": "A memorised answer",
    "restatement": "Nothing new",
    "rejected": "Already turned down",
}

_EMPTY_WORDS = words(
    "answering question general generally always necessary applicable appropriate similar situation happens "
    "error failure fails problem issue occurs wrong something everything input query kind type given none "
    "handling mentions words 提到 内容 问题 类似 出错 错误 失败 一般 必要 回答"
)
# A span of time or a percentage is more often a policy than an answer, and a list's numbers are neither.
_NOT_A_VALUE = re.compile(
    r"\d+(?:\.\d+)?[ -]?(?:%|percent|(?:business |working )?(?:day|hour|minute|second|week|month|year)"
    r"|decimal|天|小时|分钟|个月|个工作日|位小数)|\bstep \d+|第 ?\d+ ?步|(?:^| )\(?\d[.)] |[=<>] ?[01]\b"
)
_VALUE = re.compile(r"(?<![a-z0-9_])(?:\d+(?:[-.,:/]\d+)*|[a-z_]+\d{3,}[a-z0-9]*)(?![a-z0-9_])")
_RELATED = 0.3
_ON_TOPIC_WORDS, _ON_TOPIC_PAIRS = 1 / 3, 0.15
_RESTATED_WORDS = 0.8
_COMPARED = 10
_READ_OF_STEP, _QUOTED = 1000, 160


@dataclass(frozen=True)
class Drop:
    reason: str
    detail: str
    proposal_id: str | None = None


def screen(candidate: Candidate, records: Records, similarity: Similarity, cause: str = "") -> Drop | None:
    """Why the candidate should be dropped, if it should.

    `cause` is a reviewer's, and counts as part of the topic. It embeds, so call it outside a write.
    """
    return (
        _without_trigger(candidate, records, similarity)
        or _memorised(candidate, records)
        or _restated(candidate, records, similarity)
        or (None if candidate.rule else _off_topic(candidate.experience.advice, records, similarity, cause))
    )


def _without_trigger(candidate: Candidate, records: Records, similarity: Similarity) -> Drop | None:
    trigger = candidate.experience.trigger_condition
    if trigger == NO_TRIGGER or not words(trigger) - _EMPTY_WORDS:
        return Drop("no_trigger", "It does not say for which tasks the advice holds.")
    if not _is_about(trigger, records, similarity, ""):
        return Drop("no_trigger", "Its trigger does not describe the tasks that failed.")
    return None


def _off_topic(advice: str, records: Records, similarity: Similarity, cause: str) -> Drop | None:
    if _is_about(advice, records, similarity, cause):
        return None
    unit = records.cluster.cases[0].unit
    return Drop("off_topic", f"It has little to do with the tasks, steps or corrections of these {unit}s.")


def _is_about(text: str, records: Records, similarity: Similarity, cause: str) -> bool:
    cases = records.cluster.cases[:_COMPARED]
    said = [
        part for part in [cause, *(one for case in cases for one in (case.task, case.correction))] if part
    ]
    done = [
        as_text(part)[:_READ_OF_STEP]
        for run in filter(None, [*records.failed, records.contrast])
        for step in all_steps(run.steps)
        if step.kind != "llm" and step.role != "system"
        for part in (step.name, step.input, step.output, step.error)
    ]
    shared = share_within(words(text) - _EMPTY_WORDS, words(" ".join(said + done)))
    if shared >= (_ON_TOPIC_PAIRS if is_cjk(text) else _ON_TOPIC_WORDS):
        return True
    # The default embedder cannot compare Chinese with English, and the doubt is left to the reviewer.
    comparable = [part for part in said if is_cjk(part) == is_cjk(text)]
    return max(similarity.between(text, comparable), default=1) >= _RELATED


def _memorised(candidate: Candidate, records: Records) -> Drop | None:
    cluster, advice = records.cluster, folded(candidate.experience.advice)
    if candidate.rule:
        if len({folded(without_values(case.task, 500)) for case in cluster.cases + cluster.successes}) > 1:
            return None
        return Drop("memorised", f"“{cluster.answer}” was the answer to one question, not to a kind of task.")
    cases = cluster.cases + cluster.successes
    own = _values(" ".join(part for case in cases for part in (case.task, case.output, case.correction)))
    own |= _values(
        " ".join(re.findall(r"(?:answer|reply|respond|output)(?: \w+){0,3} \S+|答案.{0,12}", advice))
    )
    if copied := _values(advice) & own - _values(" ".join(records.prompt)):
        return Drop("memorised", f"It holds {min(copied)}, which belongs to one task's data.")
    if not cluster.answer:
        for name in {answers.label(case.correction) for case in cluster.cases} - {""}:
            if re.search(rf"(?:answer|reply|答案|回答).{{0,20}}{re.escape(name)}", advice):
                return Drop("memorised", f"It gives “{name}”, which was the answer to one task.")
    return None


def _values(text: str) -> set[str]:
    return set(_VALUE.findall(_NOT_A_VALUE.sub(" ", folded(text))))


def _restated(candidate: Candidate, records: Records, similarity: Similarity) -> Drop | None:
    advice, trigger = candidate.experience.advice, candidate.experience.trigger_condition
    # A prompt that lists the categories has not said which tasks belong to each.
    own = words(f"{trigger} {advice}" if candidate.rule else advice)
    for source, texts in (
        ("Guidance that the runs were given", records.given),
        ("The prompt", records.prompt),
    ):
        near = nlargest(_COMPARED, texts, key=lambda text: share_within(own, words(text)))
        for text, closeness in zip(near, similarity.between(advice, near), strict=True):
            theirs = words(text)
            covered = share_within(own, theirs) >= _RESTATED_WORDS and len(theirs) <= 3 * len(own)
            adds = particulars(advice) - particulars(text) and not own <= theirs
            if not adds and (
                says_the_same(advice, text, closeness) or (covered and not opposed(advice, text))
            ):
                return Drop("restatement", f"{source} already says “{opening(text, _QUOTED)}”")
    return None
