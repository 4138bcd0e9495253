"""Writing scores. They are only ever added."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import Any, Literal

import orjson
from sqlmodel import col, select

from core.base.errors import ConflictError, ForbiddenError, InvalidError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.arrivals import note_arrival
from core.runs.bodies import find_rows
from core.runs.erasing import ERASED, erased_among, known_conversations
from core.runs.model import Score
from core.runs.redaction import Redactor
from core.runs.units import is_joined_id, joined_id
from core.scoring.cardinality import Room
from core.scoring.lookup import index_keys, of_indexed_runs
from core.scoring.rescaling import note_stored, off_scale_warning
from core.scoring.scales import Dimension, Spellings, dimension_names, dimensions
from core.scoring.series import refresh_observations
from db.bulk import chunks, insert_rows
from db.columns import now
from db.tables.audits import AuditRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

# How a score came about: sent in a file or request, given in an audit, given to a run that a
# reviewer picked, or made by Vetloop's own judge.
Channel = Literal["sent", "audit", "picked", "judged"]
_IDENTIFYING = ("run_id", "id", "step", "dimension", "source", "rater", "value")
_slot = attrgetter("run_id", "dimension", "source", "rater", "adjudication")


@dataclass(frozen=True)
class Provenance:
    channel: Channel = "sent"
    audit_key: int | None = None
    blind: bool | None = None
    adjudication: bool = False
    withdrawal: bool = False
    rubric: str | None = None
    model: str | None = None
    import_key: int | None = None


def with_id(score: Score, provenance: Provenance) -> Score:
    """The score with an id: its own, or else a digest of its content."""
    if score.id:
        return score
    content = score.model_dump(mode="json", exclude_none=True) | {"dimension": score.dimension.casefold()}
    return score.model_copy(update={"id": digest([content, provenance.audit_key])})


class ScoreBatch:
    """A batch of scores that have ids, collected so that any number of them costs the same few statements.

    `changed_runs` has the keys of runs that were just written, by id. Scores may have waited for them.
    """

    def __init__(
        self,
        ctx: Context,
        coming: Collection[Score],
        provenance: Provenance,
        redactor: Redactor,
        changed_runs: Mapping[str, int],
    ) -> None:
        self._ctx = ctx
        self._common = asdict(provenance) | {"project_key": ctx.project_key}
        self._redactor = redactor
        names = dimension_names(ctx) if coming else []
        self._spellings = Spellings(names)
        self._dimensions = dimensions(
            ctx, {self._spellings.stored(score.dimension) for score in coming}.intersection(names)
        )
        # What Vetloop's own judge and audits give is bounded by the rubrics.
        self._room = Room(ctx, names) if provenance.channel == "sent" else None
        self._rows: list[dict[str, Any]] = []
        self._changed_runs = changed_runs
        other_runs = {score.run_id for score in coming} - changed_runs.keys()
        self._place_of = {**changed_runs, **index_keys(ctx, other_runs)}
        self._known = _stored_twins(ctx, coming, self._place_of)

    def add(self, score: Score) -> bool:
        """Add a score to the batch. False if it is already stored."""
        if score.source == "human" and not self._ctx.may("review"):
            raise ForbiddenError("a human score takes a reviewer, or a key with the scope “review”")
        row = dict(score) | {"dimension": self._spellings.stored(score.dimension)}
        del row["picked"]  # It is stored as the channel.
        if known := self._known.get((score.run_id, score.id)):
            if not _same(known, row):
                raise ConflictError(f"score {score.id} is already stored with different content")
            return False
        found = self._dimensions.get(row["dimension"])
        # An outcome may lie between levels, and customers rate on scales of their own.
        bound = score.source in ("human", "judge") and not self._common["withdrawal"]
        if found and bound and not found.inferred and not found.scale.holds(score.value):
            raise InvalidError(f"{score.value:g} is off the scale of {found.name}, which is {found.scale}")
        if self._room:
            self._room.take(row)
        self._known[score.run_id, score.id] = row
        reason = score.reason and self._redactor.text(score.reason)
        self._rows.append(row | self._provenance(score) | {"reason": reason, "at": score.at or now()})
        return True

    def save(self, *, same_file: bool = False) -> list[str]:
        """Store the batch. Returns a warning for each dimension on which it has scores off the scale."""
        self._name_conversations()
        self._keep_erased()
        for row in self._rows:
            row["filed_under"] = self._place_of[row["run_id"]]
        insert_rows(self._ctx.session, ScoreRow, self._rows)
        if self._rows:
            note_arrival(self._ctx)
        known = note_stored(self._ctx, self._rows, same_file=same_file)
        scored = {row["run_id"]: row["filed_under"] for row in self._rows}
        scored_runs = {run_id: place for run_id, place in scored.items() if place != AHEAD_OF_RUN}
        refresh_observations(self._ctx, {**self._changed_runs, **scored_runs})
        return [warning for about in known.values() if (warning := self._off_scale(about))]

    def _off_scale(self, about: Dimension) -> str | None:
        own = (row for row in self._rows if row["dimension"] == about.name)
        strays = [row for row in own if not about.counts(row["source"], row["value"])]
        before = self._dimensions.get(about.name)
        # A new guess of the scale may also leave earlier scores off it.
        count = max(len(strays), about.off_scale - (before.off_scale if before else 0))
        return (
            off_scale_warning(about, [(row["run_id"], row["value"]) for row in strays], count)
            if count
            else None
        )

    def _provenance(self, score: Score) -> dict[str, Any]:
        """The provenance to store the score with.

        A score that says it was blind cannot undo what an audit knows of its rater.
        """
        known = self._common
        if score.source != "human":
            return known
        return known | {
            "channel": "picked" if score.picked and known["channel"] == "sent" else known["channel"],
            "blind": score.blind if known["blind"] is None else known["blind"] and score.blind is not False,
            "adjudication": known["adjudication"] or bool(score.adjudication),
        }

    def _name_conversations(self) -> None:
        """Judges and reviewers score a conversation by its row's id, and readers know it by its own."""
        unnamed = [row for row in self._rows if is_joined_id(row["run_id"]) and not row["conversation_id"]]
        stored = find_rows(self._ctx, (row["run_id"] for row in unnamed))
        for row in unnamed:
            row["conversation_id"] = (whole := stored.get(row["run_id"])) and whole.conversation_id

    def _keep_erased(self) -> None:
        """Strip the reasons and customers' names from the scores of erased runs.

        A late score must not bring back the words or the name of a customer who was forgotten.
        """
        telling = [
            row
            for row in self._rows
            if row["reason"] or row["conversation_id"] or row["source"] == "customer"
        ]
        erased = erased_among(self._ctx, {row["run_id"] for row in telling})
        # In a project that counts runs, a forgotten conversation has no row of its own.
        named = {row["conversation_id"] for row in telling if is_joined_id(row["run_id"])} - {None}
        erased |= {joined_id(name) for name, gone in known_conversations(self._ctx, named).items() if gone}
        for row in telling:
            if row["run_id"] in erased:
                row |= {"reason": None, "conversation_id": None}
                row |= {"rater": ERASED if row["source"] == "customer" else row["rater"]}


