"""The confidence in a revision, and its ranking weight.

Confidence starts from the evidence and moves with a measured effect. With any concern, it gives the weight.

At approval, confidence is 0.5, plus up to 0.2 for evidence (0.1 at three runs). It gains 0.15 if the revision
is tested, and loses 0.25 if a trial found harm. With a verdict on the live effect, it is at least 0.9 if that
helps and at most 0.1 if it harms. The weight is 0.8 + 0.4 * confidence, and is halved by a concern. A
revision is unused if it was released over 30 days ago and no call retrieved it in the last 30 days, although
there were at least 100.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, cast

from sqlmodel import col, select
from typing_extensions import TypedDict

from core.base.validation import shaped_as
from core.base.workspace import Context
from core.guidance.ranking import weight_of
from core.monitoring.effects.live import Effect
from core.proposals.model import Revision
from core.proposals.store import evidence_of
from db.bulk import chunks, insert_rows
from db.tables.proposals import ConfidenceRow

Concern = Literal["harmful", "expired", "unused"]

UNUSED_AFTER = timedelta(days=30)
_NO_EVIDENCE, _MOST_FROM_EVIDENCE, _RUNS_FOR_HALF = 0.5, 0.2, 3
_IF_TESTED, _IF_FAILED = 0.15, -0.25
_IF_IT_HELPS, _IF_IT_HARMS = 0.9, 0.1
_DOWN_WEIGHT = 0.5


class EffectReadout(TypedDict):
    """A served revision's live effect, and the confidence and ranking weight that follow from it."""

    id: str
    revision: int
    title: str
    untested: bool
    start: float
    confidence: float
    weight: float
    concern: Concern | None
    effect: Annotated[dict[str, Any], shaped_as(Effect)]
    retrieved_at: datetime | None
    measured_at: datetime | None


@dataclass(frozen=True)
class Assessment:
    revision: Revision
    start: float
    confidence: float
    # What the next release will rank it by.
    weight: float
    concern: Concern | None
    effect: Effect
    retrieved_at: datetime | None
    measured_at: datetime | None

    def as_json(self) -> EffectReadout:
        revision = self.revision
        named = {"id": revision.id, "revision": revision.number, "title": revision.title}
        more = {"untested": revision.untested, "effect": self.effect.model_dump()}
        return cast(EffectReadout, vars(self) | named | more)


def begin(ctx: Context, revisions: Sequence[Revision], failed: Collection[int]) -> None:
    """Store each revision's starting confidence, at approval. `failed` did harm in a trial."""
    evidence = evidence_of(ctx, [revision.key for revision in revisions])
    rows = []
    for revision in revisions:
        runs = len({one.run_id for one in evidence[revision.key]})
        start = _NO_EVIDENCE + _MOST_FROM_EVIDENCE * runs / (runs + _RUNS_FOR_HALF)
        start += _IF_FAILED if revision.key in failed else _IF_TESTED * (not revision.untested)
        figures = {"start": start, "confidence": start, "weight": weight_of(start), "effect": {}}
        rows.append({"revision_key": revision.key, "project_key": ctx.project_key, **figures})
    insert_rows(ctx.session, ConfidenceRow, rows)


def confidence_after(start: float, effect: Effect) -> float:
    """The confidence once a measured effect has moved it from `start`.

    The pass rate alone moves nothing: it is high for any advice on easy tasks, and low on hard ones.
    """
    if effect.verdict == "helps":
        return max(start, _IF_IT_HELPS)
    return min(start, _IF_IT_HARMS) if effect.verdict == "harms" else start


def concern_about(revision: Revision, effect: Effect, at: datetime, *, unused: bool) -> Concern | None:
    if effect.verdict == "harms":
        return "harmful"
    if (expires := revision.content.get("expires")) and date.fromisoformat(expires) < at.date():
        return "expired"
    return "unused" if unused else None


def weight_with(confidence: float, concern: Concern | None) -> float:
    return weight_of(confidence) * (_DOWN_WEIGHT if concern else 1)


def rows_of(ctx: Context, revisions: Sequence[Revision]) -> dict[int, ConfidenceRow]:
    query = select(ConfidenceRow).where(ConfidenceRow.project_key == ctx.project_key)
    return {
        row.revision_key: row
        for keys in chunks(revision.key for revision in revisions)
        for row in ctx.session.exec(query.where(col(ConfidenceRow.revision_key).in_(keys)))
    }
