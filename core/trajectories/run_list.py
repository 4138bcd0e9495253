"""Runs with their outcomes and signals, as one reviewer may see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from sqlalchemy import Select, select
from sqlmodel import col

from core.audits.blindness import hidden_runs
from core.audits.source import choose_series
from core.base.errors import ConflictError, InvalidError
from core.base.rows import own_row
from core.base.text import counted
from core.base.workspace import Context
from core.runs.blinding import was_evaluated
from core.runs.bodies import find_rows, load_runs
from core.runs.norms import Norms, recent_norms
from core.runs.search import Found, RunFilter, find_runs, tagged_signals
from core.runs.signals import SIGNALS
from core.runs.turns import turn_ids
from core.runs.units import Unit, unit_name
from core.scoring.feedback import FEEDBACK, Feedback, given, keys_with
from core.scoring.scales import Dimension, primary_dimension
from core.scoring.series import Series, values_in
from db.bulk import chunks
from db.tables.audits import AuditItemRow, AuditRow
from db.tables.mining import FailureGroupRow, GroupRunRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

RunStatus = Literal["passed", "failed", "unscored", "hidden"]
OUTCOMES: tuple[RunStatus, ...] = ("passed", "failed", "unscored")
PAGE_SIZE = 50
_MOST_COUNTED = 1000
_MOST_STRETCHES = 5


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
    # How many runs that wait in the caller's audit were left out, whether or not they match.
    withheld: int

    @property
    def has_turns(self) -> bool:
        """Whether two of these runs share a conversation."""
        named = [one.row.conversation_id for one in self.runs if one.row.conversation_id]
        return len(set(named)) < len(named)


class Search:
    """The runs that match a filter, as far as the caller may know.

    A filter that would give an outcome away is not applied to the runs that wait in the caller's audit.
    Those are `withheld`: left out whether or not they match.
    """

    def __init__(self, ctx: Context, wanted: RunFilter, outcome: str | None = None) -> None:
        if wanted.unit == "conversation" != unit_name(ctx):
            raise ConflictError(
                "This project counts runs. Choose conversations under Settings, Conversations."
            )
        self.yardstick = Yardstick.of(ctx, wanted.unit)
        self._ctx, self._wanted = ctx, wanted
        self._among, self._checks = _by_outcome(self.yardstick, outcome)
        self._among += [*_by_feedback(ctx, wanted), *_by_cause(ctx, wanted.cause)]
        if wanted.signal == "thin":
            self._checks.append(_lacking(_scored(self.yardstick, "passed")))
        if self._among or self._checks:
            self.withheld = self._waiting()
        else:
            self.withheld = _evaluated(ctx, self._waiting() - {wanted.text}) if wanted.text else set()

    def stretches(self, before: str | None = None) -> Iterator[Found]:
        """The matches, newest first, in stretches that each take a bounded time to find."""
        while True:
            found = find_runs(
                self._ctx,
                self._wanted,
                self.yardstick.norms,
                limit=_MOST_COUNTED,
                before=before,
                among=self._among,
                checks=self._checks,
                skip=self.withheld,
            )
            yield found
            if not (before := found.stopped_at):
                return

    def _waiting(self) -> set[str]:
        """The runs in the caller's audits that match the filters which give nothing away."""
        ctx, wanted = self._ctx, self._wanted
        items = select(col(AuditItemRow.run_id)).join(AuditRow)
        items = items.where(col(AuditRow.project_key) == ctx.project_key, col(AuditRow.closed_at).is_(None))
        drawn = set(ctx.session.scalars(items))
        keys = [row.key for row in find_rows(ctx, hidden_runs(ctx, {*drawn, *turn_ids(ctx, drawn)})).values()]
        harmless = replace(wanted, text="", signal=None if wanted.signal == "thin" else wanted.signal)
        return {
            run_id
            for some in chunks(keys)
            for run_id in find_runs(
                ctx,
                harmless,
                self.yardstick.norms,
                limit=len(some),
                among=[select(col(RunRow.key)).where(col(RunRow.key).in_(some)).correlate(None)],
            ).ids
        }


def list_runs(
    ctx: Context,
    wanted: RunFilter,
    outcome: str | None = None,
    before: str | None = None,
    size: int = PAGE_SIZE,
) -> RunList:
    """One page of matching runs or conversations."""
    search = Search(ctx, wanted, outcome)
    ids: list[str] = []
    for found in islice(search.stretches(before), _MOST_STRETCHES):
        ids += found.ids
        if len(ids) >= size:
            break
    page = ids[:size]
    rows = find_rows(ctx, page)
    runs = describe_runs(ctx, [rows[run_id] for run_id in page], search.yardstick)
    older = page[-1] if len(ids) > size else found.stopped_at
    return RunList(runs, search.yardstick, len(ids), found.stopped_at is None, older, len(search.withheld))


def withheld_note(count: int, unit: Unit) -> str:
    verb, their = ("is", "its outcome") if count == 1 else ("are", "their outcomes")
    return (
        f"{counted(count, unit)} waiting for your label in an audit {verb} left out, "
        f"because this filter could reveal {their}."
    )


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


def _evaluated(ctx: Context, run_ids: set[str]) -> set[str]:
    """Those that a search could find by an evaluator's words, which would give them away."""
    rows = find_rows(ctx, run_ids)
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


def _by_cause(ctx: Context, key: int | None) -> list[Select[int]]:
    if key is None:
        return []
    group = own_row(ctx, FailureGroupRow, key, "cause numbered")
    members = select(col(GroupRunRow.run_key)).where(
        col(GroupRunRow.group_key) == key, col(GroupRunRow.current)
    )
    return _by_cause(ctx, group.merged_into) or [members]


def _scored(yardstick: Yardstick, verdict: str | None = None) -> Select[int]:
    series_key = yardstick.series and yardstick.series.key
    keys = select(col(ObservationRow.run_key)).where(col(ObservationRow.series_key) == series_key)
    passes = yardstick.dimension.scale.passing(col(ObservationRow.value))
    return keys.where(passes if verdict == "passed" else ~passes) if verdict else keys


def _lacking(keys: Select[int]) -> Any:
    return ~keys.where(col(ObservationRow.run_key) == RunRow.key).exists()
