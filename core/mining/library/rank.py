"""The order of the review queue: how specific, actionable and representative a candidate is."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, func, select

from core.base.workspace import Context
from core.mining.library.language import particulars, words
from core.proposals.model import Revision
from db.bulk import chunks
from db.tables.proposals import EvidenceRow

_ACTION = re.compile(
    r"\b(?:add|answer|apply|ask|call|check|choose|compare|confirm|convert|count|exclude|filter|give|hand"
    r"|include|list|look up|pass|query|quote|read|refuse|reply|report|retry|round|route|run|search|send"
    r"|set|state|stop|subtract|sum|tell|transfer|use|verify|write|never|do not)\b"
    r"|调用|查询|检查|核对|确认|使用|读取|询问|回答|统计|过滤|筛选|排除|转交|告知|不要|先",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"\b(?:careful(?:ly)?|appropriate(?:ly)?|proper(?:ly)?|correctly|better|improve|try to|consider|maybe"
    r"|as needed|if possible|pay attention|best practices?)\b|注意|尽量|适当|小心|认真|仔细|可能|改进",
    re.IGNORECASE,
)
# With this many runs behind it, a candidate is half as representative as it can be.
_HALFWAY_RUNS = 4


@dataclass(frozen=True)
class Rank:
    """How specific, actionable and representative a candidate is.

    Each part runs from 0 to 1. It orders the queue, and says nothing of whether the advice is right.
    """

    specific: float
    actionable: float
    runs: int

    @property
    def representative(self) -> float:
        return self.runs / (self.runs + _HALFWAY_RUNS)

    @property
    def score(self) -> float:
        return (self.specific + self.actionable + self.representative) / 3


def ranks_of(ctx: Context, revisions: Sequence[Revision]) -> dict[int, Rank]:
    query = select(EvidenceRow.revision_key, func.count(col(EvidenceRow.run_id).distinct()))
    query = query.group_by(col(EvidenceRow.revision_key))
    runs = {
        key: count
        for keys in chunks(revision.key for revision in revisions)
        for key, count in ctx.session.exec(query.where(col(EvidenceRow.revision_key).in_(keys)))
    }
    return {one.key: _rank(one.content, runs.get(one.key, 0)) for one in revisions}


def ranked(ctx: Context, revisions: Sequence[Revision]) -> list[Revision]:
    """The revisions by rank, the best first. Among equals, the one that has waited longest leads."""
    ranks = ranks_of(ctx, revisions)
    return sorted(revisions, key=lambda revision: (-ranks[revision.key].score, revision.key))


def specificity(advice: str, trigger: str) -> float:
    """How specific advice and its trigger are, from 0 to 1.

    Names and values count most. Words count up to a dozen, so that length alone cannot win.
    """
    named = min(len(particulars(advice)) / 2, 1)
    said = min(len(words(_VAGUE.sub(" ", advice))) / 12, 1)
    return 0.4 * named + 0.35 * said + 0.25 * min(len(words(trigger)) / 4, 1)


def texts_in(value: object) -> Iterator[str]:
    """Every text in a revision's content, whatever its kind."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(part)


def _rank(content: Mapping[str, Any], runs: int) -> Rank:
    advice = " ".join(
        texts_in(content.get("advice") or content.get("new") or content.get("steps") or content)
    )
    acts, names = bool(_ACTION.search(advice)), bool(particulars(advice))
    actionable = 0.2 + 0.55 * acts + 0.25 * names - 0.25 * len(_VAGUE.findall(advice))
    return Rank(specificity(advice, content.get("trigger_condition", "")), max(actionable, 0), runs)
