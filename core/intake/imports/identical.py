"""Runs without an id whose content is already stored under another version label.

A derived id covers the label, since two versions may well produce the same run. A label that was forgotten
or mistyped looks just the same, so such runs are held back until a person says which it is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import col, delete, select, update

from core.base.text import digest
from core.base.workspace import Context
from core.intake.conversations import note_turns
from core.intake.imports.links import add_links, links_to, note_imported, of_import
from core.intake.imports.records import add_to_report, still
from core.intake.report import Report
from core.intake.storing import ingest
from core.runs.arrivals import note_rewrite
from core.runs.bodies import find_rows, load_runs, pack
from core.runs.model import Run
from core.runs.records import Record, Rejected
from core.runs.store import Stored, content_of
from core.scoring.scores import Provenance
from db.bulk import chunks, table_of
from db.tables.imports import ImportedRunRow, ImportRow
from db.tables.runs import RunBodyRow, RunRow

_IN_A_WRITE = 200


@dataclass
class Sifted:
    """A batch, less the runs that are held back or are duplicates."""

    records: list[Record | Rejected] = field(default_factory=list)
    # Of the runs that came without an id, by the id that they get.
    contents: dict[str, str] = field(default_factory=dict)
    duplicates: int = 0
    # By label, the stored runs that one of these records is the same as.
    also_under: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Nameless:
    id: str
    content: str
    version: str | None

    @classmethod
    def of(cls, run: Run, label: str | None) -> "_Nameless":
        fields, version = content_of(run), label or run.version
        fields.pop("version", None)
        content = digest(fields)
        return cls(digest(fields | {"version": version}) if version else content, content, version)


def sift(ctx: Context, row: ImportRow, batch: Sequence[Record | Rejected]) -> Sifted:
    """Hold back the batch's runs that are stored under another label, and return the rest."""
    nameless = {
        place: _Nameless.of(one.item, row.version)
        for place, one in enumerate(batch)
        if isinstance(one, Record) and isinstance(one.item, Run) and not one.item.id
    }
    stored = find_rows(ctx, (name for one in nameless.values() for name in (one.id, one.content)))
    twins = _twins(ctx, {one.content for one in nameless.values()}, stored)
    linked = links_to(ctx, row.key, (twin.key for some in twins.values() for twin in some))
    held = {key: link.held_id for key, link in linked.items() if link.role == "held"}
    sifted, holding = Sifted(), []
    for place, record in enumerate(batch):
        if (sent := nameless.get(place)) and isinstance(record, Record):
            same, run_id = twins[sent.content], _free_id(ctx, sent, stored)
            if _is_duplicate(sent, same, stored) or any(held.get(one.key) == run_id for one in same):
                sifted.duplicates += 1
                continue
            others = [one for one in same if one.key not in linked and one.key not in held]
            twin = min(others, key=lambda one: (one.version is not None, one.key), default=None)
            if twin and run_id not in stored:
                if _must_ask(row, sent, twin):
                    held[twin.key] = run_id
                    link = {"run_key": twin.key, "role": "held", "held_id": run_id}
                    holding.append(link | {"content": sent.content, "version": sent.version})
                    continue
                if row.version and twin.version and row.identical is None:
                    sifted.also_under[twin.version] += 1
            if run_id != sent.id:
                record = Record(record.where, record.item.model_copy(update={"id": run_id}))  # type: ignore[union-attr]
            sifted.contents[run_id] = sent.content
        sifted.records.append(record)
    add_links(ctx, row.key, holding)
    return sifted


def label_some(ctx: Context, key: int) -> bool:
    """Give some stored runs the label of their held copies. False once none is left."""
    still(ctx, key, "labelling")
    links = _held(ctx, key, col(ImportedRunRow.version).is_not(None))
    runs = _rows(ctx, links)
    # Another import may have stored the copy, or labelled the run, since.
    copies = find_rows(ctx, (str(link.held_id) for link in links))
    labels: dict[int, str | None] = {}
    for link in links:
        run = runs[link.run_key]
        if link.held_id in copies or run.version == link.version:
            ctx.session.delete(link)
        else:
            link.role, link.earlier_version, link.content = "labelled", run.version, None
            labels[run.key] = link.version
    relabel(ctx, labels)
    return bool(links)