def _stored_twins(
    ctx: Context, scores: Iterable[Score], place_of: Mapping[str, int]
) -> dict[tuple[str, str | None], dict[str, Any]]:
    """The stored scores with the same run and id as these, by run and id.

    An id tells apart the scores of one run, so two tables may both number their rows.
    """
    query = select(*(getattr(ScoreRow, name) for name in _IDENTIFYING))
    twins = {}
    for some in chunks(scores):
        same_runs = of_indexed_runs(ctx, {score.run_id: place_of[score.run_id] for score in some})
        for row in ctx.session.exec(
            query.where(same_runs, col(ScoreRow.id).in_({score.id for score in some}))
        ):
            twins[row.run_id, row.id] = row._asdict()
    return twins


def _same(known: dict[str, Any], sent: dict[str, Any]) -> bool:
    return (
        all(known[name] == sent[name] for name in ("step", "source", "value"))
        and known["dimension"].casefold() == sent["dimension"].casefold()
        and known["rater"] in (sent["rater"], ERASED)
    )


def add_scores(ctx: Context, scores: Iterable[Score], provenance: Provenance) -> int:
    """Store the scores, all or none. Returns how many were new."""
    identified = [with_id(score, provenance) for score in scores]
    batch = ScoreBatch(ctx, identified, provenance, Redactor.of(ctx), changed_runs={})
    added = sum(batch.add(score) for score in identified)
    batch.save()
    return added


def export_scores(ctx: Context) -> Iterator[bytes]:
    """One line of JSON for each score that was not withdrawn, oldest first."""
    query = select(ScoreRow).where(ScoreRow.project_key == ctx.project_key).order_by(col(ScoreRow.key))
    withdrawn_at = {_slot(row): row.key for row in ctx.session.exec(query.where(ScoreRow.withdrawal))}
    of_suspects = select(AuditRow.key).where(AuditRow.project_key == ctx.project_key, ~col(AuditRow.random))
    fault_queues = set(ctx.session.exec(of_suspects))
    for row in ctx.session.exec(query.execution_options(yield_per=1000)):
        if row.step is None and row.key <= withdrawn_at.get(_slot(row), 0):
            continue
        fields = row.model_dump(mode="json", include=set(Score.model_fields))
        picked = row.channel == "picked" or row.audit_key in fault_queues
        fields |= {"picked": picked or None, "adjudication": row.adjudication or None}
        yield orjson.dumps({name: value for name, value in fields.items() if value is not None}) + b"\n"
