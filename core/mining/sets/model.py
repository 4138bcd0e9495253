"""A set of remedies: what was asked for, and how far it has come."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlmodel import col, select

from core.base.rows import own_row
from core.base.workspace import Context
from core.policies.limits import RiseLimits
from core.proposals.model import Target
from core.trials.matching import Match
from core.trials.plans import MOST_REPEATS, Scoring
from db.tables.mining import RemedySetRow

Stage = Literal[
    "mining", "together", "revising", "revised", "each", "pruned", "confirming", "done", "cancelled"
]
Fate = Literal["kept", "harmful", "idle", "withdrawn"]
ENDED: tuple[Stage, ...] = ("done", "cancelled")
CHOOSING, CONFIRMING = "remedies-choosing", "remedies-confirming"


class SetPlan(RiseLimits):
    """How to try the remedies. `cases` names a set of your own to choose on, beside the cases from runs."""

    cases: str | None = None
    scoring: Scoring | None = None
    match: Match = "exact"
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 1


class Member(BaseModel):
    """One remedy of a set. `trial` is the one that measured what it adds to the others."""

    id: str
    revision: int
    cause: int
    fate: Fate = "kept"
    why: str = ""
    first_revision: int
    revised: bool = False
    trial: int | None = None

    @property
    def name(self) -> str:
        return f"{self.id}@{self.revision}"

    @property
    def target(self) -> Target:
        return Target(self.id, self.revision, "candidate")


class Progress(BaseModel):
    """`trials` are in order, and `best` is the better of those of the whole set on the cases for choosing."""

    members: list[Member] = []
    scoring: Scoring = "check"
    choosing: int | None = None  # A version of that case set.
    confirming: int | None = None
    trials: list[int] = []
    best: int = 0  # Until the first trial has ended.
    confirmation: int | None = None
    # What each case of the trial under way stands for, by its key.
    weights: dict[int, float] = {}
    ending: str = ""  # Why it ended with no confirmation.
    error: str = ""

    @property
    def kept(self) -> list[Member]:
        return [one for one in self.members if one.fate == "kept"]

    @property
    def left_out(self) -> list[Member]:
        return [one for one in self.members if one.fate in ("harmful", "idle")]


def set_row(ctx: Context, key: int) -> RemedySetRow:
    return own_row(ctx, RemedySetRow, key, "set of remedies numbered")


def set_rows(ctx: Context, limit: int) -> list[RemedySetRow]:
    """The newest first. Only the newest can be under way."""
    query = select(RemedySetRow).where(RemedySetRow.project_key == ctx.project_key)
    return list(ctx.session.exec(query.order_by(col(RemedySetRow.key).desc()).limit(limit)))


def under_way(ctx: Context) -> RemedySetRow | None:
    return next((row for row in set_rows(ctx, 1) if row.stage not in ENDED), None)
