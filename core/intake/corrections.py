"""Scores that go back to an earlier value, as in 1, 0, 1.

Without an id or a time, the third looks like a repeat of the first. It is a correction if it is the last word
of its file, command or request on that score, and another value has been sent since. So whatever is sent
twice in a row changes nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from core.base.errors import VetloopError
from core.base.text import digest
from core.base.workspace import Context
from core.intake.conversations import with_conversations
from core.intake.report import Report
from core.runs.model import Score
from core.runs.redaction import Redactor
from core.scoring.counting import latest
from core.scoring.lookup import of_runs
from core.scoring.scores import Provenance, ScoreBatch, with_id
from db.bulk import chunks, table_of
from db.columns import now
from db.tables.scoring import ScoreRow

_Slot = tuple[object, ...]


class Corrections:
    """The corrections among the batches of one file, command or request. A later row may undo one."""

    def __init__(self) -> None:
        self._waiting: dict[_Slot, tuple[Score, Provenance]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def note(self, ctx: Context, scores: Sequence[Score], provenance: Provenance) -> None:
        """Look through a batch of scores, as they were sent, once it has been stored."""
        if not (self._waiting or any(map(_may_be_one, scores))):
            return
        named = with_conversations(ctx, [with_id(score, provenance) for score in scores])
        last = {_slot(one): (sent, one) for sent, one in zip(scores, named, strict=True)}
        stored = _stored(ctx, {one.run_id for sent, one in last.values() if _may_be_one(sent)})
        for slot, (sent, score) in last.items():
            self._waiting.pop(slot, None)
            if _may_be_one(sent) and any(row.id == score.id for row in stored[slot]):
                for row in latest(stored[slot]):
                    if _corrects(score, row):
                        anew = score.model_copy(update={"id": digest([score.id, row.id, row.at.isoformat()])})
                        self._waiting[slot] = anew, provenance

    @property
    def import_keys(self) -> set[int]:
        return {provenance.import_key for _, provenance in self._waiting.values() if provenance.import_key}

    def store(self, ctx: Context, import_key: int | None = None) -> Report:
        """Store the corrections, or one import's.

        Added to the batches' reports, this one counts them as scores instead of duplicates.
        """
        by_provenance, added = defaultdict(list), 0
        for score, provenance in self._waiting.values():
            if import_key in (None, provenance.import_key):
                by_provenance[provenance].append(score)
        for provenance, scores in by_provenance.items():
            batch = ScoreBatch(ctx, scores, provenance, Redactor.of(ctx), changed_runs={})
            for score in scores:
                # The sender may not give it, or its value is off the scale by now.
                with suppress(VetloopError):
                    added += batch.add(score)
            batch.save()
        return Report(scores=added, duplicates=-added)


def _may_be_one(score: Score) -> bool:
    return score.id is None and score.at is None


def _corrects(score: Score, row: Any) -> bool:
    """An old file must not overrule what a person has said on a page, and cannot overrule a later time."""
    return row.value != score.value and bool(row.channel == "sent" or row.import_key) and row.at <= now()


def _slot(score: Any) -> _Slot:
    place = score.run_id, score.step, score.dimension.casefold()
    return *place, score.source, score.rater, score.source == "human" and bool(score.adjudication)


def _stored(ctx: Context, run_ids: set[str]) -> defaultdict[_Slot, list[Any]]:
    found = defaultdict(list)
    for ids in chunks(run_ids):
        for row in ctx.session.connection().execute(table_of(ScoreRow).select().where(of_runs(ctx, ids))):
            found[_slot(row)].append(row)
    return found
