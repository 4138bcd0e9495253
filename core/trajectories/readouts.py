"""Runs and scores as programs read them back. Audits and trials hide the same things as on the pages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel
from sqlmodel import col, select

from core.audits.blindness import hidden_runs, note_shown
from core.base.paging import Page, page_of_rows
from core.base.workspace import Access, Context
from core.runs.bodies import to_json
from core.runs.concealment import concealed
from core.runs.limits import MEGABYTE
from core.runs.model import Run, Source, Step
from core.runs.post_mortems import PostMortem
from core.runs.search import RunFilter
from core.runs.units import joined_id
from core.scoring.counting import latest, scores_of
from core.scoring.feedback import Feedback
from core.scoring.lookup import of_runs
from core.scoring.scales import Spellings, dimensions
from core.trajectories.conversation_review import review_conversation
from core.trajectories.run_list import Listed, RunStatus, list_runs
from core.trajectories.run_review import open_run, visible_runs
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow

# A page of runs ends once it holds this much.
_PAGE_BYTES = 16 * MEGABYTE


class ScoreReadout(BaseModel):
    """A stored score. `channel` says how it came about: sent, audit, picked or judged."""

    run_id: str
    conversation_id: str | None
    dimension: str
    source: Source
    rater: str
    value: float
    reason: str | None
    step: str | None
    at: datetime
    id: str
    channel: str
    audit: int | None
    blind: bool | None
    adjudication: bool
    withdrawal: bool
    rubric: str | None
    model: str | None

    @classmethod
    def of(cls, row: ScoreRow) -> Self:
        return cls(**row.model_dump(), audit=row.audit_key)


class ListedRun(Run):
    """A run as it was sent, with how it did on the primary dimension. `steps` is null unless asked for.

    While it waits for the caller's label in an audit, `verdict` is "hidden" and nothing gives it away.
    """

    id: str
    steps: list[Step] | None  # type: ignore[assignment]
    step_count: int
    verdict: RunStatus
    primary_score: float | None
    signals: list[str]
    feedback_kinds: list[Feedback]

    @classmethod
    def of(cls, listed: Listed, run: Run, **more: Any) -> Self:
        row = listed.row
        stored = {"id": row.id, "started_at": row.started_at, "step_count": row.step_count}
        judged: dict[str, Any] = {
            "verdict": listed.verdict,
            "primary_score": listed.value,
            "signals": listed.signals,
        }
        judged["feedback_kinds"] = listed.feedback
        # `dict` would take a run with a key of its own named "keys" for a mapping.
        return cls.model_validate(dict(iter(run)) | stored | judged | more)


class RunPage(Page[ListedRun]):
    """Some of a list of runs. Pass `next` as `cursor` until it is null, even after a short or empty page.

    `withheld` counts the runs that wait for the caller's label in an audit, and were left out of the whole
    list because the filter would give their outcomes away.
    """

    withheld: int


class RunReadout(ListedRun):
    """One run, whole, with the scores that count, the step that each reviewer marked, and its post-mortem."""

    scores: list[ScoreReadout]
    marks: dict[str, str]
    post_mortem: PostMortem | None = None


class ConversationReadout(BaseModel):
    """A conversation's turns, oldest first, and the scores that name it as a whole.

    `whole` has it as one record, once it has ended in a project that counts conversations.
    """

    id: str
    turns: list[ListedRun]
    scores: list[ScoreReadout]
    whole: RunReadout | None


@dataclass(frozen=True)
class ScoreFilter:
    """Which scores to list. With `superseded`, also those given again or withdrawn since."""

    run: str | None = None
    dimension: str | None = None
    source: Source | None = None
    rater: str | None = None
    version: str | None = None
    audit: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    superseded: bool = False
    conversation: str | None = None


def read_run(access: Access, run_id: str) -> RunReadout:
    with access.read() as ctx:
        opened = open_run(ctx, run_id)
    note_shown(access, [run_id])
    scores = [*map(ScoreReadout.of, opened.scores)]
    said = {"scores": scores, "marks": opened.marks, "post_mortem": opened.post_mortem}
    return RunReadout.of(opened.listed, opened.run, **said)


def read_conversation(access: Access, conversation_id: str) -> ConversationReadout:
    with access.read() as ctx:
        opened = review_conversation(ctx, conversation_id)
    note_shown(access, [turn.listed.row.id for turn in opened.turns])
    return ConversationReadout(
        id=conversation_id,
        turns=[ListedRun.of(turn.listed, turn.run, steps=None) for turn in opened.turns],
        scores=[*map(ScoreReadout.of, opened.scores)],
        whole=read_run(access, opened.joined) if opened.joined else None,
    )


def page_of_runs(
    access: Access, wanted: RunFilter, outcome: str | None, cursor: str | None, limit: int, *, steps: bool
) -> RunPage:
    """The runs that Trajectories would list, newest first."""
    items: list[ListedRun] = []
    with access.read() as ctx:
        found, size = list_runs(ctx, wanted, outcome, cursor, limit), 0
        for listed in found.runs:
            [run] = visible_runs(ctx, [listed])  # One at a time, since any may be large.
            items.append(ListedRun.of(listed, run) if steps else ListedRun.of(listed, run, steps=None))
            if (size := size + len(to_json(items[-1]))) >= _PAGE_BYTES:
                break
    note_shown(access, [item.id for item in items])
    following = items[-1].id if len(items) < len(found.runs) else found.older
    return RunPage(items=items, next=following, withheld=found.withheld)


def page_of_scores(access: Access, wanted: ScoreFilter, cursor: int | None, limit: int) -> Page[ScoreReadout]:
    """One page of scores, the last stored first.

    It leaves out those of runs that an audit or a trial hides from the caller.
    """
    with access.read() as ctx:
        query = select(ScoreRow).where(*_matching(ctx, wanted))
        rows, following = page_of_rows(ctx, query, ScoreRow.key, cursor, limit)
        run_ids = {row.run_id for row in rows}
        of_trials = select(RunRow.id).where(RunRow.project_key == ctx.project_key, concealed(ctx))
        hidden = {*hidden_runs(ctx, run_ids), *ctx.session.exec(of_trials.where(col(RunRow.id).in_(run_ids)))}
        shown = [row for row in rows if row.run_id not in hidden]
        if not wanted.superseded:
            counting = {score.key for score in latest(scores_of(ctx, run_ids - hidden))}
            shown = [row for row in shown if row.key in counting]
    note_shown(access, {row.run_id for row in shown})
    return Page(items=[*map(ScoreReadout.of, shown)], next=following)


def _matching(ctx: Context, wanted: ScoreFilter) -> list[Any]:
    # Adding zero hides the project's index, through which every page would sort all of its scores.
    named = filter(None, [wanted.run, wanted.conversation and joined_id(wanted.conversation)])
    conditions: list[Any] = [of_runs(ctx, [name]) for name in named] or [
        ScoreRow.project_key + 0 == ctx.project_key
    ]
    dimension = wanted.dimension and Spellings(dimensions(ctx)).stored(wanted.dimension)
    equal = {
        "dimension": dimension,
        "source": wanted.source,
        "rater": wanted.rater,
        "audit_key": wanted.audit,
    }
    for name, value in equal.items():
        if value is not None:
            conditions.append(getattr(ScoreRow, name) == value)
    if wanted.version:
        runs = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.id == ScoreRow.run_id)
        conditions.append(runs.where(RunRow.version == wanted.version).exists())
    if wanted.since:
        conditions.append(ScoreRow.at >= wanted.since)
    if wanted.until:
        conditions.append(ScoreRow.at < wanted.until)
    return conditions
