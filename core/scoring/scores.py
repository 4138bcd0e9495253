"""Writing scores. They are only ever added."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy.orm import aliased
from sqlmodel import col, select

from core.base.errors import ConflictError, InvalidError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.model import Score
from core.runs.redaction import Redactor
from core.scoring.scales import dimensions, note_values
from core.scoring.series import refresh_observations
from db.bulk import chunks, insert_rows
from db.columns import now
from db.tables.scoring import ScoreRow

# How a score came about: sent in a file or request, given in an audit, given to a run that a
# reviewer picked, or made by Vetloop's own judge.
Channel = Literal["sent", "audit", "picked", "judged"]
_IDENTIFYING = ("run_id", "step", "dimension", "source", "rater", "value")


@dataclass(frozen=True)
class Provenance:
    channel: Channel = "sent"
    audit_key: int | None = None
    blind: bool | None = None
    adjudication: bool = False
    withdrawal: bool = False
    rubric: str | None = None
    model: str | None = None


def with_id(score: Score, provenance: Provenance) -> Score:
    """Without an id of its own, a score is known by its content."""
    if score.id:
        return score
    content = [score.model_dump(mode="json", exclude_none=True), provenance.audit_key]
    return score.model_copy(update={"id": digest(content)})


class ScoreBatch:
    """Collects scores that have ids, so that any number of them costs the same few statements."""

    def __init__(self, ctx: Context, ids: Iterable[str], provenance: Provenance, redactor: Redactor) -> None:
        self._ctx = ctx
        self._common = asdict(provenance) | {"project_key": ctx.project_key}
        self._redactor = redactor
        self._declared = {name: found.scale for name, found in dimensions(ctx).items() if not found.inferred}
        self._rows: list[dict[str, Any]] = []
        columns = [ScoreRow.id, *(getattr(ScoreRow, name) for name in _IDENTIFYING)]
        query = select(*columns).where(ScoreRow.project_key == ctx.project_key)
        self._known = {
            row[0]: tuple(row[1:])
            for some in chunks(ids)
            for row in ctx.session.exec(query.where(col(ScoreRow.id).in_(some)))
        }

    def add(self, score: Score) -> bool:
        """False if it is already stored."""
        content = tuple(getattr(score, name) for name in _IDENTIFYING)
        if score.id in self._known:
            if self._known[score.id] != content:
                raise ConflictError(f"score {score.id} is already stored with different content")
            return False
        scale = self._declared.get(score.dimension)
        # An outcome may lie between levels, and customers rate on scales of their own.
        bound = score.source in ("human", "judge") and not self._common["withdrawal"]
        if scale and bound and not scale.holds(score.value):
            raise InvalidError(f"{score.value:g} is off the scale of {score.dimension}, which is {scale}")
        self._known[str(score.id)] = content
        reason = score.reason and self._redactor.text(score.reason)
        self._rows.append(dict(score) | self._common | {"reason": reason, "at": score.at or now()})
        return True

    def save(self, changed_runs: Iterable[str] = ()) -> None:
        """`changed_runs` may have scores that were waiting for them."""
        insert_rows(self._ctx.session, ScoreRow, self._rows)
        note_values(self._ctx, ((row["dimension"], row["value"]) for row in self._rows))
        refresh_observations(self._ctx, [*changed_runs, *(row["run_id"] for row in self._rows)])


def add_scores(ctx: Context, scores: Iterable[Score], provenance: Provenance) -> int:
    """All or none. Returns how many were new."""
    identified = [with_id(score, provenance) for score in scores]
    batch = ScoreBatch(ctx, (str(score.id) for score in identified), provenance, Redactor.of(ctx))
    added = sum(batch.add(score) for score in identified)
    batch.save()
    return added


def export_scores(ctx: Context) -> Iterator[bytes]:
    """One line of JSON for each score that was not withdrawn, oldest first."""
    later = aliased(ScoreRow)
    same = ("project_key", "run_id", "dimension", "source", "rater", "adjudication")
    withdrawal = select(later).where(*(getattr(later, name) == getattr(ScoreRow, name) for name in same))
    withdrawal = withdrawal.where(later.withdrawal, later.key >= ScoreRow.key, col(ScoreRow.step).is_(None))
    query = select(ScoreRow).where(ScoreRow.project_key == ctx.project_key, ~withdrawal.exists())
    query = query.order_by(col(ScoreRow.key))
    for row in ctx.session.exec(query.execution_options(yield_per=1000)):
        yield row.model_dump_json(include=set(Score.model_fields), exclude_none=True).encode() + b"\n"
