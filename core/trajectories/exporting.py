"""The runs that a filter lists, as files. They conceal whatever the list and a run's page conceal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from core.audits.blindness import hidden_runs, note_shown
from core.base.sheets import to_csv
from core.base.text import as_text
from core.base.workspace import Access, Context
from core.runs.blinding import blinded
from core.runs.bodies import find_rows, load_runs, size_of_runs, to_json
from core.runs.limits import MEGABYTE
from core.runs.model import Run
from core.runs.search import RunFilter
from core.runs.signals import SIGNALS
from core.runs.turns import turn_ids
from core.runs.units import Unit
from core.scoring.feedback import FEEDBACK
from core.trajectories.run_list import Listed, Search, Yardstick, describe_runs
from db.bulk import chunks
from db.tables.runs import RunRow

# What a browser may download. The server holds such a file in memory.
MOST_ROWS = 10_000
MOST_MEGABYTES = 200

_RUNS_AT_ONCE = 100
# Excel's cells hold 32,767 characters, and it breaks a row at a longer one.
_LONGEST_CELL = 10_000
_COLUMNS = (
    *("id", "started_at_utc", "outcome", "score", "task", "answer", "error", "feedback", "signals"),
    *("version", "task_type", "task_id", "user", "tenant", "model", "features", "conversation_id", "origin"),
    *("turns", "steps", "duration_s", "cost_usd", "cost_is_estimate"),
)


@dataclass(frozen=True)
class Selection:
    """The ids of all that a filter lists, newest first, and how many runs an audit withheld from it."""

    ids: list[str]
    unit: Unit
    withheld: int


def select_runs(ctx: Context, wanted: RunFilter, outcome: str | None, most: int | None = None) -> Selection:
    """Find every match, or stop at `most`."""
    search = Search(ctx, wanted, outcome)
    ids = (run_id for found in search.stretches() for run_id in found.ids)
    return Selection([*islice(ids, most)], wanted.unit, len(search.withheld))


def select_for_download(ctx: Context, wanted: RunFilter, outcome: str | None) -> Selection | None:
    """Find every match, or return None as soon as they are known to be too many for a browser."""
    selection = select_runs(ctx, wanted, outcome, MOST_ROWS + 1)
    return selection if len(selection.ids) <= MOST_ROWS else None


def lines_fit_a_download(ctx: Context, selection: Selection) -> bool:
    keys = (row.key for ids in chunks(selection.ids) for row in _as_sent(ctx, ids))
    return size_of_runs(ctx, keys) <= MOST_MEGABYTES * MEGABYTE


def as_csv(access: Access, selection: Selection) -> bytes:
    """One row for each run or conversation, without its steps. Long texts are cut, and end in "…"."""
    with access.read() as ctx:
        sheet = to_csv(_COLUMNS, _sheet_rows(ctx, selection))
    note_shown(access, selection.ids)
    return sheet


def as_lines(access: Access, selection: Selection) -> Iterator[bytes]:
    """One line of the run format for each run, which `import` reads. A conversation gives its turns."""
    note_shown(access, selection.ids)
    with access.read() as ctx:
        for ids in chunks(selection.ids, _RUNS_AT_ONCE):
            rows = _as_sent(ctx, ids)
            hidden = hidden_runs(ctx, [row.id for row in rows])
            for row, run in _with_bodies(ctx, rows):
                yield to_json(blinded(run) if row.id in hidden else run) + b"\n"


def _rows(ctx: Context, ids: list[str]) -> list[RunRow]:
    stored = find_rows(ctx, ids)
    return [stored[run_id] for run_id in ids if run_id in stored]


def _as_sent(ctx: Context, ids: Iterable[str]) -> list[RunRow]:
    """These rows, newest first, with its turns in place of each conversation."""
    rows = find_rows(ctx, [*(ids := list(ids)), *turn_ids(ctx, ids)]).values()
    sent = (row for row in rows if row.turns is None)
    return sorted(sent, key=lambda row: (row.started_at, row.key), reverse=True)


def _with_bodies(ctx: Context, rows: list[RunRow]) -> Iterator[tuple[RunRow, Run]]:
    for some in chunks(rows, _RUNS_AT_ONCE):
        runs = load_runs(ctx, [row.key for row in some])
        yield from ((row, runs[row.key]) for row in some)


def _sheet_rows(ctx: Context, selection: Selection) -> Iterator[list[object]]:
    yardstick = Yardstick.of(ctx, selection.unit)
    for ids in chunks(selection.ids):
        rows = _rows(ctx, [*ids])
        for listed, (_, run) in zip(
            describe_runs(ctx, rows, yardstick), _with_bodies(ctx, rows), strict=True
        ):
            cells = _cells(listed, run)
            yield [_cut(cells[name] if name in cells else getattr(listed.row, name)) for name in _COLUMNS]


def _cells(listed: Listed, run: Run) -> dict[str, object]:
    """The cells that are not simply columns of the run's row."""
    row = listed.row
    return {
        "id": row.shown_id,
        "started_at_utc": f"{row.started_at:%Y-%m-%d %H:%M:%S}",
        "outcome": listed.verdict,
        "score": listed.value,
        "task": run.task,
        "answer": as_text(run.output),
        "error": run.error,
        "feedback": "; ".join(FEEDBACK[kind] for kind in listed.feedback),
        "signals": "; ".join(SIGNALS[name] for name in listed.signals),
        "features": as_text(row.features or None),
        "steps": row.step_count,
    }


def _cut(cell: object) -> object:
    return f"{cell[:_LONGEST_CELL]}…" if isinstance(cell, str) and len(cell) > _LONGEST_CELL else cell
