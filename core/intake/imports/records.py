"""An import's record: its state, the lines of its report, and the uploaded file that waits for its job."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO, Literal

import zstandard
from sqlmodel import col, delete, select, update

from core.audits.importing import check_takes_labels
from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.base.rows import own_row
from core.base.text import opening
from core.base.workspace import Context
from core.intake.imports import links
from core.intake.imports.reports import ACTIVE, ImportReport
from core.intake.report import Report
from core.runs.erasing import ERASED
from core.runs.formats.values import storable_text
from core.runs.limits import MEGABYTE
from core.runs.model import LONGEST_NAME
from core.runs.redaction import Redactor
from db.bulk import insert_rows
from db.columns import now
from db.tables.imports import ImportNoteRow, ImportRow, UploadPartRow

# What to do with a run without an id whose content is already stored under another version label: hold it
# back until a person decides, give the stored run the new label, or store it as a run of its own.
Identical = Literal["ask", "label", "separate"]

_PART_BYTES = 4 * MEGABYTE
_COUNTED = ("runs", "scores", "duplicates", "background")
_FOR_FORGETTING = "A customer was forgotten meanwhile, and the rest of the file may hold their data."


class OvertakenError(ConflictError):
    """The import was stopped meanwhile, or another process has carried it on."""


def open_import(
    ctx: Context,
    name: str,
    size: int,
    *,
    version: str | None = None,
    audit: int | None = None,
    identical: Identical | None = None,
) -> ImportRow:
    ctx.require("review")
    if audit is not None:
        check_takes_labels(ctx, audit)
    row = ImportRow(
        project_key=ctx.project_key,
        name=opening(storable_text(name), LONGEST_NAME),
        version=None if version is None else _checked_label(version),
        audit_key=audit,
        identical=identical,
        status="importing",
        size=size,
        created_by=ctx.actor,
        changed_by=ctx.actor,
    )
    ctx.session.add(row)
    ctx.session.flush()
    return row


def get_import(ctx: Context, key: int) -> ImportRow:
    return own_row(ctx, ImportRow, key, "import")


def still(ctx: Context, key: int, status: str) -> ImportRow:
    """The import, for the next write of the work that `status` names."""
    row = get_import(ctx, key)
    if row.status != status:
        raise OvertakenError(f"Import {key} is no longer {status}.")
    row.changed_at = now()
    return row


def set_status(ctx: Context, row: ImportRow, status: str) -> None:
    row.status, row.changed_at, row.changed_by = status, now(), ctx.actor


def rest_status(row: ImportRow) -> str:
    """The status that the import has once the work under way ends, short of being taken back."""
    whole = row.status not in ("importing", "taking back") and row.bytes_read >= row.size
    return "done" if whole else "stopped"


def add_to_report(ctx: Context, row: ImportRow, report: Report, formats: Iterable[str] = ()) -> None:
    counts = {name: row.counts.get(name, 0) + getattr(report, name) for name in _COUNTED}
    known = [*dict.fromkeys([*row.counts.get("formats", ()), *formats])]
    row.counts = row.counts | counts | {"formats": known}
    notes = [
        *(("rejected", one.where, one.why) for one in report.rejected),
        *(("skipped", one.where, one.why) for one in report.skipped),
        *(("incomplete", run_id, why) for run_id, why in report.incomplete.items()),
        *(("warning", "", warning) for warning in report.warnings),
    ]
    if notes:
        redact = Redactor.of(ctx).text  # A reason for a rejection may quote the record.
        rows = [
            {
                "import_key": row.key,
                "kind": kind,
                "place": storable_text(at),
                "text": redact(storable_text(why)),
            }
            for kind, at, why in notes
        ]
        insert_rows(ctx.session, ImportNoteRow, rows)


def sum_up(ctx: Context, row: ImportRow) -> ImportReport:
    """Count what the import has stored, and word its summary."""
    row.counts = row.counts | links.count_roles(ctx, row.key) | links.count_outcomes(ctx, row.key)
    report = ImportReport.of(ctx, row)
    row.summary = str(report)
    return report


def record(ctx: Context, row: ImportRow, action: str, summary: str, reason: str = "") -> None:
    history.record(ctx, "import", str(row.key), action, summary, reason=reason)


def stop_import(ctx: Context, key: int, why: str = "") -> None:
    """Stop an import that is under way. What it has stored stays, and can be taken back."""
    ctx.require("review")
    row = get_import(ctx, key)
    if row.status not in ACTIVE:
        raise ConflictError(f"Import {key} has already ended.")
    was, row.reason = row.status, why or f"{ctx.actor} stopped it."
    set_status(ctx, row, rest_status(row))
    drop_upload(ctx, key)
    sum_up(ctx, row)
    doing = was if was in ("importing", "taking back") else "settling the identical runs of"
    record(ctx, row, "stopped", f"Stopped {doing} {row.name}. {row.summary}", why)


def forget_imports(ctx: Context) -> list[str]:
    """Stop the files that are being read, and erase what reports quote. Returns the names of those files.

    Neither an unread record nor a rejected one says whose it is.
    """
    own = select(ImportRow).where(ImportRow.project_key == ctx.project_key)
    reading = ctx.session.exec(own.where(ImportRow.status == "importing")).all()
    for row in reading:
        stop_import(ctx, row.key, _FOR_FORGETTING)
    theirs = col(ImportNoteRow.import_key).in_(own.with_only_columns(col(ImportRow.key)))
    ctx.session.exec(delete(ImportNoteRow).where(theirs, col(ImportNoteRow.kind) == "warning"))
    ctx.session.exec(update(ImportNoteRow).where(theirs).values(text=ERASED))
    return [row.name for row in reading]


def packed(stream: BinaryIO) -> list[bytes]:
    """A file as the parts to keep. Call it before the write."""
    stream.seek(0)
    return [zstandard.compress(part, 1) for part in iter(partial(stream.read, _PART_BYTES), b"")]


def unpacked(parts: Iterable[bytes]) -> Iterator[bytes]:
    return map(zstandard.decompress, parts)


def keep_upload(ctx: Context, key: int, parts: Iterable[bytes]) -> None:
    for place, part in enumerate(parts):
        insert_rows(ctx.session, UploadPartRow, [{"import_key": key, "place": place, "body": part}])


def upload_of(ctx: Context, key: int) -> Iterator[bytes]:
    query = select(UploadPartRow.body).where(UploadPartRow.import_key == key)
    return unpacked(ctx.session.exec(query.order_by(col(UploadPartRow.place)).execution_options(yield_per=1)))


def drop_upload(ctx: Context, key: int) -> None:
    ctx.session.exec(delete(UploadPartRow).where(col(UploadPartRow.import_key) == key))


def _checked_label(version: str) -> str:
    label = version.strip()
    if not (label and label.isprintable() and len(label) <= LONGEST_NAME):
        raise InvalidError(f"A version's label takes 1 to {LONGEST_NAME} printable characters.")
    return label
