"""Drafted advice that is not worth a trial, and why."""

import re
from collections import Counter
from dataclasses import dataclass
from heapq import nlargest

from core.base.text import as_text, opening
from core.guidance.given import prompts_of
from core.guidance.matching import folded
from core.guidance.similarity import Similarity
from core.mining.library.language import opposed, particulars, share_within, words
from core.mining.library.likeness import says_the_same
from core.mining.post_mortems.briefing import advice_given, system_messages
from core.mining.remedies.sources import Failure, Remedy
from core.proposals.experiences import Experience
from core.proposals.prompt_edits import PromptEdit

REASONS = {
    "no_trigger": "No usable trigger",
    "off_topic": "Off topic",  # Only in what earlier releases stored.
    "memorised": "A memorised answer",
    "restatement": "Nothing new",
    "rejected": "Already turned down",
    "no_room": "No room",
}

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# A span of time or a percentage is more often a policy than an answer.
_NOT_A_VALUE = re.compile(
    r"\d+(?:\.\d+)?[ -]?(?:%|percent|(?:business |working )?(?:day|hour|minute|second|week|month|year)"
    r"|天|小时|分钟|个月|个工作日)"
)
_VALUE = re.compile(r"(?<![a-z0-9_])(?:\d+(?:[-.,:/]\d+)*|[a-z_]+\d{3,}[a-z0-9]*)(?![a-z0-9_])")
_SHORTEST_VALUE = 3
_RESTATED_WORDS = 0.8
_COMPARED = 10
_QUOTED = 160


@dataclass(frozen=True)
class Drop:
    reason: str
    detail: str
    proposal_id: str | None = None


def screen(remedy: Remedy, similarity: Similarity) -> Drop | None:
    """Why the remedy should be dropped, if it should. It embeds, so call it outside a write."""
    content, failures = remedy.content, remedy.cause.failures
    if isinstance(content, PromptEdit):
        return memorised(content.new, failures, [content.old])
    if not isinstance(content, Experience):
        return None
    advice = content.advice
    with similarity.access.read() as ctx:
        prompts = [_sentences(*prompts_of(ctx, [one.run]), *system_messages(one.run)) for one in failures]
        given = [set(advice_given(ctx, one.run)) for one in failures]
    prompt = _in_half(prompts)
    return (
        memorised(advice, failures, prompt)
        or _restated(advice, "Guidance that the runs were given", _in_half(given), similarity)
        or _restated(advice, "The prompt", prompt, similarity)
    )


def _sentences(*texts: str) -> set[str]:
    return {part.strip() for text in texts for part in _SENTENCE_END.split(text)} - {""}


def _in_half(texts_by_run: list[set[str]]) -> list[str]:
    counts = Counter(text for texts in texts_by_run for text in texts)
    return sorted(text for text, count in counts.items() if 2 * count >= len(texts_by_run))


def memorised(advice: str, failures: list[Failure], prompt: list[str]) -> Drop | None:
    """A number, date or id that only one of the tasks has is that task's, and no fact about the others."""
    each = (_values(f"{one.run.task} {as_text(one.run.output)} {one.grounds}") for one in failures)
    own = {
        value for value, count in Counter(value for values in each for value in values).items() if count == 1
    }
    if copied := _values(advice) & own - _values(" ".join(prompt)):
        return Drop("memorised", f"It holds {min(copied)}, which belongs to one task's data.")
    return None


def _values(text: str) -> set[str]:
    return {one for one in _VALUE.findall(_NOT_A_VALUE.sub(" ", folded(text))) if len(one) >= _SHORTEST_VALUE}


def _restated(advice: str, source: str, texts: list[str], similarity: Similarity) -> Drop | None:
    own = words(advice)
    near = nlargest(_COMPARED, texts, key=lambda text: share_within(own, words(text)))
    for text, closeness in zip(near, similarity.between(advice, near), strict=True):
        theirs = words(text)
        covered = share_within(own, theirs) >= _RESTATED_WORDS and len(theirs) <= 3 * len(own)
        adds = (particulars(advice) - particulars(text) and not own <= theirs) or len(own) > 2 * len(theirs)
        if not adds and (says_the_same(advice, text, closeness) or (covered and not opposed(advice, text))):
            return Drop("restatement", f"{source} already says “{opening(text, _QUOTED)}”")
    return None