def separate_some(ctx: Context, key: int) -> bool:
    """Store some held runs as runs of their own. They are copied from their twins, as the file is gone."""
    row, links = still(ctx, key, "separating"), _held(ctx, key)
    twins = _rows(ctx, links)
    bodies = load_runs(ctx, (twin.key for twin in twins.values() if not twin.erased))
    copies = [
        Record(
            row.name, bodies[link.run_key].model_copy(update={"id": link.held_id, "version": link.version})
        )
        for link in links
        if link.run_key in bodies
    ]
    contents = {str(link.held_id): str(link.content) for link in links}
    ctx.session.exec(delete(ImportedRunRow).where(of_import(key), col(ImportedRunRow.run_key).in_(twins)))
    note = partial(note_imported, key=key, contents=contents)
    report = ingest(ctx, copies, "import", provenance=Provenance(import_key=key), note_runs=note)
    report.add(Report(duplicates=len(links) - len(copies)))
    add_to_report(ctx, row, report)
    return bool(links)


def relabel(ctx: Context, labels: Mapping[int, str | None]) -> None:
    """Give these runs, by key, another version label. They keep their ids, by which scores name them."""
    if not labels:
        return
    before = load_runs(ctx, labels, as_stored=True)
    runs = {key: run.model_copy(update={"version": labels[key]}) for key, run in before.items()}
    bodies = table_of(RunBodyRow)
    ctx.session.connection().execute(
        bodies.update().where(bodies.c.run_key == bindparam("target")),
        [{"target": key, "body": body} for key, body in zip(runs, pack(runs.values()), strict=True)],
    )
    for label in set(labels.values()):
        keys = [key for key, own in labels.items() if own == label]
        ctx.session.exec(update(RunRow).where(col(RunRow.key).in_(keys)).values(version=label))
    starts = ctx.session.exec(select(RunRow.key, RunRow.started_at).where(col(RunRow.key).in_(runs)))
    note_turns(ctx, [Stored(key, runs[key], None, at, before[key]) for key, at in starts.all()])
    note_rewrite(ctx)


def _twins(ctx: Context, contents: set[str], stored: Mapping[str, RunRow]) -> dict[str, list[RunRow]]:
    """The stored runs with each content. One that came without a label has its content as its id."""
    found: defaultdict[str, dict[int, RunRow]] = defaultdict(dict)
    for content in contents & stored.keys():
        found[content][stored[content].key] = stored[content]
    query = select(ImportedRunRow.content, RunRow).join(RunRow, col(RunRow.key) == ImportedRunRow.run_key)
    # Adding zero keeps the planner off the indexes of the whole project.
    query = query.where(ImportedRunRow.role != "held", RunRow.project_key + 0 == ctx.project_key)
    for some in chunks(contents):
        for shared, run in ctx.session.exec(query.where(col(ImportedRunRow.content).in_(some))):
            found[str(shared)][run.key] = run
    return {content: [*found[content].values()] for content in contents}


def _is_duplicate(sent: _Nameless, twins: Iterable[RunRow], stored: Mapping[str, RunRow]) -> bool:
    """Whether it is stored with this label by now, or would bring back what was erased."""
    unlabelled_again = sent.version is None and sent.id in stored
    return unlabelled_again or any(twin.erased or twin.version == sent.version for twin in twins)


def _free_id(ctx: Context, sent: _Nameless, stored: Mapping[str, RunRow]) -> str:
    """The run's derived id, or another if the run that has it has been relabelled."""
    run_id, row = sent.id, stored.get(sent.id)
    while row and sent.version and row.version != sent.version:
        run_id = digest([run_id])
        row = find_rows(ctx, [run_id]).get(run_id)
    return run_id


def _must_ask(row: ImportRow, sent: _Nameless, twin: RunRow) -> bool:
    if row.identical == "separate":
        return False
    # Two labels are two versions if the file says so itself, or if no person is there to ask.
    return not (sent.version and twin.version) or bool(row.version and row.identical)


def _held(ctx: Context, key: int, *conditions: Any) -> Sequence[ImportedRunRow]:
    query = select(ImportedRunRow).where(of_import(key, "held"), *conditions)
    return ctx.session.exec(query.order_by(col(ImportedRunRow.run_key)).limit(_IN_A_WRITE)).all()


def _rows(ctx: Context, links: Iterable[ImportedRunRow]) -> dict[int, RunRow]:
    query = select(RunRow).where(col(RunRow.key).in_([link.run_key for link in links]))
    return {row.key: row for row in ctx.session.exec(query)}
