"""A small installation with something in every table, and a way to tell whether it came through whole."""

from datetime import UTC, date, datetime

from sqlalchemy import JSON, Boolean, Date, Float, Integer, LargeBinary, func, select
from sqlmodel import SQLModel

from core.audits.drawing import draw
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.store import items_of
from core.base import history
from core.gate.review import approve
from core.intake.ingest import ingest
from core.proposals.model import Evidence
from core.proposals.store import evidence_of, fetch, select_revisions
from core.runs.bodies import export_runs
from core.runs.model import Run, Score
from core.runs.norms import recent_norms
from core.runs.records import Record
from core.runs.search import RunFilter, find_runs
from core.scoring.counting import scores_of
from db.columns import Moment
from tests.experiences import retire, write

RUNS = [
    {
        "id": f"r{n}",
        "task": "今天有多少有效订单？" if n % 2 else "How many valid orders today?",
        "started_at": f"2026-01-0{n + 1}T09:30:00Z",
        "outcome": n % 3 > 0,
        "steps": [{"kind": "tool", "name": "run_sql", "input": {"n": 2**40}, "output": f"café {n}"}],
    }
    for n in range(6)
]
SEARCHES = ["订单", '"valid orders"', "cafe 3"]
_FILLING = {
    Moment: datetime(2026, 1, 1, 0, 0, 0, 1, tzinfo=UTC),
    Date: date(2026, 1, 1),
    JSON: {"z": [0.1, None], "a": "语"},
    Boolean: True,
    Float: 1 / 3,
    Integer: 2**40,
    LargeBinary: bytes(range(256)),
}


def live_a_little(access):
    """Runs, scores, an audit, and experiences that are served, retired and waiting."""
    score = Score(
        run_id="r1", dimension="语气", source="judge", rater="judge-1", value=0.1 + 0.2, reason="好"
    )
    with access.write() as ctx:
        ingest(ctx, [Record("story", item) for item in [*(Run(**run) for run in RUNS), score]], "import")
        submit(ctx, items_of(ctx, draw(ctx, Plan()))[0].key, Submission({"success": 1}, note="Right."))
    for issue in ("Served", "Retired"):
        revision = write(access, [Evidence(run_id="r0", step="1")], issue=issue)
        with access.write() as ctx:
            approve(ctx, [revision.target], "It helps", release=True)
    retire(access, revision.id)
    write(access, issue="Waiting")


def fill_every_table(workspace):
    """One row of no meaning in each table that is still empty, under a project of its own."""
    with workspace.database.write() as session:
        connection, made = session.connection(), {}

        def row_in(table):
            if table not in made:
                row = {column.name: value_for(column) for column in table.c}
                row.pop(getattr(table.autoincrement_column, "name", None), None)
                made[table] = connection.execute(table.insert().values(row).returning(table)).one()._mapping
            return made[table]

        def value_for(column):
            for reference in column.foreign_keys:
                return None if column.nullable else row_in(reference.column.table)[reference.column.name]
            return next(
                (value for kind, value in _FILLING.items() if isinstance(column.type, kind)), "filling"
            )

        for table in SQLModel.metadata.sorted_tables:
            if not connection.execute(table.select()).first():
                row_in(table)


def row_counts(workspace):
    with workspace.database.read() as session:
        tables = SQLModel.metadata.tables
        return {
            name: session.scalar(select(func.count()).select_from(tables[name])) for name in sorted(tables)
        }


def all_rows(workspace):
    """As tuples, since a row's own text cuts long values short."""
    with workspace.database.read() as session:
        run = session.connection().execute
        return {
            name: repr([*map(tuple, run(table.select().order_by(*table.primary_key)))])
            for name, table in SQLModel.metadata.tables.items()
        }


def as_people_see_it(access):
    """Plain values, which JSON keeps."""
    with access.read() as ctx:
        revisions = sorted(fetch(ctx, select_revisions(ctx)), key=lambda one: one.key)
        evidence = evidence_of(ctx, [one.key for one in revisions])
        scores = scores_of(ctx, [run["id"] for run in RUNS])
        return {
            "runs": [line.decode() for line in export_runs(ctx)],
            "scores": [[one.run_id, one.dimension, one.source, one.value, one.reason] for one in scores],
            "proposals": [
                [one.id, one.status, one.content["advice"], [link.run_id for link in evidence[one.key]]]
                for one in revisions
            ],
            "history": [
                [row.at.isoformat(), row.actor, row.summary, row.reason]
                for row in history.entries(ctx, history.HistoryFilter())
            ],
            "search": {text: search(ctx, text) for text in SEARCHES},
        }


def search(ctx, text="", **filters):
    return find_runs(ctx, RunFilter(text, **filters), recent_norms(ctx), limit=50).ids
