"""Runs with their outcomes and signals, as one reviewer may see them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Select, select
from sqlmodel import col

from core.audits.blindness import hidden_runs
from core.audits.source import choose_series
from core.base.errors import ConflictError, InvalidError
from core.base.workspace import Context
from core.runs.blinding import was_evaluated
from core.runs.bodies import find_rows, load_runs
from core.runs.norms import Norms, recent_norms
from core.runs.search import RunFilter, find_runs, tagged_signals
from core.runs.signals import SIGNALS
from core.runs.units import Unit, unit_name
from core.scoring.feedback import FEEDBACK, Feedback, given, keys_with
from core.scoring.scales import Dimension, primary_dimension
from core.scoring.series import Series, values_in
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

RunStatus = Literal["passed", "failed", "unscored", "hidden"]
OUTCOMES: tuple[RunStatus, ...] = ("passed", "failed", "unscored")
PAGE_SIZE = 50
_MOST_COUNTED = 1000


@dataclass(frozen=True)
class Yardstick:
    """What runs are measured by: the primary dimension from one source, and the recent norms."""

    dimension: Dimension
    series: Series | None
    norms: Norms

    @classmethod
    def of(cls, ctx: Context, unit: Unit = "run") -> "Yardstick":
        dimension = primary_dimension(ctx)
        return cls(dimension, choose_series(ctx, dimension.name, unit=unit), recent_norms(ctx, unit))

    @property
    def unit(self) -> Unit:
        return self.norms.unit

    def verdict(self, value: float | None) -> RunStatus:
        if value is None:
            return "unscored"
        return "passed" if self.dimension.scale.passes(value) else "failed"


@dataclass(frozen=True)
class Listed:
    row: RunRow
    verdict: RunStatus
    value: float | None
    signals: list[str]
    feedback: list[Feedback] = field(default_factory=list)


@dataclass(frozen=True)
class RunList:
    runs: list[Listed]
    yardstick: Yardstick
    count: int
    # False where there may be more than were counted.
    complete: bool
    # What to pass as `before` for the next page.
    older: str | None

    @property
    def has_turns(self) -> bool:
        """Whether two of these runs share a conversation."""
        named = [one.row.conversation_id for one in self.runs if one.row.conversation_id]
        return len(set(named)) < len(named)


def list_runs(
    ctx: Context,
    wanted: RunFilter,
    outcome: str | None = None,
    before: str | None = None,
    size: int = PAGE_SIZE,
) -> RunList:
    """One page of matching runs or conversations.

    A filter on the outcome or on feedback leaves out those that wait in the caller's audit.
    """
    if wanted.unit == "conversation" != unit_name(ctx):
        raise ConflictError("This project counts runs. Choose conversations under Settings, Conversations.")
    yardstick = Yardstick.of(ctx, wanted.unit)
    among, checks = _by_outcome(yardstick, outcome)
    among += _by_feedback(ctx, wanted)
    if wanted.signal == "thin":
        checks.append(_lacking(_scored(yardstick, "passed")))
    found = find_runs(
        ctx, wanted, yardstick.norms, limit=_MOST_COUNTED, before=before, among=among, checks=checks
    )
    hidden = hidden_runs(ctx, found.ids) if among or checks else _evaluated(ctx, found.ids, wanted.text)
    ids = [run_id for run_id in found.ids if run_id not in hidden]
    page = ids[:size]
    rows = find_rows(ctx, page)
    runs = describe_runs(ctx, [rows[run_id] for run_id in page], yardstick)
    older = page[-1] if len(ids) > size else found.stopped_at
    return RunList(runs, yardstick, len(ids), found.stopped_at is None, older)


def describe_runs(ctx: Context, rows: Sequence[RunRow], yardstick: Yardstick) -> list[Listed]:
    hidden = hidden_runs(ctx, [row.id for row in rows])
    visible = [row.key for row in rows if row.id not in hidden]
    values = values_in(ctx, yardstick.series, visible) if yardstick.series else {}
    tagged = tagged_signals(ctx, [row.key for row in rows])
    feedback = {kind: keys_with(ctx, [kind], visible, yardstick.unit) for kind in FEEDBACK}
    described = []
    for row in rows:
        verdict = "hidden" if row.id in hidden else yardstick.verdict(values.get(row.key))
        names = {*tagged[row.key], *yardstick.norms.names(row)} - {"error"}
        if verdict == "passed":
            names.discard("thin")  # There is no failure to explain.
        signals = [name for name in SIGNALS if name in names]
        said = [kind for kind, keys in feedback.items() if row.key in keys]
        described.append(Listed(row, verdict, values.get(row.key), signals, said))
    return described


def _evaluated(ctx: Context, found: list[str], text: str) -> set[str]:
    """The hidden runs that a search may have found by an evaluator's words, which would give them away."""
    rows = find_rows(ctx, [*hidden_runs(ctx, found) - {text.strip()}]) if text else {}
    return {run_id for run_id, row in rows.items() if was_evaluated(load_runs(ctx, [row.key])[row.key])}


def _by_outcome(yardstick: Yardstick, outcome: str | None) -> tuple[list[Select[int]], list[Any]]:
    if outcome and outcome not in OUTCOMES:
        raise InvalidError(f"An outcome is one of {', '.join(OUTCOMES)}.")
    if outcome == "unscored":
        return [], [_lacking(_scored(yardstick))]
    return [_scored(yardstick, outcome)] if outcome else [], []


def _by_feedback(ctx: Context, wanted: RunFilter) -> list[Select[int]]:
    kinds = [kind for kind in FEEDBACK if kind == wanted.feedback]
    if wanted.feedback and not kinds:
        raise InvalidError(f"Feedback is one of {', '.join(FEEDBACK)}.")
    return [select(col(ObservationRow.run_key)).where(given(ctx, kinds, wanted.unit))] if kinds else []


def _scored(yardstick: Yardstick, verdict: str | None = None) -> Select[int]:
    series_key = yardstick.series and yardstick.series.key
    keys = select(col(ObservationRow.run_key)).where(col(ObservationRow.series_key) == series_key)
    passes = yardstick.dimension.scale.passing(col(ObservationRow.value))
    return keys.where(passes if verdict == "passed" else ~passes) if verdict else keys


def _lacking(keys: Select[int]) -> Any:
    return ~keys.where(col(ObservationRow.run_key) == RunRow.key).exists()
